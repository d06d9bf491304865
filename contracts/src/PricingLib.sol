// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {IERC4626} from "@openzeppelin/contracts/interfaces/IERC4626.sol";
import {FixedPointMathLib as Math} from "solady/utils/FixedPointMathLib.sol";
import {SafeTransferLib} from "solady/utils/SafeTransferLib.sol";
import {AssetKind, IBelayAccount} from "./IBelay.sol";
import {IPriceFeed} from "./ExternalInterfaces.sol";
import {StoredAsset, StoredGrant} from "./StoredGrant.sol";

uint256 constant BASE_INDEX = 0;
uint256 constant BPS_SCALE = 10_000;

/// @dev Pricing state for one call. `basePrice` caches the base asset's feed answer, which every spot rate needs.
struct PriceContext {
    StoredGrant grant;
    uint256 basePrice;
}

/// @dev `assetAmount` of an asset equals `baseAmount` of the base asset. Both are 0 if the asset is unpriced.
struct ExchangeRate {
    uint256 baseAmount;
    uint256 assetAmount;
}

using PricingLib for PriceContext global;
using PricingLib for ExchangeRate global;

/// @notice Values the account's assets in the base asset.
/// @dev If a balance or price is invalid, a function reverts when `isStrict` is true and returns 0 otherwise.
library PricingLib {
    // Larger values are rejected, so that the sum of 8 position values times a basis-point ratio cannot overflow.
    uint256 private constant MAX_BALANCE = type(uint112).max;
    uint256 private constant MAX_FEED_PRICE = type(uint96).max;
    uint256 private constant MAX_RATE = type(uint120).max;
    /// @dev A balance of up to 1 / `DUST_DIVISOR` tokens needs no price. Otherwise a 1 wei transfer could block
    /// `latch`.
    uint256 private constant DUST_DIVISOR = 1e6;

    /// @dev `amount` must not exceed `MAX_BALANCE`. Returns 0 if `rate` is unpriced.
    function toBaseRoundDown(ExchangeRate memory rate, uint256 amount) internal pure returns (uint256) {
        return Math.rawDiv(Math.rawMul(amount, rate.baseAmount), rate.assetAmount);
    }

    function toBaseRoundUp(ExchangeRate memory rate, uint256 amount) internal pure returns (uint256) {
        return Math.mulDivUp(amount, rate.baseAmount, rate.assetAmount);
    }

    function computeEquity(PriceContext memory prices, bool isStrict) internal view returns (uint256 total) {
        for (uint256 assetIndex; assetIndex < prices.grant.getAssetCount(); ++assetIndex) {
            total += prices.computePositionValue(assetIndex, isStrict);
        }
    }

    function computePositionValue(PriceContext memory prices, uint256 assetIndex, bool isStrict)
        internal
        view
        returns (uint256)
    {
        StoredAsset asset = prices.grant.getAsset(assetIndex);
        uint256 amount = readBalance(asset.getToken(), isStrict);
        if (amount == 0) return 0;
        bool isPriceRequired = isStrict && amount > Math.divUp(10 ** asset.getDecimals(), DUST_DIVISOR);
        return prices.getRate(assetIndex, isPriceRequired).toBaseRoundDown(amount);
    }

    function readBalance(address token, bool isStrict) internal view returns (uint256) {
        (bool success, uint256 amount) = SafeTransferLib.checkBalanceOf(token, address(this));
        if (success && amount <= MAX_BALANCE) return amount;
        require(!isStrict, IBelayAccount.BalanceUnreadable(token));
        return 0;
    }

    function getRate(PriceContext memory prices, uint256 assetIndex, bool isStrict)
        internal
        view
        returns (ExchangeRate memory rate)
    {
        StoredAsset asset = prices.grant.getAsset(assetIndex);
        AssetKind kind = asset.getKind();
        if (assetIndex == BASE_INDEX || kind == AssetKind.Aave) {
            (rate.baseAmount, rate.assetAmount) = (1, 1);
        } else if (kind == AssetKind.Spot) {
            (rate.baseAmount, rate.assetAmount) = _getSpotRate(prices, asset, assetIndex, isStrict);
        } else {
            (rate.baseAmount, rate.assetAmount) = _getVaultRate(asset, assetIndex, isStrict);
        }
    }

    function checkSequencer(PriceContext memory prices) internal view {
        address feed = prices.grant.getSequencerFeed();
        if (feed == address(0)) return;
        (uint256 status, uint256 statusChangedAt,) = _readLatestRound(feed);
        require(
            status == 0 && statusChangedAt != 0 && statusChangedAt <= block.timestamp, IBelayAccount.SequencerDown()
        );
        (uint256 uptime, uint256 gracePeriod) =
            (block.timestamp - statusChangedAt, prices.grant.getSequencerGracePeriod());
        require(uptime > gracePeriod, IBelayAccount.SequencerInGrace(uptime, gracePeriod));
    }

    function _getSpotRate(PriceContext memory prices, StoredAsset asset, uint256 assetIndex, bool isStrict)
        private
        view
        returns (uint256 baseAmount, uint256 assetAmount)
    {
        StoredAsset baseAsset = prices.grant.getAsset(BASE_INDEX);
        if (prices.basePrice == 0) prices.basePrice = _readFeedPrice(baseAsset, BASE_INDEX, isStrict);
        (baseAmount, assetAmount) = (_readFeedPrice(asset, assetIndex, isStrict), prices.basePrice);
        // Token and feed decimals sum to at most 42, and 10^42 * `MAX_FEED_PRICE` fits in a `uint256`.
        unchecked {
            uint256 baseDecimals = baseAsset.getDecimals() + baseAsset.getFeedDecimals();
            uint256 assetDecimals = asset.getDecimals() + asset.getFeedDecimals();
            if (baseDecimals > assetDecimals) baseAmount *= 10 ** (baseDecimals - assetDecimals);
            else assetAmount *= 10 ** (assetDecimals - baseDecimals);
        }
        if (baseAmount != 0 && assetAmount != 0 && baseAmount <= MAX_RATE && assetAmount <= MAX_RATE) {
            return (baseAmount, assetAmount);
        }
        require(!isStrict, IBelayAccount.PriceUnusable(assetIndex));
        return (0, 0);
    }

    /// @dev The vault reports its own share price, so the price is accepted only within `band` of `shareAnchor`.
    function _getVaultRate(StoredAsset vault, uint256 assetIndex, bool isStrict)
        private
        view
        returns (uint256, uint256)
    {
        uint256 oneShare = 10 ** vault.getDecimals();
        (bool success, bytes memory returnData) =
            vault.getToken().staticcall(abi.encodeCall(IERC4626.convertToAssets, (oneShare)));
        if (!success || returnData.length < 32) {
            require(!isStrict, IBelayAccount.PriceUnusable(assetIndex));
            return (0, 0);
        }
        uint256 price = abi.decode(returnData, (uint256));
        uint256 maxDeviation = vault.getReferenceSharePrice() * vault.getSharePriceBand() / BPS_SCALE;
        (uint256 minPrice, uint256 maxPrice) =
            (vault.getReferenceSharePrice() - maxDeviation, vault.getReferenceSharePrice() + maxDeviation);
        if (minPrice <= price && price <= maxPrice) return (price, oneShare);
        require(!isStrict, IBelayAccount.SharePriceOutsideBand(assetIndex, price, minPrice, maxPrice));
        return (0, 0);
    }

    function _readFeedPrice(StoredAsset asset, uint256 assetIndex, bool isStrict) private view returns (uint256) {
        (uint256 answer,, uint256 updatedAt) = _readLatestRound(asset.getFeed());
        if (answer == 0 || answer > MAX_FEED_PRICE || updatedAt > block.timestamp) {
            require(!isStrict, IBelayAccount.PriceUnusable(assetIndex));
            return 0;
        }
        uint256 age = block.timestamp - updatedAt;
        if (age <= asset.getMaxAge()) return answer;
        require(!isStrict, IBelayAccount.PriceStale(assetIndex, age, asset.getMaxAge()));
        return 0;
    }

    /// @dev Returns zeros if the call reverts or returns under 160 bytes. A negative answer exceeds `MAX_FEED_PRICE`.
    function _readLatestRound(address feed)
        private
        view
        returns (uint256 answer, uint256 startedAt, uint256 updatedAt)
    {
        bytes4 selector = IPriceFeed.latestRoundData.selector;
        assembly ("memory-safe") {
            let returnData := mload(0x40)
            mstore(returnData, selector)
            let success := staticcall(gas(), feed, returnData, 4, returnData, 160)
            if and(success, gt(returndatasize(), 159)) {
                answer := mload(add(returnData, 32))
                startedAt := mload(add(returnData, 64))
                updatedAt := mload(add(returnData, 96))
            }
        }
    }
}
