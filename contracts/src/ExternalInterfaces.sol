// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

// Minimal interfaces of the Chainlink, Aave V3 and Uniswap V3 contracts that Belay calls.

interface IPriceFeed {
    function decimals() external view returns (uint8);
    function latestRoundData()
        external
        view
        returns (uint80 round, int256 answer, uint256 startedAt, uint256 updatedAt, uint80 answeredInRound);
}

interface IAToken {
    // forge-lint: disable-next-line(mixed-case-function)
    function UNDERLYING_ASSET_ADDRESS() external view returns (address);
    // forge-lint: disable-next-line(mixed-case-function)
    function POOL() external view returns (IAavePool);
}

interface IAavePool {
    function supply(address asset, uint256 amount, address onBehalfOf, uint16 referralCode) external;
    function withdraw(address asset, uint256 amount, address to) external returns (uint256);
    function getVirtualUnderlyingBalance(address asset) external view returns (uint256);
}

interface IUniswapV3Pool {
    function swap(address recipient, bool zeroForOne, int256 amount, uint160 priceLimit, bytes calldata data)
        external
        returns (int256 amount0, int256 amount1);
}
