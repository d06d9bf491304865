//! The client through which every owner action reads a strategy's account.

use std::sync::Arc;

use alloy::{
    primitives::{Address, Bytes},
    sol_types::SolCall,
};
use belay_chain::{ChainReader, RpcError, RpcProvider, RpcRequest};
use belay_core::{
    Amount,
    account::{AccountState, Grant, abi::IBelayAccount},
    agent::AgentState,
    invalid_input,
    mandate::Mandate,
    portfolio::Portfolio,
    session::Session,
};
use belay_journal::Journal;
use belay_signer::{KeyDirectory, SignerClient};
use belay_strategy::{
    FleetMember,
    directory::{Deployment, StrategyDirectory},
    draft_portfolio::build_draft_portfolio,
    level_state::open_existing_journal,
    settings::Settings,
};
use eyre::{Result, bail, ensure};

use crate::plan::{PlannedTransaction, TransactionPlan};

/// Reads a strategy's account and plans the owner's transactions on it.
///
/// It requires only `deployment.json` and a node, so the owner can revoke and withdraw after losing every other file.
pub struct AccountClient {
    /// The strategy's directory.
    pub directory: StrategyDirectory,
    /// The strategy's settings.
    pub settings: Settings,
    /// The contents of `deployment.json`.
    pub deployment: Deployment,
    /// The client for the account's chain.
    pub rpc: RpcProvider,
}

/// The account's own storage. Reading it calls no feed, token or venue.
pub(crate) struct AccountDescription {
    pub owner: Address,
    /// The latest grant, even if it is revoked or expired. `None` before the first grant.
    pub grant: Option<Grant>,
    pub state: AccountState,
}

impl AccountDescription {
    /// Returns whether the account records a capital. It has none before the first grant and after a full withdrawal.
    pub fn has_capital(&self) -> bool {
        !self.state.thresholds.capital.is_zero()
    }
}

impl AccountClient {
    /// Opens the account that `deployment.json` in `directory` names, without connecting to the node.
    pub fn open(directory: &StrategyDirectory, settings: Settings) -> Result<Self> {
        let deployment = directory.require_deployment()?;
        let rpc = RpcProvider::new(&settings.resolve_rpc_urls(deployment.chain_id)?, deployment.chain_id)?;
        Ok(Self { directory: directory.clone(), settings, deployment, rpc })
    }

    /// Opens the account of `member` with that member's settings.
    pub fn from_member(member: &FleetMember) -> Result<Self> {
        Self::open(&member.directory, member.load_settings()?)
    }

    /// Returns the account's address.
    pub fn get_address(&self) -> Address {
        self.deployment.account
    }

    /// Returns whether the account has a grant that is not revoked. The grant may have expired.
    pub async fn is_granted(&self) -> Result<bool> {
        Ok(self.fetch_description().await?.state.is_granted())
    }

    /// Reads `mandate.toml`, and fails if its chain or EntryPoint differs from the account's.
    pub fn read_draft_mandate(&self) -> Result<Mandate> {
        let mandate = self.directory.read_mandate()?;
        ensure_same_network(&mandate, &self.deployment)?;
        Ok(mandate)
    }

    /// Fetches the account's owner, grant and state in one round trip.
    pub(crate) async fn fetch_description(&self) -> Result<AccountDescription> {
        let account = self.get_address();
        let requests = [
            RpcRequest::get_code(account),
            RpcRequest::call_contract(account, &IBelayAccount::ownerCall {}),
            RpcRequest::call_contract(account, &IBelayAccount::describeCall {}),
        ];
        let [code_response, owner_response, state_response] = self.rpc.send_batch(requests).await?;
        ensure!(
            !code_response.parse_result::<Bytes>()?.is_empty(),
            "{} has no account at {account}; check the RPC URL, or if this is a local chain that was restarted, start \
             again from `belay init` in a new directory",
            self.rpc
        );
        let (grant, state) = state_response.decode_return::<IBelayAccount::describeCall>()?.into_parts();
        let owner = owner_response.decode_return::<IBelayAccount::ownerCall>()?;
        Ok(AccountDescription { owner, grant, state })
    }

    /// Values the account under its latest grant, or under the draft mandate if it has never had one.
    pub(crate) async fn fetch_portfolio(&self, description: &AccountDescription) -> Result<Portfolio> {
        let Some(grant) = description.grant.clone() else {
            return self.fetch_draft_portfolio(&self.read_draft_mandate()?).await;
        };
        let Some(mandate) = self.find_granted_mandate(&grant) else {
            bail!(
                "neither the journal nor mandate.toml contains the granted mandate {}; restore one of them (`belay \
                 revoke`, and `belay withdraw` with no amount, work without it)",
                grant.mandate_hash
            );
        };
        let snapshot = self.create_chain_reader(&mandate).fetch_observation(None).await?.snapshot;
        Ok(Portfolio::new(Arc::new(Session { mandate, grant }), Arc::new(snapshot)))
    }

