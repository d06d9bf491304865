// SPDX-License-Identifier: MIT
pragma solidity ^0.8.30;

import {ERC20, IERC20} from "@openzeppelin/contracts/token/ERC20/ERC20.sol";
import {ERC4626} from "@openzeppelin/contracts/token/ERC20/extensions/ERC4626.sol";
import {Math} from "@openzeppelin/contracts/utils/math/Math.sol";
import {ILendingPool} from "./ILendingPool.sol";

/// @notice ERC-4626 vault that supplies all of its assets to `POOL`, in which it is the main supplier.
/// @dev Also implements the MetaMorpho, Morpho Blue and interest rate model getters, presenting `POOL` as its only
/// market, so that `MarketReader` reads it like a production vault.
contract DevnetVault is ERC4626 {
    struct MarketParams {
        address loanToken;
        address collateralToken;
        address oracle;
        address irm;
        uint256 lltv;
    }

    struct MarketState {
        uint128 totalSupplyAssets;
        uint128 totalSupplyShares;
        uint128 totalBorrowAssets;
        uint128 totalBorrowShares;
        uint128 lastUpdate;
        uint128 fee;
    }

    /// @dev Masks for Aave's reserve configuration bitmap.
    uint256 private constant FROZEN_MASK = 1 << 57;
    uint256 private constant PAUSED_MASK = 1 << 60;

    ILendingPool private immutable POOL;

    constructor(ILendingPool pool, IERC20 usdc) ERC20("Devnet USDC Vault", "vUSDC") ERC4626(usdc) {
        POOL = pool;
        usdc.approve(address(pool), type(uint256).max);
    }

    function totalAssets() public view override returns (uint256) {
        return _getReserveData().aToken.balanceOf(address(this));
    }

    function maxDeposit(address) public view override returns (uint256) {
        return _getReserveData().configuration & (FROZEN_MASK | PAUSED_MASK) == 0 ? type(uint256).max : 0;
    }

    function maxMint(address receiver) public view override returns (uint256) {
        return maxDeposit(receiver);
    }

    /// @dev OpenZeppelin's `maxWithdraw` is derived from this value.
    function maxRedeem(address owner) public view override returns (uint256) {
        if (_getReserveData().configuration & PAUSED_MASK != 0) return 0;
        return Math.min(balanceOf(owner), convertToShares(_getAvailableLiquidity()));
    }

    // forge-lint: disable-next-line(mixed-case-function)
    function MORPHO() external view returns (address) {
        return address(this);
    }

    function fee() external pure returns (uint96) {
        return 0;
    }

    function withdrawQueueLength() external pure returns (uint256) {
        return 1;
    }

    function withdrawQueue(uint256) external view returns (bytes32) {
        return keccak256(abi.encode(idToMarketParams(0)));
    }

    function idToMarketParams(bytes32) public view returns (MarketParams memory params) {
        params.loanToken = asset();
        params.irm = address(this);
    }

    /// @dev Reports 1e6 shares per asset unit, the initial ratio of a Morpho market.
    function market(bytes32) external view returns (uint256, uint256, uint256, uint256, uint256, uint256) {
        uint256 debt = _getReserveData().variableDebt.totalSupply();
        uint256 supplied = debt + _getAvailableLiquidity();
        return (supplied, supplied * 1e6, debt, debt * 1e6, block.timestamp, 0);
    }

    function position(bytes32, address supplier) external view returns (uint256, uint128, uint128) {
        return (_getReserveData().aToken.balanceOf(supplier) * 1e6, 0, 0);
    }

    /// @return Borrow rate per second, with 18 decimals.
    function borrowRateView(MarketParams calldata, MarketState calldata) external view returns (uint256) {
        return _getReserveData().variableBorrowRate / 1e9 / 365 days;
    }

    function _transferIn(address from, uint256 assets) internal override {
        super._transferIn(from, assets);
        POOL.supply(asset(), assets, address(this), 0);
    }

    function _transferOut(address to, uint256 assets) internal override {
        POOL.withdraw(asset(), assets, to);
    }

    /// @dev Gives shares 18 decimals, matching MetaMorpho.
    function _decimalsOffset() internal pure override returns (uint8) {
        return 12;
    }

    function _getReserveData() private view returns (ILendingPool.ReserveData memory) {
        return POOL.getReserveData(asset());
    }

    function _getAvailableLiquidity() private view returns (uint256) {
        return IERC20(asset()).balanceOf(address(_getReserveData().aToken));
    }
}
