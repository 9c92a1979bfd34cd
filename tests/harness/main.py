"""Runs the unit, end-to-end, property, fault-injection, documentation and differential tests on all cores."""

import argparse
import os
import re
import shutil
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cache_property
import cases
import examples
import faults
import properties
from process import Test, TestCounts, TestFailure, run_command

ROOT = Path(__file__).resolve().parents[2]
CRITERION_SUMMARY_PATTERN = r"Passing: (\d+) \| Failing: (\d+)"
SUMMARY_PATTERN = r"(\d+) passed, (\d+) failed"
PROGRAM_TIMEOUT_SECONDS = 900
SLOW_TEST_SECONDS = 20


def check_program(command: list[str | Path], summary_pattern: str) -> TestCounts:
    """Runs a test program, and parses its passed and failed counts from the last match of `summary_pattern`."""
    result = run_command(command, ROOT, {}, PROGRAM_TIMEOUT_SECONDS)
    output = result.stdout + result.stderr
    summaries = re.findall(summary_pattern, output)
    passed, failed = map(int, summaries[-1]) if summaries else (0, 0)
    if result.status or failed or not passed:
        return TestCounts(passed, max(failed, 1), messages=[f"exit status {result.status}\n{output[-4000:]}"])
    return TestCounts(passed)


def check_against_duckdb(program: str, build: Path) -> TestCounts:
    if not shutil.which("duckdb"):
        return TestCounts(skipped=1, messages=["duckdb is not on PATH"])
    return check_program([ROOT / "tests/differential" / program, build / "sumac"], SUMMARY_PATTERN)


def find_tests(build: Path, is_sanitized: bool) -> Iterator[Test]:
    """Yields the slowest tests first, to balance the thread pool's load."""
    if (ROOT / "tests/differential").exists() and not is_sanitized:
        yield "differential", partial(check_against_duckdb, "run", build)
        yield "differential-joins", partial(check_against_duckdb, "run-joins", build)
        yield "differential-parquet", partial(check_against_duckdb, "run-parquet", build)
    if not is_sanitized:
        yield from faults.find_tests(build)
    yield from properties.find_tests(build)
    yield from cache_property.find_tests(build)
    for name in sorted({f"unit-{source.parent.name}" for source in ROOT.glob("tests/unit/*/*.c")}):
        yield name, partial(check_program, [build / "tests" / name, "--jobs", "1"], CRITERION_SUMMARY_PATTERN)
    for page in sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")]):
        yield str(page.relative_to(ROOT)), partial(examples.check_examples, page, ROOT / "docs/samples", build)
    yield from find_cases(ROOT / "tests/cases", build, is_sanitized)


def find_cases(directory: Path, build: Path, is_sanitized: bool) -> Iterator[Test]:
    for file in sorted(directory.glob("*.txt")):
        for case in cases.load_cases(file):
            yield case.name, partial(case.run_all_settings, build / "sumac", is_sanitized)


def run_test(test: Test) -> TestCounts:
    name, test_function = test
    start = time.monotonic()
    try:
        counts = test_function()
    except (TestFailure, OSError) as error:
        counts = TestCounts(failed=1, messages=[str(error)])
    label = "FAILED" if counts.failed else "skipped"
    report = "".join(f"{label} {name}: {message.rstrip()}\n\n" for message in counts.messages)
    if (seconds := time.monotonic() - start) > SLOW_TEST_SECONDS:
        report += f"{name} took {seconds:.0f} s\n"
    print(report.encode(errors="backslashreplace").decode(), end="", flush=True)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("filters", nargs="*", default=[""], help="run the tests whose names contain any of these")
    parser.add_argument("--sanitized", action="store_true")
    parser.add_argument("--cluster", action="store_true", help="run the cases of tests/cluster/run, one at a time")
    options = parser.parse_args()
    build = options.build.resolve()
    # Inherited by every test, so that none queries the EC2 instance metadata service for credentials.
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    if options.cluster:
        tests, thread_count = find_cases(ROOT / "tests/cluster/cases", build, options.sanitized), 1
    else:
        tests, thread_count = find_tests(build, options.sanitized), len(os.sched_getaffinity(0))
    selected_tests = [test for test in tests if any(text in test[0] for text in options.filters)]
    total = TestCounts()
    with ThreadPoolExecutor(thread_count) as pool:
        for counts in pool.map(run_test, selected_tests):
            total.add(counts)
    print(f"{total.passed} passed, {total.failed} failed" + (f", {total.skipped} skipped" if total.skipped else ""))
    return int(total.failed > 0 or total.passed == 0)


if __name__ == "__main__":
    sys.exit(main())
