//! Bindings for the contract calls that deploy and control the simulated market.

alloy::sol! {
    // The contracts in contracts/devnet.
    function mint(address to, uint256 amount);
    function approve(address spender, uint256 amount);
    function publish(int192 answer, uint64 age);
    function initialisePool();
    function setPrice(int192 price);
    function setPoolPrice(int192 price);
    function setFeed(address feed, int192 price);
    function stopFeed(address feed, uint64 age);
    function setDepth(uint128 usdcReserve);
    function setBaseFee(uint64 fee);
    function performUpkeep();
    function checkUpkeep() returns (bool isDue, uint64 fee);
    function mintAndSupply(address token, uint256 amount, address onBehalfOf);
    function setUtilisation(uint256 utilisationBps);
    function callConfigurator(address configurator, bytes data);
    function deposit(uint256 assets, address receiver);

    // Aave's PoolAddressesProvider, ACLManager and PoolConfigurator.
    function setACLAdmin(address admin);
    function setACLManager(address manager);
    function setPriceOracle(address oracle);
    function setPoolImpl(address implementation);
    function setPoolConfiguratorImpl(address implementation);
    function addPoolAdmin(address admin);
    function initReserves(InitReserveInput[] reserves);
    function configureReserveAsCollateral(address asset, uint256 ltv, uint256 threshold, uint256 bonus);
    function setReserveBorrowing(address asset, bool enabled);
    function setReservePause(address asset, bool paused);
    function setReserveFreeze(address asset, bool frozen);
    function setSupplyCap(address asset, uint256 cap);

    #[derive(Default)]
    struct InitReserveInput {
        address aTokenImpl;
        address stableDebtTokenImpl;
        address variableDebtTokenImpl;
        uint8 decimals;
        address interestRateStrategy;
        address asset;
        address treasury;
        address incentivesController;
        string aTokenName;
        string aTokenSymbol;
        string variableDebtTokenName;
        string variableDebtTokenSymbol;
        string stableDebtTokenName;
        string stableDebtTokenSymbol;
        bytes params;
    }
}
