#include "common/exec/finalize/grouping_sets.h"

#include "common/agg/keys.h"
#include "common/base/memory.h"
#include "common/exec/distinct.h"

#include <limits.h>

/* Even a spilled store takes memory, and a cube has thousands of sets. */
constexpr size_t MAX_PARENTS = 64;

typedef struct {
    sumac_grouping_set set;
    size_t multiplicity; /* the number of occurrences in the plan's `sets` */
    /* per table index: the unmerged chunks, and after the merge the merged groups */
    sumac_spill_store **stores;
    bool is_root;
    bool is_parent; /* its merged groups are retained for coarser sets */
    atomic_uint_fast64_t group_count;
} set_state;

typedef struct {
    const sumac_plan *plan;
    const sumac_grouping *grouping;
    const sumac_exec_context *exec;
    sumac_groups_fn *on_groups;
    void *context;
    bool emits_empty_groups;
    set_state *sets; /* parents first */
    size_t set_count, parent_count;
    atomic_uint diagnostics;
    sumac_arena arena;
    sumac_arena *scratch; /* one per thread */
} set_finalizer;

/* The merge of one table of one grouping set. */
typedef struct {
    set_finalizer *ctx;
    set_state *current;
    size_t table_index;
    sumac_thread_tables *targets; /* for a distinct source: flushes into the set's plain store */
    sumac_spill_store *merged;    /* receives the merged groups; NULL if no coarser set needs them */
} merge_step;

/*
 * A set's bits are its rolled-up keys, so ascending order puts parents first. In a cube it is a depth-first
 * order, which needs few parents at a time.
 */
static int compare_sets(const void *a, const void *b)
{
    sumac_grouping_set left = *(const sumac_grouping_set *)a, right = *(const sumac_grouping_set *)b;
    return (left > right) - (left < right);
}

static void move_root_stores(set_state *current, sumac_partials *partials)
{
    size_t table_count = grouping_get_table_count(&partials->grouping);
    for (size_t root_index = 0; root_index < partials->grouping.root_count; root_index++) {
        if (partials->grouping.root_sets[root_index] != current->set)
            continue;
        current->is_root = true;
        for (size_t table_index = 0; table_index < table_count; table_index++) {
            current->stores[table_index] = partials->stores[root_index * table_count + table_index];
            partials->stores[root_index * table_count + table_index] = nullptr;
        }
    }
}

static void init_set_states(set_finalizer *ctx, sumac_partials *partials)
{
    /* The first root may not be among the plan's sets, so it is listed once more, with no multiplicity. */
    size_t count = ctx->plan->set_count + 1;
    sumac_grouping_set *sorted_sets = memcpy(ARENA_ARRAY(&ctx->arena, sumac_grouping_set, count),
                                             ctx->plan->sets, (count - 1) * sizeof *sorted_sets);
    sumac_grouping_set first_root = sorted_sets[count - 1] = ctx->grouping->root_sets[0];
    qsort(sorted_sets, count, sizeof *sorted_sets, compare_sets);
    ctx->sets = ARENA_ARRAY(&ctx->arena, set_state, count);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || sorted_sets[i] != sorted_sets[i - 1]) {
            set_state *added = &ctx->sets[ctx->set_count++];
            added->set = sorted_sets[i];
            added->stores =
                ARENA_ARRAY(&ctx->arena, sumac_spill_store *, grouping_get_table_count(ctx->grouping));
            move_root_stores(added, partials);
            for (size_t later_index = count - 1; later_index > i && !added->is_parent; later_index--)
                added->is_parent = sorted_sets[later_index] != sorted_sets[i] &&
                                   grouping_set_is_subset(sorted_sets[later_index], sorted_sets[i]);
            if (added->set == first_root)
                continue;
        }
        ctx->sets[ctx->set_count - 1].multiplicity++;
    }
}

static const set_state *find_smallest_parent(const set_finalizer *ctx, const set_state *child)
{
    const set_state *smallest = nullptr;
    for (const set_state *other = ctx->sets; other < child; other++)
        if (other->is_parent && grouping_set_is_subset(child->set, other->set) &&
            (!smallest || other->group_count < smallest->group_count))
            smallest = other;
    return smallest;
}

