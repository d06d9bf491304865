//! The API's POST handlers. An owner action returns a transaction plan for the browser's wallet: the console holds no
//! key.
//!
//! Handlers that change state run on their own task, so that closing the tab does not cancel them half-way.

use alloy::primitives::{Address, Bytes};
use axum::{
    Json,
    extract::{Path, State},
};
use belay_chain::RpcProvider;
use belay_core::{
    DecisionNumber,
    mandate::{AutonomyLevel, Mandate},
    request::{AgentCommand, AgentRequest},
};
use belay_owner::{
    AccountClient, AuthorisationPlan, FundingOrder, PartialPlan, SessionKeySource, TransactionOutcome, TransactionPlan,
    attach_account,
    fleet::CapitalTransfer,
    ladder::LadderStatus,
    level_transitions::{demote_level, enforce_demotion, write_level},
    plan_deployment,
};
use belay_runtime::{AgentClient, project_state};
use belay_strategy::{FleetMember, Strategy};
use eyre::{Result, ensure};
use serde::Deserialize;
use serde_json::json;

use crate::{api_error::ApiResult, pending_plans::PlanHook, state::ConsoleStrategies};

/// An action that needs no owner transaction.
#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub(crate) enum OffChainAction {
    Pause,
    Settle,
    Demote,
    Deny { decision: DecisionNumber, note: String },
    Approve { decision: DecisionNumber, signature: Bytes },
}

/// An action that the owner's wallet has to send.
#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub(crate) enum OnChainAction {
    Deploy { owner: Address },
    Fund { amount: Option<String> },
    Authorise,
    Promote,
    Resume,
    Exit,
    Revoke,
    Withdraw { amount: Option<String>, asset: Option<String> },
    Move { amount: String, to: usize },
}

/// A transaction plan with the server's part of it.
struct PreparedPlan {
    plan: TransactionPlan,
    /// Steps that were left out because they would revert.
    skipped: Vec<TransactionOutcome>,
    hook: PlanHook,
}

impl PreparedPlan {
    fn new(plan: TransactionPlan, hook: PlanHook) -> Self {
        Self { plan, skipped: Vec::new(), hook }
    }

    fn from_partial_plan(PartialPlan { plan, skipped }: PartialPlan, hook: PlanHook) -> Self {
        Self { plan, skipped, hook }
    }

    fn from_authorisation(authorisation: AuthorisationPlan, promotion: Option<AutonomyLevel>) -> Self {
        let plan = authorisation.plan.clone();
        Self::new(plan, PlanHook::Grant { authorisation: Box::new(authorisation), promotion })
    }
}

/// Applies an action that needs no owner transaction.
pub(crate) async fn post_command(
    State(strategies): State<ConsoleStrategies>,
    Path(index): Path<usize>,
    Json(action): Json<OffChainAction>,
) -> ApiResult {
    let entry = strategies.get_by_index(index)?;
    let strategy = entry.open_strategy()?;
    tokio::spawn(async move { apply_off_chain_action(&entry.member, &strategy, action).await }).await??;
    Ok(Json(json!({})))
}

async fn apply_off_chain_action(member: &FleetMember, strategy: &Strategy, action: OffChainAction) -> Result<()> {
    let client = AgentClient::new(strategy);
    match action {
        OffChainAction::Pause => client.send_command(AgentRequest::Command(AgentCommand::Pause)).await,
        OffChainAction::Settle => client.settle_positions().await.map(drop),
        OffChainAction::Demote => {
            // The demotion is enforced on-chain even if `mandate.toml` cannot be written.
            let write_result = write_level(&member.directory, demote_level(strategy, None).await?);
            enforce_demotion(strategy).await.and(write_result)
        }
        OffChainAction::Deny { decision, note } => client.send_command(AgentRequest::Deny { decision, note }).await,
        OffChainAction::Approve { decision, signature } => {
            let account = AccountClient::from_member(member)?;
            let request = account.build_approval_request(&decision.to_string()).await?;
            client.send_command(account.verify_approval(&request, signature).await?).await
        }
    }
}

/// Returns the transaction plan of an owner action, with the id under which the page reports its progress.
pub(crate) async fn post_plan(
    State(strategies): State<ConsoleStrategies>,
    Path(index): Path<usize>,
    Json(action): Json<OnChainAction>,
) -> ApiResult {
    let entry = strategies.get_by_index(index)?;
    let PreparedPlan { plan, skipped, hook } = prepare_plan(&strategies, &entry.member, action).await?;
    let mut response = json!(plan);
    response["id"] = entry.pending_plans.insert_hook(hook).into();
    response["left_out"] = skipped.iter().map(ToString::to_string).collect();
    Ok(Json(response))
}

