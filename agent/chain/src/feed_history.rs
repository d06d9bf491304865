//! Reads a price feed's past rounds.

use alloy::primitives::{Address, U256};
use belay_core::{Timestamp, snapshot::FeedRound};

use crate::{
    assets::{getRoundDataCall, latestRoundDataCall},
    lens::Multicall,
    rpc::{RpcError, RpcProvider},
};

/// The number of rounds that fit within the size limit of the Lens's return data.
const ROUNDS_PER_MULTICALL: usize = 100;
const MAX_ROUND_COUNT: usize = 5_000;

impl RpcProvider {
    /// Fetches the rounds of `feed`, oldest first, starting with the one that was current at `since`.
    ///
    /// The result starts later if the feed's aggregator was replaced after `since`, or if it would exceed about 5,000
    /// rounds.
    pub async fn fetch_feed_history(&self, feed: Address, since: Timestamp) -> Result<Vec<FeedRound>, RpcError> {
        let latest_round = self.call_contract(feed, &latestRoundDataCall {}).await?;
        let mut round_id = latest_round.id;
        let mut oldest_update = Timestamp(latest_round.updatedAt);
        let mut rounds = vec![FeedRound::from(latest_round)];
        'pages: while rounds.len() < MAX_ROUND_COUNT && oldest_update > since {
            let mut multicall = Multicall::default();
            let mut handles = Vec::with_capacity(ROUNDS_PER_MULTICALL);
            for _ in 0..ROUNDS_PER_MULTICALL {
                round_id = round_id.saturating_sub(U256::ONE);
                handles.push(multicall.add_call(feed, getRoundDataCall { id: round_id.saturating_to() }));
            }
            let results = self.execute_multicall(multicall).await?;
            for handle in &handles {
                let Some(round) = results.decode_return(handle).map(FeedRound::from) else { break 'pages };
                // A round that the aggregator does not have reverts or has a zero timestamp.
                let is_valid = round.updated_at > Timestamp::EPOCH && round.updated_at <= oldest_update;
                if !is_valid || oldest_update <= since {
                    break 'pages;
                }
                oldest_update = round.updated_at;
                rounds.push(round);
            }
        }
        rounds.reverse();
        Ok(rounds)
    }
}
