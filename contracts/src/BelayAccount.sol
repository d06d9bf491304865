// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {IAccount, PackedUserOperation} from "@account-abstraction/contracts/interfaces/IAccount.sol";
import {IStakeManager} from "@account-abstraction/contracts/interfaces/IStakeManager.sol";
import {ECDSA} from "solady/utils/ECDSA.sol";
import {FixedPointMathLib as Math} from "solady/utils/FixedPointMathLib.sol";
import {LibCall} from "solady/utils/LibCall.sol";
import {SafeCastLib} from "solady/utils/SafeCastLib.sol";
import {SafeTransferLib} from "solady/utils/SafeTransferLib.sol";
import {SignatureCheckerLib} from "solady/utils/SignatureCheckerLib.sol";
import {GrantValidationLib} from "./GrantValidationLib.sol";
import {
    Approval,
    AssetKind,
    Grant,
    HaltReason,
    IBelayAccount,
    IVenue,
    Marks,
    Ratio,
    State,
    Swap,
    Tightening,
    Trade
} from "./IBelay.sol";
import {BASE_INDEX, BPS_SCALE, ExchangeRate, PriceContext, PricingLib} from "./PricingLib.sol";
import {StoredAsset, StoredGrant, StoredGrantLib} from "./StoredGrant.sol";

