// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {IAToken, IAavePool} from "../../src/ExternalInterfaces.sol";
import {Asset, AssetKind, Grant, HaltReason, IBelayAccount, Swap, Trade} from "../../src/IBelay.sol";
import {AaveFixture} from "../support/AaveFixture.sol";
import {AdjustableVault} from "../support/AdjustableVault.sol";
import {NonStandardToken} from "../support/AdversarialMocks.sol";
import {MockVenueFixture} from "../support/MockVenueFixture.sol";
import {MockVault} from "../support/Mocks.sol";

/// @notice Tests lending against Aave V3 and an OpenZeppelin ERC-4626 vault with a share price band of 1%.
contract LendingTest is MockVenueFixture {
    uint256 private constant VAULT = 2;
    uint256 private constant AAVE = 3;

    AaveFixture private aave;
    AdjustableVault private vault;

    function setUp() public override {
        super.setUp();
        aave = AaveFixture(deployCode("AaveFixture.sol:AaveFixture"));
        aave.deployMarket(usdc, weth);
        aave.mintAndSupply(usdc, 100_000e6, thirdParty);
        vault = AdjustableVault(deployCode("AdjustableVault.sol:AdjustableVault", abi.encode(usdc)));
        usdc.mint(address(this), 100_000e6);
        usdc.approve(address(vault), MAX_UINT);
        vault.deposit(100_000e6, thirdParty);
        _grantLendingAssets(address(vault), address(aave.aToken()));
    }

    function test_Aave_WithdrawsFullBalanceWithInterest() public {
        aave.setAvailableLiquidity(20_000e6);
        for (uint256 i; i < 20; ++i) {
            advanceTime(1 hours + i);
            assertTradeSucceeds(_buildLendingOrder(USDC, AAVE, 100e6 + i));
            assertTradeSucceeds(_buildLendingOrder(AAVE, USDC, 33e6 + i));
        }
        assertTradeSucceeds(_buildLendingOrder(AAVE, USDC, MAX_UINT));
        assertEq(aave.aToken().balanceOf(address(account)), 0);
        assertGt(usdc.balanceOf(address(account)), 10_000.05e6);
    }

    function test_MarketTransfer_ChargesTurnoverAndLeavesNoVenueBalance() public {
        assertTradeSucceeds(_buildLendingOrder(USDC, VAULT, 1000e6));
        assertTradeSucceeds(_buildLendingOrder(VAULT, AAVE, MAX_UINT));
        assertTradeSucceeds(_buildLendingOrder(AAVE, VAULT, MAX_UINT));
        assertEq(vault.balanceOf(address(account)), 1000e18);
        assertEq(getState().turnover, 3000e6);
        assertEq(usdc.balanceOf(lendingVenue) + usdc.allowance(lendingVenue, address(vault)), 0);
    }

    function test_Withdrawal_IsCappedAtMarketLiquidity() public {
        assertTradeSucceeds(_buildLendingOrder(USDC, AAVE, 1000e6));
        assertTradeSucceeds(_buildLendingOrder(USDC, VAULT, 1000e6));
        aave.setAvailableLiquidity(300e6);
        vault.setLiquidity(200e6);
        assertTradeSucceeds(_buildLendingOrder(AAVE, USDC, MAX_UINT));
        assertTradeSucceeds(_buildLendingOrder(VAULT, USDC, MAX_UINT));
        assertEq(usdc.balanceOf(address(account)), 8500e6);
        assertEq(getState().loss, 0);
    }

    /// @dev The npm package contains Aave 3.0, so `getVirtualUnderlyingBalance` (added in 3.1) is mocked.
    function test_Withdrawal_IsCappedAtAaveVirtualBalance() public {
        assertTradeSucceeds(_buildLendingOrder(USDC, AAVE, 1000e6));
        bytes memory callData = abi.encodeCall(IAavePool.getVirtualUnderlyingBalance, (address(usdc)));
        vm.mockCall(address(aave.pool()), callData, abi.encode(300e6));
        assertTradeSucceeds(_buildLendingOrder(AAVE, USDC, MAX_UINT));
        assertEq(usdc.balanceOf(address(account)), 9300e6);
    }

    function test_Redemption_SucceedsWhenMaxRedeemIsZero() public {
        assertTradeSucceeds(_buildLendingOrder(USDC, VAULT, 1000e6));
        vm.mockCall(address(vault), abi.encodeCall(vault.maxRedeem, (address(account))), abi.encode(0));
        assertTradeSucceeds(_buildLendingOrder(VAULT, USDC, MAX_UINT));
    }

    function test_PausedMarket_RevertsTransferButAllowsOtherExits() public {
        assertTradeSucceeds(_buildLendingOrder(USDC, VAULT, 1000e6));
        aave.pauseReserve();
        assertTradeReverts(_buildLendingOrder(VAULT, AAVE, MAX_UINT), abi.encodeWithSignature("Error(string)", "29"));
        assertTradeSucceeds(_buildLendingOrder(VAULT, USDC, MAX_UINT));
        assertEq(usdc.balanceOf(address(account)), 10_000e6);
    }

    function test_SequencerOutage_BlocksSupplyButNotRedemption() public {
        assertTradeSucceeds(_buildLendingOrder(USDC, AAVE, 1000e6));
        assertTradeSucceeds(_buildLendingOrder(USDC, VAULT, 1000e6));
        usdcFeed.setAnswer(0, 0);
        sequencer.setAnswer(1, 1);
        assertTradeReverts(_buildLendingOrder(VAULT, AAVE, 1e18), encodeError(IBelayAccount.SequencerDown.selector));
        assertTradeSucceeds(_buildLendingOrder(AAVE, USDC, MAX_UINT));
        assertTradeSucceeds(_buildLendingOrder(VAULT, USDC, MAX_UINT));
    }

    function test_RevertWhen_UnderlyingTokensDiffer() public {
        setBalances(9000e6, 1000e6);
        assertTradeReverts(
            _buildLendingOrder(WETH, USDC, MAX_UINT),
            abi.encodeWithSignature("DifferentUnderlying(address,address)", weth, usdc)
        );
    }

    function test_SharePriceOutsideBand_IsRejectedForCapsHaltsAndTrades() public {
        setBalances(20_000e6, 0);
        assertTradeSucceeds(_buildLendingOrder(USDC, VAULT, 4000e6));
        uint256[2] memory multipliersBps = [uint256(16_000), 4000];
        for (uint256 i; i < multipliersBps.length; ++i) {
            vault.setAssetMultiplier(multipliersBps[i]);
            bytes memory expectedError = _encodeOutsideBandError();
            setBalances(9000e6, 0);
            assertTradeReverts(
                buildBuyOrder(1801e6), encodeError(IBelayAccount.OrderCapExceeded.selector, 1801e6, 1800e6)
            );
            assertTradeReverts(_buildLendingOrder(USDC, VAULT, 100e6), expectedError);
            assertTradeReverts(_buildLendingOrder(VAULT, USDC, MAX_UINT), expectedError);
            setBalances(5000e6, 0);
            assertLatchReverts(expectedError);
        }
        assertHaltReason(HaltReason.None);

        Swap memory swap;
        swap.give = address(vault);
        swap.giveKind = AssetKind.Vault;
        swap.get = address(usdc);
        swap.amount = MAX_UINT;
        vm.prank(owner);
        account.ownerTrade(lendingVenue, swap, 0);
        assertEq(vault.balanceOf(address(account)), 0);
    }

    function test_SharePriceBand_BoundsAreInclusive() public {
        assertTradeSucceeds(_buildLendingOrder(USDC, VAULT, 1000e6));
        uint256[4] memory prices = [uint256(0.99e6 - 1), 0.99e6, 1.01e6, 1.01e6 + 1];
        uint256[4] memory expectedValues = [uint256(0), 990e6, 1010e6, 0];
        for (uint256 i; i < prices.length; ++i) {
            vm.mockCall(address(vault), abi.encodeCall(vault.convertToAssets, (1e18)), abi.encode(prices[i]));
            assertEquity(9000e6 + expectedValues[i]);
        }
    }

    function test_Vault_IsUnpricedWhenConvertToAssetsFails() public {
        assertTradeSucceeds(_buildLendingOrder(USDC, VAULT, 1000e6));
        bytes memory callData = abi.encodeCall(vault.convertToAssets, (1e18));
        for (uint256 i; i < 2; ++i) {
            if (i == 0) vm.mockCall(address(vault), callData, "");
            else vm.mockCallRevert(address(vault), callData, abi.encode(1e6));
            assertTradeReverts(
                _buildLendingOrder(VAULT, USDC, MAX_UINT), encodeError(IBelayAccount.PriceUnusable.selector, VAULT)
            );
            assertEquity(9000e6);
        }
    }

    function test_RevertWhen_DepositMintsZeroShares() public {
        address inflatedVault = deployCode("Mocks.sol:MockVault", abi.encode(usdc));
        usdc.mint(inflatedVault, 1000e6);
        _grantLendingAssets(inflatedVault, address(aave.aToken()));
        assertEq(MockVault(inflatedVault).previewDeposit(999e6), 0);
        assertTradeReverts(
            _buildLendingOrder(USDC, VAULT, 999e6), encodeError(IBelayAccount.ReceivedTooLittle.selector, 0, 1)
        );
    }

    function test_RevertWhen_ATokenRoundingExceedsFourUnits() public {
        NonStandardToken token = NonStandardToken(deployMockAsset(6, 8, 1e8).token);
        vm.mockCall(address(token), abi.encodeCall(IAToken.UNDERLYING_ASSET_ADDRESS, ()), abi.encode(usdc));
        token.mint(address(account), 1000e6);
        _grantLendingAssets(address(vault), address(token));
        token.setFees(0, 5);
        assertTradeReverts(
            buildMockOrder(AAVE, USDC, 100e6, 100e6), encodeError(IBelayAccount.Overspent.selector, 100e6 + 5, 100e6)
        );
        token.setFees(0, 4);
        assertTradeSucceeds(buildMockOrder(AAVE, USDC, 100e6, 100e6));
        assertEq(getState().loss, 4);
    }

    function test_RevertWhen_LendingAssetIsInvalid() public {
        Grant memory grant = buildDefaultGrant();
        grant.assets[USDC] = _buildLendingAsset(address(vault), AssetKind.Vault);
        vm.mockCall(address(vault), abi.encodeCall(vault.asset, ()), abi.encode(vault));
        _assertBadAsset(grant, USDC);
        _assertBadAsset(appendAsset(buildDefaultGrant(), _buildLendingAsset(address(vault), AssetKind.Vault)), 2);
        vm.clearMockedCalls();
        address aWeth = address(aave.pool().getReserveData(address(weth)).aToken);
        _assertBadAsset(appendAsset(buildDefaultGrant(), _buildLendingAsset(aWeth, AssetKind.Aave)), 2);

        grant = appendAsset(buildDefaultGrant(), _buildLendingAsset(address(vault), AssetKind.Vault));
        vm.mockCall(address(vault), abi.encodeCall(vault.convertToAssets, (1e18)), abi.encode(9999));
        _assertBadAsset(grant, 2);
        vm.mockCall(address(vault), abi.encodeCall(vault.convertToAssets, (1e18)), abi.encode(10_000));
        authoriseGrant(grant);
    }

    function _assertBadAsset(Grant memory grant, uint256 assetIndex) private {
        vm.expectRevert(encodeError(IBelayAccount.BadAsset.selector, assetIndex));
        authoriseGrant(grant);
    }

    function _grantLendingAssets(address vaultToken, address aToken) private {
        authoriseGrant(
            appendAsset(
                appendAsset(buildDefaultGrant(), _buildLendingAsset(vaultToken, AssetKind.Vault)),
                _buildLendingAsset(aToken, AssetKind.Aave)
            )
        );
    }

    function _buildLendingAsset(address token, AssetKind kind) private pure returns (Asset memory asset) {
        asset = buildSpotAsset(token, address(0), 0, 1);
        asset.kind = kind;
        asset.band = 100;
    }

    function _buildLendingOrder(uint256 assetIn, uint256 assetOut, uint256 amount)
        private
        view
        returns (Trade memory trade)
    {
        trade = buildOrder(assetIn, assetOut, amount);
        trade.venue = LENDING_VENUE;
    }

    function _encodeOutsideBandError() private view returns (bytes memory) {
        uint256 price = vault.convertToAssets(1e18);
        return abi.encodeWithSelector(IBelayAccount.SharePriceOutsideBand.selector, VAULT, price, 0.99e6, 1.01e6);
    }
}
