"""Fault injection. Each job must produce the expected output or an error naming the cause, and leak no file or process.

Faults are injected into the first few calls and a uniform sample of the rest. SUMAC_FAULT_SAMPLES=100000 covers all.
"""

import gzip
import json
import os
import random
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from process import Test, TestCounts, TestFailure

SAMPLE_COUNT = int(os.environ.get("SUMAC_FAULT_SAMPLES", "40"))
TIMEOUT_SECONDS = 60
MAX_CALL_INDEX = 2**62
PREVIOUS_CONTENT = b"previous file content\n"
ERROR_PATTERNS = {
    "allocation": "memory|kill|died|as soon as it is started|cannot load",
    "read": "Input/output error",
    "write": "No space left",
    "descriptors": "Too many open files|as soon as it is started",
    "signal": "interrupted",
}


@dataclass(frozen=True)
class Job:
    arguments: Sequence[str]
    outputs: Sequence[str] = ()
    row_count: int = 60
    sample_count: int = SAMPLE_COUNT
    setup_arguments: Sequence[str] = ()  # of a job that first creates an input, or the directory `initial-cache`


SPARSE_SAMPLE_COUNT = SAMPLE_COUNT // 5 + 1
AGGREGATES = "sum(v * 1e40), stddev(v), median(v), count(distinct v), string_agg(k), first(t)"
JOBS = {
    "rollup": Job(
        ["group", "../t.csv", "../t.csv.gz", "--by", "k,date(t)", "--rollup", "--agg", AGGREGATES, "--tz", "Asia/Tokyo"]
        + ["--where", "regexp_matches(k, '^k[0-9]+')", "--rejects", "bad.csv", "-o", "out.csv.zst"],
        ["bad.csv", "out.csv.zst"],
    ),
    "pivot": Job(
        ["pivot", "-", "--on", "k", "--by", "t", "--agg", "max(v)", "--totals", "-o", "out.xlsx"], ["out.xlsx"]
    ),
    "subquery": Job(
        [
            "sql",
            "SELECT n, count(*) FROM (SELECT k, count(*) AS n FROM '../*.gz' GROUP BY k) GROUP BY n",
            "--to",
            "html",
        ]
    ),
    "stream": Job(["unpivot", "../t.csv", "--keep", "k", "-o", "out.jsonl.gz"], ["out.jsonl.gz"]),
    "lines": Job(
        ["group", "../**/t.csv", "--regex", "^(?<k>k.),(?<v>[^,]*)", "--encoding", "latin1", "--skip-bad", "--by", "k"]
        + ["--agg", "sum(v), max(regexp_replace(v, '[.]', k))", "--to", "table"]
    ),
    "spill": Job(
        ["sql", "SELECT k, v, rpad(k, 2000, t) FROM '../t.csv' ORDER BY v", "--memory", "64M", "-o", "out.zst"],
        ["out.zst"],
        row_count=20000,
        sample_count=SAMPLE_COUNT // 12 + 1,
    ),
    "join": Job(
        [
            "sql",
            "SELECT a.k, b.t, c.n FROM '../t.csv' a FULL JOIN '../t.csv.gz' b ON a.v = b.v AND a.k < 'k3'"
            " JOIN (SELECT k, count(*) AS n FROM '-' GROUP BY k) c ON b.k = c.k"
            " WHERE b.t IN (SELECT max(t) FROM '../t.csv')",
        ],
        sample_count=SPARSE_SAMPLE_COUNT,
    ),
    "window": Job(
        [
            "sql",
            "SELECT k, lag(v) OVER w, max(v) OVER (w ROWS 2 PRECEDING), count(DISTINCT t) OVER (PARTITION BY k)"
            " FROM '../t.csv' WINDOW w AS (PARTITION BY k ORDER BY t) QUALIFY row_number() OVER w < 5",
        ],
        sample_count=SPARSE_SAMPLE_COUNT,
    ),
    "parquet": Job(
        ["group", "../t.parquet", "--by", "k,t", "--agg", "max(v)", "-o", "out.parquet"],
        ["out.parquet"],
        sample_count=SPARSE_SAMPLE_COUNT,
        setup_arguments=["sql", "FROM 't.csv'", "-o", "t.parquet"],
    ),
    "xlsx": Job(
        ["group", "../t.xlsx", "--by", "k,t", "--agg", "max(v)"],
        sample_count=SPARSE_SAMPLE_COUNT,
        setup_arguments=["sql", "FROM 't.csv'", "-o", "t.xlsx"],
    ),
    "cache": Job(
        ["group", "../t.csv", "../t.csv.gz", "--by", "k", "--agg", "count(distinct v)", "--cache", "../cache"],
        sample_count=SPARSE_SAMPLE_COUNT,
        setup_arguments=["group", "t.csv", "--by", "k", "--agg", "count(distinct v)", "--cache", "initial-cache"],
    ),
}


