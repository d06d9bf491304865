// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {IBelayAccount, IVenue, Swap} from "../../src/IBelay.sol";

// The differential test in agent/chain/tests/account writes these contracts' storage directly. Do not reorder the state
// variables.

/// @notice Stub that acts as a single-holder token, a price feed, a vault and an aToken.
contract StubAsset {
    uint256 private _balance;
    uint256 private _isBalanceReadable;
    int256 private _answer;
    uint256 private _updatedAt;
    uint256 private _sharePrice;
    uint256 private _isPriceReadable;
    uint256 public decimals;
    address public asset;

    function transfer(address, uint256 amount) external returns (bool) {
        burn(amount);
        return true;
    }

    function burn(uint256 amount) public {
        _balance -= amount;
    }

    function mint(uint256 amount) external {
        _balance += amount;
    }

    function balanceOf(address) external view returns (uint256) {
        require(_isBalanceReadable != 0);
        return _balance;
    }

    function latestRoundData() external view returns (uint80, int256, uint256, uint256, uint80) {
        require(_isPriceReadable != 0);
        return (1, _answer, _updatedAt, _updatedAt, 1);
    }

    function convertToAssets(uint256) external view returns (uint256) {
        require(_isPriceReadable != 0);
        return _sharePrice;
    }

    // forge-lint: disable-next-line(mixed-case-function)
    function UNDERLYING_ASSET_ADDRESS() external view returns (address) {
        return asset;
    }
}

/// @notice Venue stub that spends `_amountIn` and mints `_amountOut`, regardless of `order.amount`.
contract StubVenue is IVenue {
    uint256 private _amountIn;
    /// @dev Amount debited from the account outside `pay`, to simulate a transfer fee or a rounding error.
    uint256 private _burnAmount;
    uint256 private _amountOut;

    function swap(Swap calldata order) external {
        IBelayAccount(msg.sender).pay(address(this), _amountIn);
        StubAsset(order.give).burn(_burnAmount);
        StubAsset(order.get).mint(_amountOut);
    }
}
