//! Stored forms of orders and quotes.

use belay_primitives::account::AssetIndex;

use super::{Order, Quote};
use crate::{Amount, stored_struct};

stored_struct!(Order {
    "give" => asset_in: AssetIndex,
    "get" => asset_out: AssetIndex,
    "venue" => venue_index: usize,
    "amount" => amount: Amount,
    "divisible" => is_divisible: bool,
});

stored_struct!(Quote {
    "route" => route: u32,
    "given" => amount_in: Amount,
    "received" => amount_out: Amount,
});
