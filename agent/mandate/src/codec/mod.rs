//! Codecs, which parse and format each type of value in `mandate.toml`.

mod base;
mod quantity;
mod text;

pub use base::{NONE, OptionCodec, SetCodec, ValueCodec, ValueError};
pub use quantity::{AmountCodec, IntegerCodec, WeiCodec, format_short_duration, parse_money, parse_number};
pub use text::{AddressCodec, EnumCodec, NameCodec, TextCodec};
