// SPDX-License-Identifier: MIT
pragma solidity ^0.8.30;

import {Script} from "forge-std/Script.sol";
import {IUniswapV3Factory} from "../devnet/MarketMaker.sol";
import {MockAggregator} from "../devnet/MockAggregator.sol";
import {MockERC20} from "../devnet/MockERC20.sol";
import {PracticeMarketMaker} from "./PracticeMarketMaker.sol";

/// @notice Deploys mock USDC and WETH and a pool at the feed price. A testnet's existing pools can deviate from its
/// feeds by more than the tolerance, which makes every trade revert.
/// @dev forge script contracts/script/PracticeMarket.s.sol --rpc-url URL --account NAME --broadcast
/// --sig "run(address,address,address)" UNISWAP_FACTORY ETH_USD_FEED USDC_USD_FEED
contract PracticeMarket is Script {
    uint256 private constant SENDER_USDC_AMOUNT = 1_000_000e6;

    function run(IUniswapV3Factory factory, MockAggregator ethFeed, MockAggregator usdcFeed)
        external
        returns (MockERC20 usdc, MockERC20 weth, PracticeMarketMaker maker)
    {
        require(
            address(factory).code.length != 0,
            string.concat("no contract at factory address ", vm.toString(address(factory)), ": check it and --rpc-url")
        );
        _requireFeedDescription(ethFeed, "ETH / USD");
        _requireFeedDescription(usdcFeed, "USDC / USD");

        vm.startBroadcast();
        (, address sender,) = vm.readCallers();
        usdc = new MockERC20("Practice USD Coin", "USDC", 6);
        weth = new MockERC20("Practice Ether", "WETH", 18);
        maker = new PracticeMarketMaker(factory, usdc, weth, ethFeed, usdcFeed);
        maker.initialisePool();
        usdc.mint(sender, SENDER_USDC_AMOUNT);
        vm.stopBroadcast();
    }

    function _requireFeedDescription(MockAggregator feed, string memory expectedDescription) private view {
        require(
            address(feed).code.length != 0
                && keccak256(bytes(feed.description())) == keccak256(bytes(expectedDescription)),
            string.concat(
                vm.toString(address(feed)),
                " is not a feed with description ",
                expectedDescription,
                ": check the argument order"
            )
        );
    }
}
