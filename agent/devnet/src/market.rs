//! Controls for the prices, liquidity, lending markets and clock of a running devnet.

use std::time::Duration;

use alloy::{
    eips::BlockNumberOrTag,
    primitives::{Address, U64, U256, aliases::I192},
    rpc::types::eth::Header,
    sol_types::SolCall,
    transports::http::reqwest::Url,
};
use belay_chain::{RpcError, RpcProvider, RpcRequest};
use belay_core::{
    Amount, Bps, Seconds, invalid_input,
    local::{AAVE_POOL, CHAIN_ID, ETH_USD_FEED, SEQUENCER_FEED, USDC, USDC_USD_FEED, VAULT},
};
use eyre::{Result, WrapErr, ensure};
use rust_decimal::Decimal;
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use crate::{
    aave::DevnetLendingMarket,
    abi,
    anvil::AnvilClient,
    genesis::compute_market_address,
    price::{PricePoint, to_feed_answer},
};

/// EIP-1559 limits the base fee's change per block to the previous fee divided by this number.
const BASE_FEE_MAX_CHANGE_DENOMINATOR: u64 = 8;

/// The state that the sequencer uptime feed reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SequencerState {
    /// The sequencer is running. The feed's answer is 0.
    Up,
    /// The sequencer is unavailable. The feed's answer is 1.
    Down,
}

/// Whether a lending market is paused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PauseState {
    /// The market rejects deposits and withdrawals.
    Paused,
    /// The pause is lifted.
    Unpaused,
}

/// Whether a lending market is frozen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FreezeState {
    /// The market rejects deposits and allows withdrawals.
    Frozen,
    /// The freeze is lifted.
    Unfrozen,
}

/// Changes the simulated market of a devnet. It works from any process and never uses the owner's account.
///
/// Each method returns after its change is mined. Prices are in US dollars.
#[derive(Clone)]
pub struct MarketController {
    client: AnvilClient,
}

impl MarketController {
    /// Wraps a client that is connected to a devnet.
    pub(crate) fn new(client: AnvilClient) -> Self {
        Self { client }
    }

    /// Connects to the devnet at `rpc_url`, whatever its chain id. Fails if the chain is not a devnet.
    pub async fn connect(rpc_url: &str) -> Result<Self> {
        let url: Url = rpc_url.parse().wrap_err("the RPC URL is invalid")?;
        let chain_id = fetch_chain_id(url.clone()).await?;
        let client = AnvilClient::new(url, chain_id)?;
        ensure!(
            client.has_code(compute_market_address()).await?,
            "the chain at {} was not started by `belay devnet`, so its market cannot be controlled",
            client.rpc()
        );
        Ok(Self::new(client))
    }

    /// Returns the underlying Anvil client.
    pub(crate) fn client(&self) -> &AnvilClient {
        &self.client
    }

    /// Sets the price of WETH in both the pool and the feed.
    pub async fn set_price(&self, price: Decimal) -> Result<()> {
        self.call_market(abi::setPriceCall { price: to_feed_answer(price)? }).await
    }

    /// Sets the price of WETH in the pool only.
    pub async fn set_pool_price(&self, price: Decimal) -> Result<()> {
        self.call_market(abi::setPoolPriceCall { price: to_feed_answer(price)? }).await
    }

    /// Sets the price of WETH in the feed only.
    pub async fn set_feed_price(&self, price: Decimal) -> Result<()> {
        self.call_market(abi::setFeedCall { feed: ETH_USD_FEED, price: to_feed_answer(price)? }).await
    }

    /// Sets the price in USDC's feed, and adjusts the pool so that WETH keeps its dollar price.
    pub async fn set_usdc_price(&self, price: Decimal) -> Result<()> {
        self.call_market(abi::setFeedCall { feed: USDC_USD_FEED, price: to_feed_answer(price)? }).await
    }

    /// Backdates the answer of `feed` by `age`, and stops its heartbeat until its price is next set.
    pub async fn make_feed_stale(&self, feed: Address, age: Seconds) -> Result<()> {
        self.call_market(abi::stopFeedCall { feed, age: age.0 }).await
    }

