//! Measures the same operations on accounts that check only a signature.

use alloy::{
    primitives::{Address, Bytes, I256, U256, aliases::U24},
    sol,
    sol_types::SolCall,
};
use belay_core::{
    account::AssetKind,
    local::{AAVE_POOL, ENTRY_POINT_V08, POOL_FEE, UNISWAP_FACTORY, USDC, VAULT, WETH},
};

use super::harness::{GasHarness, USDC_ORDER_AMOUNT};
use crate::support::fetch_token_balance;

const SIMPLE_ACCOUNT_ARTIFACT: &str = "node_modules/@account-abstraction/contracts/artifacts/SimpleAccount.json";
const PROXY_ARTIFACT: &str = "node_modules/@openzeppelin/contracts/build/contracts/ERC1967Proxy.json";
const ROUTER_ARTIFACT: &str = "node_modules/@uniswap/v3-periphery/artifacts/contracts/SwapRouter.sol/SwapRouter.json";

sol! {
    #[derive(Default)]
    struct ExactInputSingleParams {
        address tokenIn;
        address tokenOut;
        uint24 fee;
        address recipient;
        uint256 deadline;
        uint256 amountIn;
        uint256 amountOutMinimum;
        uint160 sqrtPriceLimitX96;
    }

    function exactInputSingle(ExactInputSingleParams params);
    function getPool(address tokenA, address tokenB, uint24 fee) returns (address);
    function swapBase(int256 amount);
    function initialize(address owner);
    function execute(address target, uint256 value, bytes data);
    function approve(address spender, uint256 amount);
    function supply(address asset, uint256 amount, address onBehalfOf, uint16 referralCode);
    function withdraw(address asset, uint256 amount, address to);
    function deposit(uint256 assets, address receiver);
    function redeem(uint256 shares, address receiver, address owner);
}

/// Measures the standard swap by `MinimalSwapAccount`, which calls the pool directly.
pub async fn measure_minimal_account_gas(harness: &GasHarness) -> u64 {
    let pool_call = getPoolCall { tokenA: USDC, tokenB: WETH, fee: U24::from(POOL_FEE) };
    let pool = harness.devnet.rpc().call_contract(UNISWAP_FACTORY, &pool_call).await.unwrap();
    let arguments = (ENTRY_POINT_V08, harness.session_key.address(), pool, USDC);
    let account = harness.deploy_contract("out/GasBaselines.sol/MinimalSwapAccount.json", arguments).await;
    harness.fund_account(account, ENTRY_POINT_V08, &[USDC, WETH]).await;
    let swap_call = swapBaseCall { amount: I256::from_raw(USDC_ORDER_AMOUNT.into()) };
    harness.measure_median_gas(account, ENTRY_POINT_V08, |_| swap_call.abi_encode().into()).await
}

/// ERC-4337's reference account, behind the proxy that its factory deploys.
pub struct SimpleAccountBaseline<'a> {
    harness: &'a GasHarness,
    address: Address,
}

/// The gas of the two operations on a lending market.
pub struct LendingGas {
    pub supply: u64,
    pub withdraw: u64,
}

impl<'a> SimpleAccountBaseline<'a> {
    pub async fn new(harness: &'a GasHarness) -> Self {
        let implementation = harness.deploy_contract(SIMPLE_ACCOUNT_ARTIFACT, (ENTRY_POINT_V08,)).await;
        let initialize_data = Bytes::from(initializeCall { owner: harness.session_key.address() }.abi_encode());
        let address = harness.deploy_contract(PROXY_ARTIFACT, (implementation, initialize_data)).await;
        harness.fund_account(address, ENTRY_POINT_V08, &[USDC, WETH]).await;
        Self { harness, address }
    }

    /// Measures the standard swap through Uniswap's router.
    pub async fn measure_swap_gas(&self) -> u64 {
        let router = self.harness.deploy_contract(ROUTER_ARTIFACT, (UNISWAP_FACTORY, WETH)).await;
        self.approve_spender(router).await;
        let params = ExactInputSingleParams {
            tokenIn: USDC,
            tokenOut: WETH,
            fee: U24::from(POOL_FEE),
            recipient: self.address,
            deadline: U256::from(u32::MAX),
            amountIn: USDC_ORDER_AMOUNT.into(),
            ..ExactInputSingleParams::default()
        };
        self.measure_median_gas(router, exactInputSingleCall { params }).await
    }

    /// Measures the Aave pool if `kind` is [`AssetKind::Aave`], and otherwise the vault.
    pub async fn measure_lending_gas(&self, kind: AssetKind) -> LendingGas {
        let account = self.address;
        let amount = U256::from(USDC_ORDER_AMOUNT.0);
        if kind == AssetKind::Aave {
            self.approve_spender(AAVE_POOL).await;
            let supply_call = supplyCall { asset: USDC, amount, onBehalfOf: account, referralCode: 0 };
            let withdraw_call = withdrawCall { asset: USDC, amount: amount / U256::from(2), to: account };
            return LendingGas {
                supply: self.measure_median_gas(AAVE_POOL, supply_call).await,
                withdraw: self.measure_median_gas(AAVE_POOL, withdraw_call).await,
            };
        }
        self.approve_spender(VAULT).await;
        let supply = self.measure_median_gas(VAULT, depositCall { assets: amount, receiver: account }).await;
        let shares = fetch_token_balance(self.harness.devnet.rpc(), VAULT, account).await.mul_div(1, 10).into();
        let withdraw = self.measure_median_gas(VAULT, redeemCall { shares, receiver: account, owner: account }).await;
        LendingGas { supply, withdraw }
    }

    async fn approve_spender(&self, spender: Address) {
        let call_data = encode_execute_call(USDC, &approveCall { spender, amount: U256::MAX });
        self.harness.execute_operation(self.address, ENTRY_POINT_V08, call_data).await;
    }

    async fn measure_median_gas(&self, target: Address, call: impl SolCall) -> u64 {
        self.harness.measure_median_gas(self.address, ENTRY_POINT_V08, |_| encode_execute_call(target, &call)).await
    }
}

fn encode_execute_call(target: Address, call: &impl SolCall) -> Bytes {
    executeCall { target, value: U256::ZERO, data: call.abi_encode().into() }.abi_encode().into()
}
