#include "common/plan/grouping.h"

/* Each root set has its own tables in every worker. More are computed from one root that has all their keys.
 */
constexpr size_t MAX_ROOT_SETS = 64;

static void accumulate_value_info(sumac_distinct_value_info *info, sumac_distinct_value_info other)
{
    info->first_position = MIN(info->first_position - 1, other.first_position - 1) + 1; /* 0 means unset */
    info->occurrence_count += other.occurrence_count;
    info->scale = MAX(info->scale, other.scale);
}

static void value_info_update(const sumac_agg_states *states, const sumac_agg_rows *rows)
{
    const sumac_vector *values = rows->args;
    for (size_t i = 0; i < states->count; i++) {
        uint64_t scale = values->type == TYPE_NUMBER ? number_get_scale(values->words[i]) : 0;
        accumulate_value_info(agg_get_state(states, i),
                              (sumac_distinct_value_info){rows->positions[i], 1, scale});
    }
}

static void value_info_pack(const sumac_agg_states *states, sumac_buffer *out)
{
    for (size_t i = 0; i < states->count; i++) {
        const sumac_distinct_value_info *info = agg_get_state(states, i);
        pack_word(out, info->first_position);
        pack_varint(out, info->occurrence_count);
        pack_varint(out, info->scale);
    }
}

static void value_info_merge(const sumac_agg_states *states, sumac_cursor *in)
{
    for (size_t i = 0; i < states->count; i++) {
        sumac_distinct_value_info other = {.first_position = agg_rebase_position(states, unpack_word(in))};
        other.occurrence_count = unpack_varint(in);
        other.scale = unpack_varint(in);
        accumulate_value_info(agg_get_state(states, i), other);
    }
}

static const sumac_agg_ops value_info_ops = {value_info_update, value_info_pack, value_info_merge,
                                             sizeof(sumac_distinct_value_info)};

size_t layout_get_size(const sumac_state_layout *layout, size_t slot_count)
{
    if (slot_count == 0)
        return 0;
    const sumac_state_slot *last = &layout->slots[slot_count - 1];
    return last->offset + ((last->ops->state_size + 7) & ~(size_t)7);
}

static bool can_share_state(const sumac_aggregate *a, const sumac_aggregate *b)
{
    if (a->function->ops != b->function->ops || a->filter != b->filter ||
        a->function->arg_count != b->function->arg_count || a->order_count != b->order_count)
        return false;
    for (size_t i = 0; i < aggregate_get_arg_count(a); i++)
        if (a->args[i] != b->args[i])
            return false;
    return memcmp(a->directions, b->directions, a->order_count * sizeof *a->directions) == 0;
}

static bool can_share_source(const sumac_aggregate *a, const sumac_aggregate *b)
{
    return a->is_distinct && b->is_distinct && a->args[0] == b->args[0] && a->filter == b->filter;
}

/*
 * Assigns slots to the aggregates that share a source with `distinct_call`, or to the plain aggregates if it
 * is NULL.
 */
static sumac_slot_range add_slots(sumac_grouping *grouping, sumac_state_slot *slots, const sumac_plan *plan,
                                  const sumac_aggregate *distinct_call)
{
    sumac_state_layout *layout = &grouping->layout;
    size_t first = layout->slot_count;
    sumac_expr max_arg = 0;
    for (size_t i = 0; i < plan->aggregate_count; i++) {
        const sumac_aggregate *call = &plan->aggregates[i];
        if (distinct_call ? !can_share_source(call, distinct_call) : call->is_distinct)
            continue;
        /*
         * An argument above `max_arg` has no earlier slot, which avoids a search for each column of a wide
         * file.
         */
        size_t slot_index = call->args[0] > max_arg ? layout->slot_count : first;
        max_arg = MAX(max_arg, call->args[0]);
        while (slot_index < layout->slot_count && !can_share_state(slots[slot_index].call, call))
            slot_index++;
        if (slot_index == layout->slot_count) {
            slots[slot_index] =
                (sumac_state_slot){call, call->function->ops, layout_get_size(layout, slot_index)};
            layout->slot_count++;
        }
        grouping->slot_indexes[i] = slot_index;
    }
    return (sumac_slot_range){first, layout->slot_count - first};
}

static void add_source(sumac_grouping *grouping, sumac_state_slot *slots, const sumac_plan *plan,
                       const sumac_aggregate *call, sumac_arena *arena)
{
    for (size_t s = 0; s < grouping->source_count; s++)
        if (can_share_source(grouping->sources[s].call, call))
            return;
    sumac_state_slot *info_slot = ARENA_NEW(arena, sumac_state_slot);
    *info_slot = (sumac_state_slot){call, &value_info_ops, 0};
    sumac_distinct_source *source = ARENA_PUSH(arena, grouping->sources, grouping->source_count);
    source->call = call;
    source->target_slots = add_slots(grouping, slots, plan, call);
    source->layout = (sumac_state_layout){.slots = info_slot, .rules = grouping->layout.rules};
    for (size_t i = 0; i < source->target_slots.count; i++)
        if (!(slots[source->target_slots.first + i].call->function->flags & AGG_IS_COUNT))
            source->layout.slot_count = 1;
}

static bool is_root_set(const sumac_plan *plan, size_t index)
{
    sumac_grouping_set set = plan->sets[index];
    for (size_t other_index = 0; other_index < plan->set_count; other_index++)
        if (grouping_set_is_subset(set, plan->sets[other_index]) &&
            (plan->sets[other_index] != set || other_index < index))
            return false;
    return true;
}

sumac_grouping grouping_from_plan(const sumac_plan *plan, sumac_arena *arena)
{
    sumac_state_slot *slots = ARENA_ARRAY(arena, sumac_state_slot, plan->aggregate_count);
    sumac_grouping grouping = {.layout = {.slots = slots, .rules = &plan->input.time_rules},
                               .slot_indexes = ARENA_ARRAY(arena, size_t, plan->aggregate_count)};
    grouping.non_distinct_slots = add_slots(&grouping, slots, plan, nullptr);
    for (size_t i = 0; i < plan->aggregate_count; i++)
        if (plan->aggregates[i].is_distinct)
            add_source(&grouping, slots, plan, &plan->aggregates[i], arena);
    for (size_t i = 0; i < plan->set_count; i++)
        if (is_root_set(plan, i))
            *ARENA_PUSH(arena, grouping.root_sets, grouping.root_count) = plan->sets[i];
    if (grouping.root_count > MAX_ROOT_SETS)
        for (; grouping.root_count > 1; grouping.root_count--)
            grouping.root_sets[0] &= grouping.root_sets[grouping.root_count - 1];
    return grouping;
}
