//! Validates a draft mandate against the chain and builds the transaction that grants it.

use alloy::primitives::Address;
use belay_chain::{ChainObservation, ChainReader, explain_revert, venues::compute_venue_addresses};
use belay_core::{
    Amount, Seconds, Timestamp,
    account::{BASE_ASSET, EquityThresholds, Grant, GrantFile, abi::IBelayAccount},
    mandate::{AutonomyLevel, GrantInputs, Mandate},
    portfolio::Portfolio,
    record::{JournalEntry, JournalRecord},
};
use belay_journal::Journal;
use belay_mandate::{MandateChange, diff_mandates};
use belay_strategy::{
    directory::StrategyDirectory,
    draft_portfolio::{build_draft_portfolio, build_pending_grant_portfolio},
    files::write_atomic,
};
use eyre::{Result, bail, ensure};

use super::{
    history::GrantHistory,
    level::{check_draft_level, check_evidence_level},
    notes::{add_renewal_notes, add_scaled_thresholds_note, add_session_notes},
};
use crate::{
    account::AccountClient,
    doctor::{check_gas_funding, run_setup_checks},
    fund::compute_relay_gas,
    loss_bound::LossBoundSummary,
    plan::{PlannedTransaction, TransactionPlan},
    valuation::require_equity,
};

/// How long a grant can wait for signatures without shortening its session.
const MAX_SIGNING_DELAY: Seconds = Seconds::from_days(3);

/// The source of a new session's key.
#[derive(Clone, Copy, Debug)]
pub enum SessionKeySource {
    /// The signer of this strategy directory generates the key.
    Generated,
    /// A signer on another machine generated the key.
    External {
        /// The session key's address.
        key: Address,
        /// The address of that signer's relay key.
        relay: Address,
    },
}

/// When the account is funded, relative to the planning of its grant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FundingOrder {
    /// The account must already hold its capital and its gas.
    BeforeGrant,
    /// The forge scripts will fund the account from the grant file. An empty account is assumed to hold the mandate's
    /// capital, and its gas is not checked.
    AfterGrant,
}

/// The condition under which a draft mandate's level may be granted.
#[derive(Clone, Copy, Debug)]
pub(crate) enum LevelCheck {
    /// The level must not require a promotion.
    NoPromotion,
    /// The strategy must still be at the level where it met the promotion criteria.
    Promotion { evidence_level: AutonomyLevel },
}

/// The transaction that grants a session, and the data to save before it is sent.
pub struct AuthorisationPlan {
    /// The plan, which has one transaction.
    pub plan: TransactionPlan,
    /// The differences from the last granted mandate. It is empty if that mandate is unknown.
    pub changes: Vec<MandateChange>,
    /// The contents of `grant.json`.
    pub grant_file: GrantFile,
    mandate_record: JournalRecord,
}

impl AuthorisationPlan {
    /// Records the mandate in the journal and writes `grant.json`.
    ///
    /// Call it before sending or printing the plan: the agent adopts a grant only if the journal has its mandate.
    pub fn save_grant(&self, directory: &StrategyDirectory) -> Result<()> {
        let journal = Journal::open(&directory.get_journal_path())?;
        if journal.find_mandate(self.grant_file.grant.mandate_hash)?.is_none() {
            journal.append_records(std::slice::from_ref(&self.mandate_record))?;
        }
        write_atomic(&directory.get_grant_path(), serde_json::to_string_pretty(&self.grant_file)? + "\n")
    }
}

/// The addresses of one signer's keys.
struct SignerAddresses {
    session_key: Address,
    relay: Address,
}

/// The account valued under a draft mandate that passed the diagnostic checks.
struct DraftValuation {
    observation: ChainObservation,
    portfolio: Portfolio,
    /// The equity from which the grant's budgets are sized. It is not zero.
    equity: Amount,
    /// The diagnostic warnings, as plan notes.
    warnings: Vec<String>,
}

impl AccountClient {
    /// Plans a grant of `draft`, whose level must be above `shadow` and must not require a promotion.
    pub async fn plan_authorisation(
        &self,
        draft: &Mandate,
        key_source: SessionKeySource,
        funding_order: FundingOrder,
    ) -> Result<AuthorisationPlan> {
        self.plan_grant(draft, key_source, funding_order, LevelCheck::NoPromotion).await
    }

