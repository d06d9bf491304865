// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {ERC20, IERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {ERC4626} from "@openzeppelin/contracts/token/ERC20/extensions/ERC4626.sol";

/// @notice Mock Chainlink feed that stores its only round in one storage slot.
contract MockPriceFeed {
    uint8 private immutable DECIMALS;
    int128 private _answer;
    uint64 private _startedAt;
    uint64 private _updatedAt;

    constructor(uint8 decimals_, int128 answer) {
        DECIMALS = decimals_;
        setAnswer(answer, uint64(block.timestamp));
    }

    function setAnswer(int128 answer, uint64 timestamp) public {
        _answer = answer;
        _startedAt = timestamp;
        _updatedAt = timestamp;
    }

    function decimals() external view returns (uint8) {
        return DECIMALS;
    }

    function latestRoundData() external view returns (uint80, int256, uint256, uint256, uint80) {
        return (1, _answer, _startedAt, _updatedAt, 1);
    }
}

contract MockVault is ERC4626 {
    constructor(IERC20 underlying) ERC20("Vault", "VAULT") ERC4626(underlying) {}
}
