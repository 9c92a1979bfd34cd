"""The benchmark's inputs: how each is generated, and the schema that is passed to the peers."""

import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

# A column's DuckDB type, the members of a JSON object, or in a list those of an array's items.
Columns = Mapping[str, "str | Columns | list[Columns]"]
TEXT, INT, FLOAT, DATE, TIME = "VARCHAR", "INTEGER", "DOUBLE", "DATE", "TIMESTAMPTZ"
TIMESTAMP = "TIMESTAMP"
COMPRESSORS = {".gz": "gzip", ".zst": "zstd -q"}


@dataclass(frozen=True)
class Input:
    name: str
    generator_name: str  # selects a row generator in generate.c
    row_count: int
    columns: Columns = field(default_factory=dict)
    separator: str = ","
    file_count: int = 1  # if greater than 1, `name` is a directory

    @property
    def is_json(self) -> bool:
        return ".jsonl" in self.name

    @property
    def has_header(self) -> bool:
        return ".csv" in self.name

    @property
    def pattern(self) -> str:
        return self.name if self.file_count == 1 else f"{self.name}/*"

    def list_files(self, data_directory: Path) -> list[Path]:
        return sorted(data_directory.glob(self.pattern))

    def project_columns(self, **columns: "str | Columns | list[Columns]") -> "Input":
        """Returns a copy with only `columns`. The peers read JSON fastest if the schema has only the queried fields."""
        return replace(self, columns=columns)

    def generate_files(self, data_directory: Path, generator: Path, scale: float) -> None:
        """Creates the input in `data_directory` by an atomic rename. Does nothing if it already exists."""
        if (data_directory / self.name).exists():
            return
        print(f"generating {self.name}", file=sys.stderr)
        staging = data_directory / "staging"
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(parents=True)
        self.write_files(staging, generator, scale).rename(data_directory / self.name)
        shutil.rmtree(staging, ignore_errors=True)

    def write_files(self, staging: Path, generator: Path, scale: float) -> Path:
        """Writes the input in the empty directory `staging`, and returns its path."""
        row_count = max(round(self.row_count * scale) // self.file_count, min(self.row_count // self.file_count, 100))
        compressor = COMPRESSORS.get(Path(self.name).suffix)
        pipeline = '"$@"' + (f" | {compressor}" if compressor else "")
        for file_index in range(self.file_count):
            with open(staging / f"{file_index:04}-{self.name}", "wb") as file:
                command = [str(generator), self.generator_name, str(row_count), str(file_index + 1)]
                subprocess.run(["bash", "-o", "pipefail", "-c", pipeline, "-", *command], stdout=file, check=True)
        return staging if self.file_count > 1 else staging / f"0000-{self.name}"


@dataclass(frozen=True)
class ParquetInput(Input):
    """A text input, converted by DuckDB with its default settings."""

    source: Input | None = None
    select_list: str = "*"
    codec: str = "snappy"
    partition_by: str = ""  # a column of `select_list`, with one file for each of its values

    @property
    def pattern(self) -> str:
        return f"{self.name}/*/*" if self.partition_by else self.name

    def convert_source(self, data_directory: Path, duckdb: Path) -> None:
        assert self.source
        if not (data_directory / self.name).exists():
            query = f"SELECT {self.select_list} FROM '{self.source.name}'"
            partitioning = f", PARTITION_BY ({self.partition_by})" if self.partition_by else ""
            copy = f"COPY ({query}) TO 'converting' (FORMAT parquet, COMPRESSION {self.codec}{partitioning})"
            subprocess.run([duckdb, "-c", copy], cwd=data_directory, check=True)
            (data_directory / "converting").rename(data_directory / self.name)

    def generate_files(self, data_directory: Path, generator: Path, scale: float) -> None:
        assert self.source
        self.source.generate_files(data_directory, generator, scale)


def convert_to_parquet(source: Input, select_list: str = "*", codec: str = "snappy") -> ParquetInput:
    name = str(Path(source.name).with_suffix(".parquet"))
    return ParquetInput(
        name, source.generator_name, source.row_count, source=source, select_list=select_list, codec=codec
    )


def declare_columns(column_type: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), column_type)


def declare_numbered_columns(column_type: str, prefix: str, count: int) -> dict[str, str]:
    return {f"{prefix}{number}": column_type for number in range(1, count + 1)}


