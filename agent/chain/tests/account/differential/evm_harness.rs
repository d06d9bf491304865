//! Runs the compiled account in an in-process EVM, with stub tokens, feeds and a stub venue that reproduce a case.

use alloy::{
    primitives::{Address, B256, Bytes, I256, TxKind, U256},
    sol,
    sol_types::{SolCall, SolValue},
};
use belay_chain::artifacts::SharedContract;
use belay_core::{
    Amount, DecisionId, Timestamp,
    account::{
        AccountError, AccountState, ApprovalMessage, AssetIndex, BASE_ASSET, EquityThresholds, Grant, SessionAction,
        Trade, UserOperation,
        abi::{self, IBelayAccount, IBelayFactory},
    },
    snapshot::FeedRound,
};
use revm::{
    Context, ExecuteCommitEvm, MainBuilder, MainContext, MainnetEvm,
    context::{TxEnv, result::ExecutionResult},
    database::InMemoryDB,
    handler::MainnetContext,
    primitives::hardfork::SpecId,
};

use super::cases::{APPROVER_KEY_SEED, DifferentialCase, SESSION_KEY_SEED, START_TIME};
use crate::support::{derive_key, load_creation_code, sign_digest};

const OWNER: Address = Address::repeat_byte(0xa1);
const ENTRY_POINT: Address = Address::repeat_byte(0xe1);
const CHAIN_ID: u64 = 1;
const MAX_ASSET_COUNT: usize = 8;

// The storage layout of `StubAsset` in contracts/test/differential/Stubs.sol.
const BALANCE_SLOT: u64 = 0;
const FEED_ROUND_SLOT: u64 = 2;
const SHARE_PRICE_SLOT: u64 = 4;
const DECIMALS_SLOT: u64 = 6;

sol! {
    function validateUserOp(
        (address, uint256, bytes, bytes, bytes32, uint256, bytes32, bytes, bytes) op, bytes32 opHash, uint256 missing
    );
}

/// How the stub venue collects a trade's input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum VenuePayment {
    /// Through the account's `pay`, up to the trade's `max_amount_in`.
    ThroughPay,
    /// Half through `pay`, and the rest by reducing the account's balance directly.
    PartlyDirect,
}

/// The stub contracts for one index of a grant's asset list.
#[derive(Clone, Copy)]
struct AssetStubs {
    token: Address,
    feed: Address,
}

/// An in-memory EVM.
struct TestEvm(MainnetEvm<MainnetContext<InMemoryDB>>);

impl TestEvm {
    fn new() -> Self {
        let context = Context::mainnet().with_db(InMemoryDB::default()).modify_cfg_chained(|config| {
            config.set_spec_and_mainnet_gas_params(SpecId::PRAGUE);
            config.disable_nonce_check = true;
        });
        Self(context.build_mainnet())
    }

    fn set_time(&mut self, time: Timestamp) {
        self.0.ctx.block.timestamp = U256::from(time.0);
    }

    /// Writes `values` to consecutive slots.
    fn write_storage(&mut self, address: Address, first_slot: u64, values: &[U256]) {
        for (slot, value) in (first_slot..).zip(values) {
            self.0.ctx.journaled_state.database.insert_account_storage(address, U256::from(slot), *value).unwrap();
        }
    }

    fn deploy_contract(&mut self, init_code: &[u8]) -> Address {
        self.execute_transaction(OWNER, TxKind::Create, init_code.to_vec().into()).created_address().unwrap()
    }

    /// Panics on any failure other than an [`AccountError`].
    fn call_contract(&mut self, from: Address, to: Address, data: impl Into<Bytes>) -> Result<Bytes, AccountError> {
        match self.execute_transaction(from, to.into(), data.into()) {
            ExecutionResult::Success { output, .. } => Ok(output.into_data()),
            failure => {
                let error = failure.output().and_then(|data| AccountError::from_revert_data(data));
                Err(error.unwrap_or_else(|| panic!("{failure:?}")))
            }
        }
    }

    fn execute_transaction(&mut self, caller: Address, kind: TxKind, data: Bytes) -> ExecutionResult {
        self.0.transact_commit(TxEnv { caller, kind, data, gas_limit: 16_000_000, ..TxEnv::default() }).unwrap()
    }
}

/// One account and its stubs.
pub struct EvmHarness {
    evm: TestEvm,
    account: Address,
    venue: Address,
    sequencer_feed: Address,
    asset_stubs: Vec<AssetStubs>,
    decision_count: u64,
}

