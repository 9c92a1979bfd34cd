#include "common/agg/value_list.h"

struct sumac_value_list_run {
    sumac_value_list_run *previous;
    uint64_t preceding_bytes; /* in-memory size of all previous runs */
    uint32_t len;             /* set when the next run is started */
    bool is_spilled;          /* if set, `bytes` holds a sumac_spill_block */
    alignas(8) char bytes[];
};

/* Each new run is half the list's size, up to MAX_RUN_BYTES, which bounds the unused capacity of a list. */
constexpr size_t MIN_RUN_BYTES = 16;
constexpr size_t MAX_RUN_BYTES = 8 * KIB;

static sumac_text get_run_bytes(const sumac_value_list *list, const sumac_value_list_run *run)
{
    return run == list->newest_run ? text_from_range(run->bytes, list->next)
                                   : (sumac_text){run->bytes, run->len};
}

static sumac_spill_block get_spilled_block(const sumac_value_list_run *run)
{
    sumac_spill_block block;
    memcpy(&block, run->bytes, sizeof block);
    return block;
}

static uint64_t get_resident_size(const sumac_value_list *list)
{
    const sumac_value_list_run *run = list->newest_run;
    return run ? run->preceding_bytes + (run->is_spilled ? 0 : get_run_bytes(list, run).len) : 0;
}

static sumac_value_list_run *start_run(sumac_value_list *list, size_t capacity, sumac_arena *heap)
{
    sumac_value_list_run *run = arena_alloc(heap, sizeof *run + capacity);
    *run = (sumac_value_list_run){.previous = list->newest_run, .preceding_bytes = get_resident_size(list)};
    if (list->newest_run)
        list->newest_run->len = (uint32_t)get_run_bytes(list, list->newest_run).len;
    *list = (sumac_value_list){.next = run->bytes, .end = run->bytes + capacity, .newest_run = run};
    return run;
}

void value_list_grow(sumac_value_list *list, size_t len, sumac_arena *heap,
                     sumac_value_list_context *list_context)
{
    size_t resident_bytes = get_resident_size(list);
    size_t default_capacity = MIN(MIN_RUN_BYTES + resident_bytes / 16 * 8, MAX_RUN_BYTES);
    start_run(list, MAX(len, default_capacity), heap);
    list_context->largest_list_bytes = MAX(list_context->largest_list_bytes, resident_bytes + len);
}

/*
 * Packs the in-memory items, then the descriptors of the spilled blocks, which exist only in the coordinator.
 */
static void pack_list(const sumac_value_list *list, sumac_buffer *out)
{
    size_t spilled_count = 0;
    pack_varint(out, get_resident_size(list));
    for (const sumac_value_list_run *run = list->newest_run; run; run = run->previous) {
        __builtin_prefetch(run->previous);
        if (run->is_spilled)
            spilled_count++;
        else
            buffer_append_text(out, get_run_bytes(list, run));
    }
    pack_varint(out, spilled_count);
    for (const sumac_value_list_run *run = list->newest_run; spilled_count && run; run = run->previous)
        if (run->is_spilled)
            buffer_append(out, run->bytes, sizeof(sumac_spill_block));
}

void value_list_pack_states(const sumac_agg_states *states, sumac_buffer *out)
{
    agg_prefetch_heap(states, offsetof(sumac_value_list, newest_run));
    for (size_t i = 0; i < states->count; i++)
        pack_list(agg_get_state(states, i), out);
}

static void add_spilled_block(sumac_value_list *list, sumac_spill_block block, sumac_arena *heap)
{
    sumac_value_list_run *run = start_run(list, sizeof block, heap);
    run->is_spilled = true;
    memcpy(run->bytes, &block, sizeof block);
    list->next = list->end;
}

static void merge_items(sumac_value_list *list, sumac_text items, const sumac_agg_states *states)
{
    sumac_value_list_context *list_context = states->list_context;
    sumac_spill_block block;
    if (!list_context->spill || get_resident_size(list) + items.len <= list_context->limit_bytes)
        memcpy(value_list_alloc_item(list, items.len, states->heap, list_context), items.data, items.len);
    else if (!list_context->has_failed &&
             spill_file_write(list_context->spill, items, &block, &list_context->error))
        add_spilled_block(list, block, states->heap);
    else
        list_context->has_failed = true;
}

static void merge_spilled_block(sumac_value_list *list, sumac_cursor *in, const sumac_agg_states *states)
{
    sumac_spill_block block;
    memcpy(&block, unpack_bytes(in, sizeof block).data, sizeof block);
    uint64_t file_size = states->list_context->spill ? spill_file_get_size(states->list_context->spill) : 0;
    if (block.offset >= file_size || block.compressed_len > file_size - block.offset || block.len > GIB)
        cursor_set_error(in);
    else
        add_spilled_block(list, block, states->heap);
}

void value_list_merge_states(const sumac_agg_states *states, sumac_cursor *in)
{
    for (size_t i = 0; i < states->count; i++) {
        sumac_value_list *list = agg_get_state(states, i);
        sumac_text items = unpack_bytes(in, unpack_varint(in));
        if (items.len)
            merge_items(list, items, states);
        for (uint64_t block_count = unpack_varint(in); block_count > 0 && !in->has_error; block_count--)
            merge_spilled_block(list, in, states);
    }
}

uint64_t value_list_get_size(const sumac_value_list *list)
{
    uint64_t bytes = get_resident_size(list);
    for (const sumac_value_list_run *run = list->newest_run; run; run = run->previous)
        bytes += run->is_spilled ? get_spilled_block(run).len : 0;
    return bytes;
}

bool value_list_visit_runs(const sumac_value_list *list, const sumac_value_list_context *list_context,
                           sumac_value_list_visit_fn *visit, void *context, sumac_error *err)
{
    sumac_buffer read_buffer = {};
    bool ok = true;
    for (const sumac_value_list_run *run = list->newest_run; ok && run; run = run->previous) {
        if (run->is_spilled &&
            !spill_file_read(list_context->spill, get_spilled_block(run), &read_buffer, err)) {
            ok = false;
            break;
        }
        sumac_cursor items =
            cursor_from_text(run->is_spilled ? buffer_get_text(&read_buffer) : get_run_bytes(list, run));
        visit(context, &items);
        ok = !items.has_error || fail_malformed_partial(err);
    }
    buffer_free(&read_buffer);
    return ok;
}
