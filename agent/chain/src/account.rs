//! Reads the account's state, and its deposit and nonce in the EntryPoint.

use alloy::primitives::{Address, U256, aliases::U192};
use belay_core::{
    Amount,
    account::{
        AccountState, Grant,
        abi::{IBelayAccount, IEntryPoint},
    },
};

use crate::{
    lens::{CallHandle, Multicall, MulticallResults},
    rpc::RpcProvider,
};

/// The calls of a multicall that read one account.
pub(crate) struct AccountCalls {
    account: Address,
    session_state: CallHandle<IBelayAccount::describeCall>,
    owner: CallHandle<IBelayAccount::ownerCall>,
    deposit: CallHandle<IEntryPoint::balanceOfCall>,
    nonce: CallHandle<IEntryPoint::getNonceCall>,
}

/// The decoded results of [`AccountCalls`].
pub(crate) struct AccountReading {
    pub grant: Option<Grant>,
    pub state: AccountState,
    pub owner: Address,
    /// The gas deposit in the EntryPoint, in wei.
    pub deposit: Amount,
    /// The next user operation's nonce.
    pub nonce: U256,
}

/// The account or the EntryPoint did not respond to [`AccountCalls`].
#[derive(Debug, thiserror::Error)]
#[error(
    "{origin} has no Belay account at {account} for this network's EntryPoint; check the RPC URL, or if this is a \
     local chain that was restarted, start again from `belay deploy` in a new directory"
)]
pub(crate) struct AccountNotFoundError {
    origin: String,
    account: Address,
}

impl AccountCalls {
    pub fn register_calls(multicall: &mut Multicall, account: Address, entry_point: Address) -> Self {
        Self {
            account,
            session_state: multicall.add_call(account, IBelayAccount::describeCall {}),
            owner: multicall.add_call(account, IBelayAccount::ownerCall {}),
            deposit: multicall.add_call(entry_point, IEntryPoint::balanceOfCall { account }),
            nonce: multicall.add_call(entry_point, IEntryPoint::getNonceCall { sender: account, key: U192::ZERO }),
        }
    }

    /// Returns `None` if any of the calls failed.
    pub fn decode_reading(&self, results: &MulticallResults) -> Option<AccountReading> {
        let (grant, state) = results.decode_return(&self.session_state)?.into_parts();
        Some(AccountReading {
            grant,
            state,
            owner: results.decode_return(&self.owner)?,
            deposit: results.decode_return(&self.deposit)?.into(),
            nonce: results.decode_return(&self.nonce)?,
        })
    }

    /// Like [`Self::decode_reading`], but a failed call is an error that names the endpoint of `rpc`.
    pub fn require_reading(
        &self,
        results: &MulticallResults,
        rpc: &RpcProvider,
    ) -> Result<AccountReading, AccountNotFoundError> {
        self.decode_reading(results)
            .ok_or_else(|| AccountNotFoundError { origin: rpc.to_string(), account: self.account })
    }
}
