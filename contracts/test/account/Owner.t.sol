// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Grant, HaltReason, IBelayAccount, Marks, Ratio, Swap} from "../../src/IBelay.sol";
import {MockVenueFixture} from "../support/MockVenueFixture.sol";
import {SafeFixture} from "../support/SafeFixture.sol";

/// @notice Tests the owner and guardian functions and their access control.
contract OwnerTest is MockVenueFixture {
    function test_RevertWhen_NonOwnerCallsOwnerFunction() public {
        Swap memory swap;
        bytes[8] memory calls = [
            abi.encodeCall(IBelayAccount.authorise, (buildDefaultGrant(), buildDefaultThresholds())),
            abi.encodeCall(IBelayAccount.resume, ()),
            abi.encodeCall(IBelayAccount.fund, (address(usdc), 0, buildUnitRatio())),
            abi.encodeCall(IBelayAccount.withdraw, (address(usdc), 1, thirdParty, buildUnitRatio())),
            abi.encodeCall(IBelayAccount.withdrawGas, (1, thirdParty)),
            abi.encodeCall(IBelayAccount.ownerTrade, (uniswapVenue, swap, 0)),
            abi.encodeCall(IBelayAccount.execute, (thirdParty, 0, "")),
            abi.encodeCall(IBelayAccount.transferOwnership, (thirdParty))
        ];
        for (uint256 i; i < calls.length; ++i) {
            _assertOnlyOwnerOrGuardian(calls[i]);
            _assertUnauthorised(guardian, calls[i]);
        }
    }

    function test_Restrictions_RequireOwnerOrGuardian() public {
        _assertOnlyOwnerOrGuardian(abi.encodeCall(IBelayAccount.halt, ()));
        _assertOnlyOwnerOrGuardian(abi.encodeCall(IBelayAccount.requireSignature, ()));
        _assertOnlyOwnerOrGuardian(abi.encodeCall(IBelayAccount.revoke, ()));
        for (uint256 i; i < 2; ++i) {
            authoriseGrant(buildDefaultGrant());
            vm.startPrank(i == 0 ? owner : guardian);
            account.halt();
            account.requireSignature();
            account.revoke();
            vm.stopPrank();
            assertHaltReason(HaltReason.Requested);
            assertTrue(getState().signatureRequired && getState().revoked);
        }
    }

    function test_AccountWithoutGrant_RejectsGuardianAndRiskHalt() public {
        account = IBelayAccount(factory.create(owner, bytes32(uint256(1))));
        _assertUnauthorised(guardian, abi.encodeCall(IBelayAccount.revoke, ()));
        assertLatchReverts(encodeError(IBelayAccount.NoSession.selector));
        vm.prank(owner);
        account.revoke();
        assertTrue(getState().revoked);
    }

    function test_Thresholds_RescaleOnFundAndWithdrawOnly() public {
        usdc.mint(owner, 5000e6);
        vm.deal(owner, 1 ether);
        vm.startPrank(owner);
        usdc.approve(address(account), 5000e6);
        account.fund{value: 1 ether}(address(usdc), 5000e6, Ratio({numerator: 3, denominator: 2}));
        _assertThresholds(15_000e6, 22_500e6, 12_000e6);
        assertEq(entryPoint.balanceOf(address(account)), 2 ether);

        account.withdraw(address(usdc), 12_000e6, thirdParty, Ratio({numerator: 1, denominator: 5}));
        usdc.mint(address(account), 1e6);
        _assertThresholds(3000e6, 4500e6, 2400e6);
        assertEq(usdc.balanceOf(thirdParty), 12_000e6);
        assertEq(usdc.balanceOf(address(account)), 3001e6);
    }

    function test_RevertWhen_WithdrawalExceedsBalance() public {
        vm.expectRevert(abi.encodeWithSignature("TransferFailed()"));
        vm.prank(owner);
        account.withdraw(address(usdc), 10_000e6 + 1, owner, buildUnitRatio());
    }

    function test_Withdraw_SucceedsWhenFeedsVenuesAndGrantAreInvalid() public {
        setBalances(6000e6, 4000e6);
        vm.deal(address(account), 0.5 ether);
        address grantCode = vm.computeCreateAddress(address(account), 1);
        address[5] memory brokenContracts =
            [address(usdcFeed), address(wethFeed), address(sequencer), uniswapVenue, grantCode];
        for (uint256 i; i < brokenContracts.length; ++i) {
            vm.etch(brokenContracts[i], hex"fe");
        }
        vm.startPrank(owner);
        account.revoke();
        account.withdraw(address(usdc), MAX_UINT, owner, buildUnitRatio());
        account.withdraw(address(weth), MAX_UINT, owner, buildUnitRatio());
        account.withdrawGas(0.25 ether, owner);
        assertEq(owner.balance, 0.75 ether);
        account.withdrawGas(MAX_UINT, owner);
        assertEq(
            abi.encode(usdc.balanceOf(owner), weth.balanceOf(owner), owner.balance),
            abi.encode(6000e6, 1.6e18, 1.5 ether)
        );
    }

    function test_OwnerTrade_EnforcesMinOutputWithoutOracleOrSession() public {
        setBalances(0, 2500e6);
        wethFeed.setAnswer(0, 0);
        Swap memory swap;
        swap.give = address(weth);
        swap.get = address(usdc);
        swap.amount = MAX_UINT;
        swap.route = FEE;
        vm.startPrank(owner);
        account.revoke();
        vm.expectPartialRevert(IBelayAccount.ReceivedTooLittle.selector);
        account.ownerTrade(uniswapVenue, swap, 2500e6);
        account.ownerTrade(uniswapVenue, swap, 2498e6);
        assertGe(usdc.balanceOf(address(account)), 2498e6);
    }

    function test_Execute_ForwardsCallAndReturnData() public {
        vm.prank(owner);
        bytes memory returnData = account.execute(address(usdc), 0, abi.encodeCall(usdc.transfer, (thirdParty, 7)));
        assertEq(returnData, abi.encode(true));
        assertEq(usdc.balanceOf(thirdParty), 7);
    }

    function test_OwnershipTransfer_RequiresAcceptanceAndRevokesSession() public {
        vm.prank(owner);
        account.transferOwnership(thirdParty);
        assertEq(account.owner(), owner);
        _assertUnauthorised(thirdParty, abi.encodeCall(IBelayAccount.resume, ()));
        _assertUnauthorised(guardian, abi.encodeCall(IBelayAccount.acceptOwnership, ()));

        vm.prank(thirdParty);
        account.acceptOwnership();
        assertEq(
            abi.encode(account.owner(), account.pendingOwner(), getState().revoked), abi.encode(thirdParty, 0, true)
        );
        _assertUnauthorised(owner, abi.encodeCall(IBelayAccount.resume, ()));
    }

    function test_SafeOwner_CompletesAccountLifecycle() public {
        SafeFixture safeFixture = SafeFixture(deployCode("SafeFixture.sol:SafeFixture"));
        address safe = address(safeFixture.safe());
        Grant memory grant = buildDefaultGrant();
        grant.approver = safe;
        safeFixture.executeTransaction(
            address(factory), abi.encodeCall(factory.createAndAuthorise, (0, grant, buildDefaultThresholds()))
        );
        account = IBelayAccount(factory.accountOf(safe, 0));
        usdc.mint(safe, 10_000e6);
        safeFixture.executeTransaction(address(usdc), abi.encodeCall(usdc.approve, (address(account), 10_000e6)));
        safeFixture.executeTransaction(
            address(account), abi.encodeCall(IBelayAccount.fund, (address(usdc), 10_000e6, buildUnitRatio()))
        );
        entryPoint.depositTo{value: 1 ether}(address(account));
        assertTradeSucceeds(buildBuyOrder(1000e6));

        safeFixture.executeTransaction(address(account), abi.encodeCall(IBelayAccount.revoke, ()));
        safeFixture.executeTransaction(
            address(account), abi.encodeCall(IBelayAccount.withdraw, (address(weth), MAX_UINT, safe, buildUnitRatio()))
        );
        safeFixture.executeTransaction(address(account), abi.encodeCall(IBelayAccount.withdrawGas, (MAX_UINT, safe)));
        assertTrue(getState().revoked);
        assertEq(weth.balanceOf(safe), 0.4e18);
        assertGt(safe.balance, 0.999 ether);
    }

    function _assertThresholds(uint256 capital, uint256 goal, uint256 threshold) private view {
        Marks memory thresholds = getState().marks;
        assertEq(abi.encode(thresholds), abi.encode(capital, goal, threshold));
    }

    function _assertOnlyOwnerOrGuardian(bytes memory callData) private {
        address[5] memory unauthorisedCallers =
            [sessionKey.addr, approver.addr, address(entryPoint), address(factory), thirdParty];
        for (uint256 i; i < unauthorisedCallers.length; ++i) {
            _assertUnauthorised(unauthorisedCallers[i], callData);
        }
    }

    function _assertUnauthorised(address caller, bytes memory callData) private {
        vm.prank(caller);
        (bool success, bytes memory revertData) = address(account).call(callData);
        assertFalse(success);
        assertEq(revertData, encodeUnauthorised(caller));
    }
}
