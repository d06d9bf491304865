// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

// The agent's Rust bindings are generated from this file, so it has no imports.
// Values are in units of the base asset, ratios in basis points, and times in Unix seconds.
// Throughout this ABI, `give` is the input asset of a trade and `get` is its output asset.

enum AssetKind {
    /// A token priced by its own feed.
    Spot,
    /// Shares of an ERC-4626 vault of the base asset.
    Vault,
    /// An Aave V3 aToken of the base asset.
    Aave
}

enum HaltReason {
    /// The account is not halted.
    None,
    /// Equity fell to the risk threshold.
    RiskThreshold,
    /// The cumulative shortfall reached the loss budget.
    LossBudget,
    /// The drawdown from peak equity reached the mandate's limit.
    Drawdown,
    /// The agent detected repeated oversize orders.
    Probing,
    /// The owner or the guardian requested the halt.
    Requested
}

enum Tightening {
    /// Rejects purchases until the owner resumes the session.
    Halt,
    /// Requires an approval for every purchase in the rest of the session.
    RequireSignature,
    /// Ends the session.
    Revoke
}

/// @notice A token priced by `feed`, or a lending position in the base asset, which has no feed. The account overwrites
/// `shareAnchor`, `decimals` and `feedDecimals`.
/// @param maxAge Maximum age of the feed's answer, in seconds.
/// @param tolerance Maximum shortfall of a trade against oracle prices, in basis points.
/// @param concentrationCap Maximum position after a purchase, in basis points of equity.
/// @param band Maximum deviation of a vault's share price from `shareAnchor`, in basis points.
/// @param shareAnchor A vault's share price at authorisation.
struct Asset {
    address token;
    AssetKind kind;
    address feed;
    uint256 maxAge;
    uint256 tolerance;
    uint256 concentrationCap;
    uint256 band;
    uint256 shareAnchor;
    uint256 decimals;
    uint256 feedDecimals;
}

/// @notice Roles and limits of one session. The first element of `assets` is the base asset.
/// @param start Overwritten with `block.timestamp`. If it was later, `expiry` is reduced by the difference.
/// @param exitGasReserve Part of `gasBudget` that purchases cannot spend, in wei.
/// @param unsignedCap Part of the 24-hour `turnoverCap` that needs no approval.
/// @param sizedFor Equity from which the limits were computed. The account only stores it.
struct Grant {
    address key;
    address approver;
    address guardian;
    address sequencer;
    uint256 sequencerGrace;
    uint256 start;
    uint256 expiry;
    uint256 gasBudget;
    uint256 exitGasReserve;
    uint256 orderCap;
    uint256 turnoverCap;
    uint256 unsignedCap;
    uint256 lossBudget;
    uint256 sizedFor;
    bytes32 mandateHash;
    Asset[] assets;
    address[] venues;
}

/// @notice Equity thresholds set by the owner. `fund` and `withdraw` multiply all three by the same ratio.
struct Marks {
    uint256 capital;
    uint256 goal;
    uint256 riskThreshold;
}

struct Ratio {
    uint256 numerator;
    uint256 denominator;
}

struct State {
    uint32 grant;
    bool revoked;
    HaltReason halt;
    uint32 trades;
    uint32 window;
    uint256 turnover;
    uint256 unsignedTurnover;
    bool signatureRequired;
    uint256 loss;
    uint256 gasSpent;
    Marks marks;
}

/// @notice An order of the session key.
/// @param get Index of the output asset in `Grant.assets`.
/// @param give Index of the input asset in `Grant.assets`.
/// @param venue Index in `Grant.venues`.
/// @param count Trade nonce. It must equal `State.trades`, so a retry cannot execute twice.
struct Trade {
    uint256 grant;
    uint256 deadline;
    uint256 get;
    uint256 give;
    uint256 venue;
    uint256 route;
    uint256 maxGive;
    uint256 minGet;
    uint256 count;
    bytes32 decision;
}

/// @notice The approver's EIP-712 signature. It covers a trade whose `maxGive` is at most `maxAmountIn` and whose
/// `minGet` is at least `minAmountOut`. The EIP-712 type names those two fields `mostGiven` and `leastReceived`.
struct Approval {
    uint256 maxAmountIn;
    uint256 minAmountOut;
    uint256 expiry;
    bytes signature;
}

/// @notice Parameters of a venue call. `route` is venue-specific, such as a pool's fee tier.
struct Swap {
    address give;
    AssetKind giveKind;
    address get;
    AssetKind getKind;
    uint256 amount;
    uint256 route;
}

interface IVenue {
    /// @notice Collects at most `order.amount` through the caller's `pay`, and sends the output to the caller.
    function swap(Swap calldata order) external;
}

interface IBelayFactory {
    event Created(address indexed owner, address account);

    function create(address owner, bytes32 salt) external returns (address account);
    /// @notice Creates an account owned by `msg.sender` and authorises `grant` on it.
    function createAndAuthorise(bytes32 salt, Grant calldata grant, Marks calldata marks)
        external
        returns (address account);
    function accountOf(address owner, bytes32 salt) external view returns (address account);
}