class FaultFixture:
    """A directory with the inputs of `job`, and its expected outputs from a run without faults."""

    def __init__(self, directory: Path, build: Path, job: Job) -> None:
        self.directory, self.build, self.job = directory, build, job
        cells = [
            (f"k{i % 7}", "odd" if i == 9 else f"{i * 37 % 101}.5", f"2024-03-0{i % 3 + 1}")
            for i in range(job.row_count)
        ]
        table = "".join(f"{','.join(row)}\n" for row in [("k", "v", "t"), *cells]).encode()
        self.stdin_bytes = "".join(json.dumps(dict(zip("kvt", row, strict=True))) + "\n" for row in cells[:60]).encode()
        (directory / "t.csv").write_bytes(table)
        (directory / "t.csv.gz").write_bytes(gzip.compress(table))
        if job.setup_arguments:
            subprocess.run([build / "sumac", *job.setup_arguments], cwd=directory, capture_output=True, check=True)
        self.uses_cache = (directory / "initial-cache").exists()
        self.reset_cache()
        start = time.monotonic()
        status, stderr, self.expected = self.run_job()
        self.baseline_seconds = time.monotonic() - start
        if status:
            raise TestFailure(f"the job exited with status {status} without fault injection\n{stderr}")

    def reset_cache(self) -> None:
        """Restores the cache in which one input is a hit and the other a miss."""
        if self.uses_cache:
            shutil.rmtree(self.directory / "cache", ignore_errors=True)
            shutil.copytree(self.directory / "initial-cache", self.directory / "cache")

    def run_job(
        self, prefix: Sequence[str] = (), on_start: Callable[[int], None] = lambda _: None
    ) -> tuple[int, str, dict[str, bytes]]:
        """Returns the exit status, stderr, and the contents of stdout and of each file in the working directory."""
        with tempfile.TemporaryDirectory(dir=self.directory) as name:
            working_directory = Path(name)
            for output in self.job.outputs:
                (working_directory / output).write_bytes(PREVIOUS_CONTENT)
            command = [*prefix, str(self.build / "sumac"), *self.job.arguments, "--workers", "2"]
            pipe, environment = subprocess.PIPE, {**os.environ, "TMPDIR": name}
            with subprocess.Popen(
                command,
                cwd=working_directory,
                env=environment,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                start_new_session=True,
            ) as process:
                try:
                    on_start(process.pid)
                    # Workers share stderr, so this waits for them too.
                    stdout, stderr = process.communicate(self.stdin_bytes, TIMEOUT_SECONDS)
                except subprocess.TimeoutExpired:
                    os.killpg(process.pid, signal.SIGKILL)
                    return -signal.SIGKILL, f"timed out after {TIMEOUT_SECONDS} s: a process hung or was leaked", {}
            files = {path.name: path.read_bytes() for path in working_directory.iterdir()}
            return process.returncode, stderr.decode(errors="replace"), {"stdout": stdout, **files}

    def find_violation(self, fault_kind: str, status: int, stderr: str, actual: dict[str, bytes]) -> str | None:
        if actual.keys() != self.expected.keys():
            return f"the outputs are {sorted(actual)}, expected {sorted(self.expected)}"
        if status == 0:
            return None if actual == self.expected else "the output differs from the expected output"
        # ZeroMQ starts libpgm, which reports allocation failures on stdout.
        if not self.expected["stdout"].startswith(actual["stdout"]) and b"(pgm_" not in actual["stdout"]:
            return "stdout is not a prefix of the expected stdout"
        if any(actual[output] not in (PREVIOUS_CONTENT, self.expected[output]) for output in self.job.outputs):
            return "an output file is partially written"
        if fault_kind == "signal" and status in (-signal.SIGINT, -signal.SIGTERM):
            return None  # the signal arrived before the handlers were installed
        if status == 2 and 'encoding "latin1"' in stderr:
            return None  # iconv_open does not report why it could not load a converter
        if status != (130 if fault_kind == "signal" else 1):
            return f"exit status {status}"
        if not re.search(f"sumac: .*({ERROR_PATTERNS[fault_kind]})", stderr, re.I):
            return "the error does not name the cause"
        return None

    def run_trial(
        self, fault_kind: str, label: str, prefix: Sequence[str] = (), on_start: Callable[[int], None] = lambda _: None
    ) -> TestCounts:
        self.reset_cache()
        status, stderr, actual = self.run_job(prefix, on_start)
        violation = self.find_violation(fault_kind, status, stderr, actual)
        if not violation and self.uses_cache and self.run_job()[2] != self.expected:
            violation = "a later run with the same cache gives a different output"
        if violation:
            return TestCounts(failed=1, messages=[f"{label}: {violation}\n{stderr[-600:]}"])
        return TestCounts(passed=1)

    def prepare_shim(self, program: str, fault_kind: str, first_call: int, last_call: int) -> list[str]:
        counter_file = self.directory / "calls"
        counter_file.write_bytes(bytes(8))
        fault = f"SUMAC_FAULT={program} {fault_kind} {first_call} {last_call} {counter_file}"
        return ["env", f"LD_PRELOAD={self.build}/tests/libfault-shim.so", fault]


