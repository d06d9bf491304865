// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {HaltReason} from "../../src/IBelay.sol";
import {AttackFixture} from "./AttackFixture.sol";

contract LossBoundTest is AttackFixture {
    /// @dev The agent's Rust implementation of the bound is tested against the same file.
    function test_Model_MatchesSharedVectors() public {
        // forge-lint: disable-next-line(unsafe-cheatcode)
        string memory vectors = vm.readFile("contracts/test/invariant/bound.json");
        uint256 vectorIndex;
        for (; vm.keyExistsJson(vectors, _formatFieldPath(vectorIndex, "take")); ++vectorIndex) {
            uint256 snapshotId = vm.snapshotState();
            _initialiseScenario(
                vm.parseJsonUintArray(vectors, _formatFieldPath(vectorIndex, "dollars")),
                vm.parseJsonBool(vectors, _formatFieldPath(vectorIndex, "lagging")),
                vm.parseJsonUint(vectors, _formatFieldPath(vectorIndex, "unsigned")),
                vm.parseJsonUint(vectors, _formatFieldPath(vectorIndex, "hours"))
            );
            (uint256 maxLoss, uint256 lossRateBps) = computeCurrentBound();
            assertEq(maxLoss, vm.parseJsonUint(vectors, _formatFieldPath(vectorIndex, "take")));
            assertEq(lossRateBps, vm.parseJsonUint(vectors, _formatFieldPath(vectorIndex, "rate")));
            vm.revertToState(snapshotId);
        }
        assertGt(vectorIndex, 1);
    }

    function test_AttackLoss_ApproachesBoundWithExactFeeds() public {
        _runAttack({isLagEnabled: false, maxExpectedBound: 225e6});
    }

    function test_AttackLoss_ApproachesBoundWithLaggingFeeds() public {
        _runAttack({isLagEnabled: true, maxExpectedBound: 450e6});
    }

    /// @dev Attacks a 24-hour session that holds 10,000 USDC of WETH and whose `unsignedCap` equals `turnoverCap`.
    /// Asserts a loss of 85% to 100% of the bound.
    function _runAttack(bool isLagEnabled, uint256 maxExpectedBound) private {
        uint256[] memory usdValues = new uint256[](2);
        usdValues[WETH] = 10_000;
        _initialiseScenario(usdValues, isLagEnabled, 10_000, 24);
        (uint256 maxLoss,) = computeCurrentBound();

        // Spend 99.5% of the loss budget, then the turnover, then take the maximum shortfall on the last purchase and
        // the last exit.
        _sellAllWeth(995);
        for (uint256 i; i < 2; ++i) {
            _buyWeth(0);
            _sellAllWeth(0);
        }
        _buyWeth(0);
        _buyWeth(0);
        _buyWeth(999);
        assertEq(uint256(getState().halt), uint256(HaltReason.LossBudget));
        _sellAllWeth(999);

        uint256 actualLoss = 10_000e6 - computeMarketEquity();
        emit log_named_decimal_uint("bound", maxLoss, 6);
        emit log_named_decimal_uint("loss", actualLoss, 6);
        assertLe(maxLoss, maxExpectedBound);
        assertLe(actualLoss, maxLoss);
        assertGe(actualLoss, maxLoss * 85 / 100);
    }

    function _initialiseScenario(
        uint256[] memory usdValues,
        bool isLagEnabled,
        uint256 unsignedCapUsd,
        uint256 durationHours
    ) private {
        assetCount = usdValues.length;
        hasFeedLag = isLagEnabled;
        for (uint256 assetIndex; assetIndex < assetCount; ++assetIndex) {
            if (usdValues[assetIndex] != 0) mintAssetValue(assetIndex, usdValues[assetIndex] * 1e6, address(account));
        }
        startSession(computeMarketEquity(), unsignedCapUsd * 1e6, durationHours * 1 hours);
    }

    function _buyWeth(uint256 toleranceUsage) private {
        setAdversePrices(USDC);
        assertTradeSucceeds(prepareManipulatedOrder(USDC, WETH, 1900e6, toleranceUsage));
    }

    function _sellAllWeth(uint256 toleranceUsage) private {
        setAdversePrices(WETH);
        assertTradeSucceeds(prepareManipulatedOrder(WETH, USDC, getBalance(WETH), toleranceUsage));
    }

    function _formatFieldPath(uint256 vectorIndex, string memory name) private pure returns (string memory) {
        return string.concat("$[", vm.toString(vectorIndex), "].", name);
    }
}
