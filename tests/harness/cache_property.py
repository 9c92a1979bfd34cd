"""Applies random changes to files, queries and cache entries, and compares each cached run with an uncached one."""

import gzip
import os
import shlex
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from process import Test, TestFailure
from properties import COLUMNS, SEED_COUNT, PropertyFixture, assert_equal, run_property

STEP_COUNT = 12


def write_log(fixture: PropertyFixture) -> None:
    month = f"2024-{fixture.rng.randint(1, 12):02}"
    rows = [fixture.generate_row() for _ in range(fixture.rng.choice([3, 60]))]
    for row in rows:
        row[5] = "" if fixture.rng.random() < 0.005 else f"{month}-{fixture.rng.randint(1, 28):02}T12:00:00Z"
    fixture.write_csv(f"logs/{fixture.rng.randrange(1000):03}.csv", [COLUMNS, *rows])


def overwrite_byte(path: Path, offset: int, byte: int) -> None:
    """Keeps the file's size and mtime."""
    status, content = path.stat(), bytearray(path.read_bytes())
    content[offset] = byte
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def apply_random_change(fixture: PropertyFixture) -> None:
    rng, logs = fixture.rng, sorted((fixture.directory / "logs").iterdir())
    log, entries = rng.choice(logs), sorted((fixture.directory / "cache").glob("*"))
    change = rng.choice(["create", "append", "edit", "rename", "compress", "convert", "delete", "damage", "truncate"])
    if change == "rename":
        log.rename(
            log.with_stem(f"{rng.randrange(1000):03}r.csv" if log.suffix == ".gz" else f"{rng.randrange(1000):03}r")
        )
    elif change == "delete" and len(logs) > 1:
        log.unlink()
    elif change in ("damage", "truncate") and entries:
        for entry in rng.sample(entries, len(entries) // 3 + 1):
            offset = rng.randrange(max(entry.stat().st_size, 1))
            if change == "truncate" or not entry.stat().st_size:
                os.truncate(entry, offset)
            else:
                overwrite_byte(entry, offset, rng.randrange(256))
    elif change == "append" and log.suffix == ".csv":
        log.write_bytes(log.read_bytes() + b"oak,b1,1,7,1.25,2024-06-15T00:00:00Z,oak\n")
    elif change == "edit" and log.suffix == ".csv":
        overwrite_byte(log, log.read_bytes().index(b",b", len(",".join(COLUMNS))) + 2, ord(rng.choice("01234")))
    elif change == "compress" and log.suffix == ".csv":
        log.with_suffix(".csv.gz").write_bytes(gzip.compress(log.read_bytes()))
        log.unlink()
    elif change == "convert" and log.suffix == ".csv":
        fixture.run_sumac(f"sql \"FROM '{log}'\" -o {log.with_suffix('.parquet')} 2>&1 && rm {log} || true")
    else:
        write_log(fixture)


def check_cached_run_equals_uncached(fixture: PropertyFixture) -> None:
    rng = fixture.rng
    (fixture.directory / "logs").mkdir()
    for _ in range(5):
        write_log(fixture)
    queries, success_count = fixture.generate_queries(), 0
    for _ in range(STEP_COUNT):
        first, last = sorted(rng.sample(range(1, 13), 2))
        time_range = shlex.quote(f"t >= '2024-{first:02}-{rng.choice(['01', '15'])}' and t < '2024-{last:02}-01'")
        query = f"{rng.choice(queries[:3] + queries[4:])} logs" + f" --where {time_range}" * (rng.random() < 0.6)
        # A change may make the files invalid. Then the error and the exit status must be the same too.
        capture = "2>&1 || echo exit $?"
        expected = fixture.run_sumac(f"{query} {capture}")
        success_count += not expected.endswith("exit 1\n")
        cached = f"{query} --cache cache --workers {rng.randint(1, 3)} --partition-size {rng.choice([900, '1M'])}"
        fixture.run_sumac(f'{cached} {capture}) >a.out & ("$0" {cached} {capture}) >b.out; wait $!', prefix="(")
        for name in "a.out", "b.out":
            assert_equal(cached, expected, (fixture.directory / name).read_bytes().decode())
        assert_equal(f"rerun of {cached}", expected, fixture.run_sumac(f"{cached} {capture}"))
        apply_random_change(fixture)
    if not success_count:
        raise TestFailure(f"every query failed, the last with {expected}")


def find_tests(build: Path) -> Iterator[Test]:
    for seed in range(SEED_COUNT):
        name = f"properties: cached run equals uncached, seed {seed}"
        yield name, partial(run_property, build, check_cached_run_equals_uncached, seed)
