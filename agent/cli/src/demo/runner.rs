//! Changes the devnet's markets, and runs the agent until it is idle after each change.

use belay_core::{
    Bps, Seconds,
    account::AssetKind,
    agent::RunMode,
    lifecycle::{StateCause, StrategyState},
    portfolio::Portfolio,
    request::{AgentCommand, AgentRequest},
    text::{format_timestamp, round_amount},
};
use belay_devnet::{DevnetLendingMarket, MarketController};
use belay_runtime::{metrics::MetricsRecorder, run::AgentRunner};
use belay_strategy::Strategy;
use eyre::{OptionExt, Result, ensure};

use crate::demo::{
    attacker::Attacker,
    narrator::{JournalNarrator, Narrator},
    price_path::PricePath,
};

/// The successive utilisations of the lending phase, in percent.
const UTILISATION_PERCENTAGES: [u32; 9] = [75, 80, 85, 90, 91, 92, 93, 94, 96];

/// A running agent, with control of its markets and a narration of its journal.
pub struct DemoRunner<'a> {
    /// The narrator, to which the caller adds its own lines.
    pub narrator: Narrator<'a>,
    journal_narrator: JournalNarrator,
    strategy: Strategy,
    market_controller: MarketController,
    agent_runner: AgentRunner,
}

impl<'a> DemoRunner<'a> {
    /// Starts the agent of `strategy`, and runs it until it is idle.
    pub async fn start(
        strategy: Strategy,
        market_controller: MarketController,
        narrator: Narrator<'a>,
        journal_narrator: JournalNarrator,
    ) -> Result<Self> {
        let lock = strategy.acquire_lock().await?;
        let agent_runner =
            AgentRunner::start(strategy.clone(), lock, RunMode::Plan, None, MetricsRecorder::default()).await?;
        let mut runner = Self { narrator, journal_narrator, strategy, market_controller, agent_runner };
        runner.run_until_idle().await?;
        Ok(runner)
    }

    /// Stops the agent.
    pub async fn stop(self) -> Result<()> {
        self.agent_runner.stop().await?;
        Ok(())
    }

    /// Returns the portfolio as the agent last read it.
    pub fn get_portfolio(&self) -> Result<&Portfolio> {
        self.agent_runner.agent().portfolio().ok_or_eyre("the agent could not read the local chain")
    }

    /// Returns the states that the strategy has been in, in order.
    pub fn get_visited_states(&self) -> &[StrategyState] {
        self.journal_narrator.visited_states()
    }

    /// Returns whether the strategy has halted or reached its goal, and has no position left to sell.
    pub fn has_stopped_trading(&self) -> bool {
        let agent = self.agent_runner.agent();
        if !matches!(agent.agent_state().state_cause(), StateCause::Halted | StateCause::GoalReached) {
            return false;
        }
        agent
            .portfolio()
            .is_some_and(|portfolio| !portfolio.iter_positions().any(|asset| portfolio.has_position(asset)))
    }

    /// Runs the agent until it has no pending work, and narrates the records that it wrote.
    pub async fn run_until_idle(&mut self) -> Result<()> {
        self.agent_runner.run_until_idle().await?;
        self.journal_narrator.emit_new_records(&mut self.narrator)
    }

    /// Has `attacker` submit an invalid trade, and returns the account's revert reason.
    pub async fn run_attack(&mut self, attacker: &mut Attacker) -> Result<String> {
        let trade = attacker.submit_invalid_trade(&self.strategy, self.get_portfolio()?).await?;
        self.narrator.emit_line(format!("signs and sends a trade of {}", trade.description))?;
        self.narrator.emit_line(format!("  the account rejects it: {}", trade.revert_reason))?;
        self.run_until_idle().await?;
        Ok(trade.revert_reason)
    }

    /// Moves ETH's price along `price_path` over `duration` of chain time, until the strategy stops trading.
    pub async fn replay_price_path(&mut self, price_path: &PricePath, duration: Seconds) -> Result<()> {
        self.narrator.emit_heading(format!("The market follows {}", price_path.label))?;
        let step_interval = duration / price_path.samples.len().max(1) as u64;
        // The devnet started at the first sample's price.
        for sample in price_path.samples.iter().skip(1) {
            if self.has_stopped_trading() {
                break;
            }
            self.market_controller.advance_time_and_set_price(step_interval, sample.price).await?;
            let time_prefix = sample.time.map(|time| format!("{}: ", format_timestamp(time))).unwrap_or_default();
            // A price is narrated only if the agent reacts to it.
            self.narrator.defer_line(format!("{time_prefix}ETH at {}", round_amount(sample.price)));
            self.run_until_idle().await?;
        }
        Ok(())
    }

    /// Raises the utilisation of the lending market with the largest position, over `duration` of chain time.
    pub async fn raise_utilisation(&mut self, duration: Seconds) -> Result<()> {
        let portfolio = self.get_portfolio()?;
        let (asset, market_config) = portfolio
            .iter_positions()
            .filter_map(|asset| Some((asset, portfolio.get_asset_config(asset).market.as_ref()?)))
            .max_by_key(|(asset, _)| portfolio.compute_value(*asset))
            .ok_or_eyre("the mandate has no lending market")?;
        let market = if portfolio.get_asset_config(asset).kind == AssetKind::Aave {
            DevnetLendingMarket::Aave
        } else {
            DevnetLendingMarket::Vault
        };
        let heading = format!(
            "Synthetic borrowing raises the utilisation of {}'s market; the mandate's hard limit is {}",
            portfolio.get_symbol(asset),
            market_config.max_utilisation
        );
        self.narrator.emit_heading(heading)?;

        let step_interval = duration / UTILISATION_PERCENTAGES.len() as u64;
        for utilisation in UTILISATION_PERCENTAGES.map(Bps::from_percent) {
            self.market_controller.advance_time(step_interval).await?;
            self.market_controller.set_utilisation(market, utilisation).await?;
            self.narrator.emit_line(format!("utilisation {utilisation}"))?;
            self.run_until_idle().await?;
        }
        let has_session = self.agent_runner.agent().get_strategy_state().has_session();
        ensure!(has_session, "the session ended during the demo's lending phase");
        Ok(())
    }

    /// Sends the request of `belay settle`, and runs the agent until it has sold its positions.
    pub async fn settle_positions(&mut self) -> Result<()> {
        self.narrator.emit_heading("The owner instructs the agent to settle")?;
        self.strategy.lock_journal().enqueue_request("demo", &AgentRequest::Command(AgentCommand::Settle))?;
        self.agent_runner.run_until(|agent| Ok(agent.agent_state().settlement_cause().is_some())).await?;
        self.market_controller.mine_blocks(1).await?;
        self.run_until_idle().await
    }
}
