"""Property tests of whole jobs on seeded random tables. SUMAC_SEEDS is the number of tables per property."""

import csv
import gzip
import io
import json
import os
import random
import re
import shlex
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from cases import format_diff
from process import Test, TestCounts, TestFailure, run_command

SEED_COUNT = int(os.environ.get("SUMAC_SEEDS", "6"))
COLUMNS = ["a", "b", "c", "n", "x", "t", "s"]
TEXT_VALUES = ["oak", "Oak", "007", "7", "NA", "a,b", 'say "hi"', "two\nlines", "été", " pad ", "=1+1", "long " * 9, ""]
MEASURES = re.split(
    r";\s+",
    """count(*); count(x); sum(x); sum(n * x); avg(x); stddev(x); var_pop(n); corr(n, x); covar_samp(n, x); min(x);
    max(s); min(t); median(x); p95(n); quantile_disc(x, 0.3); approx_quantile(x, 0.7); approx_count_distinct(n);
    mode(s); first(s); last(x); any_value(t); arg_max(s, n); arg_min(n, x); string_agg(c); count(distinct s);
    sum(distinct n); first(s order by x desc); sum(x) filter (where n > 0)""",
)


class PropertyFixture:
    """A random table generated from `seed`, written to t.csv in `directory`."""

    def __init__(self, directory: Path, build: Path, seed: int) -> None:
        self.directory, self.build, self.rng = directory, build, random.Random(seed)
        self.rows = [self.generate_row() for _ in range([3000, 40, 700][seed % 3])]
        self.write_csv("t.csv", [COLUMNS, *self.rows])

    def generate_row(self) -> list[str]:
        rng = self.rng
        digits, decimals = rng.choice([2, 2, 2, 9, 17, 30]), rng.choice([1, 2, 2, 12])
        number = f"{rng.randint(-(10**digits), 10**digits)}.{rng.randrange(10**decimals):0{decimals}}"
        time = f"2024-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}T{rng.randrange(24):02}:30:00Z"
        values = [str(rng.randint(-50, 2000)), number, time, rng.choice(TEXT_VALUES)]
        keys = [rng.choice(TEXT_VALUES), f"b{rng.randrange(5)}", str(int(rng.paretovariate(0.4)))]
        return keys + ["" if rng.random() < 0.1 else value for value in values]

    def write_csv(self, name: str, rows: list[list[str]]) -> None:
        with (self.directory / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator=self.rng.choice(["\n", "\r\n"])).writerows(rows)

    def generate_measures(self) -> str:
        selected = self.rng.sample(MEASURES, 8)
        return "--agg " + shlex.quote(", ".join(f"{measure} as m{i}" for i, measure in enumerate(selected)))

    def generate_queries(self) -> list[str]:
        return [
            f"group --by a,c {self.generate_measures()} --order-by 'm0 desc'",
            f"group --by 'b, month(t), a' {self.generate_measures()} {self.rng.choice(['--rollup', '--cube'])}",
            f"pivot --on b --by a {self.generate_measures()} --totals --column-order seen",
            "unpivot --keep a --where 'n > 100' --limit 900",
            "profile",
        ]

    def run_sumac(self, arguments: str, prefix: str = "") -> str:
        script = f'{prefix} "$0" {arguments}'
        result = run_command(["bash", "-o", "pipefail", "-c", script, self.build / "sumac"], self.directory, {}, 120)
        if result.status:
            raise TestFailure(f"{prefix} sumac {arguments}: exit status {result.status}\n{result.stderr}")
        return result.stdout

    def query_rows(self, arguments: str) -> list[list[str]]:
        return list(csv.reader(io.StringIO(self.run_sumac(arguments), newline="")))[1:]


def assert_equal(description: str, expected: str, actual: str) -> None:
    if not expected or expected != actual:
        raise TestFailure(f"{description}\n{format_diff(expected, actual)}")


def assert_same_rows(description: str, expected: list[list[str]], actual: list[list[str]]) -> None:
    assert_equal(description, *("\n".join(map(str, sorted(rows))) for rows in (expected, actual)))


def check_output_is_independent_of_settings(fixture: PropertyFixture) -> None:
    rng, size = fixture.rng, (fixture.directory / "t.csv").stat().st_size
    for query in fixture.generate_queries():
        expected = fixture.run_sumac(f"{query} t.csv --workers 1")
        for simd in "SUMAC_SIMD=portable", "SUMAC_SIMD=avx2", "":
            setting = f"--workers {rng.randint(1, 5)} --partition-size {rng.randint(size // 60, size // 2)}"
            setting += f" --memory {rng.choice(['64M', '100M', '2G'])}"
            assert_equal(f"{simd} {query} {setting}", expected, fixture.run_sumac(f"{query} t.csv {setting}", simd))


def check_output_is_independent_of_shuffling(fixture: PropertyFixture) -> None:
    """The workers of one host finish groups, and those of two hosts behind tunnels only combine them."""
    rng, size = fixture.rng, (fixture.directory / "t.csv").stat().st_size
    limited = f"group --by s,n,t {fixture.generate_measures()} --order-by 'm1 desc, m2' --limit {rng.randint(1, 30)}"
    filtered = f"group --by x,t {fixture.generate_measures()} --having 'm0 is not null' --limit {rng.randint(1, 300)}"
    ssh = shlex.quote(str(Path(__file__).parents[1] / "data/fake_ssh.sh"))
    for query in limited, filtered, *rng.sample(fixture.generate_queries(), 2):
        setting = f'--launch ssh:{rng.choice(["one", "one", "one,two"])} --ssh {ssh} --worker-path "$0-worker"'
        setting += f" --partition-size {rng.randint(size // 30, size // 2)}"
        prefix = f"SUMAC_SHUFFLE_BYTES={rng.choice([1, 1, size // 20])}"
        actual = fixture.run_sumac(f"{query} t.csv {setting}", prefix)
        assert_equal(f"{prefix} {query} {setting}", fixture.run_sumac(f"{query} t.csv"), actual)


