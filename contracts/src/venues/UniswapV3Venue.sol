// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {EfficientHashLib} from "solady/utils/EfficientHashLib.sol";
import {LibClone} from "solady/utils/LibClone.sol";
import {SafeCastLib} from "solady/utils/SafeCastLib.sol";
import {IBelayAccount, IVenue, Swap} from "../IBelay.sol";
import {IUniswapV3Pool} from "../ExternalInterfaces.sol";

/// @notice Swaps in the `FACTORY` pool whose fee tier is `order.route`. The account pays the pool directly.
/// @dev Sets no effective price limit, because the account validates the output amount.
contract UniswapV3Venue is IVenue {
    bytes32 private constant POOL_INIT_CODE_HASH = 0xe34f199b19b2b4f47f68442619d555527d244f78a3297ea89325f843f87b8b54;
    uint160 private constant MIN_SQRT_PRICE_LIMIT = 4295128740;
    uint160 private constant MAX_SQRT_PRICE_LIMIT = 1461446703485210103287273052203988822378723970341;

    address public immutable FACTORY;

    error NotThePool(address caller);

    constructor(address factory) {
        FACTORY = factory;
    }

    function swap(Swap calldata order) external {
        (address tokenIn, address tokenOut) = (order.give, order.get);
        bool zeroForOne = tokenIn < tokenOut;
        (uint256 token0, uint256 token1) =
            zeroForOne ? (uint160(tokenIn), uint160(tokenOut)) : (uint160(tokenOut), uint160(tokenIn));
        bytes32 salt = EfficientHashLib.hash(token0, token1, order.route);
        int256 amount = SafeCastLib.toInt256(order.amount);
        uint160 priceLimit = zeroForOne ? MIN_SQRT_PRICE_LIMIT : MAX_SQRT_PRICE_LIMIT;
        IUniswapV3Pool(_computePoolAddress(salt))
            .swap(msg.sender, zeroForOne, amount, priceLimit, abi.encode(msg.sender, salt));
    }

    /// @dev A pool calls back only its caller, so if `msg.sender` is a `FACTORY` pool, `data` was encoded by `swap`.
    function uniswapV3SwapCallback(int256 amount0, int256 amount1, bytes calldata data) external {
        (IBelayAccount account, bytes32 salt) = abi.decode(data, (IBelayAccount, bytes32));
        require(msg.sender == _computePoolAddress(salt), NotThePool(msg.sender));
        account.pay(msg.sender, SafeCastLib.toUint256(amount0 > amount1 ? amount0 : amount1));
    }

    function _computePoolAddress(bytes32 salt) private view returns (address) {
        return LibClone.predictDeterministicAddress(POOL_INIT_CODE_HASH, salt, FACTORY);
    }
}
