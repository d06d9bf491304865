//! The visitor that reads and lists a mandate's keys.

use belay_core::{
    InvalidInputError,
    mandate::{LooseningRule, ParameterKind, ParameterSpec, ParameterType, ParameterValue},
};
use rust_decimal::Decimal;
use toml::Value;

use crate::{
    codec::{AmountCodec, IntegerCodec, OptionCodec, ValueCodec, WeiCodec},
    entries::ConfigEntries,
};

/// One key of a mandate, with its value in the notation of `mandate.toml`.
#[derive(Clone, Debug)]
pub struct MandateElement {
    /// The flat key, such as `limits.order_cap`.
    pub key: String,
    /// The comment that follows the key in a generated file.
    pub description: &'static str,
    pub(crate) value: Value,
    pub(crate) sort_key: Option<Decimal>,
    pub(crate) loosening_rule: LooseningRule,
}

impl MandateElement {
    /// Formats the value without TOML's quotes.
    pub fn format_value(&self) -> String {
        match &self.value {
            Value::String(text) => text.clone(),
            value => value.to_string(),
        }
    }
}

/// Overwrites each visited value with its entry, if one is set, and records the result as a [`MandateElement`].
pub struct ElementVisitor<'a> {
    entries: &'a ConfigEntries,
    section: String,
    elements: Vec<MandateElement>,
    first_error: Option<InvalidInputError>,
}

impl<'a> ElementVisitor<'a> {
    /// Creates a visitor at the top level of `entries`.
    pub fn new(entries: &'a ConfigEntries) -> Self {
        Self { entries, section: String::new(), elements: Vec::new(), first_error: None }
    }

    /// Sets the section of the keys that are visited next.
    pub fn enter_section(&mut self, section: impl Into<String>) {
        self.section = section.into();
    }

    /// Visits the key `name` of the current section. An invalid entry leaves `value` unchanged.
    pub fn visit_key<C: ValueCodec>(
        &mut self,
        name: &str,
        value: &mut C::Output,
        codec: C,
        loosening_rule: LooseningRule,
        description: &'static str,
    ) {
        let key = if self.section.is_empty() { name.into() } else { format!("{}.{name}", self.section) };
        match self.entries.get_value(&key, &codec) {
            Ok(Some(parsed_value)) => *value = parsed_value,
            Ok(None) => {}
            Err(error) => {
                self.first_error.get_or_insert(error);
            }
        }
        self.elements.push(MandateElement {
            key,
            description,
            value: codec.format_value(value),
            sort_key: codec.compute_sort_key(value),
            loosening_rule,
        });
    }

    /// Visits the key that `spec` describes, and returns its entry's value or else `value`.
    pub fn visit_parameter(
        &mut self,
        spec: &ParameterSpec,
        value: ParameterValue,
        amount_codec: AmountCodec,
    ) -> ParameterValue {
        match spec.kind {
            ParameterKind::Percent { range, .. } => self.visit_typed_parameter(spec, value, range),
            ParameterKind::OptionalPercent { range, .. } => self.visit_typed_parameter(spec, value, OptionCodec(range)),
            ParameterKind::Duration { range, .. } => self.visit_typed_parameter(spec, value, range),
            ParameterKind::Integer { range, .. } => self.visit_typed_parameter(spec, value, IntegerCodec(range)),
            ParameterKind::BaseAmount { .. } => self.visit_typed_parameter(spec, value, amount_codec),
            ParameterKind::GasPrice { .. } => self.visit_typed_parameter(spec, value, WeiCodec::GWEI),
        }
    }

    fn visit_typed_parameter<C: ValueCodec<Output: ParameterType>>(
        &mut self,
        spec: &ParameterSpec,
        value: ParameterValue,
        codec: C,
    ) -> ParameterValue {
        // Only a corrupt stored mandate has a value of another type, and no planner can be built from it.
        let Some(mut typed_value) = C::Output::from_parameter_value(value) else { return value };
        self.visit_key(spec.key, &mut typed_value, codec, spec.loosening_rule, spec.description);
        typed_value.into()
    }

    /// Returns the visited elements, in order.
    pub fn into_elements(self) -> Vec<MandateElement> {
        self.elements
    }

    /// Fails if an entry was neither visited nor is in `other_known_keys`, or else if a visited entry was invalid.
    pub fn check_entries(self, other_known_keys: &[&str]) -> Result<(), InvalidInputError> {
        let visited_keys = self.elements.iter().map(|element| element.key.as_str());
        self.entries.reject_unknown_keys(visited_keys.chain(other_known_keys.iter().copied()))?;
        self.first_error.map_or(Ok(()), Err)
    }
}
