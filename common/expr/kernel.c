/* Helper functions shared by kernels. */
#include "common/expr/kernel.h"

void call_reject_row(const sumac_call *call, size_t i, sumac_text value, const char *message,
                     const char *hint)
{
    /* Without a hint, the job would offer to skip the row, which is intact. */
    bool reads_rows = false;
    for (size_t arg_index = 0; arg_index < call->node->arg_count; arg_index++)
        reads_rows |= !call_get_arg_node(call, arg_index)->is_constant;
    if (!hint && reads_rows)
        hint = "Guard the expression with CASE WHEN, or leave such values out with --where.";
    evaluator_reject_row(call->eval, call->node->id, selection_get_row(call->scope->rows, i), value, message,
                         hint);
}

int64_t call_reject_word(const sumac_call *call, size_t i, sumac_type type, int64_t word, const char *message,
                         const char *hint)
{
    sumac_vector value = {.type = type, .words = &word};
    vector_format(&value, 0, &call->rules->zone, &call->workspace->text);
    call_reject_row(call, i, call_finish_text(call), message, hint);
    return WORD_NULL;
}

void call_find_nulls(const sumac_call *call, bool *is_null)
{
    size_t count = call->count;
    memset(is_null, false, count);
    for (size_t arg_index = 0; arg_index < call->node->arg_count; arg_index++) {
        const sumac_expr_node *node = call_get_arg_node(call, arg_index);
        sumac_values arg = call->args[arg_index];
        if (node_is_null(node))
            memset(is_null, true, count);
        else if (node->is_constant)
            continue;
        else if (type_is_text(node->type))
            for (size_t i = 0; i < count; i++)
                is_null[i] |= text_is_null(arg.cells[i]);
        else
            for (size_t i = 0; i < count; i++)
                is_null[i] |= arg.words[i] == WORD_NULL;
    }
}

int64_t call_round_to_integer(const sumac_call *call, sumac_number number)
{
    const int64_t max_magnitude = INT64_C(1) << 60;
    int64_t integer;
    if (!number_to_int64(number_round(number, 0, ROUND_HALF_AWAY, call->arena), &integer))
        return number_get_sign(number) * max_magnitude;
    return MAX(-max_magnitude, MIN(integer, max_magnitude));
}

void call_fail_text_limit(const sumac_call *call, size_t i)
{
    call->workspace->text.len = 0;
    call_fail_limit(call, i, call_get_text(call, 0, i),
                    "would exceed the limit of 64 MiB per string, or 256 MiB per batch", nullptr);
}

sumac_text call_finish_text(const sumac_call *call)
{
    sumac_buffer *buffer = &call->workspace->text;
    sumac_text text = {arena_alloc(call->arena, buffer->len), buffer->len};
    if (buffer->len)
        copy_padded((char *)text.data, buffer_get_text(buffer));
    buffer->len = 0;
    return text;
}
