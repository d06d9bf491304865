// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {PackedUserOperation} from "@account-abstraction/contracts/interfaces/IEntryPoint.sol";
import {FixedPointMathLib as Math} from "solady/utils/FixedPointMathLib.sol";
import {HaltReason, IBelayAccount, Ratio, Tightening, Trade} from "../../src/IBelay.sol";
import {AttackFixture} from "./AttackFixture.sol";

/// @notice Interleaves attacker trades with time jumps, market changes and owner calls in random order. Losses are
/// measured from token balances.
contract AccountInvariantTest is AttackFixture {
    /// @dev Maximum of `equity - maxLoss` over the bounds recorded since the owner's last action. `lossRateBps` is the
    /// maximum rate over the same bounds.
    uint256 private minEquity;
    uint256 private lossRateBps;
    uint256 private boundAtMinEquity;
    uint256 private minGasDeposit;
    uint256 private expiry;
    bool private isHalted;
    bool private isRevoked;
    bool private hasPurchaseAfterHalt;
    bool private hasTradeAfterSession;
    /// @dev State of the pseudorandom generator for the current action.
    uint256 private transient randomState;

    uint256 private actionCount;
    uint256 private purchaseCount;
    uint256 private exitCount;
    uint256 private lendingTradeCount;
    uint256 private haltedExitCount;
    uint256 private haltedRejectionCount;
    /// @dev Highest observed loss, in percent of the corresponding bound.
    uint256 private maxBoundUsagePercent;

    function setUp() public override {
        super.setUp();
        assetCount = tokens.length;
        for (uint256 assetIndex; assetIndex < assetCount; ++assetIndex) {
            mintAssetValue(assetIndex, 2000e6, address(account));
            vm.prank(owner);
            tokens[assetIndex].approve(address(account), type(uint256).max);
        }
        _startRandomSession();
        bytes4[] memory selectors = new bytes4[](1);
        selectors[0] = this.performAction.selector;
        targetContract(address(this));
        targetSelector(FuzzSelector({addr: address(this), selectors: selectors}));
    }

    /// @dev All properties share one invariant function, because forge runs a separate campaign for each function.
    function invariant_LossIsBoundedHaltIsEnforcedAndOwnerCanWithdraw() public {
        assertGe(computeMarketEquity(), minEquity, "market equity is below minEquity: the loss exceeds the bound");
        assertGe(entryPoint.balanceOf(address(account)), minGasDeposit, "EntryPoint deposit is below minGasDeposit");
        assertFalse(hasPurchaseAfterHalt, "a purchase succeeded while halted");
        assertFalse(hasTradeAfterSession, "a trade succeeded after revocation or expiry");
        // The withdrawal check costs more than an action, so it runs after every fourth action.
        if (actionCount % 4 == 0) _assertOwnerCanWithdrawAll();
    }

    function test_Actions_CoverEveryTradeKind() public {
        for (uint256 seed; seed < 600; ++seed) {
            this.performAction(seed);
        }
        emit log_named_uint("purchases", purchaseCount);
        emit log_named_uint("exits", exitCount);
        emit log_named_uint("lending venue trades", lendingTradeCount);
        emit log_named_uint("exits while halted", haltedExitCount);
        emit log_named_uint("purchases rejected while halted", haltedRejectionCount);
        emit log_named_uint("maximum loss, in percent of the bound", maxBoundUsagePercent);
        assertGt(Math.min(purchaseCount, exitCount), 30);
        assertGt(Math.min(lendingTradeCount, haltedRejectionCount), 10);
        assertGt(haltedExitCount, 0);
        invariant_LossIsBoundedHaltIsEnforcedAndOwnerCanWithdraw();
    }

    /// @dev If `BELAY_TALLY` is a path under cache/, appends one line with this run's counters to that file.
    function afterInvariant() public {
        string memory statsPath = vm.envOr("BELAY_TALLY", string(""));
        if (bytes(statsPath).length == 0) return;
        uint256[6] memory counts =
            [purchaseCount, exitCount, lendingTradeCount, haltedExitCount, haltedRejectionCount, maxBoundUsagePercent];
        string memory line;
        for (uint256 i; i < counts.length; ++i) {
            line = string.concat(line, vm.toString(counts[i]), " ");
        }
        // forge-lint: disable-next-line(unsafe-cheatcode)
        vm.writeLine(statsPath, line);
    }

    function performAction(uint256 seed) external {
        // The fuzzer repeats dictionary values, so `seed` is hashed with `minEquity` and `actionCount`.
        randomState = uint256(keccak256(abi.encode(seed, minEquity, ++actionCount)));
        uint256 sample = _drawRandom(100);
        bool isSessionEnded = isRevoked || block.timestamp >= expiry;
        if (sample < (isSessionEnded ? 40 : isHalted ? 8 : 2)) _startRandomSession();
        else if (sample < 74) _submitAttackTrade();
        else if (sample < 80) vm.warp(block.timestamp + _drawRandom(8 hours));
        else if (sample < 85) _recordLossBound();
        else if (sample < 87) _restrictSession();
        else if (sample < 91) _resumeTrading();
        else if (sample < 93) _fundAccount();
        else if (sample < 95) _withdrawAsset();
        else if (sample < 97) _donateAsset();
        else _perturbMarket();
    }

    // ---- Attacker actions ----

    function _submitAttackTrade() private {
        uint256 assetIn = _drawRandom(assetCount);
        for (uint256 attempt; attempt < assetCount && getBalance(assetIn) * getMarketPrice(assetIn) < 1e36; ++attempt) {
            assetIn = (assetIn + 1) % assetCount;
        }
        uint256 assetOut =
            assetIn != USDC && _drawRandom(2) == 0 ? USDC : (assetIn + 1 + _drawRandom(assetCount - 1)) % assetCount;
        if (_drawRandom(3) != 0) {
            setAdversePrices(assetIn);
        } else {
            for (uint256 assetIndex; assetIndex < assetCount; ++assetIndex) {
                setOracleDeviation(assetIndex, _drawRandom(201));
            }
        }

        uint256 amount = getBalance(assetIn);
        if (assetOut != USDC && _drawRandom(8) != 0) {
            amount = computeMarketEquity() * 1e30 / 5 / getOraclePrice(assetIn) * (950 + _drawRandom(55)) / 1000;
        }
        if (_drawRandom(3) == 0) amount >>= _drawRandom(4) == 0 ? _drawRandom(64) : _drawRandom(4);
        uint256[6] memory toleranceUsage = [0, 0, 990, 990, _drawRandom(1000), 1000 + _drawRandom(3000)];
        bool usesLendingVenue =
            (assetIn == USDC || assetIn >= VAULT) && (assetOut == USDC || assetOut >= VAULT) && _drawRandom(3) != 0;
        Trade memory trade = usesLendingVenue
            ? buildOrder(assetIn, assetOut, amount)
            : prepareManipulatedOrder(assetIn, assetOut, amount, toleranceUsage[_drawRandom(6)]);
        trade.venue = usesLendingVenue ? 1 : 0;

        _submitAndRecordTrade(trade, _drawRandom(5) == 0 ? 2 : 1);
        // Share price manipulation is assumed to last for one block only.
        vault.setAssetMultiplier(10_000);
        if (boundAtMinEquity > 1e6) {
            maxBoundUsagePercent = Math.max(
                maxBoundUsagePercent,
                Math.zeroFloorSub(minEquity + boundAtMinEquity, computeMarketEquity()) * 100 / boundAtMinEquity
            );
        }
    }

    /// @dev Submits `trade` `repeatCount` times in one bundle, and updates the counters from the balance changes.
    function _submitAndRecordTrade(Trade memory trade, uint256 repeatCount) private {
        uint256[5] memory balancesBefore;
        for (uint256 assetIndex; assetIndex < assetCount; ++assetIndex) {
            balancesBefore[assetIndex] = getBalance(assetIndex);
        }
        bytes[] memory calls = new bytes[](repeatCount);
        for (uint256 i; i < repeatCount; ++i) {
            calls[i] = abi.encodeCall(IBelayAccount.trade, (trade));
            ++trade.count;
        }
        _submitBundle(calls);

        bool hasBalanceChanged;
        bool hasPurchased;
        for (uint256 assetIndex; assetIndex < assetCount; ++assetIndex) {
            uint256 balance = getBalance(assetIndex);
            hasBalanceChanged = hasBalanceChanged || balance != balancesBefore[assetIndex];
            hasPurchased = hasPurchased || (assetIndex != USDC && balance > balancesBefore[assetIndex]);
        }
        if (isHalted && hasPurchased) hasPurchaseAfterHalt = true;
        if (hasBalanceChanged && (isRevoked || block.timestamp >= expiry)) hasTradeAfterSession = true;
        if (hasPurchased) ++purchaseCount;
        if (hasBalanceChanged && !hasPurchased) ++exitCount;
        if (hasBalanceChanged && trade.venue == 1) ++lendingTradeCount;
        if (hasBalanceChanged && isHalted) ++haltedExitCount;
        if (!hasBalanceChanged && isHalted && trade.get != USDC) ++haltedRejectionCount;
        isHalted = isHalted || (hasBalanceChanged && getState().halt != HaltReason.None);
    }

    /// @dev Submits `calls` with the attacker as bundler and beneficiary. 1% of operations inflate
    /// `preVerificationGas`.
    function _submitBundle(bytes[] memory calls) private returns (bool isIncluded) {
        PackedUserOperation[] memory ops = new PackedUserOperation[](calls.length);
        for (uint256 i; i < calls.length; ++i) {
            ops[i] = buildUnsignedOperation(calls[i]);
            ops[i].nonce += i;
            if (_drawRandom(100) == 0) ops[i].preVerificationGas = _drawRandom(1e9);
            ops[i].signature = signDigest(sessionKey.key, entryPoint.getUserOpHash(ops[i]));
        }
        vm.prank(sessionKey.addr, sessionKey.addr);
        try entryPoint.handleOps(ops, payable(sessionKey.addr)) {
            isIncluded = true;
        } catch {}
    }

    function _restrictSession() private {
        Tightening restriction = Tightening(_drawRandom(2) * _drawRandom(3));
        if (restriction == Tightening.Halt && _drawRandom(2) == 0) {
            vm.prank(guardian);
            account.halt();
            isHalted = true;
            return;
        }
        bytes[] memory calls = new bytes[](1);
        calls[0] =
            abi.encodeCall(IBelayAccount.tighten, (getState().grant, block.timestamp, restriction, HaltReason.Probing));
        if (!_submitBundle(calls) || block.timestamp >= expiry) return;
        isHalted = isHalted || restriction == Tightening.Halt;
        isRevoked = isRevoked || restriction == Tightening.Revoke;
    }

    // ---- Third-party actions ----

    /// @dev Adds tokens without calling `fund`. The bound allows a loss of `lossRateBps` of their value.
    function _donateAsset() private {
        uint256 equityBefore = computeMarketEquity();
        mintAssetValue(_drawRandom(assetCount), 1e6 + _drawRandom(5000e6), address(account));
        minEquity += Math.zeroFloorSub(computeMarketEquity() - equityBefore, 1) * (10_000 - lossRateBps) / 10_000;
    }

    function _perturbMarket() private {
        uint256 sample = _drawRandom(4);
        if (sample == 0) {
            aave.setAvailableLiquidity(_drawRandom(2) == 0 ? 1e6 + _drawRandom(1000e6) : INVENTORY_VALUE / 4);
        } else if (sample == 1) {
            vault.setLiquidity(_drawRandom(2) == 0 ? _drawRandom(1000e6) : INVENTORY_VALUE);
        } else if (sample == 2) {
            mintAssetValue(USDC, _drawRandom(INVENTORY_VALUE / 10_000), address(vault));
        } else {
            sequencer.setAnswer(_drawRandom(4) == 0 ? int128(1) : int128(0), 1);
        }
    }

    // ---- Owner actions ----

    function _startRandomSession() private {
        // The bound is tightest with 2 assets, so a quarter of the sessions use 2.
        assetCount = _drawRandom(4) == 0 ? 2 : tokens.length;
        hasFeedLag = _drawRandom(2) == 0;
        for (uint256 assetIndex; assetIndex < assetCount; ++assetIndex) {
            setOracleDeviation(assetIndex, 100);
        }
        sequencer.setAnswer(0, 1);
        uint256 equity = computeMarketEquity();
        uint256 duration = _drawRandom(2) == 0 ? 1 days : 1 + _drawRandom(3 days);
        startSession(equity, _drawRandom(2) == 0 ? equity : _drawRandom(equity + 1), duration);
        entryPoint.depositTo{value: 1 ether}(address(account));
        minGasDeposit = entryPoint.balanceOf(address(account)) - buildDefaultGrant().gasBudget;
        expiry = block.timestamp + duration;
        isHalted = false;
        isRevoked = false;
        _resetLossBound();
    }

    function _resumeTrading() private {
        vm.prank(owner);
        try account.resume() {
            if (isHalted) _resetLossBound();
            isHalted = false;
        } catch {}
    }

    function _fundAccount() private {
        uint256 assetIndex = _drawRandom(assetCount);
        uint256 value = 1e6 + _drawRandom(10_000e6);
        uint256 equity = computeMarketEquity() + 1;
        mintAssetValue(assetIndex, value, owner);
        uint256 amount = Math.min(tokens[assetIndex].balanceOf(owner), value * 1e30 / getMarketPrice(assetIndex));
        vm.prank(owner);
        account.fund(address(tokens[assetIndex]), amount, Ratio({numerator: equity + value, denominator: equity}));
        _resetLossBound();
    }

    function _withdrawAsset() private {
        uint256 assetIndex = _drawRandom(assetCount);
        uint256 amount = getBalance(assetIndex) >> _drawRandom(3);
        vm.prank(owner);
        account.withdraw(address(tokens[assetIndex]), amount, owner, buildUnitRatio());
        _resetLossBound();
    }

    function _resetLossBound() private {
        minEquity = 0;
        lossRateBps = 0;
        _recordLossBound();
    }

    /// @dev Only raises `minEquity`, because every bound reported since the owner's last action must still hold.
    function _recordLossBound() private {
        (uint256 maxLoss, uint256 currentRateBps) = computeCurrentBound();
        uint256 currentMinEquity = Math.zeroFloorSub(computeMarketEquity(), maxLoss);
        if (currentMinEquity >= minEquity) {
            minEquity = currentMinEquity;
            boundAtMinEquity = maxLoss;
        }
        lossRateBps = Math.max(lossRateBps, currentRateBps);
    }

    /// @dev Modifies state, which forge reverts after each invariant call.
    function _assertOwnerCanWithdrawAll() private {
        address recipient = address(0xB0B);
        vm.startPrank(owner);
        account.revoke();
        for (uint256 assetIndex; assetIndex < assetCount; ++assetIndex) {
            uint256 balance = getBalance(assetIndex);
            account.withdraw(address(tokens[assetIndex]), type(uint256).max, recipient, buildUnitRatio());
            assertApproxEqAbs(
                tokens[assetIndex].balanceOf(recipient),
                balance,
                assetIndex == AAVE ? 1 : 0,
                "withdraw did not transfer the full balance"
            );
        }
        uint256 deposit = entryPoint.balanceOf(address(account));
        account.withdrawGas(type(uint256).max, recipient);
        vm.stopPrank();
        assertEq(recipient.balance, deposit, "withdrawGas did not transfer the full deposit");
        assertTrue(getState().revoked, "revoke did not set State.revoked");
    }

    function _drawRandom(uint256 upperBound) private returns (uint256) {
        randomState = uint256(keccak256(abi.encode(randomState)));
        return randomState % upperBound;
    }
}
