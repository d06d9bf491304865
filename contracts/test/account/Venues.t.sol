// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {IERC20Errors} from "@openzeppelin/contracts/interfaces/draft-IERC6093.sol";
import {MockERC20} from "../../devnet/MockERC20.sol";
import {IBelayAccount, Trade} from "../../src/IBelay.sol";
import {NonStandardToken} from "../support/AdversarialMocks.sol";
import {MockVenueFixture} from "../support/MockVenueFixture.sol";

/// @notice Tests the account against malicious venues and non-standard tokens.
contract VenuesTest is MockVenueFixture {
    function test_RevertWhen_VenuePaymentsExceedMaxAmountIn() public {
        Trade memory trade = buildBuyOrder(101e6);
        trade.maxGive = 100e6;
        assertTradeReverts(trade, encodeError(IBelayAccount.Overspent.selector, 101e6, 100e6));
        mockVenue.setExtraCall(address(account), abi.encodeCall(IBelayAccount.pay, (thirdParty, 1e6)));
        assertTradeReverts(buildBuyOrder(100e6), encodeError(IBelayAccount.Overspent.selector, 1e6, 0));
    }

    function test_RevertWhen_VenueTransfersOtherAsset() public {
        setBalances(9000e6, 1000e6);
        mockVenue.setExtraCall(address(weth), abi.encodeCall(weth.transferFrom, (address(account), thirdParty, 1)));
        assertTradeReverts(
            buildBuyOrder(100e6),
            abi.encodeWithSelector(IERC20Errors.ERC20InsufficientAllowance.selector, mockVenue, 0, 1)
        );
    }

    function test_RevertWhen_OutputIsZeroOrBelowMinimum() public {
        assertTradeReverts(
            buildMockOrder(USDC, WETH, 100e6, 0), encodeError(IBelayAccount.ReceivedTooLittle.selector, 0, 1)
        );
        assertTradeReverts(
            buildMockOrder(USDC, WETH, 0, 0), encodeError(IBelayAccount.ReceivedTooLittle.selector, 0, 1)
        );
        Trade memory trade = buildBuyOrder(100e6);
        trade.minGet = 100e6 * WEI_PER_USDC_UNIT + 1;
        assertTradeReverts(
            trade, encodeError(IBelayAccount.ReceivedTooLittle.selector, 100e6 * WEI_PER_USDC_UNIT, trade.minGet)
        );
        --trade.minGet;
        assertTradeSucceeds(trade);
    }

    function test_RevertWhen_VenueReentersAsOwner() public {
        vm.prank(owner);
        account.transferOwnership(address(mockVenue));
        owner = address(mockVenue);
        vm.prank(owner);
        account.acceptOwnership();
        authoriseGrant(buildDefaultGrant());

        bytes[5] memory calls = [
            abi.encodeCall(IBelayAccount.trade, (buildBuyOrder(1e6))),
            abi.encodeCall(IBelayAccount.latch, ()),
            abi.encodeCall(IBelayAccount.revoke, ()),
            abi.encodeCall(IBelayAccount.withdraw, (address(usdc), 1, thirdParty, buildUnitRatio())),
            abi.encodeCall(IBelayAccount.authorise, (buildDefaultGrant(), buildDefaultThresholds()))
        ];
        for (uint256 i; i < calls.length; ++i) {
            mockVenue.setExtraCall(address(account), calls[i]);
            assertTradeReverts(buildBuyOrder(1e6), encodeError(IBelayAccount.Reentered.selector));
        }
    }

    function test_RevertWhen_PayIsCalledOutsideSwap() public {
        Trade memory trade = buildBuyOrder(50e6);
        trade.maxGive = 100e6;
        assertTradeSucceeds(trade);
        assertEq(getState().turnover, 50e6);
        vm.expectRevert(encodeUnauthorised(address(mockVenue)));
        vm.prank(address(mockVenue));
        account.pay(thirdParty, 1);
    }

    function test_RefundDuringSwap_DoesNotReduceTurnover() public {
        mockVenue.setExtraCall(address(usdc), abi.encodeCall(usdc.mint, (address(account), 100e6)));
        assertTradeSucceeds(buildBuyOrder(100e6));
        assertEq(getState().turnover, 100e6);
    }

    function test_RevertWhen_SwapCallbackCallerIsNotPool() public {
        vm.prank(thirdParty);
        (bool success, bytes memory revertData) = uniswapVenue.call(
            abi.encodeWithSignature("uniswapV3SwapCallback(int256,int256,bytes)", 1, 0, abi.encode(account, 0))
        );
        assertFalse(success);
        assertEq(revertData, abi.encodeWithSignature("NotThePool(address)", thirdParty));
    }

    function test_RevertWhen_PoolPriceIsManipulated() public {
        createPoolWithLiquidity(usdc, 25_000_000e6, weth, 1e18, 3000);
        Trade memory trade = buildOrder(USDC, WETH, 1000e6);
        trade.route = 3000;
        (, bytes memory revertData) = submitTrade(trade);
        assertEq(revertData, encodeError(IBelayAccount.ToleranceExceeded.selector, 999_900_304, 10e6));
    }

    function test_TokenWithoutReturnValue_SupportsTradeAndWithdrawal() public {
        NonStandardToken token = _createStablecoinPool();
        assertTradeSucceeds(buildOrder(USDC, EXTRA_ASSET, 100e6));
        assertTradeSucceeds(buildOrder(EXTRA_ASSET, USDC, 50e6));
        vm.prank(owner);
        account.withdraw(address(token), MAX_UINT, owner, buildUnitRatio());
        assertApproxEqAbs(token.balanceOf(owner), 49.95e6, 0.001e6);
    }

    function test_TransferFee_IsMeasuredFromBalanceChange() public {
        NonStandardToken token = _createStablecoinPool();
        token.setFees(0.5e6, 0);
        assertTradeSucceeds(buildOrder(USDC, EXTRA_ASSET, 100e6));
        assertEq(getState().loss, 100e6 - token.balanceOf(address(account)));
        assertGt(getState().loss, 0.5e6);

        token.setFees(0, 1);
        assertTradeReverts(
            buildOrder(EXTRA_ASSET, USDC, 50e6), encodeError(IBelayAccount.Overspent.selector, 50e6 + 1, 50e6)
        );
    }

    function test_BlocklistedAccount_CanExitOtherTokens() public {
        setBalances(9000e6, 1000e6);
        (NonStandardToken token,) = grantMockStablecoin(100e6);
        token.setBlockedAddress(address(account));
        assertTradeReverts(buildMockOrder(EXTRA_ASSET, USDC, 100e6, 100e6), abi.encodeWithSignature("TransferFailed()"));
        assertTradeSucceeds(buildOrder(WETH, USDC, MAX_UINT));
        vm.prank(owner);
        account.withdraw(address(usdc), MAX_UINT, owner, buildUnitRatio());
        assertGt(usdc.balanceOf(owner), 9999e6);
    }

    function _createStablecoinPool() private returns (NonStandardToken token) {
        (token,) = grantMockStablecoin(0);
        createPoolWithLiquidity(usdc, 1e15, MockERC20(address(token)), 1e15, FEE);
    }
}