impl EvmHarness {
    pub fn new() -> Self {
        let mut evm = TestEvm::new();
        let factory = evm.deploy_contract(&SharedContract::new_factory(ENTRY_POINT).init_code);
        let create_call = IBelayFactory::createCall { owner: OWNER, salt: B256::ZERO };
        let account =
            Address::abi_decode(&evm.call_contract(OWNER, factory, create_call.abi_encode()).unwrap()).unwrap();
        let venue = evm.deploy_contract(&load_creation_code("out/Stubs.sol/StubVenue.json"));
        let stub_code = load_creation_code("out/Stubs.sol/StubAsset.json");
        let sequencer_feed = evm.deploy_contract(&stub_code);
        let asset_stubs = (0..MAX_ASSET_COUNT)
            .map(|_| AssetStubs { token: evm.deploy_contract(&stub_code), feed: evm.deploy_contract(&stub_code) })
            .collect();
        Self { evm, account, venue, sequencer_feed, asset_stubs, decision_count: 0 }
    }

    /// Authorises `template` with the stubs' addresses, and returns the grant that the account stored.
    pub fn authorise_grant(&mut self, template: &Grant) -> Grant {
        let mut grant = Grant { venues: vec![self.venue; template.venues.len()], ..template.clone() };
        if let Some(sequencer) = &mut grant.sequencer {
            sequencer.feed = self.sequencer_feed;
        }
        let underlying_token = U256::from_be_slice(self.asset_stubs[BASE_ASSET].token.as_slice());
        for (asset, stubs) in grant.assets.iter_mut().zip(&self.asset_stubs) {
            asset.token = stubs.token;
            asset.feed = stubs.feed;
            self.evm.write_storage(stubs.token, SHARE_PRICE_SLOT, &encode_optional_amount(Some(asset.share_anchor)));
            self.evm.write_storage(stubs.token, DECIMALS_SLOT, &[U256::from(asset.decimals), underlying_token]);
            self.evm.write_storage(stubs.feed, DECIMALS_SLOT, &[U256::from(asset.feed_decimals)]);
        }
        self.evm.set_time(START_TIME);
        let call = IBelayAccount::authoriseCall { grant: (&grant).into(), marks: EquityThresholds::default().into() };
        self.evm.call_contract(OWNER, self.account, call.abi_encode()).unwrap();

        let (Some(stored_grant), _) = self.describe_session().into_parts() else { panic!("the account has no grant") };
        assert_eq!(stored_grant, Grant { number: stored_grant.number, ..grant });
        stored_grant
    }

    /// Executes the call of `case` as the EntryPoint, and returns the account's resulting state.
    pub fn execute_case(
        &mut self,
        grant: &Grant,
        case: &DifferentialCase,
        payment: VenuePayment,
    ) -> Result<AccountState, AccountError> {
        self.load_case_state(grant, case);
        self.decision_count += 1;
        let decision = DecisionId(U256::from(self.decision_count).into());
        let mut call = case.call.clone();
        if let SessionAction::Trade(trade) = &mut call.action {
            self.configure_venue(case, trade, payment);
            self.sign_approval(grant, call.grant, decision, trade);
        }
        self.evm.call_contract(ENTRY_POINT, self.account, call.encode(decision))?;
        Ok(self.read_account_state())
    }

    /// Validates an operation whose prefund is `prefund`, and returns the account's resulting `gas_spent`.
    pub fn validate_operation(
        &mut self,
        grant: &Grant,
        case: &DifferentialCase,
        prefund: Amount,
    ) -> Result<Amount, AccountError> {
        self.load_case_state(grant, case);
        let gas_limit = prefund.0 / 3;
        let mut operation = UserOperation {
            call_data: case.call.encode(DecisionId(B256::ZERO)),
            call_gas_limit: gas_limit,
            verification_gas_limit: gas_limit,
            pre_verification_gas: prefund.0 - 2 * gas_limit,
            max_fee_per_gas: 1,
            ..UserOperation::default()
        };
        assert_eq!(operation.compute_prefund(), prefund);
        let hash = operation.compute_hash(ENTRY_POINT, CHAIN_ID);
        operation.signature = sign_digest(&derive_key(SESSION_KEY_SEED), hash);
        let call = validateUserOpCall { op: operation.to_packed().into(), opHash: hash, missing: U256::ZERO };
        self.evm.call_contract(ENTRY_POINT, self.account, call.abi_encode())?;
        Ok(self.read_account_state().gas_spent)
    }

    /// Makes the stub venue exchange the amounts of the case's quote.
    fn configure_venue(&mut self, case: &DifferentialCase, trade: &Trade, payment: VenuePayment) {
        let balance = case.snapshot.assets.get(trade.asset_in).and_then(|reading| reading.balance).unwrap_or_default();
        let amount_in = case.quote.amount_in;
        let paid_amount = if amount_in > balance {
            amount_in
        } else if payment == VenuePayment::PartlyDirect {
            amount_in.min(trade.max_amount_in).mul_div(1, 2)
        } else {
            amount_in.min(trade.max_amount_in)
        };
        let direct_amount = amount_in.saturating_sub(paid_amount);
        self.evm.write_storage(
            self.venue,
            0,
            &[paid_amount.into(), direct_amount.into(), case.quote.amount_out.into()],
        );
    }

