// SPDX-License-Identifier: MIT
pragma solidity ^0.8.30;

import {FixedPointMathLib as Math} from "solady/utils/FixedPointMathLib.sol";
import {LibCall} from "solady/utils/LibCall.sol";

/// @notice Deployless multicall. An `eth_call` runs the constructor, which returns the ABI-encoded results instead of
/// runtime code. The result of a call that reverts, runs out of gas or targets an address without code is empty.
contract Lens {
    struct CallRequest {
        /// @dev `address(0)` selects the contract created from `helperCode`.
        address target;
        uint32 maxGas;
        uint16 maxReturnBytes;
        bytes data;
    }

    /// @dev Gas reserved for the return: the code deposit cost of 24,576 bytes (the EIP-170 limit), plus a margin.
    uint256 private constant RETURN_GAS = 24_576 * 200 + 100_000;

    /// @param helperCode Creation code of a contract that performs reads which depend on earlier results.
    /// @param requests Calls to execute, in order.
    /// @param holder Address whose ETH balance is returned.
    constructor(bytes memory helperCode, CallRequest[] memory requests, address holder) {
        address helper;
        assembly ("memory-safe") {
            helper := create(0, add(helperCode, 0x20), mload(helperCode))
        }
        bytes[] memory results = new bytes[](requests.length);
        for (uint256 i; i < requests.length; ++i) {
            CallRequest memory request = requests[i];
            uint256 gasLimit = Math.min(request.maxGas, Math.zeroFloorSub(gasleft(), RETURN_GAS) / 2);
            (bool success,, bytes memory returnData) = request.target == address(0)
                ? LibCall.tryCall(helper, 0, gasLimit, request.maxReturnBytes, request.data)
                : LibCall.tryStaticCall(request.target, gasLimit, request.maxReturnBytes, request.data);
            if (success) results[i] = returnData;
        }
        bytes memory encodedResults = abi.encode(block.number, holder.balance, results);
        assembly ("memory-safe") {
            return(add(encodedResults, 0x20), mload(encodedResults))
        }
    }
}
