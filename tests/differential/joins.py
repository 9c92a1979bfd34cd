"""Random joins, unions and subqueries over three tables with NULLs, repeated keys and a wide column.

A query is a pair of texts: DuckDB's has an ORDER BY that spells out the row order that sumac promises without one.
"""

import csv
from pathlib import Path
from random import Random

TABLES = ["a", "b", "c"]
COLUMN_TYPES = {"id": "BIGINT", "k": "DECIMAL(9, 1)", "w": "VARCHAR", "d": "DATE", "v": "BIGINT", "pad": "VARCHAR"}
JOIN_KINDS = ["JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"]
WORDS = ["ash", "Ash", "elm", "a,b", "Øre", "x" * 17, "x" * 16 + "y"]

QueryPair = tuple[str, str]


def write_table(rng: Random, path: Path, is_large: bool) -> None:
    """A large table exceeds a worker's share of --memory 64M, and so may the rows of its most frequent key."""
    row_count = 300 if is_large else rng.choice([1, 4, 12, 40])
    null_probability, key_count = rng.choice([0, 0.1, 0.3]), rng.choice([3, 12, 40])
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(COLUMN_TYPES)
        for row in range(row_count):
            key = f"{rng.randrange(key_count)}{rng.choice(['', '', '.0'])}"
            cells = [key, rng.choice(WORDS), f"2025-03-{rng.randint(1, 9):02}", str(rng.randint(-3, 9))]
            cells = ["" if row and rng.random() < null_probability else cell for cell in cells]
            writer.writerow([row, *cells, "p" * rng.randint(1, 16000 if is_large else 9)])


def write_tables(rng: Random, directory: Path) -> None:
    large_table = rng.choice([*TABLES, None, None, None])
    for table in TABLES:
        write_table(rng, directory / f"{table}.csv", table == large_table)


def generate_filter(rng: Random, tables: list[str]) -> str:
    left, right, other = rng.choice(tables), rng.choice(tables), rng.choice(TABLES)
    subquery_filter = rng.choice(["", "", f" WHERE v > {rng.randint(-4, 9)}", " WHERE k IS NOT NULL AND w IS NOT NULL"])
    column = rng.choice("kwd")
    membership = f"{left}.{column} {rng.choice(['IN', 'NOT IN'])} (SELECT {column} FROM {{{other}}}{subquery_filter})"
    return rng.choice(
        [
            f"{left}.v > {rng.randint(-3, 6)}",
            f"{left}.v <= {right}.v + 1",
            f"{left}.k IS {rng.choice(['NULL', 'NOT NULL'])}",
            f"coalesce({left}.v, 0) % 2 = 0",
            f"({left}.w = 'ash' OR {right}.v < 4)",
            f"{left}.v >= (SELECT {rng.choice(['avg', 'min'])}(v) FROM {{{other}}}{subquery_filter})",
            f"{left}.d < (SELECT max(d) FROM {{{other}}})",
            f"{rng.choice(['', 'NOT '])}EXISTS (FROM {{{other}}} WHERE v > {rng.randint(5, 9)})",
            membership,
            membership,
            f"({membership} OR {right}.v = 1)",
        ]
    )


def generate_equality(rng: Random, left: str, right: str) -> str:
    column = rng.choice("kkwd")
    return rng.choice(
        [
            f"{left}.{column} = {right}.{column}",
            f"{right}.{column} = {left}.{column}",
            f"{left}.k = {right}.k AND {left}.w = {right}.w",
            f"{left}.v + 1 = {right}.k",
            f"({left}.k = {right}.k AND {left}.v > 2 OR {left}.k = {right}.k AND {right}.v < 1)",
        ]
    )


def generate_condition(rng: Random, earlier: list[str], table: str) -> str:
    left = rng.choice(earlier)
    if rng.random() < 0.08:
        return f"{left}.v < {table}.v - 4"
    further = ["", "", "", f" AND {left}.v < {table}.v", f" AND {table}.v > 1", f" AND {left}.w <> 'elm'"]
    return generate_equality(rng, left, table) + rng.choice(further)


def generate_table(rng: Random, alias: str, table: str) -> str:
    return f"(FROM {{{table}}} WHERE id % 5 <> 3) {alias}" if rng.random() < 0.15 else f"{{{table}}} {alias}"


