// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {PackedUserOperation} from "@account-abstraction/contracts/interfaces/PackedUserOperation.sol";
import {ECDSA} from "solady/utils/ECDSA.sol";
import {SafeCastLib} from "solady/utils/SafeCastLib.sol";
import {SafeTransferLib} from "solady/utils/SafeTransferLib.sol";
import {IPriceFeed, IUniswapV3Pool} from "../../src/ExternalInterfaces.sol";

// Baseline account and feeds for the gas benchmarks in agent/chain/tests/account/gas.

/// @notice Lower bound on the gas of an ERC-4337 swap: one signature check, no limits, and a direct call to `POOL`.
contract MinimalSwapAccount {
    address private immutable ENTRY_POINT;
    address private immutable KEY;
    IUniswapV3Pool private immutable POOL;
    address private immutable TOKEN0;

    constructor(address entryPoint, address key, IUniswapV3Pool pool, address token0) {
        ENTRY_POINT = entryPoint;
        KEY = key;
        POOL = pool;
        TOKEN0 = token0;
    }

    function validateUserOp(PackedUserOperation calldata op, bytes32 opHash, uint256) external view returns (uint256) {
        require(msg.sender == ENTRY_POINT);
        return ECDSA.tryRecoverCalldata(opHash, op.signature) == KEY ? 0 : 1;
    }

    function swapBase(int256 amount) external {
        require(msg.sender == ENTRY_POINT);
        POOL.swap(address(this), true, amount, 4295128740, "");
    }

    function uniswapV3SwapCallback(int256 amount0, int256, bytes calldata) external {
        require(msg.sender == address(POOL));
        SafeTransferLib.safeTransfer(TOKEN0, msg.sender, SafeCastLib.toUint256(amount0));
    }
}

/// @notice Price feed that stores one 8-decimal answer in a single storage slot.
contract SingleSlotFeed is IPriceFeed {
    int192 private _answer;
    uint64 private _updatedAt;

    constructor(int192 answer, uint64 updatedAt) {
        _answer = answer;
        _updatedAt = updatedAt;
    }

    function decimals() external pure returns (uint8) {
        return 8;
    }

    function latestRoundData() external view returns (uint80, int256, uint256, uint256, uint80) {
        return (1, _answer, _updatedAt, _updatedAt, 1);
    }
}

/// @notice Performs the same storage reads as a Chainlink aggregator: the latest round ID, then that round.
contract RoundAggregator {
    struct Round {
        int192 answer;
        uint64 updatedAt;
    }

    uint32 private _latestRoundId;
    mapping(uint32 roundId => Round) private _rounds;

    constructor(int192 answer, uint64 updatedAt) {
        _rounds[++_latestRoundId] = Round({answer: answer, updatedAt: updatedAt});
    }

    function latestRoundData() external view returns (uint80, int256, uint256, uint256, uint80) {
        uint32 roundId = _latestRoundId;
        Round memory round = _rounds[roundId];
        return (roundId, round.answer, round.updatedAt, round.updatedAt, roundId);
    }
}

/// @notice Proxy that forwards to a `RoundAggregator`, like a production Chainlink feed.
contract ProxiedFeed is IPriceFeed {
    uint16 private _phaseId = 1;
    RoundAggregator private _aggregator;

    constructor(int192 answer, uint64 updatedAt) {
        _aggregator = new RoundAggregator(answer, updatedAt);
    }

    function decimals() external pure returns (uint8) {
        return 8;
    }

    function latestRoundData()
        external
        view
        returns (uint80 roundId, int256 answer, uint256 startedAt, uint256 updatedAt, uint80)
    {
        (roundId, answer, startedAt, updatedAt,) = _aggregator.latestRoundData();
        roundId |= uint80(_phaseId) << 64;
        return (roundId, answer, startedAt, updatedAt, roundId);
    }
}