    pub(crate) async fn plan_grant(
        &self,
        draft: &Mandate,
        key_source: SessionKeySource,
        funding_order: FundingOrder,
        level_check: LevelCheck,
    ) -> Result<AuthorisationPlan> {
        ensure!(draft.level > AutonomyLevel::Shadow, "the `shadow` level has no session; `belay run` trades on paper");
        let history = GrantHistory::fetch(self).await?;
        match level_check {
            LevelCheck::NoPromotion => check_draft_level(&self.directory, &history, draft)?,
            LevelCheck::Promotion { evidence_level } => {
                check_evidence_level(&self.directory, &history, evidence_level)?
            }
        }
        let DraftValuation { mut observation, portfolio, equity, warnings } =
            self.validate_draft(draft, key_source, funding_order).await?;

        // The grant is first built with a placeholder key, so that no session key is generated for an invalid one.
        let mut inputs = build_grant_inputs(&history, draft, equity, portfolio.get_timestamp())?;
        let (_, thresholds) = draft.build_grant(&inputs)?;
        check_thresholds(&portfolio, equity, thresholds)?;
        let addresses = self.resolve_signer_addresses(key_source).await?;
        inputs.key = addresses.session_key;
        let (grant, thresholds) = draft.build_grant(&inputs)?;

        let changes = history.granted_mandate.as_ref().map(|granted| diff_mandates(granted, draft)).unwrap_or_default();
        let mut plan = self.create_empty_plan(history.account.owner);
        plan.notes = warnings;
        add_renewal_notes(&mut plan, self, &history, draft, &changes).await;
        if !history.account.has_capital() {
            add_scaled_thresholds_note(&mut plan, &portfolio, equity, thresholds);
        }
        add_session_notes(&mut plan, &portfolio, &grant, thresholds);

        let relay_gas = compute_relay_gas(draft);
        if funding_order == FundingOrder::AfterGrant {
            let gas = &mut observation.snapshot.gas;
            gas.relay_balance = gas.relay_balance.max(relay_gas);
        }
        let granted_portfolio = build_pending_grant_portfolio(draft, grant, &observation);
        plan.bound_after = Some(LossBoundSummary::from_portfolio(&granted_portfolio));
        plan.bound_before = self.fetch_current_loss_bound(&history).await?;

        let grant = add_signing_delay(granted_portfolio.session.grant.clone(), draft, inputs.term_start);
        plan.transactions.push(self.plan_grant_transaction(history.account.owner, draft, &grant, thresholds).await?);
        let grant_file = GrantFile {
            version: GrantFile::VERSION,
            chain_id: plan.chain_id,
            account: plan.account,
            relay: addresses.relay,
            relay_gas,
            grant,
            thresholds,
        };
        let mandate_record = JournalRecord {
            time: portfolio.get_timestamp(),
            state: history.agent_state.strategy_state(),
            entry: JournalEntry::Mandate(Box::new(draft.clone())),
        };
        Ok(AuthorisationPlan { plan, changes, grant_file, mandate_record })
    }

    /// Values the account under `draft`, and fails if a diagnostic check fails or the account is not funded.
    async fn validate_draft(
        &self,
        draft: &Mandate,
        key_source: SessionKeySource,
        funding_order: FundingOrder,
    ) -> Result<DraftValuation> {
        let relay = match key_source {
            SessionKeySource::Generated => self.read_relay_address(),
            SessionKeySource::External { relay, .. } => Some(relay),
        };
        let reader = ChainReader::new(self.rpc.clone(), draft, Some(self.get_address()), relay);
        let observation = reader.fetch_observation(None).await?;
        let portfolio = build_draft_portfolio(draft, &observation)?;
        let mut report = run_setup_checks(&self.directory, &self.settings, &self.rpc, &portfolio, &observation).await?;
        report.ensure_passed()?;

        let mut equity = require_equity(&portfolio)?;
        if equity.is_zero() && funding_order == FundingOrder::AfterGrant {
            equity = draft.to_thresholds().capital;
        }
        ensure!(!equity.is_zero(), "the account holds no {}; run `belay fund`", portfolio.get_symbol(BASE_ASSET));
        if funding_order == FundingOrder::BeforeGrant {
            report.checks.push(check_gas_funding(&portfolio, &self.settings));
            report.ensure_passed()?;
        }
        Ok(DraftValuation { observation, portfolio, equity, warnings: report.format_warnings() })
    }

    /// Returns the addresses of `key_source`. For [`SessionKeySource::Generated`], it creates a new session key.
    async fn resolve_signer_addresses(&self, key_source: SessionKeySource) -> Result<SignerAddresses> {
        match key_source {
            SessionKeySource::External { key, relay } => Ok(SignerAddresses { session_key: key, relay }),
            SessionKeySource::Generated => {
                let signer = self.connect_signer().await?;
                Ok(SignerAddresses { session_key: signer.create_session_key().await?, relay: signer.relay() })
            }
        }
    }

