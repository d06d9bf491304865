// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {LibCall} from "solady/utils/LibCall.sol";
import {IBelayAccount, IVenue, Swap} from "../../src/IBelay.sol";

/// @notice Venue that spends and returns the amounts passed to `setAmounts`, regardless of `order.amount`.
contract MockVenue is IVenue {
    uint256 private _amountIn;
    uint256 private _amountOut;
    address private _target;
    bytes private _data;

    function setAmounts(uint256 amountIn, uint256 amountOut) external {
        _amountIn = amountIn;
        _amountOut = amountOut;
    }

    /// @notice Makes every later `swap` also call `target` with `data`.
    function setExtraCall(address target, bytes calldata data) external {
        _target = target;
        _data = data;
    }

    function swap(Swap calldata order) external {
        IBelayAccount(msg.sender).pay(address(this), _amountIn);
        if (_amountOut != 0) NonStandardToken(order.get).mint(msg.sender, _amountOut);
        if (_target != address(0)) LibCall.callContract(_target, _data);
    }
}

/// @notice Token whose `transfer` has no return value, like USDT's. Supports sender and recipient fees and one blocked
/// address.
contract NonStandardToken {
    uint8 public decimals;
    mapping(address => uint256) public balanceOf;
    uint256 private _recipientFee;
    uint256 private _senderFee;
    address private _blockedAddress;

    error AddressBlocked();

    constructor(uint8 decimals_) {
        decimals = decimals_;
    }

    function setFees(uint256 recipientFee, uint256 senderFee) external {
        _recipientFee = recipientFee;
        _senderFee = senderFee;
    }

    function setBlockedAddress(address blockedAddress) external {
        _blockedAddress = blockedAddress;
    }

    function mint(address to, uint256 amount) external {
        balanceOf[to] += amount;
    }

    function transfer(address to, uint256 amount) external {
        require(msg.sender != _blockedAddress && to != _blockedAddress, AddressBlocked());
        balanceOf[msg.sender] -= amount + _senderFee;
        balanceOf[to] += amount - _recipientFee;
    }
}
