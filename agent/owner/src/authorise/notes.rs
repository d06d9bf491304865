//! The plan notes that tell the owner what a new grant changes.

use belay_chain::venues::compute_venue_addresses;
use belay_core::{
    Amount,
    account::{EquityThresholds, Grant},
    mandate::{AutonomyLevel, Mandate},
    portfolio::Portfolio,
    text::format_duration,
};
use belay_mandate::MandateChange;

use super::history::GrantHistory;
use crate::{account::AccountClient, plan::TransactionPlan, valuation::format_thresholds};

/// Adds the notes that compare `draft` with the account's latest grant, if it has one.
pub(super) async fn add_renewal_notes(
    plan: &mut TransactionPlan,
    client: &AccountClient,
    history: &GrantHistory,
    draft: &Mandate,
    changes: &[MandateChange],
) {
    let Some(previous_grant) = &history.account.grant else { return };
    if history.granted_mandate.is_some() {
        add_mandate_change_notes(plan, changes);
    } else {
        add_grant_mismatch_notes(plan, history, previous_grant, draft);
    }
    add_restriction_notes(plan, history, draft.level);
    add_removed_asset_warnings(plan, client, previous_grant, draft).await;
}

/// Adds a note if the `thresholds` of a first grant differ from the mandate's because they are scaled to `equity`.
pub(super) fn add_scaled_thresholds_note(
    plan: &mut TransactionPlan,
    draft_portfolio: &Portfolio,
    equity: Amount,
    thresholds: EquityThresholds,
) {
    let draft_thresholds = draft_portfolio.mandate().to_thresholds();
    if thresholds != draft_thresholds {
        plan.add_note(format_args!(
            "The account holds {}, not the mandate's {}, so the thresholds are scaled to the account's equity.",
            draft_portfolio.format_value(equity),
            draft_portfolio.format_value(draft_thresholds.capital)
        ));
    }
}

/// Adds the duration, level and thresholds of the new session.
pub(super) fn add_session_notes(
    plan: &mut TransactionPlan,
    draft_portfolio: &Portfolio,
    grant: &Grant,
    thresholds: EquityThresholds,
) {
    plan.add_note(format_args!(
        "A session of {} at the `{}` level: {}.",
        format_duration(grant.expiry - grant.start),
        draft_portfolio.mandate().level,
        format_thresholds(draft_portfolio, thresholds)
    ));
    plan.add_note("Reaching the risk threshold triggers an exit. It does not limit the loss from a price gap.");
}

fn add_mandate_change_notes(plan: &mut TransactionPlan, changes: &[MandateChange]) {
    if changes.is_empty() {
        plan.add_note("The mandate is unchanged since the last grant.");
        return;
    }
    plan.add_note("Changes to the mandate:");
    for change in changes {
        plan.add_note(format_args!("  {change}"));
    }
}

fn add_grant_mismatch_notes(
    plan: &mut TransactionPlan,
    history: &GrantHistory,
    previous_grant: &Grant,
    draft: &Mandate,
) {
    plan.add_note("The last granted mandate is not in this directory, so only its on-chain limits are compared:");
    let account = &history.account;
    let venues = compute_venue_addresses(&draft.network);
    for mismatch in draft.find_grant_mismatches(previous_grant, &account.state.thresholds, account.owner, &venues) {
        plan.add_note(format_args!("  {mismatch}"));
    }
}

/// Adds a note for each restriction of the previous session that a grant at `new_level` clears or keeps.
fn add_restriction_notes(plan: &mut TransactionPlan, history: &GrantHistory, new_level: AutonomyLevel) {
    let GrantHistory { account, agent_state, .. } = history;
    if let Some(reason) = account.state.halt.or(agent_state.halt_reason()) {
        plan.add_note(format_args!("This grant clears the halt ({reason})."));
    }
    if let Some(demoted_level) = agent_state.demoted_to()
        && demoted_level < new_level
    {
        plan.add_note(format_args!("This grant reverses the demotion to `{demoted_level}`."));
    } else if account.state.signature_required && new_level == AutonomyLevel::Bounded {
        plan.add_note("This grant removes the requirement to sign every purchase.");
    }
    if let Some(reason) = agent_state.manual_intervention() {
        plan.add_note(format_args!("This grant clears the request for manual intervention ({reason})."));
    }
    if agent_state.is_paused() {
        plan.add_note("The strategy stays paused until `belay resume`.");
    }
    if agent_state.is_key_compromised() {
        plan.add_note(
            "Warning: the previous session key signed a trade outside the agent. Do not trust its machine until you \
             know the cause.",
        );
    }
}

/// Warns of each token of `previous_grant` that `draft` omits, unless the account's balance is known to be zero.
async fn add_removed_asset_warnings(
    plan: &mut TransactionPlan,
    client: &AccountClient,
    previous_grant: &Grant,
    draft: &Mandate,
) {
    for previous_asset in &previous_grant.assets {
        let token = previous_asset.token;
        if draft.assets.iter().any(|asset| asset.token == token) {
            continue;
        }
        let balance = client.fetch_token_balance(token, client.get_address()).await;
        if !balance.is_ok_and(|balance| balance.is_zero()) {
            plan.add_note(format_args!(
                "Warning: the account holds {token}, which this mandate omits. It will not count toward equity and \
                 will have no stop-loss. Sell it first, or run `belay withdraw --in-kind {token}`."
            ));
        }
    }
}
