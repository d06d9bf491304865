// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {IERC20Metadata} from "@openzeppelin/contracts/interfaces/IERC20Metadata.sol";
import {IERC4626} from "@openzeppelin/contracts/interfaces/IERC4626.sol";
import {Asset, AssetKind, Grant, IBelayAccount} from "./IBelay.sol";
import {IAToken, IPriceFeed} from "./ExternalInterfaces.sol";
import {BASE_INDEX, BPS_SCALE} from "./PricingLib.sol";

/// @notice Validates a grant before the account stores it.
library GrantValidationLib {
    uint256 private constant MAX_ASSETS = 8;
    uint256 private constant MAX_VENUES = 4;
    uint256 private constant MAX_DECIMALS = 24;
    uint256 private constant MAX_FEED_DECIMALS = 18;

    /// @dev Also modifies `grant`: sets `start`, shifts `expiry`, and overwrites each asset's `decimals`,
    /// `feedDecimals` and `shareAnchor` with values read on chain.
    function validateGrant(Grant memory grant, address owner) internal view {
        require(grant.key != address(0) && grant.approver != address(0), IBelayAccount.BadRoles());
        require(grant.key != grant.approver && grant.key != owner, IBelayAccount.BadRoles());
        require(grant.orderCap <= BPS_SCALE && grant.unsignedCap <= grant.turnoverCap, IBelayAccount.BadLimits());
        require(grant.exitGasReserve <= grant.gasBudget, IBelayAccount.BadLimits());
        require(grant.assets.length != 0 && grant.assets.length <= MAX_ASSETS, IBelayAccount.BadLimits());
        require(grant.venues.length <= MAX_VENUES, IBelayAccount.BadLimits());
        require(grant.assets[BASE_INDEX].kind == AssetKind.Spot, IBelayAccount.BadAsset(BASE_INDEX));

        // A multisig may take days to submit a grant. If `start` is in the future, `expiry - start` is preserved.
        if (grant.start > block.timestamp) grant.expiry -= grant.start - block.timestamp;
        grant.start = block.timestamp;
        require(grant.expiry > block.timestamp, IBelayAccount.SessionExpired(grant.expiry));

        for (uint256 assetIndex; assetIndex < grant.assets.length; ++assetIndex) {
            Asset memory asset = grant.assets[assetIndex];
            // A duplicate token would be counted twice in equity.
            for (uint256 previousIndex; previousIndex < assetIndex; ++previousIndex) {
                require(grant.assets[previousIndex].token != asset.token, IBelayAccount.BadAsset(assetIndex));
            }
            _validateAsset(asset, assetIndex, grant.assets[BASE_INDEX].token);
        }
    }

    function _validateAsset(Asset memory asset, uint256 assetIndex, address baseToken) private view {
        require(
            asset.tolerance < BPS_SCALE && asset.band < BPS_SCALE && asset.concentrationCap <= BPS_SCALE,
            IBelayAccount.BadAsset(assetIndex)
        );
        (asset.decimals, asset.feedDecimals, asset.shareAnchor) = (IERC20Metadata(asset.token).decimals(), 0, 0);
        require(asset.decimals <= MAX_DECIMALS, IBelayAccount.BadAsset(assetIndex));

        if (asset.kind == AssetKind.Spot) {
            asset.feedDecimals = IPriceFeed(asset.feed).decimals();
            require(asset.feedDecimals <= MAX_FEED_DECIMALS, IBelayAccount.BadAsset(assetIndex));
        } else if (asset.kind == AssetKind.Aave) {
            require(IAToken(asset.token).UNDERLYING_ASSET_ADDRESS() == baseToken, IBelayAccount.BadAsset(assetIndex));
        } else {
            require(IERC4626(asset.token).asset() == baseToken, IBelayAccount.BadAsset(assetIndex));
            asset.shareAnchor = IERC4626(asset.token).convertToAssets(10 ** asset.decimals);
            // A share price below `BPS_SCALE` would have a rounding error of more than 1 basis point.
            require(asset.shareAnchor >= BPS_SCALE, IBelayAccount.BadAsset(assetIndex));
        }
    }
}
