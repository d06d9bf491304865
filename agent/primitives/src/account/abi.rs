//! Bindings of the Belay contracts, generated from their Solidity interface, and of the EntryPoint.

use alloy_sol_types::sol;

sol!(
    #![sol(all_derives)]
    "../../contracts/src/IBelay.sol"
);

sol! {
    #![sol(all_derives)]

    /// A user operation as the EntryPoint takes it.
    struct PackedUserOperation {
        address sender;
        uint256 nonce;
        bytes initCode;
        bytes callData;
        bytes32 accountGasLimits;
        uint256 preVerificationGas;
        bytes32 gasFees;
        bytes paymasterAndData;
        bytes signature;
    }

    /// The subset of the EntryPoint that Belay uses, which is identical in v0.8 and v0.9.
    interface IEntryPoint {
        event UserOperationEvent(
            bytes32 indexed userOpHash,
            address indexed sender,
            address indexed paymaster,
            uint256 nonce,
            bool success,
            uint256 actualGasCost,
            uint256 actualGasUsed
        );
        event UserOperationRevertReason(
            bytes32 indexed userOpHash, address indexed sender, uint256 nonce, bytes revertReason
        );

        error FailedOp(uint256 opIndex, string reason);
        error FailedOpWithRevert(uint256 opIndex, string reason, bytes inner);

        function handleOps(PackedUserOperation[] ops, address beneficiary);
        function getUserOpHash(PackedUserOperation op) returns (bytes32);
        function getNonce(address sender, uint192 key) returns (uint256);
        function balanceOf(address account) returns (uint256);
        function depositTo(address account);
    }
}