    /// Signs the approval of `trade`, if it has one.
    fn sign_approval(&self, grant: &Grant, grant_number: u32, decision: DecisionId, trade: &mut Trade) {
        let Some(approval) = &mut trade.approval else { return };
        let get_token = |index: AssetIndex| grant.assets.get(index).map(|asset| asset.token).unwrap_or_default();
        let message = ApprovalMessage {
            chain_id: CHAIN_ID,
            account: self.account,
            grant: grant_number,
            decision,
            token_in: get_token(trade.asset_in),
            token_out: get_token(trade.asset_out),
            venue: self.venue,
            max_amount_in: approval.max_amount_in,
            min_amount_out: approval.min_amount_out,
            expiry: approval.expiry,
        };
        approval.signature = sign_digest(&derive_key(APPROVER_KEY_SEED), message.compute_digest());
    }

    fn load_case_state(&mut self, grant: &Grant, case: &DifferentialCase) {
        self.evm.set_time(case.snapshot.block.time);
        for (asset, reading) in grant.assets.iter().zip(&case.snapshot.assets) {
            self.evm.write_storage(asset.token, BALANCE_SLOT, &encode_optional_amount(reading.balance));
            self.evm.write_storage(asset.token, SHARE_PRICE_SLOT, &encode_optional_amount(reading.share_price));
            self.write_feed_round(asset.feed, reading.round);
        }
        let sequencer_round = case
            .snapshot
            .sequencer
            .map(|sequencer| FeedRound { answer: Amount((!sequencer.is_up).into()), updated_at: sequencer.since });
        self.write_feed_round(self.sequencer_feed, sequencer_round);
        self.write_account_state(case.snapshot.account);
    }

    /// Writes the account's first three slots. A successful case checks this layout by reading the state back.
    fn write_account_state(&mut self, state: AccountState) {
        let halt_reason = state.halt.map_or(0, |reason| abi::HaltReason::from(reason) as u128);
        let counters_slot = PackedSlot::default()
            .with_field(state.grant, 32)
            .with_field(state.trade_nonce, 32)
            .with_field(state.revoked, 8)
            .with_field(halt_reason, 8)
            .with_field(state.signature_required, 8)
            .with_field(state.gas_spent.0, 72)
            .with_field(state.loss.0, 96);
        let turnover_slot = PackedSlot::default()
            .with_field(state.window_index, 32)
            .with_field(state.turnover.0, 96)
            .with_field(state.unsigned_turnover.0, 96);
        let owner_slot = U256::from_be_slice(OWNER.as_slice()) | U256::from(state.thresholds.risk_threshold.0) << 160;
        self.evm.write_storage(self.account, 0, &[counters_slot.word, turnover_slot.word, owner_slot]);
    }

    /// A `round` of `None` makes the feed revert.
    fn write_feed_round(&mut self, feed: Address, round: Option<FeedRound>) {
        let FeedRound { answer, updated_at } =
            round.unwrap_or(FeedRound { answer: Amount::ZERO, updated_at: Timestamp::EPOCH });
        // A snapshot holds a negative price as zero, so half of the zero prices are written as -1. The sequencer feed's
        // zero means "up" and is written unchanged.
        let is_negative = answer.is_zero() && feed != self.sequencer_feed && updated_at.0.is_multiple_of(2);
        let answer = if is_negative { I256::MINUS_ONE.into_raw() } else { answer.into() };
        let values = [answer, U256::from(updated_at.0), U256::ZERO, U256::from(round.is_some())];
        self.evm.write_storage(feed, FEED_ROUND_SLOT, &values);
    }

    fn read_account_state(&mut self) -> AccountState {
        let (_, state) = self.describe_session().into_parts();
        state
    }

    fn describe_session(&mut self) -> <IBelayAccount::describeCall as SolCall>::Return {
        let output = self.evm.call_contract(OWNER, self.account, IBelayAccount::describeCall {}.abi_encode()).unwrap();
        IBelayAccount::describeCall::abi_decode_returns(&output).unwrap()
    }
}

/// A storage word that is filled from its lowest bits, as Solidity packs a struct.
#[derive(Default)]
struct PackedSlot {
    word: U256,
    bit_offset: usize,
}

impl PackedSlot {
    fn with_field(self, value: impl Into<u128>, bit_width: usize) -> Self {
        Self { word: self.word | U256::from(value.into()) << self.bit_offset, bit_offset: self.bit_offset + bit_width }
    }
}

/// Encodes a stub's value and its readable flag. `None` makes the getter revert.
fn encode_optional_amount(amount: Option<Amount>) -> [U256; 2] {
    [amount.unwrap_or_default().into(), U256::from(amount.is_some())]
}
