//! Mutation fuzzing of the text that users and models write. Each input that a parser accepts is replayed, and the
//! replay must breach no limit.
//!
//! Set `PROPTEST_CASES` and `PROPTEST_RNG_SEED` for a longer run. The signer's crate fuzzes its own protocol.

use std::{cell::Cell, fs};

use belay_core::{
    InvalidInputError,
    mandate::{Mandate, ModelConfig, ModelProvider, PlannerConfig},
    proposal::Proposal,
    view::PlannerView,
};
use belay_mandate::{
    DraftOptions, NetworkPreset, draft_mandate, parse_mandate, parse_planner, render_mandate,
    testing::build_local_mandate,
};
use belay_planner::{Planner, PlannerSet, draft::DraftProposal};
use belay_replay::{
    NamedSeries, ReplayRunner, ReplayScenario,
    series::{MarketSeries, ParseHints},
};
use belay_rules::RulePlanner;
use futures::executor::block_on;
use proptest::{
    prelude::*,
    sample::{Index, select},
    test_runner::{RngSeed, TestRunner, contextualize_config},
};
use tempfile::NamedTempFile;

/// A rally, a crash and a recovery.
const PRICE_BARS: &str = "time,open,high,low,close
2024-05-13 00:00,2000,2010.5,1990,2005
2024-05-13 01:00,2005,2220,2001,2202.25
2024-05-13 02:00,2200,2200,1100,1200
2024-05-13 03:00,1200,1900,1200,1850
";
/// Boundary values and special characters, separated by whitespace.
const BOUNDARY_TOKENS: &str = "0 1 2 7 18 19 28 29 77 99 100 255 256 65536 4294967296 9999999999 18446744073709551615 \
    79228162514264337593543950335 340282366920938463463374607431768211456 0.0000000000000000000000000001 0.00000001 \
    0.000001 99.99 1e28 1e-28 9e999999999 -1 -0 1,5 1.000,5 NaN inf null none ٣ ½ 💸 %s {} \" ' # = % $ k [ ] , ;";

#[derive(Clone, Copy, Debug)]
enum MutationKind {
    RepeatNumber,
    ReplaceNumber,
    RepeatToken,
    AppendToToken,
    ReplaceToken,
}

/// One edit of a token: a word, a number or a single other character.
#[derive(Clone, Debug)]
struct Mutation {
    position: Index,
    kind: MutationKind,
    text: String,
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '.'
}

/// Generates mutations whose text is a boundary token, a word of `seeds` or up to three random characters.
fn generate_mutation(seeds: &[String]) -> impl Strategy<Value = Mutation> + use<> {
    let boundary_tokens: Vec<String> = BOUNDARY_TOKENS.split_whitespace().map(String::from).collect();
    let seed_words: Vec<String> =
        seeds.iter().flat_map(|seed| seed.split(|character| !is_word_character(character))).map(String::from).collect();
    let text = prop_oneof![3 => select(boundary_tokens), 2 => select(seed_words), 1 => ".{0,3}"];
    let kind = prop_oneof![
        1 => Just(MutationKind::RepeatNumber),
        4 => Just(MutationKind::ReplaceNumber),
        1 => Just(MutationKind::RepeatToken),
        1 => Just(MutationKind::AppendToToken),
        1 => Just(MutationKind::ReplaceToken),
    ];
    (any::<Index>(), kind, text).prop_map(|(position, kind, text)| Mutation { position, kind, text })
}

fn apply_mutations(seed: &str, mutations: Vec<Mutation>) -> String {
    let characters: Vec<char> = seed.chars().collect();
    let mut tokens: Vec<String> = characters
        .chunk_by(|&left, &right| is_word_character(left) && is_word_character(right))
        .map(String::from_iter)
        .collect();
    let number_indices: Vec<usize> =
        (0..tokens.len()).filter(|&index| tokens[index].starts_with(char::is_numeric)).collect();
    for Mutation { position, kind, text } in mutations {
        let index = match kind {
            MutationKind::RepeatNumber | MutationKind::ReplaceNumber => *position.get(&number_indices),
            _ => position.index(tokens.len()),
        };
        tokens[index] = match kind {
            MutationKind::RepeatNumber | MutationKind::RepeatToken => tokens[index].repeat(2),
            MutationKind::AppendToToken => format!("{}{text}", tokens[index]),
            MutationKind::ReplaceNumber | MutationKind::ReplaceToken => text,
        };
    }
    tokens.concat()
}

/// Calls `replay_input` with mutations of `seeds`. It returns the number of trades, or `None` for a rejected input.
///
/// A run must both reject an input and make a trade, or it has not exercised the parser and the checks.
fn run_fuzzer(seeds: &[impl ToString], replay_input: impl Fn(&str) -> Option<u64>) {
    let seeds: Vec<String> = seeds.iter().map(ToString::to_string).collect();
    let mutations = prop::collection::vec(generate_mutation(&seeds), 1..4);
    let inputs = (select(seeds), mutations).prop_map(|(seed, mutations)| apply_mutations(&seed, mutations));
    let config = contextualize_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    });

    let rejection_count = Cell::new(0);
    let trade_count = Cell::new(0);
    let result = TestRunner::new(config).run(&inputs, |input| {
        match replay_input(&input) {
            Some(count) => trade_count.update(|total| total + count),
            None => rejection_count.update(|total| total + 1),
        }
        Ok(())
    });
    result.unwrap();
    assert!(rejection_count.get() > 0, "no input was rejected");
    assert!(trade_count.get() > 0, "no input led to a trade");
}

