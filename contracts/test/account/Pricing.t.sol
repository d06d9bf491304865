// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Asset, Grant, HaltReason, IBelayAccount} from "../../src/IBelay.sol";
import {NonStandardToken} from "../support/AdversarialMocks.sol";
import {MockVenueFixture} from "../support/MockVenueFixture.sol";
import {MockPriceFeed} from "../support/Mocks.sol";

/// @notice Tests feed validation, the sequencer check, decimal scaling and rounding.
contract PricingTest is MockVenueFixture {
    function setUp() public override {
        super.setUp();
        setBalances(9000e6, 1000e6);
    }

    function test_RevertWhen_PriceExceedsFeedMaxAge() public {
        publishAnswer(wethFeed, 2500e8, 2 hours);
        _assertWethUnpriced(encodeError(IBelayAccount.PriceStale.selector, WETH, 2 hours, 65 minutes));
        publishAnswer(wethFeed, 2500e8, 65 minutes + 1);
        _assertWethUnpriced(encodeError(IBelayAccount.PriceStale.selector, WETH, 65 minutes + 1, 65 minutes));
        publishAnswer(wethFeed, 2500e8, 65 minutes);
        publishAnswer(usdcFeed, 1e8, 20 hours);
        assertTradeSucceeds(buildBuyOrder(1e6));
        publishAnswer(usdcFeed, 1e8, 25 hours + 1);
        _assertWethUnpriced(encodeError(IBelayAccount.PriceStale.selector, USDC, 25 hours + 1, 25 hours));
    }

    function test_RevertWhen_PriceIsOutOfRangeOrFutureDated() public {
        int128[3] memory answers = [int128(0), -2500e8, 2 ** 96];
        for (uint256 assetIndex; assetIndex < 2; ++assetIndex) {
            MockPriceFeed feed = assetIndex == USDC ? usdcFeed : wethFeed;
            for (uint256 i; i < answers.length; ++i) {
                publishAnswer(feed, answers[i], 0);
                _assertWethUnpriced(encodeError(IBelayAccount.PriceUnusable.selector, assetIndex));
            }
            advanceTime(1);
            rewind(1);
            publishAnswer(assetIndex == USDC ? wethFeed : usdcFeed, 1e8, 0);
            _assertWethUnpriced(encodeError(IBelayAccount.PriceUnusable.selector, assetIndex));
            advanceTime(0);
        }
    }

    function test_RevertWhen_FeedRevertsOrReturnsTruncatedData() public {
        bytes memory roundData = abi.encode(1, 2500e8, block.timestamp, block.timestamp);
        vm.mockCall(address(wethFeed), bytes(""), roundData);
        _assertWethUnpriced(encodeError(IBelayAccount.PriceUnusable.selector, WETH));
        vm.mockCallRevert(address(wethFeed), bytes(""), bytes.concat(roundData, abi.encode(1)));
        _assertWethUnpriced(encodeError(IBelayAccount.PriceUnusable.selector, WETH));
    }

    function test_BaseDepeg_IncreasesTokenValues() public {
        publishAnswer(usdcFeed, 0.8e8, 0);
        assertEquity(9000e6 + 1250e6);
    }

    function test_UnpricedDust_DoesNotBlockRiskHaltOrExits() public {
        Asset memory unpricedAsset = deployMockAsset(18, 8, 0);
        authoriseGrant(appendAsset(buildDefaultGrant(), unpricedAsset));
        setBalances(4000e6, 1000e6);
        NonStandardToken(unpricedAsset.token).mint(address(account), 1);
        account.latch();
        assertHaltReason(HaltReason.RiskThreshold);

        NonStandardToken(unpricedAsset.token).mint(address(account), 1e12 - 1);
        account.latch();
        NonStandardToken(unpricedAsset.token).mint(address(account), 1);
        assertLatchReverts(encodeError(IBelayAccount.PriceUnusable.selector, EXTRA_ASSET));
        assertTradeSucceeds(buildSellOrder(1000e6));
    }

    function test_UnpricedPosition_IsExcludedFromCaps() public {
        (, MockPriceFeed feed) = grantMockStablecoin(50_000e6);
        publishAnswer(feed, 1e8, 2 hours);
        assertTradeReverts(buildBuyOrder(2001e6), encodeError(IBelayAccount.OrderCapExceeded.selector, 2001e6, 2000e6));
    }

    function test_RevertWhen_BalanceIsUnreadableOrExceedsMaximum() public {
        bytes memory revertData = abi.encodeWithSelector(IBelayAccount.BalanceUnreadable.selector, weth);
        weth.mint(address(account), type(uint112).max - 1000e6 * WEI_PER_USDC_UNIT);
        assertTradeSucceeds(buildSellOrder(1));
        weth.mint(address(account), WEI_PER_USDC_UNIT + 1);
        _assertWethUnpriced(revertData);
        vm.mockCallRevert(address(weth), abi.encodeCall(weth.balanceOf, (address(account))), "");
        _assertWethUnpriced(revertData);
    }

    function test_Equity_IsIndependentOfTokenAndFeedDecimals() public {
        uint8[3] memory decimals = [6, 8, 18];
        for (uint256 i; i < 12; ++i) {
            Grant memory grant = buildDefaultGrant();
            grant.assets[USDC].feed = (i % 2 == 0 ? deployMockAsset(6, 8, 1e8) : deployMockAsset(6, 18, 1e18)).feed;
            grant.assets[WETH] =
                i < 6 ? deployMockAsset(decimals[i % 3], 8, 2500e8) : deployMockAsset(decimals[i % 3], 18, 2500e18);
            NonStandardToken(grant.assets[WETH].token).mint(address(account), 3 * 10 ** decimals[i % 3]);
            authoriseGrant(grant);
            assertEquity(9000e6 + 7500e6);
        }
    }

    function test_RevertWhen_RateExceedsMaximum() public {
        Grant memory grant = buildDefaultGrant();
        grant.assets[WETH] = deployMockAsset(24, 18, 1e18);
        NonStandardToken(grant.assets[WETH].token).mint(address(account), 1e24);
        authoriseGrant(grant);
        assertEquity(9001e6);
        publishAnswer(usdcFeed, 2e8, 0);
        assertLatchReverts(encodeError(IBelayAccount.PriceUnusable.selector, WETH));
        assertEquity(9000e6);

        (grant.assets[USDC], grant.assets[WETH]) = (grant.assets[WETH], grant.assets[USDC]);
        authoriseGrant(grant);
        assertLatchReverts(encodeError(IBelayAccount.PriceUnusable.selector, 1));
    }

    function test_Valuation_RoundsInputUpAndOutputDown() public {
        assertTradeSucceeds(buildMockOrder(WETH, USDC, 1000 * WEI_PER_USDC_UNIT + 1, 1000));
        assertEq(getState().loss, 1);
        assertTradeSucceeds(buildMockOrder(USDC, WETH, 1000, 1000 * WEI_PER_USDC_UNIT - 1));
        assertEq(getState().loss, 2);
    }

    function test_DustTrade_IsSubjectToToleranceAndTurnover() public {
        grantMockStablecoin(0);
        assertTradeReverts(
            buildMockOrder(USDC, WETH, 1, WEI_PER_USDC_UNIT - 1),
            encodeError(IBelayAccount.ToleranceExceeded.selector, 1, 0)
        );
        assertTradeSucceeds(buildMockOrder(WETH, EXTRA_ASSET, 1, 1));
        assertEq(getState().turnover, 1);
    }

    function test_SequencerOutage_BlocksTradesButNotWithdrawals() public {
        publishAnswer(sequencer, 1, 2 hours);
        _assertSequencerCheckReverts(encodeError(IBelayAccount.SequencerDown.selector));
        publishAnswer(sequencer, 0, 10 minutes);
        _assertSequencerCheckReverts(encodeError(IBelayAccount.SequencerInGrace.selector, 10 minutes, 1 hours));
        publishAnswer(sequencer, 0, 1 hours);
        _assertSequencerCheckReverts(encodeError(IBelayAccount.SequencerInGrace.selector, 1 hours, 1 hours));
        sequencer.setAnswer(0, 0);
        _assertSequencerCheckReverts(encodeError(IBelayAccount.SequencerDown.selector));
        sequencer.setAnswer(0, type(uint64).max);
        _assertSequencerCheckReverts(encodeError(IBelayAccount.SequencerDown.selector));
        assertEq(usdc.balanceOf(owner), 5);

        publishAnswer(sequencer, 0, 1 hours + 1);
        assertTradeSucceeds(buildBuyOrder(1e6));
    }

    function test_Trade_SucceedsWithoutSequencerFeed() public {
        Grant memory grant = buildDefaultGrant();
        grant.sequencer = address(0);
        authoriseGrant(grant);
        assertTradeSucceeds(buildBuyOrder(1e6));
    }

    function _assertWethUnpriced(bytes memory revertData) private {
        assertTradeReverts(buildBuyOrder(1e6), revertData);
        assertTradeReverts(buildSellOrder(1e6), revertData);
        assertLatchReverts(revertData);
        assertEquity(usdc.balanceOf(address(account)));
    }

    function _assertSequencerCheckReverts(bytes memory revertData) private {
        assertTradeReverts(buildBuyOrder(1e6), revertData);
        assertTradeReverts(buildSellOrder(1e6), revertData);
        assertLatchReverts(revertData);
        vm.startPrank(owner);
        vm.expectRevert(revertData);
        account.resume();
        account.withdraw(address(usdc), 1, owner, buildUnitRatio());
        vm.stopPrank();
    }
}
