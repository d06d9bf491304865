// SPDX-License-Identifier: MIT
pragma solidity ^0.8.30;

import {Test} from "forge-std/Test.sol";
import {IUniswapV3Factory} from "../devnet/MarketMaker.sol";
import {MockAggregator} from "../devnet/MockAggregator.sol";
import {MockERC20} from "../devnet/MockERC20.sol";
import {PracticeMarket} from "../script/PracticeMarket.s.sol";
import {PracticeMarketMaker} from "../script/PracticeMarketMaker.sol";

contract PracticeMarketTest is Test {
    IUniswapV3Factory private factory;
    MockAggregator private ethFeed;
    MockAggregator private usdcFeed;
    PracticeMarket private script;

    function setUp() public {
        factory = IUniswapV3Factory(
            deployCode("node_modules/@uniswap/v3-core/artifacts/contracts/UniswapV3Factory.sol/UniswapV3Factory.json")
        );
        ethFeed = new MockAggregator("ETH / USD", 18, 3000e18, 0);
        usdcFeed = new MockAggregator("USDC / USD", 8, 1e8, 0);
        script = new PracticeMarket();
    }

    function test_Pool_TracksFeedPriceForBothTokenOrders() public {
        bool[2] memory isOrderCovered;
        while (!isOrderCovered[0] || !isOrderCovered[1]) {
            ethFeed.publish(3000e18, 0);
            (MockERC20 usdc, MockERC20 weth, PracticeMarketMaker maker) = script.run(factory, ethFeed, usdcFeed);
            isOrderCovered[address(usdc) < address(weth) ? 0 : 1] = true;
            address pool = address(maker.POOL());
            assertApproxEqRel(usdc.balanceOf(pool) * 1e18 / weth.balanceOf(pool), 3000e6, 0.0001e18);

            ethFeed.publish(2000e18, 0);
            maker.align();
            assertApproxEqRel(usdc.balanceOf(pool) * 1e18 / weth.balanceOf(pool), 2000e6, 0.001e18);
        }
    }

    function test_RevertWhen_FeedArgumentsAreSwapped() public {
        vm.expectPartialRevert(bytes4(keccak256("Error(string)")));
        script.run(factory, usdcFeed, ethFeed);
    }
}
