"""Runs a job in Polars: polars_peer.py JOB OUTPUT RUNS. Prints the median seconds on its faster engine."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import polars as pl

import inputs
from jobs import JOBS_BY_NAME, Job
from mixed_jobs import MIXED

TYPES = {
    inputs.TEXT: pl.String,
    inputs.INT: pl.Int64,
    inputs.FLOAT: pl.Float64,
    inputs.DATE: pl.Date,
    inputs.TIMESTAMP: pl.Datetime("us"),
    inputs.TIME: pl.Datetime("us", "UTC"),
}


def build_type(column_type: "str | inputs.Columns | list[inputs.Columns]") -> Any:
    if isinstance(column_type, list):
        return pl.List(build_type(column_type[0]))
    return TYPES[column_type] if isinstance(column_type, str) else pl.Struct(build_schema(column_type))


def build_schema(columns: inputs.Columns) -> dict[str, Any]:
    return {name: build_type(column_type) for name, column_type in columns.items()}


def scan_input(job: Job) -> Any:
    table = job.input
    source = subprocess.check_output(["cat", table.name]) if job.is_piped else table.pattern
    if table.name.endswith(".parquet"):
        return pl.scan_parquet(source)
    if table.name.endswith(".xlsx"):
        return pl.read_excel(source).lazy()
    if table.is_json:
        return pl.scan_ndjson(source, schema=build_schema(table.columns))
    return pl.scan_csv(
        source, schema=build_schema(table.columns), separator=table.separator, has_header=table.has_header
    )


def time_job(job: Job, engine: Any, output: Path) -> float:
    assert job.polars
    output.unlink(missing_ok=True)
    suffix = {"jsonl": "ndjson", "xlsx": "excel"}.get(job.output, job.output)
    start = time.perf_counter()
    query = job.polars(pl, scan_input(job))
    if engine == "streaming" and not job.postprocess and suffix != "excel":
        getattr(query, f"sink_{suffix}")(output, engine=engine)
    else:
        frame = query.collect(engine=engine)
        getattr(job.postprocess(pl, frame) if job.postprocess else frame, f"write_{suffix}")(output)
    return time.perf_counter() - start


def main() -> None:
    jobs = JOBS_BY_NAME | {job.name: job for job in MIXED}
    job, output, runs = jobs[sys.argv[1]], Path(sys.argv[2]), int(sys.argv[3])
    assert isinstance(job, Job)
    first_seconds, engine = min((time_job(job, engine, output), engine) for engine in ("in-memory", "streaming"))
    print(statistics.median([first_seconds, *(time_job(job, engine, output) for _ in range(runs - 1))]), flush=True)
    os._exit(0)  # freeing its frames takes seconds


if __name__ == "__main__":
    main()
