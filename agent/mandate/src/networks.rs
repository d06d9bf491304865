//! The network presets. Public addresses come from each protocol's published deployment list.

use alloy_primitives::{Address, address};
use belay_core::{
    Amount, Bps, InvalidInputError, Seconds, Symbol,
    account::{AssetKind, SequencerConfig},
    invalid_input, local,
    mandate::{AssetConfig, BASE_SEPOLIA_CHAIN_ID, NetworkConfig, SEPOLIA_CHAIN_ID},
    text::sanitize_text,
};

use crate::asset_defaults::{build_market_config, build_token_config};

const GWEI: u128 = 1_000_000_000;
const OP_STACK_WETH: Address = address!("0x4200000000000000000000000000000000000006");
const L1_BLOCK_TIME: Seconds = Seconds(12);
const L2_BLOCK_TIME: Seconds = Seconds(2);

/// Returns the URL of an RPC node that needs no API key, for the test presets.
///
/// Chains with real money have no default, so that the owner chooses which provider to trust.
pub fn get_public_rpc_url(chain_id: u64) -> Option<&'static str> {
    match chain_id {
        local::CHAIN_ID => Some("http://127.0.0.1:8545"),
        SEPOLIA_CHAIN_ID => Some("https://ethereum-sepolia-rpc.publicnode.com"),
        BASE_SEPOLIA_CHAIN_ID => Some("https://sepolia.base.org"),
        _ => None,
    }
}

/// Computes the default `confirmations`: the number of blocks in 30 seconds, and at least three.
pub fn compute_confirmations(block_time: Seconds) -> u64 {
    (Seconds(30) / block_time.max(Seconds(1))).max(3)
}

/// A network, its default gas prices, and the assets that a mandate can list by symbol alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NetworkPreset {
    /// The chain and its infrastructure contracts.
    pub network: NetworkConfig,
    /// The known assets, base asset first.
    pub assets: Vec<AssetConfig>,
    /// The default of `guardrails.max_fee`, in wei per unit of gas.
    pub max_fee: Amount,
    /// The default of `limits.crash_fee`, in wei per unit of gas.
    pub crash_fee: Amount,
}

impl NetworkPreset {
    /// The names of the built-in presets.
    pub const NAMES: [&str; 5] = ["local", "sepolia", "base-sepolia", "base", "ethereum"];

    /// Returns the built-in preset `name`, ignoring letter case and accepting `_` or a space for `-`.
    pub fn from_name(name: &str) -> Result<Self, InvalidInputError> {
        match name.to_lowercase().replace(['_', ' '], "-").as_str() {
            "local" => Ok(Self::build_local()),
            "sepolia" => Ok(Self::build_sepolia()),
            "base-sepolia" => Ok(Self::build_base_sepolia()),
            "base" => Ok(Self::build_base()),
            "ethereum" => Ok(Self::build_ethereum()),
            name => {
                Err(invalid_input!("`{}` is not one of the networks {}", sanitize_text(name), Self::NAMES.join(", ")))
            }
        }
    }

    /// Finds the asset whose symbol matches `name`.
    pub fn find_asset(&self, name: &str) -> Option<&AssetConfig> {
        self.assets.iter().find(|asset| asset.symbol.matches_name(name))
    }

    fn build_local() -> Self {
        let usdc = build_usdc_config(local::USDC, local::USDC_USD_FEED, Bps(25));
        let weth = build_weth_config(local::WETH, local::ETH_USD_FEED, Seconds::HOUR, Bps(50));
        let vault = build_market_config(parse_symbol("vUSDC"), AssetKind::Vault, local::VAULT);
        Self {
            network: NetworkConfig {
                sequencer: Some(SequencerConfig { feed: local::SEQUENCER_FEED, grace_period: Seconds::HOUR }),
                confirmations: 2,
                // The version that the local bundler supports with its validation rules enabled.
                entry_point: local::ENTRY_POINT_V08,
                ..build_network("local", local::CHAIN_ID, local::UNISWAP_FACTORY, &weth, L2_BLOCK_TIME)
            },
            assets: vec![usdc, weth, build_aave_config(local::AAVE_USDC), vault],
            max_fee: Amount(GWEI / 10),
            crash_fee: Amount(GWEI / 5),
        }
    }

    fn build_sepolia() -> Self {
        let usdc_feed = address!("0xA2F78ab2355fe2f984D808B5CeE7FD0A93D5270E");
        let usdc = build_usdc_config(address!("0x1c7D4B196Cb0C7B01d743Fbc6116a902379C7238"), usdc_feed, Bps(25));
        let weth_token = address!("0xfFf9976782d46CC05630D1f6eBAb18b2324d6B14");
        let weth_feed = address!("0x694AA1769357215DE4FAC081bf1f309aDC325306");
        let weth = build_weth_config(weth_token, weth_feed, Seconds::HOUR, Bps(50));
        let uniswap_factory = address!("0x0227628f3F023bb0B980b67D528571c95c6DaC1c");
        Self {
            network: build_network("sepolia", SEPOLIA_CHAIN_ID, uniswap_factory, &weth, L1_BLOCK_TIME),
            assets: vec![usdc, weth],
            max_fee: Amount(5 * GWEI),
            crash_fee: Amount(10 * GWEI),
        }
    }

