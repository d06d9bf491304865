// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Grant, HaltReason, IBelayAccount, State, Trade} from "../../src/IBelay.sol";
import {MockVenueFixture} from "../support/MockVenueFixture.sol";

/// @notice Tests each limit at its boundary value and 1 unit beyond it.
contract LimitsTest is MockVenueFixture {
    function test_RevertWhen_AssetOrVenueIndexIsInvalid() public {
        assertTradeReverts(buildOrder(WETH, WETH, 1), encodeError(IBelayAccount.NotAllowed.selector, WETH, WETH, 0));
        assertTradeReverts(buildOrder(2, USDC, 1), encodeError(IBelayAccount.NotAllowed.selector, 2, USDC, 0));
        assertTradeReverts(buildOrder(USDC, 2, 1), encodeError(IBelayAccount.NotAllowed.selector, USDC, 2, 0));
        Trade memory trade = buildBuyOrder(1e6);
        trade.venue = 3;
        assertTradeReverts(trade, encodeError(IBelayAccount.NotAllowed.selector, USDC, WETH, 3));
    }

    function test_Trade_EmitsDecisionAndAmounts() public {
        Trade memory trade = buildBuyOrder(5e6);
        vm.expectEmit(address(account));
        emit IBelayAccount.Traded(trade.decision, 0, 5e6, 5e6 * WEI_PER_USDC_UNIT);
        vm.prank(address(entryPoint));
        account.trade(trade);
    }

    function test_Tolerance_UsesPairMaximumInBothDirections() public {
        assertTradeReverts(
            buildMockOrder(USDC, WETH, 1000e6, 990e6 * WEI_PER_USDC_UNIT - 1),
            encodeError(IBelayAccount.ToleranceExceeded.selector, 10e6 + 1, 10e6)
        );
        assertTradeSucceeds(buildMockOrder(USDC, WETH, 1000e6, 990e6 * WEI_PER_USDC_UNIT));
        assertTradeReverts(
            buildMockOrder(WETH, USDC, 100e6 * WEI_PER_USDC_UNIT, 99e6 - 1),
            encodeError(IBelayAccount.ToleranceExceeded.selector, 1e6 + 1, 1e6)
        );
        assertTradeSucceeds(buildMockOrder(WETH, USDC, 100e6 * WEI_PER_USDC_UNIT, 99e6));
        assertEq(getState().loss, 11e6);
    }

    function test_RevertWhen_OrderExceedsCap() public {
        assertTradeReverts(
            buildBuyOrder(2000e6 + 1), encodeError(IBelayAccount.OrderCapExceeded.selector, 2000e6 + 1, 2000e6)
        );
        assertTradeSucceeds(buildBuyOrder(2000e6));
        grantMockStablecoin(5000e6);
        assertTradeReverts(
            buildBuyOrder(3000e6 + 1), encodeError(IBelayAccount.OrderCapExceeded.selector, 3000e6 + 1, 3000e6)
        );
        assertTradeSucceeds(buildBuyOrder(3000e6));
    }

    function test_RevertWhen_PostTradePositionExceedsConcentrationCap() public {
        setBalances(3000e6, 5000e6);
        grantMockStablecoin(2000e6);
        assertTradeReverts(
            buildBuyOrder(1000e6 + 1), encodeError(IBelayAccount.ConcentrationExceeded.selector, 6000e6 + 1, 6000e6)
        );
        assertTradeSucceeds(buildBuyOrder(1000e6));
    }

    function test_NonBaseSwap_IsSubjectToOrderCapAndTurnover() public {
        setBalances(7000e6, 3000e6);
        grantMockStablecoin(0);
        uint256 amountAboveCap = 2000e6 + 1;
        assertTradeReverts(
            buildMockOrder(WETH, EXTRA_ASSET, amountAboveCap * WEI_PER_USDC_UNIT, amountAboveCap),
            encodeError(IBelayAccount.OrderCapExceeded.selector, amountAboveCap, 2000e6)
        );
        assertTradeSucceeds(buildMockOrder(WETH, EXTRA_ASSET, 2000e6 * WEI_PER_USDC_UNIT, 2000e6));
        assertEq(getState().turnover, 2000e6);
    }

    function test_Turnover_ResetsEvery24HoursButNotOnExit() public {
        advanceTime(5 hours);
        Grant memory grant = buildDefaultGrant();
        grant.turnoverCap = 1000e6;
        grant.unsignedCap = 1000e6;
        grant.expiry = grant.expiry + 2 days;
        authoriseGrant(grant);
        for (uint256 day; day < 2; ++day) {
            assertTradeReverts(
                buildBuyOrder(1000e6 + 1), encodeError(IBelayAccount.TurnoverExceeded.selector, 1000e6 + 1, 1000e6)
            );
            assertTradeSucceeds(buildBuyOrder(1000e6));
            assertTradeSucceeds(buildSellOrder(1000e6));
            advanceTime(24 hours - 1);
            assertTradeReverts(buildBuyOrder(1), encodeError(IBelayAccount.TurnoverExceeded.selector, 1, 0));
            advanceTime(1);
        }
    }

    function test_RevertWhen_UnsignedTurnoverExceedsCap() public {
        for (uint256 i; i < 4; ++i) {
            assertTradeSucceeds(buildBuyOrder(1900e6));
            assertTradeSucceeds(buildSellOrder(1900e6));
        }
        assertTradeReverts(
            buildBuyOrder(400e6 + 1), encodeError(IBelayAccount.ApprovalNeeded.selector, 400e6 + 1, 400e6)
        );
        assertTradeSucceeds(buildBuyOrder(400e6));
    }

    function test_CumulativeShortfall_TriggersLossBudgetHalt() public {
        for (uint256 i; i < 100; ++i) {
            (bool success,) = submitTrade(buildMockOrder(USDC, WETH, 100e6, 99.1e6 * WEI_PER_USDC_UNIT));
            if (success) assertTradeSucceeds(buildMockOrder(WETH, USDC, 99.1e6 * WEI_PER_USDC_UNIT, 98.2081e6));
        }
        assertHaltReason(HaltReason.LossBudget);
        assertEq(getState().trades, 112);
        assertEq(10_000e6 - usdc.balanceOf(address(account)), 56 * 1.7919e6);
    }

    function test_LossBudget_HaltsAtLimitAndIgnoresSurplus() public {
        setBalances(0, 20_000e6);
        assertTradeSucceeds(buildMockOrder(WETH, USDC, 10_000e6 * WEI_PER_USDC_UNIT, 9900e6 + 1));
        assertTradeSucceeds(buildMockOrder(WETH, USDC, 1000e6 * WEI_PER_USDC_UNIT, 2000e6));
        assertEq(getState().loss, 100e6 - 1);
        assertHaltReason(HaltReason.None);
        assertTradeSucceeds(buildMockOrder(USDC, WETH, 100, 99 * WEI_PER_USDC_UNIT));
        assertHaltReason(HaltReason.LossBudget);
        assertTradeReverts(
            buildBuyOrder(1), encodeError(IBelayAccount.ExitsOnly.selector, uint256(HaltReason.LossBudget))
        );

        vm.expectRevert(encodeError(IBelayAccount.LossBudgetSpent.selector, 100e6, 100e6));
        vm.prank(owner);
        account.resume();
    }

    function test_RevertWhen_BuyingWithZeroLossBudget() public {
        Grant memory grant = buildDefaultGrant();
        grant.lossBudget = 0;
        authoriseGrant(grant);
        assertTradeReverts(buildBuyOrder(1), encodeError(IBelayAccount.LossBudgetSpent.selector, 0, 0));
    }

    function test_Exit_IsExemptFromPurchaseLimits() public {
        Grant memory grant = buildDefaultGrant();
        grant.orderCap = 0;
        grant.turnoverCap = 0;
        grant.unsignedCap = 0;
        grant.lossBudget = 0;
        grant.assets[USDC].concentrationCap = 0;
        authoriseGrant(grant);
        setBalances(0, 5000e6);
        account.latch();
        assertTradeSucceeds(buildMockOrder(WETH, USDC, 5000e6 * WEI_PER_USDC_UNIT, 4950e6));
        assertHaltReason(HaltReason.RiskThreshold);
    }

    function test_Exit_SucceedsWhenLossCounterSaturates() public {
        weth.mint(address(account), 2 ** 110);
        publishAnswer(wethFeed, 1e20, 0);
        assertTradeSucceeds(buildMockOrder(WETH, USDC, 2 ** 110, 2 ** 110 - 2 ** 100));
        assertEq(getState().loss, type(uint96).max);
    }

    function test_RevertWhen_BuyingAtRiskThreshold() public {
        setBalances(8000e6, 0);
        assertTradeReverts(buildBuyOrder(1), encodeError(IBelayAccount.AtRiskThreshold.selector, 8000e6, 8000e6));
        setBalances(8000e6 + 1, 0);
        assertTradeSucceeds(buildBuyOrder(1));
    }

    function test_RiskHalt_IsPermissionlessAndResumeRequiresRecovery() public {
        setBalances(4000e6, 4000e6 + 1);
        assertLatchReverts(encodeError(IBelayAccount.AboveRiskThreshold.selector, 8000e6 + 1, 8000e6));
        setBalances(4000e6, 4000e6);
        vm.prank(thirdParty);
        account.latch();
        vm.expectRevert(encodeError(IBelayAccount.AtRiskThreshold.selector, 8000e6, 8000e6));
        vm.prank(owner);
        account.resume();

        setBalances(4000e6, 4000e6 + 1);
        assertTradeReverts(
            buildBuyOrder(1), encodeError(IBelayAccount.ExitsOnly.selector, uint256(HaltReason.RiskThreshold))
        );
        vm.prank(owner);
        account.resume();
        assertTradeSucceeds(buildBuyOrder(1));
    }

    function test_Resume_KeepsCountersAndNewGrantKeepsOnlyTradeNonce() public {
        assertTradeSucceeds(buildMockOrder(USDC, WETH, 1000e6, 995e6 * WEI_PER_USDC_UNIT));
        State memory expectedState;
        expectedState.grant = 2;
        expectedState.trades = 1;
        expectedState.marks = buildDefaultThresholds();
        vm.startPrank(owner);
        account.requireSignature();
        State memory stateBeforeHalt = getState();
        account.halt();
        account.resume();
        assertEq(abi.encode(getState()), abi.encode(stateBeforeHalt));
        assertEq(
            abi.encode(stateBeforeHalt.turnover, stateBeforeHalt.unsignedTurnover, stateBeforeHalt.loss),
            abi.encode(1000e6, 1000e6, 5e6)
        );

        account.halt();
        account.revoke();
        account.authorise(buildDefaultGrant(), buildDefaultThresholds());
        assertEq(abi.encode(getState()), abi.encode(expectedState));
    }
}
