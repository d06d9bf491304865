//! Structured model output: provider-specific schema limits, and strict parsing of the response.

use belay_core::{
    failure::{PlannerError, PlannerErrorKind},
    mandate::ModelProvider,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{draft::schema::build_string_schema, text::truncate_text};

const MAX_STRING_CHARS: usize = 600;
const MAX_ARRAY_ITEMS: usize = 4;
const MAX_ARRAY_ITEM_CHARS: usize = 100;
const MAX_ERROR_CHARS: usize = 200;

/// Limits every array and unconstrained string in `schema`, unless `provider` is Anthropic, which rejects such limits.
///
/// Without limits, a small local model generates text until it reaches the output token limit.
pub fn add_schema_limits(mut schema: Value, provider: ModelProvider) -> Value {
    if provider == ModelProvider::OpenAi {
        add_node_limits(&mut schema, MAX_STRING_CHARS);
    }
    schema
}

fn add_node_limits(node: &mut Value, max_string_chars: usize) {
    let is_unconstrained_string = *node == build_string_schema();
    match node {
        Value::Object(keywords) if is_unconstrained_string => {
            keywords.insert("maxLength".into(), max_string_chars.into());
        }
        Value::Object(keywords) if keywords.contains_key("items") => {
            keywords.insert("maxItems".into(), MAX_ARRAY_ITEMS.into());
            add_node_limits(&mut keywords["items"], MAX_ARRAY_ITEM_CHARS);
        }
        Value::Object(children) => {
            for child in children.values_mut() {
                add_node_limits(child, max_string_chars);
            }
        }
        Value::Array(children) => {
            for child in children {
                add_node_limits(child, max_string_chars);
            }
        }
        _ => {}
    }
}

/// Parses `response` as exactly one JSON object, optionally inside a `json` code fence.
///
/// Surrounding text is an error, because it could quote a second object that came from a prompt injection.
pub fn parse_response<T: DeserializeOwned>(response: &str) -> Result<T, PlannerError> {
    let fenced_json = response.strip_prefix("```json").and_then(|rest| rest.strip_suffix("```"));
    serde_json::from_str(fenced_json.unwrap_or(response)).map_err(|error| {
        let cause = truncate_text(&error.to_string(), MAX_ERROR_CHARS);
        PlannerError::new(PlannerErrorKind::Extractor, format!("the response does not match the schema: {cause}"))
    })
}
