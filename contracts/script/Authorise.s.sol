// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {GrantFileScript} from "./GrantFileScript.sol";

/// @notice Calls `authorise` with the grant and thresholds in `GRANT_FILE`.
contract Authorise is GrantFileScript {
    function run() external broadcastAsOwner {
        account.authorise(readGrant(), readThresholds());
    }
}