H2O = Input(
    "h2o.csv",
    "h2o",
    10**7,
    declare_columns(TEXT, "id1 id2 id3") | declare_columns(INT, "id4 id5 id6 v1 v2") | {"v3": FLOAT},
)
STATIONS = Input("stations.csv", "stations", 40_000_000, {"station": TEXT, "celsius": FLOAT}, ";")
SALES = Input(
    "sales.csv",
    "sales",
    6_000_000,
    {"order_id": INT, "order_date": DATE}
    | declare_columns(TEXT, "country channel payment sku customer")
    | {"units": INT, "total": FLOAT, "note": TEXT},
)
WIDE = Input("wide.csv", "wide", 500_000, {"store": TEXT} | declare_numbered_columns(INT, "w", 52))
ACCESS = Input(
    "access.log",
    "access",
    3_000_000,
    declare_columns(TEXT, "client ident login stamp zone request")
    | declare_columns(INT, "status bytes")
    | declare_columns(TEXT, "referer agent"),
    " ",
)
EVENTS = Input("events.jsonl", "events", 3_000_000)
ACCESS_GZ = replace(ACCESS, name="access.log.gz", file_count=8)
EVENTS_ZST = replace(EVENTS, name="events.jsonl.zst", file_count=8)
DAILY_LOGS = replace(ACCESS_GZ, name="daily.log.gz", row_count=9_000_000, file_count=30)
SMALL = replace(SALES, name="small.csv", row_count=1000)

H2O_PARQUET = convert_to_parquet(H2O)
EVENTS_PARQUET = convert_to_parquet(EVENTS)
SALES_PARQUET = convert_to_parquet(SALES, "* REPLACE (total::DECIMAL(12, 2) AS total)", "zstd")

SALES_60M = replace(SALES, name="sales-60M.csv", row_count=60_000_000)
H2O_40M = replace(H2O, name="h2o-40M.csv", row_count=40_000_000)
H2O_100M = replace(H2O, name="h2o-100M.csv", row_count=100_000_000)

VISITS = Input(
    "visits.csv",
    "visits",
    1_600_000,
    {"time": TIME}
    | declare_columns(TEXT, "session visitor url city device")
    | {"ms": INT, "price": FLOAT, "units": INT, "discount": FLOAT},
)
ORDERS = replace(SALES, name="orders.csv", row_count=3_000_000)
LEDGER = Input("ledger.csv", "ledger", 6_000_000, {"entry": INT} | declare_columns(TEXT, "posted region amount"))
CRLF = replace(SALES, name="crlf.csv", generator_name="sales-crlf", row_count=2_500_000)
QUOTED = replace(SALES, name="quoted.csv", generator_name="sales-quoted", row_count=2_500_000)
SMALL_FILES = replace(SALES, name="daily.csv", row_count=2_400_000, file_count=4000)
MANY_COLUMNS = Input(
    "200-columns.csv", "many-columns", 250_000, {"team": TEXT} | declare_numbered_columns(INT, "m", 200)
)
FLOATS = Input("floats.csv", "floats", 3_000_000, {"sensor": TEXT} | declare_columns(FLOAT, "x y z"))
SPARSE = Input("sparse.csv", "sparse", 7_000_000, {"site": TEXT} | declare_numbered_columns(FLOAT, "m", 12))
DEEP = Input("deep.jsonl", "deep-events", 900_000)
SHUFFLED = Input("shuffled.jsonl", "shuffled-events", 900_000)
SINGLE_GZ = replace(ACCESS, name="single.log.gz", row_count=1_200_000)

PRODUCTS = Input("products.csv", "products", 20_000, {"sku": TEXT, "brand": TEXT, "cost": FLOAT})
CUSTOMERS = Input("customers.csv", "customers", 1_500_000, declare_columns(TEXT, "customer segment"))
CUSTOMERS_15M = replace(CUSTOMERS, name="customers-15M.csv", row_count=15_000_000)
NETWORKS = Input("networks.csv", "networks", 1_000_000, declare_columns(TEXT, "cidr owner"))

TIMED = Input("timed.log", "timed", 700_000)
LOGFMT = Input("logfmt.log", "logfmt", 1_200_000)
SYSLOG_3164 = Input("syslog-3164.log", "syslog-3164", 1_500_000)
SYSLOG_5424 = Input("syslog-5424.log", "syslog-5424", 1_400_000)
W3C = Input("w3c.log", "w3c", 1_400_000)
ALB = Input("alb.log", "alb", 320_000)
CONTAINER = Input("container.jsonl", "docker", 1_500_000, {"log": TEXT})
ORDER_LISTS = Input("orders.jsonl", "order-lists", 2_000_000, {"items": [{"sku": TEXT, "qty": INT}]})


def make_vendor_log(format_name: str, row_count: int) -> Input:
    return Input(f"{format_name}.log", format_name, row_count)
