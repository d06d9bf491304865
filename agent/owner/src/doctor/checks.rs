//! The sequence of diagnostic checks, and the checks of the node, contracts, bundlers, gas and signer.

use alloy::primitives::Address;
use belay_chain::{ChainObservation, ChainReader, RpcError, RpcProvider, venues::list_protocol_contracts};
use belay_core::{
    Seconds,
    local::ENTRY_POINT_V09,
    mandate::{AutonomyLevel, Mandate},
    portfolio::Portfolio,
    text::{format_duration, format_ether, format_gwei},
};
use belay_signer::KeyDirectory;
use belay_strategy::{directory::StrategyDirectory, draft_portfolio::build_draft_portfolio, settings::Settings};
use eyre::Result;

use super::{
    market::check_markets,
    report::{DiagnosticCheck, DiagnosticReport, DiagnosticStatus},
    secrets::scan_for_secrets,
};
use crate::{account::AccountClient, deploy::list_shared_contracts, fund::compute_relay_gas};

/// If the latest block's timestamp differs from the system clock by more than this plus three block intervals, the node
/// is behind or the clock is wrong.
const MAX_CLOCK_SKEW: Seconds = Seconds::from_minutes(1);

/// Runs every check that applies to the strategy in `directory`, with or without a deployed account.
pub async fn run_diagnostics(directory: &StrategyDirectory, settings: Settings) -> Result<DiagnosticReport> {
    let client = match directory.read_deployment()? {
        Some(_) => Some(AccountClient::open(directory, settings.clone())?),
        None => None,
    };
    let mandate = match &client {
        Some(client) => client.read_draft_mandate()?,
        None => directory.read_mandate()?,
    };
    let chain_id = mandate.network.chain_id;
    let rpc = RpcProvider::new(&settings.resolve_rpc_urls(chain_id)?, chain_id)?;
    let relay = KeyDirectory::new(directory.path()).list_key_addresses()?.relay;
    let reader = ChainReader::new(rpc.clone(), &mandate, client.as_ref().map(AccountClient::get_address), relay);
    let observation = match reader.fetch_observation(None).await {
        Ok(observation) => observation,
        Err(error) => return Ok(DiagnosticReport { checks: vec![DiagnosticCheck::new_failure("node", error)] }),
    };

    let portfolio = build_draft_portfolio(&mandate, &observation)?;
    let mut report = run_setup_checks(directory, &settings, &rpc, &portfolio, &observation).await?;
    if mandate.level == AutonomyLevel::Shadow {
        report.checks.push(DiagnosticCheck::new_ok("account", "not required at the `shadow` level"));
    } else if let Some(client) = client {
        report.checks.push(check_gas_funding(&portfolio, &settings));
        report.checks.push(check_signer(&client, &observation).await);
    } else {
        report.checks.push(DiagnosticCheck::new_warning("account", "not deployed yet; run `belay deploy`"));
    }
    Ok(report)
}

/// Runs every check except those of the account's gas and the signer.
pub(crate) async fn run_setup_checks(
    directory: &StrategyDirectory,
    settings: &Settings,
    rpc: &RpcProvider,
    portfolio: &Portfolio,
    observation: &ChainObservation,
) -> Result<DiagnosticReport> {
    let mandate = portfolio.mandate();
    let network = &mandate.network;
    let block_number = observation.snapshot.block.number;
    let mut checks = vec![
        DiagnosticCheck::new_ok("node", format!("{rpc} serves chain {}, at block {block_number}", network.chain_id)),
        check_clock(portfolio),
    ];
    checks.extend(check_contracts(rpc, mandate, observation).await?);
    if network.is_real_money() && network.entry_point != ENTRY_POINT_V09 {
        let detail = format!(
            "real money requires v0.9, at {ENTRY_POINT_V09}: in earlier versions, a third party can make a signed \
             operation revert at the account's expense"
        );
        checks.push(DiagnosticCheck::new_failure("EntryPoint", detail));
    }
    checks.extend(check_markets(rpc, portfolio, observation).await);
    for url in &settings.bundler_urls {
        let bundler = RpcProvider::new(std::slice::from_ref(url), network.chain_id)?;
        checks.push(check_bundler(&bundler, network.entry_point).await);
    }
    if network.is_real_money()
        && let Some(owner) = observation.owner
    {
        checks.push(scan_for_secrets(directory, &[owner, mandate.approver.unwrap_or(owner)]));
    }
    Ok(DiagnosticReport { checks })
}

