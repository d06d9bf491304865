// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {PackedUserOperation} from "@account-abstraction/contracts/interfaces/IEntryPoint.sol";
import {Approval, Grant, HaltReason, IBelayAccount, Trade} from "../../src/IBelay.sol";
import {MockVenueFixture} from "../support/MockVenueFixture.sol";
import {SafeFixture} from "../support/SafeFixture.sol";

/// @notice Tests approval signatures under a grant whose `unsignedCap` is 0.
contract ApprovalTest is MockVenueFixture {
    function buildDefaultGrant() internal view override returns (Grant memory grant) {
        grant = super.buildDefaultGrant();
        grant.unsignedCap = 0;
    }

    function test_RevertWhen_ApprovalIsReused() public {
        Trade memory trade = buildBuyOrder(100e6);
        assertTradeReverts(trade, encodeError(IBelayAccount.ApprovalNeeded.selector, 100e6, 0));
        Approval memory approval = signApproval(trade);
        _assertExecutionResult(trade, approval, "");
        assertEq(abi.encode(getState().turnover, getState().unsignedTurnover), abi.encode(100e6, 0));
        ++trade.count;
        _assertExecutionResult(trade, approval, encodeError(IBelayAccount.ApprovalUsed.selector));
    }

    function test_RevertWhen_OrderExceedsApprovedAmounts() public {
        Trade memory trade = buildBuyOrder(100e6);
        trade.minGet = 99e6 * WEI_PER_USDC_UNIT;
        Approval memory approval = signApproval(trade);
        bytes memory expectedError =
            encodeError(IBelayAccount.OutsideApproval.selector, 100e6, 99e6 * WEI_PER_USDC_UNIT);
        ++trade.maxGive;
        _assertExecutionResult(trade, approval, expectedError);
        trade.maxGive = 100e6;
        trade.minGet = trade.minGet - 1;
        _assertExecutionResult(trade, approval, expectedError);
        trade = buildBuyOrder(100e6 - 1);
        trade.minGet = 99e6 * WEI_PER_USDC_UNIT + 1;
        _assertExecutionResult(trade, approval, "");
    }

    function test_Approval_ExpiryIsInclusive() public {
        Approval memory approval = signApproval(buildBuyOrder(100e6));
        advanceTime(6 hours + 1);
        _assertExecutionResult(
            buildBuyOrder(100e6), approval, encodeError(IBelayAccount.ApprovalExpired.selector, approval.expiry)
        );
        rewind(1);
        advanceTime(0);
        _assertExecutionResult(buildBuyOrder(100e6), approval, "");
    }

    function test_RevertWhen_SignedApprovalFieldChanges() public {
        grantMockStablecoin(1000e6);
        for (uint256 fieldIndex; fieldIndex < 8; ++fieldIndex) {
            Trade memory trade = buildBuyOrder(100e6);
            trade.minGet = 1;
            Approval memory approval = signApproval(trade);
            if (fieldIndex == 0) trade.give = EXTRA_ASSET;
            if (fieldIndex == 1) trade.get = EXTRA_ASSET;
            if (fieldIndex == 2) trade.venue = 0;
            if (fieldIndex == 3) trade.decision = 0;
            if (fieldIndex == 4) ++approval.maxAmountIn;
            if (fieldIndex == 5) --approval.minAmountOut;
            if (fieldIndex == 6) ++approval.expiry;
            if (fieldIndex == 7) vm.chainId(8453);
            _assertExecutionResult(trade, approval, encodeError(IBelayAccount.NotApproved.selector));
        }
    }

    function test_RevertWhen_ApprovalIsReplayedOnOtherAccountOrGrant() public {
        Trade memory trade = buildBuyOrder(100e6);
        Approval memory approval = signApproval(trade);
        authoriseGrant(buildDefaultGrant());
        trade.grant = 2;
        _assertExecutionResult(trade, approval, encodeError(IBelayAccount.NotApproved.selector));

        account = IBelayAccount(factory.create(owner, bytes32(uint256(1))));
        entryPoint.depositTo{value: 1 ether}(address(account));
        authoriseGrant(buildDefaultGrant());
        trade.grant = 1;
        _assertExecutionResult(trade, approval, encodeError(IBelayAccount.NotApproved.selector));
    }

    function test_RevertWhen_ApprovalIsUnsignedOrSignedBySessionKey() public {
        Trade memory trade = buildBuyOrder(100e6);
        Approval memory approval = signApproval(trade);
        approval.signature = signDigest(sessionKey.key, hashApproval(trade, approval));
        _assertExecutionResult(trade, approval, encodeError(IBelayAccount.NotApproved.selector));
        approval.signature = "";
        _assertExecutionResult(trade, approval, encodeError(IBelayAccount.NotApproved.selector));
    }

    function test_RevertWhen_ApprovedTradeViolatesOtherLimit() public {
        Grant memory grant = buildDefaultGrant();
        grant.turnoverCap = 1000e6;
        authoriseGrant(grant);
        _assertApprovedTradeReverts(
            buildBuyOrder(2001e6), encodeError(IBelayAccount.OrderCapExceeded.selector, 2001e6, 2000e6)
        );
        _assertApprovedTradeReverts(
            buildBuyOrder(1001e6), encodeError(IBelayAccount.TurnoverExceeded.selector, 1001e6, 1000e6)
        );
        _assertApprovedTradeReverts(
            buildMockOrder(USDC, WETH, 100e6, 98e6 * WEI_PER_USDC_UNIT),
            encodeError(IBelayAccount.ToleranceExceeded.selector, 2e6, 1e6)
        );
        vm.prank(guardian);
        account.halt();
        _assertApprovedTradeReverts(
            buildBuyOrder(1e6), encodeError(IBelayAccount.ExitsOnly.selector, uint256(HaltReason.Requested))
        );
    }

    function test_SafeApproval_RemainsValidAfterDelayTradeAndFeeChange() public {
        setBalances(9000e6, 1000e6);
        SafeFixture safeFixture = SafeFixture(deployCode("SafeFixture.sol:SafeFixture"));
        Grant memory grant = buildDefaultGrant();
        grant.approver = address(safeFixture.safe());
        authoriseGrant(grant);
        Trade memory approvedTrade = buildOrder(USDC, WETH, 1500e6);
        Approval memory approval = signApproval(approvedTrade);
        _assertExecutionResult(approvedTrade, approval, encodeError(IBelayAccount.NotApproved.selector));

        bytes32 digest = hashApproval(approvedTrade, approval);
        approval.signature = safeFixture.signMessage(1, digest);
        _assertExecutionResult(approvedTrade, approval, encodeError(IBelayAccount.NotApproved.selector));
        advanceTime(5 hours);
        assertTradeSucceeds(buildSellOrder(100e6));
        approval.signature = bytes.concat(approval.signature, safeFixture.signMessage(2, digest));

        Trade memory trade = buildOrder(USDC, WETH, 1500e6);
        trade.decision = approvedTrade.decision;
        PackedUserOperation memory op =
            buildSignedOperation(abi.encodeCall(IBelayAccount.tradeApproved, (trade, approval)));
        op.gasFees = bytes32(uint256(30 gwei) << 128 | 30 gwei);
        op.signature = signDigest(sessionKey.key, entryPoint.getUserOpHash(op));
        submitOperation(op);
        assertEq(usdc.balanceOf(address(account)), 7600e6);
    }

    function _assertApprovedTradeReverts(Trade memory trade, bytes memory expected) private {
        _assertExecutionResult(trade, signApproval(trade), expected);
    }

    /// @param expected Expected revert data, or empty if the trade must succeed.
    function _assertExecutionResult(Trade memory trade, Approval memory approval, bytes memory expected) private {
        (bool success, bytes memory revertData) =
            submitOperation(buildSignedOperation(abi.encodeCall(IBelayAccount.tradeApproved, (trade, approval))));
        assertEq(revertData, expected);
        assertEq(success, expected.length == 0);
    }
}
