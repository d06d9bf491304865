// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {SafeCastLib} from "solady/utils/SafeCastLib.sol";
import {MockERC20} from "../../devnet/MockERC20.sol";
import {Asset, AssetKind, Grant, Marks, Trade} from "../../src/IBelay.sol";
import {AaveFixture} from "../support/AaveFixture.sol";
import {AccountFixture} from "../support/AccountFixture.sol";
import {AdjustableVault} from "../support/AdjustableVault.sol";
import {MockPriceFeed} from "../support/Mocks.sol";
import {LossBoundModel} from "./LossBoundModel.sol";
import {PoolManipulator} from "./PoolManipulator.sol";

/// @notice Fixture with constant market prices and an attacker who controls the session key, the bundler and a set of
/// pools. The attacker can also move feeds and the vault's share price within the deviations that the loss bound
/// assumes.
/// @dev Prices are in USDC units per 1e30 token units.
abstract contract AttackFixture is AccountFixture {
    uint256 internal constant WBTC = 2;
    uint256 internal constant VAULT = 3;
    uint256 internal constant AAVE = 4;
    uint256 internal constant INVENTORY_VALUE = 1e16;
    /// @dev Maximum deviation of each oracle price, in basis points. For the vault it equals `band`.
    uint256[5] private MAX_DEVIATION_BPS = [25, 50, 100, 50, 0];
    uint256[3] private USD_PRICES = [1, 2500, 50_000];
    uint256[3] private TOKEN_SCALES = [1e6, 1e18, 1e8];
    uint256[5] private TOLERANCE_BPS = [30, 100, 200, 10, 10];

    MockERC20[5] internal tokens;
    MockPriceFeed[3] internal feeds;
    AdjustableVault internal vault;
    AaveFixture internal aave;
    PoolManipulator internal poolManipulator;
    LossBoundModel private model;

    /// @dev Number of leading elements of `tokens` that the grant includes.
    uint256 internal assetCount;
    bool internal hasFeedLag;

    function setUp() public virtual override {
        super.setUp();
        MockERC20 wbtc = new MockERC20("Wrapped Bitcoin", "WBTC", 8);
        vault = AdjustableVault(deployCode("AdjustableVault.sol:AdjustableVault", abi.encode(usdc)));
        aave = AaveFixture(deployCode("AaveFixture.sol:AaveFixture"));
        aave.deployMarket(usdc, weth);
        tokens = [usdc, weth, wbtc, MockERC20(address(vault)), aave.aToken()];
        feeds = [usdcFeed, wethFeed, new MockPriceFeed(8, 50_000e8)];
        poolManipulator = PoolManipulator(deployCode("PoolManipulator.sol:PoolManipulator", abi.encode(uniswap)));
        model = LossBoundModel(deployCode("LossBoundModel.sol:LossBoundModel"));
        usdc.approve(address(vault), type(uint256).max);
        for (uint256 assetIndex; assetIndex < tokens.length; ++assetIndex) {
            mintAssetValue(assetIndex, INVENTORY_VALUE, address(poolManipulator));
        }
        vm.prank(owner);
        account.withdraw(address(usdc), type(uint256).max, owner, buildUnitRatio());
    }

    /// @dev Authorises the default limits scaled to `equity`. The risk threshold is 0, so that it never stops the
    /// attack.
    function startSession(uint256 equity, uint256 unsignedCap, uint256 duration) internal {
        Grant memory grant = buildDefaultGrant();
        grant.sizedFor = equity;
        grant.turnoverCap = equity;
        grant.lossBudget = equity / 100;
        grant.unsignedCap = unsignedCap;
        grant.expiry = vm.getBlockTimestamp() + duration;
        grant.assets = new Asset[](assetCount);
        for (uint256 assetIndex; assetIndex < assetCount; ++assetIndex) {
            address feed = assetIndex < VAULT ? address(feeds[assetIndex]) : address(0);
            grant.assets[assetIndex] =
                buildSpotAsset(address(tokens[assetIndex]), feed, 65 minutes, TOLERANCE_BPS[assetIndex]);
            if (assetIndex == VAULT) {
                grant.assets[assetIndex].kind = AssetKind.Vault;
                grant.assets[assetIndex].band = MAX_DEVIATION_BPS[assetIndex];
            }
            if (assetIndex == AAVE) grant.assets[assetIndex].kind = AssetKind.Aave;
        }
        vm.prank(owner);
        account.authorise(grant, Marks({capital: equity, goal: 0, riskThreshold: 0}));
    }

    /// @dev Mints to `to` an amount of asset `assetIndex` whose market value is `value` USDC units.
    function mintAssetValue(uint256 assetIndex, uint256 value, address to) internal {
        if (assetIndex == AAVE) return aave.mintAndSupply(usdc, value, to);
        if (assetIndex != VAULT) return tokens[assetIndex].mint(to, value * 1e30 / getMarketPrice(assetIndex));
        usdc.mint(address(this), value);
        vault.deposit(value, to);
    }

    /// @param rangeOffset Offset in the deviation range: 0 is the minimum price, 100 the market price, 200 the maximum.
    function setOracleDeviation(uint256 assetIndex, uint256 rangeOffset) internal {
        uint256 maxDeviation = hasFeedLag || assetIndex == VAULT ? MAX_DEVIATION_BPS[assetIndex] : 0;
        uint256 multiplierBps = 10_000 - maxDeviation + maxDeviation * rangeOffset / 100;
        if (assetIndex == VAULT) vault.setAssetMultiplier(multiplierBps);
        if (assetIndex < VAULT) {
            feeds[assetIndex].setAnswer(
                SafeCastLib.toInt128(USD_PRICES[assetIndex] * 1e4 * multiplierBps),
                SafeCastLib.toUint64(vm.getBlockTimestamp())
            );
        }
    }

    /// @dev Sets the oracle price of `assetIn` to its minimum, and all other prices to their maximum.
    function setAdversePrices(uint256 assetIn) internal {
        for (uint256 assetIndex; assetIndex < assetCount; ++assetIndex) {
            setOracleDeviation(assetIndex, assetIndex == assetIn ? 0 : 200);
        }
    }

    /// @dev Moves the attacker's pool and returns an order routed through it.
    /// @param toleranceUsage Shortfall of the order, in thousandths of the pair's tolerance.
    function prepareManipulatedOrder(uint256 assetIn, uint256 assetOut, uint256 amount, uint256 toleranceUsage)
        internal
        returns (Trade memory trade)
    {
        uint256 tolerance =
            TOLERANCE_BPS[assetIn] > TOLERANCE_BPS[assetOut] ? TOLERANCE_BPS[assetIn] : TOLERANCE_BPS[assetOut];
        uint256 priceIn = getOraclePrice(assetIn) * (1e7 - tolerance * toleranceUsage) / 1e7;
        poolManipulator.setEffectivePrice(
            address(tokens[assetIn]), priceIn, address(tokens[assetOut]), getOraclePrice(assetOut)
        );
        trade = buildOrder(assetIn, assetOut, amount);
        trade.route = poolManipulator.FEE();
    }

    function getMarketPrice(uint256 assetIndex) internal view returns (uint256) {
        if (assetIndex == AAVE) return 1e30;
        if (assetIndex == VAULT) return usdc.balanceOf(address(vault)) * 1e30 / vault.totalSupply();
        return USD_PRICES[assetIndex] * 1e36 / TOKEN_SCALES[assetIndex];
    }

    function getOraclePrice(uint256 assetIndex) internal view returns (uint256) {
        if (assetIndex == USDC || assetIndex == AAVE) return 1e30;
        if (assetIndex == VAULT) return vault.convertToAssets(1e18) * 1e12;
        return _readFeedAnswer(assetIndex) * 1e36 / (_readFeedAnswer(USDC) * TOKEN_SCALES[assetIndex]);
    }

    function getBalance(uint256 assetIndex) internal view returns (uint256) {
        return tokens[assetIndex].balanceOf(address(account));
    }

    /// @dev Returns the value of the account's balances at market prices, in USDC units.
    function computeMarketEquity() internal view returns (uint256 total) {
        for (uint256 assetIndex; assetIndex < assetCount; ++assetIndex) {
            total += getBalance(assetIndex) * getMarketPrice(assetIndex);
        }
        return total / 1e30;
    }

    /// @dev Returns the loss bound that `belay status` would report for the current state.
    function computeCurrentBound() internal view returns (uint256 maxLoss, uint256 lossRateBps) {
        uint256[] memory values = new uint256[](assetCount);
        uint256[] memory lagsBps = new uint256[](assetCount);
        for (uint256 assetIndex; assetIndex < assetCount; ++assetIndex) {
            values[assetIndex] = getBalance(assetIndex) * getOraclePrice(assetIndex) / 1e30;
            lagsBps[assetIndex] = hasFeedLag ? MAX_DEVIATION_BPS[assetIndex] : 0;
        }
        return model.computeLossBound(account, values, lagsBps);
    }

    function _readFeedAnswer(uint256 assetIndex) private view returns (uint256) {
        (, int256 answer,,,) = feeds[assetIndex].latestRoundData();
        return SafeCastLib.toUint256(answer);
    }
}
