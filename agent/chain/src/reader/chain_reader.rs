//! Reads all of a strategy's state at one block, normally in one round trip.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use alloy::{eips::BlockNumberOrTag, primitives::Address};
use belay_core::{
    Amount, Timestamp,
    chain_log::ChainLog,
    failure::QuoteError,
    mandate::{AssetConfig, Mandate, NetworkConfig},
    quote::{Order, Quote, QuoteResult},
    snapshot::Block,
    venue::Venue,
};
use tokio::sync::Mutex;

use super::{
    logs::{AccountLogReader, BlockHeader, LogScan, MAX_LOG_BLOCK_RANGE},
    snapshot_calls::{BlockReading, ChainObservation, SnapshotCalls},
};
use crate::{
    fees::FeeEstimate,
    lens::{MulticallResults, build_multicall_request},
    rpc::{RpcError, RpcProvider, RpcRequest, RpcResponse},
    venues::{QuoteRequest, VenueQuoteError, get_adapter},
};

/// Nodes keep the state of at least this many blocks. Older blocks are also assumed safe from reorganisation.
const RECENT_BLOCK_COUNT: u64 = 100;
/// How long one observation may scan old blocks. No stop-loss is evaluated during that time.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(1);

/// Reads one strategy. It takes the assets from the mandate, so it requires neither a grant nor an account.
#[derive(Clone)]
pub struct ChainReader {
    rpc: RpcProvider,
    network: NetworkConfig,
    assets: Arc<[AssetConfig]>,
    venues: Vec<Venue>,
    /// `None` when there is no account.
    log_reader: Option<AccountLogReader>,
    snapshot_calls: Arc<SnapshotCalls>,
    /// The progress of an unfinished scan of blocks older than [`RECENT_BLOCK_COUNT`].
    catch_up_scan: Arc<Mutex<LogScan>>,
}

/// The logs that an observation must return, and the log requests that its batch includes.
struct LogQuery<'a> {
    reader: &'a AccountLogReader,
    from_block: u64,
    /// The range is not known to exceed [`MAX_LOG_BLOCK_RANGE`], so the batch requests the logs.
    includes_logs: bool,
    /// The node still has the state before `from_block`, so the batch reads the account's counters there.
    includes_counters: bool,
}

impl<'a> LogQuery<'a> {
    fn new(reader: &'a AccountLogReader, from_block: u64, highest_block: Option<u64>) -> Self {
        let block_count = highest_block.map(|highest_block| highest_block.saturating_sub(from_block));
        Self {
            reader,
            from_block,
            includes_logs: block_count.is_none_or(|count| count < MAX_LOG_BLOCK_RANGE),
            includes_counters: block_count.is_some_and(|count| count < RECENT_BLOCK_COUNT),
        }
    }
}

/// The responses to one observation's batch.
struct BatchResponses {
    results: MulticallResults,
    /// `None` if the node has no header for the requested block.
    header: Option<BlockHeader>,
    gas_price: Amount,
    log_responses: Vec<RpcResponse>,
    counters_response: Option<RpcResponse>,
}

impl BatchResponses {
    /// Returns the block of these responses, or `None` if the state and the header are from different blocks.
    fn find_consistent_block(&self) -> Option<Block> {
        let header = self.header.as_ref().filter(|header| header.number == self.results.block_number)?;
        Some(Block { number: self.results.block_number, hash: header.hash, time: Timestamp(header.timestamp.to()) })
    }
}

impl ChainReader {
    /// Creates a reader for `mandate`. Without an `account` or a `relay`, its balances read as zero.
    pub fn new(rpc: RpcProvider, mandate: &Mandate, account: Option<Address>, relay: Option<Address>) -> Self {
        let assets = Arc::<[AssetConfig]>::from(mandate.assets.as_slice());
        let entry_point = mandate.network.entry_point;
        Self {
            rpc,
            network: mandate.network.clone(),
            venues: mandate.venues.clone(),
            log_reader: account.map(|account| AccountLogReader { account, entry_point, assets: assets.clone() }),
            assets,
            snapshot_calls: Arc::new(SnapshotCalls::new(mandate, account, relay)),
            catch_up_scan: Arc::new(Mutex::new(LogScan::new(0))),
        }
    }

    /// Fetches the state at the latest block, with the account's logs since `logs_from_block`, if given.
    ///
    /// It takes more than one round trip only if a block arrives during the batch or the log range is long. A scan that
    /// exceeds one second fails with [`RpcError::CatchingUp`], and the next call resumes it.
    pub async fn fetch_observation(&self, logs_from_block: Option<u64>) -> eyre::Result<ChainObservation> {
        let reading = self.rpc.retry_on_next_endpoint(|| self.read_latest_block(logs_from_block)).await?;
        Ok(self.snapshot_calls.decode_observation(reading, &self.rpc)?)
    }

    /// Fetches the account's logs in `from_block..=to_block`, in chain order.
    pub async fn fetch_logs(&self, from_block: u64, to_block: u64) -> Result<Vec<ChainLog>, RpcError> {
        let Some(log_reader) = &self.log_reader else { return Ok(Vec::new()) };
        self.rpc
            .retry_on_next_endpoint(|| log_reader.complete_scan(&self.rpc, LogScan::new(from_block), to_block, None))
            .await
    }

    /// Quotes `order` in one round trip. The account need not hold the input asset.
    ///
    /// A slice is omitted if its price is no better than that of a larger slice.
    pub async fn quote_order(&self, order: &Order) -> QuoteResult {
        self.fetch_quotes(order).await.map_err(QuoteError::new)
    }

