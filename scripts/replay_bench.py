"""Benchmarks Belay against nautilus_trader. Run it through scripts/bench-replay."""

import json
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

DEFAULT_BAR_COUNT = 146_880
LARGE_BAR_COUNTS = {"half_million": 500_000, "five_million": 5_000_000}
ROUND_COUNT = 3
REPLAY_COUNT = 5
PEER_NAME = "nautilus_trader 1.231.0"


@dataclass
class ProcessResult:
    """The parsed standard output and the resource usage of a finished process."""

    output: dict[str, Any]
    cpu_seconds: float
    peak_memory_mb: float


def run_process(*command: object) -> ProcessResult:
    """Run `command`, which must print a JSON object. Exit if it fails."""
    arguments = [str(argument) for argument in command]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(
            f"{command[0]} failed with exit code {os.waitstatus_to_exitcode(status)}"
        )
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return ProcessResult(
        output=json.loads(output),
        cpu_seconds=usage.ru_utime + usage.ru_stime,
        peak_memory_mb=peak_bytes / 1e6,
    )


def write_random_walk(path: Path, bar_count: int) -> Path:
    """Write `bar_count` one-minute bars to `path` as CSV and return `path`.

    The walk is seeded, has about the volatility of ETH, and mean-reverts to $3,000.
    """
    rng = random.Random(1)
    close = 3000.0
    with path.open("w") as file:
        file.write("timestamp,open,high,low,close\n")
        for minute in range(bar_count):
            open_price = close
            close *= math.exp(rng.gauss(0, 0.001) - math.log(close / 3000) / 50_000)
            high = max(open_price, close) * (1 + rng.random() / 1500)
            low = min(open_price, close) * (1 - rng.random() / 1500)
            timestamp = time.strftime("%F %T", time.gmtime(1_704_067_200 + 60 * minute))
            file.write(
                f"{timestamp},{open_price:.2f},{high:.2f},{low:.2f},{close:.2f}\n"
            )
    return path


def compute_median(values: list[float]) -> float | None:
    """Return the median of `values` to two decimals, or None if there are none."""
    return round(statistics.median(values), 2) if values else None


def run_benchmarks(
    belay_path: str, prices_path: Path, temp_directory: Path
) -> list[dict[str, Any]]:
    """Replay `prices_path` in both engines and return the median of each metric."""
    samples_by_metric: dict[tuple[str, str], list[tuple[float, float | None]]] = {}

    def record_sample(
        name: str, unit: str, value: float, peer_value: float | None = None
    ) -> None:
        samples_by_metric.setdefault((name, unit), []).append((value, peer_value))

    peer_script = Path(__file__).with_name("replay_peer.py")
    for _ in range(ROUND_COUNT):
        peer_run = run_process(sys.executable, peer_script, prices_path)
        load_only_run = run_process(belay_path, prices_path, 0)
        single_run = run_process(belay_path, prices_path, 1)
        repeated_run = run_process(belay_path, prices_path, REPLAY_COUNT)
        with tempfile.TemporaryDirectory(dir=temp_directory) as journal_directory:
            journalled_run = run_process(belay_path, prices_path, 1, journal_directory)
        bar_count = single_run.output["bars"]
        result = single_run.output["result"]
        peer_result = peer_run.output
        if bar_count != peer_result["bars"] or result["final_state"] != "active":
            sys.exit(
                f"the replays of {prices_path} are not comparable: "
                f"Belay read {bar_count} bars and ended {result['final_state']}; "
                f"{PEER_NAME} read {peer_result['bars']} bars"
            )

        peer_rate = bar_count / peer_result["cpu"]
        load_seconds = load_only_run.cpu_seconds
        rate = REPLAY_COUNT * bar_count / (repeated_run.cpu_seconds - load_seconds)
        journalled_rate = bar_count / (journalled_run.cpu_seconds - load_seconds)
        record_sample("bars_per_second", "bars per CPU second", rate, peer_rate)
        record_sample(
            "bars_per_second_journalled",
            "bars per CPU second",
            journalled_rate,
            peer_rate,
        )
        record_sample(
            "whole_process_time",
            "CPU seconds",
            single_run.cpu_seconds,
            peer_run.cpu_seconds,
        )
        record_sample(
            "whole_process_memory",
            "MB",
            single_run.peak_memory_mb,
            peer_run.peak_memory_mb,
        )
        for name in ["decisions", "trades"]:
            record_sample(name, "count", result[name], peer_result[name])
        equity = float(result["final_equity"])
        record_sample("final_equity", "USD", equity, peer_result["equity"])

    for name, bar_count in LARGE_BAR_COUNTS.items():
        large_path = write_random_walk(temp_directory / "long.csv", bar_count)
        large_run = run_process(belay_path, large_path, 1)
        record_sample(f"{name}_bars_time", "CPU seconds", large_run.cpu_seconds)
        record_sample(f"{name}_bars_memory", "MB", large_run.peak_memory_mb)

    return [
        {
            "name": name,
            "value": compute_median([value for value, _ in samples]),
            "unit": unit,
            "peer": None if samples[0][1] is None else PEER_NAME,
            "peer_value": compute_median(
                [value for _, value in samples if value is not None]
            ),
        }
        for (name, unit), samples in samples_by_metric.items()
    ]


def main() -> None:
    """Print the results as JSON. Arguments: BENCH_BINARY [PRICES_CSV]."""
    belay_path, *csv_paths = [
        argument for argument in sys.argv[1:] if argument != "--json"
    ]
    with tempfile.TemporaryDirectory() as directory_name:
        temp_directory = Path(directory_name)
        if csv_paths:
            prices_path = Path(csv_paths[0])
        else:
            prices_path = write_random_walk(
                temp_directory / "walk.csv", DEFAULT_BAR_COUNT
            )
        results = run_benchmarks(belay_path, prices_path, temp_directory)
        print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
