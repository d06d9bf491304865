// SPDX-License-Identifier: MIT
pragma solidity ^0.8.30;

/// @notice Mock Chainlink aggregator with round history and unrestricted `publish`.
contract MockAggregator {
    struct Round {
        int192 answer;
        uint64 updatedAt;
    }

    /// @dev Size of the `rounds` ring buffer, which bounds the storage of a long-running chain.
    uint80 private constant ROUND_CAPACITY = 2048;

    string public description;
    uint8 public immutable decimals; // forge-lint: disable-line(screaming-snake-case-immutable)
    uint80 public latestRound;
    Round[ROUND_CAPACITY] private rounds;

    error NoDataPresent(uint80 roundId);

    constructor(string memory description_, uint8 decimals_, int192 answer, uint64 age) {
        description = description_;
        decimals = decimals_;
        publish(answer, age);
    }

    /// @notice Appends a round with `answer`.
    /// @param age Seconds to subtract from `block.timestamp` for the round's `updatedAt`.
    function publish(int192 answer, uint64 age) public {
        rounds[++latestRound % ROUND_CAPACITY] = Round({answer: answer, updatedAt: uint64(block.timestamp) - age});
    }

    function latestAnswer() external view returns (int192) {
        return rounds[latestRound % ROUND_CAPACITY].answer;
    }

    function latestTimestamp() external view returns (uint256) {
        return rounds[latestRound % ROUND_CAPACITY].updatedAt;
    }

    function latestRoundData() external view returns (uint80, int256, uint256, uint256, uint80) {
        return getRoundData(latestRound);
    }

    function getRoundData(uint80 roundId) public view returns (uint80, int256, uint256, uint256, uint80) {
        require(
            roundId != 0 && roundId <= latestRound && latestRound - roundId < ROUND_CAPACITY, NoDataPresent(roundId)
        );
        Round memory round = rounds[roundId % ROUND_CAPACITY];
        return (roundId, round.answer, round.updatedAt, round.updatedAt, roundId);
    }
}
