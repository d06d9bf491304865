// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {LibRLP} from "solady/utils/LibRLP.sol";
import {SSTORE2} from "solady/utils/SSTORE2.sol";
import {SafeCastLib} from "solady/utils/SafeCastLib.sol";
import {Asset, AssetKind, Grant} from "./IBelay.sol";

/// @dev Memory pointer to the first byte of a packed grant or of a packed asset.
type StoredGrant is uint256;
type StoredAsset is uint256;

using StoredGrantLib for StoredGrant global;
using StoredAssetLib for StoredAsset global;

/// @notice Stores a grant as contract code (SSTORE2), which costs less to read in full than two storage slots.
/// @dev Performs no validation. Each getter passes its field's byte offset and size, in the order that `storeGrant`
/// writes the fields.
library StoredGrantLib {
    using SafeCastLib for uint256;

    uint256 private constant HEADER_SIZE = 196;
    uint256 private constant ASSET_SIZE = 65;

    /// @dev Reverts with `Overflow` if a value does not fit in its packed field.
    function storeGrant(Grant memory grant) internal {
        bytes memory code = bytes.concat(
            abi.encodePacked(
                grant.key, grant.approver, grant.guardian, grant.sequencer, grant.sequencerGrace.toUint32()
            ),
            abi.encodePacked(grant.start.toUint40(), grant.expiry.toUint40()),
            abi.encodePacked(grant.gasBudget.toUint72(), grant.exitGasReserve.toUint72(), grant.orderCap.toUint16()),
            abi.encodePacked(grant.turnoverCap.toUint96(), grant.unsignedCap.toUint96(), grant.lossBudget.toUint96()),
            abi.encodePacked(
                grant.sizedFor.toUint96(),
                grant.mandateHash,
                grant.assets.length.toUint8(),
                grant.venues.length.toUint8()
            )
        );
        for (uint256 i; i < grant.assets.length; ++i) {
            code = bytes.concat(code, StoredAssetLib.packAsset(grant.assets[i]));
        }
        for (uint256 i; i < grant.venues.length; ++i) {
            code = abi.encodePacked(code, grant.venues[i]);
        }
        SSTORE2.write(code);
    }

    /// @dev Assumes that the account deploys only grants, so that `grantNumber` is the grant's CREATE nonce.
    function loadGrant(uint256 grantNumber) internal view returns (StoredGrant stored) {
        bytes memory code = SSTORE2.read(LibRLP.computeAddress(address(this), grantNumber));
        assembly ("memory-safe") {
            stored := add(code, 32)
        }
    }

    function unpackGrant(StoredGrant stored) internal pure returns (Grant memory grant) {
        (grant.key, grant.approver, grant.guardian) =
        (stored.getSessionKey(), stored.getApprover(), stored.getGuardian());
        (grant.sequencer, grant.sequencerGrace) = (stored.getSequencerFeed(), stored.getSequencerGracePeriod());
        (grant.start, grant.expiry) = (stored.getStartTime(), stored.getExpiry());
        (grant.gasBudget, grant.exitGasReserve, grant.orderCap) =
        (stored.getGasBudget(), stored.getExitGasReserve(), stored.getOrderCap());
        (grant.turnoverCap, grant.unsignedCap, grant.lossBudget) =
        (stored.getTurnoverCap(), stored.getUnsignedCap(), stored.getLossBudget());
        grant.sizedFor = readUint(StoredGrant.unwrap(stored), 150, 12);
        grant.mandateHash = bytes32(readUint(StoredGrant.unwrap(stored), 162, 32));
        grant.assets = new Asset[](stored.getAssetCount());
        for (uint256 i; i < grant.assets.length; ++i) {
            grant.assets[i] = stored.getAsset(i).unpackAsset();
        }
        grant.venues = new address[](stored.getVenueCount());
        for (uint256 i; i < grant.venues.length; ++i) {
            grant.venues[i] = stored.getVenue(i);
        }
    }

    function getSessionKey(StoredGrant stored) internal pure returns (address) {
        return readAddress(StoredGrant.unwrap(stored), 0);
    }

    function getApprover(StoredGrant stored) internal pure returns (address) {
        return readAddress(StoredGrant.unwrap(stored), 20);
    }

    function getGuardian(StoredGrant stored) internal pure returns (address) {
        return readAddress(StoredGrant.unwrap(stored), 40);
    }

    function getSequencerFeed(StoredGrant stored) internal pure returns (address) {
        return readAddress(StoredGrant.unwrap(stored), 60);
    }

    function getSequencerGracePeriod(StoredGrant stored) internal pure returns (uint256) {
        return readUint(StoredGrant.unwrap(stored), 80, 4);
    }

    function getStartTime(StoredGrant stored) internal pure returns (uint256) {
        return readUint(StoredGrant.unwrap(stored), 84, 5);
    }

    function getExpiry(StoredGrant stored) internal pure returns (uint256) {
        return readUint(StoredGrant.unwrap(stored), 89, 5);
    }

    function getGasBudget(StoredGrant stored) internal pure returns (uint256) {
        return readUint(StoredGrant.unwrap(stored), 94, 9);
    }

    function getExitGasReserve(StoredGrant stored) internal pure returns (uint256) {
        return readUint(StoredGrant.unwrap(stored), 103, 9);
    }

    function getOrderCap(StoredGrant stored) internal pure returns (uint256) {
        return readUint(StoredGrant.unwrap(stored), 112, 2);
    }

    function getTurnoverCap(StoredGrant stored) internal pure returns (uint256) {
        return readUint(StoredGrant.unwrap(stored), 114, 12);
    }

    function getUnsignedCap(StoredGrant stored) internal pure returns (uint256) {
        return readUint(StoredGrant.unwrap(stored), 126, 12);
    }

    function getLossBudget(StoredGrant stored) internal pure returns (uint256) {
        return readUint(StoredGrant.unwrap(stored), 138, 12);
    }

    function getAssetCount(StoredGrant stored) internal pure returns (uint256) {
        return readUint(StoredGrant.unwrap(stored), 194, 1);
    }

    function getVenueCount(StoredGrant stored) internal pure returns (uint256) {
        return readUint(StoredGrant.unwrap(stored), 195, 1);
    }

    /// @dev The caller must check that `index` is below `getAssetCount()`.
    function getAsset(StoredGrant stored, uint256 index) internal pure returns (StoredAsset) {
        unchecked {
            return StoredAsset.wrap(StoredGrant.unwrap(stored) + HEADER_SIZE + index * ASSET_SIZE);
        }
    }

    /// @dev The caller must check that `index` is below `getVenueCount()`.
    function getVenue(StoredGrant stored, uint256 index) internal pure returns (address) {
        unchecked {
            return
                readAddress(StoredGrant.unwrap(stored), HEADER_SIZE + stored.getAssetCount() * ASSET_SIZE + index * 20);
        }
    }
}

