//! Codecs for addresses, enums, names and free text.

use alloy_primitives::Address;
use rust_decimal::Decimal;
use serde::Serialize;
use toml::Value;

use super::base::{ValueCodec, ValueError};

const MAX_NAME_BYTES: usize = 32;

/// A nonzero address, in one letter case or with a valid EIP-55 checksum.
pub struct AddressCodec;

impl ValueCodec for AddressCodec {
    type Output = Address;

    fn parse_value(&self, text: &str) -> Result<Address, ValueError> {
        let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).ok_or(ValueError::InvalidAddress)?;
        let address = digits.parse::<Address>().ok().filter(|address| !address.is_zero());
        let address = address.ok_or(ValueError::InvalidAddress)?;
        let is_mixed_case = digits != digits.to_lowercase() && digits != digits.to_uppercase();
        if is_mixed_case && address.to_checksum(None)[2..] != *digits {
            return Err(ValueError::InvalidChecksum);
        }
        Ok(address)
    }

    fn format_value(&self, value: &Address) -> Value {
        value.to_string().into()
    }
}

/// One of these unit variants, by its stored name. The variants are listed from the tightest to the loosest.
pub struct EnumCodec<T: 'static>(pub &'static [T]);

impl<T: Serialize> EnumCodec<T> {
    /// Formats the accepted names as a comma-separated list.
    pub fn format_names(&self) -> String {
        self.0.iter().map(get_stored_name).collect::<Vec<_>>().join(", ")
    }
}

fn get_stored_name(variant: &impl Serialize) -> String {
    match Value::try_from(variant) {
        Ok(Value::String(name)) => name,
        _ => unreachable!("a unit variant serializes as a string"),
    }
}

impl<T: Copy + PartialEq + Serialize> ValueCodec for EnumCodec<T> {
    type Output = T;

    fn parse_value(&self, text: &str) -> Result<T, ValueError> {
        let name = text.to_lowercase().replace(['-', ' '], "_");
        let variant = self.0.iter().find(|variant| get_stored_name(variant) == name);
        variant.copied().ok_or_else(|| ValueError::UnknownChoice { choices: self.format_names() })
    }

    fn format_value(&self, value: &T) -> Value {
        get_stored_name(value).into()
    }

    fn compute_sort_key(&self, value: &T) -> Option<Decimal> {
        self.0.iter().position(|variant| variant == value).map(Decimal::from)
    }
}

/// Free text.
pub struct TextCodec {
    /// The length limit.
    pub max_bytes: usize,
}

impl ValueCodec for TextCodec {
    type Output = String;

    fn parse_value(&self, text: &str) -> Result<String, ValueError> {
        if text.len() > self.max_bytes {
            return Err(ValueError::TextTooLong { max_bytes: self.max_bytes });
        }
        Ok(text.into())
    }

    fn format_value(&self, value: &String) -> Value {
        value.as_str().into()
    }
}

/// A name that is safe to use in a key, a log line or a prompt.
pub struct NameCodec;

impl ValueCodec for NameCodec {
    type Output = String;

    fn parse_value(&self, text: &str) -> Result<String, ValueError> {
        let has_valid_characters = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        if !has_valid_characters || !(1..=MAX_NAME_BYTES).contains(&text.len()) {
            return Err(ValueError::InvalidName);
        }
        Ok(text.into())
    }

    fn format_value(&self, value: &String) -> Value {
        value.as_str().into()
    }
}
