/*
 * The group tables that a plan requires. Workers and the coordinator derive them identically.
 *
 * Workers group only by the root grouping sets, which are not subsets of any other set. Each root has one
 * table for the plain (non-DISTINCT) aggregates, and one table per distinct source, whose key ends with the
 * source's value. Distinct values are therefore merged, bucketed and spilled like any other groups. The
 * coordinator then passes each value to the DISTINCT aggregates once.
 */
#pragma once

#include "common/agg/group_table.h"
#include "common/plan/plan.h"

/* One state in a group. Aggregates with identical states share a slot. */
typedef struct {
    const sumac_aggregate *call;
    const sumac_agg_ops *ops;
    size_t offset;
} sumac_state_slot;

typedef struct {
    size_t first, count;
} sumac_slot_range;

/* The layout of the states in each group of a table. */
typedef struct {
    const sumac_state_slot *slots;
    size_t slot_count;
    const sumac_time_rules *rules;
} sumac_state_layout;

/* What DISTINCT aggregates require about the rows that contain one value. */
typedef struct {
    uint64_t first_position, occurrence_count;
    uint64_t scale; /* for a number: the maximum scale among its occurrences */
} sumac_distinct_value_info;

/* An argument and filter shared by one or more DISTINCT aggregates. */
typedef struct {
    const sumac_aggregate *call;   /* the first of those aggregates */
    sumac_state_layout layout;     /* of the source's table: one sumac_distinct_value_info, or no state */
    sumac_slot_range target_slots; /* the slots of those aggregates in the main layout */
} sumac_distinct_source;

typedef struct {
    sumac_state_layout layout;
    sumac_slot_range non_distinct_slots; /* the leading slots, the only ones that workers update */
    size_t *slot_indexes;                /* one per aggregate of the plan */
    sumac_distinct_source *sources;
    size_t source_count;
    sumac_grouping_set *root_sets;
    size_t root_count;
} sumac_grouping;

/* Derives the tables of `plan`. The result borrows `plan`. */
sumac_grouping grouping_from_plan(const sumac_plan *plan, sumac_arena *arena);

/*
 * Returns the number of tables per root. Table index 0 is the plain table, and index s + 1 is the table of
 * source s. Table IDs number all tables, root by root.
 */
static inline size_t grouping_get_table_count(const sumac_grouping *grouping)
{
    return 1 + grouping->source_count;
}

/* Returns the ID that follows those of all group tables. Its chunks are serialized batches of rows. */
static inline size_t grouping_get_rows_table_id(const sumac_grouping *grouping)
{
    return grouping->root_count * grouping_get_table_count(grouping);
}

static inline const sumac_state_layout *grouping_get_layout(const sumac_grouping *grouping,
                                                            size_t table_index)
{
    return table_index ? &grouping->sources[table_index - 1].layout : &grouping->layout;
}

static inline sumac_slot_range layout_get_all_slots(const sumac_state_layout *layout)
{
    return (sumac_slot_range){0, layout->slot_count};
}

/* Returns the slots that workers update in the table at `table_index`. */
static inline sumac_slot_range grouping_get_worker_slots(const sumac_grouping *grouping, size_t table_index)
{
    return table_index ? layout_get_all_slots(grouping_get_layout(grouping, table_index))
                       : grouping->non_distinct_slots;
}

/* Returns the size in bytes of the first `slot_count` states. */
size_t layout_get_size(const sumac_state_layout *layout, size_t slot_count);

static inline sumac_agg_states layout_get_states(const sumac_state_layout *layout, size_t slot_index,
                                                 sumac_group_table *table, char *const *groups, size_t count)
{
    return (sumac_agg_states){.call = layout->slots[slot_index].call,
                              .groups = groups,
                              .offset = layout->slots[slot_index].offset,
                              .count = count,
                              .heap = &table->heap,
                              .list_context = &table->list_context,
                              .rules = layout->rules};
}

static inline bool grouping_set_has_key(sumac_grouping_set set, size_t key_index)
{
    return key_index >= GROUPING_SET_MAX_KEYS || !(set >> key_index & 1);
}

/* Returns true if `superset` contains every key of `set`. */
static inline bool grouping_set_is_subset(sumac_grouping_set set, sumac_grouping_set superset)
{
    return (superset & ~set) == 0;
}

static inline size_t grouping_set_count_keys(sumac_grouping_set set, size_t key_count)
{
    return key_count - (size_t)__builtin_popcountll(set);
}

static inline size_t aggregate_get_arg_count(const sumac_aggregate *call)
{
    return call->function->arg_count + call->order_count;
}
