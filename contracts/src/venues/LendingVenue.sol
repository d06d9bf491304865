// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {IERC4626} from "@openzeppelin/contracts/interfaces/IERC4626.sol";
import {FixedPointMathLib as Math} from "solady/utils/FixedPointMathLib.sol";
import {SafeTransferLib} from "solady/utils/SafeTransferLib.sol";
import {AssetKind, IBelayAccount, IVenue, Swap} from "../IBelay.sol";
import {IAToken, IAavePool} from "../ExternalInterfaces.sol";

/// @notice Supplies to, withdraws from and moves positions between ERC-4626 vaults and Aave V3. It never borrows.
/// @dev Ignores `order.route`. A withdrawal is capped at the market's liquidity. A move between markets is atomic.
contract LendingVenue is IVenue {
    using SafeTransferLib for address;

    error DifferentUnderlying(address give, address get);

    function swap(Swap calldata order) external {
        address underlying = _getUnderlying(order.give, order.giveKind);
        require(underlying == _getUnderlying(order.get, order.getKind), DifferentUnderlying(order.give, order.get));

        uint256 amount = order.amount;
        address recipient = order.getKind == AssetKind.Spot ? msg.sender : address(this);
        if (order.giveKind == AssetKind.Vault) amount = _redeemShares(IERC4626(order.give), amount, recipient);
        else if (order.giveKind == AssetKind.Aave) amount = _withdrawFromAave(order.give, underlying, amount, recipient);
        else IBelayAccount(msg.sender).pay(recipient, amount);

        if (order.getKind == AssetKind.Vault) {
            underlying.safeApproveWithRetry(order.get, amount);
            IERC4626(order.get).deposit(amount, msg.sender);
        } else if (order.getKind == AssetKind.Aave) {
            IAavePool pool = IAToken(order.get).POOL();
            underlying.safeApproveWithRetry(address(pool), amount);
            pool.supply(underlying, amount, msg.sender, 0);
        }
    }

    function _redeemShares(IERC4626 vault, uint256 shares, address recipient) private returns (uint256) {
        // Some vaults always return 0 from `maxRedeem`, so 0 is treated as no limit.
        uint256 maxShares = vault.maxRedeem(msg.sender);
        if (maxShares != 0) shares = Math.min(shares, maxShares);
        IBelayAccount(msg.sender).pay(address(this), shares);
        return vault.redeem(shares, recipient, address(this));
    }

    function _withdrawFromAave(address aToken, address underlying, uint256 amount, address recipient)
        private
        returns (uint256)
    {
        IAavePool pool = IAToken(aToken).POOL();
        // Aave 3.1 and later cap withdrawals at the virtual balance, which excludes donations.
        try pool.getVirtualUnderlyingBalance(underlying) returns (uint256 liquidity) {
            amount = Math.min(amount, liquidity);
        } catch {
            amount = Math.min(amount, underlying.balanceOf(aToken));
        }
        IBelayAccount(msg.sender).pay(address(this), amount);
        // An aToken transfer can credit 1 unit less than `amount` because of rounding.
        return pool.withdraw(underlying, Math.min(amount, aToken.balanceOf(address(this))), recipient);
    }

    function _getUnderlying(address token, AssetKind kind) private view returns (address) {
        if (kind == AssetKind.Spot) return token;
        return kind == AssetKind.Vault ? IERC4626(token).asset() : IAToken(token).UNDERLYING_ASSET_ADDRESS();
    }
}
