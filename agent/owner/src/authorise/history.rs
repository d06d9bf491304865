//! The state that a new grant replaces.

use belay_core::{
    Timestamp,
    agent::AgentState,
    mandate::{AutonomyLevel, Mandate},
};
use eyre::Result;

use crate::account::{AccountClient, AccountDescription};

/// What the account and the journal record about the latest grant.
pub(super) struct GrantHistory {
    pub account: AccountDescription,
    /// The latest grant's mandate. `None` if there is no grant or the strategy directory lacks its mandate.
    pub granted_mandate: Option<Mandate>,
    pub agent_state: AgentState,
}

impl GrantHistory {
    pub async fn fetch(client: &AccountClient) -> Result<Self> {
        let account = client.fetch_description().await?;
        let granted_mandate = account.grant.as_ref().and_then(|grant| client.find_granted_mandate(grant));
        Ok(Self { account, granted_mandate, agent_state: client.load_agent_state()? })
    }

    /// Returns the latest grant's level, lowered by any later demotion. Returns `None` before the first grant.
    pub fn compute_effective_level(&self) -> Option<AutonomyLevel> {
        let grant = self.account.grant.as_ref()?;
        let mut level = match &self.granted_mandate {
            Some(mandate) => mandate.level,
            None if grant.unsigned_cap.is_zero() => AutonomyLevel::Approved,
            None => AutonomyLevel::Bounded,
        };
        if self.agent_state.is_session_recorded(grant)
            && let Some(demoted_level) = self.agent_state.demoted_to()
        {
            level = level.min(demoted_level);
        }
        // A demotion on another machine is visible only in the account's state.
        if self.account.state.signature_required {
            level = level.min(AutonomyLevel::Approved);
        }
        Some(level)
    }

    /// Returns the start of the strategy's term, or `None` before the first grant.
    pub fn get_term_start(&self) -> Option<Timestamp> {
        let grant = self.account.grant.as_ref()?;
        Some(self.agent_state.term_start().unwrap_or(grant.start))
    }
}
