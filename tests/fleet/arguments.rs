//! Command lines that name several strategies.

use crate::support::TestStrategy;

/// Returns `command`, followed by the directory of each of `strategies`.
pub fn build_fleet_arguments<'a>(
    command: &[&'a str],
    strategies: impl IntoIterator<Item = &'a TestStrategy>,
) -> Vec<&'a str> {
    let mut arguments = command.to_vec();
    arguments.extend(strategies.into_iter().map(|strategy| strategy.get_path().to_str().unwrap()));
    arguments
}
