// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {Script} from "forge-std/Script.sol";
import {LibString} from "solady/utils/LibString.sol";
import {Asset, AssetKind, Grant, IBelayAccount, Marks} from "../src/IBelay.sol";

/// @notice Base script that parses the output of `belay authorise --no-send`, at the path in `GRANT_FILE`.
abstract contract GrantFileScript is Script {
    uint256 private constant GRANT_FILE_VERSION = 1;

    string internal json;
    IBelayAccount internal account;

    modifier broadcastAsOwner() {
        // forge-lint: disable-next-line(unsafe-cheatcode)
        json = vm.readFile(vm.envOr("GRANT_FILE", string("grant.json")));
        uint256 version = readUint(".version");
        require(
            version == GRANT_FILE_VERSION,
            string.concat(
                "unsupported grant file version ",
                vm.toString(version),
                ": regenerate it with `belay authorise --no-send`"
            )
        );
        uint256 chainId = readUint(".chain_id");
        require(
            chainId == block.chainid,
            string.concat(
                "the grant file is for another chain: chain_id is ",
                vm.toString(chainId),
                ", --rpc-url serves ",
                vm.toString(block.chainid)
            )
        );
        account = IBelayAccount(vm.parseJsonAddress(json, ".account"));
        require(
            address(account).code.length != 0,
            string.concat(
                "no contract at the grant file's account ", vm.toString(address(account)), ": deploy it first"
            )
        );
        vm.startBroadcast(account.owner());
        _;
        vm.stopBroadcast();
    }

    function readGrant() internal view returns (Grant memory grant) {
        grant.key = vm.parseJsonAddress(json, ".grant.key");
        grant.approver = vm.parseJsonAddress(json, ".grant.approver");
        // JSON `null` decodes as `address(0)`.
        grant.guardian = abi.decode(vm.parseJson(json, ".grant.guardian"), (address));
        if (vm.keyExistsJson(json, ".grant.sequencer.feed")) {
            grant.sequencer = vm.parseJsonAddress(json, ".grant.sequencer.feed");
            grant.sequencerGrace = readUint(".grant.sequencer.grace");
        }
        grant.start = readUint(".grant.start");
        grant.expiry = readUint(".grant.expiry");
        grant.gasBudget = readUint(".grant.gas_budget");
        grant.exitGasReserve = readUint(".grant.exit_gas_reserve");
        grant.orderCap = readUint(".grant.order_cap");
        grant.turnoverCap = readUint(".grant.turnover_cap");
        grant.unsignedCap = readUint(".grant.unsigned_cap");
        grant.lossBudget = readUint(".grant.loss_budget");
        grant.sizedFor = readUint(".grant.sized_for");
        grant.mandateHash = vm.parseJsonBytes32(json, ".grant.mandate_hash");
        grant.venues = vm.parseJsonAddressArray(json, ".grant.venues");

        uint256 assetCount;
        while (vm.keyExistsJson(json, _formatAssetPath(assetCount))) ++assetCount;
        grant.assets = new Asset[](assetCount);
        for (uint256 assetIndex; assetIndex < assetCount; ++assetIndex) {
            grant.assets[assetIndex] = _readAsset(_formatAssetPath(assetIndex));
        }
    }

    function readThresholds() internal view returns (Marks memory) {
        return Marks({
            capital: readUint(".marks.capital"),
            goal: readUint(".marks.goal"),
            riskThreshold: readUint(".marks.risk_threshold")
        });
    }

    function readUint(string memory path) internal view returns (uint256) {
        return vm.parseJsonUint(json, path);
    }

    function _readAsset(string memory path) private view returns (Asset memory asset) {
        string memory kind = vm.parseJsonString(json, string.concat(path, ".kind"));
        if (LibString.eq(kind, "vault")) {
            asset.kind = AssetKind.Vault;
        } else if (LibString.eq(kind, "aave")) {
            asset.kind = AssetKind.Aave;
        } else {
            require(LibString.eq(kind, "token"), string.concat(path, ".kind must be token, vault or aave, got ", kind));
        }
        asset.token = vm.parseJsonAddress(json, string.concat(path, ".token"));
        asset.feed = vm.parseJsonAddress(json, string.concat(path, ".feed"));
        asset.maxAge = readUint(string.concat(path, ".max_age"));
        asset.tolerance = readUint(string.concat(path, ".tolerance"));
        asset.concentrationCap = readUint(string.concat(path, ".concentration_cap"));
        asset.band = readUint(string.concat(path, ".band"));
    }

    function _formatAssetPath(uint256 assetIndex) private pure returns (string memory) {
        return string.concat(".grant.assets[", vm.toString(assetIndex), "]");
    }
}
