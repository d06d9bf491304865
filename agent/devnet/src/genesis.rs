//! The contracts and balances that a new devnet starts with.

use std::path::Path;

use alloy::primitives::{Address, B256, U256, b256};
use belay_chain::artifacts::SharedContract;
use belay_core::{
    Seconds,
    local::{
        ENTRY_POINT_V08, ENTRY_POINT_V09, ETH_USD_FEED, OWNER, SEQUENCER_FEED, UNISWAP_FACTORY, USDC, USDC_USD_FEED,
        WETH,
    },
};
use belay_mandate::NetworkPreset;
use eyre::Result;
use rust_decimal::Decimal;

use crate::{
    aave, abi,
    anvil::AnvilClient,
    deployment::{DEPLOYER, DeploymentPlan, LibraryAddresses, load_devnet_bytecode, load_linked_bytecode},
    options::DevnetOptions,
    price::{FEED_DECIMALS, to_feed_answer},
};

/// 100 million USDC, in base units.
const OWNER_USDC_BALANCE: u64 = 100_000_000_000_000;
/// The CREATE2 salt that yields the public address of EntryPoint v0.8.
const ENTRY_POINT_V08_SALT: B256 = b256!("0x0a59dbff790c23c976a548690c27297883cc66b4c67024f9117b0238995e35e9");
const INITIAL_SEQUENCER_UPTIME: Seconds = Seconds::DAY;
/// The nonce of the transaction that deploys `DevnetMarket`.
const MARKET_NONCE: u64 = 7;

const UNISWAP_FACTORY_ARTIFACT: &str =
    "@uniswap/v3-core/artifacts/contracts/UniswapV3Factory.sol/UniswapV3Factory.json";
const UNISWAP_QUOTER_ARTIFACT: &str = "@uniswap/v3-periphery/artifacts/contracts/lens/QuoterV2.sol/QuoterV2.json";
const ENTRY_POINT_V08_ARTIFACT: &str = "@account-abstraction/contracts/artifacts/EntryPoint.json";
const ENTRY_POINT_V09_ARTIFACT: &str = "account-abstraction-v09/artifacts/EntryPoint.json";

/// Returns the address of contracts/devnet/DevnetMarket.sol.
pub fn compute_market_address() -> Address {
    DEPLOYER.create(MARKET_NONCE)
}

/// Deploys every contract and funds the owner. Lending markets are deployed only if `aave_modules` is given.
///
/// `chain_modules` and `aave_modules` are the `node_modules` directories of the chain and Aave toolsets.
pub async fn deploy_genesis_contracts(
    client: &AnvilClient,
    options: &DevnetOptions,
    chain_modules: &Path,
    aave_modules: Option<&Path>,
) -> Result<()> {
    let load_bytecode = |path| load_linked_bytecode(&chain_modules.join(path), &LibraryAddresses::new());
    let mut plan = DeploymentPlan::default();

    // Do not reorder these deployments: their nonces determine the addresses in `belay_core::local`.
    add_tokens_and_feeds(&mut plan, options.weth_price)?;
    let uniswap_factory_code = load_bytecode(UNISWAP_FACTORY_ARTIFACT)?;
    plan.add_deployment(&uniswap_factory_code, ());
    plan.add_deployment(&load_bytecode(UNISWAP_QUOTER_ARTIFACT)?, (UNISWAP_FACTORY, WETH));
    let market_code = load_devnet_bytecode!("DevnetMarket")?;
    plan.add_deployment(&market_code, (UNISWAP_FACTORY, USDC, WETH, ETH_USD_FEED, USDC_USD_FEED));
    if let Some(aave_modules) = aave_modules {
        aave::add_lending_markets(&mut plan, aave_modules)?;
    }

    plan.add_call(compute_market_address(), abi::initialisePoolCall {});
    plan.add_call(USDC, abi::mintCall { to: OWNER, amount: U256::from(OWNER_USDC_BALANCE) });
    plan.add_create2_deployment([ENTRY_POINT_V08_SALT.as_slice(), &load_bytecode(ENTRY_POINT_V08_ARTIFACT)?].concat());
    client.deploy_at_address(ENTRY_POINT_V09, load_bytecode(ENTRY_POINT_V09_ARTIFACT)?).await?;

    match find_public_preset(options.chain_id) {
        Some(preset) => deploy_preset_contracts(client, &preset, uniswap_factory_code).await?,
        None => add_shared_contracts(&mut plan),
    }
    plan.execute_transactions(client).await
}

fn add_tokens_and_feeds(plan: &mut DeploymentPlan, weth_price: Decimal) -> Result<()> {
    // Constructor arguments: name, symbol, decimals.
    let token_code = load_devnet_bytecode!("MockERC20")?;
    plan.add_deployment(&token_code, ("USD Coin", "USDC", 6));
    plan.add_deployment(&token_code, ("Wrapped Ether", "WETH", 18));

    // Constructor arguments: description, decimals, answer, age of the answer in seconds.
    let feed_code = load_devnet_bytecode!("MockAggregator")?;
    plan.add_deployment(&feed_code, ("ETH / USD", FEED_DECIMALS, to_feed_answer(weth_price)?, 0));
    plan.add_deployment(&feed_code, ("USDC / USD", FEED_DECIMALS, to_feed_answer(Decimal::ONE)?, 0));
    plan.add_deployment(&feed_code, ("L2 Sequencer Uptime Status Feed", 0, 0, INITIAL_SEQUENCER_UPTIME.0));
    Ok(())
}

/// Adds Belay's account factories and venues.
fn add_shared_contracts(plan: &mut DeploymentPlan) {
    for contract in [
        SharedContract::new_factory(ENTRY_POINT_V08),
        SharedContract::new_factory(ENTRY_POINT_V09),
        SharedContract::new_uniswap_venue(UNISWAP_FACTORY),
        SharedContract::new_lending_venue(),
    ] {
        plan.add_create2_deployment(contract.encode_deploy_data().into());
    }
}

fn find_public_preset(chain_id: u64) -> Option<NetworkPreset> {
    let mut presets = NetworkPreset::NAMES.into_iter().flat_map(NetworkPreset::from_name);
    presets.find(|preset| preset.network.chain_id == chain_id && !preset.network.is_local())
}

/// Deploys a Uniswap factory and feed proxies at the addresses in `preset`, so that its commands can be tested locally.
///
/// Belay's shared contracts are omitted, because those commands deploy them.
async fn deploy_preset_contracts(
    client: &AnvilClient,
    preset: &NetworkPreset,
    uniswap_factory_code: Vec<u8>,
) -> Result<()> {
    client.deploy_at_address(preset.network.uniswap_factory, uniswap_factory_code).await?;
    if let Some(weth) = preset.find_asset("WETH") {
        deploy_feed_proxy(client, weth.feed, ETH_USD_FEED).await?;
    }
    if let Some(usdc) = preset.find_asset("USDC") {
        deploy_feed_proxy(client, usdc.feed, USDC_USD_FEED).await?;
    }
    if let Some(sequencer) = preset.network.sequencer {
        deploy_feed_proxy(client, sequencer.feed, SEQUENCER_FEED).await?;
    }
    Ok(())
}

async fn deploy_feed_proxy(client: &AnvilClient, proxy_address: Address, target_feed: Address) -> Result<()> {
    let mut creation_code = load_devnet_bytecode!("FeedProxy")?;
    creation_code.extend_from_slice(target_feed.into_word().as_slice());
    client.deploy_at_address(proxy_address, creation_code).await
}
