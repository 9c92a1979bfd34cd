/* Time units and the parsing of interval literals. */
#include "common/expr/interval.h"
#include "common/expr/time_cache.h"

#include <ctype.h>

typedef struct {
    const char *names[4]; /* aliases of two or more letters also accept a plural s */
    sumac_interval duration;
} time_unit;

static const time_unit units[] = {
    {{"millennium", "millennia"}, {.months = 12000}},
    {{"century", "centuries"}, {.months = 1200}},
    {{"decade"}, {.months = 120}},
    {{"year", "yr", "y"}, {.months = 12}},
    {{"quarter"}, {.months = 3}},
    {{"month", "mon"}, {.months = 1}},
    {{"week", "w"}, {.days = 7}},
    {{"day", "d"}, {.days = 1}},
    {{"hour", "hr", "h"}, {.microseconds = TIME_HOUR}},
    {{"minute", "min", "m"}, {.microseconds = TIME_MINUTE}},
    {{"second", "sec", "s"}, {.microseconds = TIME_SECOND}},
    {{"millisecond", "msec", "ms"}, {.microseconds = 1000}},
    {{"microsecond", "usec", "us"}, {.microseconds = 1}},
};

static const char UNITS_HINT[] = "The units are year, quarter, month, week, day, hour, minute, second, "
                                 "millisecond and microsecond.";

static const time_unit *find_unit(sumac_text name)
{
    bool is_plural = name.len > 2 && tolower((unsigned char)name.data[name.len - 1]) == 's';
    sumac_text singular = {name.data, name.len - is_plural};
    for (const time_unit *unit = units; unit < units + countof(units); unit++)
        for (size_t i = 0; i < countof(unit->names) && unit->names[i]; i++)
            if (text_equal_nocase(name, text_from_string(unit->names[i])) ||
                text_equal_nocase(singular, text_from_string(unit->names[i])))
                return unit;
    return nullptr;
}

const char *time_unit_get_canonical_name(sumac_text name)
{
    const time_unit *unit = find_unit(name);
    return unit ? unit->names[0] : nullptr;
}

bool bind_time_unit(sumac_expr_binder *binder, sumac_expr unit, sumac_interval *interval)
{
    const sumac_expr_node *name = binder_get_node(binder, unit);
    if (!name->is_constant || name->type != TYPE_TEXT)
        return sumac_fail(binder->err, SUMAC_EUSAGE, UNITS_HINT,
                          "the first argument must be a constant time unit, such as 'day'");
    const time_unit *found = find_unit(name->text);
    if (!found)
        return sumac_fail(binder->err, SUMAC_EUSAGE, UNITS_HINT, "\"%.*s\" is not a unit of time",
                          TEXT_ARG(name->text));
    *interval = found->duration;
    return true;
}

sumac_expr bind_interval(sumac_expr_binder *binder, sumac_interval interval)
{
    return BIND(binder, "make interval", bind_integer_literal(binder, interval.months),
                bind_integer_literal(binder, interval.days),
                bind_integer_literal(binder, interval.microseconds));
}

/* Consumes and returns the bytes at *cursor that are in `accepted`, and skips the whitespace after them. */
static sumac_text consume_token(const char **cursor, const char *accepted)
{
    sumac_text token = {*cursor, strspn(*cursor, accepted)};
    *cursor += token.len + strspn(*cursor + token.len, " \t");
    return token;
}

static sumac_expr bind_interval_term(sumac_expr_binder *binder, const char **cursor)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    sumac_number count;
    sumac_text digits = consume_token(cursor, "+-.0123456789");
    const time_unit *unit = find_unit(consume_token(cursor, letters));
    if (!unit ||
        number_parse(digits, NUMBER_STYLE_POINT, &count, expr_pool_get_arena(binder->exprs)) != NUMBER_OK)
        return BIND_FAIL(binder, UNITS_HINT,
                         "an interval must consist of counts with units, such as '1 day 2 hours'");
    return BIND(binder, "*", bind_interval(binder, unit->duration),
                expr_pool_add_number(binder->exprs, count));
}

bool expr_pool_add_interval(sumac_expr_pool *exprs, sumac_text literal, sumac_expr *interval,
                            sumac_error *err)
{
    sumac_expr_binder *binder = &(sumac_expr_binder){exprs, err};
    const char *cursor =
        arena_printf(expr_pool_get_arena(exprs), "%.*s", (int)literal.len, literal.data).data;
    consume_token(&cursor, "");
    *interval = bind_interval_term(binder, &cursor);
    while (*interval != EXPR_NONE && *cursor)
        *interval = BIND(binder, "+", *interval, bind_interval_term(binder, &cursor));
    return *interval != EXPR_NONE || sumac_add_context(err, "\"%.*s\"", TEXT_ARG(literal));
}

sumac_expr bind_interval_string(sumac_expr_binder *binder, sumac_expr expr)
{
    const sumac_expr_node *node = binder_get_node(binder, expr);
    if (node->kind == EXPR_NODE_LITERAL && !text_is_null(node->text) &&
        !expr_pool_add_interval(binder->exprs, node->text, &expr, binder->err))
        return EXPR_NONE;
    return expr;
}