    /// Returns the loss bound of the current session, if that session is live and its mandate is known.
    async fn fetch_current_loss_bound(&self, history: &GrantHistory) -> Result<Option<LossBoundSummary>> {
        if history.granted_mandate.is_none() {
            return Ok(None);
        }
        let portfolio = self.fetch_portfolio(&history.account).await?;
        Ok(portfolio.is_session_live().then(|| LossBoundSummary::from_portfolio(&portfolio)))
    }

    /// Builds the `authorise` call, and fails if it reverts in a simulation.
    async fn plan_grant_transaction(
        &self,
        owner: Address,
        draft: &Mandate,
        grant: &Grant,
        thresholds: EquityThresholds,
    ) -> Result<PlannedTransaction> {
        let call = IBelayAccount::authoriseCall { grant: grant.into(), marks: thresholds.into() };
        let transaction = self.build_account_call(format!("grant the session to the key {}", grant.key), &call);
        if let Some(revert_data) = self.simulate_transaction(owner, &transaction).await? {
            bail!("the account would reject this grant: {}", explain_revert(&revert_data, &draft.assets));
        }
        Ok(transaction)
    }
}

/// Builds the inputs for a grant of `draft`, with the zero address as the session key.
///
/// A renewal continues from the account's current thresholds. Any other grant uses `equity` as its capital.
fn build_grant_inputs<'a>(
    history: &'a GrantHistory,
    draft: &'a Mandate,
    equity: Amount,
    now: Timestamp,
) -> Result<GrantInputs<'a>> {
    let account = &history.account;
    let previous_grant = match &account.grant {
        Some(grant) if account.has_capital() => {
            ensure!(
                grant.assets[BASE_ASSET].token == draft.assets[BASE_ASSET].token,
                "the base asset of a funded strategy cannot change; run `belay withdraw` first"
            );
            (history.granted_mandate.as_ref().unwrap_or(draft), account.state.thresholds)
        }
        _ => (draft, EquityThresholds { capital: equity, ..EquityThresholds::default() }),
    };
    Ok(GrantInputs {
        equity,
        key: Address::ZERO,
        owner: account.owner,
        now,
        term_start: history.get_term_start(),
        venues: compute_venue_addresses(&draft.network),
        previous_grant: Some(previous_grant),
    })
}

/// Fails if `equity` has already reached one of the `thresholds`, or if the capital exceeds the level's limit.
fn check_thresholds(draft_portfolio: &Portfolio, equity: Amount, thresholds: EquityThresholds) -> Result<()> {
    let EquityThresholds { capital, goal, risk_threshold } = thresholds;
    let format_value = |value| draft_portfolio.format_value(value);
    ensure!(
        equity > risk_threshold,
        "equity is {}, at or below the risk threshold of {}, so the session would halt immediately; lower \
         `risk_threshold` in mandate.toml, or run `belay withdraw`",
        format_value(equity),
        format_value(risk_threshold)
    );
    ensure!(
        goal.is_zero() || equity < goal,
        "equity is {}, which already meets the goal of {}; raise `goal` in mandate.toml, or run `belay withdraw`",
        format_value(equity),
        format_value(goal)
    );
    let draft = draft_portfolio.mandate();
    let trial_capital = draft.to_base_units(draft.trial_capital);
    if draft.level <= AutonomyLevel::Approved && capital > trial_capital {
        let excess_equity = equity.saturating_sub(equity.mul_div(trial_capital.0, capital.0));
        bail!(
            "the capital is {}, but the `approved` level permits at most {}; run `belay withdraw {}`, or raise \
             `trial_capital` in mandate.toml",
            format_value(capital),
            format_value(trial_capital),
            draft_portfolio.to_decimal(BASE_ASSET, excess_equity).round_dp(2).normalize()
        );
    }
    Ok(())
}

/// Postpones `grant` by up to [`MAX_SIGNING_DELAY`], without moving its expiry past the end of the mandate's term.
///
/// The account moves a future start back to the time of inclusion, so the delay does not lengthen the session.
fn add_signing_delay(grant: Grant, draft: &Mandate, term_start: Option<Timestamp>) -> Grant {
    let mut delay = MAX_SIGNING_DELAY;
    if let Some(term_start) = term_start
        && let Some(term) = draft.term
    {
        delay = delay.min((term_start + term).saturating_duration_since(grant.expiry));
    }
    Grant { start: grant.start + delay, expiry: grant.expiry + delay, ..grant }
}
