#include "tests/unit/expr/fixture.h"

#include "tests/unit/check.h"

expr_fixture fixture;

void fixture_setup(void)
{
    fixture.exprs = expr_pool_new(&fixture.rules);
    for (size_t column = 0; column < FIXTURE_COLUMN_COUNT; column++) {
        fixture.columns[column].vector = (sumac_vector){.type = TYPE_CELL, .cells = fixture.cells[column]};
        for (size_t row = 0; row < BATCH_ROWS; row++)
            set_cell(column, row, nullptr);
    }
}

void fixture_teardown(void)
{
    evaluator_destroy(&fixture.eval);
    expr_pool_destroy(&fixture.exprs);
    arena_free(&fixture.arena);
}

void set_cell(size_t column, size_t row, const char *cell)
{
    fixture.cells[column][row] = cell ? arena_copy(&fixture.arena, text_from_string(cell)) : TEXT_NULL;
}

static sumac_text consume_token(const char **cursor, const char *delimiters)
{
    sumac_text token = {*cursor, strcspn(*cursor, delimiters)};
    *cursor += token.len;
    return token;
}

static sumac_expr parse_expr(const char **cursor);

static sumac_expr parse_call(const char **cursor)
{
    char *name = (char *)arena_copy(&fixture.arena, consume_token(cursor, " )")).data;
    if (name[0] == '_')
        for (char *underscore = ++name; (underscore = strchr(underscore, '_'));)
            *underscore = ' ';
    sumac_expr *args = nullptr, call;
    size_t count = 0;
    while (*(*cursor)++ == ' ') {
        sumac_expr arg = parse_expr(cursor);
        if (arg == EXPR_NONE)
            return arg;
        *ARENA_PUSH(&fixture.arena, args, count) = arg;
    }
    return expr_pool_add_call(fixture.exprs, name, args, count, &call, &fixture.err) ? call : EXPR_NONE;
}

static sumac_expr parse_expr(const char **cursor)
{
    char first = **cursor;
    *cursor += strchr("('[", first) != nullptr;
    if (first == '(')
        return parse_call(cursor);
    if (first == '\'' || first == '[') {
        sumac_text text = consume_token(cursor, first == '[' ? "]" : "'");
        sumac_expr interval;
        ++*cursor;
        if (first == '\'')
            return expr_pool_add_string(fixture.exprs, text);
        return expr_pool_add_interval(fixture.exprs, text, &interval, &fixture.err) ? interval : EXPR_NONE;
    }
    sumac_text token = consume_token(cursor, " )");
    sumac_number number;
    if (number_parse(token, NUMBER_STYLE_POINT, &number, &fixture.arena) == NUMBER_OK)
        return expr_pool_add_number(fixture.exprs, number);
    if (token.len == 1)
        return expr_pool_add_column(fixture.exprs, (uint32_t)(first - 'a'), TYPE_CELL, token,
                                    (sumac_type_hints){});
    return first == 'n' ? expr_pool_add_null(fixture.exprs) : expr_pool_add_bool(fixture.exprs, first == 't');
}

sumac_expr try_build_expr(const char *source)
{
    return parse_expr(&source);
}

sumac_expr build_expr(const char *source)
{
    sumac_expr expr = try_build_expr(source);
    CHECK(expr != EXPR_NONE, "%s: %s", source, fixture.err.message);
    return expr;
}

void begin_batch(void)
{
    evaluator_destroy(&fixture.eval);
    fixture.eval = evaluator_new(fixture.exprs, true);
    evaluator_begin_batch(fixture.eval, fixture.columns);
}

const char *format_result(sumac_vector vector, size_t index)
{
    if (vector_is_null(&vector, index))
        return "NULL";
    sumac_buffer out = {};
    vector_format(&vector, index, &fixture.rules.zone, &out);
    const char *formatted = arena_copy(&fixture.arena, buffer_get_text(&out)).data;
    buffer_free(&out);
    return formatted;
}

const char *evaluate_row(const char *source, const char *a, const char *b)
{
    sumac_expr expr = build_expr(source);
    set_cell(0, 0, a);
    set_cell(1, 0, b);
    begin_batch();
    sumac_vector value = evaluator_compute_vector(fixture.eval, expr, (sumac_selection){.count = 1});
    if (!evaluator_get_bad_rows(fixture.eval))
        return format_result(value, 0);
    evaluator_get_row_error(fixture.eval, 0, &fixture.err);
    return fixture.err.message;
}
