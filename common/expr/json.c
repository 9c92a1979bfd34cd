/* Functions of JSON text and of lists, which are JSON arrays. Each validates its argument through "as json".
 */
#include "common/value/json.h"
#include "common/expr/bind.h"
#include "common/expr/kernel.h"
#include "common/expr/padded_text.h"
#include "common/value/order.h"

#define PATH_HINT                                                                                            \
    "Write a path as '$.a.b[0]', or a key as 'a'. Wildcards are not supported; unnest() gives every item."

typedef enum : uint8_t { STEP_END, STEP_KEY, STEP_INDEX, STEP_INVALID } path_step_kind;

typedef struct {
    path_step_kind kind;
    sumac_text key;
    int64_t index;
} path_step;

/* Parses digits, which a minus sign may precede. */
static bool parse_index(sumac_text text, int64_t *index)
{
    bool is_negative = text_starts_with(text, TEXT("-"));
    *index = 0;
    for (size_t i = is_negative; i < text.len; i++) {
        if (!is_digit(text.data[i]))
            return false;
        *index = MIN(*index * 10 + (text.data[i] - '0'), (int64_t)MAX_TEXT_BYTES);
    }
    *index = is_negative ? -*index : *index;
    return text.len > is_negative;
}

/* Consumes .key, ."key", [0], [-1] or [#-1] from the part of a path that follows its $. */
static path_step consume_step(sumac_text *path)
{
    if (!path->len)
        return (path_step){.kind = STEP_END};
    const char *start = path->data + 1, *end = path->data + path->len;
    bool is_index = path->data[0] == '[', is_quoted = !is_index && start < end && *start == '"';
    start += is_quoted || (is_index && text_starts_with(text_from_range(start, end), TEXT("#-")));
    const char *step_end = is_index    ? find_any_byte(start, end, ']', ']', ']')
                           : is_quoted ? find_any_byte(start, end, '"', '"', '"')
                                       : find_any_byte(start, end, '.', '[', '[');
    path_step step = {is_index ? STEP_INDEX : STEP_KEY, text_from_range(start, step_end), 0};
    bool is_valid = is_index
                        ? step_end < end && parse_index(step.key, &step.index)
                        : path->data[0] == '.' &&
                              (is_quoted ? step_end < end : step.key.len && !text_equal(step.key, TEXT("*")));
    if (!is_valid)
        return (path_step){.kind = STEP_INVALID};
    *path = text_from_range(step_end + (is_index || is_quoted), end);
    return step;
}

static bool is_valid_path(sumac_text path)
{
    if (!text_starts_with(path, TEXT("$")))
        return true;
    path_step step;
    for (text_advance(&path, 1); (step = consume_step(&path)).kind == STEP_KEY || step.kind == STEP_INDEX;)
        continue;
    return step.kind == STEP_END;
}

/* Follows an RFC 6901 pointer such as /a/0. */
static sumac_text follow_pointer(sumac_text value, sumac_text pointer, sumac_arena *arena)
{
    for (const char *cursor = pointer.data, *end = cursor + pointer.len; cursor < end && value.len;) {
        char *token = arena_alloc(arena, pointer.len), *dest = token;
        for (cursor++; cursor < end && *cursor != '/'; cursor++)
            *dest++ = (char)(*cursor != '~' || cursor + 1 == end ? *cursor : *++cursor == '1' ? '/' : '~');
        int64_t index;
        bool is_item =
            value.data[0] == '[' && parse_index(text_from_range(token, dest), &index) && index >= 0;
        value = is_item ? json_find_item(value, index)
                        : json_find_member(value, text_from_range(token, dest), arena);
    }
    return value;
}

/* Returns the value at the path in argument 1: a JSONPath, a pointer or one key. */
static inline sumac_text find_value(const sumac_call *call, size_t i)
{
    sumac_text value = call_get_text(call, 0, i), path = call_get_text(call, 1, i);
    if (!path.len || path.data[0] == '/')
        return follow_pointer(value, path, call->arena);
    if (path.data[0] != '$')
        return json_find_member(value, path, call->arena);
    text_advance(&path, 1);
    for (path_step step; (step = consume_step(&path)).kind != STEP_END;) {
        if (step.kind == STEP_INVALID) {
            call_reject_row(call, i, call_get_text(call, 1, i), "is not a JSON path", PATH_HINT);
            return TEXT_NULL;
        }
        value = step.kind == STEP_KEY ? json_find_member(value, step.key, call->arena)
                                      : json_find_item(value, step.index);
    }
    return value;
}

