// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {LibClone} from "solady/utils/LibClone.sol";
import {BelayAccount} from "./BelayAccount.sol";
import {Grant, IBelayFactory, Marks} from "./IBelay.sol";

/// @notice Deploys account clones for one EntryPoint. It has no owner and no privileges on an initialised account.
contract BelayFactory is IBelayFactory {
    address public immutable IMPLEMENTATION;

    error NoOwner();

    constructor(address entryPoint) {
        IMPLEMENTATION = address(new BelayAccount(entryPoint));
    }

    function create(address owner, bytes32 salt) external returns (address account) {
        require(owner != address(0), NoOwner());
        account = _cloneAccount(owner, salt);
        BelayAccount(payable(account)).initialise(owner);
    }

    function createAndAuthorise(bytes32 salt, Grant calldata grant, Marks calldata marks)
        external
        returns (address account)
    {
        account = _cloneAccount(msg.sender, salt);
        BelayAccount(payable(account)).initialiseAndAuthorise(msg.sender, grant, marks);
    }

    function accountOf(address owner, bytes32 salt) external view returns (address account) {
        return LibClone.predictDeterministicAddress(IMPLEMENTATION, keccak256(abi.encode(owner, salt)), address(this));
    }

    function _cloneAccount(address owner, bytes32 salt) private returns (address account) {
        account = LibClone.cloneDeterministic(IMPLEMENTATION, keccak256(abi.encode(owner, salt)));
        emit Created(owner, account);
    }
}