/// Fails if the gas deposit or the relay key cannot pay for the exits, and warns if either is low.
pub(crate) fn check_gas_funding(portfolio: &Portfolio, settings: &Settings) -> DiagnosticCheck {
    let name = "gas";
    let mandate = portfolio.mandate();
    let gas = portfolio.snapshot.gas;
    let balances = format!(
        "the deposit holds {} and the relay key {}",
        format_ether(gas.deposit),
        format_ether(gas.relay_balance)
    );
    let is_relay_low = gas.relay_balance < compute_relay_gas(mandate).mul_div(1, 2);
    if gas.deposit < mandate.compute_exit_gas_reserve() || (is_relay_low && settings.bundler_urls.is_empty()) {
        DiagnosticCheck::new_failure(name, format!("{balances}, too little to exit in a crash; run `belay fund`"))
    } else if is_relay_low || gas.deposit < mandate.limits.gas_budget.mul_div(1, 2) {
        DiagnosticCheck::new_warning(name, format!("{balances}, which is low; run `belay fund` to top up"))
    } else if gas.price > mandate.guardrails.max_fee {
        let price = format_gwei(gas.price);
        DiagnosticCheck::new_warning(
            name,
            format!("the gas price of {price} exceeds `max_fee`, so purchases will wait"),
        )
    } else {
        DiagnosticCheck::new_ok(name, balances)
    }
}

fn check_clock(portfolio: &Portfolio) -> DiagnosticCheck {
    let network = &portfolio.mandate().network;
    let unix_seconds = jiff::Timestamp::now().as_second().unsigned_abs();
    let skew = Seconds(portfolio.get_timestamp().0.abs_diff(unix_seconds));
    let detail = format!("the latest block's timestamp differs from the system clock by {}", format_duration(skew));
    if skew <= MAX_CLOCK_SKEW + 3 * network.block_time || network.is_local() {
        return DiagnosticCheck::new_ok("clock", detail);
    }
    let status = if network.is_real_money() { DiagnosticStatus::Failed } else { DiagnosticStatus::Warning };
    DiagnosticCheck::new("clock", status, format!("{detail}; set the clock, or use a node that is in sync"))
}

/// Returns one failure for each required contract without code, or a single success.
async fn check_contracts(
    rpc: &RpcProvider,
    mandate: &Mandate,
    observation: &ChainObservation,
) -> Result<Vec<DiagnosticCheck>> {
    let mut checks = Vec::new();
    checks.extend(check_configured_contract(rpc, "the EntryPoint", mandate.network.entry_point).await?);
    for contract in list_protocol_contracts(mandate) {
        checks.extend(check_configured_contract(rpc, contract.name, contract.address).await?);
    }
    for asset in &mandate.assets {
        checks.extend(check_configured_contract(rpc, asset.symbol.as_str(), asset.token).await?);
    }
    // `belay deploy` creates the shared contracts with the account, so they are not required before it exists.
    if observation.owner.is_some() {
        for contract in list_shared_contracts(mandate) {
            if rpc.fetch_code(contract.address).await?.is_empty() {
                let detail = format!("{} is not deployed; run `belay deploy`", contract.name);
                checks.push(DiagnosticCheck::new_failure("contracts", detail));
            }
        }
    }
    if checks.is_empty() {
        checks.push(DiagnosticCheck::new_ok("contracts", "there is code at each address"));
    }
    Ok(checks)
}

/// Returns a failure if there is no code at `address`, which comes from the mandate.
async fn check_configured_contract(
    rpc: &RpcProvider,
    contract_name: &str,
    address: Address,
) -> Result<Option<DiagnosticCheck>> {
    if !rpc.fetch_code(address).await?.is_empty() {
        return Ok(None);
    }
    let detail = format!(
        "there is no code for {contract_name} at {address}; check that the address in mandate.toml is for this chain"
    );
    Ok(Some(DiagnosticCheck::new_failure("contracts", detail)))
}

/// Checks that `bundler` supports `entry_point`.
///
/// An unreachable bundler is only a warning, because the relay replaces it and an outage must not block a renewal.
async fn check_bundler(bundler: &RpcProvider, entry_point: Address) -> DiagnosticCheck {
    let name = "bundler";
    match bundler.fetch_supported_entry_points().await {
        Ok(entry_points) if entry_points.contains(&entry_point) => {
            DiagnosticCheck::new_ok(name, format!("{bundler} supports EntryPoint {entry_point}"))
        }
        Ok(_) => DiagnosticCheck::new_failure(
            name,
            format!("{bundler} does not support EntryPoint {entry_point}; use a bundler that does"),
        ),
        Err(error @ RpcError::Unreachable(_)) => DiagnosticCheck::new_warning(name, error),
        Err(error) => DiagnosticCheck::new_failure(name, format!("{bundler} is not a bundler for this chain: {error}")),
    }
}

async fn check_signer(client: &AccountClient, observation: &ChainObservation) -> DiagnosticCheck {
    match probe_signer(client, observation).await {
        Ok(detail) => DiagnosticCheck::new_ok("signer", detail),
        Err(error) => DiagnosticCheck::new_failure("signer", error),
    }
}

/// Connects to the signer and unlocks the key of the live session, if there is one. Returns the check's detail.
async fn probe_signer(client: &AccountClient, observation: &ChainObservation) -> Result<String> {
    let signer = client.connect_signer().await?;
    let snapshot = &observation.snapshot;
    if let Some(grant) = &observation.grant
        && snapshot.account.is_session_live(grant, snapshot.block.time)
    {
        signer.unlock_session_key(grant.key).await?;
        return Ok(format!("running, with the session key {}", grant.key));
    }
    Ok(format!("running, with the relay key {}", signer.relay()))
}
