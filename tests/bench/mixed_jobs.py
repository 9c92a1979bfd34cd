"""Jobs that cross features, on a taxi company's data: Parquet, joins, windows, units, containers and workbooks."""

import subprocess
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import inputs as i
from inputs import FLOAT, INT, TEXT, TIMESTAMP, Input, ParquetInput
from jobs import CONTAINER_IN_DUCKDB, Job, group_container_log, make_group_job


@dataclass(frozen=True)
class WorkbookInput(ParquetInput):
    """A text input, converted by Polars and XlsxWriter."""

    def convert_source(self, data_directory: Path, duckdb: Path) -> None:
        assert self.source
        if not (data_directory / self.name).exists():
            frame = f"polars.read_csv('{self.source.name}', try_parse_dates=True)"
            script = f"import polars; {frame}.write_excel('converting.xlsx')"
            subprocess.run([duckdb.with_name("python"), "-c", script], cwd=data_directory, check=True)
            (data_directory / "converting.xlsx").rename(data_directory / self.name)


TRIPS = Input("trips.csv", "trips", 4_000_000,
    {"trip": INT, "time": TIMESTAMP, "driver": TEXT, "rider": TEXT, "zone": INT, "payment": TEXT, "km": FLOAT,
        "fare": TEXT, "took": TEXT, "tip": FLOAT, "remark": TEXT})
DRIVERS = Input("drivers.csv", "drivers", 50_000, {"driver": TEXT, "fleet": TEXT, "rating": FLOAT})
ZONES = Input("zones.csv", "zones", 260, {"zone": INT, "borough": TEXT})
FARE, TOOK = "fare[2:]::DOUBLE", "rtrim(took, 's')::INTEGER"
TYPED_COLUMNS = f"* REPLACE (fare[2:]::DECIMAL(9, 2) AS fare, {TOOK} AS took)"
TRIPS_PARQUET = i.convert_to_parquet(TRIPS, TYPED_COLUMNS)
HOURLY_PARQUET = replace(TRIPS_PARQUET, name="hourly.parquet", file_count=720, partition_by="hour",
    select_list=f"{TYPED_COLUMNS}, strftime(time, '%d%H') AS hour")
FEW_TRIPS = replace(TRIPS, name="few-trips.csv", row_count=150_000)
WORKBOOK = WorkbookInput("trips.xlsx", "trips", FEW_TRIPS.row_count, source=FEW_TRIPS)
PODS = replace(i.CONTAINER, name="pods.jsonl.gz", row_count=1_000_000, file_count=20)


def scan_table(pl: Any, table: Input) -> Any:
    return pl.scan_csv(table.name)


def parse_fare(pl: Any) -> Any:
    return pl.col("fare").str.strip_prefix("$").cast(pl.Float64)


def parse_took(pl: Any) -> Any:
    return pl.col("took").str.strip_suffix("s").cast(pl.Int64)


def make_lookup_job(name: str, source: Input, tables: list[tuple[Input, str]], by: str, agg: str, polars: Any) -> Job:
    joins = "".join(f" LEFT JOIN '{table.name}' USING ({key})" for table, key in tables)
    options = [word for table, key in tables for word in ("--join", f"{table.name} using {key}")]
    return Job(name, source, ["group", *options, "--by", by, "--agg", agg],
        f"SELECT {by}, {agg} FROM {{source}}{joins} GROUP BY ALL", by.count(",") + 1, polars=polars,
        joined_inputs=[table for table, _ in tables])


def make_output_job(output: str) -> Job:
    return make_group_job(f"riders-to-{output}", TRIPS, "rider", "count(*) as n, sum(km) as km, max(tip) as tip",
        lambda pl, t: t.group_by("rider").agg(n=pl.len(), km=pl.sum("km"), tip=pl.max("tip")), output=output)