static void destroy_stores(const set_finalizer *ctx, set_state *state)
{
    for (size_t table_index = 0; table_index < grouping_get_table_count(ctx->grouping); table_index++)
        spill_store_destroy(&state->stores[table_index]);
}

/* Returns true if `set` has the high bits of `child`, and is thus on its path in the depth-first order. */
static bool is_on_path(sumac_grouping_set set, sumac_grouping_set child)
{
    return (set ^ child) < (set & -set);
}

/* Releases the oldest parents beyond MAX_PARENTS, except for the roots and the path of `current`. */
static void release_old_parents(set_finalizer *ctx, const set_state *current)
{
    ctx->parent_count += current->is_parent && !current->is_root;
    for (set_state *old = ctx->sets; ctx->parent_count > MAX_PARENTS && old < current; old++) {
        if (!old->is_parent || old->is_root || is_on_path(old->set, current->set))
            continue;
        destroy_stores(ctx, old);
        old->is_parent = false;
        ctx->parent_count--;
    }
}

[[nodiscard]] static bool aggregate_from_parent(set_finalizer *ctx, set_state *child, const set_state *parent,
                                                size_t table_index, sumac_error *err)
{
    size_t *part_indexes = MEM_ARRAY(size_t, ctx->plan->key_count + 1);
    sumac_key_projection projection = {.part_indexes = part_indexes};
    for (size_t key_index = 0; key_index < ctx->plan->key_count; key_index++) {
        if (grouping_set_has_key(child->set, key_index))
            part_indexes[projection.part_count++] = projection.source_part_count;
        projection.source_part_count += grouping_set_has_key(parent->set, key_index);
    }
    if (table_index > 0) /* the last key part is the distinct value */
        part_indexes[projection.part_count++] = projection.source_part_count++;

    child->stores[table_index] = spill_store_new(ctx->exec->pool);
    sumac_thread_tables tables =
        thread_tables_open(ctx->exec, grouping_get_layout(ctx->grouping, table_index),
                           grouping_get_worker_slots(ctx->grouping, table_index), child->stores[table_index]);
    bool ok = merger_roll_up(parent->stores[table_index], &projection, &tables, err);
    free(part_indexes);
    return thread_tables_close(&tables, ok, err);
}

static sumac_vector make_null_vector(sumac_type type, size_t count, sumac_arena *arena)
{
    sumac_text *key_parts = arena_alloc(arena, count * sizeof *key_parts);
    for (size_t i = 0; i < count; i++)
        key_parts[i] = TEXT_NULL;
    sumac_vector nulls;
    key_parts_to_values(key_parts, count, type, &nulls, arena);
    return nulls;
}

[[nodiscard]] static bool read_keys(const sumac_plan *plan, sumac_grouping_set set,
                                    const sumac_group_batch *batch, sumac_vector *keys, sumac_arena *arena)
{
    const sumac_text **key_parts =
        keys_split_parts(batch->keys, batch->count, grouping_set_count_keys(set, plan->key_count), arena);
    for (size_t key_index = 0; key_parts && key_index < plan->key_count; key_index++) {
        sumac_type type = expr_pool_get_type(plan->exprs, plan->keys[key_index]);
        if (!grouping_set_has_key(set, key_index))
            keys[key_index] = make_null_vector(type, batch->count, arena);
        else if (!key_parts_to_values(*key_parts++, batch->count, type, &keys[key_index], arena))
            return false;
    }
    return key_parts != nullptr;
}

[[nodiscard]] static bool compute_results(set_finalizer *ctx, sumac_group_table *table,
                                          const sumac_group_batch *batch, sumac_vector *results,
                                          sumac_arena *arena, sumac_error *err)
{
    for (size_t i = 0; i < ctx->plan->aggregate_count; i++) {
        const sumac_aggregate *call = &ctx->plan->aggregates[i];
        sumac_agg_states states = layout_get_states(&ctx->grouping->layout, ctx->grouping->slot_indexes[i],
                                                    table, batch->groups, batch->count);
        states.call = call;
        sumac_type type = aggregate_get_result_type(call);
        sumac_agg_results out = {.arena = arena, .max_cell_bytes = MIN(ctx->exec->table_budget_bytes, GIB)};
        if (type_is_text(type))
            out.cells = arena_alloc(arena, batch->count * sizeof *out.cells);
        else
            out.words = arena_alloc(arena, batch->count * sizeof *out.words);
        if (!call->function->finalize(&states, &out, err))
            return false;
        results[i] = (sumac_vector){.type = type, .cells = out.cells, .words = out.words};
        if (out.diagnostics)
            ctx->diagnostics |= out.diagnostics;
    }
    return true;
}

