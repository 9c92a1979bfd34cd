"""Random queries. Each has a deterministic row order."""

from dataclasses import dataclass, field
from random import Random

from grammar import AGGREGATES, EXPRESSIONS, expand_template, generate_aggregate, generate_expression
from tables import TREE_NAMES
from windows import generate_group_window, generate_rank_condition, generate_row_window

TABLE = "t.csv"
SOURCE = f"{{'{TABLE}';t}}"
SPILL_BYTES = 26_000_000


@dataclass
class Query:
    sql: str
    kinds: list[str]  # value kinds of the leading columns
    repeated_kinds: list[str] = field(default_factory=list)  # cycled over a pivot's remaining columns
    must_spill: bool = False  # it runs with little memory, and fails unless it spills


def add_aliases(items: list[str], prefix: str) -> list[str]:
    return [f"{item} AS {prefix}{index}" for index, item in enumerate(items)]


def expand_optionally(rng: Random, probability: float, template: str) -> str:
    return expand_template(rng, template, 2) if rng.random() < probability else ""


def generate_source(rng: Random) -> str:
    if rng.random() < 0.1:
        return expand_template(rng, f"(SELECT * FROM {SOURCE} WHERE <bool>)", 2)
    return SOURCE


def generate_order_by(rng: Random, names: list[str]) -> str:
    terms = ", ".join(expand_template(rng, f"{name}<direction>", 0) for name in names)
    return f" ORDER BY {terms}" + expand_optionally(
        rng, 0.2, " LIMIT <digit>0" + expand_optionally(rng, 0.5, " OFFSET <digit>")
    )


def generate_keys(rng: Random, max_count: int) -> dict[str, str]:
    """Maps each key expression to its kind. Decimals are excluded: sumac treats 1.5 and 1.50 as distinct keys."""
    kinds = rng.choices(["text", "int", "time", "date", "bool"], [5, 4, 1, 1, 1], k=rng.randint(1, max_count))
    return {generate_expression(rng, kind, 1): kind for kind in kinds}


def generate_group_by(rng: Random, keys: list[str]) -> str:
    key_list = ", ".join(keys)
    subsets = [", ".join(rng.sample(keys, rng.randint(0, len(keys) - 1))) for _ in range(2)]
    sets = ", ".join(f"({subset})" for subset in dict.fromkeys([key_list, *subsets]))
    mixed = f"{keys[0]}, ROLLUP ({', '.join(keys[1:])})" if len(keys) > 1 else key_list
    return rng.choice(
        [key_list, key_list, key_list, f"ROLLUP ({key_list})", f"CUBE ({key_list})", f"GROUPING SETS ({sets})", mixed]
    )


def generate_measures(rng: Random, max_count: int, allow_filter: bool = True) -> tuple[list[str], list[str]]:
    weights = [len(templates) for templates in AGGREGATES.values()]
    kinds = rng.choices(list(AGGREGATES), weights, k=rng.randint(1, max_count))
    return [generate_aggregate(rng, kind, allow_filter) for kind in kinds], kinds


def generate_ungrouped_query(rng: Random) -> Query:
    measures, kinds = generate_measures(rng, 8)
    measures.append(f"{generate_aggregate(rng, 'exact')} / {generate_aggregate(rng, 'int')}")
    where = expand_optionally(rng, 0.5, " WHERE <bool>")
    return Query(f"SELECT {', '.join(add_aliases(measures, 'm'))} FROM {generate_source(rng)}{where}", [*kinds, "real"])


def generate_grouped_query(rng: Random) -> Query:
    keys = generate_keys(rng, 3)
    measures, kinds = generate_measures(rng, 5)
    columns = [*add_aliases(list(keys), "k"), f"GROUPING({', '.join(keys)}) AS level", *add_aliases(measures, "m")]
    order = ["m0"] * (kinds[0] in ("int", "text", "time") and rng.random() < 0.3)
    order += [f"k{index}" for index in range(len(keys))] + ["level"]
    sql = f"SELECT {', '.join(columns)} FROM {generate_source(rng)}" + expand_optionally(rng, 0.4, " WHERE <bool>")
    sql += f" GROUP BY {generate_group_by(rng, list(keys))}"
    sql += expand_optionally(rng, 0.2, " HAVING " + generate_aggregate(rng, "int") + " <compare> <amount>")
    return Query(sql + generate_order_by(rng, order), [*keys.values(), "int", *kinds])


def generate_nested_query(rng: Random) -> Query:
    inner = expand_template(rng, f"SELECT <text> AS a, <int> AS b, sum(<exact>) AS s FROM {SOURCE} GROUP BY ALL", 2)
    sql = f"SELECT a, count(*) AS n, max(s) AS top, sum(s * b) AS weighted FROM ({inner}) GROUP BY a"
    return Query(sql + generate_order_by(rng, ["a"]), ["text", "int", "exact", "exact"])


def generate_typed_stage_query(rng: Random) -> Query:
    """Passes keys and measures of every kind through two stages, and filters them in between."""
    keys = generate_keys(rng, 3)
    measures, measure_kinds = generate_measures(rng, 3)
    key_names = [f"k{index}" for index in range(len(keys))]
    columns = ", ".join([*add_aliases(list(keys), "k"), *add_aliases(measures, "m"), "count(*) AS n"])
    inner = f"SELECT {columns} FROM {generate_source(rng)} GROUP BY {', '.join(keys)}"
    middle = f"SELECT * FROM ({inner}) WHERE n > {rng.randint(0, 2)}" + generate_order_by(rng, key_names)
    sql = f"SELECT * FROM ({middle}) WHERE k0 IS NOT NULL OR n % 2 = 0"
    return Query(sql + generate_order_by(rng, key_names), [*keys.values(), *measure_kinds, "int"])


