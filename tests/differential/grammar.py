"""Random expressions and aggregates, from templates.

In a template, <kind> is any expression of that kind, <kind!> is a column, and {a;b} is `a` for sumac and `b` for
DuckDB, where that needs a cast or an explicit order to be equivalent.
"""

import re
from random import Random

from tables import TREE_NAMES

COLUMNS = {
    "int": ["small", "large", "id"],
    "exact": ["price", "ratio", "large"],
    "text": ["tree", "phrase", "word"],
    "time": ["seen"],
}

# Terminal symbols, which are not expanded further.
CONSTANTS = {
    "digit": ["1", "2", "3", "7"],
    "amount": ["0", "2", "-1", "100", "0.5", "12.25"],
    "string": [f"'{text}'" for text in [*TREE_NAMES, "b", "c", " ", "é", "/"]],
    "pattern": ["'%e%'", "'b%'", "'_l_'", "'%oak'", "'%c_%x%'", "'%'", "'_é%'"],
    "regex": ["'^[a-e]'", "'[xy]+'", "'c.?x|oak'", "'[aeiou]'"],
    "timestamp": ["'2024-03-31'", "'2024-07-01 12:00:00'", "'2024-11-03T06:30:00Z'"],
    "unit": [f"'{unit}'" for unit in ["year", "quarter", "month", "week", "day", "hour", "minute"]],
    "part": ["year", "quarter", "month", "day", "hour", "minute", "dayofweek"],
    "format": ["'m%Y-%m'", "'%A, w%V of %G'", "'%b at %I:%M %p'", "'d%j %H%M%S'"],
    "compare": ["=", "<>", "<", "<=", ">", ">="],
    "direction": ["", " DESC", " NULLS FIRST", " DESC NULLS FIRST"],
    "fraction": ["0", "0.1", "0.25", "0.5", "0.75", "0.99", "1"],
    "dispersion": ["stddev", "stddev_samp", "stddev_pop", "variance", "var_samp", "var_pop"],
    "firstlast": ["first", "last"],
    "minmax": ["min", "max"],
}


def build_conditional_templates(kind: str) -> list[str]:
    return [
        f"CASE WHEN <bool> THEN <{kind}> ELSE <{kind}> END",
        f"CASE WHEN <bool> THEN <{kind}> WHEN <bool> THEN <{kind}> END",
        f"coalesce(<{kind}>, <{kind}>)",
        f"nullif(<{kind}>, <{kind}>)",
        f"least(<{kind}>, <{kind}>)",
        f"greatest(<{kind}>, <{kind}>)",
    ]


# A "real" is rounded in DuckDB, so nothing is compared with one or grouped by one. A product is cast, since
# DuckDB reduces the scale to fit its maximum precision. So are floor and ceil, which convert an integer to a double.
EXPRESSIONS = {
    "int": [
        "(<int> + <int>)",
        "(<int> - <digit>)",
        "(<int> * <int!>)",
        "(<int> // <int>)",
        "(<int> % <digit>)",
        "(- <int>)",
        "(<int> % <int>)",
        "sign(<exact>)",
        "TRY_CAST(substr('n' || <int!>, <digit>) AS BIGINT)",
        "CASE <int> WHEN <digit> THEN <int> ELSE <digit> END",
        "abs(<int>)",
        "length(<text>)",
        "<part>(<time>)",
        "CAST(<exact> AS BIGINT)",
        *build_conditional_templates("int"),
    ],
    "exact": [
        "(<exact> + <exact>)",
        "(<exact> - <amount>)",
        "(<exact!> * <exact!>){;::DECIMAL(28, 10)}",
        "(<int> * <amount>){;::DECIMAL(28, 10)}",
        "round(<exact>)",
        "round(<exact>, <digit>)",
        "round(<exact!>, -1)",
        "(<exact!> % 2.5)",
        "CAST(<exact> AS DECIMAL(24, 1))",
        "floor(<exact>){;::DECIMAL(28, 0)}",
        "ceil(<exact>){;::DECIMAL(28, 0)}",
        "abs(<exact>)",
        *build_conditional_templates("exact"),
    ],
    "real": ["(<exact> / <exact>)", "sqrt(abs(<exact>))", "ln(1 + abs(<exact>))", "pow(<exact!>, 2)", "epoch(<time>)"],
    "text": [
        "(<text> || <text>)",
        "('n' || <int!>)",
        "lower(<text>)",
        "upper(<text>)",
        "trim(<text>)",
        "substr(<text!>, <digit>, <digit>)",
        "substr(<text!>, small)",
        "substr(<text!>, small, small - 3)",
        "split_part(<text!>, <string>, small)",
        "url_decode(<text!> || '%20%C3%A9')",
        "regexp_extract(<text>, '(.)([b-z]+)', 2)",
        "('on ' || <date>)",
        "replace(<text!>, <string>, <string>)",
        "split_part(<text!>, <string>, <digit>)",
        "regexp_extract(<text>, <regex>)",
        "regexp_replace(<text>, <regex>, <string>)",
        "regexp_replace(<text>, <regex>, <string>, 'g')",
        "strftime(<time>, <format>)",
        *build_conditional_templates("text"),
    ],
    "time": [
        "date_trunc(<unit>, <time>)",
        "time_bucket(INTERVAL '15 minutes', <time>)",
        "time_bucket(INTERVAL '1 hour', <time>{;, current_setting('TimeZone')})",
        "time_bucket(INTERVAL '<digit> days', <time>{;, current_setting('TimeZone')})",
        "time_bucket(INTERVAL '<digit> months', <time>{;, current_setting('TimeZone')})",
        "strptime(strftime(<time>, '%d|%b|%y %I%p'), '%d|%b|%y %I%p'){;::TIMESTAMPTZ}",
        "CASE WHEN <bool> THEN <time> ELSE date_trunc('day', <time>) END",
        "greatest(<time>, <time>)",
        "(<time> + INTERVAL <digit> HOUR)",
        "(<time> - INTERVAL '<digit> months')",
        "(<time> + INTERVAL <digit> DAY)",
        "to_timestamp(1700000000 + <int!> * 9000)",
    ],
    "date": ["date(<time>)"],
    "bool": [
        "(<exact> <compare> <exact>)",
        "(<exact> <compare> <amount>)",
        "(<text> <compare> <text>)",
        "(<text> <compare> <string>)",
        "(<time> <compare> <timestamp>)",
        "(<int> BETWEEN <amount> AND <int>)",
        "(<int> IN (<digit>, <digit>, <int>))",
        "(<text> NOT IN (<string>, <string>))",
        "(<int> NOT IN (<digit>, NULL))",
        "(<time> BETWEEN <timestamp> AND <timestamp>)",
        "(<time> <compare> <time>)",
        "(<date> <compare> '2024-03-31')",
        "(<text> IS DISTINCT FROM <text>)",
        "(<text> NOT LIKE <text> || '%')",
        "(<text> LIKE <pattern>)",
        "(<text> ILIKE <pattern>)",
        "starts_with(<text>, <string>)",
        "contains(<text>, <string>)",
        "regexp_matches(<text>, <regex>)",
        "(<exact> IS NULL)",
        "(<text> IS NOT NULL)",
    ],
}
CONNECTIVES = ["(<bool> AND <bool>)", "(<bool> OR <bool>)", "(NOT <bool>)"]

