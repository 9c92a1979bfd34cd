"""Random tables that sumac and DuckDB parse identically: no text cell parses as a number, a time or a null token."""

import csv
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from random import Random

TREE_NAMES = ["ash", "birch", "cedar", "elm", "fir"]
PHRASES = ["red oak", "Red Oak", " willow ", "a,b", 'say "yew"', "two\nlines", "Øre/élm", "x_y%z", "/a/b/c", "z" * 40]
ZONES = ["UTC", "UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata"]


def generate_decimal(rng: Random, limit: int, max_scale: int) -> str:
    scale = rng.randint(0, max_scale)
    return f"{Decimal(rng.randint(-limit * 10**scale // 4, limit * 10**scale)).scaleb(-scale):f}"


def generate_timestamp(rng: Random) -> str:
    timestamp = datetime(2023, 11, 1, tzinfo=timezone.utc) + timedelta(seconds=rng.randrange(450 * 86400))
    return timestamp.strftime("%Y-%m-%dT%H:%M:%SZ")


# The DuckDB type and cell generator of each column after `id`, which is the row index.
COLUMNS: dict[str, tuple[str, Callable[[Random], str]]] = {
    "tree": ("VARCHAR", lambda rng: rng.choice(TREE_NAMES)),
    "phrase": ("VARCHAR", lambda rng: rng.choice(PHRASES)),
    "word": ("VARCHAR", lambda rng: "".join(rng.choices("bcéxyZ", k=rng.randint(1, 12)))),
    "small": ("BIGINT", lambda rng: str(rng.randint(-2, 11))),
    "large": ("BIGINT", lambda rng: str(rng.randint(-300, 3000))),
    "price": ("DECIMAL(20, 2)", lambda rng: generate_decimal(rng, 500, 2)),
    "ratio": ("DECIMAL(20, 5)", lambda rng: generate_decimal(rng, 3, 5)),
    "seen": ("TIMESTAMPTZ", generate_timestamp),
}


def write_table(rng: Random, path: Path, row_counts: list[int]) -> int:
    """Writes a table with one of `row_counts` rows, and returns that count."""
    null_probabilities = [rng.choice([0, 0, 0.05, 0.4]) for _ in COLUMNS]
    row_count = rng.choice(row_counts)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["id", *COLUMNS])
        for row in range(row_count):
            generators = zip(COLUMNS.values(), null_probabilities, strict=True)
            writer.writerow(
                [
                    row,
                    *(
                        "" if rng.random() < probability else generate_cell(rng)
                        for (_, generate_cell), probability in generators
                    ),
                ]
            )
    return row_count


def build_load_statement(name: str) -> str:
    types = ", ".join(f"'{column}': '{sql_type}'" for column, (sql_type, _) in COLUMNS.items())
    options = f"header = true, auto_detect = false, escape = '\"', columns = {{'id': 'BIGINT', {types}}}"
    return f"CREATE TABLE t AS FROM read_csv('{name}', {options})"
