// SPDX-License-Identifier: MIT
pragma solidity 0.8.30;

import {SafeCastLib} from "solady/utils/SafeCastLib.sol";
import {Asset, Grant, IBelayAccount, Marks} from "../../src/IBelay.sol";
import {MockVenueFixture} from "../support/MockVenueFixture.sol";

interface IInitialisable {
    function initialise(address owner) external;
    function initialiseAndAuthorise(address owner, Grant calldata grant, Marks calldata marks) external;
}

/// @notice Tests account creation and grant validation.
contract GrantTest is MockVenueFixture {
    function test_Factory_CreatesAccountOnceAtPredictedAddress() public {
        address expected = factory.accountOf(thirdParty, 0);
        assertNotEq(expected, address(account));
        assertEq(factory.create(thirdParty, 0), expected);
        assertEq(
            abi.encode(IBelayAccount(expected).owner(), IBelayAccount(expected).entryPoint()),
            abi.encode(thirdParty, entryPoint)
        );
        vm.expectRevert(abi.encodeWithSignature("DeploymentFailed()"));
        factory.create(thirdParty, 0);
        vm.expectRevert(abi.encodeWithSignature("NoOwner()"));
        factory.create(address(0), 0);
    }

    function test_RevertWhen_AccountIsReinitialised() public {
        vm.expectRevert(encodeUnauthorised(address(this)));
        IInitialisable(address(account)).initialise(thirdParty);
        Grant memory grant = buildDefaultGrant();
        vm.expectRevert(encodeUnauthorised(address(this)));
        IInitialisable(address(account)).initialiseAndAuthorise(thirdParty, grant, buildDefaultThresholds());
    }

    function test_RevertWhen_RoleIsZeroOrSharedWithSessionKey() public {
        for (uint256 caseIndex; caseIndex < 4; ++caseIndex) {
            Grant memory grant = buildDefaultGrant();
            if (caseIndex == 3) grant.approver = address(0);
            else grant.key = [address(0), approver.addr, owner][caseIndex];
            _assertAuthoriseReverts(grant, encodeError(IBelayAccount.BadRoles.selector));
        }
    }

    function test_RevertWhen_GrantLimitsAreInvalid() public {
        for (uint256 caseIndex; caseIndex < 6; ++caseIndex) {
            Grant memory grant = _buildMaxGrant();
            if (caseIndex == 0) ++grant.orderCap;
            if (caseIndex == 1) ++grant.unsignedCap;
            if (caseIndex == 2) ++grant.exitGasReserve;
            if (caseIndex == 3) grant.assets = new Asset[](0);
            if (caseIndex == 4) grant = appendAsset(grant, deployMockAsset(6, 8, 1e8));
            if (caseIndex == 5) grant.venues = new address[](5);
            _assertAuthoriseReverts(grant, encodeError(IBelayAccount.BadLimits.selector));
        }
    }

    function test_RevertWhen_AssetIsDuplicateOrOutOfRange() public {
        for (uint256 caseIndex; caseIndex < 6; ++caseIndex) {
            Grant memory grant = _buildMaxGrant();
            Asset memory asset = grant.assets[7];
            if (caseIndex == 0) asset.token = address(usdc);
            if (caseIndex == 1) ++asset.tolerance;
            if (caseIndex == 2) ++asset.band;
            if (caseIndex == 3) ++asset.concentrationCap;
            if (caseIndex == 4) asset.token = deployMockAsset(25, 8, 1).token;
            if (caseIndex == 5) asset.feed = deployMockAsset(6, 19, 1).feed;
            _assertAuthoriseReverts(grant, encodeError(IBelayAccount.BadAsset.selector, 7));
        }
    }

    function test_MaxGrant_RoundTripsWithOnChainMetadata() public {
        Grant memory grant = _buildMaxGrant();
        grant.assets[7].decimals = 1;
        grant.assets[7].feedDecimals = 2;
        grant.assets[7].shareAnchor = 3;
        authoriseGrant(grant);
        grant.start = vm.getBlockTimestamp();
        for (uint256 assetIndex; assetIndex < 8; ++assetIndex) {
            Asset memory asset = grant.assets[assetIndex];
            asset.decimals = assetIndex > WETH ? 24 : assetIndex == WETH ? 18 : 6;
            asset.feedDecimals = assetIndex > WETH ? 18 : 8;
            asset.shareAnchor = 0;
        }
        (Grant memory storedGrant,) = account.describe();
        assertEq(abi.encode(storedGrant), abi.encode(grant));
    }

    function test_RevertWhen_ValueOverflowsPackedField() public {
        for (uint256 fieldIndex; fieldIndex < 7; ++fieldIndex) {
            Grant memory grant = _buildMaxGrant();
            if (fieldIndex == 0) ++grant.sequencerGrace;
            if (fieldIndex == 1) ++grant.expiry;
            if (fieldIndex == 2) ++grant.gasBudget;
            if (fieldIndex == 3) ++grant.turnoverCap;
            if (fieldIndex == 4) ++grant.lossBudget;
            if (fieldIndex == 5) ++grant.sizedFor;
            if (fieldIndex == 6) ++grant.assets[7].maxAge;
            _assertAuthoriseReverts(grant, encodeError(SafeCastLib.Overflow.selector));
        }
        Grant memory validGrant = buildDefaultGrant();
        vm.expectRevert(SafeCastLib.Overflow.selector);
        vm.prank(owner);
        account.authorise(validGrant, Marks({capital: 0, goal: 0, riskThreshold: 2 ** 96}));
    }

    function test_RevertWhen_GrantIsAlreadyExpired() public {
        Grant memory grant = buildDefaultGrant();
        grant.expiry = vm.getBlockTimestamp();
        _assertAuthoriseReverts(grant, encodeError(IBelayAccount.SessionExpired.selector, grant.expiry));
        ++grant.expiry;
        authoriseGrant(grant);
    }

    function test_FutureStart_PreservesDurationWithoutExtendingExpiry() public {
        Grant memory grant = buildDefaultGrant();
        grant.start = grant.expiry + 2 days;
        grant.expiry = grant.expiry + 3 days;
        skip(30 hours);
        authoriseGrant(grant);
        (Grant memory storedGrant,) = account.describe();
        assertEq(storedGrant.expiry, vm.getBlockTimestamp() + 24 hours);

        vm.warp(grant.start + 1 hours);
        authoriseGrant(grant);
        (storedGrant,) = account.describe();
        assertEq(storedGrant.expiry, grant.expiry);
    }

    /// @dev Returns a grant in which every numeric field and list length is at its maximum.
    function _buildMaxGrant() private returns (Grant memory grant) {
        grant = buildDefaultGrant();
        grant.sequencerGrace = type(uint32).max;
        grant.expiry = type(uint40).max;
        grant.orderCap = 10_000;
        grant.gasBudget = grant.exitGasReserve = type(uint72).max;
        grant.turnoverCap = grant.unsignedCap = grant.lossBudget = grant.sizedFor = type(uint96).max;
        grant.venues = new address[](4);
        grant.venues[3] = uniswapVenue;
        while (grant.assets.length < 8) {
            Asset memory asset = deployMockAsset(24, 18, 1);
            asset.maxAge = type(uint32).max;
            asset.tolerance = 9999;
            asset.band = 9999;
            asset.concentrationCap = 10_000;
            grant = appendAsset(grant, asset);
        }
    }

    function _assertAuthoriseReverts(Grant memory grant, bytes memory revertData) private {
        vm.expectRevert(revertData);
        authoriseGrant(grant);
    }
}
