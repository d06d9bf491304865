// SPDX-License-Identifier: MIT
pragma solidity ^0.8.30;

import {MockERC20} from "./MockERC20.sol";

/// @notice Subset of the Aave V3 pool interface that `DevnetBorrower` and `DevnetVault` call.
interface ILendingPool {
    struct ReserveData {
        uint256 configuration;
        uint256[3] unusedRates;
        uint256 variableBorrowRate;
        uint256[3] unusedState;
        MockERC20 aToken;
        MockERC20 stableDebt;
        MockERC20 variableDebt;
    }

    function getReserveData(address asset) external view returns (ReserveData memory);
    function supply(address asset, uint256 amount, address onBehalfOf, uint16 referralCode) external;
    function withdraw(address asset, uint256 amount, address to) external;
    function borrow(address asset, uint256 amount, uint256 interestRateMode, uint16 referralCode, address onBehalfOf)
        external;
    function repay(address asset, uint256 amount, uint256 interestRateMode, address onBehalfOf) external;
}
