// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {CommonBase} from "forge-std/Base.sol";
import {ILendingPool} from "../../devnet/ILendingPool.sol";
import {MockERC20} from "../../devnet/MockERC20.sol";

/// @dev Setup functions of Aave's addresses provider, ACL manager and pool configurator.
interface IAaveAdmin {
    struct InitReserveInput {
        address aTokenCode;
        address stableDebtCode;
        address variableDebtCode;
        uint8 decimals;
        address rateStrategy;
        address asset;
        address treasury;
        address incentives;
        string aTokenName;
        string aTokenSymbol;
        string variableDebtName;
        string variableDebtSymbol;
        string stableDebtName;
        string stableDebtSymbol;
        bytes params;
    }

    // forge-lint: disable-next-line(mixed-case-function)
    function setACLAdmin(address admin) external;
    // forge-lint: disable-next-line(mixed-case-function)
    function setACLManager(address manager) external;
    function addPoolAdmin(address admin) external;
    function setPriceOracle(address oracle) external;
    function setPoolImpl(address code) external;
    function setPoolConfiguratorImpl(address code) external;
    function getPool() external view returns (ILendingPool);
    function getPoolConfigurator() external view returns (IAaveAdmin);
    function initReserves(InitReserveInput[] calldata reserves) external;
    function configureReserveAsCollateral(address asset, uint256 ltv, uint256 threshold, uint256 bonus) external;
    function setReserveBorrowing(address asset, bool enabled) external;
    function setReservePause(address asset, bool paused) external;
}

/// @notice Deploys an Aave V3 pool from the published artifacts, and acts as its admin, price oracle and borrower.
contract AaveFixture is CommonBase {
    string private constant ARTIFACT_DIRECTORY = "node_modules/@aave/core-v3/artifacts/contracts/protocol/";
    uint256 private constant RAY_PERCENT = 1e25;
    uint256 private constant VARIABLE_RATE_MODE = 2;

    ILendingPool public pool;
    MockERC20 public aToken;
    IAaveAdmin private configurator;
    MockERC20 private usdc;
    string[] private placeholders;
    string[] private libraries;

    function deployMarket(MockERC20 usdc_, MockERC20 collateral) external {
        usdc = usdc_;
        // Sorted so that each library follows its link dependencies.
        string[8] memory names =
            ["Borrow", "Bridge", "Configurator", "EMode", "FlashLoan", "Liquidation", "Pool", "Supply"];
        for (uint256 i; i < names.length; ++i) {
            _deployLibrary(string.concat(names[i], "Logic"));
        }

        IAaveAdmin provider =
            IAaveAdmin(this.deployArtifact("configuration", "PoolAddressesProvider", abi.encode("", this)));
        provider.setACLAdmin(address(this));
        address manager = this.deployArtifact("configuration", "ACLManager", abi.encode(provider));
        provider.setACLManager(manager);
        IAaveAdmin(manager).addPoolAdmin(address(this));
        provider.setPriceOracle(address(this));
        provider.setPoolImpl(this.deployArtifact("pool", "Pool", abi.encode(provider)));
        provider.setPoolConfiguratorImpl(this.deployArtifact("pool", "PoolConfigurator", ""));
        pool = provider.getPool();
        configurator = provider.getPoolConfigurator();

        uint256[9] memory rateParameters = [90 * RAY_PERCENT, 0, 7 * RAY_PERCENT, 60 * RAY_PERCENT, 0, 0, 0, 0, 0];
        address rateStrategy =
            this.deployArtifact("pool", "DefaultReserveInterestRateStrategy", abi.encode(provider, rateParameters));
        _initReserve(usdc, rateStrategy);
        _initReserve(collateral, rateStrategy);
        configurator.configureReserveAsCollateral(address(collateral), 8000, 8250, 10_500);
        configurator.setReserveBorrowing(address(usdc), true);
        aToken = pool.getReserveData(address(usdc)).aToken;
        mintAndSupply(collateral, 1e32, address(this));
    }

    function mintAndSupply(MockERC20 token, uint256 amount, address to) public {
        token.mint(address(this), amount);
        pool.supply(address(token), amount, to, 0);
    }

    /// @notice Borrows or repays until the reserve's USDC balance equals `liquidity`.
    function setAvailableLiquidity(uint256 liquidity) external {
        uint256 currentLiquidity = usdc.balanceOf(address(aToken));
        if (currentLiquidity > liquidity) {
            pool.borrow(address(usdc), currentLiquidity - liquidity, VARIABLE_RATE_MODE, 0, address(this));
        }
        if (currentLiquidity < liquidity) {
            pool.repay(address(usdc), liquidity - currentLiquidity, VARIABLE_RATE_MODE, address(this));
        }
    }

    function pauseReserve() external {
        configurator.setReservePause(address(usdc), true);
    }

    function getAssetPrice(address) external pure returns (uint256) {
        return 1e8;
    }

    /// @dev External, so that each artifact is linked in a new call frame with empty memory.
    function deployArtifact(string calldata directory, string calldata name, bytes calldata args)
        external
        returns (address deployed)
    {
        string memory path = string.concat(ARTIFACT_DIRECTORY, directory, "/", name, ".sol/", name, ".json");
        // forge-lint: disable-next-line(unsafe-cheatcode)
        string memory hexCode = vm.parseJsonString(vm.readFile(path), ".bytecode");
        for (uint256 i; i < libraries.length; ++i) {
            hexCode = vm.replace(hexCode, placeholders[i], libraries[i]);
        }
        bytes memory code = bytes.concat(vm.parseBytes(hexCode), args);
        assembly {
            deployed := create(0, add(code, 32), mload(code))
        }
    }

    function _deployLibrary(string memory name) private {
        address deployed = this.deployArtifact("libraries/logic", name, "");
        bytes32 libraryHash = keccak256(abi.encodePacked("contracts/protocol/libraries/logic/", name, ".sol:", name));
        // forge-lint: disable-next-line(unsafe-typecast)
        placeholders.push(string.concat("__$", _encodeHex(abi.encodePacked(bytes17(libraryHash))), "$__"));
        libraries.push(_encodeHex(abi.encodePacked(deployed)));
    }

    function _initReserve(MockERC20 token, address rateStrategy) private {
        IAaveAdmin.InitReserveInput[] memory reserves = new IAaveAdmin.InitReserveInput[](1);
        reserves[0].aTokenCode = this.deployArtifact("tokenization", "AToken", abi.encode(pool));
        reserves[0].stableDebtCode = this.deployArtifact("tokenization", "StableDebtToken", abi.encode(pool));
        reserves[0].variableDebtCode = this.deployArtifact("tokenization", "VariableDebtToken", abi.encode(pool));
        reserves[0].decimals = token.decimals();
        reserves[0].rateStrategy = rateStrategy;
        reserves[0].asset = address(token);
        configurator.initReserves(reserves);
        token.approve(address(pool), type(uint256).max);
    }

    function _encodeHex(bytes memory data) private pure returns (string memory) {
        return vm.replace(vm.toString(data), "0x", "");
    }
}
