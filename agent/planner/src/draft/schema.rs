//! The JSON schema of a draft.
//!
//! Schemas and descriptions are part of the response cache's key, so changing one byte invalidates users' caches.

use belay_core::{Symbol, view::PlannerView};
use serde_json::{Map, Value, json};

/// Describes each field of a draft to a model or an MCP client.
pub const FIELD_DESCRIPTIONS: &str = "\
report: what you see and why you act. alternatives: what else you weighed.
strategy.action: hold; add (buy the asset with the base asset); reduce (sell it); move (pay for it with the position in `from`).
strategy.size: a target weight in equity such as \"target 35%\", which is best, because it is split into orders that the rules \
admit; or a share such as \"4%\"; or whole tokens, followed by their symbol.
strategy.stop_loss, take_profit: a price in the base asset, or null.
strategy.cited: the names of the live facts that you rely on, the asset's price among them.";

const DECIMAL_PATTERN: &str = r"[0-9]{1,9}(\.[0-9]{1,6})?";

/// A named property of an object schema.
pub struct SchemaProperty {
    name: &'static str,
    schema: Value,
}

impl SchemaProperty {
    /// Creates the property `name`, whose value must match `schema`.
    pub fn new(name: &'static str, schema: Value) -> Self {
        Self { name, schema }
    }
}

/// Builds the schema of a draft. It depends only on the mandate's assets, so a provider compiles it once.
pub fn build_draft_schema(view: &PlannerView) -> Value {
    let assets: Vec<_> = view.assets.iter().map(|asset| asset.symbol).collect();
    let fact_names: Vec<_> = view.iter_facts().map(|(name, _)| name).collect();
    let citation_schema = json!({ "type": "string", "enum": fact_names });
    build_object_schema(build_draft_properties(&assets, &citation_schema))
}

/// Builds the top-level properties of a draft. `assets` lists the base asset first.
pub fn build_draft_properties(assets: &[Symbol], citation_schema: &Value) -> [SchemaProperty; 3] {
    [
        SchemaProperty::new("report", build_string_schema()),
        SchemaProperty::new("alternatives", json!({ "type": "array", "items": build_string_schema() })),
        SchemaProperty::new("strategy", build_strategy_schema(assets, citation_schema)),
    ]
}

fn build_strategy_schema(assets: &[Symbol], citation_schema: &Value) -> Value {
    let symbols: Vec<_> = assets.iter().map(Symbol::as_str).collect();
    let position_symbols = symbols.get(1..).unwrap_or_default();
    let size_pattern = format!(r"^((target )?(100|[0-9]{{1,2}})%|{DECIMAL_PATTERN} ({}))$", symbols.join("|"));
    let price_schema = json!({ "type": "string", "pattern": format!("^{DECIMAL_PATTERN}$") });
    let optional_price_schema = json!({ "anyOf": [{ "type": "null" }, price_schema] });

    let build_trade_schema = |actions: &[&str], funding_property: Option<SchemaProperty>| {
        let mut properties = vec![
            SchemaProperty::new("action", build_enum_schema(actions)),
            SchemaProperty::new("asset", build_enum_schema(position_symbols)),
        ];
        properties.extend(funding_property);
        properties.extend([
            SchemaProperty::new("size", json!({ "type": "string", "pattern": size_pattern })),
            SchemaProperty::new("stop_loss", optional_price_schema.clone()),
            SchemaProperty::new("take_profit", optional_price_schema.clone()),
            SchemaProperty::new("cited", json!({ "type": "array", "minItems": 1, "items": citation_schema })),
        ]);
        build_object_schema(properties)
    };

    let hold_schema = build_object_schema([SchemaProperty::new("action", build_enum_schema(&["hold"]))]);
    let mut variants = vec![hold_schema, build_trade_schema(&["add", "reduce"], None)];
    if position_symbols.len() > 1 {
        let funding_property = SchemaProperty::new("from", build_enum_schema(position_symbols));
        variants.push(build_trade_schema(&["move"], Some(funding_property)));
    }
    json!({ "anyOf": variants })
}

/// Builds the schema of an unconstrained string.
pub fn build_string_schema() -> Value {
    json!({ "type": "string" })
}

/// Builds the schema of a string that must be one of `values`.
pub fn build_enum_schema(values: &[&str]) -> Value {
    json!({ "type": "string", "enum": values })
}

/// Builds the schema of an object with exactly these properties, all required, as strict decoding demands.
pub fn build_object_schema(properties: impl IntoIterator<Item = SchemaProperty>) -> Value {
    let properties: Map<_, _> =
        properties.into_iter().map(|property| (property.name.into(), property.schema)).collect();
    let required: Vec<_> = properties.keys().collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}