def fail_calls(fault_kind: str, fixture: FaultFixture) -> Iterator[TestCounts]:
    """For each sampled call, fails that call alone, then that call and all later ones, as on a full disk."""
    for program in "sumac", "sumac-worker":
        fixture.reset_cache()
        fixture.run_job(fixture.prepare_shim(program, fault_kind, 0, 0))
        call_count = int.from_bytes((fixture.directory / "calls").read_bytes(), "little")
        calls = range(1, call_count + 1)
        for first_call in sorted(
            {*calls[: fixture.job.sample_count // 10], *calls[:: call_count // fixture.job.sample_count + 1]}
        ):
            for last_call, label in (first_call, "only"), (MAX_CALL_INDEX, "from"):
                yield fixture.run_trial(
                    fault_kind,
                    f"{program}, {label} {first_call} of {call_count}",
                    fixture.prepare_shim(program, fault_kind, first_call, last_call),
                )


def limit_descriptors(fixture: FaultFixture) -> Iterator[TestCounts]:
    for descriptor_limit in range(4, 28, 30 // fixture.job.sample_count + 1):
        yield fixture.run_trial(
            "descriptors", f"{descriptor_limit} descriptors", ["prlimit", f"--nofile={descriptor_limit}"]
        )


def send_signals(fixture: FaultFixture) -> Iterator[TestCounts]:
    def send_after_delay(delay: float, signal_number: int, to_group: bool, pid: int) -> None:
        time.sleep(delay)
        with suppress(ProcessLookupError):
            (os.killpg if to_group else os.kill)(pid, signal_number)

    rng = random.Random(1)
    for _ in range(min(fixture.job.sample_count, 500)):
        parameters = (
            rng.uniform(0, fixture.baseline_seconds),
            rng.choice([signal.SIGINT, signal.SIGTERM]),
            rng.random() < 0.5,
        )
        yield fixture.run_trial("signal", str(parameters), on_start=partial(send_after_delay, *parameters))


def check_job(build: Path, job: Job, run_trials: Callable[[FaultFixture], Iterator[TestCounts]]) -> TestCounts:
    total = TestCounts()
    with tempfile.TemporaryDirectory(prefix="sumac-faults-") as directory:
        for counts in run_trials(FaultFixture(Path(directory), build, job)):
            total.add(counts)
            total.messages += counts.messages
    if not total.passed and not total.failed:
        raise TestFailure("no call was intercepted, so no fault was injected")
    return total


def find_tests(build: Path) -> Iterator[Test]:
    injectors: dict[str, Callable[[FaultFixture], Iterator[TestCounts]]] = {
        **{fault_kind: partial(fail_calls, fault_kind) for fault_kind in ("allocation", "read", "write")},
        "descriptors": limit_descriptors,
        "signals": send_signals,
    }
    for fault_kind, run_trials in injectors.items():
        for name, job in JOBS.items():
            yield f"faults: {fault_kind}, {name}", partial(check_job, build, job, run_trials)