/// @notice ERC-4337 account whose session key can only trade or restrict its session. Each trade is validated against
/// the change in the account's own token balances.
/// @dev Assumes that each granted token has one address and an accurate `balanceOf`, and that feeds track the market
/// price. Venues are untrusted. docs/security.md derives the maximum loss from a compromised session key.
/// An exit is a trade into the base asset; every other trade is a purchase.
contract BelayAccount is IBelayAccount, IAccount {
    using SafeCastLib for uint256;
    using SafeTransferLib for address;

    /// @dev Input or output side of a trade: its rate before the venue call, and its balance before and after it.
    struct TradeLeg {
        ExchangeRate rate;
        uint256 balanceBefore;
        uint256 balanceAfter;
    }

    uint256 private constant TURNOVER_WINDOW = 24 hours;
    /// @dev Aave stores balances divided by an index, so a transfer can debit this many units more than its amount.
    uint256 private constant MAX_AAVE_ROUNDING_ERROR = 4;
    uint256 private constant SIG_VALIDATION_FAILED = 1;
    bytes32 private constant DOMAIN_TYPEHASH =
        keccak256("EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)");
    bytes32 private constant APPROVAL_TYPEHASH = keccak256(
        "TradeApproval(address give,uint256 mostGiven,address get,uint256 leastReceived,address venue,"
        "uint256 expiry,uint256 grant,bytes32 decision)"
    );

    address private immutable ENTRY_POINT;
    address private immutable FACTORY;

    // Each group of variables occupies one storage slot. An exit accesses only the first.
    uint32 private _grantNumber;
    uint32 private _tradeNonce;
    bool private _revoked;
    HaltReason private _haltReason;
    bool private _signatureRequired;
    uint72 private _gasSpent;
    uint96 private _cumulativeLoss;

    uint32 private _windowIndex;
    uint96 private _turnover;
    uint96 private _unsignedTurnover;

    address public owner;
    uint96 private _riskThreshold;

    uint128 private _capital;
    uint128 private _goal;

    address public pendingOwner;
    mapping(bytes32 decision => uint256 grantNumber) private _approvalGrantNumber;

    uint256 private transient _reentrancyLock;
    // Context of `pay`: the authorised caller, the token and the remaining allowance. Each is a `uint256`, so that a
    // write needs no preceding read.
    uint256 private transient _activeVenue;
    uint256 private transient _paymentToken;
    uint256 private transient _paymentAllowance;

    /// @dev Reverts unless `msg.sender` is `caller`, and holds the reentrancy lock during the call.
    modifier onlyCallerNonReentrant(address caller) {
        _checkCallerAndLock(caller);
        _;
        _reentrancyLock = 0;
    }

    constructor(address entryPoint_) {
        (ENTRY_POINT, FACTORY) = (entryPoint_, msg.sender);
    }

    receive() external payable {}

    /// @dev The factory calls either this function or `initialiseAndAuthorise` once, in the cloning transaction.
    function initialise(address owner_) external onlyCallerNonReentrant(FACTORY) {
        _setOwner(owner_);
    }

    function initialiseAndAuthorise(address owner_, Grant calldata grant, Marks calldata marks)
        external
        onlyCallerNonReentrant(FACTORY)
    {
        _setOwner(owner_);
        _authoriseSession(grant, marks);
    }

    // ---- Session key functions ----

    /// @dev ERC-7562 forbids reading oracles and `block.timestamp` during validation, so execution checks those.
    function validateUserOp(PackedUserOperation calldata op, bytes32 opHash, uint256 missingFunds)
        external
        returns (uint256 validationData)
    {
        require(msg.sender == ENTRY_POINT, Unauthorised(msg.sender));
        bytes calldata callData = op.callData;
        bytes4 selector = bytes4(callData); // forge-lint: disable-line(unsafe-typecast)
        bool isTrade = selector == this.trade.selector || selector == this.tradeApproved.selector;
        require(isTrade || selector == this.tighten.selector, ForbiddenOperation());
        require(op.paymasterAndData.length == 0, ForbiddenOperation());

        // The arguments of every allowed selector start with the grant number and the deadline. For a trade, the third
        // word is the index of the output asset.
        (uint256 grantNumber, uint256 deadline, uint256 assetOutIndex) =
            abi.decode(callData[4:], (uint256, uint256, uint256));
        StoredGrant grant = _loadUnrevokedGrant(grantNumber);
        // The EntryPoint interprets a `validUntil` of 0 as no expiry.
        require(deadline != 0, DeadlinePassed(0));

        bool isSignatureValid = ECDSA.tryRecoverCalldata(opHash, op.signature) == grant.getSessionKey();
        _chargeGas(
            op,
            grant.getGasBudget() - (isTrade && assetOutIndex != BASE_INDEX ? grant.getExitGasReserve() : 0),
            isSignatureValid
        );
        // The EntryPoint reverts on an insufficient prefund, so the result is ignored. ERC-7562 forbids `gasleft()`.
        if (missingFunds != 0) msg.sender.trySafeTransferETH(missingFunds, type(uint256).max);
        // `validUntil` is inclusive, whereas the grant's expiry is exclusive.
        return Math.min(grant.getExpiry() - 1, deadline) << 160 | (isSignatureValid ? 0 : SIG_VALIDATION_FAILED);
    }

    function trade(Trade calldata order) external onlyCallerNonReentrant(ENTRY_POINT) {
        _executeTrade(_validateOrder(order), order, false);
    }

    function tradeApproved(Trade calldata order, Approval calldata approval)
        external
        onlyCallerNonReentrant(ENTRY_POINT)
    {
        StoredGrant grant = _validateOrder(order);
        _consumeApproval(grant, order, approval);
        _executeTrade(grant, order, true);
    }

    function tighten(uint256 grant, uint256 deadline, Tightening step, HaltReason reason)
        external
        onlyCallerNonReentrant(ENTRY_POINT)
    {
        _loadActiveGrant(grant, deadline);
        if (step == Tightening.Revoke) _revokeSession();
        else if (step == Tightening.RequireSignature) _requireSignature();
        else _haltTrading(reason);
    }

    /// @dev Adds the full prefund of `op` to `_gasSpent`, because the actual cost is known only after execution, which
    /// may revert.
    /// @param budget Maximum value of `_gasSpent` after this operation, in wei.
    /// @param isSignatureValid If false, `budget` is not enforced, so that bundlers can estimate gas with high limits.
    /// The EntryPoint rejects such an operation, so the write is never committed.
    function _chargeGas(PackedUserOperation calldata op, uint256 budget, bool isSignatureValid) private {
        uint256 gasLimits = uint256(op.accountGasLimits);
        uint256 gasUnits = (gasLimits >> 128) + (gasLimits & type(uint128).max) + op.preVerificationGas;
        uint256 prefund = gasUnits * (uint256(op.gasFees) & type(uint128).max);
        uint256 spent = _gasSpent;
        uint256 remaining = Math.zeroFloorSub(budget, spent);
        require(prefund <= remaining || !isSignatureValid, GasBudgetExceeded(prefund, remaining));
        _gasSpent = (spent + Math.min(prefund, remaining)).toUint72();
    }

    function _loadUnrevokedGrant(uint256 grantNumber) private view returns (StoredGrant) {
        (bool revoked, uint256 currentGrantNumber) = (_revoked, _grantNumber);
        require(!revoked && currentGrantNumber != 0, NoSession());
        require(grantNumber == currentGrantNumber, WrongGrant(grantNumber, currentGrantNumber));
        return StoredGrantLib.loadGrant(grantNumber);
    }

    /// @dev Also checks the expiry and `deadline`. A bundle validates all of its operations before it executes any, so
    /// execution must check the session again.
    function _loadActiveGrant(uint256 grantNumber, uint256 deadline) private view returns (StoredGrant grant) {
        grant = _loadUnrevokedGrant(grantNumber);
        require(block.timestamp < grant.getExpiry(), SessionExpired(grant.getExpiry()));
        require(block.timestamp <= deadline, DeadlinePassed(deadline));
    }

    function _validateOrder(Trade calldata order) private view returns (StoredGrant grant) {
        grant = _loadActiveGrant(order.grant, order.deadline);
        uint256 tradeNonce = _tradeNonce;
        require(order.count == tradeNonce, WrongCount(order.count, tradeNonce));
        (uint256 assetInIndex, uint256 assetOutIndex, uint256 venueIndex) = (order.give, order.get, order.venue);
        uint256 assetCount = grant.getAssetCount();
        require(
            assetInIndex < assetCount && assetOutIndex < assetCount && assetInIndex != assetOutIndex
                && venueIndex < grant.getVenueCount(),
            NotAllowed(assetInIndex, assetOutIndex, venueIndex)
        );
    }

    /// @dev Verifies `approval` and marks `order.decision` as used for this grant. The signature covers no nonce, fee
    /// or operation deadline, so it stays valid across retries until `approval.expiry`.
    function _consumeApproval(StoredGrant grant, Trade calldata order, Approval calldata approval) private {
        require(block.timestamp <= approval.expiry, ApprovalExpired(approval.expiry));
        require(
            order.maxGive <= approval.maxAmountIn && order.minGet >= approval.minAmountOut,
            OutsideApproval(approval.maxAmountIn, approval.minAmountOut)
        );
        require(_approvalGrantNumber[order.decision] != order.grant, ApprovalUsed());
        _approvalGrantNumber[order.decision] = order.grant;

        bytes32 digest = _hashApproval(grant, order, approval);
        // ECDSA recovery comes first, because an EIP-7702 account has both code and a private key.
        require(
            ECDSA.tryRecoverCalldata(digest, approval.signature) == grant.getApprover()
                || SignatureCheckerLib.isValidERC1271SignatureNowCalldata(
                    grant.getApprover(), digest, approval.signature
                ),
            NotApproved()
        );
    }

    function _hashApproval(StoredGrant grant, Trade calldata order, Approval calldata approval)
        private
        view
        returns (bytes32)
    {
        bytes memory encodedApproval = bytes.concat(
            abi.encode(APPROVAL_TYPEHASH, grant.getAsset(order.give).getToken(), approval.maxAmountIn),
            abi.encode(grant.getAsset(order.get).getToken(), approval.minAmountOut, grant.getVenue(order.venue)),
            abi.encode(approval.expiry, order.grant, order.decision)
        );
        bytes memory domain = abi.encode(DOMAIN_TYPEHASH, keccak256("Belay"), keccak256("1"), block.chainid, this);
        return keccak256(abi.encodePacked("\x19\x01", keccak256(domain), keccak256(encodedApproval)));
    }

    function _executeTrade(StoredGrant grant, Trade calldata order, bool isApproved) private {
        PriceContext memory prices = PriceContext({grant: grant, basePrice: 0});
        Swap memory swap = _buildSwap(grant, order);
        if (order.get != BASE_INDEX) {
            HaltReason reason = _haltReason;
            require(reason == HaltReason.None, ExitsOnly(reason));
            _checkLossBudget(grant);
        }
        // Redeeming a lending position reads no price feed, so it skips the sequencer check.
        if (order.get != BASE_INDEX || swap.giveKind == AssetKind.Spot) prices.checkSequencer();
        TradeLeg memory legIn = TradeLeg({rate: prices.getRate(order.give, true), balanceBefore: 0, balanceAfter: 0});
        TradeLeg memory legOut = TradeLeg({rate: prices.getRate(order.get, true), balanceBefore: 0, balanceAfter: 0});

        (uint256 amountIn, uint256 amountOut) =
            _executeSwap(grant.getVenue(order.venue), swap, order.minGet, legIn, legOut);

        uint256 orderValue = legIn.rate.toBaseRoundUp(amountIn);
        if (order.get != BASE_INDEX) {
            _checkCaps(prices, order, legIn, legOut, orderValue);
            _chargeTurnover(grant, orderValue, isApproved);
        }
        _chargeShortfall(grant, order, orderValue, legOut.rate.toBaseRoundDown(amountOut));
        emit Traded(order.decision, _tradeNonce++, amountIn, amountOut);
    }

    function _buildSwap(StoredGrant grant, Trade calldata order) private pure returns (Swap memory swap) {
        (StoredAsset assetIn, StoredAsset assetOut) = (grant.getAsset(order.give), grant.getAsset(order.get));
        (swap.give, swap.giveKind, swap.get, swap.getKind) =
        (assetIn.getToken(), assetIn.getKind(), assetOut.getToken(), assetOut.getKind());
        (swap.amount, swap.route) = (order.maxGive, order.route);
    }

    /// @dev Calls `venue`, which may spend at most `swap.amount` through `pay` during the call, and records the
    /// balances in `legIn` and `legOut`.
    /// @return amountIn The larger of the amount paid and the decrease in the input balance.
    /// @return amountOut The increase in the output balance.
    function _executeSwap(
        address venue,
        Swap memory swap,
        uint256 minAmountOut,
        TradeLeg memory legIn,
        TradeLeg memory legOut
    ) private returns (uint256 amountIn, uint256 amountOut) {
        (legIn.balanceBefore, legOut.balanceBefore) =
        (PricingLib.readBalance(swap.give, true), PricingLib.readBalance(swap.get, true));
        swap.amount = Math.min(swap.amount, legIn.balanceBefore);

        (_activeVenue, _paymentToken, _paymentAllowance) = (uint160(venue), uint160(swap.give), swap.amount);
        IVenue(venue).swap(swap);
        _activeVenue = 0;

        (legIn.balanceAfter, legOut.balanceAfter) =
        (PricingLib.readBalance(swap.give, true), PricingLib.readBalance(swap.get, true));
        amountIn = Math.max(swap.amount - _paymentAllowance, Math.zeroFloorSub(legIn.balanceBefore, legIn.balanceAfter));
        amountOut = Math.zeroFloorSub(legOut.balanceAfter, legOut.balanceBefore);
        uint256 maxRoundingError = swap.giveKind == AssetKind.Aave ? MAX_AAVE_ROUNDING_ERROR : 0;
        require(amountIn <= swap.amount + maxRoundingError, Overspent(amountIn, swap.amount));
        minAmountOut = Math.max(minAmountOut, 1);
        require(amountOut >= minAmountOut, ReceivedTooLittle(amountOut, minAmountOut));
    }

    function pay(address to, uint256 amount) external {
        require(uint160(msg.sender) == _activeVenue, Unauthorised(msg.sender));
        uint256 allowance = _paymentAllowance;
        require(amount <= allowance, Overspent(amount, allowance));
        _paymentAllowance = allowance - amount;
        address(_paymentToken.toUint160()).safeTransfer(to, amount);
    }

    /// @dev Checks the risk threshold, the order cap and the concentration cap, valuing unpriced assets at 0. All three
    /// checks are monotonic in equity, so the loop returns as soon as a partial sum satisfies them.
    function _checkCaps(
        PriceContext memory prices,
        Trade calldata order,
        TradeLeg memory legIn,
        TradeLeg memory legOut,
        uint256 orderValue
    ) private view {
        uint256 positionValue = legOut.rate.toBaseRoundDown(legOut.balanceAfter);
        uint256 equityBefore =
            legIn.rate.toBaseRoundDown(legIn.balanceBefore) + legOut.rate.toBaseRoundDown(legOut.balanceBefore);
        uint256 equityAfter = legIn.rate.toBaseRoundDown(legIn.balanceAfter) + positionValue;
        uint256 orderCap;
        uint256 concentrationCap;
        for (uint256 assetIndex;; ++assetIndex) {
            orderCap = Math.mulDiv(equityBefore, prices.grant.getOrderCap(), BPS_SCALE);
            concentrationCap =
                Math.mulDiv(equityAfter, prices.grant.getAsset(order.get).getConcentrationCap(), BPS_SCALE);
            if (equityBefore > _riskThreshold && orderValue <= orderCap && positionValue <= concentrationCap) return;
            if (assetIndex == prices.grant.getAssetCount()) break;
            if (assetIndex == order.give || assetIndex == order.get) continue;
            uint256 otherValue = prices.computePositionValue(assetIndex, false);
            equityBefore += otherValue;
            equityAfter += otherValue;
        }
        require(equityBefore > _riskThreshold, AtRiskThreshold(equityBefore, _riskThreshold));
        require(orderValue <= orderCap, OrderCapExceeded(orderValue, orderCap));
        revert ConcentrationExceeded(positionValue, concentrationCap);
    }

    function _chargeTurnover(StoredGrant grant, uint256 orderValue, bool isApproved) private {
        uint32 windowIndex = ((block.timestamp - grant.getStartTime()) / TURNOVER_WINDOW).toUint32();
        (uint256 turnover, uint256 unsignedTurnover) =
            windowIndex == _windowIndex ? (_turnover, _unsignedTurnover) : (0, 0);
        uint256 remaining = grant.getTurnoverCap() - turnover;
        require(orderValue <= remaining, TurnoverExceeded(orderValue, remaining));
        if (!isApproved) {
            remaining = _signatureRequired ? 0 : grant.getUnsignedCap() - unsignedTurnover;
            require(orderValue <= remaining, ApprovalNeeded(orderValue, remaining));
            unsignedTurnover += orderValue;
        }
        (_windowIndex, _turnover, _unsignedTurnover) =
        (windowIndex, (turnover + orderValue).toUint96(), unsignedTurnover.toUint96());
    }

    /// @dev Adds `valueIn - valueOut` to `_cumulativeLoss`. A surplus is not credited, because the session key could
    /// otherwise replenish the loss budget from a lagging feed.
    function _chargeShortfall(StoredGrant grant, Trade calldata order, uint256 valueIn, uint256 valueOut) private {
        if (valueOut >= valueIn) return;
        uint256 shortfall = valueIn - valueOut;
        uint256 tolerance =
            Math.max(grant.getAsset(order.give).getTolerance(), grant.getAsset(order.get).getTolerance());
        uint256 maxShortfall = Math.mulDiv(valueIn, tolerance, BPS_SCALE);
        require(shortfall <= maxShortfall, ToleranceExceeded(shortfall, maxShortfall));
        // Saturates, so that an overflow of `_cumulativeLoss` cannot block an exit.
        uint256 loss = Math.min(_cumulativeLoss + shortfall, type(uint96).max);
        _cumulativeLoss = loss.toUint96();
        if (loss >= grant.getLossBudget()) _haltTrading(HaltReason.LossBudget);
    }

    function _checkLossBudget(StoredGrant grant) private view {
        (uint256 loss, uint256 budget) = (_cumulativeLoss, grant.getLossBudget());
        require(loss < budget, LossBudgetSpent(loss, budget));
    }

    // ---- Session restrictions ----

    function latch() external onlyCallerNonReentrant(msg.sender) {
        uint256 equity = _computeEquity(_loadLatestGrant(), true);
        require(equity <= _riskThreshold, AboveRiskThreshold(equity, _riskThreshold));
        _haltTrading(HaltReason.RiskThreshold);
    }

    function halt() external onlyCallerNonReentrant(_resolveOwnerOrGuardian()) {
        _haltTrading(HaltReason.Requested);
    }

    function requireSignature() external onlyCallerNonReentrant(_resolveOwnerOrGuardian()) {
        _requireSignature();
    }

    function revoke() external onlyCallerNonReentrant(_resolveOwnerOrGuardian()) {
        _revokeSession();
    }

    /// @dev Sets `_haltReason` to `reason`, unless the account is already halted.
    function _haltTrading(HaltReason reason) private {
        require(reason != HaltReason.None, ForbiddenOperation());
        if (_haltReason != HaltReason.None) return;
        _haltReason = reason;
        emit Halted(reason);
    }

    function _requireSignature() private {
        _signatureRequired = true;
        emit SignatureRequired();
    }

    function _revokeSession() private {
        _revoked = true;
        emit Revoked();
    }

    // ---- Owner functions ----

    function authorise(Grant calldata grant, Marks calldata marks) external onlyCallerNonReentrant(owner) {
        _authoriseSession(grant, marks);
    }

    function resume() external onlyCallerNonReentrant(owner) {
        StoredGrant grant = _loadLatestGrant();
        _checkLossBudget(grant);
        uint256 equity = _computeEquity(grant, false);
        require(equity > _riskThreshold, AtRiskThreshold(equity, _riskThreshold));
        _haltReason = HaltReason.None;
        emit Resumed();
    }

    function fund(address token, uint256 amount, Ratio calldata rescale)
        external
        payable
        onlyCallerNonReentrant(owner)
    {
        _rescaleThresholds(rescale);
        if (amount != 0) {
            emit Funded(token, amount);
            token.safeTransferFrom(msg.sender, address(this), amount);
        }
        if (msg.value != 0) {
            emit Funded(address(0), msg.value);
            IStakeManager(ENTRY_POINT).depositTo{value: msg.value}(address(this));
        }
    }

    function withdraw(address token, uint256 amount, address to, Ratio calldata rescale)
        external
        onlyCallerNonReentrant(owner)
    {
        _rescaleThresholds(rescale);
        // Other amounts are not clamped to the balance, because `rescale` was computed for exactly `amount`.
        if (amount == type(uint256).max) amount = token.balanceOf(address(this));
        emit Withdrawn(token, amount);
        token.safeTransfer(to, amount);
    }

    function withdrawGas(uint256 amount, address to) external onlyCallerNonReentrant(owner) {
        IStakeManager stakeManager = IStakeManager(ENTRY_POINT);
        stakeManager.withdrawTo(payable(this), Math.min(amount, stakeManager.balanceOf(address(this))));
        emit Withdrawn(address(0), address(this).balance);
        to.safeTransferAllETH();
    }

    function ownerTrade(address venue, Swap calldata order, uint256 minGet) external onlyCallerNonReentrant(owner) {
        TradeLeg memory legIn;
        TradeLeg memory legOut;
        (uint256 amountIn, uint256 amountOut) = _executeSwap(venue, order, minGet, legIn, legOut);
        emit OwnerTraded(order.give, order.get, amountIn, amountOut);
    }

    function execute(address target, uint256 value, bytes calldata data)
        external
        onlyCallerNonReentrant(owner)
        returns (bytes memory result)
    {
        emit OwnerCalled(target);
        result = LibCall.callContract(target, value, data);
    }

    function transferOwnership(address to) external onlyCallerNonReentrant(owner) {
        pendingOwner = to;
        emit OwnershipOffered(to);
    }

    function acceptOwnership() external onlyCallerNonReentrant(pendingOwner) {
        delete pendingOwner;
        _setOwner(msg.sender);
        _revokeSession();
    }

    function _setOwner(address newOwner) private {
        owner = newOwner;
        emit OwnershipTransferred(newOwner);
    }

    function _authoriseSession(Grant memory grant, Marks calldata marks) private {
        GrantValidationLib.validateGrant(grant, owner);
        StoredGrantLib.storeGrant(grant);
        (_revoked, _haltReason, _signatureRequired, _gasSpent, _cumulativeLoss) = (false, HaltReason.None, false, 0, 0);
        (_windowIndex, _turnover, _unsignedTurnover) = (0, 0, 0);
        _setThresholds(marks.capital, marks.goal, marks.riskThreshold);
        emit Granted(++_grantNumber, grant.mandateHash, owner);
    }

    /// @param ratio Equity after the transfer divided by equity before it. The owner supplies it, so that a withdrawal
    /// needs no oracle.
    function _rescaleThresholds(Ratio calldata ratio) private {
        _setThresholds(
            _capital * ratio.numerator / ratio.denominator,
            _goal * ratio.numerator / ratio.denominator,
            _riskThreshold * ratio.numerator / ratio.denominator
        );
    }

    function _setThresholds(uint256 capital, uint256 goal, uint256 riskThreshold) private {
        (_capital, _goal, _riskThreshold) = (capital.toUint128(), goal.toUint128(), riskThreshold.toUint96());
    }

    // ---- Views and helpers ----

    function entryPoint() external view returns (address) {
        return ENTRY_POINT;
    }

    function describe() external view returns (Grant memory grant, State memory state) {
        if (_grantNumber != 0) grant = _loadLatestGrant().unpackGrant();
        (state.grant, state.revoked, state.halt, state.trades) = (_grantNumber, _revoked, _haltReason, _tradeNonce);
        (state.window, state.turnover, state.unsignedTurnover) = (_windowIndex, _turnover, _unsignedTurnover);
        (state.signatureRequired, state.loss, state.gasSpent) = (_signatureRequired, _cumulativeLoss, _gasSpent);
        state.marks = Marks({capital: _capital, goal: _goal, riskThreshold: _riskThreshold});
    }

    function _loadLatestGrant() private view returns (StoredGrant) {
        uint256 grantNumber = _grantNumber;
        require(grantNumber != 0, NoSession());
        return StoredGrantLib.loadGrant(grantNumber);
    }

    function _computeEquity(StoredGrant grant, bool isStrict) private view returns (uint256) {
        PriceContext memory prices = PriceContext({grant: grant, basePrice: 0});
        prices.checkSequencer();
        return prices.computeEquity(isStrict);
    }

    /// @dev Returns the address that `msg.sender` must equal. If `msg.sender` is the owner, no grant is loaded, so an
    /// unreadable grant cannot block revocation.
    function _resolveOwnerOrGuardian() private view returns (address) {
        return msg.sender == owner || _grantNumber == 0 ? owner : _loadLatestGrant().getGuardian();
    }

    function _checkCallerAndLock(address caller) private {
        require(_reentrancyLock == 0, Reentered());
        require(msg.sender == caller, Unauthorised(msg.sender));
        _reentrancyLock = 1;
    }
}
