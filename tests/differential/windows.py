"""Random window calls. sumac breaks ties by input order or by key, so DuckDB gets those terms where they matter."""

from random import Random

from grammar import expand_template

# Each template's result depends only on the set of rows in the frame, or on the peer groups.
FRAME_AGGREGATES = {
    "int": [
        "count(*)",
        "count(<text!>)",
        "count(DISTINCT <text!>)",
        "sum(<int>)",
        "sum(DISTINCT <int!>)",
        "<minmax>(<int>)",
        "{count_if(;count(nullif(}<bool>{);, false))}",
    ],
    "exact": ["sum(<exact>)", "<minmax>(<exact>)", "quantile_disc(<exact!>, <fraction>)"],
    "real": [
        "avg(<exact>)",
        "avg(DISTINCT <int!>)",
        "median(<exact!>{;::DOUBLE})",
        "quantile_cont(<exact!>{;::DOUBLE}, <fraction>)",
        "var_samp(<exact!>)",
        "covar_pop(<exact!>, <int!>)",
    ],
    "text": ["<minmax>(<text>)"],
    "time": ["<minmax>(<time>)"],
    "bool": ["bool_and(<bool>)", "bool_or(<bool>)"],
}
PEER_FUNCTIONS = {"rank()": "int", "dense_rank()": "int", "percent_rank()": "real", "cume_dist()": "real"}
POSITION_FUNCTIONS = ["lag(<K>)", "lead(<K>, <digit>)", "lag(<K>, <digit>, <K>)", "lead(<K>, 1500)"]
FRAME_FUNCTIONS = [
    "first_value(<K>)",
    "last_value(<K>)",
    "nth_value(<K>, <digit>)",
    "first_value(<K> IGNORE NULLS)",
    "last_value(<K> IGNORE NULLS)",
]


def generate_frame(rng: Random, unit: str, offsets: list[str]) -> str:
    preceding = [f"{offset} PRECEDING" for offset in offsets]
    following = [f"{offset} FOLLOWING" for offset in offsets]
    bounds = [["UNBOUNDED PRECEDING"], preceding, ["CURRENT ROW"], following, ["UNBOUNDED FOLLOWING"]]
    start = rng.choice([index for index in range(4) if bounds[index]])
    end = rng.choice([index for index in range(max(start, 1), 5) if bounds[index]])
    return f" {unit} BETWEEN {rng.choice(bounds[start])} AND {rng.choice(bounds[end])}"


def generate_partition_by(rng: Random) -> str:
    keys = rng.sample(["tree", "small", "phrase", "id % 2", "month(seen)"], rng.choice([0, 0, 1, 1, 2]))
    return f"PARTITION BY {', '.join(keys)} " if keys else ""


def generate_order_terms(rng: Random) -> str:
    values = rng.sample(["small", "price", "word", "seen", "tree", "large // 100"], rng.randint(1, 2))
    return ", ".join(f"{value}<direction>" for value in values)


def generate_any_frame(rng: Random) -> str:
    """Returns an ORDER BY with a frame. No RANGE offset is 0, because DuckDB 1.5 omits peers from 0 FOLLOWING."""
    return rng.choice(
        [
            "",
            f"ORDER BY {generate_order_terms(rng)}",
            f"ORDER BY {generate_order_terms(rng)}" + generate_frame(rng, "RANGE", []),
            "ORDER BY <exact!><direction>" + generate_frame(rng, "RANGE", ["1", "2", "100"]),
            "ORDER BY seen<direction>" + generate_frame(rng, "RANGE", ["INTERVAL 9 HOUR", "INTERVAL 700 HOUR"]),
            generate_rows_frame(rng),
            generate_rows_frame(rng),
        ]
    )


def generate_rows_frame(rng: Random) -> str:
    order = rng.choice(["{;ORDER BY id}", f"ORDER BY {generate_order_terms(rng)}{{;, id}}"])
    return order + generate_frame(rng, "ROWS", ["0", "1", "3", "40", "1100"])


def generate_row_window(rng: Random) -> tuple[str, str]:
    """Returns a window call over the rows of the table, and its kind."""
    kind = rng.choice(["int", "exact", "text", "time"])
    total_order = f"ORDER BY {generate_order_terms(rng)}{{;, id}}"
    family = rng.choices(["aggregate", "peer", "number", "position", "frame"], [8, 2, 1, 2, 2])[0]
    if family == "aggregate":
        kind = rng.choices(list(FRAME_AGGREGATES), [len(calls) for calls in FRAME_AGGREGATES.values()])[0]
        call = rng.choice(FRAME_AGGREGATES[kind]) + " FILTER (WHERE <bool>)" * (rng.random() < 0.2)
        order = generate_any_frame(rng)
    elif family == "peer":
        call, kind = rng.choice(list(PEER_FUNCTIONS.items()))
        order = f"ORDER BY {generate_order_terms(rng)}"
    elif family == "number":
        call, kind, order = rng.choice(["row_number()", "ntile(<digit>)"]), "int", total_order
    elif family == "position":
        call, order = rng.choice(POSITION_FUNCTIONS), total_order
    else:
        call, order = rng.choice(FRAME_FUNCTIONS), generate_rows_frame(rng)
    # One column serves as the value and the default, because DuckDB rounds a default to the value's type.
    column = expand_template(rng, f"<{kind}!>", 0) if "<K>" in call else ""
    template = f"{call.replace('<K>', column)} OVER ({generate_partition_by(rng)}{order})"
    return expand_template(rng, template, 1), kind


def generate_rank_condition(rng: Random) -> str:
    function, tie = rng.choice([("row_number", "{;, id}"), ("rank", ""), ("dense_rank", "")])
    over = f"{generate_partition_by(rng)}ORDER BY {generate_order_terms(rng)}{tie}"
    return expand_template(rng, f"{function}() OVER ({over}) {rng.choice(['<=', '<=', '<', '=', '>'])} <digit>", 0)


def generate_group_window(rng: Random) -> tuple[str, str]:
    """Returns a window call over the groups by tree and small, and its kind."""
    partition = rng.choice(["", "PARTITION BY tree ", "PARTITION BY count(*) % 2 "])
    total_order = "ORDER BY sum(price)<direction>{;, tree, small}"
    template, kind = rng.choice(
        [
            (f"sum(price) / nullif(sum(sum(price)) OVER ({partition}), 0)", "real"),
            (f"rank() OVER ({partition}ORDER BY count(*)<direction>)", "int"),
            (f"row_number() OVER ({partition}{total_order})", "int"),
            (f"sum(large) - lag(sum(large)) OVER ({partition}{total_order})", "int"),
            (f"<minmax>(max(word)) OVER ({partition}{total_order}{generate_frame(rng, 'ROWS', ['1', '2'])})", "text"),
            (f"sum(count(*)) OVER ({partition}ORDER BY small{generate_frame(rng, 'RANGE', ['1', '3'])})", "int"),
        ]
    )
    return expand_template(rng, template, 0), kind
