/* Exact quantiles: the state stores every value, and finalize selects the required ranks. */
#include "common/agg/quantile.h"

#include "common/agg/rank_select.h"
#include "common/agg/sum64.h"
#include "common/base/memory.h"

static NEVER_INLINE void add_wide_number(const sumac_agg_states *states, sumac_value_list *list,
                                         sumac_number value, sumac_buffer *packed)
{
    packed->len = 0;
    pack_number(packed, value);
    memcpy(value_list_alloc_item(list, packed->len, states->heap, states->list_context), packed->data,
           packed->len);
}

static void quantile_update(const sumac_agg_states *states, const sumac_agg_rows *rows)
{
    const sumac_agg_states batch = *states;
    const sumac_number *values = rows->args[0].words;
    sumac_buffer packed = {};
    for (size_t i = 0; i < batch.count; i++) {
        sumac_value_list *list = agg_get_state(&batch, i);
        if (LIKELY(number_is_narrow(values[i])))
            store_u64(value_list_alloc_item(list, sizeof(sumac_number), batch.heap, batch.list_context),
                      (uint64_t)values[i]);
        else if (values[i] != WORD_NULL)
            add_wide_number(states, list, values[i], &packed);
    }
    buffer_free(&packed);
}

/* The values of one group. */
typedef struct {
    bool is_loaded; /* if false, the values are counted but not retained */
    sumac_number *values;
    size_t count, capacity;
    sumac_arena wide_arena;
} value_loader;

static void load_run(void *context, sumac_cursor *run)
{
    value_loader *loader = context;
    size_t count = loader->is_loaded ? loader->count : 0, initial_count = count;
    MEM_RESERVE(loader->values, loader->capacity,
                count + cursor_get_remaining(run) / sizeof(sumac_number) + 1);
    sumac_number *values = loader->values;
    while (cursor_get_remaining(run))
        if (UNLIKELY((values[count++] = unpack_number_inline(run, &loader->wide_arena)) == WORD_NULL))
            cursor_set_error(run);
    loader->count += count - initial_count;
    if (!loader->is_loaded)
        arena_reset(&loader->wide_arena);
}

uint64_t quantile_compute_rank(sumac_number fraction, uint64_t count, sumac_quantile_method method,
                               sumac_number *weight, sumac_arena *arena)
{
    sumac_number span = number_make_narrow((int64_t)count - (method == QUANTILE_CONTINUOUS), 0);
    sumac_number exact_rank = number_multiply(fraction, span, arena);
    sumac_number rounded_rank =
        number_round(exact_rank, 0, method == QUANTILE_CONTINUOUS ? ROUND_FLOOR : ROUND_CEILING, arena);
    *weight = number_subtract(exact_rank, rounded_rank, arena);
    int64_t rank = number_get_coefficient(rounded_rank) - (method == QUANTILE_DISCRETE);
    return MIN((uint64_t)MAX(rank, 0), count - 1);
}

sumac_number quantile_interpolate(sumac_number value, sumac_number next_value, sumac_number weight,
                                  sumac_arena *arena)
{
    sumac_number increment = number_multiply(number_subtract(next_value, value, arena), weight, arena);
    return number_normalize(number_add(value, increment, arena), arena);
}

[[nodiscard]] static bool find_quantile(const sumac_value_list *list,
                                        const sumac_value_list_context *list_context, sumac_number fraction,
                                        sumac_quantile_method method, value_loader *loader,
                                        sumac_number *quantile, sumac_error *err)
{
    loader->count = 0;
    loader->is_loaded = !list_context->spill || value_list_get_size(list) <= list_context->limit_bytes;
    arena_reset(&loader->wide_arena);
    *quantile = WORD_NULL;
    if (!value_list_visit_runs(list, list_context, load_run, loader, err))
        return false;
    if (loader->count == 0)
        return true;
    sumac_number weight;
    sumac_rank_pair neighbours;
    uint64_t rank = quantile_compute_rank(fraction, loader->count, method, &weight, &loader->wide_arena);
    if (loader->is_loaded)
        neighbours = select_rank_in_array(loader->values, loader->count, rank);
    else if (!select_rank_in_list(list, list_context, loader->count, rank, &neighbours, &loader->wide_arena,
                                  err))
        return false;
    *quantile = method == QUANTILE_DISCRETE ? neighbours.value
                                            : quantile_interpolate(neighbours.value, neighbours.next_value,
                                                                   weight, &loader->wide_arena);
    return true;
}

[[nodiscard]] static bool quantile_finalize(const sumac_agg_states *states, sumac_quantile_method method,
                                            sumac_agg_results *out, sumac_error *err)
{
    sumac_number fraction;
    if (number_parse(states->call->parameter, NUMBER_STYLE_POINT, &fraction, out->arena) != NUMBER_OK)
        return sumac_fail(err, SUMAC_EUSAGE, nullptr, "%s needs a fraction", states->call->function->name);
    value_loader loader = {};
    bool ok = true;
    for (size_t i = 0; ok && i < states->count; i++) {
        sumac_number quantile;
        ok = find_quantile(agg_get_state(states, i), states->list_context, fraction, method, &loader,
                           &quantile, err);
        out->words[i] = number_copy(quantile, out->arena);
    }
    free(loader.values);
    arena_free(&loader.wide_arena);
    return ok;
}

[[nodiscard]] static bool quantile_cont_finalize(const sumac_agg_states *states, sumac_agg_results *out,
                                                 sumac_error *err)
{
    return quantile_finalize(states, QUANTILE_CONTINUOUS, out, err);
}

[[nodiscard]] static bool quantile_disc_finalize(const sumac_agg_states *states, sumac_agg_results *out,
                                                 sumac_error *err)
{
    return quantile_finalize(states, QUANTILE_DISCRETE, out, err);
}

static const sumac_agg_ops quantile_ops = {quantile_update, value_list_pack_states, value_list_merge_states,
                                           sizeof(sumac_value_list)};

bool quantile_get_method(const sumac_agg_function *function, sumac_quantile_method *method)
{
    *method = function->finalize == quantile_disc_finalize ? QUANTILE_DISCRETE : QUANTILE_CONTINUOUS;
    return function->ops == &quantile_ops;
}

#define QUANTILE(function_name, parameter_kind, fraction, finalize_fn)                                       \
    {.name = (function_name),                                                                                \
     .arg_count = 1,                                                                                         \
     .uses = {USE_NUMBER},                                                                                   \
     .parameter = (parameter_kind),                                                                          \
     .default_parameter = (fraction),                                                                        \
     .ops = &quantile_ops,                                                                                   \
     .finalize = (finalize_fn)}

/* clang-format off */
const sumac_agg_function quantile_aggregates[] = {
    QUANTILE("quantile_cont", AGG_FRACTION, nullptr, quantile_cont_finalize),
    QUANTILE("quantile_disc", AGG_FRACTION, nullptr, quantile_disc_finalize),
    QUANTILE("median", AGG_NO_PARAMETER, "0.5", quantile_cont_finalize),
    QUANTILE("pNN", AGG_NO_PARAMETER, "0.5", quantile_cont_finalize), /* the planner sets the fraction */
    {},
};
/* clang-format on */
