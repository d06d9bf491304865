// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {PackedUserOperation} from "@account-abstraction/contracts/interfaces/IAccount.sol";
import {CommonBase} from "forge-std/Base.sol";
import {FixedPointMathLib as Math} from "solady/utils/FixedPointMathLib.sol";
import {LibRLP} from "solady/utils/LibRLP.sol";
import {BelayAccount} from "../src/BelayAccount.sol";
import {Asset, Grant, HaltReason, Marks, State, Trade} from "../src/IBelay.sol";
import {MockVenue, NonStandardToken} from "../test/support/AdversarialMocks.sol";
import {MockPriceFeed} from "../test/support/Mocks.sol";

/// @notice Halmos proofs, run by scripts/prove. Each `check_` function is an inductive step: from arbitrary limits and
/// counters within them, one call to the account leaves the counters within the limits. A revert changes no state.
/// @dev The token price is fixed at 1/4, which exercises rounding and is tractable for the solver. This contract acts
/// as the factory, the owner and the EntryPoint.
contract AccountProofs is CommonBase {
    struct SymbolicLimits {
        uint16 orderCap;
        uint16 concentrationCap;
        uint16 tolerance;
        uint96 turnoverCap;
        uint96 unsignedCap;
        uint96 lossBudget;
        uint96 riskThreshold;
        uint72 gasBudget;
        uint72 exitGasReserve;
    }

    struct SymbolicCounters {
        uint96 turnover;
        uint96 unsignedTurnover;
        uint96 loss;
        uint72 gasSpent;
    }

    /// @dev The account's initial input and output balances, and the amounts that the venue spends and returns.
    struct SymbolicFill {
        uint64 balanceIn;
        uint64 balanceOut;
        uint64 amountIn;
        uint64 amountOut;
    }

    uint256 private constant BASE_INDEX = 0;
    uint256 private constant TOKEN_INDEX = 1;
    uint256 private constant START_TIME = 1_800_000_000;

    BelayAccount private account;
    NonStandardToken[2] private tokens;
    MockPriceFeed[2] private feeds;
    MockVenue private venue;

    function setUp() public {
        vm.warp(START_TIME);
        account = new BelayAccount(address(this));
        tokens = [new NonStandardToken(6), new NonStandardToken(6)];
        feeds = [new MockPriceFeed(8, 4), new MockPriceFeed(8, 1)];
        venue = new MockVenue();
    }

    function check_Purchase_RespectsCaps(
        SymbolicLimits memory limits,
        SymbolicCounters memory initial,
        SymbolicFill memory fill
    ) public {
        _initialiseAccount(limits, initial);
        _executeTrade(BASE_INDEX, TOKEN_INDEX, fill);
        uint256 equityBefore = fill.balanceIn + _toBaseRoundDown(fill.balanceOut);
        uint256 positionValue = _toBaseRoundDown(tokens[TOKEN_INDEX].balanceOf(address(account)));
        uint256 equityAfter = tokens[BASE_INDEX].balanceOf(address(account)) + positionValue;
        assert(equityBefore > limits.riskThreshold);
        assert(fill.amountIn <= _applyBps(equityBefore, limits.orderCap));
        assert(positionValue <= _applyBps(equityAfter, limits.concentrationCap));
    }

    function check_Purchase_ChargesTurnover(
        SymbolicLimits memory limits,
        SymbolicCounters memory initial,
        SymbolicFill memory fill,
        uint32 elapsed
    ) public {
        _initialiseAccount(limits, initial);
        vm.warp(START_TIME + elapsed);
        State memory stateAfter = _executeTrade(BASE_INDEX, TOKEN_INDEX, fill);
        bool isSameWindow = uint256(elapsed) / 1 days == 0;
        assert(stateAfter.turnover == uint256(isSameWindow ? initial.turnover : 0) + fill.amountIn);
        assert(stateAfter.unsignedTurnover == uint256(isSameWindow ? initial.unsignedTurnover : 0) + fill.amountIn);
        assert(stateAfter.turnover <= limits.turnoverCap);
        assert(stateAfter.unsignedTurnover <= limits.unsignedCap);
    }

    function check_Purchase_ChargesLossBudget(
        SymbolicLimits memory limits,
        SymbolicCounters memory initial,
        SymbolicFill memory fill
    ) public {
        _initialiseAccount(limits, initial);
        State memory stateAfter = _executeTrade(BASE_INDEX, TOKEN_INDEX, fill);
        assert(initial.loss < limits.lossBudget);
        _assertLossCharged(limits, initial, stateAfter, fill.amountIn, _toBaseRoundDown(fill.amountOut));
    }

    function check_Exit_ChargesLossBudgetButNotTurnover(
        SymbolicLimits memory limits,
        SymbolicCounters memory initial,
        SymbolicFill memory fill
    ) public {
        _initialiseAccount(limits, initial);
        State memory stateAfter = _executeTrade(TOKEN_INDEX, BASE_INDEX, fill);
        assert(stateAfter.turnover == initial.turnover && stateAfter.unsignedTurnover == initial.unsignedTurnover);
        _assertLossCharged(limits, initial, stateAfter, Math.divUp(fill.amountIn, 4), fill.amountOut);
    }

    function check_Validation_ChargesGasBudget(
        SymbolicLimits memory limits,
        SymbolicCounters memory initial,
        uint256[4] memory gasFields,
        bytes32[2] memory signature,
        bool isExit
    ) public {
        _initialiseAccount(limits, initial);
        PackedUserOperation memory op;
        op.accountGasLimits = bytes32(gasFields[0]);
        op.preVerificationGas = gasFields[1];
        op.gasFees = bytes32(gasFields[2]);
        op.signature = abi.encodePacked(signature, uint8(27));
        op.callData = abi.encodeCall(
            account.trade, (isExit ? _buildOrder(TOKEN_INDEX, BASE_INDEX) : _buildOrder(BASE_INDEX, TOKEN_INDEX))
        );
        // The EntryPoint reverts unless the low 160 bits of `validationData` are 0.
        vm.assume(account.validateUserOp(op, bytes32(gasFields[3]), 0) % 2 ** 160 == 0);

        (, State memory stateAfter) = account.describe();
        uint256 gasUnits = (gasFields[0] >> 128) + (gasFields[0] & type(uint128).max) + gasFields[1];
        assert(stateAfter.gasSpent == initial.gasSpent + gasUnits * (gasFields[2] & type(uint128).max));
        assert(stateAfter.gasSpent <= limits.gasBudget);
        assert(
            isExit || stateAfter.gasSpent == initial.gasSpent
                || stateAfter.gasSpent <= limits.gasBudget - limits.exitGasReserve
        );
    }

    function _assertLossCharged(
        SymbolicLimits memory limits,
        SymbolicCounters memory initial,
        State memory stateAfter,
        uint256 valueIn,
        uint256 valueOut
    ) private pure {
        if (valueOut >= valueIn) return assert(stateAfter.loss == initial.loss);
        uint256 loss = initial.loss + (valueIn - valueOut);
        assert(valueIn - valueOut <= _applyBps(valueIn, limits.tolerance));
        assert(stateAfter.loss == (loss > type(uint96).max ? type(uint96).max : loss));
        assert((stateAfter.halt == HaltReason.LossBudget) == (loss >= limits.lossBudget));
    }

    function _initialiseAccount(SymbolicLimits memory limits, SymbolicCounters memory initial) private {
        Grant memory grant;
        grant.key = address(1);
        grant.approver = address(2);
        grant.expiry = type(uint40).max;
        grant.gasBudget = limits.gasBudget;
        grant.exitGasReserve = limits.exitGasReserve;
        grant.orderCap = limits.orderCap;
        grant.lossBudget = limits.lossBudget;
        grant.turnoverCap = limits.turnoverCap;
        grant.unsignedCap = limits.unsignedCap;
        grant.assets = new Asset[](2);
        grant.venues = new address[](1);
        grant.venues[0] = address(venue);
        for (uint256 assetIndex; assetIndex < 2; ++assetIndex) {
            Asset memory asset = grant.assets[assetIndex];
            asset.token = address(tokens[assetIndex]);
            asset.feed = address(feeds[assetIndex]);
            asset.maxAge = type(uint32).max;
        }
        grant.assets[TOKEN_INDEX].tolerance = limits.tolerance;
        grant.assets[TOKEN_INDEX].concentrationCap = limits.concentrationCap;
        account.initialiseAndAuthorise(
            address(this), grant, Marks({capital: 0, goal: 0, riskThreshold: limits.riskThreshold})
        );
        // Halmos assigns sequential addresses to new contracts, so copy the stored grant to its CREATE address.
        vm.etch(LibRLP.computeAddress(address(account), 1), address(uint160(address(venue)) + 1).code);

        vm.assume(initial.turnover <= limits.turnoverCap);
        vm.assume(initial.unsignedTurnover <= limits.unsignedCap);
        vm.assume(initial.gasSpent <= limits.gasBudget);
        vm.store(address(account), 0, bytes32(1 | uint256(initial.gasSpent) << 88 | uint256(initial.loss) << 160));
        vm.store(
            address(account),
            bytes32(uint256(1)),
            bytes32(uint256(initial.turnover) << 32 | uint256(initial.unsignedTurnover) << 128)
        );
        (, State memory stored) = account.describe();
        assert(stored.turnover == initial.turnover && stored.unsignedTurnover == initial.unsignedTurnover);
        assert(stored.loss == initial.loss && stored.gasSpent == initial.gasSpent);
    }

    function _executeTrade(uint256 assetIn, uint256 assetOut, SymbolicFill memory fill)
        private
        returns (State memory stateAfter)
    {
        tokens[assetIn].mint(address(account), fill.balanceIn);
        tokens[assetOut].mint(address(account), fill.balanceOut);
        venue.setAmounts(fill.amountIn, fill.amountOut);
        account.trade(_buildOrder(assetIn, assetOut));
        (, stateAfter) = account.describe();
    }

    function _buildOrder(uint256 assetIn, uint256 assetOut) private pure returns (Trade memory order) {
        order.grant = 1;
        order.give = assetIn;
        order.get = assetOut;
        order.deadline = type(uint256).max;
        order.maxGive = type(uint256).max;
    }

    function _toBaseRoundDown(uint256 amount) private pure returns (uint256) {
        return amount / 4;
    }

    function _applyBps(uint256 amount, uint256 bps) private pure returns (uint256) {
        return Math.rawDiv(Math.rawMul(amount, bps), 10_000);
    }
}
