//! Rebuilds the chain on which the fixtures were recorded, with the release's own contract bytecode.

use std::time::Duration;

use alloy::primitives::{Address, B256, Bytes, U64, address};
use belay_core::Seconds;
use belay_devnet::SequencerState;
use rust_decimal::{Decimal, dec};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{read_fixture, read_json_lines_fixture};
use crate::support::{ChainQueries, Devnet, start_on_demand_devnet, wait_for};

const CREATE2_DEPLOYER: Address = address!("0x4e59b44847b379578588920ca78fbf26c0b4956c");
/// Sends the deployments, so that the owner's nonce stays as it was recorded.
const DEPLOYMENT_SENDER: Address = Address::repeat_byte(0xd1);
const WETH_PRICE: Decimal = dec!(2500);
/// How long before the first recorded block the feeds publish. It is below every feed's `max_age`.
const FEED_AGE_SECONDS: u64 = 600;
const SEQUENCER_UPTIME: Seconds = Seconds::DAY;
const BLOCK_INTERVAL: Duration = Duration::from_millis(250);

/// A line of `chain/blocks.jsonl`.
#[derive(Deserialize)]
struct RecordedBlock {
    number: u64,
    timestamp: u64,
    base_fee: u64,
    /// The devnet traded the pool back to [`WETH_PRICE`] in this block.
    resets_pool_price: bool,
    /// Signed by the owner or the relay.
    transactions: Vec<Bytes>,
}

/// Starts a devnet and replays the recorded blocks on it, each at its own number and timestamp.
///
/// The chain then keeps producing blocks until the test's runtime ends.
pub async fn restore_chain() -> Devnet {
    let blocks: Vec<RecordedBlock> =
        serde_json::from_value(read_json_lines_fixture("chain/blocks.jsonl").into()).unwrap();
    let devnet = start_on_demand_devnet().await;
    deploy_release_contracts(&devnet).await;

    devnet.call_rpc("evm_setNextBlockTimestamp", json!([blocks[0].timestamp - FEED_AGE_SECONDS])).await;
    devnet.market().set_price(WETH_PRICE).await.unwrap();
    devnet.market().set_usdc_price(Decimal::ONE).await.unwrap();
    let empty_block_count = (blocks[0].number - 1)
        .checked_sub(fetch_block_number(&devnet).await)
        .expect("the devnet's genesis overlaps the recorded blocks");
    devnet.market().mine_blocks(empty_block_count).await.unwrap();
    for block in &blocks {
        replay_block(&devnet, block).await;
    }

    // Blocks come from a transaction that changes no price, because `evm_mine` would race with automining.
    let market = devnet.market().clone();
    tokio::spawn(async move {
        while market.set_sequencer_state(SequencerState::Up, SEQUENCER_UPTIME).await.is_ok() {
            tokio::time::sleep(BLOCK_INTERVAL).await;
        }
    });
    devnet
}

async fn deploy_release_contracts(devnet: &Devnet) {
    devnet.call_rpc("anvil_impersonateAccount", json!([DEPLOYMENT_SENDER])).await;
    devnet.call_rpc("anvil_setBalance", json!([DEPLOYMENT_SENDER, U64::MAX])).await;
    for name in ["chain/factory.hex", "chain/uniswap-venue.hex"] {
        // The call data is a 32-byte salt followed by the creation code.
        let input: Bytes = read_fixture(name).trim().parse().unwrap();
        let address = CREATE2_DEPLOYER.create2_from_code(B256::from_slice(&input[..32]), &input[32..]);
        // The devnet has deployed it already if the current bytecode equals the release's.
        if devnet.call_rpc("eth_getCode", json!([address, "latest"])).await == "0x" {
            let transaction = json!({ "from": DEPLOYMENT_SENDER, "to": CREATE2_DEPLOYER, "input": input });
            send_transaction(devnet, "eth_sendTransaction", transaction).await;
        }
    }
}

async fn replay_block(devnet: &Devnet, block: &RecordedBlock) {
    devnet.call_rpc("evm_setNextBlockTimestamp", json!([block.timestamp])).await;
    devnet.call_rpc("anvil_setNextBlockBaseFeePerGas", json!([U64::from(block.base_fee)])).await;
    match block.transactions.first() {
        Some(transaction) => send_transaction(devnet, "eth_sendRawTransaction", json!(transaction)).await,
        None if block.resets_pool_price => devnet.market().set_price(WETH_PRICE).await.unwrap(),
        None => _ = devnet.call_rpc("evm_mine", json!([])).await,
    }
    assert_eq!(fetch_block_number(devnet).await, block.number);
}

/// Sends `transaction` with the JSON-RPC `method`, and requires a successful receipt.
async fn send_transaction(devnet: &Devnet, method: &'static str, transaction: Value) {
    let hash = devnet.call_rpc(method, json!([transaction])).await;
    let receipt = wait_for("a transaction receipt", async || {
        Some(devnet.call_rpc("eth_getTransactionReceipt", json!([hash])).await).filter(Value::is_object)
    })
    .await;
    assert_eq!(receipt["status"], "0x1", "transaction {hash} reverted");
}

async fn fetch_block_number(devnet: &Devnet) -> u64 {
    devnet.rpc().call_method::<U64>("eth_blockNumber", json!([])).await.unwrap().to()
}
