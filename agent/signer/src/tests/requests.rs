//! The wire format, the rate limit and the validation of encoded requests.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use alloy::primitives::{Address, B256};
use belay_primitives::{account::SessionCall, local};
use proptest::{prelude::*, sample::Index, test_runner::RngSeed};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::fixtures::*;
use crate::{
    KeyDirectory,
    handler::RequestHandler,
    keyring::Keyring,
    protocol::{SignerRequest, SignerResponse, encode_message},
    rate_limiter::RateLimiter,
};

/// A request handler with one unlocked session key.
struct HandlerFixture {
    handler: RequestHandler,
    key: Address,
    _strategy_directory: TempDir,
}

impl HandlerFixture {
    fn new() -> Self {
        let strategy_directory = create_bound_directory(BINDING);
        let mut keyring = Keyring::unlock(KeyDirectory::new(strategy_directory.path()), None).unwrap();
        let key = keyring.create_session_key().unwrap();
        Self { handler: RequestHandler::new(keyring), key, _strategy_directory: strategy_directory }
    }

    fn send_request(&self, message: &[u8], now: Instant) -> SignerResponse<Value> {
        serde_json::from_slice(&self.handler.handle_request(message, now)).unwrap()
    }

    /// Sends `request` and returns the whole response, including its envelope.
    fn send_json(&self, request: &Value) -> Value {
        serde_json::from_slice(&self.handler.handle_request(&encode_message(request), Instant::now())).unwrap()
    }
}

#[test]
fn preserves_wire_format_of_protocol_version_1() {
    let fixture = HandlerFixture::new();
    let key = fixture.key;
    let params = json!({ "nonce": 7, "gas_limit": 500_000, "max_fee_per_gas": "9", "max_priority_fee_per_gas": "2" });

    assert!(fixture.send_json(&json!("new_session_key"))["Ok"].is_string());
    assert_eq!(fixture.send_json(&json!({ "open_session_key": { "key": key } })), json!({ "Ok": null }));
    assert_eq!(fixture.send_json(&json!({ "retire_before": { "confirmed": key } })), json!({ "Ok": [] }));
    assert!(fixture.send_json(&json!({ "open_session_key": { "key": Address::ZERO } }))["Err"].is_string());

    let response = fixture.send_json(&json!({ "sign_sweep": { "value": "1", "terms": params } }));
    assert!(response["Ok"]["raw"].is_string(), "{response}");

    let request = json!({ "sign_operation": { "key": key, "operation": build_trade_operation(), "relay": params } });
    let response = fixture.send_json(&request);
    for pointer in ["/Ok/hash", "/Ok/signature", "/Ok/transaction/hash", "/Ok/transaction/raw"] {
        assert!(response.pointer(pointer).is_some_and(Value::is_string), "{pointer} in {response}");
    }
}

#[test]
fn rejects_requests_above_burst_until_refill() {
    let fixture = HandlerFixture::new();
    let request = encode_message(&SignerRequest::UnlockSessionKey { key: fixture.key });
    let now = Instant::now();
    let accepted_count = (0..10_000).filter(|_| fixture.send_request(&request, now).is_ok()).count();
    assert_eq!(accepted_count, RateLimiter::MAX_BURST as usize);
    assert!(fixture.send_request(&request, now + Duration::from_millis(10)).is_ok());
}

#[test]
fn rejects_requests_with_hash_paymaster_factory_or_recipient() {
    let fixture = HandlerFixture::new();
    let key = fixture.key;
    let build_request_with_field = |field: &str| {
        let mut operation = json!(build_trade_operation());
        operation[field] = json!(local::OWNER);
        json!({ "sign_operation": { "key": key, "operation": operation } })
    };
    assert!(fixture.send_request(&encode_message(&build_request_with_field("signature")), Instant::now()).is_ok());
    for request in [
        build_request_with_field("paymaster"),
        build_request_with_field("factory"),
        build_request_with_field("initCode"),
        json!({ "sign_hash": { "key": key, "hash": B256::ZERO } }),
        json!({ "sign_sweep": { "value": "1", "terms": RELAY_PARAMS, "to": key } }),
    ] {
        assert_error_contains(fixture.send_request(&encode_message(&request), Instant::now()), "malformed");
    }
}

#[test]
fn signs_only_session_calls_of_bound_account_for_mutated_requests() {
    let fixture = HandlerFixture::new();
    let request = encode_message(&SignerRequest::SignOperation {
        key: fixture.key,
        operation: Box::new(build_trade_operation()),
        relay_params: Some(RELAY_PARAMS),
    });
    let byte_strategy = prop_oneof![4 => proptest::sample::select(&b"0123456789abcdef"[..]), 1 => any::<u8>()];
    let mutation_strategy = proptest::collection::vec((any::<Index>(), byte_strategy, 0..8), 1..4);
    let now = Cell::new(Instant::now());
    let signed_count = Cell::new(0);
    let config =
        ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    proptest!(config, |(mutations in mutation_strategy)| {
        let mut message = request.clone();
        for (index, byte, mutation_kind) in mutations {
            let offset = index.index(message.len());
            match mutation_kind {
                0 => message.insert(offset, byte),
                1 => message.truncate(offset + 1),
                _ => message[offset] = byte,
            }
        }
        now.set(now.get() + Duration::from_secs(1));
        if let Ok(response) = fixture.send_request(&message, now.get()) {
            let Ok(SignerRequest::SignOperation { operation, .. }) = serde_json::from_slice(&message) else {
                panic!("the handler accepted a message that is not a SignOperation request");
            };
            let signed = serde_json::from_value(response).unwrap();
            prop_assert_eq!(operation.sender, BINDING.account);
            prop_assert_eq!(&operation.call_data[..4], &build_trade_operation().call_data[..4]);
            prop_assert!(SessionCall::decode(&operation.call_data).is_some());
            prop_assert_eq!(recover_signer_address(&operation, &signed), fixture.key);
            signed_count.set(signed_count.get() + 1);
        }
    });
    assert!((50..1000).contains(&signed_count.get()), "{} mutated requests were signed", signed_count.get());
}
