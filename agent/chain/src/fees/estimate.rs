//! Fee estimates from `eth_feeHistory`.

use alloy::{eips::BlockNumberOrTag, primitives::U64, rpc::types::eth::FeeHistory};
use serde::Serialize;
use serde_json::json;

use crate::rpc::{RpcError, RpcProvider, RpcRequest, RpcResponse};

const FEE_HISTORY_BLOCK_COUNT: u64 = 10;
const PRIORITY_FEE_PERCENTILE: u8 = 50;
/// Far above any real fee, and low enough that no product of a fee and a gas limit overflows.
const MAX_FEE_PER_GAS: u128 = 1 << 56;
/// How far the base fee may rise, in percent, before an ordinary transaction can no longer be included.
const TRANSACTION_BASE_FEE_HEADROOM_PERCENT: u128 = 100;

/// The fee fields of a transaction or user operation, in wei per gas.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GasFees {
    /// The maximum of base fee plus priority fee.
    pub max_fee: u128,
    /// The maximum priority fee.
    pub priority_fee: u128,
}

impl GasFees {
    pub(crate) fn map_fees(self, transform: impl Fn(u128) -> u128) -> Self {
        Self { max_fee: transform(self.max_fee), priority_fee: transform(self.priority_fee) }
    }

    /// Raises each fee to at least the corresponding fee of `floor`.
    pub(crate) fn with_floor(self, floor: Self) -> Self {
        Self { max_fee: self.max_fee.max(floor.max_fee), priority_fee: self.priority_fee.max(floor.priority_fee) }
    }

    /// Lowers both fees to at most `cap`.
    pub(crate) fn with_cap(self, cap: u128) -> Self {
        self.map_fees(|fee| fee.min(cap))
    }
}

/// The positional parameters of `eth_feeHistory`: block count, newest block and reward percentiles.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct FeeHistoryParams(U64, BlockNumberOrTag, [u8; 1]);

impl FeeHistoryParams {
    pub fn new(newest_block: BlockNumberOrTag) -> Self {
        Self(U64::from(FEE_HISTORY_BLOCK_COUNT), newest_block, [PRIORITY_FEE_PERCENTILE])
    }
}

/// The fees that inclusion in the next block requires, in wei per gas.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FeeEstimate {
    pub base_fee: u128,
    pub priority_fee: u128,
}

impl FeeEstimate {
    pub fn build_request(newest_block: BlockNumberOrTag) -> RpcRequest {
        RpcRequest::new("eth_feeHistory", json!(FeeHistoryParams::new(newest_block)))
    }

    pub fn from_response(response: RpcResponse) -> Result<Self, RpcError> {
        Self::from_history(response.parse_result()?)
    }

    /// Uses the median priority fee of recent blocks. A node's own suggestion is unreliable: Anvil's is 1 gwei at any
    /// base fee.
    pub fn from_history(history: FeeHistory) -> Result<Self, RpcError> {
        let base_fee = history.next_block_base_fee().ok_or(RpcError::MalformedResponse("eth_feeHistory".into()))?;
        let mut priority_fees: Vec<_> = history.reward.into_iter().flatten().flatten().collect();
        priority_fees.sort_unstable();
        let median = priority_fees.get(priority_fees.len().saturating_sub(1) / 2).copied().unwrap_or_default();
        Ok(Self { base_fee: base_fee.min(MAX_FEE_PER_GAS), priority_fee: median.clamp(1, MAX_FEE_PER_GAS) })
    }

    pub fn compute_gas_price(self) -> u128 {
        self.base_fee + self.priority_fee
    }

    /// Returns fees that remain sufficient after the base fee rises by `headroom_percent`.
    pub fn to_fees_with_headroom(self, headroom_percent: u128) -> GasFees {
        GasFees {
            max_fee: self.base_fee + (self.base_fee * headroom_percent).div_ceil(100) + self.priority_fee,
            priority_fee: self.priority_fee,
        }
    }

    /// Returns the fees of an ordinary transaction, as opposed to a user operation.
    pub fn to_transaction_fees(self) -> GasFees {
        self.to_fees_with_headroom(TRANSACTION_BASE_FEE_HEADROOM_PERCENT)
    }
}

impl RpcProvider {
    /// Estimates the fees for an ordinary transaction sent now.
    pub async fn estimate_fees(&self) -> Result<GasFees, RpcError> {
        let response = self.send_request(FeeEstimate::build_request(BlockNumberOrTag::Latest)).await?;
        Ok(FeeEstimate::from_response(response)?.to_transaction_fees())
    }
}
