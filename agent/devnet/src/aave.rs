//! Deployment of two Aave V3 pools: one that accounts supply to directly, and one that backs the ERC-4626 vault.

use std::path::{Path, PathBuf};

use alloy::primitives::{Address, U256};
use belay_core::{
    Bps,
    local::{ETH_USD_FEED, USDC, USDC_USD_FEED, VAULT, WETH},
};
use eyre::Result;

use crate::{
    abi,
    deployment::{DEPLOYER, DeploymentPlan, LibraryAddresses, load_devnet_bytecode, load_linked_bytecode},
    price::FEED_UNIT,
};

/// Aave's logic libraries. Each is listed after the libraries that it links against.
const LIBRARY_NAMES: [&str; 8] = [
    "BorrowLogic",
    "BridgeLogic",
    "ConfiguratorLogic",
    "EModeLogic",
    "FlashLoanLogic",
    "LiquidationLogic",
    "PoolLogic",
    "SupplyLogic",
];
/// The nonces of the deployments of the first market's addresses provider and borrower. The second market's follow.
const FIRST_PROVIDER_NONCE: u64 = 8;
const FIRST_BORROWER_NONCE: u64 = 10;

/// The third-party supply in each pool: 10 million USDC, in base units.
const INITIAL_SUPPLY: u64 = 10_000_000_000_000;
/// The borrower's WETH, in base units. It is sufficient collateral at every supported price.
const BORROWER_COLLATERAL: u128 = 10u128.pow(32);
const INITIAL_UTILISATION: Bps = Bps::from_percent(70);

const OPTIMAL_UTILISATION_PERCENT: u128 = 90;
/// The percentage points that the borrow rate gains between the optimal utilisation and 100%.
const EXCESS_RATE_SLOPE_PERCENT: u128 = 60;
/// One percent in Aave's 27-decimal fixed-point format.
const RAY_PER_PERCENT: u128 = 10u128.pow(25);

const WETH_LOAN_TO_VALUE: Bps = Bps(8_000);
const WETH_LIQUIDATION_THRESHOLD: Bps = Bps(8_250);
/// Aave expresses a 5% bonus as 105%.
const WETH_LIQUIDATION_BONUS: Bps = Bps(10_500);

/// One of the devnet's USDC lending markets. Each has its own Aave pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DevnetLendingMarket {
    /// The Aave reserve whose aToken is [`AAVE_USDC`](belay_core::local::AAVE_USDC).
    Aave,
    /// The ERC-4626 vault at [`VAULT`].
    Vault,
}

impl DevnetLendingMarket {
    const ALL: [Self; 2] = [Self::Aave, Self::Vault];

    fn compute_provider_address(self) -> Address {
        DEPLOYER.create(FIRST_PROVIDER_NONCE + self as u64)
    }

    /// Returns the address of the market's `DevnetBorrower`, which is also a pool admin.
    pub(crate) fn compute_borrower_address(self) -> Address {
        DEPLOYER.create(FIRST_BORROWER_NONCE + self as u64)
    }

    /// Returns the address of the `Pool` proxy, the first contract that the addresses provider creates.
    fn compute_pool_address(self) -> Address {
        self.compute_provider_address().create(1)
    }

    /// Returns the address of the `PoolConfigurator` proxy, the second contract that the addresses provider creates.
    pub(crate) fn compute_configurator_address(self) -> Address {
        self.compute_provider_address().create(2)
    }

    /// Returns the borrow rate at [`OPTIMAL_UTILISATION_PERCENT`].
    fn get_optimal_rate_percent(self) -> u128 {
        match self {
            Self::Aave => 7,
            Self::Vault => 9,
        }
    }
}

/// Loads Aave's Hardhat artifacts and links them against the libraries deployed so far.
struct ArtifactLoader {
    root_directory: PathBuf,
    libraries: LibraryAddresses,
}

impl ArtifactLoader {
    fn load_bytecode(&self, directory: &str, contract_name: &str) -> Result<Vec<u8>> {
        let path = self.root_directory.join(format!("{directory}/{contract_name}.sol/{contract_name}.json"));
        load_linked_bytecode(&path, &self.libraries)
    }
}

