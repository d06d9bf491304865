//! The stored form of a paper account, which a shadow checkpoint contains.

use super::account::{PaperAccount, PaperHolding};
use crate::{
    Amount, Bps, Timestamp,
    account::{AccountState, Grant},
    chain_log::ChainLog,
    stored_struct,
};

stored_struct!(PaperAccount {
    "grant" => grant: Grant,
    "state" => state: AccountState,
    "holdings" => holdings: Vec<PaperHolding>,
    "term_start" => term_start: Timestamp,
    "accrued_to" => last_accrual_time: Timestamp,
    "events" => logs: Vec<ChainLog>,
});

stored_struct!(PaperHolding {
    "balance" => balance: Amount,
    "rate" => supply_rate: Bps,
    "fraction" => interest_remainder: Amount,
});