static inline sumac_text convert_to_json(const sumac_call *call, size_t i)
{
    sumac_text text = call_get_text(call, 0, i), value = json_validate(text);
    if (UNLIKELY(text_is_null(value)) && text.len && !(call->has_null_tokens && cell_is_null_token(text)))
        call_reject_row(
            call, i, text, "is not JSON",
            "Guard the call with json_valid(), or use --parse, whose fields are NULL in such rows.");
    return value;
}

static inline int64_t compute_json_valid(const sumac_call *call, size_t i)
{
    return !text_is_null(json_validate(call_get_text(call, 0, i)));
}

static inline sumac_text compute_json_extract(const sumac_call *call, size_t i)
{
    return json_minify(find_value(call, i), call->arena);
}

static inline sumac_text compute_json_extract_string(const sumac_call *call, size_t i)
{
    return json_value_to_cell(compute_json_extract(call, i), call->arena);
}

/* The value of a nested name, such as body.user.plan: a cell, as the JSON Lines reader gives it. */
static inline sumac_text compute_nested_field(const sumac_call *call, size_t i)
{
    return json_value_to_cell(find_value(call, i), call->arena);
}

static inline sumac_number compute_array_length(const sumac_call *call, size_t i)
{
    sumac_text array = call->node->arg_count > 1 ? find_value(call, i) : call_get_text(call, 0, i);
    return text_is_null(array) ? WORD_NULL : number_make_narrow((int64_t)json_count_items(array), 0);
}

/* Positions start at 1, and negative ones count from the end. */
static inline sumac_text compute_list_extract(const sumac_call *call, size_t i)
{
    int64_t position = call_get_integer(call, 1, i);
    return position ? json_value_to_cell(json_find_item(call_get_text(call, 0, i), position - (position > 0)),
                                         call->arena)
                    : TEXT_NULL;
}

/* A number matches by value, and anything else by its text. */
static inline int64_t compute_list_contains(const sumac_call *call, size_t i)
{
    bool is_number = call_get_arg_node(call, 1)->type == TYPE_NUMBER;
    sumac_json_iterator items = json_make_iterator(call_get_text(call, 0, i), '[');
    for (sumac_text item; json_next_item(&items, &item);) {
        sumac_text cell = json_value_to_cell(item, call->arena);
        sumac_number number;
        if (is_number ? number_parse(cell, NUMBER_STYLE_POINT, &number, call->arena) == NUMBER_OK &&
                            number_compare(number, call_get_word(call, 1, i)) == 0
                      : !text_is_null(cell) && padded_text_equals(cell, call_get_text(call, 1, i)))
            return true;
    }
    return false;
}

static inline int64_t compute_is_list(const sumac_call *call, size_t i)
{
    sumac_text text = call_get_text(call, 0, i);
    return text.len && text.data[0] == '[' && !text_is_null(json_validate(text));
}

TEXT_KERNEL(eval_as_json, convert_to_json)
WORD_KERNEL(eval_json_valid, compute_json_valid)
TEXT_KERNEL(eval_json_extract, compute_json_extract)
TEXT_KERNEL(eval_json_extract_string, compute_json_extract_string)
TEXT_KERNEL(eval_nested_field, compute_nested_field)
WORD_KERNEL(eval_array_length, compute_array_length)
TEXT_KERNEL(eval_list_extract, compute_list_extract)
WORD_KERNEL(eval_list_contains, compute_list_contains)
WORD_KERNEL(eval_is_list, compute_is_list)

[[nodiscard]] static bool check_path(sumac_expr_pool *exprs, sumac_expr_node *node, sumac_error *err)
{
    const sumac_expr_node *path = expr_pool_get_node(exprs, node->args[node->arg_count - 1]);
    return node->arg_count < 2 || !path->is_constant || is_valid_path(path->text) ||
           sumac_fail(err, SUMAC_EUSAGE, PATH_HINT, "'%.*s' is not a JSON path", TEXT_ARG(path->text));
}