def generate_projection_query(rng: Random) -> Query:
    """The sort key adds 0, so that 1.5 and 1.50 compare equal."""
    kinds = rng.choices(list(EXPRESSIONS), k=rng.randint(1, 6))
    columns = ", ".join(add_aliases([generate_expression(rng, kind, 3) for kind in kinds], "c"))
    clauses = expand_optionally(rng, 0.5, " WHERE <bool>") + expand_optionally(
        rng, 0.2, " ORDER BY <exact> + 0<direction>, id"
    )
    return Query(f"SELECT {columns} FROM {generate_source(rng)}{clauses}", kinds)


def generate_distinct_query(rng: Random) -> Query:
    keys = generate_keys(rng, 3)
    sql = f"SELECT DISTINCT {', '.join(add_aliases(list(keys), 'k'))} FROM {generate_source(rng)}"
    return Query(sql + generate_order_by(rng, [f"k{index}" for index in range(len(keys))]), list(keys.values()))


def generate_pivot_query(rng: Random) -> Query:
    """Only sumac creates a pivot column for NULL, so either IN or WHERE excludes NULL."""
    keys = rng.sample(["phrase", "small"], rng.randint(1, 2))
    measures, kinds = generate_measures(rng, 2, allow_filter=False)
    if rng.random() < 0.5:
        in_clause = f"tree IN ({', '.join(repr(tree) for tree in rng.sample(TREE_NAMES, 3))})"
        pivot_clause = f"{SOURCE} ON {in_clause}"
    else:
        pivot_clause = f"(SELECT * FROM {SOURCE} WHERE tree IS NOT NULL) ON tree"
    sql = f"PIVOT {pivot_clause} USING {', '.join(add_aliases(measures, 'm'))} GROUP BY {', '.join(keys)}"
    return Query(sql + generate_order_by(rng, keys), ["text"] * len(keys), kinds)


def generate_unpivot_query(rng: Random) -> Query:
    columns = ", ".join(rng.sample(["small", "large", "price", "ratio"], rng.randint(1, 4)))
    unpivot_clause = f"UNPIVOT {SOURCE} ON {columns} INTO NAME metric VALUE amount"
    sql = f"SELECT tree, metric, count(*) AS n, sum(amount) AS s, min(amount) AS low FROM ({unpivot_clause})"
    sql += expand_optionally(rng, 0.4, " WHERE amount <compare> <amount>") + " GROUP BY ALL"
    return Query(sql + generate_order_by(rng, ["tree", "metric"]), ["text", "text", "int", "exact", "exact"])


def generate_row_window_query(rng: Random) -> Query:
    calls, kinds = zip(*(generate_row_window(rng) for _ in range(rng.randint(1, 4))), strict=True)
    sql = f"SELECT id, {', '.join(add_aliases(list(calls), 'w'))} FROM {generate_source(rng)}"
    sql += f" QUALIFY {generate_rank_condition(rng)}" * (rng.random() < 0.15)
    return Query(sql + "{; ORDER BY id}", ["int", *kinds])


def generate_top_rows_query(rng: Random) -> Query:
    sql = f"SELECT id, word, price FROM {generate_source(rng)} QUALIFY {generate_rank_condition(rng)}"
    return Query(sql + "{; ORDER BY id}", ["int", "text", "exact"])


def generate_group_window_query(rng: Random) -> Query:
    calls, kinds = zip(*(generate_group_window(rng) for _ in range(rng.randint(1, 3))), strict=True)
    sql = f"SELECT tree, small, {', '.join(add_aliases(list(calls), 'w'))} FROM {generate_source(rng)}"
    sql += " GROUP BY tree, small" + expand_optionally(rng, 0.3, " HAVING count(*) <compare> <digit>")
    return Query(sql + generate_order_by(rng, ["tree", "small"]), ["text", "int", *kinds])


GENERATOR_WEIGHTS = {
    generate_row_window_query: 6,
    generate_top_rows_query: 1,
    generate_group_window_query: 2,
    generate_grouped_query: 10,
    generate_projection_query: 5,
    generate_ungrouped_query: 3,
    generate_pivot_query: 3,
    generate_distinct_query: 1,
    generate_nested_query: 1,
    generate_typed_stage_query: 3,
    generate_unpivot_query: 1,
}


def generate_query(rng: Random) -> Query:
    return rng.choices(list(GENERATOR_WEIGHTS), list(GENERATOR_WEIGHTS.values()))[0](rng)


def generate_window_query(rng: Random, row_count: int) -> Query:
    """Some queries on a large table get one more window, over long cells, so that all their windows spill."""
    generators = [generate_row_window_query, generate_top_rows_query, generate_group_window_query]
    generator = rng.choices(generators, [GENERATOR_WEIGHTS[generator] for generator in generators])[0]
    query = generator(rng)
    is_filtered = "(SELECT * " in query.sql or " QUALIFY " in query.sql
    if row_count < 4000 or generator != generate_row_window_query or is_filtered or rng.random() < 0.5:
        return query
    long_cell = f"lpad(id::VARCHAR, {SPILL_BYTES // row_count}, 'x')"
    sql = query.sql.replace("SELECT id,", f"SELECT id, length(lag({long_cell}) OVER (ORDER BY id)) AS n,", 1)
    return Query(sql, ["int", *query.kinds], must_spill=True)
