"""The trials of --memory on inputs of an extreme shape, and of the time that many columns take."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from inputs import Input
from jobs import Comparison, Job, add_options

CUBE_KEYS = ",".join(f"c{index}" for index in range(12))


@dataclass(frozen=True, kw_only=True)
class ScriptedInput(Input):
    generator_name: str = ""
    write: Callable[[Path, int], None]  # receives the path of the file or directory, and the scaled `row_count`

    def write_files(self, staging: Path, generator: Path, scale: float) -> Path:
        self.write(staging / self.name, max(round(self.row_count * scale), 2))
        return staging / self.name


def make_long_keys(name: str, key_bytes: int, prefix_bytes: int = 0) -> Input:
    def write(path: Path, row_count: int) -> None:
        rng = random.Random(1)
        with path.open("w") as file:
            file.write("k,v\n")
            for index in range(row_count):
                file.write(f"k{'x' * prefix_bytes}{rng.randbytes((key_bytes - prefix_bytes) // 2).hex()},{index}\n")

    return ScriptedInput(name, row_count=200_000_000 // key_bytes, write=write)


def write_table(path: Path, column_count: int, row_count: int) -> None:
    rng = random.Random(1)
    rows = (",".join(str(rng.randrange(1000)) for _ in range(column_count)) for _ in range(row_count))
    path.write_text("\n".join([",".join(f"c{index}" for index in range(column_count)), *rows, ""]))


def write_in_list(path: Path, item_count: int) -> None:
    items = ",".join(f"'k{2 * index}'" for index in range(item_count))
    path.write_text(f"SELECT count(*) FROM '{CUBE.name}' WHERE 'k' || c0 IN ({items})")


def write_small_files(path: Path, file_count: int) -> None:
    for index in range(file_count):
        directory = path / str(index // 1000)
        directory.mkdir(parents=True, exist_ok=True)
        (directory / f"part-{index % 1000:05}.csv").write_text(f"k,v\na{index % 7},{index}\n")


def write_own_keys(path: Path, file_count: int) -> None:
    path.mkdir()
    for index in range(file_count):
        row = {"k": f"a{index % 7}", "v": index} | {f"own_{index}_{key}": key for key in range(20)}
        (path / f"{index}.jsonl").write_text(json.dumps(row) + "\n")


def make_trial(name: str, table: Input, subcommand: list[str], memory_mib: int = 64) -> Comparison:
    sql = "" if subcommand else "FROM {source} ORDER BY k"
    job = Job(name, table, subcommand, sql, 1, options=["--workers", "1"], joined_inputs=[CUBE])
    limited = add_options(job, "--memory", f"{memory_mib}M")
    return Comparison(name, job, limited, memory_mib=memory_mib, is_single_run=True)


def make_width_trial(subcommand: list[str]) -> Comparison:
    """The inputs' `row_count` is their number of columns, so the time per row is that per column."""
    baseline, job = (
        Job(
            "",
            ScriptedInput(f"{count}-columns.csv", row_count=count, write=lambda p, n: write_table(p, n, 100)),
            subcommand,
            "",
            1,
        )
        for count in (6000, 60000)
    )
    return Comparison(f"{subcommand[0]}-10x-columns", baseline, job, slowdown=2)


CUBE = ScriptedInput("cube.csv", row_count=1000, write=lambda path, row_count: write_table(path, 12, row_count))
GROUP_BY_KEY = ["group", "--by", "k", "--agg", "sum(v)"]
LONG_KEYS = [
    ("100K-keys", make_long_keys("100K-keys.csv", 100_000), 64),
    ("1M-prefixes", make_long_keys("1M-prefixes.csv", 1_000_000, 999_980), 64),
    ("4M-keys", make_long_keys("4M-keys.csv", 4_000_000), 64),
    ("10M-keys", make_long_keys("10M-keys.csv", 10_000_000), 128),
]
MEMORY = [
    *(make_trial(f"group-{name}", table, GROUP_BY_KEY, memory_mib) for name, table, memory_mib in LONG_KEYS),
    *(make_trial(f"sort-{name}", table, [], memory_mib) for name, table, memory_mib in LONG_KEYS),
    make_trial("12-key-cube", CUBE, ["group", "--by", CUBE_KEYS, "--cube"]),
    make_trial("900K-item-list", ScriptedInput("in-list.sql", row_count=900_000, write=write_in_list), ["sql", "-f"]),
    make_trial("20K-schemas", ScriptedInput("own-keys", row_count=20_000, write=write_own_keys), GROUP_BY_KEY),
    make_trial(
        "1M-files", ScriptedInput("many-files", row_count=1_000_000, write=write_small_files), GROUP_BY_KEY, 128
    ),
    make_width_trial(["unpivot", "--keep", "c0"]),
    make_width_trial(["profile"]),
]
