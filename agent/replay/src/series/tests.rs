use belay_core::{Bps, InvalidInputError, Seconds, Timestamp};

use super::*;

const MAY_13: Timestamp = Timestamp(1_715_558_400);
const VALID_CSV: &str =
    "time,open,high,low,close\n2024-05-13 00:00,2000,2010.5,1990,2005\n2024-05-13 01:00,2005,2020,2001,2002.25\n";

fn read_series_with_hints(content: impl AsRef<[u8]>, hints: &ParseHints) -> Result<MarketSeries, InvalidInputError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    MarketSeries::read_file(file.path(), hints)
}

fn read_series(content: impl AsRef<[u8]>) -> Result<MarketSeries, InvalidInputError> {
    read_series_with_hints(content, &ParseHints::default())
}

fn build_column_hints(hints: &[&str]) -> ParseHints {
    ParseHints { columns: hints.iter().map(|hint| hint.parse().unwrap()).collect(), ..ParseHints::default() }
}

#[track_caller]
fn assert_read_error(content: &str, expected_fragment: &str) {
    let message = read_series(content).unwrap_err().to_string();
    assert!(message.contains(expected_fragment), "expected `{expected_fragment}` in: {message}");
}

#[test]
fn parses_same_bars_from_every_format() {
    let expected = read_series(VALID_CSV).unwrap();
    let first_bar = PriceBar {
        time: MAY_13,
        open: UsdPrice(2000_0000_0000),
        high: UsdPrice(2010_5000_0000),
        low: UsdPrice(1990_0000_0000),
        close: UsdPrice(2005_0000_0000),
    };
    assert_eq!(expected.as_bars()[0], first_bar);
    assert_eq!(expected.count_rows(), 2);
    assert_eq!(expected.interval, Seconds::HOUR);
    for content in [
        "1715558400,2000,2010.5,1990,2005,7,1\n1715562000,2005,2020,2001,2002.25,7,1",
        "1.715.558.400;2.000;2.010,5;1.990;2.005\n1.715.562.000;2.005;2.020;2.001;2.002,25",
        "1715558400000000,2000,2010.5,1990,2005\r\n\r\n1715562000000000,2005,2020,2001,2002.25",
        r#"[[1715558400000,"2000","2010.5","1990","2005"],[1715562000000,2005,2020,2001,2002.25]]"#,
        r#"[{"t":1715558400,"o":2000,"h":2010.5,"l":1990,"c":2005},{"c":2002.25,"t":1715562000,"o":2005,"h":2020,"l":2001}]"#,
        "A title\nunix,date,open,high,low,close\n1715562000.0,2024-05-13 01-AM,2005,2020,2001,2002.25\n1715558400000,x,2000,2010.5,1990,2005",
        "\u{feff}Date;Time;CLOSE;Low;High;Open\n13.05.2024;00:00;2.005;1.990;2.010,5;2.000\n;;;;;\n13.05.2024;01:00;2.002,25;2.001;2.020;2.005",
        "Date\tOpen\tHigh\tLow\tClose\n5/13/24 12:00 AM\t$2,000\t2,010.5\t1990\t2005\n5/13/24 1:00 AM\t2005\t2020\t2001\t2.00225e3",
        "# note\ntime,open,high,low,close\n2024-05-13T01:00:00+01:00,2000,2010.5,1990,2005\n13 May 2024 01:00:00 UTC,2005,2020,2001,2002.25",
    ] {
        assert_eq!(read_series(content).as_ref(), Ok(&expected), "{content}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{VALID_CSV}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read_series(utf16), Ok(expected));
}

#[test]
fn reports_position_of_invalid_row() {
    for (row, expected_fragment) in [
        ("2024-05-13 02:00,2005,2020,2001,abc", "`abc`"),
        ("2024-05-13 02:00,2005,2020,2001,20", "not between"),
        ("2024-05-13 02:00,2005,2020,0,2005", "not a price"),
        ("2024-05-13 02:00,2005,,2001,2005", "no high"),
        ("2024-05-13 02:00,2,005,2020,2001,2005", "6 cells"),
        ("1.71557E+12,2005,2020,2001,2005", "not a time"),
    ] {
        for line_ending in ["\n", "\r\n", "\r"] {
            let content = format!("{VALID_CSV}\n{row}\n").replace('\n', line_ending);
            assert_read_error(&content, "line 5:");
            assert_read_error(&content, expected_fragment);
        }
    }
    assert_read_error("time,price\nsoon,5\n2024-05-13,6", "line 2:");
    assert_read_error("[[1715558400,5],\n[1715562000,-5]]", "row 2");
}

#[test]
fn rejects_file_with_multiple_symbols() {
    assert_read_error("date,symbol,price\n2024-05-13,ETH,5\n2024-05-13,BTC,6", "own file");
}

#[test]
fn requires_hint_for_ambiguous_dates_and_numbers() {
    let ambiguous_dates = "date,price\n01/02/2024,5\n01/03/2024,6";
    assert_read_error(ambiguous_dates, "--date-order");
    let hints = ParseHints { date_order: Some(DateOrder::DayFirst), ..ParseHints::default() };
    assert_eq!(read_series_with_hints(ambiguous_dates, &hints).unwrap().interval, Seconds::from_days(29));

    assert_read_error("date;price\n2024-05-13;1,234\n2024-05-14;1,250", "--decimal-mark");
}

#[test]
fn requires_hints_for_unknown_column_names() {
    let content = "jour,cours\n2024-05-13,5";
    assert_read_error(content, "--column time=NAME");
    let series = read_series_with_hints(content, &build_column_hints(&["time=1", "price=Cours"])).unwrap();
    assert_eq!(series.rows, SeriesRows::Points(vec![PriceBar::from_price(MAY_13, UsdPrice(5_0000_0000))]));
}

#[test]
fn selects_all_columns_of_hinted_market() {
    let content = "supply_rate_a,total_borrows_a,total_supply_a,supply_rate_b,total_borrows_b,total_supply_b,timestamp\n\
                   0.01,1,2,0.05,900,1000,2024-05-13";
    assert_read_error(content, "--column rate=supply_rate_a or --column rate=supply_rate_b");
    let expected = LendingSample {
        time: MAY_13,
        supply_rate: Some(Bps(500)),
        utilisation: Some(Bps(9000)),
        supplied: Some(1000),
        cash: Some(100),
    };
    let series = read_series_with_hints(content, &build_column_hints(&["rate=supply_rate_b"])).unwrap();
    assert_eq!(series.as_lending_samples(), [expected]);
}

#[test]
fn requires_percent_marker_for_percentage_rates() {
    assert_read_error("date,apy\n2024-05-13,4.2", "percentages");
    let series = read_series("date,APY (%)\n2024-05-13,4.2").unwrap();
    assert_eq!(series.as_lending_samples()[0].supply_rate, Some(Bps(420)));
}

#[test]
fn parses_feed_answer_with_eight_decimals() {
    let series = read_series("roundId,answer,updatedAt\n36893488147419103978,88000000,1715558400").unwrap();
    assert_eq!(series.rows, SeriesRows::Rounds(vec![PriceBar::from_price(MAY_13, UsdPrice(88_000_000))]));
}

#[test]
fn counts_duplicates_blanks_and_gaps_without_interpolating() {
    let content = "date,price\n2024-05-13,5\n2024-05-14,6\n2024-05-14,7\n2024-05-15,8\n2024-05-16,null\n2024-05-18,9";
    let series = read_series(content).unwrap();
    let expected_quality = DataQualityStats {
        duplicate_count: 1,
        conflict_count: 1,
        blank_count: 1,
        gap_count: 1,
        longest_gap: Seconds::from_days(3),
    };
    assert_eq!(series.quality, expected_quality);
    let close_prices: Vec<_> = series.as_bars().iter().map(|bar| bar.close.0 / UsdPrice::ONE.0).collect();
    assert_eq!(close_prices, [5, 6, 8, 9]);
}

#[test]
fn rejects_row_above_size_limit() {
    assert_read_error(&format!("{VALID_CSV}\"{}", "x".repeat(2 << 20)), "1 MiB");
}
