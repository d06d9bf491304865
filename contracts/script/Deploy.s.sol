// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Script} from "forge-std/Script.sol";
import {IBelayFactory} from "../src/IBelay.sol";

/// @notice Deploys the factory and venues if they are missing, then one account. docs/forge.md lists the environment
/// variables.
contract Deploy is Script {
    uint256 private constant LOCAL_CHAIN_ID = 31_337;
    address private constant LOCAL_ENTRY_POINT = 0x4337084D9E255Ff0702461CF8895CE9E3b5Ff108;
    address private constant LOCAL_UNISWAP_FACTORY = 0x318c213AE0F91c8BB10AEbD7F8D21DA0E473b8ee;

    function run() external returns (address account) {
        address entryPoint = _readContractAddress("ENTRY_POINT", LOCAL_ENTRY_POINT);
        address uniswapFactory = _readContractAddress("UNISWAP_FACTORY", LOCAL_UNISWAP_FACTORY);

        vm.startBroadcast();
        (, address sender,) = vm.readCallers();
        IBelayFactory factory = IBelayFactory(_deployIfMissing("BelayFactory", abi.encode(entryPoint)));
        _deployIfMissing("UniswapV3Venue", abi.encode(uniswapFactory));
        _deployIfMissing("LendingVenue", "");

        address owner = vm.envExists("BELAY_OWNER") ? vm.envAddress("BELAY_OWNER") : sender;
        require(
            owner != DEFAULT_SENDER, "owner is not set: pass --sender with the wallet's address, or set BELAY_OWNER"
        );
        // Each strategy needs a separate account, so use the lowest salt that `owner` has not used.
        uint256 salt;
        while (factory.accountOf(owner, bytes32(salt)).code.length != 0) ++salt;
        account = factory.create(owner, bytes32(salt));
        vm.stopBroadcast();
    }

    function _readContractAddress(string memory variableName, address localDefault)
        private
        view
        returns (address contractAddress)
    {
        contractAddress = block.chainid == LOCAL_CHAIN_ID && !vm.envExists(variableName)
            ? localDefault
            : vm.envAddress(variableName);
        require(
            contractAddress.code.length != 0, string.concat("no contract at ", variableName, ": check it and --rpc-url")
        );
    }

    /// @dev Deploys the creation code that `belay` embeds, so that both derive the same CREATE2 address.
    function _deployIfMissing(string memory name, bytes memory arguments) private returns (address deployed) {
        // forge-lint: disable-next-line(unsafe-cheatcode)
        string memory creationCodeHex = vm.readFile(string.concat("agent/chain/artifacts/", name, ".hex"));
        bytes memory initCode = bytes.concat(vm.parseBytes(creationCodeHex), arguments);
        deployed = vm.computeCreate2Address(0, keccak256(initCode));
        if (deployed.code.length != 0) return deployed;
        (bool success,) = CREATE2_FACTORY.call(bytes.concat(bytes32(0), initCode));
        require(
            success && deployed.code.length != 0,
            string.concat(
                "failed to deploy ", name, ": check that the CREATE2 deployer exists at ", vm.toString(CREATE2_FACTORY)
            )
        );
    }
}
