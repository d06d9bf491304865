// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {IStakeManager} from "@account-abstraction/contracts/interfaces/IStakeManager.sol";
import {FixedPointMathLib as Math} from "solady/utils/FixedPointMathLib.sol";
import {SafeTransferLib} from "solady/utils/SafeTransferLib.sol";
import {Grant, Ratio, State} from "../src/IBelay.sol";
import {GrantFileScript} from "./GrantFileScript.sol";

/// @notice Raises the account's base balance to `sized_for`, its EntryPoint deposit to `gas_budget`, and the relay's
/// balance to `relay_gas`. Idempotent.
contract Fund is GrantFileScript {
    using SafeTransferLib for address;

    function run() external broadcastAsOwner {
        Grant memory grant = readGrant();
        address baseToken = grant.assets[0].token;
        uint256 amount = _hasTraded() ? 0 : Math.zeroFloorSub(grant.sizedFor, baseToken.balanceOf(address(account)));
        uint256 deposit = IStakeManager(account.entryPoint()).balanceOf(address(account));
        uint256 depositAmount = Math.zeroFloorSub(grant.gasBudget, deposit);
        address relay = vm.parseJsonAddress(json, ".relay");
        uint256 relayAmount = Math.zeroFloorSub(readUint(".relay_gas"), relay.balance);

        require(
            baseToken.balanceOf(account.owner()) >= amount,
            string.concat("insufficient base asset balance: the owner needs ", vm.toString(amount), " units")
        );
        require(
            account.owner().balance >= depositAmount + relayAmount,
            string.concat(
                "insufficient ETH for the gas deposit and relay: the owner needs ",
                vm.toString(depositAmount + relayAmount),
                " wei"
            )
        );
        if (amount != 0) baseToken.safeApprove(address(account), amount);
        // The ratio is 1 because the thresholds in the grant file already include this capital.
        if (amount + depositAmount != 0) {
            account.fund{value: depositAmount}(baseToken, amount, Ratio({numerator: 1, denominator: 1}));
        }
        if (relayAmount != 0) relay.safeTransferETH(relayAmount);
    }

    /// @dev After a trade, the base balance no longer equals equity, so capital must be added with `belay fund`.
    function _hasTraded() private view returns (bool) {
        (, State memory state) = account.describe();
        return state.trades != 0;
    }
}
