// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {CommonBase} from "forge-std/Base.sol";
import {StdCheats} from "forge-std/StdCheats.sol";
import {LibCall} from "solady/utils/LibCall.sol";

/// @dev Subset of the interfaces of a Safe, its fallback handler (`getMessageHash`) and its proxy factory.
interface ISafe {
    function createProxyWithNonce(address singleton, bytes calldata setup, uint256 salt) external returns (ISafe);
    function setup(address[] calldata, uint256, address, bytes calldata, address, address, uint256, address) external;
    function nonce() external view returns (uint256);
    function getMessageHash(bytes calldata message) external view returns (bytes32);
}

/// @notice Deploys a 2-of-3 Safe 1.5.0 from the published artifacts, and signs with its owners' keys.
contract SafeFixture is CommonBase, StdCheats {
    /// @dev Leading parameter types shared by `getTransactionHash` and `execTransaction`.
    string private constant TRANSACTION_PARAMETER_TYPES =
        "(address,uint256,bytes,uint8,uint256,uint256,uint256,address,address,";
    string private constant ARTIFACT_DIRECTORY =
        "node_modules/@safe-global/safe-smart-account/build/artifacts/contracts/";

    ISafe public safe;
    /// @dev Sorted by ascending address, the order in which a Safe requires signatures.
    uint256[3] private privateKeys = [2, 3, 1];

    constructor() {
        address[] memory owners = new address[](3);
        for (uint256 i; i < owners.length; ++i) {
            owners[i] = vm.addr(privateKeys[i]);
        }
        address handler = _deployArtifact("handler/CompatibilityFallbackHandler.sol/CompatibilityFallbackHandler.json");
        bytes memory setup =
            abi.encodeCall(ISafe.setup, (owners, 2, address(0), "", handler, address(0), 0, address(0)));
        ISafe factory = ISafe(_deployArtifact("proxies/SafeProxyFactory.sol/SafeProxyFactory.json"));
        safe = factory.createProxyWithNonce(_deployArtifact("Safe.sol/Safe.json"), setup, 0);
    }

    /// @notice Returns the part of the Safe's ERC-1271 signature over `digest` that owner `ownerIndex` contributes.
    function signMessage(uint256 ownerIndex, bytes32 digest) external view returns (bytes memory) {
        return _signDigest(ownerIndex, safe.getMessageHash(abi.encode(digest)));
    }

    /// @notice Makes the Safe call `to` with `data`, signed by owners 0 and 2.
    function executeTransaction(address to, bytes memory data) external {
        string memory functionSignature = string.concat("getTransactionHash", TRANSACTION_PARAMETER_TYPES, "uint256)");
        bytes32 digest = abi.decode(
            _callSafe(abi.encodeWithSignature(functionSignature, to, 0, data, 0, 0, 0, 0, 0, 0, safe.nonce())),
            (bytes32)
        );
        bytes memory signatures = bytes.concat(_signDigest(0, digest), _signDigest(2, digest));
        functionSignature = string.concat("execTransaction", TRANSACTION_PARAMETER_TYPES, "bytes)");
        _callSafe(abi.encodeWithSignature(functionSignature, to, 0, data, 0, 0, 0, 0, 0, 0, signatures));
    }

    function _callSafe(bytes memory data) private returns (bytes memory) {
        return LibCall.callContract(address(safe), data);
    }

    function _signDigest(uint256 ownerIndex, bytes32 digest) private view returns (bytes memory) {
        (uint8 v, bytes32 r, bytes32 s) = vm.sign(privateKeys[ownerIndex], digest);
        return abi.encodePacked(r, s, v);
    }

    function _deployArtifact(string memory artifact) private returns (address) {
        return deployCode(string.concat(ARTIFACT_DIRECTORY, artifact));
    }
}
