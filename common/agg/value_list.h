/*
 * An aggregate state that stores every item, unordered: the values of a median or the strings of a
 * string_agg. Items are self-delimiting byte strings, stored in runs of whole items. A worker flushes a list
 * before it grows large. The coordinator spills the items that exceed the memory limit, so a single group may
 * be larger than memory.
 */
#pragma once

#include "common/agg/function.h"
#include "common/base/spill_file.h"

/* State shared by all value lists of a group table. Workers use it zero-initialized. */
struct sumac_value_list_context {
    size_t largest_list_bytes; /* approximate in-memory size of the largest list */
    sumac_spill_file *spill;   /* NULL disables spilling */
    size_t limit_bytes;        /* with `spill`: the memory limit of one list or one finalize call */
    bool has_failed;           /* a spill write failed during a merge; `error` has the cause */
    sumac_error error;
};

typedef struct sumac_value_list_run sumac_value_list_run;

/* A zero-initialized list is empty. */
typedef struct {
    char *next, *end; /* the free space of `newest_run` */
    sumac_value_list_run *newest_run;
} sumac_value_list;

void value_list_grow(sumac_value_list *list, size_t len, sumac_arena *heap,
                     sumac_value_list_context *list_context);

/* Appends an uninitialized item of `len` bytes and returns its address. */
static inline char *value_list_alloc_item(sumac_value_list *list, size_t len, sumac_arena *heap,
                                          sumac_value_list_context *list_context)
{
    if (UNLIKELY((uintptr_t)list->end - (uintptr_t)list->next < len))
        value_list_grow(list, len, heap, list_context);
    list->next += len;
    return list->next - len;
}

/* The pack and merge operations of aggregates whose state is a value list. */
void value_list_pack_states(const sumac_agg_states *states, sumac_buffer *out);
void value_list_merge_states(const sumac_agg_states *states, sumac_cursor *in);

/* Returns the items of one list that a worker packed. Sets an error in `in` if it has spilled runs. */
static inline sumac_text value_list_unpack_resident_items(sumac_cursor *in)
{
    sumac_text items = unpack_bytes(in, unpack_varint(in));
    if (unpack_varint(in) != 0)
        cursor_set_error(in);
    return items;
}

/* Returns the size of all items in bytes, including spilled runs. */
uint64_t value_list_get_size(const sumac_value_list *list);

/*
 * The bytes of `run` are padded and valid only during the call. Invalidates the cursor if they are malformed.
 */
typedef void sumac_value_list_visit_fn(void *context, sumac_cursor *run);
/* Calls `visit` for each run. `list_context` is required only if the list may have spilled runs. */
[[nodiscard]] bool value_list_visit_runs(const sumac_value_list *list,
                                         const sumac_value_list_context *list_context,
                                         sumac_value_list_visit_fn *visit, void *context, sumac_error *err);
