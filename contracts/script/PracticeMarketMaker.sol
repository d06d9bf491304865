// SPDX-License-Identifier: MIT
pragma solidity ^0.8.30;

import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {IUniswapV3Factory, MarketMaker} from "../devnet/MarketMaker.sol";
import {MockAggregator} from "../devnet/MockAggregator.sol";
import {MockERC20} from "../devnet/MockERC20.sol";

/// @notice Market maker for a mock token pool, whose target price is `ETH_FEED` / `USDC_FEED`. Any address can call
/// `align`.
contract PracticeMarketMaker is MarketMaker {
    MockAggregator private immutable ETH_FEED;
    MockAggregator private immutable USDC_FEED;

    constructor(
        IUniswapV3Factory factory,
        MockERC20 usdc,
        MockERC20 weth,
        MockAggregator ethFeed,
        MockAggregator usdcFeed
    ) MarketMaker(factory, usdc, weth) {
        ETH_FEED = ethFeed;
        USDC_FEED = usdcFeed;
    }

    function _getPrices() internal view override returns (uint256, uint256) {
        return (_readFeedPrice(ETH_FEED), _readFeedPrice(USDC_FEED));
    }

    function _readFeedPrice(MockAggregator feed) private view returns (uint256) {
        (, int256 answer,,,) = feed.latestRoundData();
        return SafeCast.toUint256(answer) * 1e18 / 10 ** feed.decimals();
    }
}