interface IBelayAccount {
    event Granted(uint32 number, bytes32 mandateHash, address by);
    event Traded(bytes32 indexed decision, uint32 count, uint256 given, uint256 received);
    event Halted(HaltReason reason);
    event SignatureRequired();
    event Resumed();
    event Revoked();
    /// @notice In this event and in `Withdrawn`, a `token` of `address(0)` denotes ETH for gas.
    event Funded(address token, uint256 amount);
    event Withdrawn(address token, uint256 amount);
    event OwnerTraded(address give, address get, uint256 given, uint256 received);
    event OwnerCalled(address target);
    event OwnershipOffered(address to);
    event OwnershipTransferred(address to);

    error Unauthorised(address caller);
    error Reentered();
    error BadRoles();
    error BadLimits();
    error BadAsset(uint256 asset);

    error NoSession();
    error WrongGrant(uint256 named, uint256 current);
    error SessionExpired(uint256 expiry);
    error DeadlinePassed(uint256 deadline);
    error ForbiddenOperation();
    error GasBudgetExceeded(uint256 requested, uint256 remaining);

    error WrongCount(uint256 named, uint256 current);
    error NotAllowed(uint256 give, uint256 get, uint256 venue);
    error ApprovalExpired(uint256 expiry);
    error OutsideApproval(uint256 maxAmountIn, uint256 minAmountOut);
    error ApprovalUsed();
    error NotApproved();

    error SequencerDown();
    error SequencerInGrace(uint256 upFor, uint256 grace);
    error PriceUnusable(uint256 asset);
    error PriceStale(uint256 asset, uint256 age, uint256 maxAge);
    error SharePriceOutsideBand(uint256 asset, uint256 price, uint256 low, uint256 high);
    error BalanceUnreadable(address token);

    error Overspent(uint256 given, uint256 allowed);
    error ReceivedTooLittle(uint256 received, uint256 minAmountOut);
    error ToleranceExceeded(uint256 shortfall, uint256 allowed);

    error ExitsOnly(HaltReason reason);
    error LossBudgetSpent(uint256 loss, uint256 budget);
    error AtRiskThreshold(uint256 equity, uint256 threshold);
    error AboveRiskThreshold(uint256 equity, uint256 threshold);
    error OrderCapExceeded(uint256 value, uint256 cap);
    error ConcentrationExceeded(uint256 held, uint256 cap);
    error TurnoverExceeded(uint256 value, uint256 remaining);
    error ApprovalNeeded(uint256 value, uint256 remaining);

    // Callable by the EntryPoint, for an operation signed by the session key.

    /// @notice Swaps at most `order.maxGive` of one granted asset for another. At oracle prices, the output value must
    /// be at least the input value minus the tolerance.
    function trade(Trade calldata order) external;
    /// @notice Same as `trade`, except that a valid `approval` exempts `order` from `unsignedCap`.
    function tradeApproved(Trade calldata order, Approval calldata approval) external;
    /// @notice Restricts the session as `step` specifies. `reason` is ignored unless `step` is `Halt`.
    function tighten(uint256 grant, uint256 deadline, Tightening step, HaltReason reason) external;

    // Callable by the venue, during its `swap` call.

    /// @notice Transfers `amount` of the input token to `to`. The total per trade is limited to `Swap.amount`.
    function pay(address to, uint256 amount) external;

    // Callable by any address.

    /// @notice Halts purchases if equity is at or below the risk threshold. Reverts if a balance above the dust limit
    /// has no valid price.
    function latch() external;

    // Callable by the owner or the guardian.

    function halt() external;
    function requireSignature() external;
    function revoke() external;

    // Callable by the owner, except for `acceptOwnership` and the views.

    /// @notice Starts a session under `grant`, and invalidates all operations and approvals of the previous grant.
    function authorise(Grant calldata grant, Marks calldata marks) external;
    /// @notice Clears the halt if the loss is below its budget and equity is above the risk threshold. Resets no
    /// counter.
    function resume() external;
    /// @notice Transfers `amount` of `token` from the owner and multiplies the `Marks` by `rescale`. `msg.value` is
    /// added to the EntryPoint deposit.
    function fund(address token, uint256 amount, Ratio calldata rescale) external payable;
    /// @notice Transfers `amount` of `token` to `to` and multiplies the `Marks` by `rescale`. An `amount` of
    /// `type(uint256).max` transfers the full balance.
    function withdraw(address token, uint256 amount, address to, Ratio calldata rescale) external;
    /// @notice Sends `to` the account's ETH balance plus at most `amount` of the EntryPoint deposit.
    function withdrawGas(uint256 amount, address to) external;
    /// @notice Executes `order` on `venue` without oracle, limit or session checks. Only `minGet` bounds the price.
    function ownerTrade(address venue, Swap calldata order, uint256 minGet) external;
    function execute(address target, uint256 value, bytes calldata data) external returns (bytes memory result);
    function transferOwnership(address to) external;
    /// @notice Makes `pendingOwner` the owner. Revokes the session, because the previous owner chose its keys.
    function acceptOwnership() external;

    function owner() external view returns (address);
    function pendingOwner() external view returns (address);
    function entryPoint() external view returns (address);
    /// @notice Returns the latest grant (zeroed if there is none) and the session state.
    function describe() external view returns (Grant memory grant, State memory state);
}
