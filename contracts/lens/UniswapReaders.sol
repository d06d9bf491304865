// SPDX-License-Identifier: MIT
pragma solidity ^0.8.30;

import {FixedPointMathLib as Math} from "solady/utils/FixedPointMathLib.sol";

interface IUniswapV3Factory {
    function getPool(address tokenA, address tokenB, uint24 fee) external view returns (IUniswapV3Pool);
}

interface IUniswapV3Pool {
    function liquidity() external view returns (uint128);
    function slot0() external view returns (uint160 sqrtPriceX96);
    function swap(address to, bool zeroForOne, int256 amount, uint160 sqrtPriceLimitX96, bytes calldata data) external;
}

function getFeeTiers() pure returns (uint24[4] memory) {
    return [uint24(500), 3000, 100, 10_000];
}

/// @notice `Lens` helper that reads Uniswap V3 spot prices.
contract PoolReader {
    /// @return Value of `amount` of `token` in `base`, at the price of the pool with the highest in-range liquidity.
    function getSpotValue(IUniswapV3Factory factory, address token, address base, uint256 amount)
        external
        view
        returns (uint256)
    {
        uint256 maxLiquidity;
        uint256 sqrtPriceX96;
        uint24[4] memory fees = getFeeTiers();
        for (uint256 i; i < fees.length; ++i) {
            IUniswapV3Pool pool = factory.getPool(token, base, fees[i]);
            uint256 liquidity = address(pool) == address(0) ? 0 : pool.liquidity();
            if (liquidity > maxLiquidity) {
                maxLiquidity = liquidity;
                sqrtPriceX96 = pool.slot0();
            }
        }
        require(maxLiquidity != 0);
        return token < base
            ? Math.fullMulDiv(amount * sqrtPriceX96, sqrtPriceX96, 1 << 192)
            : Math.fullMulDiv(Math.fullMulDiv(amount, 1 << 128, sqrtPriceX96), 1 << 64, sqrtPriceX96);
    }
}

/// @notice `Lens` helper that quotes by executing a swap and reverting in the callback, so it needs no token balance.
contract PoolQuoter {
    struct SwapQuote {
        uint24 fee;
        uint256 amountIn;
        uint256 amountOut;
    }

    error SwapSimulated(int256 amount0, int256 amount1);

    uint256 private constant SWAP_GAS_LIMIT = 1_500_000;

    /// @param amountsIn Input amounts in descending order. Quoting stops at the first amount whose price is within 1
    /// basis point of the smallest amount's.
    /// @return quotes One element per input amount, zeroed if that amount was skipped or has no quote.
    function quoteSwap(IUniswapV3Factory factory, address tokenIn, address tokenOut, uint128[] calldata amountsIn)
        external
        returns (SwapQuote[] memory quotes)
    {
        quotes = new SwapQuote[](amountsIn.length);
        if (amountsIn.length == 0) return quotes;
        SwapQuote memory smallestQuote = _findBestQuote(factory, tokenIn, tokenOut, amountsIn[amountsIn.length - 1]);
        SwapQuote memory previousQuote;
        for (uint256 i; i < amountsIn.length && gasleft() > SWAP_GAS_LIMIT; ++i) {
            if (previousQuote.amountIn != 0 && previousQuote.amountIn <= amountsIn[i]) continue;
            SwapQuote memory candidate =
                i == amountsIn.length - 1 ? smallestQuote : _findBestQuote(factory, tokenIn, tokenOut, amountsIn[i]);
            if (!_hasBetterPrice(candidate, previousQuote)) continue;
            quotes[i] = previousQuote = candidate;
            if (smallestQuote.amountOut != 0 && !_hasBetterPrice(smallestQuote, candidate)) break;
        }
    }

    function uniswapV3SwapCallback(int256 amount0, int256 amount1, bytes calldata) external pure {
        revert SwapSimulated(amount0, amount1);
    }

    /// @dev Returns true if `candidate`'s price is over 1 basis point better than `baseline`'s, or if only `candidate`
    /// has a nonzero output.
    function _hasBetterPrice(SwapQuote memory candidate, SwapQuote memory baseline) private pure returns (bool) {
        if (candidate.amountOut == 0 || baseline.amountOut == 0) return candidate.amountOut != 0;
        return Math.fullMulDiv(candidate.amountOut, baseline.amountIn, candidate.amountIn)
            > baseline.amountOut + baseline.amountOut / 10_000;
    }

    function _findBestQuote(IUniswapV3Factory factory, address tokenIn, address tokenOut, uint128 amount)
        private
        returns (SwapQuote memory bestQuote)
    {
        uint24[4] memory fees = getFeeTiers();
        for (uint256 i; i < fees.length; ++i) {
            IUniswapV3Pool pool = factory.getPool(tokenIn, tokenOut, fees[i]);
            if (address(pool) == address(0)) continue;
            (uint256 amountIn, uint256 amountOut) = _simulateSwap(pool, tokenIn < tokenOut, amount);
            if (amountOut > bestQuote.amountOut) {
                bestQuote = SwapQuote({fee: fees[i], amountIn: amountIn, amountOut: amountOut});
            }
        }
    }

    function _simulateSwap(IUniswapV3Pool pool, bool zeroForOne, uint128 amount)
        private
        returns (uint256 amountIn, uint256 amountOut)
    {
        // Limit the price move to a factor of about 2. Without a limit, a swap in a drained pool iterates over every
        // empty tick.
        uint256 sqrtPriceX96 = pool.slot0();
        uint160 sqrtPriceLimitX96 =
            uint160(Math.min(zeroForOne ? sqrtPriceX96 * 7 / 10 : sqrtPriceX96 * 10 / 7, type(uint160).max));
        try pool.swap{gas: SWAP_GAS_LIMIT}(address(this), zeroForOne, int256(uint256(amount)), sqrtPriceLimitX96, "") {}
        catch (bytes memory reason) {
            int256 amount0;
            int256 amount1;
            bytes4 selector;
            if (reason.length != 68) return (0, 0);
            assembly ("memory-safe") {
                selector := and(mload(add(reason, 0x20)), shl(224, 0xffffffff))
                amount0 := mload(add(reason, 0x24))
                amount1 := mload(add(reason, 0x44))
            }
            if (selector != SwapSimulated.selector) return (0, 0);
            return zeroForOne ? (Math.abs(amount0), Math.abs(amount1)) : (Math.abs(amount1), Math.abs(amount0));
        }
    }
}