/// Returns `None` if `result` rejects the input. Panics on any other error.
fn discard_invalid_input<T>(result: eyre::Result<T>) -> Option<T> {
    match result {
        Ok(value) => Some(value),
        Err(error) if error.is::<InvalidInputError>() => None,
        Err(error) => panic!("the error is not a rejection of the input: {error:#}"),
    }
}

/// Replays the price file `price_text`, asserts that no limit was breached, and returns the number of trades.
fn replay_prices(runner: ReplayRunner, price_text: &str) -> Option<u64> {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, price_text).unwrap();
    let series = MarketSeries::read_file(file.path(), &ParseHints::default()).ok()?;
    let input = NamedSeries { name: "fuzzed".into(), asset: None, series };
    let scenario = ReplayScenario::from_named_series(runner.mandate, vec![input]).ok()?;
    let result = discard_invalid_input(block_on(runner.compare_with_baselines(&scenario, None)))?;
    assert_eq!(result.planner.breach_count, 0, "{:?}", result.planner.breaches_by_rule);
    Some(result.planner.trade_count)
}

/// Asserts that `mandate` survives a round trip through TOML, and replays [`PRICE_BARS`] under it.
fn replay_mandate(mandate: &Mandate) -> Option<u64> {
    assert_eq!(parse_mandate(&render_mandate(mandate)).as_ref(), Ok(mandate));
    replay_prices(ReplayRunner::new(mandate), PRICE_BARS)
}

#[test]
fn fuzz_instructions() {
    let seeds = [
        "trade my $10 toward $100, but stop at $5",
        "trade 2.5k, stop if I lose 20%, only ETH, for 7 days, max 10% per trade",
        "trade and lend 10,000 USDC, 10% stop loss, renew every 12 hours",
    ];
    let preset = NetworkPreset::from_name("local").unwrap();
    run_fuzzer(&seeds, |text| replay_mandate(&draft_mandate(text, &preset, DraftOptions::default()).ok()?.mandate));
}

#[test]
fn fuzz_mandate_files() {
    let mut mandate = build_local_mandate("trade and lend $1,000 toward $2,000 for 30 days, 10% stop loss");
    mandate.planning.baseline = parse_planner("trend").unwrap();
    // Mutations of comments and addresses would waste cases.
    let rendered = render_mandate(&mandate);
    let lines: Vec<_> =
        rendered.lines().filter_map(|line| line.split('#').next()).filter(|line| !line.contains("0x")).collect();
    run_fuzzer(&[lines.join("\n")], |text| replay_mandate(&parse_mandate(text).ok()?));
}

#[test]
fn fuzz_price_files() {
    let seeds = [
        PRICE_BARS,
        "Date;Time;Close\n13.05.2024;00:00;2.005,5\n13.05.2024;01:00;1.902,25\n13.05.2024;02:00;2.100,5",
        r#"[[1715558400000,"2000","2010.5","1990","2005"],[1715562000000,2005,2020,2001,2002.25]]"#,
        "roundId,answer,updatedAt\n1,100000000,1715558400\n2,88000000,1715562000\n3,99900000,1715565600",
        "date,apy %,total_supply,total_borrows\n13 May 2024,4.2,9000000,5000000\n14 May 2024,9.5,9000000,8999000",
    ];
    let mandate = build_local_mandate("trade and lend $1,000");
    run_fuzzer(&seeds, |text| replay_prices(ReplayRunner::new(&mandate), text));
}

/// A mock model that always returns `response_json`.
struct FixedResponsePlanner {
    response_json: String,
}

impl RulePlanner for FixedResponsePlanner {
    fn create_proposal(&mut self, view: &PlannerView) -> Proposal {
        let draft: DraftProposal = serde_json::from_str(&self.response_json).unwrap();
        draft.into_proposal(view).unwrap_or_else(|error| Proposal::new_hold(error.to_string()))
    }
}

#[test]
fn fuzz_model_responses() {
    let strategy_fields = [
        r#""action":"add","asset":"WETH","size":"50 USDC","stop_loss":"1500","take_profit":"2100","leverage":"1""#,
        r#""action":"add","asset":"WETH","size":"0.01 WETH""#,
        r#""action":"add","asset":"WETH","size":"target 35%""#,
        r#""action":"reduce","asset":"WETH","size":"20%""#,
        r#""action":"move","asset":"aUSDC","from":"WETH","size":"5 USDC""#,
    ];
    let seeds = strategy_fields
        .map(|fields| format!(r#"{{"report":"a reason","strategy":{{{fields},"cited":["USDC.price=1"]}}}}"#));
    let mut mandate = build_local_mandate("trade and lend $1,000");
    mandate.planning.planner = PlannerConfig::Model(ModelConfig::new(ModelProvider::OpenAi, "mock"));
    run_fuzzer(&seeds, |text| {
        serde_json::from_str::<DraftProposal>(text).ok()?;
        let create_model = |_: &_| {
            let planner = FixedResponsePlanner { response_json: text.into() };
            Ok(PlannerSet { planner: Planner::Rule(Box::new(planner)), reviewer: None })
        };
        replay_prices(ReplayRunner { model_factory: &create_model, ..ReplayRunner::new(&mandate) }, PRICE_BARS)
    });
}
