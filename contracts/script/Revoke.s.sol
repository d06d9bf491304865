// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Script} from "forge-std/Script.sol";
import {IBelayAccount} from "../src/IBelay.sol";

/// @notice Calls `revoke` on `BELAY_ACCOUNT`. The sender must be its owner or guardian.
contract Revoke is Script {
    function run() external {
        address account = vm.envAddress("BELAY_ACCOUNT");
        require(account.code.length != 0, "no contract at BELAY_ACCOUNT: check it and --rpc-url");
        vm.broadcast();
        IBelayAccount(account).revoke();
    }
}
