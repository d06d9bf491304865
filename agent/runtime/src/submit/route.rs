//! The routes by which an operation can reach the chain.

/// A destination for a signed operation. Routes sort in order of preference: the bundlers, and then the relay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SubmissionRoute {
    /// The bundler at this index in `bundler_urls`.
    Bundler(usize),
    /// A transaction from the relay key.
    Relay,
}

impl SubmissionRoute {
    /// Returns the route after this one. The first bundler, if there is one, follows the relay.
    pub fn get_next_route(self, bundler_count: usize) -> Self {
        let next_index = match self {
            Self::Bundler(index) => index + 1,
            Self::Relay => 0,
        };
        if next_index < bundler_count { Self::Bundler(next_index) } else { Self::Relay }
    }
}

#[cfg(test)]
mod tests {
    use super::SubmissionRoute::{Bundler, Relay};

    #[test]
    fn cycles_through_bundlers_and_relay() {
        assert_eq!(Bundler(0).get_next_route(2), Bundler(1));
        assert_eq!(Bundler(1).get_next_route(2), Relay);
        assert_eq!(Relay.get_next_route(2), Bundler(0));
        assert_eq!(Relay.get_next_route(0), Relay);
    }
}