# Relative tolerance between the results of sumac and DuckDB, for each inexact kind.
TOLERANCES = {"real": 1e-9, "approx_quantile": 0.005, "approx_count": 0.04}

AS_DOUBLE = "<exact>{;::DOUBLE}"


def build_selection_templates(kind: str) -> list[str]:
    return [
        f"<minmax>(<{kind}>)",
        f"<firstlast>(<{kind}>{{; ORDER BY id}})",
        f"<firstlast>(<{kind}> ORDER BY <exact><direction>{{;, id}})",
        f"<firstlast>(<{kind}> ORDER BY <text><direction>, <time><direction>{{;, id}})",
        f"any_value(<{kind}>{{; ORDER BY id}})",
        f"arg_<minmax>(<{kind}>, <exact>{{; ORDER BY id}})",
        f"arg_<minmax>(<{kind}>, <time>{{; ORDER BY id}})",
        f"mode(<{kind}>{{; ORDER BY id}})",
    ]


AGGREGATES = {
    "int": [
        "count(*)",
        "count(<exact>)",
        "count(<text>)",
        "count(DISTINCT <text>)",
        "count(DISTINCT <int>)",
        "sum(<int>)",
        "sum(DISTINCT <int>)",
        *build_selection_templates("int"),
    ],
    "exact": ["sum(<exact>)", "<minmax>(<exact>)", "quantile_disc(<exact>, <fraction>)"],
    "real": [
        "avg(<exact>)",
        "avg(DISTINCT <int>)",
        "<minmax>(<real>)",
        "sum(abs(<real>))",
        f"median({AS_DOUBLE})",
        f"quantile_cont({AS_DOUBLE}, <fraction>)",
        "{p90;quantile_cont}(<int>{;, 0.9})",
        "<dispersion>(<exact>)",
        "covar_samp(<exact>, <int>)",
        "covar_pop(<exact>, <exact>)",
        "corr(<exact>, <exact>)",
    ],
    "approx_count": ["{approx_count_distinct(;count(DISTINCT }<text>)"],
    "approx_quantile": ["{approx_quantile;quantile_disc}(<exact>, <fraction>)"],
    "text": [
        "string_agg(<text>, '+'{; ORDER BY id})",
        "string_agg(<text>, '' ORDER BY <int><direction>{;, id})",
        *build_selection_templates("text"),
    ],
    "time": build_selection_templates("time"),
}


def expand_template(rng: Random, template: str, depth: int) -> str:
    def expand_placeholder(placeholder: re.Match[str]) -> str:
        kind, is_column = placeholder.groups()
        if kind in CONSTANTS:
            return rng.choice(CONSTANTS[kind])
        return rng.choice(COLUMNS[kind]) if is_column else generate_expression(rng, kind, depth)

    return re.sub(r"<([a-z]+)(!?)>", expand_placeholder, template)


def generate_expression(rng: Random, kind: str, depth: int) -> str:
    if kind in COLUMNS and (depth <= 0 or rng.random() < 0.45):
        return rng.choice(COLUMNS[kind])
    use_connective = kind == "bool" and depth > 0 and rng.random() < 0.3
    return expand_template(rng, rng.choice(CONNECTIVES if use_connective else EXPRESSIONS[kind]), depth - 1)


def generate_aggregate(rng: Random, kind: str, allow_filter: bool = True) -> str:
    has_filter = allow_filter and rng.random() < 0.2
    return expand_template(rng, rng.choice(AGGREGATES[kind]) + " FILTER (WHERE <bool>)" * has_filter, 2)


def render_for_sumac(sql: str) -> str:
    return re.sub(r"\{(.*?);.*?\}", r"\1", sql)


def render_for_duckdb(sql: str) -> str:
    return re.sub(r"\{.*?;(.*?)\}", r"\1", sql)
