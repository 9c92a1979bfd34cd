"""DuckDB and Polars: installation, query translation, and comparison of their results with sumac's."""

import csv
import json
import math
import subprocess
from dataclasses import dataclass
from pathlib import Path

from inputs import Columns
from jobs import Job
from measure import BenchmarkError, Command


def format_duckdb_type(column_type: "str | Columns | list[Columns]") -> str:
    if isinstance(column_type, str):
        return column_type
    if isinstance(column_type, list):
        return format_duckdb_type(column_type[0]) + "[]"
    return "STRUCT(" + ", ".join(f'"{name}" {format_duckdb_type(member)}' for name, member in column_type.items()) + ")"


def format_duckdb_source(job: Job) -> str:
    """Returns the table function that reads `job.input`, with explicit types so that inference is not timed."""
    table = job.input
    path = "/dev/stdin" if job.is_piped else table.pattern
    columns = {name: format_duckdb_type(column_type) for name, column_type in table.columns.items()}
    if table.name.endswith(".parquet"):
        return f"read_parquet('{path}')"
    if table.is_json:
        return f"read_json('{path}', format='newline_delimited', columns={columns})"
    dialect = f"delim='{table.separator}', quote='\"', escape='\"', header={table.has_header}"
    return f"read_csv('{path}', auto_detect=false, {dialect}, columns={columns})"


def read_column_names(output: Path) -> list[str]:
    with open(output, encoding="utf-8") as file:
        return list(json.loads(next(file))) if output.suffix == ".jsonl" else next(csv.reader(file))


@dataclass(frozen=True)
class Peers:
    bin_directory: Path

    def build_duckdb_command(self, job: Job, output: Path) -> Command:
        *setup, query = (job.duckdb or job.sql).replace("{source}", format_duckdb_source(job)).split(";\n")
        output_format = {"jsonl": "json", "parquet": "parquet, COMPRESSION zstd"}.get(job.output, "csv")
        copy = f"COPY ({query}) TO '{output}' (FORMAT {output_format})"
        script = "; ".join(["SET preserve_insertion_order = false", *setup, copy])
        stdin_path = job.input.name if job.is_piped else None
        return Command(
            [str(self.bin_directory / "duckdb"), "-c", script], output, stdin_path, writes_output_itself=True
        )

    def time_polars(self, job: Job, output: Path, runs: int) -> float:
        script = Path(__file__).with_name("polars_peer.py")
        return float(self.run_program("python", str(script), job.name, str(output), str(runs)))

    def run_program(self, program: str, *arguments: str) -> str:
        result = subprocess.run([self.bin_directory / program, *arguments], capture_output=True, text=True, check=False)
        if result.returncode:
            raise BenchmarkError(f"{program}: {result.stderr.strip()}")
        return result.stdout.strip()

    def get_versions(self) -> str:
        polars = self.run_program("python", "-c", "import polars; print(polars.__version__)")
        return f"DuckDB {self.run_program('duckdb', '--version').split()[0].lstrip('v')}, Polars {polars}"

    def compute_checksums(self, job: Job, output: Path) -> dict[str, float]:
        """Returns each measure's count and its sum weighted by key hash. Both are independent of row order."""
        if output.suffix == ".xlsx":
            workbook, output = output, output.with_suffix(".csv")
            self.run_program("python", "-c", f"import polars; polars.read_excel('{workbook}').write_csv('{output}')")
        if job.output == "parquet":
            names = self.run_program("duckdb", "-csv", "-c", f"FROM '{output}' LIMIT 1").splitlines()[0].split(",")
        else:
            names = read_column_names(output)
        keys = [f'"{name}"' for name in names[: job.key_count]]
        if job.has_time_key:
            keys[0] += "::TIMESTAMP"
        checksums = {"rows": "count(*)"}
        for name in set(names[job.key_count :]) - {"grouping_id"}:
            checksums[f"count of {name}"] = f'count("{name}")'
            checksums[f"values of {name}"] = f'fsum("{name}"::DOUBLE * (1 + key_hash % 1009))'
        columns = dict.fromkeys(names, "VARCHAR")
        if job.output == "parquet":
            source = f"read_parquet('{output}')"
        elif job.output == "jsonl":
            source = f"read_json('{output}', format='newline_delimited', columns={columns})"
        else:
            source = f"read_csv('{output}', auto_detect=false, header=true, quote='\"', escape='\"', columns={columns})"
        query = (
            f"SELECT {', '.join(checksums.values())} FROM (SELECT *, hash({', '.join(keys)}) AS key_hash FROM {source})"
        )
        row = self.run_program("duckdb", "-csv", "-noheader", "-nullvalue", "0", "-c", query)
        return dict(zip(checksums, map(float, row.split(",")), strict=True))

    def check_results_match(self, job: Job, reference: Path, others: list[Path]) -> None:
        expected = self.compute_checksums(job, reference)
        for other in others:
            actual = self.compute_checksums(job, other)
            for checksum_name in expected.keys() | actual.keys():
                if not math.isclose(
                    expected.get(checksum_name, math.nan), actual.get(checksum_name, math.nan), rel_tol=1e-10
                ):
                    raise BenchmarkError(f"{other.stem} and {reference.stem} disagree on the {checksum_name}")


def find_or_install_peers(directory: Path) -> Peers:
    if not (directory / "bin/duckdb").exists():
        packages = ["duckdb-cli", "polars", "fastexcel", "xlsxwriter"]
        install = ["micromamba", "create", "-qy", "-p", str(directory), "-c", "conda-forge", *packages]
        try:
            subprocess.run(install, stdout=2, check=True)
        except FileNotFoundError:
            raise SystemExit("The peers need micromamba, or --peers DIR. --no-peers runs without them.") from None
    return Peers(directory / "bin")