    /// Makes the sequencer uptime feed report that the sequencer has been in `state` for `duration`.
    pub async fn set_sequencer_state(&self, state: SequencerState, duration: Seconds) -> Result<()> {
        let answer = match state {
            SequencerState::Up => I192::ZERO,
            SequencerState::Down => I192::ONE,
        };
        self.send_call(SEQUENCER_FEED, abi::publishCall { answer, age: duration.0 }).await
    }

    /// Adds or removes liquidity until the pool holds `usdc_reserve`.
    pub async fn set_pool_depth(&self, usdc_reserve: Amount) -> Result<()> {
        self.call_market(abi::setDepthCall { usdcReserve: usdc_reserve.0 }).await
    }

    /// Sets the base fee of the next block, and the target that maintenance restores afterwards.
    pub async fn set_base_fee(&self, base_fee_wei: u64) -> Result<()> {
        self.call_market(abi::setBaseFeeCall { fee: base_fee_wei }).await?;
        self.client.set_next_base_fee(base_fee_wei).await
    }

    /// Mints `amount` of `token`, which must be USDC or WETH, to `recipient`.
    pub async fn mint_tokens(&self, token: Address, recipient: Address, amount: Amount) -> Result<()> {
        self.send_call(token, abi::mintCall { to: recipient, amount: amount.into() }).await
    }

    /// Borrows from or repays `market` until the borrowed share of its supply equals `utilisation`.
    pub async fn set_utilisation(&self, market: DevnetLendingMarket, utilisation: Bps) -> Result<()> {
        ensure!(utilisation <= Bps::ONE, invalid_input!("utilisation must be from 0% to 100%, not {utilisation}"));
        self.call_borrower(market, abi::setUtilisationCall { utilisationBps: U256::from(utilisation.0) }).await
    }

    /// Pauses or unpauses `market`.
    pub async fn set_pause_state(&self, market: DevnetLendingMarket, state: PauseState) -> Result<()> {
        let paused = state == PauseState::Paused;
        self.call_configurator(market, abi::setReservePauseCall { asset: USDC, paused }).await
    }

    /// Freezes or unfreezes `market`.
    pub async fn set_freeze_state(&self, market: DevnetLendingMarket, state: FreezeState) -> Result<()> {
        let frozen = state == FreezeState::Frozen;
        self.call_configurator(market, abi::setReserveFreezeCall { asset: USDC, frozen }).await
    }

    /// Sets Aave's supply cap to `whole_usdc` tokens. Zero removes the cap.
    pub async fn set_aave_supply_cap(&self, whole_usdc: u64) -> Result<()> {
        let call = abi::setSupplyCapCall { asset: USDC, cap: U256::from(whole_usdc) };
        self.call_configurator(DevnetLendingMarket::Aave, call).await
    }

    /// Raises the vault's share price by donating `usdc_amount`. The vault initially holds 10 million USDC.
    pub async fn donate_to_vault(&self, usdc_amount: Amount) -> Result<()> {
        let call = abi::mintAndSupplyCall { token: USDC, amount: usdc_amount.into(), onBehalfOf: VAULT };
        self.call_borrower(DevnetLendingMarket::Vault, call).await
    }

    /// Advances the chain's clock by `duration`, and refreshes the feeds in a block at the new time.
    pub async fn advance_time(&self, duration: Seconds) -> Result<()> {
        self.client.increase_time(duration).await?;
        self.call_market(abi::performUpkeepCall {}).await
    }

    /// Combines [`Self::advance_time`] and [`Self::set_price`] in one block.
    pub async fn advance_time_and_set_price(&self, duration: Seconds, price: Decimal) -> Result<()> {
        self.client.increase_time(duration).await?;
        self.set_price(price).await
    }

    /// Mines `block_count` blocks.
    pub async fn mine_blocks(&self, block_count: u64) -> Result<()> {
        self.client.call_method("anvil_mine", json!([U64::from(block_count)])).await
    }

