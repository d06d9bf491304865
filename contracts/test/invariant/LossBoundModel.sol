// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {IERC4626} from "@openzeppelin/contracts/interfaces/IERC4626.sol";
import {FixedPointMathLib as Math} from "solady/utils/FixedPointMathLib.sol";
import {Asset, AssetKind, Grant, HaltReason, IBelayAccount, State} from "../../src/IBelay.sol";

/// @notice Solidity model of the loss bound in docs/security.md. The vectors in bound.json check that it equals the
/// agent's implementation exactly.
contract LossBoundModel {
    /// @dev `tolerance`, `concentrationCap` and `lag` are in parts per billion.
    struct PositionRisk {
        uint256 value;
        uint256 tolerance;
        uint256 concentrationCap;
        uint256 lag;
    }

    struct PortfolioTotals {
        uint256 equity;
        uint256 turnover;
        uint256 tolerance;
        uint256 maxLag;
        uint256 exitShortfall;
        uint256 positionLagLoss;
    }

    uint256 private constant PPB_SCALE = 1e9;
    uint256 private constant PPB_PER_BPS = 1e5;

    /// @param values Value of each position at oracle prices, in base units.
    /// @param lagsBps Maximum deviation of each feed from the market price, in basis points.
    /// @return maxLoss Maximum loss of the current equity, in base units.
    /// @return lossRateBps Maximum loss of value that is added later, in basis points.
    function computeLossBound(IBelayAccount account, uint256[] calldata values, uint256[] calldata lagsBps)
        external
        view
        returns (uint256 maxLoss, uint256 lossRateBps)
    {
        (Grant memory grant, State memory state) = account.describe();
        if (state.revoked || block.timestamp >= grant.expiry) return (0, 0);

        PortfolioTotals memory totals;
        totals.equity = values[0];
        totals.turnover = _computeRemainingTurnover(grant, state);
        PositionRisk[] memory positions = new PositionRisk[](values.length - 1);
        for (uint256 assetIndex = 1; assetIndex < values.length; ++assetIndex) {
            PositionRisk memory position = positions[assetIndex - 1];
            position.value = values[assetIndex];
            position.tolerance = Math.max(grant.assets[assetIndex].tolerance, grant.assets[0].tolerance) * PPB_PER_BPS;
            position.concentrationCap = grant.assets[assetIndex].concentrationCap * PPB_PER_BPS;
            position.lag = _computeLag(grant.assets[assetIndex], lagsBps[assetIndex], lagsBps[0]);
            _accumulatePosition(totals, position);
        }
        maxLoss = _computeMaxLoss(grant, state, totals, positions);
        return maxLoss > totals.equity ? (totals.equity, 10_000) : (maxLoss, _computeLossRate(grant, totals, positions));
    }

    function _accumulatePosition(PortfolioTotals memory totals, PositionRisk memory position) private pure {
        totals.equity += position.value;
        totals.tolerance = Math.max(totals.tolerance, position.tolerance);
        totals.maxLag = Math.max(totals.maxLag, position.lag);
        totals.exitShortfall += _applyRatio(position.tolerance, position.value);
        totals.positionLagLoss += _applyRatio(position.lag, position.value);
    }

    function _computeMaxLoss(
        Grant memory grant,
        State memory state,
        PortfolioTotals memory totals,
        PositionRisk[] memory positions
    ) private pure returns (uint256) {
        uint256 lastOrderShortfall = _applyRatio(
            totals.tolerance, Math.min(_applyRatio(grant.orderCap * PPB_PER_BPS, totals.equity), grant.unsignedCap)
        );
        uint256 budgetBound = Math.zeroFloorSub(grant.lossBudget, state.loss)
            + _applyFeedSwing(totals, lastOrderShortfall + _computeFinalExitShortfall(positions, totals.equity));
        uint256 volumeBound =
            _applyFeedSwing(totals, totals.exitShortfall + _applyRatio(totals.tolerance, 2 * totals.turnover));
        uint256 shortfall = Math.max(Math.min(budgetBound, volumeBound), _applyFeedSwing(totals, totals.exitShortfall));
        return shortfall + totals.positionLagLoss + _applyRatio(totals.maxLag, 2 * totals.turnover);
    }

    function _computeLossRate(Grant memory grant, PortfolioTotals memory totals, PositionRisk[] memory positions)
        private
        pure
        returns (uint256)
    {
        uint256 capSum = 0;
        uint256 minCap = PPB_SCALE;
        for (uint256 i; i < positions.length; ++i) {
            capSum = capSum + positions[i].concentrationCap;
            minCap = Math.min(minCap, positions[i].concentrationCap);
        }
        uint256 tradedBps = 10_000 + (totals.turnover == 0 ? 0 : grant.orderCap + (capSum - minCap) / PPB_PER_BPS);
        return Math.min(
            _applyFeedSwing(totals, _applyRatio(totals.tolerance, tradedBps)) + _applyRatio(totals.maxLag, 10_000),
            10_000
        );
    }

    function _computeFinalExitShortfall(PositionRisk[] memory positions, uint256 equity)
        private
        pure
        returns (uint256 maxShortfall)
    {
        for (uint256 i = 1; i < positions.length; ++i) {
            for (uint256 j = i; j > 0 && positions[j].tolerance > positions[j - 1].tolerance; --j) {
                (positions[j], positions[j - 1]) = (positions[j - 1], positions[j]);
            }
        }
        for (uint256 lastPurchaseIndex; lastPurchaseIndex < positions.length; ++lastPurchaseIndex) {
            uint256 remaining = equity;
            uint256 sum = 0;
            for (uint256 i; i < positions.length; ++i) {
                uint256 value = _applyRatio(positions[i].concentrationCap, equity);
                value = Math.min(i == lastPurchaseIndex ? value : Math.max(value, positions[i].value), remaining);
                remaining -= value;
                sum += _applyRatio(positions[i].tolerance, value);
            }
            maxShortfall = Math.max(maxShortfall, sum);
        }
    }

    function _computeRemainingTurnover(Grant memory grant, State memory state) private view returns (uint256) {
        if (state.halt != HaltReason.None || state.signatureRequired || state.loss >= grant.lossBudget) return 0;
        uint256 windowIndex = (block.timestamp - grant.start) / 1 days;
        uint256 laterWindowCount = (grant.expiry - 1 - grant.start) / 1 days - windowIndex;
        uint256 remaining = windowIndex == state.window
            ? Math.min(grant.unsignedCap - state.unsignedTurnover, grant.turnoverCap - state.turnover)
            : grant.unsignedCap;
        return remaining + grant.unsignedCap * laterWindowCount;
    }

    function _computeLag(Asset memory asset, uint256 assetLagBps, uint256 baseLagBps) private view returns (uint256) {
        if (asset.kind == AssetKind.Aave) return 0;
        if (asset.kind == AssetKind.Spot) {
            return Math.max(
                _computeRelativeExcess(10_000 + assetLagBps, 10_000 - baseLagBps),
                _computeRelativeExcess(10_000 + baseLagBps, 10_000 - assetLagBps)
            );
        }
        uint256 price = IERC4626(asset.token).convertToAssets(10 ** asset.decimals);
        uint256 maxDeviation = asset.shareAnchor * asset.band / 10_000;
        return Math.max(
            _computeRelativeExcess(price + 1, asset.shareAnchor - maxDeviation),
            _computeRelativeExcess(asset.shareAnchor + maxDeviation, price)
        );
    }

    function _applyFeedSwing(PortfolioTotals memory totals, uint256 value) private pure returns (uint256) {
        value += _applyRatio(totals.maxLag, value);
        return value + _applyRatio(totals.maxLag, value);
    }

    function _computeRelativeExcess(uint256 high, uint256 low) private pure returns (uint256) {
        return Math.min(Math.mulDivUp(Math.zeroFloorSub(high, low), PPB_SCALE, low), PPB_SCALE);
    }

    function _applyRatio(uint256 ratioPpb, uint256 amount) private pure returns (uint256) {
        return Math.mulDivUp(amount, ratioPpb, PPB_SCALE);
    }
}