def check_rollup_levels_equal_separate_groupings(fixture: PropertyFixture) -> None:
    keys, measures = fixture.rng.sample(["a", "b", "c"], 3), fixture.generate_measures()
    rollup = fixture.query_rows(f"group t.csv --by {','.join(keys)} {measures} --rollup")
    for key_count in range(len(keys) + 1):
        by = f"--by {','.join(keys[:key_count])}" if key_count else ""
        level = [
            row[:key_count] + row[len(keys) : -1] for row in rollup if int(row[-1]) == 2 ** (len(keys) - key_count) - 1
        ]
        assert_same_rows(f"{by} {measures}", fixture.query_rows(f"group t.csv {by} {measures}"), level)


def check_unpivot_inverts_pivot(fixture: PropertyFixture) -> None:
    cells = {(a, c, b): x for a, b, c, _, x, *_ in fixture.rows if x}
    long_rows = [[*cell_key, x] for cell_key, x in cells.items()]
    fixture.write_csv("long.csv", [["a", "c", "b", "x"], *long_rows])
    fixture.run_sumac("pivot long.csv --on b --by a,c --values x -o wide.csv")
    assert_same_rows("the rows differ", long_rows, fixture.query_rows("unpivot wide.csv --keep a,c --drop-nulls"))


def format_json_record(row: list[str], ensure_ascii: bool) -> str:
    """Writes numbers without quotes, because a JSON string has the type text."""
    values = (
        cell if re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", cell) else json.dumps(cell or None, ensure_ascii=ensure_ascii)
        for cell in row
    )
    return "{" + ", ".join(f'"{name}": {value}' for name, value in zip(COLUMNS, values, strict=True)) + "}\n"


def check_output_is_independent_of_input_format(fixture: PropertyFixture) -> None:
    lines = "".join(format_json_record(row, fixture.rng.random() < 0.5) for row in fixture.rows).encode()
    (fixture.directory / "t.jsonl").write_bytes(lines)
    (fixture.directory / "t.jsonl.gz").write_bytes(gzip.compress(lines))
    (fixture.directory / "t.csv.gz").write_bytes(gzip.compress((fixture.directory / "t.csv").read_bytes()))
    input_variants = [("", "t.jsonl"), ("", "t.csv.gz"), ("cat t.csv |", "-"), ("cat t.jsonl.gz |", "-")]
    for query in fixture.rng.sample(fixture.generate_queries(), 3):
        expected = fixture.run_sumac(f"{query} t.csv")
        for prefix, name in input_variants:
            assert_equal(f"{prefix} {query} {name}", expected, fixture.run_sumac(f"{query} {name}", prefix))


def check_staged_subquery_equals_inlined(fixture: PropertyFixture) -> None:
    rng = fixture.rng
    projections = [
        "*",
        "a, b, c, n + 1 AS n, x * 2 AS x, t::TIMESTAMP AS t, upper(s) AS s",
        "a || '' AS a, n > 900 AS b, c + 0 AS c, n, x / 4 AS x, date_trunc('month', t) AS t, nullif(s, 'oak') AS s",
        "coalesce(a, b) AS a, t::DATE AS b, c, n % 7 AS n, round(x, 1) AS x, t::DATE AS t, trim(s) AS s",
    ]
    for projection in projections:
        inner = f"SELECT {projection} FROM 't.csv' WHERE n > {rng.randint(-50, 900)}"
        measures = ", ".join(f"{measure} AS m{i}" for i, measure in enumerate(rng.sample(MEASURES, 8)))
        for outer in (
            "SELECT * FROM ({}) WHERE t >= '2024-06-01' LIMIT 500",
            "SELECT s, x, b FROM ({}) ORDER BY c DESC, t",
            f"SELECT b, month(t), {measures} FROM ({{}}) GROUP BY ROLLUP (1, 2)",
            "PIVOT ({}) ON quarter(t) USING max(x), first(s) GROUP BY a",
        ):
            options = f"--to {rng.choice(['csv', 'jsonl'])} --tz {rng.choice(['UTC', 'Asia/Kolkata'])}"
            inlined, staged = (f"sql {shlex.quote(outer.format(inner + limit))}" for limit in ("", " LIMIT 1000000"))
            expected = fixture.run_sumac(f"{inlined} {options}")
            options += f" --workers {rng.randint(1, 3)} --partition-size {rng.randint(2000, 90000)}"
            assert_equal(f"{staged} {options}", expected, fixture.run_sumac(f"{staged} {options}"))


def run_property(build: Path, check_property: Callable[[PropertyFixture], None], seed: int) -> TestCounts:
    with tempfile.TemporaryDirectory(prefix="sumac-property-") as directory:
        check_property(PropertyFixture(Path(directory), build, seed))
    return TestCounts(passed=1)


def find_tests(build: Path) -> Iterator[Test]:
    for check_property in (
        check_output_is_independent_of_settings,
        check_output_is_independent_of_shuffling,
        check_rollup_levels_equal_separate_groupings,
        check_unpivot_inverts_pivot,
        check_staged_subquery_equals_inlined,
        check_output_is_independent_of_input_format,
    ):
        for seed in range(SEED_COUNT):
            name = check_property.__name__.removeprefix("check_").replace("_", " ")
            yield f"properties: {name}, seed {seed}", partial(run_property, build, check_property, seed)
