/* Runs the subqueries of expressions, and converts their results to constants for the planner. */
#include "common/value/column_parse.h"
#include "common/value/order.h"
#include "coordinator/job/result_reader.h"
#include "coordinator/job/stage.h"
#include "coordinator/sql/parser/ast.h"
#include "coordinator/sql/parser/lexer.h"

typedef struct {
    sumac_subquery *subquery;
    const sumac_result_schema *schema;
    const sumac_time_rules *rules;
    sumac_arena *arena;
    sumac_buffer text;
    size_t value_count, literal_bytes, max_literal_bytes;
} constant_collector;

static sumac_ast_node *make_literal(const constant_collector *self, sumac_ast_kind kind, sumac_text text)
{
    return ast_node_new(self->arena, kind, self->subquery->location, arena_copy(self->arena, text));
}

static sumac_ast_node *wrap_in_call(const constant_collector *self, const char *name, sumac_ast_node *arg)
{
    return ast_wrap_node(self->arena, AST_CALL, text_from_string(name), arg);
}

/* Converts a cell of a number or time column to that type, if it parses. */
static sumac_vector parse_cell(const constant_collector *self, const sumac_text *cell, int64_t *word)
{
    const sumac_type_hints *hints = &self->schema->fields[0].hints;
    sumac_time_rules rules = type_hints_get_time_rules(hints, self->rules);
    if (!hints->has_text && cell_is_null_token(*cell))
        return vector_make_nulls(TYPE_TEXT, 1, self->arena);
    if (hints->type == COLUMN_TYPE_NUMBER &&
        column_parse_number(*cell, type_hints_get_style(*hints), hints, word, self->arena) == NUMBER_OK)
        return (sumac_vector){.type = TYPE_NUMBER, .words = word};
    if (column_type_is_time(hints->type) && time_parse(*cell, &rules, word) == TIME_OK)
        return (sumac_vector){.type = hints->type == COLUMN_TYPE_DATE ? TYPE_DATE : TYPE_TIME, .words = word};
    return (sumac_vector){.type = TYPE_TEXT, .cells = cell};
}

/* Returns `row` of `column` as a constant. */
static sumac_ast_node *convert_value(constant_collector *self, const sumac_vector *column, size_t row)
{
    if (vector_is_null(column, row))
        return make_literal(self, AST_NULL, TEXT(""));
    sumac_text cell = type_is_text(column->type) ? column->cells[row] : TEXT_NULL;
    int64_t word = type_is_text(column->type) ? WORD_NULL : column->words[row];
    sumac_vector values = {.type = column->type, .cells = &cell, .words = &word};
    if (values.type == TYPE_CELL)
        values = parse_cell(self, &cell, &word);
    if (vector_is_null(&values, 0))
        return make_literal(self, AST_NULL, TEXT(""));
    if (values.type == TYPE_BOOL)
        return make_literal(self, values.words[0] ? AST_TRUE : AST_FALSE, TEXT(""));
    if (values.type == TYPE_TEXT) {
        sumac_ast_node *text = make_literal(self, AST_STRING, values.cells[0]);
        return self->schema->fields[0].hints.is_interval ? wrap_in_call(self, "parse interval", text) : text;
    }
    self->text.len = 0;
    if (values.type == TYPE_NUMBER) {
        number_format(values.words[0], &self->text);
        return make_literal(self, AST_NUMBER, buffer_get_text(&self->text));
    }
    buffer_printf(&self->text, "%jd", (intmax_t)values.words[0]);
    sumac_ast_node *time =
        wrap_in_call(self, "make_timestamp", make_literal(self, AST_NUMBER, buffer_get_text(&self->text)));
    return values.type == TYPE_DATE ? wrap_in_call(self, "date", time) : time;
}

/* Appends the SQL of the constant `node`. Returns false if SQL cannot express it. */
static bool append_sql(const sumac_ast_node *node, sumac_buffer *out)
{
    if (node->kind == AST_STRING) {
        append_string_literal(out, node->text);
        return !memchr(node->text.data, '\0', node->text.len);
    }
    buffer_append_text(out, node->text);
    if (node->kind != AST_CALL)
        return node->kind == AST_NUMBER;
    buffer_append_byte(out, '(');
    bool is_expressible = !strchr(node->text.data, ' ') && append_sql(node->args.items[0], out);
    buffer_append_byte(out, ')');
    return is_expressible;
}

