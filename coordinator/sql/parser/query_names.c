#include "coordinator/sql/parser/query_names.h"

#include "coordinator/sql/parser/lexer.h"

/* Bounds the cost of comparing every name with every input's first row. */
constexpr size_t MAX_NAMES = 256;

static const char KEYWORDS[] =
    "all and as asc between by case desc distinct else end false from group having "
    "ilike in is join like limit not null on or order select then true using when "
    "where with";

static void add_name(sumac_string_list *names, const char *name, sumac_arena *arena)
{
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0)
            return;
    if (names->count < MAX_NAMES)
        *ARENA_PUSH(arena, names->items, names->count) = name;
}

/* A number is a name only as the sole argument of a call, as in sum(2020). */
static bool is_name(sumac_token before_previous, sumac_token previous, sumac_token token, sumac_token next)
{
    if (token.kind == TOKEN_NUMBER)
        return before_previous.kind == TOKEN_WORD && !token_is_one_of(before_previous, KEYWORDS) &&
               token_equals(previous, "(") && token_equals(next, ")") &&
               !token_equals(before_previous, "count");
    if (token_equals(previous, "as"))
        return false;
    return token.kind == TOKEN_QUOTED_NAME ||
           (token.kind == TOKEN_WORD && !token_equals(next, "(") && !token_is_one_of(token, KEYWORDS));
}

void query_names_from_sql(const char *sql, sumac_string_list *names, sumac_arena *arena)
{
    sumac_token before_previous = {}, previous = {}, token = lexer_read_token(sql);
    while (token.kind != TOKEN_END && token.kind != TOKEN_UNTERMINATED) {
        sumac_token next = lexer_read_token(token_get_end(token));
        if (is_name(before_previous, previous, token, next))
            add_name(names, token_get_value(token, arena).data, arena);
        before_previous = previous;
        previous = token;
        token = next;
    }
}

void query_names_from_subcommand(const sumac_subcommand_options *options, sumac_string_list *names,
                                 sumac_arena *arena)
{
    /* An item of these lists may be an unquoted name with spaces, or a number. */
    const sumac_string_list name_lists[] = {options->by,    options->on,      options->values,
                                            options->keep,  options->columns, options->unpivot,
                                            options->unnest};
    for (const sumac_string_list *list = name_lists; list < name_lists + countof(name_lists); list++) {
        for (size_t i = 0; i < list->count; i++) {
            sumac_string_list items = {};
            if (!strchr(list->items[i], '('))
                split_comma_list(list->items[i], &items, arena);
            for (size_t item_index = 0; item_index < items.count; item_index++)
                add_name(names, items.items[item_index], arena);
            query_names_from_sql(list->items[i], names, arena);
        }
    }
    const sumac_string_list expressions[] = {options->agg, options->where, options->having, options->sets,
                                             options->joins};
    for (const sumac_string_list *list = expressions; list < expressions + countof(expressions); list++)
        for (size_t i = 0; i < list->count; i++)
            query_names_from_sql(list->items[i], names, arena);
}
