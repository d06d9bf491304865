//! Sends transactions to a mock node that records every HTTP request.

use std::{
    assert_matches,
    sync::{Arc, Mutex},
};

use alloy::{
    consensus::{Transaction, TxEnvelope},
    eips::Decodable2718,
    network::TxSigner,
    primitives::{Address, B256, Bytes, Signature, U256},
    signers::local::PrivateKeySigner,
};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use super::{error::TransactionError, sender::SubmittedTransaction};
use crate::rpc::{RpcError, RpcProvider};

const CHAIN_ID: u64 = 5;
const API_KEY: &str = "secret-api-key";
const PENDING_NONCE: u64 = 7;
const RECIPIENT: Address = Address::repeat_byte(1);
/// The gas limit of 125,000 times the maximum fee of 2,010 wei.
const MAX_GAS_COST: u64 = 125_000 * 2_010;

struct MockNode {
    rpc: RpcProvider,
    /// The body of each HTTP request, in order.
    request_bodies: Arc<Mutex<Vec<Value>>>,
}

impl MockNode {
    /// Starts a node. `overrides` maps a method to the `result` or `error` member that replaces its default.
    async fn start(overrides: Value) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/{API_KEY}", listener.local_addr().unwrap()).parse().unwrap();
        let node = Self { rpc: RpcProvider::new(&[url], CHAIN_ID).unwrap(), request_bodies: Arc::default() };
        let request_bodies = node.request_bodies.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                serve_request(stream, &overrides, &request_bodies).await;
            }
        });
        node
    }

    async fn submit_transfer(&self, min_nonce: u64) -> Result<SubmittedTransaction, TransactionError> {
        let signer: Arc<dyn TxSigner<Signature> + Send + Sync> = Arc::new(PrivateKeySigner::random());
        self.rpc.submit_transaction(&signer, RECIPIENT, U256::ZERO, [1, 2], min_nonce).await
    }

    fn find_sent_transaction(&self) -> Option<TxEnvelope> {
        let bodies = self.request_bodies.lock().unwrap();
        let request = bodies.iter().find(|body| body["method"] == "eth_sendRawTransaction")?;
        let encoded: Bytes = serde_json::from_value(request["params"][0].clone()).unwrap();
        Some(TxEnvelope::decode_2718_exact(&encoded).unwrap())
    }
}

async fn serve_request(stream: TcpStream, overrides: &Value, request_bodies: &Mutex<Vec<Value>>) {
    let mut stream = BufReader::new(stream);
    let mut body = Vec::new();
    let mut header = String::new();
    while stream.read_line(&mut header).await.unwrap() > "\r\n".len() {
        if let Some(length) = header.strip_prefix("content-length:") {
            body.resize(length.trim().parse().unwrap(), 0);
        }
        header.clear();
    }
    stream.read_exact(&mut body).await.unwrap();
    let body: Value = serde_json::from_slice(&body).unwrap();
    let response = match body.as_array() {
        Some(requests) => requests.iter().map(|request| build_response(request, overrides)).collect(),
        None => build_response(&body, overrides),
    };
    request_bodies.lock().unwrap().push(body);
    stream.write_all(format!("HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{response}").as_bytes()).await.unwrap();
}

fn build_response(request: &Value, overrides: &Value) -> Value {
    let method = request["method"].as_str().unwrap();
    let result = match method {
        "eth_chainId" => json!(U256::from(CHAIN_ID)),
        "eth_feeHistory" => json!({
            "oldestBlock": "0x1",
            "baseFeePerGas": [U256::from(900), U256::from(1_000)],
            "gasUsedRatio": [1],
            "reward": [[U256::from(10)]],
        }),
        "eth_getTransactionCount" => json!(U256::from(PENDING_NONCE)),
        "eth_getBalance" => json!(U256::from(MAX_GAS_COST)),
        "eth_estimateGas" => json!(U256::from(100_000)),
        _ => json!(B256::ZERO),
    };
    let mut response = overrides.get(method).cloned().unwrap_or_else(|| json!({ "result": result }));
    response["jsonrpc"] = json!("2.0");
    response["id"] = request["id"].clone();
    response
}

#[tokio::test]
async fn fills_transaction_from_one_batch() {
    let node = MockNode::start(json!({})).await;
    let submitted = node.submit_transfer(0).await.unwrap();

    let transaction = node.find_sent_transaction().unwrap();
    assert_eq!(submitted, SubmittedTransaction { hash: *transaction.tx_hash(), nonce: PENDING_NONCE });
    assert_eq!(transaction.chain_id(), Some(CHAIN_ID));
    assert_eq!(transaction.to(), Some(RECIPIENT));
    assert_eq!(transaction.input()[..], [1, 2]);
    assert_eq!(transaction.gas_limit(), 125_000);
    assert_eq!(transaction.max_fee_per_gas(), 2_010);
    assert_eq!(transaction.max_priority_fee_per_gas(), Some(10));
    // The chain id check, the batch of reads and the transaction.
    assert_eq!(node.request_bodies.lock().unwrap().len(), 3);
}

#[tokio::test]
async fn uses_min_nonce_above_pending_nonce() {
    let node = MockNode::start(json!({})).await;
    assert_eq!(node.submit_transfer(PENDING_NONCE + 1).await.unwrap().nonce, PENDING_NONCE + 1);
}

#[tokio::test]
async fn rejects_balance_below_max_gas_cost() {
    let node = MockNode::start(json!({ "eth_getBalance": { "result": U256::from(MAX_GAS_COST - 1) } })).await;
    assert_matches!(
        node.submit_transfer(0).await,
        Err(TransactionError::InsufficientBalance { required, .. }) if required == U256::from(MAX_GAS_COST)
    );
    assert_eq!(node.find_sent_transaction(), None);
}

#[tokio::test]
async fn returns_revert_data_without_sending() {
    let error = json!({ "code": 3, "message": "execution reverted", "data": "0xabcd" });
    let node = MockNode::start(json!({ "eth_estimateGas": { "error": error } })).await;
    assert_matches!(
        node.submit_transfer(0).await,
        Err(TransactionError::Rpc(RpcError::Reverted(data))) if data[..] == [0xab, 0xcd]
    );
    assert_eq!(node.find_sent_transaction(), None);
}

#[tokio::test]
async fn redacts_api_key_from_errors() {
    let error_response = json!({ "error": { "code": -32_000, "message": format!("{API_KEY} has expired") } });
    let malformed_response = json!({ "result": API_KEY });
    for (method, response, expected) in [
        ("eth_getBalance", &error_response, "*** has expired"),
        ("eth_getBalance", &malformed_response, "eth_getBalance could not be decoded"),
        ("eth_chainId", &error_response, "no response from http://127.0.0.1:"),
    ] {
        let node = MockNode::start(json!({ method: response })).await;
        let send_error = node.submit_transfer(0).await.unwrap_err();
        let read_error = node.rpc.fetch_balance(RECIPIENT).await.unwrap_err();
        for message in [format!("{send_error} {send_error:?}"), format!("{read_error} {read_error:?}")] {
            assert!(message.contains(expected) && !message.contains(API_KEY), "{message}");
        }
    }
}
