//! Runs one strategy from deployment to revocation on a temporary chain, with the code that the other commands use.

mod attacker;
mod narrator;
mod price_path;
mod runner;

use alloy::{primitives::Address, signers::local::PrivateKeySigner};
use belay_core::{Seconds, lifecycle::StrategyState, local, mandate::Mandate};
use belay_devnet::{Devnet, DevnetOptions, MiningMode};
use belay_owner::{AccountClient, FundingOrder, Keystore, SessionKeySource, TransactionPlan, plan_deployment};
use belay_runtime::AgentClient;
use belay_signer::SignerClient;
use belay_strategy::{Strategy, directory::StrategyDirectory, settings::Settings};
use eyre::{OptionExt, Result};
pub use narrator::DemoOutput;
pub use price_path::PricePath;
use rust_decimal::Decimal;
use serde::Serialize;

use self::{
    attacker::Attacker,
    narrator::{JournalNarrator, Narrator},
    runner::DemoRunner,
};

/// The result of the demo, which `belay demo --json` prints.
#[derive(Debug, Serialize)]
pub struct DemoReport {
    /// The account's address.
    pub account: Address,
    /// A description of the market data.
    #[serde(rename = "market")]
    pub market_description: String,
    /// The number of trades, according to the account.
    #[serde(rename = "trades")]
    pub trade_count: u32,
    /// The strategy's states, in order.
    pub states: Vec<StrategyState>,
    /// The mandate's capital, in the base asset.
    pub capital: Decimal,
    /// The equity at the end, in the base asset, or `None` if it cannot be computed.
    pub final_equity: Option<Decimal>,
    /// The grant's loss bound, in the base asset.
    pub worst_case_loss: Option<Decimal>,
    /// The account's reason for rejecting each of the attacker's operations.
    #[serde(rename = "refusals")]
    pub revert_reasons: Vec<String>,
}

/// Runs the demo for `mandate`, and passes each line of its narration to `on_output`.
///
/// Creates the strategy in `directory`, which must not contain one yet.
pub async fn run_demo(
    directory: &StrategyDirectory,
    mandate: &Mandate,
    mut price_path: PricePath,
    on_output: &mut dyn FnMut(DemoOutput) -> Result<()>,
) -> Result<DemoReport> {
    let phases = MarketPhases::from_mandate(mandate);
    price_path.downsample_to_duration(phases.phase_duration);
    let devnet = start_devnet(&phases, &price_path).await?;
    directory.create_strategy(mandate)?;
    let owner_key = Keystore::get_devnet_key(local::CHAIN_ID).ok_or_eyre("the local chain has no owner key")?;
    let owner = DemoOwner { devnet: &devnet, directory, key: owner_key };

    let mut narrator = Narrator::new(on_output);
    narrator.emit_heading("The owner deploys an account, funds it, and authorises a session")?;
    let account = owner.deploy_account(mandate, &mut narrator).await?;
    let strategy = Strategy::open(directory, owner.load_settings()?)?;
    let signer = SignerClient::connect_or_spawn(directory.path(), None).await?;
    let mut journal_narrator = JournalNarrator::new(directory)?;
    let worst_case_loss = owner.fund_and_authorise(&account, mandate, &mut narrator).await?;
    AgentClient::new(&strategy).sync_journal().await?;
    journal_narrator.emit_new_records(&mut narrator)?;

    narrator.emit_heading("The agent starts")?;
    let mut runner = DemoRunner::start(strategy, devnet.market().clone(), narrator, journal_narrator).await?;

    runner.narrator.emit_heading("An attacker with the real session key bypasses every off-chain check")?;
    let mut attacker = Attacker::new(devnet.rpc().clone(), signer, mandate, account.get_address())?;
    let mut revert_reasons = vec![runner.run_attack(&mut attacker).await?];

    if phases.has_lending_phase {
        runner.raise_utilisation(phases.phase_duration).await?;
    }
    if phases.has_price_phase {
        runner.replay_price_path(&price_path, phases.phase_duration).await?;
    }
    if !runner.has_stopped_trading() {
        runner.settle_positions().await?;
    }

    runner.narrator.emit_heading("The owner revokes the session, and the attacker tries again")?;
    owner.send_plan(&account.plan_revocation().await?, &mut runner.narrator).await?;
    runner.run_until_idle().await?;
    revert_reasons.push(runner.run_attack(&mut attacker).await?);

    let portfolio = runner.get_portfolio()?;
    let report = DemoReport {
        account: account.get_address(),
        market_description: if phases.has_price_phase { price_path.label } else { "synthetic borrowing demand".into() },
        trade_count: portfolio.snapshot.account.trade_nonce,
        states: runner.get_visited_states().to_vec(),
        capital: mandate.capital,
        final_equity: portfolio.to_holdings().equity,
        worst_case_loss,
        revert_reasons,
    };
    runner.stop().await?;
    Ok(report)
}

