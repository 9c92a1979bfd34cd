"""The table of jobs. A job is written once, and its subcommand, SQL and DuckDB forms are derived from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import inputs as i
from inputs import FLOAT, INT, TEXT, Input

# Maps (polars module, frame) to a frame. The module is a parameter because only the peers' Python can import it.
PolarsTransform = Callable[[Any, Any], Any]


@dataclass(frozen=True)
class Job:
    name: str
    input: Input
    subcommand: Sequence[str]  # empty if the job can only be expressed in SQL
    sql: str  # contains the placeholder {source}; empty if only the subcommand can express the job
    key_count: int  # number of leading columns that identify a row
    target: float = 2
    polars: PolarsTransform | None = None  # if None, the job is not run in Polars
    postprocess: PolarsTransform | None = None  # Polars' eager steps, if it needs any
    duckdb: str | None = None  # a faster equivalent of `sql`; ";\n" separates statements
    options: Sequence[str] = ()  # for both the subcommand and the SQL form
    output: str = "csv"
    joined_inputs: Sequence[Input] = ()  # the queries name these files themselves
    is_piped: bool = False
    has_time_key: bool = False  # the first column is a time, which each engine formats differently


def make_group_job(
    name: str, source: Input, by: str, agg: str, polars: PolarsTransform | None, where: str = "", **job_fields: Any
) -> Job:
    """Returns a group-by job. The keys in `by` are separated by "; "."""
    keys = by.split("; ")
    by = ", ".join(keys)
    subcommand = ["group", "--by", by, "--agg", agg, *(["--where", where] if where else [])]
    sql = f"SELECT {by}, {agg} FROM {{source}}{f' WHERE {where}' if where else ''} GROUP BY ALL"
    return Job(name, source, subcommand, sql, len(keys), polars=polars, **job_fields)


CUBE_KEYS = ["country", "channel", "payment", "units"]
IDS = ["id1", "id2", "id3", "id4", "id5", "id6"]
CUBE, ALL_IDS = ", ".join(CUBE_KEYS), ", ".join(IDS)
REVENUE = "sum(total) as revenue"


def compute_cube(pl: Any, base_grouping: Any) -> Any:
    sums = [pl.sum("revenue"), pl.sum("n")]
    sets = [keys for size in range(1, 5) for keys in combinations(CUBE_KEYS, size)]
    levels = [base_grouping.lazy().group_by(keys).agg(sums) for keys in sets] + [base_grouping.lazy().select(sums)]
    return pl.concat(levels, how="diagonal").select(base_grouping.columns).collect()


def extract_path(pl: Any) -> Any:
    return pl.col("request").str.splitn(" ", 3).struct[1].str.splitn("?", 2).struct[0].alias("path")


def make_revenue_job(name: str, source: Input, **job_fields: Any) -> Job:
    return make_group_job(name, source, "country", f"{REVENUE}, count(*) as n",
        lambda pl, t: t.group_by("country").agg(revenue=pl.sum("total"), n=pl.len()), **job_fields)


def make_hourly_hits_job(name: str, source: Input) -> Job:
    return make_group_job(name, source, "date_trunc('hour', time) as hour; status", "count(*) as hits",
        lambda pl, t: t.group_by(pl.col("stamp").str.slice(1, 14).alias("hour"), "status").agg(hits=pl.len())
            .with_columns((pl.col("hour") + ":00").str.to_datetime("%d/%b/%Y:%H:%M")),
        duckdb="SELECT strptime(hour, '%d/%b/%Y:%H') AS hour, status, hits FROM"
            " (SELECT stamp[2:15] AS hour, status, count(*) AS hits FROM {source} GROUP BY ALL)",
        has_time_key=True)


def make_latency_job(name: str, source: Input, **job_fields: Any) -> Job:
    return make_group_job(name, source.project_columns(service=TEXT, http={"status": INT, "ms": FLOAT}),
        "service; http.status as status", "count(*) as n, avg(http.ms) as ms",
        lambda pl, t: t.unnest("http").group_by("service", "status").agg(n=pl.len(), ms=pl.mean("ms")), **job_fields)


def group_by_all_ids(pl: Any, t: Any) -> Any:
    return t.group_by(IDS).agg(v3=pl.sum("v3"), n=pl.len())


FEW_GROUPS = make_group_job("few-groups", i.H2O, "id1", "sum(v1) as v1",
    lambda pl, t: t.group_by("id1").agg(pl.sum("v1")), target=4)
MEDIUM_GROUPS = make_group_job("100k-groups", i.H2O, "id3", "sum(v1) as v1, avg(v3) as v3",
    lambda pl, t: t.group_by("id3").agg(pl.sum("v1"), pl.mean("v3")), target=4)
MANY_GROUPS = make_group_job("10M-groups", i.H2O, "; ".join(IDS), "sum(v3) as v3, count(*) as n", group_by_all_ids,
    options=["--no-sort"])
SORTED_GROUPS = replace(MANY_GROUPS, name="10M-sorted", options=[], duckdb=f"{MANY_GROUPS.sql} ORDER BY {ALL_IDS}",
    polars=lambda pl, t: group_by_all_ids(pl, t).sort(IDS))

MAIN = [
    FEW_GROUPS,
    MEDIUM_GROUPS,
    make_group_job("stations", i.STATIONS, "station", "min(celsius) as low, avg(celsius) as mean, max(celsius) as high",
        lambda pl, t: t.group_by("station").agg(low=pl.min("celsius"), mean=pl.mean("celsius"), high=pl.max("celsius")),
        target=4),
    make_group_job("median", i.H2O, "id4; id5", "median(v3) as middle, stddev(v3) as spread",
        lambda pl, t: t.group_by("id4", "id5").agg(middle=pl.median("v3"), spread=pl.std("v3")), target=3),
    make_group_job("distinct", i.SALES, "country", f"{REVENUE}, count(distinct customer) as customers",
        lambda pl, t: t.group_by("country").agg(revenue=pl.sum("total"), customers=pl.n_unique("customer")),
        target=3),
    Job("cube", i.SALES, ["group", "--by", CUBE, "--agg", f"{REVENUE}, count(*) as n", "--cube"],
        f"SELECT {CUBE}, {REVENUE}, count(*) AS n FROM {{source}} GROUP BY CUBE ({CUBE})", key_count=4, target=4,
        polars=lambda pl, t: t.group_by(CUBE_KEYS).agg(revenue=pl.sum("total"), n=pl.len()), postprocess=compute_cube),
    Job("pivot", i.SALES, ["pivot", "--on", "country", "--by", "sku", "--values", "total", "--agg", "sum"],
        "PIVOT {source} ON country USING sum(total) GROUP BY sku", key_count=1, target=4,
        polars=lambda pl, t: t.group_by("sku", "country").agg(pl.sum("total")),
        postprocess=lambda pl, t: t.pivot("country", index="sku", values="total"),
        duckdb="CREATE TEMP TABLE sums AS SELECT sku, country, sum(total) AS total FROM {source} GROUP BY ALL;\n"
            "PIVOT sums ON country USING first(total) GROUP BY sku"),
    Job("unpivot", i.WIDE, ["unpivot", "--keep", "store"],
        "UNPIVOT {source} ON COLUMNS(* EXCLUDE (store)) INTO NAME metric_name VALUE metric_value",
        key_count=2, target=3,
        polars=lambda pl, t: t.unpivot(index="store", variable_name="metric_name", value_name="metric_value")),
    MANY_GROUPS,
    make_group_job("access-log", i.ACCESS, "path", "count(*) as hits, sum(bytes) as sent",
        lambda pl, t: t.filter(pl.col("status") < 400).group_by(extract_path(pl))
            .agg(hits=pl.len(), sent=pl.sum("bytes")),
        where="status < 400", target=4,
        duckdb="SELECT split_part(split_part(request, ' ', 2), '?', 1) AS path, count(*) AS hits, sum(bytes) AS sent"
            " FROM {source} WHERE status < 400 GROUP BY ALL"),
    make_latency_job("jsonl", i.EVENTS, target=3),
    make_hourly_hits_job("access-gz", i.ACCESS_GZ),
    make_group_job("jsonl-zst", i.EVENTS_ZST.project_columns(service=TEXT, level=TEXT, http={"ms": FLOAT}),
        "service", "quantile_cont(http.ms, 0.99) as p99",
        lambda pl, t: t.filter(pl.col("level") != "debug").unnest("http").group_by("service")
            .agg(p99=pl.quantile("ms", 0.99, "linear")),
        where="level <> 'debug'"),
    # Times whole processes, so Polars is excluded: importing it takes longer than DuckDB's run.
    replace(make_revenue_job("small", i.SMALL, target=3), polars=None),
]

TEN_MEASURES = (
    "count(*) as n, sum(ms) as a, avg(ms) as b, max(ms) as c, sum(price) as d, min(price) as e, max(price) as f,"
    " sum(units) as g, avg(discount) as h, stddev(price) as s"
)
SPEED = "case when ms < 50 then 'fast' when ms < 500 then 'fair' else 'slow' end"
CAMPAIGN = "utm_campaign=(c[0-9]+)"

VARIETY = [
    make_group_job("skewed-keys", i.VISITS, "visitor", "count(*) as n, sum(price) as price",
        lambda pl, t: t.group_by("visitor").agg(n=pl.len(), price=pl.sum("price"))),
    make_group_job("sorted-keys", i.VISITS, "session", "count(*) as n, max(ms) as ms",
        lambda pl, t: t.group_by("session").agg(n=pl.len(), ms=pl.max("ms"))),
    make_group_job("long-keys", i.VISITS, "url", "avg(ms) as ms", lambda pl, t: t.group_by("url").agg(pl.mean("ms"))),
    make_group_job("several-keys", i.ORDERS, "order_date; country; channel; payment", REVENUE,
        lambda pl, t: t.group_by("order_date", "country", "channel", "payment").agg(revenue=pl.sum("total"))),
    make_group_job("non-ascii", i.VISITS, "city", "sum(price) as price",
        lambda pl, t: t.group_by("city").agg(pl.sum("price"))),
    make_revenue_job("crlf", i.CRLF),
    make_revenue_job("quoted", i.QUOTED),
    make_group_job("200-columns", i.MANY_COLUMNS, "team", "sum(m7) as m7, avg(m120) as m120, max(m199) as m199",
        lambda pl, t: t.group_by("team").agg(pl.sum("m7"), pl.mean("m120"), pl.max("m199"))),
    make_group_job("17-digits", i.FLOATS, "sensor", "avg(x) as x, sum(y) as y, sum(z) as z",
        lambda pl, t: t.group_by("sensor").agg(pl.mean("x"), pl.sum("y"), pl.sum("z"))),
    make_group_job("many-nulls", i.SPARSE, "site", "count(m1) as m1, avg(m5) as m5, max(m11) as m11",
        lambda pl, t: t.group_by("site").agg(pl.count("m1"), pl.mean("m5"), pl.max("m11"))),
    make_group_job("ten-measures", i.VISITS, "city", TEN_MEASURES,
        lambda pl, t: t.group_by("city").agg(
            n=pl.len(), a=pl.sum("ms"), b=pl.mean("ms"), c=pl.max("ms"), d=pl.sum("price"), e=pl.min("price"),
            f=pl.max("price"), g=pl.sum("units"), h=pl.mean("discount"), s=pl.std("price"))),
    make_group_job("zone-buckets", i.VISITS, "date(time) as day; device", "count(*) as n",
        lambda pl, t: t.group_by(pl.col("time").dt.convert_time_zone("Europe/Berlin").dt.date().alias("day"), "device")
            .agg(n=pl.len()),
        options=["--tz", "Europe/Berlin"],
        duckdb="SET TimeZone = 'Europe/Berlin';\n"
            "SELECT time::DATE AS day, device, count(*) AS n FROM {source} GROUP BY ALL"),
    Job("top-20", i.ORDERS,
        ["group", "--by", "customer", "--agg", REVENUE, "--order-by", "revenue desc", "--limit", "20"],
        f"SELECT customer, {REVENUE} FROM {{source}} GROUP BY ALL ORDER BY revenue DESC LIMIT 20", key_count=1,
        polars=lambda pl, t: t.group_by("customer").agg(revenue=pl.sum("total")).top_k(20, by="revenue")),
    Job("top-rows", i.ORDERS, [],
        "SELECT order_id, sku, customer, total FROM {source} ORDER BY total DESC, order_id LIMIT 20", key_count=3,
        polars=lambda pl, t: t.select("order_id", "sku", "customer", "total")
            .sort("total", "order_id", descending=[True, False]).head(20)),
    Job("latest-rows", i.VISITS, [], "SELECT time, url, ms FROM {source} ORDER BY time DESC, url LIMIT 20", key_count=2,
        polars=lambda pl, t: t.select("time", "url", "ms").sort("time", "url", descending=[True, False]).head(20),
        has_time_key=True),
    make_group_job("deep-json",
        i.DEEP.project_columns(resource={"cloud": {"cluster": {"pod": {"labels": {"app": TEXT}}}}},
            span={"request": {"upstream": {"timing": {"ms": FLOAT}}}}),
        "resource.cloud.cluster.pod.labels.app as app", "avg(span.request.upstream.timing.ms) as ms",
        lambda pl, t: t.select(
            pl.col("resource").struct[0].struct[0].struct[0].struct[0].struct["app"],
            pl.col("span").struct[0].struct[0].struct[0].struct["ms"]).group_by("app").agg(pl.mean("ms"))),
    make_latency_job("shuffled-json", i.SHUFFLED),
    make_revenue_job("small-files", i.SMALL_FILES),
    make_revenue_job("stdin", i.ORDERS, is_piped=True),
    make_hourly_hits_job("single-gz", i.SINGLE_GZ),
    make_group_job("jsonl-out", i.ORDERS, "customer", f"{REVENUE}, count(*) as n",
        lambda pl, t: t.group_by("customer").agg(revenue=pl.sum("total"), n=pl.len()), output="jsonl"),
    make_group_job("dates", i.ORDERS, "year(order_date) as y; month(order_date) as m", REVENUE,
        lambda pl, t: t.filter(pl.col("order_date") >= pl.date(2024, 6, 1))
            .group_by(y=pl.col("order_date").dt.year(), m=pl.col("order_date").dt.month()).agg(revenue=pl.sum("total")),
        where="order_date >= '2024-06-01'"),
    make_group_job("like", i.VISITS, "device", "count(*) as n",
        lambda pl, t: t.filter(pl.col("url").str.contains("/collections/gift/", literal=True))
            .group_by("device").agg(n=pl.len()),
        where="url like '%/collections/gift/%'"),
    make_group_job("arithmetic", i.VISITS, "device",
        "sum(price * units * (1 - discount)) as net, avg(price / units) as each",
        lambda pl, t: t.group_by("device").agg(
            net=(pl.col("price") * pl.col("units") * (1 - pl.col("discount"))).sum(),
            each=(pl.col("price") / pl.col("units")).mean())),
    make_group_job("case", i.VISITS, f"{SPEED} as speed",
        "sum(case when device = 'phone' then price else 0 end) as phone",
        lambda pl, t: t.group_by(
            speed=pl.when(pl.col("ms") < 50).then(pl.lit("fast")).when(pl.col("ms") < 500).then(pl.lit("fair"))
                .otherwise(pl.lit("slow")))
            .agg(phone=pl.when(pl.col("device") == "phone").then("price").otherwise(0).sum())),
    make_group_job("regexp", i.VISITS, f"regexp_extract(url, '{CAMPAIGN}', 1) as campaign", "count(*) as n",
        lambda pl, t: t.group_by(campaign=pl.col("url").str.extract(CAMPAIGN)).agg(n=pl.len())),
]

# Queries on which sumac's speedup is smallest.
def join_products(pl: Any, t: Any) -> Any:
    return t.join(pl.scan_csv(i.PRODUCTS.name), on="sku")


def join_customers(pl: Any, t: Any) -> Any:
    return t.join(pl.scan_csv(i.CUSTOMERS.name), on="customer", how="left")


def compute_margin(pl: Any) -> Any:
    return (pl.col("total") - pl.col("units") * pl.col("cost")).sum().alias("margin")


MARGIN = "sum(total - units * cost) AS margin"
PRODUCTS_JOIN, CUSTOMERS_JOIN = "JOIN 'products.csv' USING (sku)", "LEFT JOIN 'customers.csv' USING (customer)"
PREFIX_LENGTHS = range(24, 15, -1)


def parse_address_sql(column: str) -> str:
    return " + ".join(f"split_part({column}, '.', {part})::BIGINT * {256 ** (4 - part)}" for part in (1, 2, 3))


def parse_address(pl: Any, column: str) -> Any:
    parts = pl.col(column).str.splitn(".", 4)
    return sum(parts.struct[part].cast(pl.Int64) * 256 ** (3 - part) for part in range(3))


def look_up_prefixes(pl: Any, t: Any) -> Any:
    length = pl.col("cidr").str.slice(-2).cast(pl.Int64)
    networks = pl.scan_csv(i.NETWORKS.name).select("owner", length=length, address=parse_address(pl, "cidr")).cache()
    t = t.select(address=parse_address(pl, "client"))
    for bits in PREFIX_LENGTHS:
        key = (pl.col("address") // 2 ** (32 - bits)).alias(f"key{bits}")
        owners = networks.filter(pl.col("length") == bits).select(key, pl.col("owner").alias(f"owner{bits}"))
        t = t.with_columns(key).join(owners, on=f"key{bits}", how="left")
    return t.group_by(owner=pl.coalesce(f"owner{bits}" for bits in PREFIX_LENGTHS)).agg(count=pl.len())


# The peers have no prefix join, so they get one equi-join for each prefix length.
PREFIX_JOINS_SQL = (
    f"CREATE TABLE n AS SELECT owner, right(cidr, 2)::INT AS bits, {parse_address_sql('cidr')} AS address"
    f" FROM 'networks.csv';\nSELECT coalesce({', '.join(f'n{bits}.owner' for bits in PREFIX_LENGTHS)}) AS owner,"
    f" count(*) AS count FROM (SELECT {parse_address_sql('client')} AS address FROM {{source}}) a"
    + "".join(f" LEFT JOIN (FROM n WHERE bits = {bits}) n{bits}"
        f" ON a.address >> {32 - bits} = n{bits}.address >> {32 - bits}" for bits in PREFIX_LENGTHS) + " GROUP BY ALL")
PREFIX_LOOKUP = Job("join-prefix", i.ACCESS,
    ["group", "--join", "networks.csv on remote_addr <<= cidr", "--by", "owner"],
    "", key_count=1, joined_inputs=[i.NETWORKS], duckdb=PREFIX_JOINS_SQL, polars=look_up_prefixes)
JOINS = [
    Job("join-small", i.SALES, [], f"SELECT brand, {MARGIN} FROM {{source}} {PRODUCTS_JOIN} GROUP BY ALL", key_count=1,
        target=3, joined_inputs=[i.PRODUCTS],
        polars=lambda pl, t: join_products(pl, t).group_by("brand").agg(compute_margin(pl))),
    Job("join-large", i.SALES, [], f"SELECT segment, {REVENUE} FROM {{source}} {CUSTOMERS_JOIN} GROUP BY ALL",
        key_count=1, target=3, joined_inputs=[i.CUSTOMERS],
        polars=lambda pl, t: join_customers(pl, t).group_by("segment").agg(revenue=pl.sum("total"))),
    Job("join-star", i.SALES, [],
        f"SELECT brand, segment, {MARGIN} FROM {{source}} {PRODUCTS_JOIN} {CUSTOMERS_JOIN} GROUP BY ALL", key_count=2,
        joined_inputs=[i.PRODUCTS, i.CUSTOMERS],
        polars=lambda pl, t: join_customers(pl, join_products(pl, t)).group_by("brand", "segment")
            .agg(compute_margin(pl))),
    Job("join-full", i.SALES, [],
        f"SELECT segment, {REVENUE} FROM {{source}} FULL JOIN 'customers.csv' USING (customer) GROUP BY ALL",
        key_count=1, joined_inputs=[i.CUSTOMERS],
        polars=lambda pl, t: t.join(pl.scan_csv(i.CUSTOMERS.name), on="customer", how="full").group_by("segment")
            .agg(revenue=pl.sum("total"))),
    PREFIX_LOOKUP,
]

STAGES = [
    Job("two-stage", i.H2O, [],
        "SELECT id4, count(*) AS n, max(s) AS top FROM (SELECT id3, id4, sum(v1) AS s FROM {source} GROUP BY ALL)"
        " GROUP BY id4", key_count=1, target=3,
        polars=lambda pl, t: t.group_by("id3", "id4").agg(s=pl.sum("v1")).group_by("id4")
            .agg(n=pl.len(), top=pl.max("s"))),
    make_group_job("ledger", i.LEDGER, "region; strftime(posted, '%Y-%m') as month", "sum(amount) as total",
        lambda pl, t: t.group_by("region", month=pl.col("posted").str.to_date("%m/%d/%Y").dt.truncate("1mo"))
            .agg(total=pl.col("amount").str.strip_prefix("$").str.replace(",", "", literal=True).cast(pl.Float64).sum())
            .with_columns(pl.col("month").dt.strftime("%Y-%m")),
        duckdb="SELECT region, strftime(month, '%Y-%m') AS month, total FROM (SELECT region,"
            " date_trunc('month', strptime(posted, '%m/%d/%Y')) AS month,"
            " sum(replace(amount[2:], ',', '')::DOUBLE) AS total FROM {source} GROUP BY ALL)", target=3),
    Job("10M-subquery", i.H2O, [],
        f"SELECT id1, count(*) AS n, max(v3) AS top FROM ({MANY_GROUPS.sql}) GROUP BY id1", key_count=1,
        polars=lambda pl, t: group_by_all_ids(pl, t).group_by("id1").agg(n=pl.len(), top=pl.max("v3"))),
    Job("whole-rows", i.SALES, [], "SELECT * FROM {source} ORDER BY total DESC, order_id", key_count=1,
        polars=lambda pl, t: t.sort("total", "order_id", descending=[True, False])),
]

# Reports over 30 daily logs, which are timed with --cache.
CACHE = [
    make_group_job("nightly-counts", i.DAILY_LOGS, "status", "count(*) as hits, sum(bytes) as sent",
        lambda pl, t: t.group_by("status").agg(hits=pl.len(), sent=pl.sum("bytes"))),
    make_group_job("nightly-p99", i.DAILY_LOGS, "status", "quantile_cont(bytes, 0.99) as p99",
        lambda pl, t: t.group_by("status").agg(p99=pl.quantile("bytes", 0.99, "linear"))),
    make_group_job("nightly-distinct", i.DAILY_LOGS, "status", "count(distinct remote_addr) as clients",
        lambda pl, t: t.group_by("status").agg(clients=pl.n_unique("client")),
        duckdb="SELECT status, count(DISTINCT client) AS clients FROM {source} GROUP BY ALL"),
]

TOP_TWO = "row_number() OVER (PARTITION BY id6 ORDER BY v3 DESC)"
WINDOWS = [
    Job("top-per-group", i.H2O, [], f"SELECT id6, v3 FROM {{source}} QUALIFY {TOP_TWO} <= 2", key_count=2, target=3,
        polars=lambda pl, t: t.group_by("id6").agg(pl.col("v3").top_k(2)).explode("v3"),
        duckdb="SELECT id6, unnest(max(v3, 2)) AS v3 FROM {source} GROUP BY id6"),
    Job("window-share", i.SALES, [],
        f"SELECT country, sku, {REVENUE}, sum(total) / sum(sum(total)) OVER (PARTITION BY country) AS share,"
        " rank() OVER (PARTITION BY country ORDER BY sum(units) DESC) AS rank FROM {source} GROUP BY country, sku",
        key_count=2, target=3,
        polars=lambda pl, t: t.group_by("country", "sku").agg(revenue=pl.sum("total"), units=pl.sum("units"))
            .select("country", "sku", "revenue", share=pl.col("revenue") / pl.sum("revenue").over("country"),
                rank=pl.col("units").rank("min", descending=True).over("country"))),
    Job("running-rows", i.SALES, [],
        "SELECT order_id, sum(units) OVER (PARTITION BY sku ORDER BY order_id) AS so_far FROM {source}", key_count=1,
        polars=lambda pl, t: t.select("order_id", so_far=pl.col("units").cum_sum().over("sku", order_by="order_id"))),
    Job("sliding-rows", i.SALES, [],
        "SELECT order_id, max(total) OVER (ORDER BY order_id ROWS 999 PRECEDING) AS peak FROM {source}", key_count=1,
        polars=lambda pl, t: t.sort("order_id")
            .select("order_id", peak=pl.col("total").rolling_max(1000, min_samples=1))),
    Job("rank-rows", i.SALES, [],
        "SELECT order_id, rank() OVER (PARTITION BY country ORDER BY total DESC) AS rank FROM {source}", key_count=1,
        polars=lambda pl, t: t.select("order_id", rank=pl.col("total").rank("min", descending=True).over("country"))),
    Job("share-rows", i.SALES, [],
        "SELECT order_id, total / sum(total) OVER (PARTITION BY sku) AS share FROM {source}", key_count=1,
        polars=lambda pl, t: t.select("order_id", share=pl.col("total") / pl.sum("total").over("sku"))),
    Job("lag-rows", i.SALES, [],
        "SELECT order_id, lag(total) OVER (PARTITION BY customer ORDER BY order_date, order_id) AS previous"
        " FROM {source}", key_count=1,
        polars=lambda pl, t: t.select("order_id",
            previous=pl.col("total").shift().over("customer", order_by=["order_date", "order_id"]))),
]

# The ten group-by questions of db-benchmark, compared with DuckDB.
DB_BENCHMARK = [
    make_group_job("h2o-q1", i.H2O, "id1", "sum(v1) as v1", None),
    make_group_job("h2o-q2", i.H2O, "id1; id2", "sum(v1) as v1", None),
    make_group_job("h2o-q3", i.H2O, "id3", "sum(v1) as v1, avg(v3) as v3", None),
    make_group_job("h2o-q4", i.H2O, "id4", "avg(v1) as v1, avg(v2) as v2, avg(v3) as v3", None),
    make_group_job("h2o-q5", i.H2O, "id6", "sum(v1) as v1, sum(v2) as v2, sum(v3) as v3", None),
    make_group_job("h2o-q6", i.H2O, "id4; id5", "quantile_cont(v3, 0.5) as median_v3, stddev(v3) as sd_v3", None),
    make_group_job("h2o-q7", i.H2O, "id3", "max(v1) - min(v2) as range_v1_v2", None),
    Job("h2o-q8", i.H2O, [],
        f"SELECT id6, largest2_v3 FROM (SELECT id6, v3 AS largest2_v3, {TOP_TWO} AS order_v3 FROM {{source}}"
        " WHERE v3 IS NOT NULL) sub_query WHERE order_v3 <= 2", key_count=2),
    make_group_job("h2o-q9", i.H2O, "id2; id4", "pow(corr(v1, v2), 2) as r2", None),
    replace(MANY_GROUPS, name="h2o-q10", polars=None),
]

WEAK = [
    Job("count-only", i.VISITS, ["group"], "SELECT count(*) AS count FROM {source}", key_count=1,
        polars=lambda pl, t: t.select(count=pl.len())),
    Job("sorted-rows", i.VISITS, [], "SELECT session, price FROM {source} ORDER BY price", key_count=1,
        polars=lambda pl, t: t.select("session", "price").sort("price")),
    replace(make_group_job("text-extremes", i.VISITS, "device", "min(url) as url, max(city) as city",
        lambda pl, t: t.group_by("device").agg(pl.min("url"), pl.max("city"))), key_count=3),
    make_group_job("logarithms", i.VISITS, "device", "avg(ln(ms)) as a, sum(sqrt(price)) as b",
        lambda pl, t: t.group_by("device").agg(a=pl.col("ms").log().mean(), b=pl.col("price").sqrt().sum())),
    make_group_job("float-products", i.FLOATS, "sensor", "sum(x * y) as a, avg(x / z) as b",
        lambda pl, t: t.group_by("sensor")
            .agg(a=(pl.col("x") * pl.col("y")).sum(), b=(pl.col("x") / pl.col("z")).mean())),
    make_group_job("many-spreads", i.VISITS, "visitor", "stddev(price) as spread",
        lambda pl, t: t.group_by("visitor").agg(spread=pl.std("price"))),
]

NGINX = (
    '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer"'
    ' "$http_user_agent" rt=$request_time'
)
REGEX = r'^\S+ \S+ \S+ \[[^]]*\] "[^"]*" (?<status>\d+) (?<bytes>\d+)'

FORMATS = [
    make_group_job("log-format", i.TIMED, "status", "avg(request_time)", None, options=["--log-format", NGINX]),
    make_group_job("regex", i.TIMED, "status", "sum(bytes)", None, options=["--regex", REGEX]),
    make_group_job("logfmt", i.LOGFMT, "service; status", "avg(ms)", None),
    make_group_job("syslog-3164", i.SYSLOG_3164, "host; app", "count(*)", None),
    make_group_job("syslog-5424", i.SYSLOG_5424, "app; severity", "count(*)", None),
    make_group_job("w3c", i.W3C, '"sc-status"', 'sum("sc-bytes")', None),
    make_group_job("alb", i.ALB, "elb_status_code", "avg(target_processing_time)", None),
    *(
        make_group_job(name, i.make_vendor_log(name, row_count), by, agg, None)
        for name, row_count, by, agg in [
            ("cri", 800_000, "service", "avg(http.ms)"),
            ("haproxy", 1_200_000, "backend_name; status", "avg(Ta)"),
            ("s3", 500_000, "status", "sum(bytes)"),
            ("vpc", 2_000_000, "dstport; action", "sum(bytes)"),
            ("nlb", 800_000, "vhost", "sum(bytes)"),
            ("envoy", 800_000, "vhost; status", "avg(duration)"),
            ("ingress-nginx", 800_000, "proxy_upstream_name; status", "avg(request_time)"),
            ("nginx-error", 800_000, "level; server", "count(*)"),
            ("pgcsv", 800_000, "user_name; error_severity", "count(*)"),
        ]
    ),
]


def group_container_log(pl: Any, t: Any) -> Any:
    event = pl.Struct({"service": pl.String, "http": pl.Struct({"ms": pl.Float64})})
    return (t.select(pl.col("log").str.json_decode(event)).unnest("log").unnest("http").group_by("service")
        .agg(n=pl.len(), ms=pl.mean("ms")))


CONTAINER_IN_DUCKDB = (
    "SELECT fields[1] AS service, count(*) AS n, avg(fields[2]::DOUBLE) AS ms FROM"
    " (SELECT json_extract_string(log, ['$.service', '$.http.ms']) AS fields FROM {source}) GROUP BY ALL"
)
NESTED = [
    make_group_job("container", i.CONTAINER, "service", "count(*) as n, avg(http.ms) as ms", group_container_log,
        duckdb=CONTAINER_IN_DUCKDB, target=3),
    make_group_job("container-arrow", i.CONTAINER, "log->>'service' as service",
        "count(*) as n, avg(log->>'$.http.ms') as ms", group_container_log, duckdb=CONTAINER_IN_DUCKDB, target=3),
    Job("unnest", i.ORDER_LISTS,
        ["group", "--unnest", "items", "--by", "items.sku as sku", "--agg", "sum(items.qty) as qty"],
        "SELECT item.sku AS sku, sum(item.qty) AS qty FROM (SELECT unnest(items) AS item FROM {source}) GROUP BY ALL",
        key_count=1, target=3,
        polars=lambda pl, t: t.explode("items").unnest("items").group_by("sku").agg(pl.sum("qty"))),
]


@dataclass(frozen=True)
class Comparison:
    """Compares two sumac jobs. If `baseline` and `job` read the same input, their outputs must be identical."""

    name: str
    baseline: Job
    job: Job
    slowdown: float | None = None  # maximum ratio of time per row to the baseline's
    memory_mib: int | None = None  # memory budget; resident memory may exceed it by 10%
    is_over_tcp: bool = False
    is_single_run: bool = False  # timed once


def add_options(job: Job, *options: str) -> Job:
    return replace(job, options=[*job.options, *options])


def make_128m_comparison(name: str, job: Job, slowdown: float | None = None) -> Comparison:
    return Comparison(name, job, add_options(job, "--memory", "128M"), slowdown, memory_mib=128, is_single_run=True)


SCALE: list[Job | Comparison] = [
    SORTED_GROUPS,
    make_128m_comparison("10M-in-128M", SORTED_GROUPS, slowdown=3),
    make_128m_comparison("median-in-128M", make_group_job("40M-median", i.H2O_40M, "id1", "median(v3)", None)),
    make_128m_comparison("distinct-in-128M",
        make_group_job("40M-distinct", i.H2O_40M, "id1", "count(distinct v3)", None)),
    Comparison("10x-few-groups", FEW_GROUPS, replace(FEW_GROUPS, input=i.H2O_100M), slowdown=1.5),
    Comparison("100M-groups-in-2G", MANY_GROUPS, add_options(replace(MANY_GROUPS, input=i.H2O_100M), "--memory", "2G"),
        slowdown=1.5, memory_mib=2048, is_single_run=True),
    Comparison("two-workers", add_options(FEW_GROUPS, "--workers", "1"), add_options(FEW_GROUPS, "--workers", "2"),
        slowdown=1 / 1.8),
    Comparison("tcp", FEW_GROUPS, FEW_GROUPS, slowdown=1.2, is_over_tcp=True),
]


def multiply_sales_and_customers(job: Job) -> Job:
    joined_inputs = [i.CUSTOMERS_15M if table == i.CUSTOMERS else table for table in job.joined_inputs]
    sql = job.sql.replace(i.CUSTOMERS.name, i.CUSTOMERS_15M.name)
    return replace(job, input=i.SALES_60M, sql=sql, joined_inputs=joined_inputs)


# Joins and windows on ten times the rows.
RELATIONAL_SCALE = [
    Comparison(f"10x-{job.name}", job, multiply_sales_and_customers(job), slowdown=1.5, is_single_run=True)
    for job in (*JOINS, *WINDOWS) if job.input == i.SALES
] + [Comparison("10x-top-per-group", WINDOWS[0], replace(WINDOWS[0], input=i.H2O_100M), slowdown=1.5,
    is_single_run=True)]

# Jobs that measure the coordinator's CPU time and network traffic with remote workers.
COORDINATOR = [
    replace(FEW_GROUPS, name="few-partitions"),
    replace(add_options(FEW_GROUPS, "--partition-size", "100K"), name="many-partitions"),
    replace(MEDIUM_GROUPS, name="many-partials"),
    replace(MANY_GROUPS, name="top-of-10M", options=["--order-by", "v3 desc", "--limit", "20"]),
    make_group_job("exact-distinct", i.H2O, "id1", "count(distinct v3) as n", None),
    replace(MANY_GROUPS, name="many-results"),
    replace(SORTED_GROUPS, name="many-sorted"),
    replace(FEW_GROUPS, name="streamed", is_piped=True),
]

PARQUET = [
    replace(FEW_GROUPS, name="parquet-few", input=i.H2O_PARQUET, target=2),
    replace(MEDIUM_GROUPS, name="parquet-100k", input=i.H2O_PARQUET, target=2),
    make_group_job("parquet-distinct", i.SALES_PARQUET, "country", f"{REVENUE}, count(distinct customer) as n",
        lambda pl, t: t.group_by("country").agg(revenue=pl.sum("total"), n=pl.n_unique("customer"))),
    make_latency_job("parquet-nested", i.EVENTS_PARQUET),
    make_group_job("parquet-filter", i.H2O_PARQUET, "id2", "sum(v2) as v2, avg(v3) as v3",
        lambda pl, t: t.filter(pl.col("id1") == "id042", pl.col("v1") > 2).group_by("id2")
            .agg(pl.sum("v2"), pl.mean("v3")), where="id1 = 'id042' AND v1 > 2"),
    Job("parquet-write", i.H2O_PARQUET, [], "FROM {source}", 3, polars=lambda _, t: t, output="parquet"),
]

JOB_GROUPS: dict[str, Sequence[Job | Comparison]] = {
    "main": MAIN, "scale": SCALE, "variety": VARIETY, "weak": WEAK, "stages": STAGES,
    "relational-scale": RELATIONAL_SCALE,
    "windows": WINDOWS, "db-benchmark": DB_BENCHMARK, "joins": JOINS, "cache": CACHE,
    "formats": FORMATS, "nested": NESTED, "parquet": PARQUET, "coordinator": COORDINATOR
}
JOBS_BY_NAME = {entry.name: entry for entries in JOB_GROUPS.values() for entry in entries}