def generate_from(rng: Random) -> tuple[str, list[str]]:
    """Returns a FROM clause with its WHERE, and the aliases of its tables."""
    aliases = ["x", "y", "z"][: rng.choice([1, 2, 2, 2, 3, 3])]
    tables = [generate_table(rng, alias, table) for alias, table in zip(aliases, rng.sample(TABLES, 3), strict=False)]
    filters = [generate_filter(rng, aliases) for _ in range(rng.choice([0, 0, 1, 1, 2]))]
    if rng.random() < 0.25:
        clause = ", ".join(tables)
        filters += [generate_equality(rng, alias, aliases[-1]) for alias in aliases[:-1]]
    else:
        clause = tables[0]
        for index in range(1, len(tables)):
            condition = generate_condition(rng, aliases[:index], aliases[index])
            is_cross = len(tables) == 2 and rng.random() < 0.1
            kind = "CROSS JOIN" if is_cross else rng.choice(JOIN_KINDS)
            clause += f" {kind} {tables[index]}" + f" ON {condition}" * (not is_cross)
    return f"FROM {clause}" + (f" WHERE {' AND '.join(filters)}" if filters else ""), aliases


def generate_row_query(rng: Random) -> QueryPair:
    clause, aliases = generate_from(rng)
    columns = [f"{alias}.{column} AS {alias}{column}" for alias in aliases for column in ("id", rng.choice("kwdv"))]
    sql = f"SELECT {', '.join(columns)}, length({rng.choice(aliases)}.pad) AS n {clause}"
    return sql, f"{sql} ORDER BY {', '.join(f'{alias}id' for alias in aliases)}"


def generate_grouped_query(rng: Random) -> QueryPair:
    clause, aliases = generate_from(rng)
    measures = [f"count({alias}.id) AS n{alias}, sum({alias}.v * length({alias}.pad)) AS s{alias}" for alias in aliases]
    having = f" HAVING count(*) NOT IN (SELECT id FROM {{{rng.choice(TABLES)}}} WHERE id < 3)" * (rng.random() < 0.1)
    key = f"{rng.choice(aliases)}.{rng.choice('wdv')}"
    sql = f"SELECT {key} AS g, count(*) AS n, {', '.join(measures)} {clause} GROUP BY 1{having} ORDER BY 1"
    return sql, sql


def generate_using_query(rng: Random) -> QueryPair:
    tables, keys = rng.sample(TABLES, rng.choice([2, 3])), rng.sample(["k", "w", "d"], rng.randint(1, 2))
    kind, key_list = rng.choice(JOIN_KINDS), ", ".join(keys)
    clause = f" {kind} ".join(
        f"{{{table}}} {table}" + (f" USING ({key_list})" if index else "") for index, table in enumerate(tables)
    )
    columns = ", ".join(f"{table}.id AS {table}id, length({table}.pad) AS {table}n" for table in tables)
    sql = f"SELECT {key_list}, {columns} FROM {clause}"
    return sql, f"{sql} ORDER BY {', '.join(f'{table}id' for table in tables)}"


def generate_union_query(rng: Random) -> QueryPair:
    by_name = rng.choice(["", "", " BY NAME"])
    sql = ""
    for table in rng.choices(TABLES, k=rng.randint(2, 4)):
        columns = [
            rng.choice(["v", "v * 2", "NULL::BIGINT", "7"]) + " AS v",
            rng.choice(["w", "upper(w)"]) + " AS w",
            "d",
        ]
        columns = rng.sample(columns, 3) if by_name and sql else columns
        where = f" WHERE {generate_filter(rng, ['x'])}" * (rng.random() < 0.4)
        sql += f" UNION{rng.choice(['', ' ALL', ' ALL'])}{by_name} " * bool(sql)
        sql += f"SELECT {', '.join(columns)} FROM {{{table}}} x{where}"
    sql = rng.choice(
        [
            f"{sql} ORDER BY v, w, d LIMIT {rng.randint(1, 200)}",
            f"SELECT w, sum(v) AS s, max(d) AS m FROM ({sql}) GROUP BY w ORDER BY w",
            f"WITH u AS ({sql}) SELECT p.w, count(*) AS n FROM u p JOIN u q ON p.v = q.v GROUP BY 1 ORDER BY 1",
        ]
    )
    return sql, sql


def generate_distinct_on_query(rng: Random) -> QueryPair:
    clause, aliases = generate_from(rng)
    ids = ", ".join(f"{alias}.id" for alias in aliases)
    order = f"{rng.choice(aliases)}.v{rng.choice(['', ' DESC', ' NULLS FIRST'])}, {ids}"
    sql = f"SELECT DISTINCT ON ({rng.choice(aliases)}.{rng.choice('wd')}) {ids}, x.k {clause} ORDER BY {order}"
    return sql, sql


def generate_query(rng: Random) -> QueryPair:
    generators = [generate_row_query, generate_grouped_query, generate_using_query, generate_union_query]
    return rng.choices([*generators, generate_distinct_on_query], [8, 6, 2, 4, 1])[0](rng)
