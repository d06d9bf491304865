//! Parsing and rendering of `mandate.toml`, and its defaults.

use belay_core::{
    Bps, Seconds, local,
    mandate::{AutonomyLevel, ExpiryPolicy, Mandate},
    venue::Venue,
};
use belay_mandate::{
    DraftOptions, EXAMPLE_INSTRUCTION, NetworkPreset, draft_mandate, list_elements, parse_mandate, render_mandate,
    testing::build_local_mandate,
};

use crate::fixtures::{
    CUSTOM_NETWORK, FULL_MANDATE, MINIMAL_MANDATE, insert_line, parse_valid_mandate, parse_with_line,
};

fn get_parse_error(text: &str) -> String {
    parse_mandate(text).unwrap_err().to_string()
}

#[test]
fn round_trips_rendered_mandate_on_every_network() {
    let mut presets = NetworkPreset::NAMES.map(|name| NetworkPreset::from_name(name).unwrap()).to_vec();
    presets.push(NetworkPreset::parse(CUSTOM_NETWORK).unwrap());
    let mut mandates = vec![parse_valid_mandate(FULL_MANDATE), build_local_mandate("lend $1.2340")];
    for preset in presets {
        mandates.push(draft_mandate(EXAMPLE_INSTRUCTION, &preset, DraftOptions::default()).unwrap().mandate);
    }
    for mandate in mandates {
        let text = render_mandate(&mandate);
        assert_eq!(parse_valid_mandate(&text).compute_hash(), mandate.compute_hash(), "{text}");
    }
}

#[test]
fn round_trips_every_registered_rule() {
    for rule in belay_rules::RULES {
        let mandate = parse_with_line(&format!("assets.aUSDC = {{}}\nplanner.kind = '{}'", rule.name));
        assert_eq!(mandate.planning.planner.get_name(), rule.name);
        assert_eq!(parse_valid_mandate(&render_mandate(&mandate)), mandate);
        assert_eq!(serde_json::from_str::<Mandate>(&serde_json::to_string(&mandate).unwrap()).unwrap(), mandate);
    }
}

#[test]
fn hashes_values_regardless_of_notation() {
    let expected_hash = parse_valid_mandate(MINIMAL_MANDATE).compute_hash();
    let text = "\u{feff}Version = 1\r\nCAPITAL = '1,000.00 usdc'\r\nsession = '1 Day'\r\n\
                limits.order_cap = '20.0 %'\r\nguardrails.max_fee = '100000000 wei'\r\n\
                [assets.eth]\r\n[Network]\r\nname = 'Local'\r\n[assets.usdc]";
    assert_eq!(parse_valid_mandate(text).compute_hash(), expected_hash);
    assert_eq!(build_local_mandate("trade $1k").compute_hash(), expected_hash);
    assert_ne!(parse_with_line("goal = 1001").compute_hash(), expected_hash);
}

#[test]
fn reports_invalid_entry_with_line_number_and_hint() {
    for (line, expected_hint) in [
        ("risk_treshold = 900", "did you mean `risk_threshold`"),
        ("order_cap = '5%'", "under [limits]"),
        ("limits.leverage = 2", "accepts: order_cap"),
        ("asset.WBTC = {}", "unknown key"),
        ("limits.order_cap = 0.2", "with its sign"),
        ("limits.order_cap = '101%'", "\"100%\""),
        ("limits.gas_budget = 2", "with its unit"),
        ("limits.gas_budget = '1 gwei'", "exits at the crash fee"),
        ("session = 24", "with its unit"),
        ("term = '1M'", "minutes or months"),
        ("goal = 2.000", "two amounts"),
        ("goal = '2 ETH'", "in USDC"),
        ("goal = 1e4", "expected an amount"),
        ("goal = 900", "above the capital"),
        ("goal = $2000", "key = \"value\""),
        ("goal = “2000”", "curly quote"),
        ("risk_threshold = 1000", "below the capital"),
        ("timeouts.settle_ahead = '2d'", "less than the session"),
        ("borrowing = true", "does not support borrowing"),
        ("level = 'top'", "shadow, approved, bounded"),
        ("venues = ['lending']", "no venue"),
        ("planner.kind = 'yield'", "add a market"),
        ("guardian = '0xF39Fd6e51aad88F6F4ce6aB8827279cffFb92266'", "checksum"),
        ("assets.DOGE = {}", "not known on this network"),
        ("planner.kind = 'other'", "manual, buy-and-hold, rebalance, trend, yield, even"),
        ("planner = { kind = 'trend', fast = '7d' }", "`planner.fast`: must be less than `slow`"),
        ("planner.stop = '5%'", "unknown key"),
    ] {
        let error = get_parse_error(&insert_line(MINIMAL_MANDATE, line));
        assert!(error.starts_with("line 2: ") && error.contains(expected_hint), "{line}: {error}");
    }
    let error = get_parse_error(&MINIMAL_MANDATE.replace("capital", "captial"));
    assert_eq!(error, "line 2: `captial`: unknown key; did you mean `capital`?");
}

