// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {ERC20, IERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {ERC4626} from "@openzeppelin/contracts/token/ERC20/extensions/ERC4626.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";

/// @notice Vault with 18 decimals over a 6-decimal token, with an adjustable share price and liquidity.
contract AdjustableVault is ERC4626 {
    uint256 private _multiplierBps = 10_000;
    uint256 private _liquidity = type(uint128).max;

    constructor(IERC20 underlying) ERC20("Vault", "VAULT") ERC4626(underlying) {}

    /// @param multiplierBps Ratio of `totalAssets` to the actual token balance, in basis points.
    function setAssetMultiplier(uint256 multiplierBps) external {
        _multiplierBps = multiplierBps;
    }

    function setLiquidity(uint256 assets) external {
        _liquidity = assets;
    }

    function totalAssets() public view override returns (uint256) {
        return super.totalAssets() * _multiplierBps / 10_000;
    }

    function maxRedeem(address owner) public view override returns (uint256) {
        return Math.min(balanceOf(owner), convertToShares(_liquidity));
    }

    function _decimalsOffset() internal pure override returns (uint8) {
        return 12;
    }
}