[[nodiscard]] static bool emit_groups(set_finalizer *ctx, set_state *current, size_t thread_index,
                                      sumac_group_table *table, sumac_error *err)
{
    const sumac_plan *plan = ctx->plan;
    sumac_arena *scratch = &ctx->scratch[thread_index];
    sumac_group_batch batch;
    /* Results are copied several times before output, so groups with large states use small batches. */
    size_t max_batch_groups = 256 * KIB / (table->heap.total_bytes / table->count + 1) + 1;
    current->group_count += table->count;
    for (size_t first_index = 0; current->multiplicity && first_index < table->count;
         first_index += batch.count) {
        arena_reset(scratch);
        group_table_read_batch(table, first_index, max_batch_groups, &batch);
        sumac_vector *columns =
            arena_alloc(scratch, (plan->key_count + plan->aggregate_count) * sizeof *columns);
        if (!read_keys(plan, current->set, &batch, columns, scratch))
            return fail_malformed_partial(err);
        if (!compute_results(ctx, table, &batch, columns + plan->key_count, scratch, err))
            return false;
        for (size_t i = 0; i < current->multiplicity; i++)
            if (!ctx->on_groups(ctx->context, thread_index, columns, current->set, batch.count, err))
                return false;
    }
    return true;
}

[[nodiscard]] static bool on_merged_groups(void *context, size_t thread_index, sumac_group_table *table,
                                           sumac_error *err)
{
    const merge_step *step = context;
    const sumac_grouping *grouping = step->ctx->grouping;
    size_t key_count = grouping_set_count_keys(step->current->set, step->ctx->plan->key_count);
    bool ok = step->table_index
                  ? distinct_update_aggregates(table, key_count, &grouping->sources[step->table_index - 1],
                                               step->targets, thread_index, err)
                  : emit_groups(step->ctx, step->current, thread_index, table, err);
    return ok && (!step->merged ||
                  spill_store_add_table(step->merged, table, grouping_get_layout(grouping, step->table_index),
                                        grouping_get_worker_slots(grouping, step->table_index), 0, err));
}

[[nodiscard]] static bool merge_table(set_finalizer *ctx, set_state *current, size_t table_index,
                                      sumac_thread_tables *targets, sumac_error *err)
{
    merge_step step = {ctx, current, table_index, targets,
                       current->is_parent ? spill_store_new(ctx->exec->pool) : nullptr};
    bool ok =
        merger_merge_store(ctx->exec, current->stores[table_index],
                           grouping_get_layout(ctx->grouping, table_index), on_merged_groups, &step, err);
    spill_store_destroy(&current->stores[table_index]);
    current->stores[table_index] = step.merged;
    return ok;
}

static void add_unpivot_groups(set_finalizer *ctx, sumac_group_table *table)
{
    const sumac_plan *plan = ctx->plan;
    size_t last_index = plan->aggregate_count - 1;
    const sumac_operator_plan *unpivot = plan_find_operator(plan, OPERATOR_UNPIVOT);
    for (size_t i = 0; i < unpivot->input_count; i++) {
        char *group;
        group_table_upsert(table, &plan->columns[unpivot->input_columns[i]].name, 1, &group);
        sumac_agg_states states = layout_get_states(
            &ctx->grouping->layout, ctx->grouping->slot_indexes[last_index], table, &group, 1);
        plan->aggregates[last_index].function->ops->update(
            &states, &(sumac_agg_rows){.positions = &(uint64_t){i + 1}});
    }
}

