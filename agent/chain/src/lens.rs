//! Deployless multicall: many contract reads in one `eth_call` that runs the `Lens` contract's constructor.
//!
//! A multicall can carry a helper contract, which the Lens creates for the duration of the call.

use std::marker::PhantomData;

use alloy::{
    eips::BlockNumberOrTag,
    primitives::{Address, Bytes, U256},
    sol,
    sol_types::{SolCall, SolType, SolValue},
};
use belay_core::Amount;
use serde_json::json;

use crate::{
    artifacts::{CreationCode, include_creation_code},
    rpc::{RpcError, RpcProvider, RpcRequest, RpcResponse},
};

sol! {
    struct CallRequest {
        address target;
        uint32 maxGas;
        uint16 maxReturnBytes;
        bytes data;
    }
}

static LENS_CODE: CreationCode = include_creation_code!("Lens");
/// The helper that reads Uniswap V3 spot prices.
pub(crate) static POOL_READER_CODE: CreationCode = include_creation_code!("PoolReader");
/// The helper that reads and quotes lending markets. It includes the functions of `PoolReader`.
pub(crate) static MARKET_READER_CODE: CreationCode = include_creation_code!("MarketReader");

/// The call target that selects the helper contract.
pub(crate) const HELPER_ADDRESS: Address = Address::ZERO;
/// Sufficient for a getter behind several proxies.
const GETTER_GAS_LIMIT: u32 = 200_000;
/// Sufficient for a vault that sums thirty markets.
pub(crate) const MARKET_GAS_LIMIT: u32 = 4_000_000;
/// The size limit of a dynamically sized return value.
const MAX_RETURN_BYTES: u16 = 6_144;

/// A list of calls that run in order, so earlier calls have priority for the `eth_call`'s gas.
#[derive(Default)]
pub(crate) struct Multicall {
    helper_code: &'static [u8],
    balance_holder: Address,
    calls: Vec<CallRequest>,
}

/// Identifies the result of a call of `C` within [`MulticallResults`].
pub(crate) struct CallHandle<C> {
    index: usize,
    call_type: PhantomData<fn() -> C>,
}

impl<C> CallHandle<C> {
    /// The handle of a multicall's first call.
    pub const FIRST: Self = Self { index: 0, call_type: PhantomData };
}

impl Multicall {
    pub fn with_helper(helper_code: &'static CreationCode) -> Self {
        Self { helper_code, ..Self::default() }
    }

    /// Creates a multicall whose only call, [`CallHandle::FIRST`], runs on the helper with all available gas.
    pub fn from_helper_call(helper_code: &'static CreationCode, call: impl SolCall) -> Self {
        let mut multicall = Self::with_helper(helper_code);
        multicall.add_call_with_gas_limit(u32::MAX, HELPER_ADDRESS, call);
        multicall
    }

    /// Selects the address whose ETH balance [`MulticallResults::holder_balance`] reports.
    pub fn with_balance_holder(self, balance_holder: Address) -> Self {
        Self { balance_holder, ..self }
    }

    /// Appends a call with the gas limit of a getter.
    pub fn add_call<C: SolCall>(&mut self, target: Address, call: C) -> CallHandle<C> {
        self.add_call_with_gas_limit(GETTER_GAS_LIMIT, target, call)
    }

    pub fn add_call_with_gas_limit<C: SolCall>(&mut self, gas_limit: u32, target: Address, call: C) -> CallHandle<C> {
        let static_return_size = <C::ReturnTuple<'_> as SolType>::ENCODED_SIZE.and_then(|size| size.try_into().ok());
        self.calls.push(CallRequest {
            target,
            maxGas: gas_limit,
            maxReturnBytes: static_return_size.unwrap_or(MAX_RETURN_BYTES),
            data: call.abi_encode().into(),
        });
        CallHandle { index: self.calls.len() - 1, call_type: PhantomData }
    }

    /// Encodes the data of the `eth_call`: the Lens's creation code and its constructor arguments.
    pub fn encode_call_data(self) -> Bytes {
        let constructor_arguments = (self.helper_code, self.calls, self.balance_holder).abi_encode_params();
        [LENS_CODE.as_slice(), &constructor_arguments].concat().into()
    }
}

/// Builds the request that runs `call_data`, from [`Multicall::encode_call_data`], at `block`.
pub(crate) fn build_multicall_request(call_data: &Bytes, block: BlockNumberOrTag) -> RpcRequest {
    RpcRequest::new("eth_call", json!([{ "data": call_data }, block]))
}

impl RpcProvider {
    /// Runs `multicall` at the latest block.
    pub(crate) async fn execute_multicall(&self, multicall: Multicall) -> Result<MulticallResults, RpcError> {
        let request = build_multicall_request(&multicall.encode_call_data(), BlockNumberOrTag::Latest);
        MulticallResults::from_response(self.send_request(request).await?)
    }
}

/// The results of a [`Multicall`], all from one block.
pub(crate) struct MulticallResults {
    pub block_number: u64,
    /// The ETH balance of the multicall's balance holder, in wei.
    pub holder_balance: Amount,
    return_data: Vec<Bytes>,
}

impl MulticallResults {
    pub fn from_response(response: RpcResponse) -> Result<Self, RpcError> {
        let (block_number, holder_balance, return_data) =
            <(u64, U256, Vec<Bytes>)>::abi_decode_params(&response.parse_result::<Bytes>()?)
                .map_err(|_| RpcError::MalformedResponse("eth_call".into()))?;
        Ok(Self { block_number, holder_balance: holder_balance.into(), return_data })
    }

    /// Decodes the return value of a call, or returns `None` if the call failed or returned another type.
    pub fn decode_return<C: SolCall>(&self, handle: &CallHandle<C>) -> Option<C::Return> {
        C::abi_decode_returns_validate(self.return_data.get(handle.index)?).ok()
    }

    /// Like [`Self::decode_return`], but also returns `None` for a call that was not made.
    pub fn decode_optional_return<C: SolCall>(&self, handle: &Option<CallHandle<C>>) -> Option<C::Return> {
        self.decode_return(handle.as_ref()?)
    }
}
