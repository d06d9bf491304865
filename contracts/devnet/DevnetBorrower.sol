// SPDX-License-Identifier: MIT
pragma solidity ^0.8.30;

import {Address} from "@openzeppelin/contracts/utils/Address.sol";
import {ILendingPool} from "./ILendingPool.sol";
import {MockERC20} from "./MockERC20.sol";

/// @notice Acts as the third-party supplier, the pool admin and the borrower of a local Aave pool.
contract DevnetBorrower {
    uint256 private constant VARIABLE_RATE_MODE = 2;

    ILendingPool private immutable POOL;
    MockERC20 private immutable USDC;

    constructor(ILendingPool pool, MockERC20 usdc) {
        POOL = pool;
        USDC = usdc;
    }

    function mintAndSupply(MockERC20 token, uint256 amount, address onBehalfOf) external {
        _mintAndApprove(token, amount);
        POOL.supply(address(token), amount, onBehalfOf, 0);
    }

    /// @notice Borrows or repays USDC until the reserve's utilisation equals `utilisationBps`.
    function setUtilisation(uint256 utilisationBps) external {
        ILendingPool.ReserveData memory reserve = POOL.getReserveData(address(USDC));
        uint256 debt = reserve.variableDebt.totalSupply();
        uint256 targetDebt = (debt + USDC.balanceOf(address(reserve.aToken))) * utilisationBps / 10_000;
        if (targetDebt > debt) {
            POOL.borrow(address(USDC), targetDebt - debt, VARIABLE_RATE_MODE, 0, address(this));
        } else if (targetDebt < debt) {
            _mintAndApprove(USDC, debt - targetDebt);
            POOL.repay(address(USDC), debt - targetDebt, VARIABLE_RATE_MODE, address(this));
        }
    }

    function callConfigurator(address configurator, bytes calldata data) external {
        Address.functionCall(configurator, data);
    }

    function _mintAndApprove(MockERC20 token, uint256 amount) private {
        token.mint(address(this), amount);
        token.approve(address(POOL), amount);
    }
}