/* Appends the values of `batch` as one AST_LITERALS node, and as separate nodes those that it cannot hold. */
static void collect_as_literals(constant_collector *self, const sumac_column_batch *batch)
{
    sumac_arena *arena = self->arena, scratch = {};
    sumac_buffer sql = {};
    for (size_t row = 0; row < batch->row_count; row++) {
        size_t start = sql.len;
        buffer_append(&sql, ",", start > 0);
        self->arena = &scratch;
        bool is_expressible = append_sql(convert_value(self, &batch->columns[0], row), &sql);
        self->arena = arena;
        if (is_expressible)
            continue;
        sql.len = start;
        ast_list_append(arena, &self->subquery->values, convert_value(self, &batch->columns[0], row));
    }
    if (sql.len)
        ast_list_append(arena, &self->subquery->values,
                        make_literal(self, AST_LITERALS, buffer_get_text(&sql)));
    self->literal_bytes += sql.len;
    buffer_free(&sql);
    arena_free(&scratch);
}

static bool collect_constants(void *context, const sumac_column_batch *batch,
                              [[maybe_unused]] sumac_text packed, sumac_error *err)
{
    constant_collector *self = context;
    if (self->value_count >= LITERALS_MIN_COUNT)
        collect_as_literals(self, batch);
    else
        for (size_t row = 0; row < batch->row_count; row++)
            ast_list_append(self->arena, &self->subquery->values,
                            convert_value(self, &batch->columns[0], row));
    self->value_count += batch->row_count;
    if (self->value_count <= SUBQUERY_MAX_VALUES && self->literal_bytes <= self->max_literal_bytes)
        return true;
    err->code = SUMAC_OK;
    if (self->value_count > SUBQUERY_MAX_VALUES)
        report_limit_error(err, self->subquery->location,
                           "the subquery is over the limit of 500,000 distinct values");
    else
        report_limit_error(err, self->subquery->location,
                           "the subquery's values are over the limit of %zu MiB that --memory allows",
                           self->max_literal_bytes / MIB);
    sumac_set_hint(err, "IN has no limit as a condition of WHERE that is combined with AND.");
    return false;
}

[[nodiscard]] static bool check_result(const sumac_subquery *subquery, size_t column_count, sumac_error *err)
{
    err->code = SUMAC_OK;
    if (column_count > 1) {
        report_usage_error(err, subquery->location, nullptr, "the subquery must return one column, not %zu",
                           column_count);
    } else if (subquery->kind == SUBQUERY_SCALAR && subquery->values.count > 1) {
        sumac_fail(err, SUMAC_EDATA, "Aggregate its rows, add ORDER BY and LIMIT 1, or compare with IN.",
                   "a scalar subquery returned more than one row");
        attach_error_location(err, subquery->location);
    }
    return !has_sql_error(err);
}

[[nodiscard]] static bool run_subquery(sumac_job_context *job, sumac_subquery *subquery, sumac_error *err)
{
    buffer_printf(&job->explanation, "first, a subquery:\n");
    sumac_stage_result *result =
        job_materialize_query(job, subquery->limited_query, subquery->limited_query, err);
    if (!result)
        return false;
    constant_collector collector = {.subquery = subquery,
                                    .schema = writer_get_schema(result->writer),
                                    .rules = &job->command->input.time_rules,
                                    .arena = &job->arena,
                                    .max_literal_bytes = run_options_get_max_query_bytes(job->options)};
    size_t column_count = 0;
    for (size_t i = 0; collector.schema && i < collector.schema->field_count; i++)
        column_count += collector.schema->fields[i].role != ROLE_HIDDEN;
    subquery->values = (sumac_ast_list){};
    bool ok = column_count != 1 || stage_result_read_batches(result, collect_constants, &collector, err);
    buffer_free(&collector.text);
    stage_result_close_file(result);
    buffer_printf(&job->explanation, "then, with its result:\n");
    return ok && check_result(subquery, column_count, err);
}

bool job_run_subqueries(sumac_job_context *job, const sumac_query *query, sumac_error *err)
{
    for (size_t i = 0; i < query->subqueries.count; i++)
        if (!query->subqueries.items[i]->is_joined && !run_subquery(job, query->subqueries.items[i], err))
            return false;
    return true;
}
