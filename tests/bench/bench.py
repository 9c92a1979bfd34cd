"""Times sumac beside DuckDB and Polars on generated inputs, checks the results, and prints Markdown tables."""

import argparse
import filecmp
import gzip
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from cluster import measure_cluster_cost
from inputs import ParquetInput
from jobs import FORMATS, JOB_GROUPS, Comparison, Job, add_options
from measure import BenchmarkError, Command, find_free_port
from memory_trials import MEMORY
from mixed_jobs import MIXED
from peers import Peers, find_or_install_peers

ROOT = Path(__file__).resolve().parents[2]
GROUPS = {**JOB_GROUPS, "mixed": MIXED, "memory": MEMORY}
JOB_COLUMNS = ["Job", "sumac s", "as SQL s", "DuckDB s", "Polars s", "Ratio", "Target", "Floor s", "MB/s", "Peak MiB"]
COMPARISON_COLUMNS = [
    "Trial",
    "Baseline s",
    "sumac s",
    "Time per row",
    "At most",
    "Baseline MiB",
    "Peak MiB",
    "At most MiB",
]
COST_COLUMNS = [
    "Job",
    "Busy workers",
    "Partitions",
    "Coordinator CPU s",
    "Of all CPU",
    "Coordinator MB",
    "Shuffle MB",
    "All CPU s",
    "Unshuffled: all CPU s",
    "Coordinator CPU s",
    "Coordinator MB",
]
CACHE_COLUMNS = ["Job", "Uncached s", "First run s", "Rerun s", "Fastest peer s", "Rerun to uncached", "Rerun to peer"]
Entry = TypeVar("Entry", Job, Comparison)
# A peer whose first run is slower than the other peer by this factor cannot be the fastest, so it is not repeated.
SINGLE_RUN_RATIO = 1.3
# Short jobs are repeated for at least this long, since noise is a larger part of their time.
MIN_TOTAL_SECONDS = 1.5