library StoredAssetLib {
    using SafeCastLib for uint256;

    function packAsset(Asset memory asset) internal pure returns (bytes memory) {
        return bytes.concat(
            abi.encodePacked(asset.token, asset.kind, asset.feed, asset.maxAge.toUint32()),
            abi.encodePacked(asset.tolerance.toUint16(), asset.concentrationCap.toUint16(), asset.band.toUint16()),
            abi.encodePacked(asset.shareAnchor.toUint96(), asset.decimals.toUint8(), asset.feedDecimals.toUint8())
        );
    }

    function unpackAsset(StoredAsset stored) internal pure returns (Asset memory asset) {
        (asset.token, asset.kind, asset.feed, asset.maxAge) =
        (stored.getToken(), stored.getKind(), stored.getFeed(), stored.getMaxAge());
        (asset.tolerance, asset.concentrationCap, asset.band) =
        (stored.getTolerance(), stored.getConcentrationCap(), stored.getSharePriceBand());
        (asset.shareAnchor, asset.decimals, asset.feedDecimals) =
        (stored.getReferenceSharePrice(), stored.getDecimals(), stored.getFeedDecimals());
    }

    function getToken(StoredAsset stored) internal pure returns (address) {
        return readAddress(StoredAsset.unwrap(stored), 0);
    }

    function getKind(StoredAsset stored) internal pure returns (AssetKind) {
        return AssetKind(readUint(StoredAsset.unwrap(stored), 20, 1));
    }

    function getFeed(StoredAsset stored) internal pure returns (address) {
        return readAddress(StoredAsset.unwrap(stored), 21);
    }

    function getMaxAge(StoredAsset stored) internal pure returns (uint256) {
        return readUint(StoredAsset.unwrap(stored), 41, 4);
    }

    function getTolerance(StoredAsset stored) internal pure returns (uint256) {
        return readUint(StoredAsset.unwrap(stored), 45, 2);
    }

    function getConcentrationCap(StoredAsset stored) internal pure returns (uint256) {
        return readUint(StoredAsset.unwrap(stored), 47, 2);
    }

    function getSharePriceBand(StoredAsset stored) internal pure returns (uint256) {
        return readUint(StoredAsset.unwrap(stored), 49, 2);
    }

    function getReferenceSharePrice(StoredAsset stored) internal pure returns (uint256) {
        return readUint(StoredAsset.unwrap(stored), 51, 12);
    }

    function getDecimals(StoredAsset stored) internal pure returns (uint256) {
        return readUint(StoredAsset.unwrap(stored), 63, 1);
    }

    function getFeedDecimals(StoredAsset stored) internal pure returns (uint256) {
        return readUint(StoredAsset.unwrap(stored), 64, 1);
    }
}

function readUint(uint256 pointer, uint256 offset, uint256 size) pure returns (uint256 value) {
    assembly ("memory-safe") {
        value := shr(sub(256, mul(8, size)), mload(add(pointer, offset)))
    }
}

function readAddress(uint256 pointer, uint256 offset) pure returns (address value) {
    assembly ("memory-safe") {
        value := shr(96, mload(add(pointer, offset)))
    }
}
