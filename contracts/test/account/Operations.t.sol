// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {IAccount} from "@account-abstraction/contracts/interfaces/IAccount.sol";
import {IEntryPoint, PackedUserOperation} from "@account-abstraction/contracts/interfaces/IEntryPoint.sol";
import {IERC1271} from "@openzeppelin/contracts/interfaces/IERC1271.sol";
import {Approval, Grant, HaltReason, IBelayAccount, Tightening, Trade} from "../../src/IBelay.sol";
import {MockVenueFixture} from "../support/MockVenueFixture.sol";

/// @notice Tests the validation and execution of session key operations through the EntryPoint.
contract OperationsTest is MockVenueFixture {
    string private constant SIGNATURE_ERROR = "AA24 signature error";
    string private constant EXPIRED_ERROR = "AA22 expired or not due";

    function test_InvalidSignature_ChargesNoGas() public {
        vm.deal(address(account), 10 ether);
        PackedUserOperation memory op = _buildTradeOperation(buildBuyOrder(100e6));
        op.gasFees = bytes32(uint256(4000 gwei) << 128 | 4000 gwei);
        op.signature = signDigest(approver.key, entryPoint.getUserOpHash(op));
        _assertFailedOp(op, SIGNATURE_ERROR);
        op.signature = "";
        _assertFailedOp(op, SIGNATURE_ERROR);
        assertEq(address(account).balance, 10 ether);
        assertEq(entryPoint.balanceOf(address(account)), 1 ether);
    }

    function test_RevertWhen_InflatedFeeExceedsGasBudget() public {
        bundler = sessionKey.addr;
        PackedUserOperation memory op = _buildTradeOperation(buildBuyOrder(100e6));
        op.gasFees = bytes32(uint256(901 gwei) << 128 | 901 gwei);
        _assertValidationReverts(
            _signOperation(op), encodeError(IBelayAccount.GasBudgetExceeded.selector, 0.901 ether, 0.9 ether)
        );
    }

    function test_GasBudget_ChargesRevertedOperationsAndKeepsExitReserve() public {
        setBalances(9000e6, 1000e6);
        _assertValidationReverts(
            _buildOperationWithPrefund(buildBuyOrder(1e6), 0.9 ether + 1 gwei),
            encodeError(IBelayAccount.GasBudgetExceeded.selector, 0.9 ether + 1 gwei, 0.9 ether)
        );
        (bool success,) = submitOperation(_buildOperationWithPrefund(buildBuyOrder(3000e6), 0.9 ether));
        assertFalse(success);
        assertEq(getState().gasSpent, 0.9 ether);
        _assertValidationReverts(
            _buildTradeOperation(buildBuyOrder(1e6)),
            encodeError(IBelayAccount.GasBudgetExceeded.selector, 0.001 ether, 0)
        );

        _restrictSession(Tightening.RequireSignature, HaltReason.None);
        (success,) = submitOperation(_buildOperationWithPrefund(buildSellOrder(1e6), 0.099 ether));
        assertTrue(success);
        _assertValidationReverts(
            _buildTradeOperation(buildSellOrder(1e6)),
            encodeError(IBelayAccount.GasBudgetExceeded.selector, 0.001 ether, 0)
        );
        assertLe(bundler.balance, 1 ether);
    }

    function test_Prefund_UsesAccountBalanceWhenDepositIsEmpty() public {
        vm.prank(owner);
        account.withdrawGas(MAX_UINT, owner);
        _assertFailedOp(_buildTradeOperation(buildBuyOrder(1e6)), "AA21 didn't pay prefund");
        vm.deal(address(account), 1 ether);
        assertTradeSucceeds(buildBuyOrder(1e6));
        assertEq(address(account).balance, 0.999 ether);
    }

    function test_TurnoverCap_AppliesAcrossAndWithinBundles() public {
        Grant memory grant = buildDefaultGrant();
        grant.turnoverCap = 100e6;
        grant.unsignedCap = 100e6;
        authoriseGrant(grant);
        assertTradeSucceeds(buildBuyOrder(60e6));
        assertTradeReverts(buildBuyOrder(60e6), encodeError(IBelayAccount.TurnoverExceeded.selector, 60e6, 40e6));

        authoriseGrant(grant);
        Trade memory second = buildBuyOrder(60e6);
        ++second.count;
        _submitBundle(_buildTradeOperation(buildBuyOrder(60e6)), _buildTradeOperation(second));
        assertEq(usdc.balanceOf(address(account)), 10_000e6 - 2 * 60e6);
    }

    function test_NewGrant_InvalidatesPreviousAssetsAndOperations() public {
        PackedUserOperation memory staleOperation = _buildTradeOperation(buildBuyOrder(100e6));
        vm.prank(owner);
        account.revoke();
        _assertValidationReverts(staleOperation, encodeError(IBelayAccount.NoSession.selector));

        Grant memory grant = buildDefaultGrant();
        grant.assets[WETH] = deployMockAsset(18, 8, 2500e8);
        authoriseGrant(grant);
        _assertValidationReverts(staleOperation, encodeError(IBelayAccount.WrongGrant.selector, 1, 2));
        assertTradeReverts(buildOrder(USDC, 2, 100e6), encodeError(IBelayAccount.NotAllowed.selector, USDC, 2, 0));
        assertTradeSucceeds(buildBuyOrder(100e6));
        assertEq(weth.balanceOf(address(account)), 0);
    }

    function test_Revocation_BlocksLaterTradeInSameBundle() public {
        _submitBundle(
            _buildRestrictionOperation(Tightening.Revoke, HaltReason.None), _buildTradeOperation(buildBuyOrder(100e6))
        );
        assertTrue(getState().revoked);
        assertEq(usdc.balanceOf(address(account)), 10_000e6);
    }

    function test_RevertWhen_SignatureIsReplayedOnOtherChainAccountOrEntryPoint() public {
        PackedUserOperation memory op = _buildTradeOperation(buildBuyOrder(100e6));
        uint256 snapshotId = vm.snapshotState();
        vm.chainId(8453);
        _assertFailedOp(op, SIGNATURE_ERROR);
        vm.revertToState(snapshotId);

        Grant memory grant = buildDefaultGrant();
        vm.prank(owner);
        op.sender = factory.createAndAuthorise(bytes32(uint256(1)), grant, buildDefaultThresholds());
        entryPoint.depositTo{value: 1 ether}(op.sender);
        _assertFailedOp(op, SIGNATURE_ERROR);

        op.sender = address(account);
        IEntryPoint otherEntryPoint = IEntryPoint(deployCode(getEntryPointArtifact()));
        op.signature = signDigest(sessionKey.key, otherEntryPoint.getUserOpHash(op));
        _assertFailedOp(op, SIGNATURE_ERROR);
        entryPoint = otherEntryPoint;
        _assertValidationReverts(op, encodeUnauthorised(address(otherEntryPoint)));
    }

    function test_RevertWhen_SessionKeyCallsForbiddenSelector() public {
        bytes[6] memory calls = [
            abi.encodeCall(
                IBelayAccount.execute, (address(usdc), 0, abi.encodeCall(usdc.transfer, (sessionKey.addr, 1)))
            ),
            abi.encodeCall(
                IBelayAccount.execute, (address(entryPoint), 0, abi.encodeCall(entryPoint.withdrawTo, (payable(0), 1)))
            ),
            abi.encodeCall(IBelayAccount.withdraw, (address(usdc), 1, sessionKey.addr, buildUnitRatio())),
            abi.encodeCall(IBelayAccount.authorise, (buildDefaultGrant(), buildDefaultThresholds())),
            abi.encodeCall(IBelayAccount.pay, (sessionKey.addr, 1)),
            bytes("")
        ];
        for (uint256 i; i < calls.length; ++i) {
            _assertValidationReverts(
                buildSignedOperation(calls[i]), encodeError(IBelayAccount.ForbiddenOperation.selector)
            );
        }
    }

    function test_RevertWhen_SessionKeyUsesPaymasterOrERC1271() public {
        PackedUserOperation memory op = _buildTradeOperation(buildBuyOrder(100e6));
        op.paymasterAndData = abi.encodePacked(thirdParty, uint128(50_000), uint128(0));
        _assertValidationReverts(_signOperation(op), encodeError(IBelayAccount.ForbiddenOperation.selector));

        bytes32 permit = keccak256("permit");
        bytes memory signature = signDigest(sessionKey.key, permit);
        vm.expectRevert();
        IERC1271(address(account)).isValidSignature(permit, signature);
    }

    function test_RevertWhen_CallerIsNotEntryPoint() public {
        Trade memory trade = buildBuyOrder(100e6);
        Approval memory approval = signApproval(trade);
        PackedUserOperation memory op = _buildTradeOperation(trade);
        vm.startPrank(sessionKey.addr);
        vm.expectRevert(encodeUnauthorised(sessionKey.addr));
        account.trade(trade);
        vm.expectRevert(encodeUnauthorised(sessionKey.addr));
        account.tradeApproved(trade, approval);
        vm.expectRevert(encodeUnauthorised(sessionKey.addr));
        account.tighten(1, MAX_UINT, Tightening.Revoke, HaltReason.None);
        vm.expectRevert(encodeUnauthorised(sessionKey.addr));
        IAccount(address(account)).validateUserOp(op, 0, 1 ether);
    }

    function test_TradeNonce_PreventsDuplicateFillAfterReorg() public {
        Trade memory trade = buildBuyOrder(100e6);
        PackedUserOperation memory first = _buildTradeOperation(trade);
        uint256 snapshotId = vm.snapshotState();
        publishAnswer(wethFeed, 2500e8, 2 hours);
        (bool success,) = submitOperation(first);
        assertFalse(success);
        PackedUserOperation memory retry = _buildTradeOperation(trade);

        vm.revertToState(snapshotId);
        (success,) = submitOperation(first);
        assertTrue(success);
        (, bytes memory revertData) = submitOperation(retry);
        assertEq(revertData, encodeError(IBelayAccount.WrongCount.selector, 0, 1));
        assertEq(usdc.balanceOf(address(account)), 9900e6);
    }

    function test_Deadline_IsInclusiveAndMustBeNonzero() public {
        Trade memory trade = buildBuyOrder(1e6);
        trade.deadline = 0;
        _assertValidationReverts(_buildTradeOperation(trade), encodeError(IBelayAccount.DeadlinePassed.selector, 0));
        trade.deadline = vm.getBlockTimestamp() - 1;
        _assertFailedOp(_buildTradeOperation(trade), EXPIRED_ERROR);
        _assertExecutionReverts(trade, encodeError(IBelayAccount.DeadlinePassed.selector, trade.deadline));
        ++trade.deadline;
        assertTradeSucceeds(trade);
    }

    function test_RevertWhen_SessionExpiresBeforeDeadline() public {
        advanceTime(24 hours - 1);
        assertTradeSucceeds(buildBuyOrder(1e6));
        advanceTime(1);
        Trade memory trade = buildSellOrder(1e6);
        trade.deadline = MAX_UINT;
        _assertExecutionReverts(trade, encodeError(IBelayAccount.SessionExpired.selector, vm.getBlockTimestamp()));
        _assertFailedOp(_buildTradeOperation(trade), EXPIRED_ERROR);
    }

    function test_RevertWhen_AccountHasNoGrant() public {
        account = IBelayAccount(factory.create(owner, bytes32(uint256(1))));
        _assertValidationReverts(
            _buildTradeOperation(buildBuyOrder(1e6)), encodeError(IBelayAccount.NoSession.selector)
        );
    }

    function test_SessionKey_RestrictsSessionAndKeepsFirstHaltReason() public {
        (, bytes memory revertData) = submitOperation(_buildRestrictionOperation(Tightening.Halt, HaltReason.None));
        assertEq(revertData, encodeError(IBelayAccount.ForbiddenOperation.selector));
        _restrictSession(Tightening.RequireSignature, HaltReason.None);
        assertTradeReverts(buildBuyOrder(1), encodeError(IBelayAccount.ApprovalNeeded.selector, 1, 0));
        _restrictSession(Tightening.Halt, HaltReason.Drawdown);
        _restrictSession(Tightening.Halt, HaltReason.Probing);
        assertHaltReason(HaltReason.Drawdown);
        assertFalse(getState().revoked);
        _restrictSession(Tightening.Revoke, HaltReason.None);
        assertTrue(getState().revoked);
    }

    function _buildTradeOperation(Trade memory trade) private view returns (PackedUserOperation memory) {
        return buildSignedOperation(abi.encodeCall(IBelayAccount.trade, (trade)));
    }

    function _buildRestrictionOperation(Tightening restriction, HaltReason reason)
        private
        view
        returns (PackedUserOperation memory)
    {
        return buildSignedOperation(abi.encodeCall(IBelayAccount.tighten, (1, MAX_UINT, restriction, reason)));
    }

    function _restrictSession(Tightening restriction, HaltReason reason) private {
        (bool success,) = submitOperation(_buildRestrictionOperation(restriction, reason));
        assertTrue(success);
    }

    /// @dev Raises `preVerificationGas`, which is paid to the bundler in full, until the prefund equals `prefund`.
    function _buildOperationWithPrefund(Trade memory trade, uint256 prefund)
        private
        view
        returns (PackedUserOperation memory op)
    {
        op = _buildTradeOperation(trade);
        op.preVerificationGas += (prefund - 0.001 ether) / 1 gwei;
        return _signOperation(op);
    }

    function _signOperation(PackedUserOperation memory op) private view returns (PackedUserOperation memory) {
        op.signature = signDigest(sessionKey.key, entryPoint.getUserOpHash(op));
        return op;
    }

    function _submitBundle(PackedUserOperation memory first, PackedUserOperation memory second) private {
        ++second.nonce;
        PackedUserOperation[] memory ops = new PackedUserOperation[](2);
        ops[0] = first;
        ops[1] = _signOperation(second);
        vm.prank(bundler, bundler);
        entryPoint.handleOps(ops, payable(bundler));
    }

    function _assertFailedOp(PackedUserOperation memory op, string memory reason) private {
        vm.expectRevert(abi.encodeWithSelector(IEntryPoint.FailedOp.selector, 0, reason));
        submitOperation(op);
    }

    function _assertValidationReverts(PackedUserOperation memory op, bytes memory revertData) private {
        vm.expectRevert(abi.encodeWithSelector(IEntryPoint.FailedOpWithRevert.selector, 0, "AA23 reverted", revertData));
        submitOperation(op);
    }

    /// @dev Calls the account as the EntryPoint without validation, and expects `revertData`.
    function _assertExecutionReverts(Trade memory trade, bytes memory revertData) private {
        vm.startPrank(address(entryPoint));
        vm.expectRevert(revertData);
        account.trade(trade);
        vm.expectRevert(revertData);
        account.tighten(trade.grant, trade.deadline, Tightening.Revoke, HaltReason.None);
        vm.stopPrank();
    }
}

contract OperationsEntryPointV08Test is OperationsTest {
    function getEntryPointArtifact() internal pure override returns (string memory) {
        return ENTRY_POINT_V08_ARTIFACT;
    }
}
