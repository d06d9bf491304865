// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {SafeCastLib} from "solady/utils/SafeCastLib.sol";
import {Asset, Grant, HaltReason, IBelayAccount, Ratio, Trade} from "../../src/IBelay.sol";
import {AccountFixture} from "./AccountFixture.sol";
import {MockVenue, NonStandardToken} from "./AdversarialMocks.sol";
import {MockPriceFeed} from "./Mocks.sol";

/// @notice Adds a `MockVenue` with exact fill amounts, for boundary tests.
abstract contract MockVenueFixture is AccountFixture {
    uint256 internal constant EXTRA_ASSET = 2;
    uint256 internal constant LENDING_VENUE = 1;
    uint256 internal constant MOCK_VENUE = 2;
    /// @dev Wei of WETH that equal 1 USDC unit at the default price of 2,500.
    uint256 internal constant WEI_PER_USDC_UNIT = 4e8;
    uint256 internal constant MAX_UINT = type(uint256).max;

    address internal thirdParty = makeAddr("thirdParty");
    MockVenue internal mockVenue;

    function setUp() public virtual override {
        mockVenue = MockVenue(deployCode("AdversarialMocks.sol:MockVenue"));
        super.setUp();
    }

    function buildDefaultGrant() internal view virtual override returns (Grant memory grant) {
        grant = super.buildDefaultGrant();
        grant.venues = new address[](3);
        grant.venues[0] = uniswapVenue;
        grant.venues[LENDING_VENUE] = lendingVenue;
        grant.venues[MOCK_VENUE] = address(mockVenue);
    }

    function appendAsset(Grant memory grant, Asset memory asset) internal pure returns (Grant memory) {
        Asset[] memory assets = new Asset[](grant.assets.length + 1);
        for (uint256 assetIndex; assetIndex < assets.length; ++assetIndex) {
            assets[assetIndex] = assetIndex < grant.assets.length ? grant.assets[assetIndex] : asset;
        }
        grant.assets = assets;
        return grant;
    }

    /// @dev Deploys a token and a feed, and returns their `Asset` without granting it.
    function deployMockAsset(uint8 decimals, uint8 feedDecimals, int128 answer) internal returns (Asset memory) {
        address token = deployCode("AdversarialMocks.sol:NonStandardToken", abi.encode(decimals));
        return
            buildSpotAsset(token, deployCode("Mocks.sol:MockPriceFeed", abi.encode(feedDecimals, answer)), 1 hours, 100);
    }

    /// @dev Grants a token priced at 1 USD at index `EXTRA_ASSET`, and mints `amount` of it to the account.
    function grantMockStablecoin(uint256 amount) internal returns (NonStandardToken token, MockPriceFeed feed) {
        Asset memory asset = deployMockAsset(6, 8, 1e8);
        token = NonStandardToken(asset.token);
        feed = MockPriceFeed(asset.feed);
        token.mint(address(account), amount);
        authoriseGrant(appendAsset(buildDefaultGrant(), asset));
    }

    function buildMockOrder(uint256 assetIn, uint256 assetOut, uint256 amountIn, uint256 amountOut)
        internal
        returns (Trade memory trade)
    {
        mockVenue.setAmounts(amountIn, amountOut);
        trade = buildOrder(assetIn, assetOut, amountIn);
        trade.venue = MOCK_VENUE;
    }

    /// @dev Returns an order that buys WETH at the oracle price for `value` USDC units.
    function buildBuyOrder(uint256 value) internal returns (Trade memory) {
        return buildMockOrder(USDC, WETH, value, value * WEI_PER_USDC_UNIT);
    }

    /// @dev Returns an order that sells WETH at the oracle price for `value` USDC units.
    function buildSellOrder(uint256 value) internal returns (Trade memory) {
        return buildMockOrder(WETH, USDC, value * WEI_PER_USDC_UNIT, value);
    }

    /// @dev Overwrites the account's balances. `usdcBalance` and `wethValue` are both in USDC units.
    function setBalances(uint256 usdcBalance, uint256 wethValue) internal {
        deal(address(usdc), address(account), usdcBalance);
        deal(address(weth), address(account), wethValue * WEI_PER_USDC_UNIT);
    }

    function publishAnswer(MockPriceFeed feed, int128 answer, uint256 age) internal {
        feed.setAnswer(answer, SafeCastLib.toUint64(vm.getBlockTimestamp() - age));
    }

    /// @dev Advances `block.timestamp` by `duration` and republishes both default prices.
    function advanceTime(uint256 duration) internal {
        skip(duration);
        publishAnswer(usdcFeed, 1e8, 0);
        publishAnswer(wethFeed, 2500e8, 0);
    }

    function assertHaltReason(HaltReason reason) internal view {
        assertEq(uint256(getState().halt), uint256(reason));
    }

    function assertLatchReverts(bytes memory revertData) internal {
        vm.expectRevert(revertData);
        account.latch();
    }

    /// @dev Asserts `equity`, valuing unpriced assets at 0. Temporarily multiplies the risk threshold by 1000, so that
    /// `resume` reverts with the equity in `AtRiskThreshold`.
    function assertEquity(uint256 equity) internal {
        vm.startPrank(owner);
        account.fund(address(0), 0, Ratio({numerator: 1000, denominator: 1}));
        vm.expectRevert(encodeError(IBelayAccount.AtRiskThreshold.selector, equity, 8_000_000e6));
        account.resume();
        account.fund(address(0), 0, Ratio({numerator: 1, denominator: 1000}));
        vm.stopPrank();
    }

    function encodeUnauthorised(address caller) internal pure returns (bytes memory) {
        return abi.encodeWithSelector(IBelayAccount.Unauthorised.selector, caller);
    }

    function encodeError(bytes4 selector) internal pure returns (bytes memory) {
        return abi.encodeWithSelector(selector);
    }

    function encodeError(bytes4 selector, uint256 argument0) internal pure returns (bytes memory) {
        return abi.encodeWithSelector(selector, argument0);
    }

    function encodeError(bytes4 selector, uint256 argument0, uint256 argument1) internal pure returns (bytes memory) {
        return abi.encodeWithSelector(selector, argument0, argument1);
    }

    function encodeError(bytes4 selector, uint256 argument0, uint256 argument1, uint256 argument2)
        internal
        pure
        returns (bytes memory)
    {
        return abi.encodeWithSelector(selector, argument0, argument1, argument2);
    }
}
