#include "common/exec/operator_chain.h"

#include "common/base/memory.h"

typedef struct {
    const sumac_operator_ops *ops;
    sumac_operator_context context;
    void *state;
    sumac_operator_batch input;
    bool has_input;
    uint64_t unmatched_count; /* for the current scanned batch */
} chain_link;

struct sumac_operator_chain {
    sumac_arena arena;
    chain_link *links;
    size_t link_count;
    sumac_operator_batch scanned; /* its `row_count` is 0 once the first operator has received it */
};

static const bool *find_live_columns(const sumac_plan *plan, size_t operator_index, sumac_arena *arena)
{
    uint8_t *uses = ARENA_ARRAY(arena, uint8_t, plan->column_count);
    bool *is_live = ARENA_ARRAY(arena, bool, plan->column_count);
    operators_collect_uses(plan, operator_index + 1, uses);
    for (size_t i = 0; i < plan->column_count; i++)
        is_live[i] = uses[i] != 0;
    return is_live;
}

sumac_operator_chain *operator_chain_new(const sumac_plan *plan, size_t budget_bytes,
                                         sumac_bad_records *bad_records, sumac_scan_stats *stats)
{
    sumac_operator_chain *chain = MEM_NEW(sumac_operator_chain);
    chain->link_count = plan->operator_count;
    chain->links = ARENA_ARRAY(&chain->arena, chain_link, chain->link_count);
    for (size_t i = 0; i < chain->link_count; i++) {
        chain_link *link = &chain->links[i];
        link->ops = operator_find_ops(plan->operators[i].kind);
        link->context =
            (sumac_operator_context){plan,
                                     &plan->operators[i],
                                     find_live_columns(plan, i, &chain->arena),
                                     budget_bytes / chain->link_count,
                                     bad_records,
                                     &link->unmatched_count,
                                     stats,
                                     ARENA_ARRAY(&chain->arena, sumac_column, plan->column_count)};
        link->state = link->ops->create(&link->context);
    }
    return chain;
}

void operator_chain_destroy(sumac_operator_chain **chain)
{
    sumac_operator_chain *self = *chain;
    if (!self)
        return;
    for (size_t i = 0; i < self->link_count; i++)
        self->links[i].ops->destroy(self->links[i].state);
    arena_free(&self->arena);
    free(self);
    *chain = nullptr;
}

void operator_chain_set_input(sumac_operator_chain *chain, const sumac_operator_batch *input)
{
    chain->scanned = *input;
    for (size_t i = 0; i < chain->link_count; i++) {
        chain->links[i].has_input = false;
        chain->links[i].unmatched_count = 0;
    }
}

void operator_chain_add_unmatched_counts(const sumac_operator_chain *chain, uint64_t *counts)
{
    for (size_t i = 0; i < chain->link_count; i++)
        counts[i] += chain->links[i].unmatched_count;
}

/* Produces the next batch of the first `link_count` operators. */
[[nodiscard]] static bool pull_batch(sumac_operator_chain *chain, size_t link_count,
                                     sumac_operator_batch *output, sumac_error *err)
{
    if (link_count == 0) {
        *output = chain->scanned;
        chain->scanned.row_count = 0;
        return true;
    }
    chain_link *link = &chain->links[link_count - 1];
    for (output->row_count = 0; output->row_count == 0; link->has_input = output->row_count > 0) {
        if (!link->has_input) {
            if (!pull_batch(chain, link_count - 1, &link->input, err))
                return false;
            if (link->input.row_count == 0)
                return true;
            link->ops->set_input(link->state, &link->input);
        }
        if (!link->ops->next_batch(link->state, output, err))
            return false;
    }
    return true;
}

bool operator_chain_next_batch(sumac_operator_chain *chain, sumac_operator_batch *output, sumac_error *err)
{
    return pull_batch(chain, chain->link_count, output, err);
}