    fn build_base_sepolia() -> Self {
        let usdc_feed = address!("0xd30e2101a97dcbAeBCBC04F14C3f624E67A35165");
        let usdc = build_usdc_config(address!("0x036CbD53842c5426634e7929541eC2318f3dCF7e"), usdc_feed, Bps(30));
        let weth_feed = address!("0x4aDC67696bA383F43DD60A9e78F2C97Fbbfc7cb1");
        let weth = build_weth_config(OP_STACK_WETH, weth_feed, Seconds::from_minutes(20), Bps(15));
        let uniswap_factory = address!("0x4752ba5DBc23f44D87826276BF6Fd6b1C372aD24");
        Self {
            network: build_network("base-sepolia", BASE_SEPOLIA_CHAIN_ID, uniswap_factory, &weth, L2_BLOCK_TIME),
            assets: vec![usdc, weth],
            max_fee: Amount(GWEI / 10),
            crash_fee: Amount(GWEI / 5),
        }
    }

    fn build_base() -> Self {
        let usdc_feed = address!("0x7e860098F58bBFC8648a4311b374B1D669a2bc6B");
        let usdc = build_usdc_config(address!("0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913"), usdc_feed, Bps(30));
        let weth_feed = address!("0x71041dddad3595F9CEd3DcCFBe3D1F4b0a16Bb70");
        let weth = build_weth_config(OP_STACK_WETH, weth_feed, Seconds::from_minutes(20), Bps(15));
        let uniswap_factory = address!("0x33128a8fC17869897dcE68Ed026d694621f6FDfD");
        let sequencer_feed = address!("0xBCF85224fc0756B9Fa45aA7892530B47e10b6433");
        Self {
            network: NetworkConfig {
                sequencer: Some(SequencerConfig { feed: sequencer_feed, grace_period: Seconds::HOUR }),
                ..build_network("base", 8_453, uniswap_factory, &weth, L2_BLOCK_TIME)
            },
            assets: vec![usdc, weth, build_aave_config(address!("0x4e65fE4DbA92790696d040ac24Aa414708F5c0AB"))],
            max_fee: Amount(GWEI / 5),
            crash_fee: Amount(2 * GWEI),
        }
    }

    fn build_ethereum() -> Self {
        let usdc_feed = address!("0x8fFfFfd4AfB6115b954Bd326cbe7B4BA576818f6");
        let usdc = build_usdc_config(address!("0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48"), usdc_feed, Bps(25));
        let weth_token = address!("0xC02aaA39b223FE8D0A0e5C4F27eAD9083C756Cc2");
        let weth_feed = address!("0x5f4eC3Df9cbd43714FE2740f5E3616155c5b8419");
        let weth = build_weth_config(weth_token, weth_feed, Seconds::HOUR, Bps(50));
        let uniswap_factory = address!("0x1F98431c8aD98523631AE4a59f267346ea31F984");
        Self {
            network: build_network("ethereum", 1, uniswap_factory, &weth, L1_BLOCK_TIME),
            assets: vec![usdc, weth, build_aave_config(address!("0x98C23E9d8f34FEFb1B7BD6a91B7FF122F4e16F5c"))],
            max_fee: Amount(10 * GWEI),
            crash_fee: Amount(100 * GWEI),
        }
    }
}

/// Builds a network without a sequencer, whose gas token is priced by the feed of `weth`.
fn build_network(
    name: &str,
    chain_id: u64,
    uniswap_factory: Address,
    weth: &AssetConfig,
    block_time: Seconds,
) -> NetworkConfig {
    NetworkConfig {
        name: name.into(),
        chain_id,
        entry_point: local::ENTRY_POINT_V09,
        uniswap_factory,
        native_feed: weth.feed,
        native_max_age: weth.max_age,
        sequencer: None,
        confirmations: compute_confirmations(block_time),
        block_time,
    }
}

fn parse_symbol(name: &str) -> Symbol {
    name.parse().expect("preset symbols are valid")
}

fn build_usdc_config(token: Address, feed: Address, feed_lag: Bps) -> AssetConfig {
    let defaults = build_token_config(parse_symbol("USDC"), token, 6, feed, Seconds::DAY);
    AssetConfig { tolerance: Bps(10), feed_lag, ..defaults }
}

fn build_weth_config(token: Address, feed: Address, heartbeat: Seconds, feed_lag: Bps) -> AssetConfig {
    AssetConfig { feed_lag, ..build_token_config(parse_symbol("WETH"), token, 18, feed, heartbeat) }
}

fn build_aave_config(token: Address) -> AssetConfig {
    build_market_config(parse_symbol("aUSDC"), AssetKind::Aave, token)
}