/* Validation is a node of its own, so that all calls on one text share it. */
static sumac_expr bind_json_argument(sumac_expr_binder *binder, sumac_expr expr)
{
    const sumac_expr_node *node = binder_get_node(binder, expr);
    bool is_valid = node->kind == EXPR_NODE_CALL &&
                    (node->function->eval == eval_json_extract || node->function->eval == eval_as_json);
    return is_valid ? expr : BIND(binder, "as json", expr);
}

/* A number as the path is an index from 0. */
static sumac_expr bind_path_call(sumac_expr_binder *binder, const sumac_function *function,
                                 const sumac_expr *args, size_t count)
{
    sumac_expr bound[] = {bind_json_argument(binder, args[0]), args[count - 1]};
    if (count > 1 && binder_get_node(binder, args[1])->type == TYPE_NUMBER)
        bound[1] = BIND(binder, "||", expr_pool_add_string(binder->exprs, TEXT("$[")), args[1],
                        expr_pool_add_string(binder->exprs, TEXT("]")));
    return bind_by_signature(binder, function, bound, count);
}

static sumac_expr bind_list_call(sumac_expr_binder *binder, const sumac_function *function,
                                 const sumac_expr *args, size_t count)
{
    if (function->eval == eval_list_contains && binder_get_node(binder, args[1])->type == TYPE_NUMBER)
        function = function_find(TEXT("list contains number"));
    return bind_by_signature(binder, function, (sumac_expr[]){bind_json_argument(binder, args[0]), args[1]},
                             count);
}

/* Binds len or contains for a value that may be a list: `variant` is the argument count. */
static sumac_expr bind_list_or_text_call(sumac_expr_binder *binder, const sumac_function *function,
                                         const sumac_expr *args, size_t count)
{
    bool is_length = function->variant == 1;
    return BIND(binder, "case", BIND(binder, "is list", args[0]),
                bind_call(binder, is_length ? "json_array_length" : "list_contains", args, count),
                bind_call(binder, is_length ? "length" : "contains", args, count));
}

/* The planner replaces every call that it can run. */
static sumac_expr bind_misplaced_unnest(sumac_expr_binder *binder, const sumac_function *, const sumac_expr *,
                                        size_t)
{
    return BIND_FAIL(
        binder, "Select it in a subquery, and use its name outside.",
        "unnest is allowed only in a SELECT list, and not around an aggregate or another unnest");
}

const sumac_function json_functions[] = {
    {{"unnest"}, "t", TYPE_TEXT, .bind = bind_misplaced_unnest},
    {{"as json"}, "t", TYPE_TEXT, .eval = eval_as_json},
    {{"json_valid"}, "t", TYPE_BOOL, .eval = eval_json_valid},
    {{"json_extract", "json_extract_path"},
     "tt",
     TYPE_TEXT,
     eval_json_extract,
     .bind = bind_path_call,
     .prepare = check_path},
    {{"json_extract_string", "json_extract_path_text"},
     "tt",
     TYPE_TEXT,
     eval_json_extract_string,
     .bind = bind_path_call,
     .prepare = check_path},
    {{"nested field"}, "tT", TYPE_TEXT, eval_nested_field, .bind = bind_path_call, .prepare = check_path},
    {{"json_array_length", "array_length"},
     "t?t",
     TYPE_NUMBER,
     eval_array_length,
     .bind = bind_path_call,
     .prepare = check_path},
    {{"list_extract", "array_extract", "list_element"},
     "tn",
     TYPE_TEXT,
     eval_list_extract,
     .bind = bind_list_call},
    {{"list_contains", "array_contains", "list_has", "array_has"},
     "tt",
     TYPE_BOOL,
     eval_list_contains,
     .bind = bind_list_call},
    {{"list contains number"}, "tn", TYPE_BOOL, .eval = eval_list_contains},
    {{"is list"}, "t", TYPE_BOOL, .eval = eval_is_list},
    {{"list or text length"}, "t", TYPE_NUMBER, .variant = 1, .bind = bind_list_or_text_call},
    {{"list or text contains"}, "tt", TYPE_BOOL, .variant = 2, .bind = bind_list_or_text_call},
    {.signature = nullptr},
};
