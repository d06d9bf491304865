//! Transaction plans that a page has received and not yet confirmed.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use alloy::primitives::Address;
use belay_core::{invalid_input, mandate::AutonomyLevel};
use belay_owner::{AuthorisationPlan, fleet::CapitalTransfer};
use eyre::Result;

const MAX_PENDING_PLANS: usize = 8;

/// The server's work for a plan, before the wallet sends it or after it is confirmed.
pub(crate) enum PlanHook {
    /// Nothing besides recording the account's events.
    NoOp,
    /// Afterwards, writes `deployment.json` for the account.
    Attach(Address),
    /// Beforehand, saves the mandate and `grant.json`. After a promotion, writes the level to `mandate.toml`.
    Grant { authorisation: Box<AuthorisationPlan>, promotion: Option<AutonomyLevel> },
    /// Beforehand, clears the agent's pause and halt.
    Resume,
    /// Afterwards, returns the relay key's ETH to the owner.
    SweepRelay,
    /// Afterwards, records the transfer in both journals.
    RecordTransfer(Box<CapitalTransfer>),
}

struct PendingPlan {
    id: String,
    hook: Arc<PlanHook>,
}

/// The hooks of a strategy's latest `MAX_PENDING_PLANS` plans, newest first.
#[derive(Default)]
pub(crate) struct PendingPlans(Mutex<VecDeque<PendingPlan>>);

impl PendingPlans {
    /// Stores `hook`, evicting the oldest one if full, and returns the plan's random id.
    pub fn insert_hook(&self, hook: PlanHook) -> String {
        let id = format!("{:x}", rand::random::<u64>());
        let mut plans = self.lock_plans();
        plans.push_front(PendingPlan { id: id.clone(), hook: Arc::new(hook) });
        plans.truncate(MAX_PENDING_PLANS);
        id
    }

    /// Returns the hook of the plan `id`.
    pub fn find_hook(&self, id: &str) -> Result<Arc<PlanHook>> {
        let hook = self.lock_plans().iter().find(|plan| plan.id == id).map(|plan| Arc::clone(&plan.hook));
        Ok(hook.ok_or_else(|| invalid_input!("the console no longer has that plan"))?)
    }

    /// Removes the plan `id` and returns its hook.
    pub fn take_hook(&self, id: &str) -> Result<Arc<PlanHook>> {
        let hook = self.find_hook(id)?;
        self.lock_plans().retain(|plan| plan.id != id);
        Ok(hook)
    }

    fn lock_plans(&self) -> MutexGuard<'_, VecDeque<PendingPlan>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
