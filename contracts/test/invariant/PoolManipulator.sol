// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {FixedPointMathLib as Math} from "solady/utils/FixedPointMathLib.sol";
import {SafeCastLib} from "solady/utils/SafeCastLib.sol";
import {SafeTransferLib} from "solady/utils/SafeTransferLib.sol";

interface IUniswapV3LiquidityPool {
    function initialize(uint160 sqrtPrice) external;
    function slot0() external view returns (uint160 sqrtPrice);
    function mint(address to, int24 tickLower, int24 tickUpper, uint128 liquidity, bytes calldata data) external;
    function swap(address to, bool zeroForOne, int256 amount, uint160 sqrtPriceLimit, bytes calldata data) external;
}

interface IUniswapV3Factory {
    function createPool(address tokenA, address tokenB, uint24 fee) external returns (IUniswapV3LiquidityPool);
    function getPool(address tokenA, address tokenB, uint24 fee) external view returns (IUniswapV3LiquidityPool);
}

/// @notice Creates a Uniswap V3 pool for any pair and moves it to any price, paying from its own token balances.
contract PoolManipulator {
    uint24 public constant FEE = 3000;
    int24 private constant MAX_TICK = 887_220;
    /// @dev 1e9 USDC per side, scaled by 1e30 like the prices, so that an order has negligible price impact.
    uint256 private constant RESERVE_VALUE = 1e15 * 1e30;

    IUniswapV3Factory private immutable FACTORY;

    constructor(IUniswapV3Factory factory) {
        FACTORY = factory;
    }

    /// @notice Moves the pool so that its exchange rate after the fee is `priceIn / priceOut`. Prices are in USDC units
    /// per 1e30 token units.
    function setEffectivePrice(address tokenIn, uint256 priceIn, address tokenOut, uint256 priceOut) external {
        priceIn = priceIn * 1e6 / (1e6 - FEE);
        if (tokenIn < tokenOut) _setPoolPrice(tokenIn, priceIn, tokenOut, priceOut);
        else _setPoolPrice(tokenOut, priceOut, tokenIn, priceIn);
    }

    function uniswapV3MintCallback(uint256 owed0, uint256 owed1, bytes calldata data) public {
        (address token0, address token1) = abi.decode(data, (address, address));
        // An aToken transfer can credit 1 unit less than its amount, so pay 2 extra units.
        if (owed0 != 0) SafeTransferLib.safeTransfer(token0, msg.sender, owed0 + 2);
        if (owed1 != 0) SafeTransferLib.safeTransfer(token1, msg.sender, owed1 + 2);
    }

    function uniswapV3SwapCallback(int256 owed0, int256 owed1, bytes calldata data) external {
        uniswapV3MintCallback(owed0 > 0 ? Math.abs(owed0) : 0, owed1 > 0 ? Math.abs(owed1) : 0, data);
    }

    function _setPoolPrice(address token0, uint256 price0, address token1, uint256 price1) private {
        uint160 targetSqrtPrice = SafeCastLib.toUint160(Math.sqrt(Math.fullMulDiv(price0, 1 << 192, price1)));
        IUniswapV3LiquidityPool pool = FACTORY.getPool(token0, token1, FEE);
        if (address(pool) == address(0)) {
            pool = FACTORY.createPool(token0, token1, FEE);
            pool.initialize(targetSqrtPrice);
            uint128 liquidity = SafeCastLib.toUint128(RESERVE_VALUE / Math.sqrt(price0 * price1));
            pool.mint(address(this), -MAX_TICK, MAX_TICK, liquidity, abi.encode(token0, token1));
        }
        uint160 currentSqrtPrice = pool.slot0();
        if (currentSqrtPrice == targetSqrtPrice) return;
        pool.swap(
            address(this),
            targetSqrtPrice < currentSqrtPrice,
            type(int128).max,
            targetSqrtPrice,
            abi.encode(token0, token1)
        );
    }
}
