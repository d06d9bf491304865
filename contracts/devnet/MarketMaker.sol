// SPDX-License-Identifier: MIT
pragma solidity ^0.8.30;

import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {MockERC20} from "./MockERC20.sol";

interface IUniswapV3Factory {
    function createPool(MockERC20 tokenA, MockERC20 tokenB, uint24 fee) external returns (IUniswapV3LiquidityPool);
}

interface IUniswapV3LiquidityPool {
    function initialize(uint160 sqrtPriceX96) external;
    function slot0() external view returns (uint160 sqrtPriceX96);
    function mint(address to, int24 tickLower, int24 tickUpper, uint128 liquidity, bytes calldata data) external;
    function burn(int24 tickLower, int24 tickUpper, uint128 liquidity) external;
    function collect(address to, int24 tickLower, int24 tickUpper, uint128 amount0Requested, uint128 amount1Requested)
        external;
    function swap(address to, bool zeroForOne, int256 amount, uint160 sqrtPriceLimitX96, bytes calldata data) external;
}

/// @notice Holds a Uniswap V3 pool of mock USDC and WETH at a target price, minting the tokens that it owes.
abstract contract MarketMaker {
    uint24 private constant FEE = 500;
    int24 private constant MAX_TICK = 887_270;
    /// @dev Equals 25,000,000 USDC and 10,000 WETH at a price of 2,500 USDC per WETH.
    uint128 private constant DEFAULT_LIQUIDITY = 5e17;

    IUniswapV3LiquidityPool public immutable POOL;
    MockERC20 internal immutable TOKEN0;
    MockERC20 internal immutable TOKEN1;
    bool private immutable IS_USDC_TOKEN0;
    uint128 private liquidity;

    error CallerNotPool();

    constructor(IUniswapV3Factory factory, MockERC20 usdc, MockERC20 weth) {
        IS_USDC_TOKEN0 = address(usdc) < address(weth);
        (TOKEN0, TOKEN1) = IS_USDC_TOKEN0 ? (usdc, weth) : (weth, usdc);
        POOL = factory.createPool(usdc, weth, FEE);
    }

    /// @dev Not part of the constructor, because the pool calls back into this contract. A second call reverts.
    function initialisePool() external {
        POOL.initialize(_getTargetSqrtPrice());
        _setLiquidity(DEFAULT_LIQUIDITY);
    }

    /// @notice Swaps in `POOL` until its price equals the target price.
    function align() public {
        uint160 current = POOL.slot0();
        uint160 target = _getTargetSqrtPrice();
        if (current != target) POOL.swap(address(this), target < current, type(int128).max, target, "");
    }

    function uniswapV3MintCallback(uint256 owed0, uint256 owed1, bytes calldata) external {
        _payPool(owed0, owed1);
    }

    function uniswapV3SwapCallback(int256 owed0, int256 owed1, bytes calldata) external {
        _payPool(owed0 > 0 ? SafeCast.toUint256(owed0) : 0, owed1 > 0 ? SafeCast.toUint256(owed1) : 0);
    }

    /// @dev Returns the prices of 1 WETH and 1 USDC in a common unit.
    function _getPrices() internal view virtual returns (uint256 ethPrice, uint256 usdcPrice);

    function _getTargetSqrtPrice() internal view returns (uint160) {
        (uint256 ethPrice, uint256 usdcPrice) = _getPrices();
        (uint256 price0, uint256 price1) = IS_USDC_TOKEN0 ? (usdcPrice * 1e12, ethPrice) : (ethPrice, usdcPrice * 1e12);
        return SafeCast.toUint160(Math.sqrt(Math.mulDiv(price0, 1 << 192, price1)));
    }

    function _setLiquidity(uint128 targetLiquidity) internal {
        uint128 currentLiquidity = liquidity;
        liquidity = targetLiquidity;
        if (targetLiquidity > currentLiquidity) {
            POOL.mint(address(this), -MAX_TICK, MAX_TICK, targetLiquidity - currentLiquidity, "");
        } else if (targetLiquidity < currentLiquidity) {
            POOL.burn(-MAX_TICK, MAX_TICK, currentLiquidity - targetLiquidity);
            POOL.collect(address(this), -MAX_TICK, MAX_TICK, type(uint128).max, type(uint128).max);
        }
    }

    function _payPool(uint256 owed0, uint256 owed1) private {
        require(msg.sender == address(POOL), CallerNotPool());
        TOKEN0.mint(msg.sender, owed0);
        TOKEN1.mint(msg.sender, owed1);
    }
}
