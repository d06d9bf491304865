//! Autonomy levels, and the evidence that a promotion requires.

use belay_primitives::Seconds;

use super::{network::NetworkConfig, planning::PlannerConfig};

/// Which trades the agent may execute without approval, in increasing order of autonomy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum AutonomyLevel {
    /// The agent trades on paper only.
    Shadow,
    /// Every purchase needs an approval.
    Approved,
    /// Purchases within the mandate's autonomous limits need no approval.
    Bounded,
}

impl AutonomyLevel {
    /// Selects the level at which a strategy with `planner` starts on `network`.
    pub fn select_initial_level(network: &NetworkConfig, planner: &PlannerConfig) -> Self {
        if !network.is_real_money() {
            Self::Bounded
        } else if *planner == PlannerConfig::Manual {
            Self::Approved
        } else {
            Self::Shadow
        }
    }

    /// Returns the next higher level, or `None` at the highest.
    pub fn get_next_level(self) -> Option<Self> {
        match self {
            Self::Shadow => Some(Self::Approved),
            Self::Approved => Some(Self::Bounded),
            Self::Bounded => None,
        }
    }

    /// Returns the next lower level, or `None` at the lowest.
    pub fn get_previous_level(self) -> Option<Self> {
        match self {
            Self::Shadow => None,
            Self::Approved => Some(Self::Shadow),
            Self::Bounded => Some(Self::Approved),
        }
    }
}

/// The evidence that a promotion requires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LadderConfig {
    /// The paper trading time required for [`AutonomyLevel::Approved`].
    pub shadow_time: Seconds,
    /// The number of approved trades required for [`AutonomyLevel::Bounded`].
    pub approved_trades: u32,
}

impl Default for LadderConfig {
    fn default() -> Self {
        Self { shadow_time: Seconds::DAY, approved_trades: 5 }
    }
}