/// The contracts that both pools use.
struct CommonContracts {
    configurator_implementation: Address,
    oracle: Address,
}

/// Adds the transactions that deploy, configure and fund both lending markets, using the artifacts in `node_modules`.
///
/// The next nonce of `plan` must be [`FIRST_PROVIDER_NONCE`].
pub fn add_lending_markets(plan: &mut DeploymentPlan, node_modules: &Path) -> Result<()> {
    let root_directory = node_modules.join("@aave/core-v3/artifacts/contracts");
    let mut loader = ArtifactLoader { root_directory, libraries: LibraryAddresses::new() };

    add_fixed_address_contracts(plan, &loader)?;
    for name in LIBRARY_NAMES {
        let address = plan.add_deployment(&loader.load_bytecode("protocol/libraries/logic", name)?, ());
        loader.libraries.insert(name, address);
    }
    let common_contracts = add_common_contracts(plan, &loader)?;
    for market in DevnetLendingMarket::ALL {
        add_pool(plan, &loader, market, &common_contracts)?;
        add_reserves(plan, &loader, market)?;
        add_initial_positions(plan, market);
    }
    Ok(())
}

/// Adds the addresses providers, the borrowers and the vault. Their order determines addresses in `belay_core::local`.
fn add_fixed_address_contracts(plan: &mut DeploymentPlan, loader: &ArtifactLoader) -> Result<()> {
    let provider_code = loader.load_bytecode("protocol/configuration", "PoolAddressesProvider")?;
    for _ in DevnetLendingMarket::ALL {
        plan.add_deployment(&provider_code, ("Belay devnet", DEPLOYER));
    }
    let borrower_code = load_devnet_bytecode!("DevnetBorrower")?;
    for market in DevnetLendingMarket::ALL {
        plan.add_deployment(&borrower_code, (market.compute_pool_address(), USDC));
    }
    let vault_code = load_devnet_bytecode!("DevnetVault")?;
    plan.add_deployment(&vault_code, (DevnetLendingMarket::Vault.compute_pool_address(), USDC));
    Ok(())
}

fn add_common_contracts(plan: &mut DeploymentPlan, loader: &ArtifactLoader) -> Result<CommonContracts> {
    let configurator_code = loader.load_bytecode("protocol/pool", "PoolConfigurator")?;
    let configurator_implementation = plan.add_deployment(&configurator_code, ());
    let oracle_arguments = (
        DevnetLendingMarket::Aave.compute_provider_address(),
        vec![USDC, WETH],
        vec![USDC_USD_FEED, ETH_USD_FEED],
        Address::ZERO, // No fallback oracle.
        Address::ZERO, // The base currency is the US dollar.
        FEED_UNIT,
    );
    let oracle = plan.add_deployment(&loader.load_bytecode("misc", "AaveOracle")?, oracle_arguments);
    Ok(CommonContracts { configurator_implementation, oracle })
}

/// Adds the market's access control, pool and configurator, and registers them with its addresses provider.
fn add_pool(
    plan: &mut DeploymentPlan,
    loader: &ArtifactLoader,
    market: DevnetLendingMarket,
    common_contracts: &CommonContracts,
) -> Result<()> {
    let provider = market.compute_provider_address();
    plan.add_call(provider, abi::setACLAdminCall { admin: DEPLOYER });
    let acl_manager = plan.add_deployment(&loader.load_bytecode("protocol/configuration", "ACLManager")?, (provider,));
    plan.add_call(provider, abi::setACLManagerCall { manager: acl_manager });
    plan.add_call(acl_manager, abi::addPoolAdminCall { admin: DEPLOYER });
    plan.add_call(acl_manager, abi::addPoolAdminCall { admin: market.compute_borrower_address() });
    plan.add_call(provider, abi::setPriceOracleCall { oracle: common_contracts.oracle });

    let pool_implementation = plan.add_deployment(&loader.load_bytecode("protocol/pool", "Pool")?, (provider,));
    plan.add_call(provider, abi::setPoolImplCall { implementation: pool_implementation });
    let implementation = common_contracts.configurator_implementation;
    plan.add_call(provider, abi::setPoolConfiguratorImplCall { implementation });
    Ok(())
}