MIXED = [
    make_lookup_job("parquet-lookup", TRIPS_PARQUET, [(DRIVERS, "driver")], "fleet", "sum(fare) as fare",
        lambda pl, t: t.join(scan_table(pl, DRIVERS), "driver", "left").group_by("fleet").agg(pl.sum("fare"))),
    make_lookup_job("parquet-star", TRIPS_PARQUET, [(DRIVERS, "driver"), (ZONES, "zone")], "fleet, borough",
        "avg(km * rating) as score",
        lambda pl, t: t.join(scan_table(pl, DRIVERS), "driver", "left")
            .join(scan_table(pl, ZONES).cast({"zone": pl.Int64}), "zone", "left").group_by("fleet", "borough")
            .agg(score=(pl.col("km") * pl.col("rating")).mean())),
    Job("parquet-semi-join", TRIPS_PARQUET, [],
        "SELECT zone, sum(km) AS km FROM {source}"
        " WHERE driver IN (SELECT driver FROM 'drivers.csv' WHERE rating >= 4.8) GROUP BY ALL", 1,
        joined_inputs=[DRIVERS],
        polars=lambda pl, t: t.join(scan_table(pl, DRIVERS).filter(pl.col("rating") >= 4.8), "driver", "semi")
            .group_by("zone").agg(pl.sum("km"))),
    Job("parquet-idle-time", TRIPS_PARQUET, [],
        "SELECT zone, max(trip - previous) AS gap FROM (SELECT zone, trip,"
        " lag(trip) OVER (PARTITION BY driver ORDER BY trip) AS previous FROM {source}) GROUP BY ALL", 1,
        polars=lambda pl, t: t.select("zone", gap=pl.col("trip").diff().over("driver", order_by="trip"))
            .group_by("zone").agg(pl.max("gap"))),
    make_group_job("parquet-hourly-p95", TRIPS_PARQUET, "date_trunc('hour', time) as hour",
        "quantile_cont(took, 0.95) as p95",
        lambda pl, t: t.group_by(hour=pl.col("time").dt.truncate("1h")).agg(p95=pl.quantile("took", 0.95, "linear")),
        has_time_key=True),
    make_group_job("small-parquet", HOURLY_PARQUET, "payment", "count(*) as n, avg(tip) as tip",
        lambda pl, t: t.group_by("payment").agg(n=pl.len(), tip=pl.mean("tip"))),
    make_group_job("small-parquet-riders", HOURLY_PARQUET, "zone", "count(distinct rider) as riders",
        lambda pl, t: t.filter(pl.col("payment") == "cash").group_by("zone").agg(riders=pl.n_unique("rider")),
        where="payment = 'cash'"),
    Job("last-trips", TRIPS, [],
        "SELECT trip, km FROM {source} QUALIFY row_number() OVER (PARTITION BY rider ORDER BY trip DESC) = 1", 1,
        polars=lambda pl, t: t.group_by("rider").agg(pl.max("trip"), pl.col("km").get(pl.col("trip").arg_max()))
            .drop("rider"),
        duckdb="SELECT max(trip) AS trip, arg_max(km, trip) AS km FROM {source} GROUP BY rider"),
    Job("moving-average", TRIPS, [],
        "SELECT trip, avg(km) OVER (PARTITION BY driver ORDER BY trip ROWS 9 PRECEDING) AS km FROM {source}", 1,
        polars=lambda pl, t: t.select("trip",
            pl.col("km").rolling_mean(10, min_samples=1).over("driver", order_by="trip"))),
    Job("zone-running-total", TRIPS, [],
        "SELECT zone, driver, sum(sum(km)) OVER (PARTITION BY zone ORDER BY driver) AS km FROM {source}"
        " WHERE payment = 'cash' GROUP BY zone, driver", 2,
        polars=lambda pl, t: t.filter(pl.col("payment") == "cash").group_by("zone", "driver").agg(pl.sum("km"))
            .with_columns(pl.col("km").cum_sum().over("zone", order_by="driver"))),
    make_group_job("fares-by-day", TRIPS, "date_trunc('day', time) as day; payment", "sum(fare) as fare",
        lambda pl, t: t.group_by(pl.col("time").dt.truncate("1d").alias("day"), "payment").agg(parse_fare(pl).sum()),
        duckdb=f"SELECT date_trunc('day', time) AS day, payment, sum({FARE}) AS fare FROM {{source}} GROUP BY ALL",
        has_time_key=True),
    make_group_job("slow-trips", TRIPS, "zone", "avg(fare / took) as rate, median(took) as took",
        lambda pl, t: t.with_columns(parse_fare(pl), parse_took(pl)).filter(pl.col("took") > 600).group_by("zone")
            .agg(rate=(pl.col("fare") / pl.col("took")).mean(), took=pl.median("took")),
        where="took > 600",
        duckdb=f"SELECT zone, avg({FARE} / {TOOK}) AS rate, median({TOOK}) AS took FROM {{source}}"
            f" WHERE {TOOK} > 600 GROUP BY ALL"),
    make_lookup_job("lookup-by-weekday", TRIPS, [(ZONES, "zone")], "borough, isodow(time) as weekday",
        "count(distinct driver) as drivers",
        lambda pl, t: t.join(scan_table(pl, ZONES), "zone", "left")
            .group_by("borough", weekday=pl.col("time").dt.weekday()).agg(drivers=pl.n_unique("driver"))),
    make_group_job("pods-gz", PODS, "service", "count(*) as n, avg(http.ms) as ms", group_container_log,
        duckdb=CONTAINER_IN_DUCKDB),
    make_group_job("pods-gz-errors", PODS, "log->>'host' as host", "count(*) as n",
        lambda pl, t: t.filter(pl.col("log").str.contains('"level":"error"', literal=True))
            .group_by(host=pl.col("log").str.json_path_match("$.host")).agg(n=pl.len()),
        where="contains(log, '\"level\":\"error\"')"),
    make_group_job("workbook-in", WORKBOOK, "zone; payment", "sum(km) as km, count(*) as n",
        lambda pl, t: t.group_by("zone", "payment").agg(pl.sum("km"), n=pl.len())),
    replace(make_output_job("xlsx"), input=FEW_TRIPS),
    *(make_output_job(output) for output in ("csv", "jsonl", "parquet")),
]