#[test]
fn rejects_oversized_file_and_unsupported_version() {
    let append_lines = |line_count, format_line: fn(usize) -> String| {
        format!("{MINIMAL_MANDATE}{}", (0..line_count).map(format_line).collect::<String>())
    };
    for (text, expected_fragment) in [
        (MINIMAL_MANDATE.replace("version = 1", "version = 2"), "upgrade"),
        (MINIMAL_MANDATE.replace("version = 1", ""), "version = 1"),
        (append_lines(7, |index| format!("[assets.T{index}]\n")), "from 1 to 7"),
        (append_lines(600, |index| format!("k{index} = 1\n")), "512 keys"),
        (append_lines(40_000, |_| "#\n".into()), "64 KiB"),
        (insert_line(MINIMAL_MANDATE, &format!("goal = {}", "[".repeat(20_000))), "line 2"),
        (format!("{MINIMAL_MANDATE}[assets.ETH]"), "keep one"),
    ] {
        let error = get_parse_error(&text);
        assert!(error.contains(expected_fragment), "{error}");
    }
}

#[test]
fn requires_entry_point_v09_with_real_money() {
    let build_v08_mandate = |name: &str| {
        MINIMAL_MANDATE.replace("'local'", &format!("'{name}'\nentry_point = '{}'", local::ENTRY_POINT_V08))
    };
    assert!(!parse_valid_mandate(&build_v08_mandate("sepolia")).network.is_real_money());
    assert!(get_parse_error(&build_v08_mandate("base")).contains("v0.9"));
}

#[test]
fn treats_unknown_chain_as_real_money() {
    assert_eq!(parse_valid_mandate(&insert_line(CUSTOM_NETWORK, "capital = 10")).level, AutonomyLevel::Shadow);
}

#[test]
fn rejects_mandate_key_in_network_file() {
    let error = NetworkPreset::parse(&insert_line(CUSTOM_NETWORK, "capital = 10")).unwrap_err();
    assert!(error.to_string().contains("unknown key"), "{error}");
}

#[test]
fn documents_every_key_in_manual() {
    let manual = include_str!("../../../../docs/mandate.md");
    let mandates =
        [parse_valid_mandate(FULL_MANDATE), parse_valid_mandate(MINIMAL_MANDATE), build_local_mandate("lend $100")];
    for element in mandates.iter().flat_map(list_elements) {
        let name = element.key.rsplit('.').next().unwrap();
        assert!(manual.contains(&format!("`{name}`")) || manual.contains(&format!("\n{name} = ")), "{name}");
    }
}

#[test]
fn applies_lending_defaults_to_lending_only_mandate() {
    let mandate = build_local_mandate("lend $100");
    assert_eq!(mandate.planning.planner.get_name(), "yield");
    assert_eq!(mandate.session, Seconds::from_days(3));
    assert_eq!(mandate.limits.order_cap, Bps::ONE);
    assert_eq!(mandate.timeouts.at_expiry, ExpiryPolicy::Hold);
}

#[test]
fn applies_trading_defaults_to_mixed_mandate() {
    let mandate = build_local_mandate("trade and lend $100");
    assert_eq!(mandate.venues, [Venue::UniswapV3, Venue::Lending]);
    assert_eq!(mandate.planning.planner.get_name(), "rebalance");
    assert_eq!(mandate.session, Seconds::DAY);
    assert_eq!(mandate.limits.order_cap, Bps::from_percent(20));
    assert_eq!(mandate.timeouts.at_expiry, ExpiryPolicy::Settle);
}