    async fn fetch_quotes(&self, order: &Order) -> Result<Vec<Quote>, VenueQuoteError> {
        let get_asset = |index| self.assets.get(index).ok_or(VenueQuoteError::UnknownAsset(index));
        let request = QuoteRequest {
            order,
            asset_in: get_asset(order.asset_in)?,
            asset_out: get_asset(order.asset_out)?,
            network: &self.network,
            account: self.log_reader.as_ref().map(|log_reader| log_reader.account),
        };
        let venue = *self.venues.get(order.venue_index).ok_or(VenueQuoteError::UnknownVenue(order.venue_index))?;
        let adapter = get_adapter(venue);
        let results = self.rpc.execute_multicall(adapter.build_quote_call(&request)?).await?;
        let mut quotes = adapter.decode_quotes(&results).ok_or(VenueQuoteError::CallFailed(venue))?;
        quotes.retain(|quote| !quote.amount_in.is_zero() && !quote.amount_out.is_zero());
        Ok(quotes)
    }

    async fn read_latest_block(&self, logs_from_block: Option<u64>) -> Result<BlockReading, RpcError> {
        let highest_block = self.rpc.get_highest_block();
        let log_query = match (&self.log_reader, logs_from_block) {
            (Some(reader), Some(from_block)) => Some(LogQuery::new(reader, from_block, highest_block)),
            _ => None,
        };

        let mut responses = self.fetch_batch(BlockNumberOrTag::Latest, log_query.as_ref()).await?;
        if responses.find_consistent_block().is_none() {
            // A block arrived during the batch, so repeat it at a fixed block number.
            responses = self.fetch_batch(responses.results.block_number.into(), log_query.as_ref()).await?;
        }
        let Some(block) = responses.find_consistent_block() else {
            return Err(self.rpc.build_node_behind_error(responses.results.block_number));
        };
        let last_scanned_block = logs_from_block.map(|from_block| from_block.saturating_sub(1));
        self.rpc.record_head(block.number, highest_block.max(last_scanned_block))?;

        let BatchResponses { results, gas_price, log_responses, counters_response, .. } = responses;
        let Some(log_query) = log_query else {
            return Ok(BlockReading { results, block, gas_price, logs: Vec::new() });
        };
        let logs = self.collect_logs(&log_query, log_responses, block).await?;
        if let Some(counters_response) = counters_response
            && let Some(account) = self.snapshot_calls.account.as_ref().and_then(|calls| calls.decode_reading(&results))
            && log_query.reader.has_missing_logs(&logs, counters_response, &account)
        {
            return Err(self.rpc.build_node_behind_error(block.number));
        }
        Ok(BlockReading { results, block, gas_price, logs })
    }

    /// Requests the state first and the header last. If both are from one block, so is every response between them.
    async fn fetch_batch(
        &self,
        block: BlockNumberOrTag,
        log_query: Option<&LogQuery<'_>>,
    ) -> Result<BatchResponses, RpcError> {
        let mut requests = vec![build_multicall_request(&self.snapshot_calls.call_data, block)];
        if let Some(query) = log_query {
            let last_scanned_block = query.from_block.saturating_sub(1);
            if query.includes_logs {
                // Nodes reject a range that starts after the head, as `from_block` does if no block has arrived.
                requests.extend(query.reader.build_log_requests(last_scanned_block, block));
            }
            if query.includes_counters {
                requests.push(query.reader.build_counters_request(last_scanned_block));
            }
        }
        requests.push(FeeEstimate::build_request(block));
        requests.push(RpcRequest::get_block(block));

        let mut responses = self.rpc.send_with_failover(&requests).await.result?;
        let mut pop_response = || responses.pop().expect("an endpoint returns one response for each request");
        let header = pop_response().parse_result()?;
        let gas_price = Amount(FeeEstimate::from_response(pop_response())?.compute_gas_price());
        let counters_response = log_query.is_some_and(|query| query.includes_counters).then(pop_response);
        let results = MulticallResults::from_response(responses.remove(0))?;
        Ok(BatchResponses { results, header, gas_price, log_responses: responses, counters_response })
    }

    /// Returns the logs from the batch's `responses`, or scans for them if the range is too long or the node rejected
    /// it.
    async fn collect_logs(
        &self,
        query: &LogQuery<'_>,
        responses: Vec<RpcResponse>,
        block: Block,
    ) -> Result<Vec<ChainLog>, RpcError> {
        if query.includes_logs && block.number.saturating_sub(query.from_block) < MAX_LOG_BLOCK_RANGE {
            let result = query.reader.parse_logs(&self.rpc, responses, query.from_block..=block.number, block.hash);
            if !matches!(result, Err(RpcError::ErrorResponse { .. })) {
                return result;
            }
        }
        self.backfill_logs(query, block).await
    }

    /// Scans for logs page by page. Progress through old blocks is kept between calls; recent blocks are scanned anew
    /// each time, because they may be reorganised.
    async fn backfill_logs(&self, query: &LogQuery<'_>, block: Block) -> Result<Vec<ChainLog>, RpcError> {
        let mut scan = self.catch_up_scan.lock().await;
        let started_at = Instant::now();
        if scan.from_block != query.from_block {
            *scan = LogScan::new(query.from_block);
        }
        let first_recent_block = block.number.saturating_sub(RECENT_BLOCK_COUNT);
        while scan.next_block < first_recent_block {
            if started_at.elapsed() > CATCH_UP_TIMEOUT {
                return Err(RpcError::CatchingUp(block.number - scan.next_block));
            }
            query.reader.fetch_page(&self.rpc, &mut scan, first_recent_block - 1, None).await?;
        }
        let logs = query.reader.complete_scan(&self.rpc, scan.clone(), block.number, Some(block.hash)).await?;
        *scan = LogScan::new(query.from_block);
        Ok(logs)
    }
}
