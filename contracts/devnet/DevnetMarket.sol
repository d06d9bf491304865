// SPDX-License-Identifier: MIT
pragma solidity ^0.8.30;

import {SafeCast} from "@openzeppelin/contracts/utils/math/SafeCast.sol";
import {IUniswapV3Factory, MarketMaker} from "./MarketMaker.sol";
import {MockAggregator} from "./MockAggregator.sol";
import {MockERC20} from "./MockERC20.sol";

/// @notice Controls the devnet's feeds, pool and base fee. The settings are on chain so that all processes share them.
/// @dev Prices are in USD with 8 decimals. Assumes that USDC is the pool's `token0`.
contract DevnetMarket is MarketMaker {
    uint256 private constant HEARTBEAT_INTERVAL = 60;

    MockAggregator private immutable ETH_FEED;
    MockAggregator private immutable USDC_FEED;

    int192 private poolPrice;
    uint64 private baseFee;
    mapping(MockAggregator => bool) private isFeedStopped;

    constructor(
        IUniswapV3Factory factory,
        MockERC20 usdc,
        MockERC20 weth,
        MockAggregator ethFeed,
        MockAggregator usdcFeed
    ) MarketMaker(factory, usdc, weth) {
        ETH_FEED = ethFeed;
        USDC_FEED = usdcFeed;
        poolPrice = ethFeed.latestAnswer();
    }

    function setPrice(int192 price) external {
        poolPrice = price;
        setFeed(ETH_FEED, price);
    }

    function setPoolPrice(int192 price) external {
        poolPrice = price;
        performUpkeep();
    }

    function setFeed(MockAggregator feed, int192 price) public {
        isFeedStopped[feed] = false;
        feed.publish(price, 0);
        performUpkeep();
    }

    function stopFeed(MockAggregator feed, uint64 age) external {
        isFeedStopped[feed] = true;
        feed.publish(feed.latestAnswer(), age);
    }

    /// @param usdcReserve Target USDC reserve of the pool at its current price.
    function setDepth(uint128 usdcReserve) external {
        _setLiquidity(SafeCast.toUint128((usdcReserve * uint256(POOL.slot0())) >> 96));
    }

    function setBaseFee(uint64 fee) external {
        baseFee = fee;
    }

    /// @notice Republishes each feed whose heartbeat is due, then moves the pool to the target price.
    function performUpkeep() public {
        if (_isHeartbeatDue(ETH_FEED)) ETH_FEED.publish(ETH_FEED.latestAnswer(), 0);
        if (_isHeartbeatDue(USDC_FEED)) USDC_FEED.publish(USDC_FEED.latestAnswer(), 0);
        align();
    }

    /// @return isDue True if `performUpkeep` would publish a round or move the pool.
    /// @return fee Target base fee of the node, in wei.
    function checkUpkeep() external view returns (bool isDue, uint64 fee) {
        return
            (_isHeartbeatDue(ETH_FEED) || _isHeartbeatDue(USDC_FEED) || POOL.slot0() != _getTargetSqrtPrice(), baseFee);
    }

    function _isHeartbeatDue(MockAggregator feed) private view returns (bool) {
        // forge-lint: disable-next-line(block-timestamp)
        return !isFeedStopped[feed] && feed.latestTimestamp() + HEARTBEAT_INTERVAL <= block.timestamp;
    }

    function _getPrices() internal view override returns (uint256, uint256) {
        return (SafeCast.toUint256(poolPrice), SafeCast.toUint256(USDC_FEED.latestAnswer()));
    }
}