/* Emits the groups that exist without input rows: the grand total, and one per column of a profile. */
[[nodiscard]] static bool emit_empty_groups(set_finalizer *ctx, set_state *current, sumac_error *err)
{
    const sumac_state_layout *layout = &ctx->grouping->layout;
    sumac_group_table table;
    char *group;
    group_table_init(&table, layout_get_size(layout, layout->slot_count), ctx->exec->seed);
    if (ctx->plan->finalize.emits_empty_unpivot_groups)
        add_unpivot_groups(ctx, &table);
    else if (grouping_set_count_keys(current->set, ctx->plan->key_count) == 0)
        group_table_upsert(&table, keys_join_parts(nullptr, 0, 1, &ctx->arena), 1, &group);
    bool ok = table.count == 0 || emit_groups(ctx, current, 0, &table, err);
    group_table_free(&table);
    return ok;
}

/*
 * Spills stores until the buffer pool is at most half full, to free memory for the stores that are written
 * next.
 */
[[nodiscard]] static bool spill_idle_stores(set_finalizer *ctx, sumac_error *err)
{
    const sumac_buffer_pool *pool = ctx->exec->pool;
    size_t table_count = grouping_get_table_count(ctx->grouping);
    /* All smaller stores together fit in half of the pool, and their blocks would be tiny. */
    size_t min_bytes = pool->limit_bytes / (2 * MAX_PARENTS * table_count);
    for (size_t i = 0; i < ctx->set_count && pool->used_bytes > pool->limit_bytes / 2; i++) {
        for (sumac_spill_store **store = ctx->sets[i].stores; store < ctx->sets[i].stores + table_count;
             store++)
            if (*store && spill_store_get_memory_usage(*store) > min_bytes && !spill_store_flush(*store, err))
                return false;
    }
    return true;
}

[[nodiscard]] static bool finalize_set(set_finalizer *ctx, set_state *current, sumac_error *err)
{
    const sumac_grouping *grouping = ctx->grouping;
    const set_state *parent = current->is_root ? nullptr : find_smallest_parent(ctx, current);
    for (size_t table_index = 0; parent && table_index < grouping_get_table_count(grouping); table_index++)
        if (!spill_idle_stores(ctx, err) || !aggregate_from_parent(ctx, current, parent, table_index, err))
            return false;
    for (size_t source_index = 0; source_index < grouping->source_count; source_index++) {
        sumac_thread_tables targets = thread_tables_open(
            ctx->exec, &grouping->layout, grouping->sources[source_index].target_slots, current->stores[0]);
        if (!thread_tables_close(&targets,
                                 spill_idle_stores(ctx, err) &&
                                     merge_table(ctx, current, 1 + source_index, &targets, err),
                                 err))
            return false;
    }
    if (!spill_idle_stores(ctx, err) || !merge_table(ctx, current, 0, nullptr, err))
        return false;
    release_old_parents(ctx, current);
    return current->group_count > 0 || !ctx->emits_empty_groups || emit_empty_groups(ctx, current, err);
}

bool grouping_sets_finalize(const sumac_plan *plan, sumac_partials *partials, sumac_groups_fn *on_groups,
                            void *context, sumac_grouping_stats *group_stats, sumac_error *err)
{
    set_finalizer ctx = {.plan = plan,
                         .grouping = &partials->grouping,
                         .exec = &partials->exec,
                         .on_groups = on_groups,
                         .context = context,
                         .emits_empty_groups = !partials->is_incomplete};
    ctx.scratch = ARENA_ARRAY(&ctx.arena, sumac_arena, ctx.exec->thread_count);
    init_set_states(&ctx, partials);
    bool ok = true;
    for (size_t i = 0; ok && i < ctx.set_count; i++)
        ok = finalize_set(&ctx, &ctx.sets[i], err);

    *group_stats = (sumac_grouping_stats){.diagnostics = ctx.diagnostics};
    int min_rolled_up_count = INT_MAX;
    for (set_state *state = ctx.sets; state < ctx.sets + ctx.set_count; state++) {
        destroy_stores(&ctx, state);
        group_stats->group_count += state->multiplicity ? state->group_count : 0;
        if (state->multiplicity && __builtin_popcountll(state->set) < min_rolled_up_count) {
            min_rolled_up_count = __builtin_popcountll(state->set);
            group_stats->finest_group_count = state->group_count;
        }
    }
    for (size_t thread_index = 0; thread_index < ctx.exec->thread_count; thread_index++)
        arena_free(&ctx.scratch[thread_index]);
    arena_free(&ctx.arena);
    return ok;
}
