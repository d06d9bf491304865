// SPDX-License-Identifier: MIT
pragma solidity ^0.8.30;

import {Address} from "@openzeppelin/contracts/utils/Address.sol";

/// @notice Forwards every call to `FEED`. The devnet installs it at the address of a public network's feed.
contract FeedProxy {
    address private immutable FEED;

    constructor(address feed) {
        FEED = feed;
    }

    fallback(bytes calldata callData) external returns (bytes memory) {
        return Address.functionStaticCall(FEED, callData);
    }
}
