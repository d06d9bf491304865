//! A strategy on a devnet with an unknown chain id, which Belay treats as a network with real money.

use std::{fs, mem};

use alloy::signers::local::PrivateKeySigner;
use belay_core::local::{ETH_USD_FEED, OWNER_KEY, UNISWAP_FACTORY, USDC, USDC_USD_FEED, WETH};
use belay_devnet::{Devnet, DevnetOptions};
use tempfile::TempDir;

use super::strategy::TestStrategy;

const CHAIN_ID: u64 = 424_242;
const KEYSTORE_FILE_NAME: &str = "owner";
const PASSWORD: &str = "secret";

/// An initialised strategy, its devnet, and the owner's files, which are outside the strategy directory.
pub struct RealMoneyFixture {
    /// The strategy, which is not yet deployed.
    pub strategy: TestStrategy,
    /// The chain that `strategy` uses.
    pub devnet: Devnet,
    /// The file that describes the network, for `--network`.
    pub network_path: String,
    /// The owner's keystore.
    pub keystore_path: String,
    /// The file with the password of both the owner's keystore and the signer's.
    pub password_path: String,
    _home_directory: TempDir,
}

impl RealMoneyFixture {
    /// Starts the devnet, writes the owner's files, and runs `init` with `init_arguments`.
    pub async fn init_strategy(init_arguments: &[&str]) -> Self {
        let devnet = start_custom_devnet().await;
        let home_directory = TempDir::new().unwrap();
        let build_path = |file_name| home_directory.path().join(file_name).display().to_string();
        let network_path = build_path("network.toml");
        let keystore_path = build_path(KEYSTORE_FILE_NAME);
        let password_path = build_path("password");
        fs::write(&network_path, render_network_file()).unwrap();
        fs::write(&password_path, format!("{PASSWORD}\n")).unwrap();
        let mut rng = rand08::thread_rng();
        PrivateKeySigner::encrypt_keystore(&home_directory, &mut rng, OWNER_KEY, PASSWORD, Some(KEYSTORE_FILE_NAME))
            .unwrap();

        let strategy = TestStrategy::from_devnet(&devnet);
        strategy.run_json_command(&[&["init", "--network", &network_path], init_arguments].concat()).await;
        fs::write(strategy.get_path().join(".env"), format!("BELAY_PASSWORD_FILE={password_path}\n")).unwrap();
        Self { strategy, devnet, network_path, keystore_path, password_path, _home_directory: home_directory }
    }

    /// Starts a new devnet and returns the old one. `authorise` rejects a chain whose clock was advanced.
    pub async fn restart_chain(&mut self) -> Devnet {
        let old_devnet = mem::replace(&mut self.devnet, start_custom_devnet().await);
        self.strategy.rpc_url = self.devnet.rpc_url().into();
        old_devnet
    }

    /// Appends to `command` the arguments that sign it with the owner's keystore.
    pub fn build_signing_arguments<'a>(&'a self, command: &[&'a str]) -> Vec<&'a str> {
        [command, &["--keystore", &self.keystore_path, "--password-file", &self.password_path, "--yes"]].concat()
    }
}

async fn start_custom_devnet() -> Devnet {
    Devnet::start(DevnetOptions { chain_id: CHAIN_ID, ..DevnetOptions::default() }).await.unwrap()
}

fn render_network_file() -> String {
    format!(
        "version = 1
[network]
name = 'other'
chain_id = {CHAIN_ID}
block_time = '2s'
uniswap_factory = '{UNISWAP_FACTORY}'
native_feed = '{ETH_USD_FEED}'
sequencer_feed = 'none'
[limits]
crash_fee = '1 gwei'
[guardrails]
max_fee = '0.1 gwei'
[assets.USDC]
token = '{USDC}'
feed = '{USDC_USD_FEED}'
[assets.WETH]
token = '{WETH}'
feed = '{ETH_USD_FEED}'
"
    )
}