    /// Sets each price in `points` in order, scaling their times so that the path takes `wall_clock_duration`.
    pub async fn replay_price_path(&self, points: &[PricePoint], wall_clock_duration: Duration) -> Result<()> {
        let Some(first_point) = points.first() else { return Ok(()) };
        let compute_offset = |point: &PricePoint| u128::from(point.time.saturating_duration_since(first_point.time).0);
        let path_length = compute_offset(&points[points.len() - 1]);
        let started_at = Instant::now();
        let compute_due_time = |point: &PricePoint| {
            let delay_millis = Amount(wall_clock_duration.as_millis()).mul_div(compute_offset(point), path_length);
            started_at + Duration::from_millis(delay_millis.0 as u64)
        };
        for (index, point) in points.iter().enumerate() {
            // Skip a point whose successor is already due, so that slow blocks do not accumulate lag.
            if points.get(index + 1).is_some_and(|next_point| compute_due_time(next_point) <= Instant::now()) {
                continue;
            }
            sleep_until(compute_due_time(point)).await;
            self.set_price(point.price).await?;
        }
        Ok(())
    }

    /// Restores the base fee, refreshes feeds whose heartbeat is due, and trades the pool back to the set price.
    ///
    /// A devnet calls this periodically, except in [`MiningMode::OnDemand`](crate::MiningMode::OnDemand).
    pub async fn run_maintenance(&self) -> Result<()> {
        if self.restore_base_fee().await?.isDue {
            self.call_market(abi::performUpkeepCall {}).await?;
        }
        Ok(())
    }

    /// Moves the next block's base fee towards its target, and returns the `checkUpkeep` result that holds the target.
    async fn restore_base_fee(&self) -> Result<abi::checkUpkeepReturn> {
        let upkeep_request = RpcRequest::call_contract(compute_market_address(), &abi::checkUpkeepCall {});
        let header_request = RpcRequest::get_block(BlockNumberOrTag::Latest);
        let [upkeep_response, header_response] = self.client.rpc().send_batch([upkeep_request, header_request]).await?;
        let upkeep = upkeep_response.decode_return::<abi::checkUpkeepCall>()?;
        let latest_fee = header_response.parse_result::<Header>()?.base_fee_per_gas.unwrap_or_default();
        // Anvil lowers the fee after each underfull block. Senders assume that it rises no faster than EIP-1559 allows.
        let max_next_fee = latest_fee.saturating_add(latest_fee / BASE_FEE_MAX_CHANGE_DENOMINATOR + 1);
        self.client.set_next_base_fee(upkeep.fee.min(max_next_fee)).await?;
        Ok(upkeep)
    }

    async fn call_market(&self, call: impl SolCall) -> Result<()> {
        self.send_call(compute_market_address(), call).await
    }

    /// Sends `call` to the market's configurator through its borrower, which is a pool admin.
    async fn call_configurator(&self, market: DevnetLendingMarket, call: impl SolCall) -> Result<()> {
        let configurator = market.compute_configurator_address();
        self.call_borrower(market, abi::callConfiguratorCall { configurator, data: call.abi_encode().into() }).await
    }

    async fn call_borrower(&self, market: DevnetLendingMarket, call: impl SolCall) -> Result<()> {
        ensure!(self.client.has_code(AAVE_POOL).await?, "this devnet was started without lending markets");
        self.send_call(market.compute_borrower_address(), call)
            .await
            .wrap_err("the call to the lending market failed; the market may be paused or frozen")
    }

    async fn send_call(&self, to: Address, call: impl SolCall) -> Result<()> {
        self.client.send_transaction(to, call.abi_encode()).await?;
        self.restore_base_fee().await?;
        Ok(())
    }
}

async fn fetch_chain_id(url: Url) -> Result<u64> {
    // `RpcProvider` verifies the chain id before its first call, and reports the actual id on a mismatch.
    match RpcProvider::new(&[url], CHAIN_ID)?.call_method::<U64>("eth_chainId", json!([])).await {
        Ok(chain_id) => Ok(chain_id.to()),
        Err(RpcError::WrongChain { actual, .. }) => Ok(actual),
        Err(error) => Err(error.into()),
    }
}