/// Adds the market's USDC reserve, which can be borrowed, and its WETH reserve, which is collateral.
fn add_reserves(plan: &mut DeploymentPlan, loader: &ArtifactLoader, market: DevnetLendingMarket) -> Result<()> {
    let rate_strategy = add_rate_strategy(plan, loader, market)?;
    let mut add_token = |contract_name| -> Result<Address> {
        let token_code = loader.load_bytecode("protocol/tokenization", contract_name)?;
        Ok(plan.add_deployment(&token_code, (market.compute_pool_address(),)))
    };
    let a_token = add_token("AToken")?;
    let stable_debt_token = add_token("StableDebtToken")?;
    let variable_debt_token = add_token("VariableDebtToken")?;
    let build_reserve = |asset, symbol: &str, decimals| abi::InitReserveInput {
        aTokenImpl: a_token,
        stableDebtTokenImpl: stable_debt_token,
        variableDebtTokenImpl: variable_debt_token,
        decimals,
        interestRateStrategy: rate_strategy,
        asset,
        treasury: DEPLOYER,
        aTokenName: symbol.into(),
        aTokenSymbol: symbol.into(),
        ..Default::default()
    };

    let configurator = market.compute_configurator_address();
    let reserves = vec![build_reserve(USDC, "aUSDC", 6), build_reserve(WETH, "aWETH", 18)];
    plan.add_call(configurator, abi::initReservesCall { reserves });
    let collateral_call = abi::configureReserveAsCollateralCall {
        asset: WETH,
        ltv: U256::from(WETH_LOAN_TO_VALUE.0),
        threshold: U256::from(WETH_LIQUIDATION_THRESHOLD.0),
        bonus: U256::from(WETH_LIQUIDATION_BONUS.0),
    };
    plan.add_call(configurator, collateral_call);
    plan.add_call(configurator, abi::setReserveBorrowingCall { asset: USDC, enabled: true });
    Ok(())
}

fn add_rate_strategy(
    plan: &mut DeploymentPlan,
    loader: &ArtifactLoader,
    market: DevnetLendingMarket,
) -> Result<Address> {
    let arguments = (
        market.compute_provider_address(),
        OPTIMAL_UTILISATION_PERCENT * RAY_PER_PERCENT,
        0, // The variable rate at zero utilisation.
        market.get_optimal_rate_percent() * RAY_PER_PERCENT,
        EXCESS_RATE_SLOPE_PERCENT * RAY_PER_PERCENT,
        // The five stable-rate parameters are unused.
        0,
        0,
        0,
        0,
        0,
    );
    let strategy_code = loader.load_bytecode("protocol/pool", "DefaultReserveInterestRateStrategy")?;
    Ok(plan.add_deployment(&strategy_code, arguments))
}

/// Adds the third-party supply, the borrower's collateral and the initial loan.
fn add_initial_positions(plan: &mut DeploymentPlan, market: DevnetLendingMarket) {
    let borrower = market.compute_borrower_address();
    let amount = U256::from(INITIAL_SUPPLY);
    match market {
        DevnetLendingMarket::Aave => {
            plan.add_call(borrower, abi::mintAndSupplyCall { token: USDC, amount, onBehalfOf: DEPLOYER });
        }
        DevnetLendingMarket::Vault => {
            plan.add_call(USDC, abi::mintCall { to: DEPLOYER, amount });
            plan.add_call(USDC, abi::approveCall { spender: VAULT, amount });
            plan.add_call(VAULT, abi::depositCall { assets: amount, receiver: DEPLOYER });
        }
    }
    let collateral = U256::from(BORROWER_COLLATERAL);
    plan.add_call(borrower, abi::mintAndSupplyCall { token: WETH, amount: collateral, onBehalfOf: borrower });
    plan.add_call(borrower, abi::setUtilisationCall { utilisationBps: U256::from(INITIAL_UTILISATION.0) });
}
