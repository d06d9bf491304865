// SPDX-License-Identifier: MIT
pragma solidity ^0.8.30;

import {IERC4626} from "@openzeppelin/contracts/interfaces/IERC4626.sol";
import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";
import {FixedPointMathLib as Math} from "solady/utils/FixedPointMathLib.sol";
import {LibCall} from "solady/utils/LibCall.sol";
import {AssetKind, Swap} from "../src/IBelay.sol";
import {IAToken, IAaveReserveReader, IMetaMorpho, IMorpho, IPausable} from "./LendingInterfaces.sol";
import {PoolReader} from "./UniswapReaders.sol";

/// @notice `Lens` helper that reads Aave V3 and ERC-4626 lending markets, and inherits Uniswap V3 spot prices.
contract MarketReader is PoolReader {
    /// @dev Amounts are in the underlying token, rates in basis points, and flags 0 or 1. Any field can be `UNKNOWN`.
    struct LendingMarketData {
        uint256 supplyRate;
        uint256 utilisation;
        uint256 totalSupplied;
        uint256 liquidity;
        uint256 withdrawable;
        uint256 supplyCapacity;
        uint256 paused;
        uint256 frozen;
        uint256 badDebt;
    }

    uint256 private constant UNKNOWN = type(uint256).max;
    uint256 private constant BPS_SCALE = 10_000;
    uint256 private constant RAY = 1e27;

    /// @dev Supports Aave 3.0 and later. Version 3.1 added the virtual balance, 3.2 removed stable debt, and 3.3 added
    /// the deficit.
    function getAaveMarket(IAToken aToken, address holder) public view returns (LendingMarketData memory market) {
        IAaveReserveReader pool = aToken.POOL();
        address asset = aToken.UNDERLYING_ASSET_ADDRESS();
        IAaveReserveReader.ReserveData memory reserve = pool.getReserveData(asset);
        uint256 configuration = reserve.configuration;
        bool isInactiveOrPaused = (configuration >> 56) & 1 == 0 || (configuration >> 60) & 1 == 1;
        market.paused = isInactiveOrPaused ? 1 : 0;
        market.frozen = (configuration >> 57) & 1;
        market.supplyRate = reserve.liquidityRate * BPS_SCALE / RAY;
        market.totalSupplied = aToken.totalSupply();
        market.badDebt = _tryReadUint(address(pool), abi.encodeCall(pool.getReserveDeficit, asset));

        uint256 liquidity = Math.min(
            IERC20(asset).balanceOf(address(aToken)),
            _tryReadUint(address(pool), abi.encodeCall(pool.getVirtualUnderlyingBalance, asset))
        );
        uint256 debt = _tryReadUint(reserve.stableDebt, abi.encodeCall(IERC20.totalSupply, ()));
        debt = (debt == UNKNOWN ? 0 : debt) + reserve.variableDebt.totalSupply();
        market.utilisation = debt == 0 ? 0 : debt * BPS_SCALE / (liquidity + debt);
        market.liquidity = isInactiveOrPaused ? 0 : liquidity;
        market.withdrawable = Math.min(market.liquidity, aToken.balanceOf(holder));

        if (isInactiveOrPaused || market.frozen == 1) return market;
        uint256 supplyCap = ((configuration >> 116) & (2 ** 36 - 1)) * 10 ** ((configuration >> 48) & 0xff);
        uint256 accruedToTreasury =
            Math.mulDivUp(reserve.accruedToTreasury, pool.getReserveNormalizedIncome(asset), RAY);
        market.supplyCapacity =
            supplyCap == 0 ? UNKNOWN - 1 : Math.zeroFloorSub(supplyCap, market.totalSupplied + accruedToTreasury);
    }

    /// @dev Returns the underlying amount of one whole share, computed as in `PricingLib`.
    function getSharePrice(IERC4626 vault) external view returns (uint256) {
        return vault.convertToAssets(10 ** vault.decimals());
    }

    function getVaultMarket(IERC4626 vault, address holder) external view returns (LendingMarketData memory market) {
        market.totalSupplied = _tryReadUint(address(vault), abi.encodeCall(vault.totalAssets, ()));
        market.withdrawable = _tryReadUint(address(vault), abi.encodeCall(vault.maxWithdraw, holder));
        market.supplyCapacity = _tryReadUint(address(vault), abi.encodeCall(vault.maxDeposit, holder));
        market.paused = _tryReadUint(address(vault), abi.encodeCall(IPausable.paused, ()));
        market.frozen = UNKNOWN;
        market.badDebt = _tryReadUint(address(vault), abi.encodeCall(IMetaMorpho.lostAssets, ()));
        try this.getMorphoMetrics(IMetaMorpho(address(vault))) returns (
            uint256 rate, uint256 utilisation, uint256 liquidity
        ) {
            market.supplyRate = rate;
            market.utilisation = utilisation;
            market.liquidity = liquidity;
        } catch {
            market.supplyRate = UNKNOWN;
            market.utilisation = UNKNOWN;
            market.liquidity = UNKNOWN;
        }
    }

    /// @dev Averages `rate` and `utilisation` over the markets of `vault`, weighted by its supply in each, and sums
    /// `liquidity`.
    function getMorphoMetrics(IMetaMorpho vault)
        external
        view
        returns (uint256 rate, uint256 utilisation, uint256 liquidity)
    {
        IMorpho morpho = vault.MORPHO();
        uint256 totalVaultSupply;
        for (uint256 i = vault.withdrawQueueLength(); i > 0; --i) {
            bytes32 marketId = vault.withdrawQueue(i - 1);
            IMorpho.MarketState memory market = morpho.market(marketId);
            if (market.totalSupplyAssets == 0) continue;
            // Morpho's share conversion adds 1 virtual asset and 1e6 virtual shares.
            uint256 vaultSupply = morpho.position(marketId, address(vault)) * (market.totalSupplyAssets + 1)
                / (market.totalSupplyShares + 1e6);
            uint256 vaultBorrowed = vaultSupply * market.totalBorrowAssets / market.totalSupplyAssets;
            totalVaultSupply += vaultSupply;
            utilisation += vaultBorrowed;
            liquidity += Math.min(vaultSupply, Math.zeroFloorSub(market.totalSupplyAssets, market.totalBorrowAssets));
            if (vaultBorrowed == 0) continue;
            IMorpho.MarketParams memory params = morpho.idToMarketParams(marketId);
            if (address(params.irm) == address(0)) continue;
            rate += vaultBorrowed * Math.mulWad(params.irm.borrowRateView(params, market) * 365 days, 1e18 - market.fee);
        }
        // If `totalVaultSupply` is 0, the division reverts and `getVaultMarket` reports `UNKNOWN`.
        return (
            Math.mulWad(rate / totalVaultSupply, 1e18 - vault.fee()) * BPS_SCALE / 1e18,
            utilisation * BPS_SCALE / totalVaultSupply,
            liquidity
        );
    }

    /// @notice Returns the part of `order.amount` that `LendingVenue` would spend for `holder`, and the resulting
    /// output.
    function quoteLending(Swap calldata order, address holder)
        external
        view
        returns (uint256 amountIn, uint256 amountOut)
    {
        amountIn = Math.min(order.amount, _getMaxWithdrawal(order.give, order.giveKind, holder));
        uint256 underlying = _previewRedeem(order, amountIn);
        uint256 maxDeposit = _getMaxDeposit(order.get, order.getKind, holder);
        if (underlying > maxDeposit) {
            amountIn = Math.fullMulDiv(amountIn, maxDeposit, underlying);
            underlying = _previewRedeem(order, amountIn);
        }
        bool mintsShares = order.getKind == AssetKind.Vault && underlying != 0;
        amountOut = mintsShares ? IERC4626(order.get).previewDeposit(underlying) : underlying;
    }

    function _previewRedeem(Swap calldata order, uint256 amountIn) private view returns (uint256) {
        return order.giveKind == AssetKind.Vault ? IERC4626(order.give).previewRedeem(amountIn) : amountIn;
    }

    function _getMaxWithdrawal(address token, AssetKind kind, address holder) private view returns (uint256) {
        if (kind == AssetKind.Spot) return type(uint256).max;
        if (kind == AssetKind.Aave) return getAaveMarket(IAToken(token), holder).liquidity;
        uint256 maxShares = IERC4626(token).maxRedeem(holder);
        // Some vaults return 0 from both `maxRedeem` and `maxDeposit`. `LendingVenue` attempts the redemption anyway,
        // so report no limit and let the simulation detect a failure.
        bool reportsNoLimits = maxShares == 0 && IERC4626(token).maxDeposit(holder) == 0;
        return reportsNoLimits || maxShares >= IERC20(token).balanceOf(holder) ? type(uint256).max : maxShares;
    }

    function _getMaxDeposit(address token, AssetKind kind, address holder) private view returns (uint256) {
        if (kind == AssetKind.Spot) return type(uint256).max;
        if (kind == AssetKind.Vault) return IERC4626(token).maxDeposit(holder);
        // Interest accrues against the supply cap until inclusion. A margin of 1e-6 covers 10 minutes at 5% a year.
        LendingMarketData memory market = getAaveMarket(IAToken(token), holder);
        return Math.zeroFloorSub(market.supplyCapacity, market.totalSupplied / 1e6);
    }

    function _tryReadUint(address target, bytes memory data) private view returns (uint256) {
        (bool success,, bytes memory returnData) = LibCall.tryStaticCall(target, gasleft() / 2, 32, data);
        return success && returnData.length == 32 ? Math.min(abi.decode(returnData, (uint256)), UNKNOWN - 1) : UNKNOWN;
    }
}
