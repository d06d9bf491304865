// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {IEntryPoint, PackedUserOperation} from "@account-abstraction/contracts/interfaces/IEntryPoint.sol";
import {Test, Vm} from "forge-std/Test.sol";
import {FixedPointMathLib as Math} from "solady/utils/FixedPointMathLib.sol";
import {SafeCastLib} from "solady/utils/SafeCastLib.sol";
import {MockERC20} from "../../devnet/MockERC20.sol";
import {IUniswapV3Pool} from "../../src/ExternalInterfaces.sol";
import {Approval, Asset, Grant, IBelayAccount, IBelayFactory, Marks, Ratio, State, Trade} from "../../src/IBelay.sol";
import {MockPriceFeed} from "./Mocks.sol";

interface IUniswapV3Factory {
    function createPool(address tokenA, address tokenB, uint24 fee) external returns (IUniswapV3LiquidityPool);
}

interface IUniswapV3LiquidityPool is IUniswapV3Pool {
    function initialize(uint160 sqrtPrice) external;
    function tickSpacing() external view returns (int24);
    function mint(address to, int24 tickLower, int24 tickUpper, uint128 liquidity, bytes calldata data) external;
}

/// @notice Deploys the EntryPoint, Uniswap V3, and an account with 10,000 USDC and the default limits.
/// @dev Belay's contracts are deployed from artifacts, so that a change to them does not recompile the tests.
abstract contract AccountFixture is Test {
    uint256 internal constant USDC = 0;
    uint256 internal constant WETH = 1;
    uint24 internal constant FEE = 500;
    string internal constant ENTRY_POINT_V08_ARTIFACT =
        "node_modules/@account-abstraction/contracts/artifacts/EntryPoint.json";
    string internal constant ENTRY_POINT_V09_ARTIFACT =
        "node_modules/account-abstraction-v09/artifacts/EntryPoint.json";

    address internal owner = makeAddr("owner");
    address internal guardian = makeAddr("guardian");
    address internal bundler = makeAddr("bundler");
    Account internal sessionKey = makeAccount("key");
    Account internal approver = makeAccount("approver");

    IEntryPoint internal entryPoint;
    IUniswapV3Factory internal uniswap;
    IUniswapV3LiquidityPool internal pool;
    MockERC20 internal usdc;
    MockERC20 internal weth;
    MockPriceFeed internal usdcFeed;
    MockPriceFeed internal wethFeed;
    MockPriceFeed internal sequencer;
    IBelayFactory internal factory;
    address internal uniswapVenue;
    address internal lendingVenue;
    IBelayAccount internal account;

    function setUp() public virtual {
        vm.warp(1_800_000_000);
        entryPoint = IEntryPoint(deployCode(getEntryPointArtifact()));
        uniswap = IUniswapV3Factory(
            deployCode("node_modules/@uniswap/v3-core/artifacts/contracts/UniswapV3Factory.sol/UniswapV3Factory.json")
        );
        usdc = new MockERC20("USD Coin", "USDC", 6);
        weth = new MockERC20("Wrapped Ether", "WETH", 18);
        usdcFeed = new MockPriceFeed(8, 1e8);
        wethFeed = new MockPriceFeed(8, 2500e8);
        sequencer = new MockPriceFeed(0, 0);
        sequencer.setAnswer(0, uint64(block.timestamp - 30 days));
        pool = createPoolWithLiquidity(usdc, 25_000_000e6, weth, 10_000e18, FEE);

        factory = IBelayFactory(deployCode("BelayFactory.sol:BelayFactory", abi.encode(entryPoint)));
        uniswapVenue = deployCode("UniswapV3Venue.sol:UniswapV3Venue", abi.encode(uniswap));
        lendingVenue = deployCode("LendingVenue.sol:LendingVenue");

        Grant memory grant = buildDefaultGrant();
        vm.prank(owner);
        account = IBelayAccount(factory.createAndAuthorise(0, grant, buildDefaultThresholds()));
        usdc.mint(address(account), 10_000e6);
        entryPoint.depositTo{value: 1 ether}(address(account));
    }

    function getEntryPointArtifact() internal pure virtual returns (string memory) {
        return ENTRY_POINT_V09_ARTIFACT;
    }

    function buildDefaultGrant() internal view virtual returns (Grant memory grant) {
        grant.key = sessionKey.addr;
        grant.approver = approver.addr;
        grant.guardian = guardian;
        grant.sequencer = address(sequencer);
        grant.sequencerGrace = 1 hours;
        grant.expiry = vm.getBlockTimestamp() + 24 hours;
        grant.gasBudget = 1 ether;
        grant.exitGasReserve = 0.1 ether;
        grant.orderCap = 2000;
        grant.turnoverCap = 10_000e6;
        grant.unsignedCap = 8000e6;
        grant.lossBudget = 100e6;
        grant.sizedFor = 10_000e6;
        grant.mandateHash = keccak256("mandate");
        grant.assets = new Asset[](2);
        grant.assets[USDC] = buildSpotAsset(address(usdc), address(usdcFeed), 25 hours, 30);
        grant.assets[WETH] = buildSpotAsset(address(weth), address(wethFeed), 65 minutes, 100);
        grant.venues = new address[](2);
        grant.venues[0] = uniswapVenue;
        grant.venues[1] = lendingVenue;
    }

    function buildDefaultThresholds() internal pure returns (Marks memory) {
        return Marks({capital: 10_000e6, goal: 15_000e6, riskThreshold: 8000e6});
    }

    function buildSpotAsset(address token, address feed, uint256 maxAge, uint256 tolerance)
        internal
        pure
        returns (Asset memory asset)
    {
        asset.token = token;
        asset.feed = feed;
        asset.maxAge = maxAge;
        asset.tolerance = tolerance;
        asset.concentrationCap = 6000;
    }

    function authoriseGrant(Grant memory grant) internal {
        vm.prank(owner);
        account.authorise(grant, buildDefaultThresholds());
    }

    function getState() internal view returns (State memory state) {
        (, state) = account.describe();
    }

    function buildUnitRatio() internal pure returns (Ratio memory) {
        return Ratio({numerator: 1, denominator: 1});
    }

    /// @dev Returns a Uniswap order for `amount` of `assetIn`, with the current grant number and trade nonce.
    function buildOrder(uint256 assetIn, uint256 assetOut, uint256 amount) internal view returns (Trade memory trade) {
        State memory state = getState();
        trade.grant = state.grant;
        trade.count = state.trades;
        trade.deadline = vm.getBlockTimestamp() + 5 minutes;
        trade.give = assetIn;
        trade.get = assetOut;
        trade.route = FEE;
        trade.maxGive = amount;
        trade.decision = keccak256(abi.encode(state.grant, state.trades));
    }

    /// @dev Returns an approval for the exact amounts of `trade` that expires in 6 hours.
    function signApproval(Trade memory trade) internal view returns (Approval memory approval) {
        approval.maxAmountIn = trade.maxGive;
        approval.minAmountOut = trade.minGet;
        approval.expiry = vm.getBlockTimestamp() + 6 hours;
        approval.signature = signDigest(approver.key, hashApproval(trade, approval));
    }

    function hashApproval(Trade memory trade, Approval memory approval) internal view returns (bytes32) {
        (Grant memory grant,) = account.describe();
        bytes32 domainTypehash =
            keccak256("EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)");
        bytes32 approvalTypehash = keccak256(
            "TradeApproval(address give,uint256 mostGiven,address get,uint256 leastReceived,address venue,"
            "uint256 expiry,uint256 grant,bytes32 decision)"
        );
        bytes32 domain =
            keccak256(abi.encode(domainTypehash, keccak256("Belay"), keccak256("1"), block.chainid, account));
        bytes memory message = bytes.concat(
            abi.encode(
                approvalTypehash, grant.assets[trade.give].token, approval.maxAmountIn, grant.assets[trade.get].token
            ),
            abi.encode(approval.minAmountOut, grant.venues[trade.venue], approval.expiry, trade.grant, trade.decision)
        );
        return keccak256(abi.encodePacked("\x19\x01", domain, keccak256(message)));
    }

    /// @dev Returns an operation at the next nonce, signed by the session key, with a prefund of 0.001 ether.
    function buildSignedOperation(bytes memory callData) internal view returns (PackedUserOperation memory op) {
        op = buildUnsignedOperation(callData);
        op.signature = signDigest(sessionKey.key, entryPoint.getUserOpHash(op));
    }

    function buildUnsignedOperation(bytes memory callData) internal view returns (PackedUserOperation memory op) {
        op.sender = address(account);
        op.nonce = entryPoint.getNonce(address(account), 0);
        op.callData = callData;
        op.accountGasLimits = bytes32(uint256(150_000) << 128 | 800_000);
        op.preVerificationGas = 50_000;
        op.gasFees = bytes32(uint256(1 gwei) << 128 | 1 gwei);
    }

    function signDigest(uint256 privateKey, bytes32 digest) internal pure returns (bytes memory) {
        (uint8 v, bytes32 r, bytes32 s) = vm.sign(privateKey, digest);
        return abi.encodePacked(r, s, v);
    }

    function submitTrade(Trade memory trade) internal returns (bool success, bytes memory revertData) {
        return submitOperation(buildSignedOperation(abi.encodeCall(IBelayAccount.trade, (trade))));
    }

    /// @dev Submits `op` in its own bundle. Reverts if validation fails; otherwise returns the execution result.
    function submitOperation(PackedUserOperation memory op) internal returns (bool success, bytes memory revertData) {
        PackedUserOperation[] memory ops = new PackedUserOperation[](1);
        ops[0] = op;
        vm.recordLogs();
        vm.prank(bundler, bundler);
        entryPoint.handleOps(ops, payable(bundler));
        Vm.Log[] memory logs = vm.getRecordedLogs();
        for (uint256 i; i < logs.length; ++i) {
            if (logs[i].topics[0] == IEntryPoint.UserOperationEvent.selector) {
                (, success) = abi.decode(logs[i].data, (uint256, bool));
            } else if (logs[i].topics[0] == IEntryPoint.UserOperationRevertReason.selector) {
                (, revertData) = abi.decode(logs[i].data, (uint256, bytes));
            }
        }
    }

    function assertTradeSucceeds(Trade memory trade) internal {
        (bool success, bytes memory revertData) = submitTrade(trade);
        assertTrue(success, vm.toString(revertData));
    }

    function assertTradeReverts(Trade memory trade, bytes memory expected) internal {
        (bool success, bytes memory revertData) = submitTrade(trade);
        assertFalse(success);
        assertEq(revertData, expected);
    }

    /// @dev Creates a pool with one full-range position of `amountA` and `amountB`.
    function createPoolWithLiquidity(MockERC20 tokenA, uint256 amountA, MockERC20 tokenB, uint256 amountB, uint24 fee)
        internal
        returns (IUniswapV3LiquidityPool newPool)
    {
        if (tokenA > tokenB) {
            (tokenA, tokenB) = (tokenB, tokenA);
            (amountA, amountB) = (amountB, amountA);
        }
        newPool = uniswap.createPool(address(tokenA), address(tokenB), fee);
        newPool.initialize(SafeCastLib.toUint160(Math.sqrt(Math.fullMulDiv(amountB, 1 << 192, amountA))));
        int24 maxTick = 887_272 - 887_272 % newPool.tickSpacing();
        newPool.mint(
            address(this),
            -maxTick,
            maxTick,
            SafeCastLib.toUint128(Math.sqrt(amountA * amountB)),
            abi.encode(tokenA, tokenB)
        );
    }

    function uniswapV3MintCallback(uint256 owed0, uint256 owed1, bytes calldata data) external {
        (MockERC20 token0, MockERC20 token1) = abi.decode(data, (MockERC20, MockERC20));
        token0.mint(msg.sender, owed0);
        token1.mint(msg.sender, owed1);
    }
}