async fn prepare_plan(
    strategies: &ConsoleStrategies,
    member: &FleetMember,
    action: OnChainAction,
) -> Result<PreparedPlan> {
    let open_account = || AccountClient::from_member(member);
    Ok(match action {
        OnChainAction::Deploy { owner } => {
            let mandate = member.directory.read_mandate()?;
            let rpc = create_rpc_provider(member, &mandate)?;
            let plan = plan_deployment(&member.directory, &rpc, &mandate, || Ok(owner)).await?.plan;
            let hook = PlanHook::Attach(plan.account);
            PreparedPlan::new(plan, hook)
        }
        OnChainAction::Fund { amount } => {
            PreparedPlan::new(open_account()?.plan_funding(amount.as_deref(), None).await?, PlanHook::NoOp)
        }
        OnChainAction::Authorise => {
            let account = open_account()?;
            let draft = account.read_draft_mandate()?;
            let authorisation =
                account.plan_authorisation(&draft, SessionKeySource::Generated, FundingOrder::BeforeGrant).await?;
            PreparedPlan::from_authorisation(authorisation, None)
        }
        OnChainAction::Promote => {
            let directory = member.directory.clone();
            let ladder = tokio::task::spawn_blocking(move || LadderStatus::read(&directory)).await??;
            let promotion = ladder.plan_promotion(&member.directory, member.load_settings()?, None).await?;
            PreparedPlan::from_authorisation(promotion.authorisation, ladder.next_level)
        }
        OnChainAction::Resume => PreparedPlan::new(open_account()?.plan_resume().await?, PlanHook::Resume),
        OnChainAction::Revoke => PreparedPlan::new(open_account()?.plan_revocation().await?, PlanHook::NoOp),
        OnChainAction::Withdraw { amount, asset: Some(asset) } => {
            let plan = open_account()?.plan_in_kind_withdrawal(&asset, amount.as_deref()).await?;
            PreparedPlan::new(plan, PlanHook::NoOp)
        }
        OnChainAction::Withdraw { amount: Some(amount), asset: None } => {
            PreparedPlan::new(open_account()?.plan_withdrawal(&amount, None).await?, PlanHook::NoOp)
        }
        OnChainAction::Withdraw { amount: None, asset: None } => {
            PreparedPlan::from_partial_plan(open_account()?.plan_full_withdrawal().await?, PlanHook::SweepRelay)
        }
        OnChainAction::Exit => PreparedPlan::from_partial_plan(open_account()?.plan_exit(None).await?, PlanHook::NoOp),
        OnChainAction::Move { amount, to } => {
            let destination = strategies.get_by_index(to)?;
            let transfer = CapitalTransfer::plan_transfer(member, &destination.member, &amount).await?;
            PreparedPlan::new(transfer.plan.clone(), PlanHook::RecordTransfer(Box::new(transfer)))
        }
    })
}

/// Runs a plan's hook after the operator has accepted the plan, before the wallet sends anything.
pub(crate) async fn post_plan_accepted(
    State(strategies): State<ConsoleStrategies>,
    Path((index, id)): Path<(usize, String)>,
) -> ApiResult {
    let entry = strategies.get_by_index(index)?;
    let hook = entry.pending_plans.find_hook(&id)?;
    let run_hook = async move {
        match &*hook {
            PlanHook::Grant { authorisation, .. } => authorisation.save_grant(&entry.member.directory),
            PlanHook::Resume => AgentClient::new(&entry.open_strategy()?).resume_trading().await,
            _ => Ok(()),
        }
    };
    tokio::spawn(run_hook).await??;
    Ok(Json(json!({})))
}

/// Runs a plan's hook after its transactions are confirmed, and records the account's new events.
pub(crate) async fn post_plan_confirmed(
    State(strategies): State<ConsoleStrategies>,
    Path((index, id)): Path<(usize, String)>,
) -> ApiResult {
    let entry = strategies.get_by_index(index)?;
    let hook = entry.pending_plans.take_hook(&id)?;
    let relay_sweep = tokio::spawn(async move { complete_plan(&entry.member, &hook).await }).await??;
    Ok(Json(json!({ "further": relay_sweep.map(|outcome| outcome.to_string()) })))
}

/// Returns the outcome of the relay sweep, if the hook made one.
async fn complete_plan(member: &FleetMember, hook: &PlanHook) -> Result<Option<TransactionOutcome>> {
    let open_live_strategy = || Strategy::open_directory(&member.directory, member.load_settings()?);
    let mut relay_sweep = None;
    match hook {
        PlanHook::Attach(account) => {
            let mandate = member.directory.read_mandate()?;
            let rpc = create_rpc_provider(member, &mandate)?;
            attach_account(&member.directory, &rpc, &mandate, *account, None).await?;
        }
        PlanHook::Grant { promotion: Some(level), .. } => {
            let effective_level = project_state(&open_live_strategy()?).await?.get_effective_level();
            ensure!(
                effective_level == *level,
                "the node does not show the promotion to `{level}`: the account is at `{effective_level}`"
            );
            write_level(&member.directory, *level)?;
        }
        // Until the revocation is included, an exit may still need the relay key's ETH.
        PlanHook::SweepRelay if !AccountClient::from_member(member)?.is_granted().await? => {
            relay_sweep = AccountClient::from_member(member)?.sweep_relay().await;
        }
        PlanHook::RecordTransfer(transfer) => transfer.record_in_journals().await?,
        _ => {}
    }
    AgentClient::new(&open_live_strategy()?).sync_journal().await?;
    Ok(relay_sweep)
}

fn create_rpc_provider(member: &FleetMember, mandate: &Mandate) -> Result<RpcProvider> {
    let chain_id = mandate.network.chain_id;
    RpcProvider::new(&member.load_settings()?.resolve_rpc_urls(chain_id)?, chain_id)
}