def print_row(cells: Iterable[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def format_number(value: float | None, digits: int = 3, unit: str = "") -> str:
    return "" if value is None else f"{value:.{digits}f}{unit}"


def format_target_status(is_met: bool) -> str:
    return "" if is_met else " (missed)"


@dataclass
class Benchmark:
    """Runs and times jobs. The current directory must be the input directory."""

    build: Path
    output_directory: Path
    runs: int
    peers: Peers | None
    ratios: list[float] = field(default_factory=list)

    def build_sumac_command(self, job: Job, name: str, as_sql: bool = False) -> Command:
        source = "-" if job.is_piped else job.input.pattern
        query = (
            ["sql", job.sql.replace("{source}", f"'{source}'")]
            if (as_sql and job.sql) or not job.subcommand
            else [*job.subcommand, source]
        )
        arguments = [str(self.build / "sumac"), *query, *job.options, "--to", job.output]
        return Command(
            arguments, self.output_directory / f"{name}.{job.output}", job.input.name if job.is_piped else None
        )

    def add_tcp_worker(self, command: Command) -> Command:
        key, port = self.output_directory / "key", find_free_port()
        subprocess.run([self.build / "sumac", "keygen", key], capture_output=True, check=True)
        endpoint_arguments = [f"tcp://127.0.0.1:{port}", "--key", str(key)]
        worker = [str(self.build / "sumac-worker"), "--connect", *endpoint_arguments, "--root", os.getcwd()]
        return replace(
            command, arguments=[*command.arguments, "--listen", *endpoint_arguments], worker=worker, port=port
        )

    def measure_median_seconds(self, command: Command, other_peer_seconds: float | None = None) -> float:
        times = [command.run_timed()]
        if other_peer_seconds is None or times[0] < other_peer_seconds * SINGLE_RUN_RATIO:
            while len(times) < self.runs or sum(times) < MIN_TOTAL_SECONDS:
                times.append(command.run_timed())
        return statistics.median(times)

    def benchmark_peers(self, peers: Peers, job: Job, result_paths: list[Path]) -> tuple[float | None, float | None]:
        polars_output, polars = self.output_directory / f"Polars.{job.output}", None
        if job.polars:
            polars = peers.time_polars(job, polars_output, self.runs)
            result_paths = [*result_paths, polars_output]
        if "xlsx" in (job.output, job.input.name.rpartition(".")[2]):  # DuckDB would download an extension
            peers.check_results_match(job, polars_output, result_paths[:-1])
            return None, polars
        command = peers.build_duckdb_command(job, self.output_directory / f"DuckDB.{job.output}")
        duckdb = self.measure_median_seconds(command, other_peer_seconds=polars)
        peers.check_results_match(job, command.output, result_paths)
        return duckdb, polars

    def benchmark_job(self, job: Job) -> list[str]:
        files = job.input.list_files(Path())
        floor_command = Command(
            [str(self.build / "tests/bench-floor"), *map(str, files)], self.output_directory / "floor"
        )
        floor_command.run_timed()  # brings the input into the page cache
        floor = floor_command.run_timed()
        subcommand, sql = self.build_sumac_command(job, "subcommand"), self.build_sumac_command(job, "sql", as_sql=True)
        peak = subcommand.measure_peak_mib()
        seconds, sql_seconds = self.measure_median_seconds(subcommand), self.measure_median_seconds(sql)
        duckdb = polars = ratio = None
        if self.peers and job not in FORMATS:
            outputs_match = filecmp.cmp(subcommand.output, sql.output, shallow=False)
            duckdb, polars = self.benchmark_peers(
                self.peers, job, [subcommand.output] + [sql.output] * (not outputs_match)
            )
            ratio = min(filter(None, (duckdb, polars))) / seconds
            self.ratios.append(ratio)
        target = f"{job.target:g}x{format_target_status(ratio >= job.target)}" if ratio else ""
        megabytes_per_second = sum(file.stat().st_size for file in files) / 1e6 / seconds
        times = map(format_number, (seconds, sql_seconds, duckdb, polars))
        return [
            job.name,
            *times,
            format_number(ratio, 1, "x"),
            target,
            format_number(floor),
            format_number(megabytes_per_second, 0),
            format_number(peak, 0),
        ]

    def run_comparison(self, comparison: Comparison) -> list[str]:
        baseline, command = (
            self.build_sumac_command(comparison.baseline, "baseline"),
            self.build_sumac_command(comparison.job, "trial"),
        )
        if comparison.is_over_tcp:
            command = self.add_tcp_worker(command)
        baseline_peak, peak = baseline.measure_peak_mib(), command.measure_peak_mib()
        baseline_seconds, job_seconds = (
            each.run_timed() if comparison.is_single_run else self.measure_median_seconds(each)
            for each in (baseline, command)
        )
        if comparison.job.input == comparison.baseline.input and not filecmp.cmp(
            baseline.output, command.output, False
        ):
            raise BenchmarkError("the output differs from the baseline's")
        slowdown = job_seconds / baseline_seconds * comparison.baseline.input.row_count / comparison.job.input.row_count
        slowdown_limit = (
            f"{comparison.slowdown:.2f}x{format_target_status(slowdown <= comparison.slowdown)}"
            if comparison.slowdown
            else ""
        )
        limit_mib = 1.1 * (comparison.memory_mib or 0)
        memory_limit = f"{limit_mib:.0f}{format_target_status(peak <= limit_mib)}" if limit_mib else ""
        times = [
            format_number(baseline_seconds),
            format_number(job_seconds),
            format_number(slowdown, 2, "x"),
            slowdown_limit,
        ]
        return [comparison.name, *times, format_number(baseline_peak, 0), format_number(peak, 0), memory_limit]

    def measure_coordinator(self, job: Job) -> list[str]:
        command = self.build_sumac_command(job, "remote")
        shuffled, unshuffled = (
            sorted(measure_cluster_cost(command, self.build, is_enabled) for _ in range(self.runs))[self.runs // 2]
            for is_enabled in (True, False)
        )
        return [
            job.name,
            str(shuffled.busy_worker_count),
            str(shuffled.partition_count),
            format_number(shuffled.coordinator_seconds),
            format_number(100 * shuffled.coordinator_seconds / shuffled.total_seconds, 1, "%"),
            *(format_number(size / 1e6, 2) for size in (shuffled.network_bytes, shuffled.shuffle_bytes)),
            *(format_number(cost.total_seconds, 2) for cost in (shuffled, unshuffled)),
            format_number(unshuffled.coordinator_seconds),
            format_number(unshuffled.network_bytes / 1e6, 2),
        ]

    def benchmark_cache(self, job: Job) -> list[str]:
        """Before each rerun, an empty gzip member gives the last file new content with the same rows."""
        cache, newest = self.output_directory / "cache", job.input.list_files(Path())[-1]
        uncached = self.measure_median_seconds(self.build_sumac_command(job, "uncached"))
        command = self.build_sumac_command(add_options(job, "--cache", str(cache)), "cached")
        first_runs, reruns, content = [], [], newest.read_bytes()
        for run in range(self.runs):
            first_runs.append(command.run_timed())
            newest.write_bytes(content + gzip.compress(b"", mtime=run + 1))
            time.sleep(0.1)  # a job would otherwise wait out the clock tick of the write
            reruns.append(command.run_timed())
            shutil.rmtree(cache)
        newest.write_bytes(content)
        rerun, peer = statistics.median(reruns), None
        if self.peers:
            peer = min(filter(None, self.benchmark_peers(self.peers, job, [command.output])))
        times = map(format_number, (uncached, statistics.median(first_runs), rerun, peer))
        return [job.name, *times, format_number(uncached / rerun, 1, "x"), format_number(peer and peer / rerun, 0, "x")]

    def print_table(self, columns: list[str], entries: Sequence[Entry], measure: Callable[[Entry], list[str]]) -> int:
        """Prints the row that `measure` returns for each of `entries`. Returns the number of entries that failed."""
        if not entries:
            return 0
        failures = 0
        self.ratios.clear()
        print_row(columns)
        print_row(["---"] + ["---:"] * (len(columns) - 1))
        for entry in entries:
            try:
                print_row(measure(entry))
            except BenchmarkError as error:
                failures += 1
                print_row([entry.name, "failed"])
                print(f"{entry.name}: {error}", file=sys.stderr)
            for output in self.output_directory.iterdir():
                output.unlink()
        if len(self.ratios) > 1:
            mean = statistics.geometric_mean(self.ratios)
            print(f"\nGeometric mean of the ratios to the fastest peer: {mean:.1f}x")
        print()
        return failures


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"{name}: {' '.join(entry.name for entry in entries)}" for name, entries in GROUPS.items())
    parser = argparse.ArgumentParser(
        "tests/bench/run", description=__doc__, epilog=listing, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("jobs", metavar="JOB", nargs="*", default=["main"], help="a job, a group of jobs, or all (default: main)")
    add("--data", metavar="DIR", type=Path, default=ROOT / "build-bench/data", help="directory of the generated inputs")
    add("--runs", metavar="N", type=int, default=3, help="report the median of this many runs (default: 3)")
    add("--no-peers", action="store_true", help="time sumac alone; results are not checked")
    add(
        "--peers",
        metavar="DIR",
        type=Path,
        default=ROOT / "build-bench/peers",
        help="contains bin/duckdb and bin/python",
    )
    add("--scale", metavar="X", type=float, default=1, help="multiply the inputs' sizes, as in 0.01 for a quick check")
    add("--build", metavar="DIR", type=Path, default=ROOT / "build", help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()
    if unknown := set(options.jobs) - {"all", *GROUPS, *(entry.name for group in GROUPS.values() for entry in group)}:
        parser.error(f"there is no job named {unknown.pop()}; --help lists them")
    return options


def main() -> int:
    options = parse_arguments()
    build = options.build.resolve()
    data_directory = options.data.resolve() / ("" if options.scale == 1 else f"scale-{options.scale:g}")
    peers = None if options.no_peers else find_or_install_peers(options.peers.resolve())
    data_directory.mkdir(parents=True, exist_ok=True)
    os.chdir(data_directory)
    print(f"{len(os.sched_getaffinity(0))} cores{f'; {peers.get_versions()}' if peers else ''}\n")
    failures = 0
    for name, entries in GROUPS.items():
        selected = [entry for entry in entries if {"all", name, entry.name} & set(options.jobs)]
        if not selected:
            continue
        jobs = [entry for entry in selected if isinstance(entry, Job)]
        comparisons = [entry for entry in selected if isinstance(entry, Comparison)]
        for job in jobs + [job for comparison in comparisons for job in (comparison.baseline, comparison.job)]:
            for table in (job.input, *job.joined_inputs):
                table.generate_files(data_directory, build / "tests/bench-generate", options.scale)
            if isinstance(job.input, ParquetInput):
                job.input.convert_source(data_directory, peers.bin_directory / "duckdb" if peers else Path("duckdb"))
        print(f"### {name}\n")
        with tempfile.TemporaryDirectory(prefix="outputs-", dir=data_directory) as output_directory:
            benchmark = Benchmark(build, Path(output_directory), options.runs, peers)
            if name == "coordinator":
                failures += benchmark.print_table(COST_COLUMNS, jobs, benchmark.measure_coordinator)
            elif name == "cache":
                failures += benchmark.print_table(CACHE_COLUMNS, jobs, benchmark.benchmark_cache)
            else:
                failures += benchmark.print_table(JOB_COLUMNS, jobs, benchmark.benchmark_job)
            failures += benchmark.print_table(COMPARISON_COLUMNS, comparisons, benchmark.run_comparison)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
