// SPDX-License-Identifier: MIT
pragma solidity ^0.8.30;

import {IERC20} from "@openzeppelin/contracts/token/ERC20/IERC20.sol";

// Subsets of the Aave V3 and Morpho interfaces that `MarketReader` calls. Unused trailing return values are omitted.
// forge-lint: disable-start(mixed-case-function)

interface IAToken is IERC20 {
    function POOL() external view returns (IAaveReserveReader);
    function UNDERLYING_ASSET_ADDRESS() external view returns (address);
}

interface IAaveReserveReader {
    struct ReserveData {
        uint256 configuration;
        uint256 liquidityIndex;
        uint256 liquidityRate;
        uint256 variableBorrowIndex;
        uint256 variableBorrowRate;
        uint256 stableBorrowRate;
        uint256 lastUpdate;
        uint256 id;
        address aToken;
        address stableDebt;
        IERC20 variableDebt;
        address rateStrategy;
        uint256 accruedToTreasury;
    }

    function getReserveData(address asset) external view returns (ReserveData memory);
    function getReserveNormalizedIncome(address asset) external view returns (uint256);
    function getVirtualUnderlyingBalance(address asset) external view returns (uint256);
    function getReserveDeficit(address asset) external view returns (uint256);
}

interface IPausable {
    function paused() external view returns (bool);
}

interface IMetaMorpho {
    function MORPHO() external view returns (IMorpho);
    function fee() external view returns (uint256);
    function lostAssets() external view returns (uint256);
    function withdrawQueueLength() external view returns (uint256);
    function withdrawQueue(uint256 index) external view returns (bytes32);
}

interface IMorpho {
    struct MarketParams {
        address loanToken;
        address collateralToken;
        address oracle;
        IInterestRateModel irm;
        uint256 lltv;
    }

    struct MarketState {
        uint128 totalSupplyAssets;
        uint128 totalSupplyShares;
        uint128 totalBorrowAssets;
        uint128 totalBorrowShares;
        uint128 lastUpdate;
        uint128 fee;
    }

    function market(bytes32 id) external view returns (MarketState memory);
    function position(bytes32 id, address user) external view returns (uint256 supplyShares);
    function idToMarketParams(bytes32 id) external view returns (MarketParams memory);
}

interface IInterestRateModel {
    /// @return Borrow rate per second, with 18 decimals.
    function borrowRateView(IMorpho.MarketParams memory params, IMorpho.MarketState memory market)
        external
        view
        returns (uint256);
}

// forge-lint: disable-end(mixed-case-function)