/// The market simulations that apply to a mandate's assets.
struct MarketPhases {
    /// Whether the mandate has a lending market, whose utilisation the demo raises.
    has_lending_phase: bool,
    /// Whether the mandate has a volatile token, whose price the demo moves.
    has_price_phase: bool,
    /// The chain time that each phase takes.
    phase_duration: Seconds,
}

impl MarketPhases {
    fn from_mandate(mandate: &Mandate) -> Self {
        let has_lending_phase = mandate.assets.iter().skip(1).any(|asset| asset.kind.is_lending());
        let has_price_phase = mandate.assets.iter().skip(1).any(|asset| !asset.kind.is_lending());
        let phase_count = if has_lending_phase && has_price_phase { 2 } else { 1 };
        // The phases end well before the agent would start settling for the session's expiry.
        let total_duration = mandate.session.saturating_sub(5 * mandate.timeouts.settlement_lead_time) / 10 * 9;
        Self { has_lending_phase, has_price_phase, phase_duration: total_duration / phase_count }
    }
}

async fn start_devnet(phases: &MarketPhases, price_path: &PricePath) -> Result<Devnet> {
    let first_sample = price_path.samples.first().ok_or_eyre("the price path is empty")?;
    Devnet::start(DevnetOptions {
        mining: MiningMode::OnDemand,
        has_lending: phases.has_lending_phase,
        weth_price: first_sample.price,
        ..DevnetOptions::default()
    })
    .await
}

/// Sends the owner's transactions to the devnet.
struct DemoOwner<'a> {
    devnet: &'a Devnet,
    directory: &'a StrategyDirectory,
    key: PrivateKeySigner,
}

impl DemoOwner<'_> {
    fn load_settings(&self) -> Result<Settings> {
        Settings::from_rpc_url(self.directory, self.devnet.rpc_url())
    }

    async fn deploy_account(&self, mandate: &Mandate, narrator: &mut Narrator<'_>) -> Result<AccountClient> {
        let rpc = self.devnet.rpc();
        let deployment_plan = plan_deployment(self.directory, rpc, mandate, || Ok(self.key.address())).await?;
        deployment_plan.plan.send_transactions(rpc, &self.key, |_| {}).await?;
        let deployment = deployment_plan.save_deployment(self.directory)?;
        narrator.emit_line(format!("account {}", deployment.account))?;
        AccountClient::open(self.directory, self.load_settings()?)
    }

    /// Funds `account` and grants it a session under `mandate`. Returns the grant's loss bound.
    async fn fund_and_authorise(
        &self,
        account: &AccountClient,
        mandate: &Mandate,
        narrator: &mut Narrator<'_>,
    ) -> Result<Option<Decimal>> {
        self.send_plan(&account.plan_funding(None, None).await?, narrator).await?;
        let authorisation =
            account.plan_authorisation(mandate, SessionKeySource::Generated, FundingOrder::BeforeGrant).await?;
        authorisation.save_grant(self.directory)?;
        self.send_plan(&authorisation.plan, narrator).await?;
        Ok(authorisation.plan.bound_after.map(|bound| bound.max_loss))
    }

    /// Narrates the loss bound that `plan` leads to, sends its transactions, and narrates each of them.
    async fn send_plan(&self, plan: &TransactionPlan, narrator: &mut Narrator<'_>) -> Result<()> {
        if let Some(bound) = &plan.bound_after {
            for line in bound.to_string().lines() {
                narrator.emit_line(line)?;
            }
        }
        for outcome in plan.send_transactions(self.devnet.rpc(), &self.key, |_| {}).await? {
            narrator.emit_line(outcome.description)?;
        }
        Ok(())
    }
}
