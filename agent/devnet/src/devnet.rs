//! The startup and lifetime of a devnet.

use std::{
    net::{Ipv4Addr, TcpListener},
    time::Duration,
};

use belay_chain::RpcProvider;
use belay_core::local;
use eyre::{Result, eyre};

use crate::{
    alto,
    anvil::{self, AnvilClient, BASE_FEE, INITIAL_BALANCE_WEI},
    genesis,
    maintenance::{self, MaintenanceHandle},
    market::MarketController,
    options::{DevnetOptions, MiningMode},
    price::check_price,
    process::ServerProcess,
    tools::{AAVE_TOOLSET, CHAIN_TOOLSET},
};

const EXIT_POLL_INTERVAL: Duration = Duration::from_millis(500);

/// A running local chain. It stops when this value is dropped or the process exits.
pub struct Devnet {
    // Fields drop in declaration order, so Anvil's clients stop before Anvil does.
    market: MarketController,
    _maintenance: MaintenanceHandle,
    bundler: Option<ServerProcess>,
    anvil: ServerProcess,
}

impl Devnet {
    /// Starts Anvil, deploys the contracts and, if `options` asks for it, starts the bundler.
    ///
    /// The first use downloads the pinned tools from npm.
    pub async fn start(options: DevnetOptions) -> Result<Self> {
        check_price(options.weth_price)?;
        check_port_available(options.port)?;
        let chain_modules = CHAIN_TOOLSET.fetch_packages().await?;
        let aave_modules = if options.has_lending { Some(AAVE_TOOLSET.fetch_packages().await?) } else { None };

        let anvil = anvil::start_anvil(&chain_modules, &options).await?;
        let client = AnvilClient::new(anvil.url.parse()?, options.chain_id)?;
        genesis::deploy_genesis_contracts(&client, &options, &chain_modules, aave_modules.as_deref()).await?;
        if !options.is_owner_unlocked {
            client.set_balance(local::OWNER, INITIAL_BALANCE_WEI).await?;
        }
        let bundler = if options.has_bundler {
            Some(alto::start_bundler(&client, &anvil.url, options.entry_point).await?)
        } else {
            None
        };

        let market = MarketController::new(client);
        market.set_base_fee(BASE_FEE).await?;
        if let MiningMode::Interval(_) = options.mining {
            market.client().disable_automine().await?;
        }
        let maintenance_client = AnvilClient::new(anvil.url.parse()?, options.chain_id)?;
        let maintenance = maintenance::spawn_maintenance(maintenance_client, options.mining)?;
        Ok(Self { market, _maintenance: maintenance, bundler, anvil })
    }

    /// Returns Anvil's JSON-RPC URL.
    pub fn rpc_url(&self) -> &str {
        &self.anvil.url
    }

    /// Returns a JSON-RPC client for the chain.
    pub fn rpc(&self) -> &RpcProvider {
        self.market.client().rpc()
    }

    /// Returns the bundler's JSON-RPC URL, or `None` if no bundler was started.
    pub fn bundler_url(&self) -> Option<&str> {
        self.bundler.as_ref().map(|bundler| bundler.url.as_str())
    }

    /// Returns the controller of the simulated market.
    pub fn market(&self) -> &MarketController {
        &self.market
    }

    /// Waits until Anvil or the bundler exits, and returns an error that names it.
    pub async fn wait_for_failure(mut self) -> eyre::Report {
        loop {
            tokio::time::sleep(EXIT_POLL_INTERVAL).await;
            if self.anvil.process.has_exited() {
                return eyre!("Anvil exited unexpectedly; the local chain's state is lost");
            }
            if self.bundler.as_mut().is_some_and(|bundler| bundler.process.has_exited()) {
                return eyre!("the Alto bundler exited unexpectedly");
            }
        }
    }
}

fn check_port_available(port: u16) -> Result<()> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
        eyre!("cannot listen on port {port}: {error}. Stop the process that uses it, or choose another with --port")
    })?;
    Ok(())
}
