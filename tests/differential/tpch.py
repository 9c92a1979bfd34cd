"""Small tables in the shape of TPC-H, and its 16 queries that have no correlated subquery."""

import csv
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from pathlib import Path
from random import Random

REGIONS = ["AMERICA", "ASIA", "EUROPE"]
NATIONS = {"BRAZIL": 0, "CANADA": 0, "INDIA": 1, "JAPAN": 1, "FRANCE": 2, "GERMANY": 2}
TYPES = ["ECONOMY ANODIZED STEEL", "PROMO BRUSHED TIN", "MEDIUM POLISHED BRASS", "SMALL PLATED COPPER"]
CONTAINERS = ["SM BOX", "MED BAG", "LG CASE", "JUMBO JAR"]
PART_COUNT, SUPPLIER_COUNT, CUSTOMER_COUNT, ORDER_COUNT = 200, 30, 150, 1500
TABLES = ["region", "nation", "part", "supplier", "partsupp", "customer", "orders", "lineitem"]


def write_table(directory: Path, name: str, prefix: str, columns: str, rows: Iterable[Sequence[object]]) -> None:
    with (directory / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(f"{prefix}_{column}" for column in columns.split())
        writer.writerows(rows)


def write_tables(rng: Random, directory: Path) -> None:
    def draw_amount(limit: int) -> str:
        return f"{rng.randrange(100 * limit) / 100:.2f}"

    def find_supplier(part: int, index: int) -> int:
        return (part + 7 * index) % SUPPLIER_COUNT

    write_table(directory, "region", "r", "regionkey name", enumerate(REGIONS))
    write_table(directory, "nation", "n", "nationkey name regionkey", ((i, *n) for i, n in enumerate(NATIONS.items())))
    write_table(
        directory,
        "part",
        "p",
        "partkey name brand type size container",
        (
            (
                i,
                rng.choice(["pale green", "dark red"]),
                f"Brand#{rng.choice([12, 23, 34, 45])}",
                rng.choice(TYPES),
                rng.randint(1, 20),
                rng.choice(CONTAINERS),
            )
            for i in range(PART_COUNT)
        ),
    )
    write_table(
        directory,
        "supplier",
        "s",
        "suppkey name address nationkey phone comment",
        (
            (
                i,
                f"Supplier#{i:09}",
                f"Quay {i}",
                i % len(NATIONS),
                f"tel-{i}",
                rng.choice(["fine", "fine", "Customer filed Complaints"]),
            )
            for i in range(SUPPLIER_COUNT)
        ),
    )
    write_table(
        directory,
        "partsupp",
        "ps",
        "partkey suppkey availqty supplycost",
        (
            (i, find_supplier(i, j), rng.randint(1, 9999), draw_amount(1000))
            for i in range(PART_COUNT)
            for j in range(4)
        ),
    )
    write_table(
        directory,
        "customer",
        "c",
        "custkey name address nationkey phone acctbal mktsegment comment",
        (
            (
                i,
                f"Customer#{i:09}",
                f"Lane {i}",
                rng.randrange(len(NATIONS)),
                f"tel-{i}",
                draw_amount(9999),
                rng.choice(["BUILDING", "MACHINERY"]),
                "none given",
            )
            for i in range(CUSTOMER_COUNT)
        ),
    )
    dates = [date(1993, 1, 1) + timedelta(rng.randrange(2100)) for _ in range(ORDER_COUNT)]
    write_table(
        directory,
        "orders",
        "o",
        "orderkey custkey totalprice orderdate orderpriority shippriority comment",
        (
            (
                i,
                rng.randrange(CUSTOMER_COUNT - 20),
                draw_amount(400000),
                day,
                rng.choice(["1-URGENT", "2-HIGH", "5-LOW"]),
                0,
                rng.choice(["usual", "special packing requests"]),
            )
            for i, day in enumerate(dates)
        ),
    )
    items = [(i, day, rng.randrange(PART_COUNT)) for i, day in enumerate(dates) for _ in range(rng.randint(1, 10))]
    write_table(
        directory,
        "lineitem",
        "l",
        "orderkey partkey suppkey quantity extendedprice discount tax returnflag"
        " linestatus shipdate commitdate receiptdate shipinstruct shipmode",
        (
            (
                i,
                part,
                find_supplier(part, rng.randrange(4)),
                rng.randint(1, 50),
                draw_amount(90000),
                f"0.{rng.randint(0, 10):02}",
                f"0.0{rng.randint(0, 8)}",
                rng.choice("RAN"),
                rng.choice("OF"),
                *(day + timedelta(rng.randint(1, 120)) for _ in range(3)),
                rng.choice(["DELIVER IN PERSON", "NONE"]),
                rng.choice(["AIR", "MAIL", "SHIP"]),
            )
            for i, day, part in items
        ),
    )


def read_queries() -> list[str]:
    """Returns the queries of tpch.sql, each after a WITH clause that names the tables."""
    ctes = ", ".join(f"{table} AS (FROM '{table}.csv')" for table in TABLES)
    statements = Path(__file__).with_suffix(".sql").read_text(encoding="utf-8").split(";\n")[:-1]
    return [f"WITH {ctes} {statement}" for statement in statements]