    /// Values the account as if `draft` were granted.
    pub(crate) async fn fetch_draft_portfolio(&self, draft: &Mandate) -> Result<Portfolio> {
        let observation = self.create_chain_reader(draft).fetch_observation(None).await?;
        build_draft_portfolio(draft, &observation)
    }

    /// Fetches the balance of `holder`, in wei.
    pub(crate) async fn fetch_eth_balance(&self, holder: Address) -> Result<Amount> {
        Ok(self.rpc.fetch_balance(holder).await?.into())
    }

    /// Simulates `transaction` from `sender`, without its value. Returns the revert data, or `None` if it succeeds.
    pub(crate) async fn simulate_transaction(
        &self,
        sender: Address,
        transaction: &PlannedTransaction,
    ) -> Result<Option<Bytes>> {
        match self.rpc.simulate_call(sender, transaction.to, transaction.data.clone()).await {
            Ok(_) => Ok(None),
            Err(RpcError::Reverted(revert_data)) => Ok(Some(revert_data)),
            Err(error) => Err(error.into()),
        }
    }

    /// Creates a plan without transactions that only `owner` may send.
    pub(crate) fn create_empty_plan(&self, owner: Address) -> TransactionPlan {
        TransactionPlan {
            chain_id: self.deployment.chain_id,
            account: self.get_address(),
            senders: vec![owner],
            ..TransactionPlan::default()
        }
    }

    /// Builds a transaction that sends `call` to the account.
    pub(crate) fn build_account_call(&self, description: impl Into<String>, call: &impl SolCall) -> PlannedTransaction {
        PlannedTransaction::from_call(description, self.get_address(), call)
    }

    /// Finds the mandate whose hash `grant` contains, first in the journal and then in `mandate.toml`.
    pub(crate) fn find_granted_mandate(&self, grant: &Grant) -> Option<Mandate> {
        if let Some(journal) = self.open_journal()
            && let Ok(Some(mandate)) = journal.find_mandate(grant.mandate_hash)
        {
            return Some(mandate);
        }
        self.directory.read_mandate().ok().filter(|draft| draft.compute_hash() == grant.mandate_hash)
    }

    /// Opens the journal read-only. Returns `None` if it is missing or unreadable.
    pub(crate) fn open_journal(&self) -> Option<Journal> {
        Journal::open_read_only(&self.directory.get_journal_path()).ok()
    }

    /// Loads the agent's latest checkpoint, or the default state if no agent has run in this directory.
    ///
    /// An unreadable checkpoint is an error, because it may hold a pause, a halt or a demotion.
    pub(crate) fn load_agent_state(&self) -> Result<AgentState> {
        let Some(journal) = open_existing_journal(&self.directory)? else { return Ok(AgentState::default()) };
        Ok(journal.read_checkpoint()?.unwrap_or_default())
    }

    /// Reads the relay key's address from the key directory, without starting the signer.
    pub(crate) fn read_relay_address(&self) -> Option<Address> {
        KeyDirectory::new(self.directory.path()).list_key_addresses().ok()?.relay
    }

    pub(crate) fn create_chain_reader(&self, mandate: &Mandate) -> ChainReader {
        ChainReader::new(self.rpc.clone(), mandate, Some(self.get_address()), self.read_relay_address())
    }

    /// Connects to the strategy's signer process, and starts one if none is running.
    pub(crate) async fn connect_signer(&self) -> Result<SignerClient> {
        Ok(SignerClient::connect_or_spawn(self.directory.path(), self.settings.password_file.as_deref()).await?)
    }
}

/// Fails if `mandate` names another chain or EntryPoint than `deployment`.
pub(crate) fn ensure_same_network(mandate: &Mandate, deployment: &Deployment) -> Result<()> {
    let Deployment { chain_id, entry_point, .. } = *deployment;
    if mandate.network.chain_id != chain_id || mandate.network.entry_point != entry_point {
        bail!(invalid_input!(
            "this directory's account is on chain {chain_id} with EntryPoint {entry_point}, but mandate.toml names \
             chain {} with EntryPoint {}; restore those values, or use a new directory",
            mandate.network.chain_id,
            mandate.network.entry_point
        ));
    }
    Ok(())
}
