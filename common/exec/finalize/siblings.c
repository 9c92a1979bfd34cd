#include "common/exec/finalize/siblings.h"

uint8_t siblings_get_depth(const sumac_plan *plan, size_t key_count, sumac_grouping_set set)
{
    uint64_t coarser_levels = 0; /* bit n is set if a set coarser than `set` rolls up n keys */
    sumac_grouping_set key_bits = (UINT64_C(1) << MIN(key_count, GROUPING_SET_MAX_KEYS)) - 1;
    for (size_t i = 0; i < plan->set_count; i++) {
        int rolled_up_count = __builtin_popcountll(plan->sets[i] & key_bits);
        if (rolled_up_count > __builtin_popcountll(set & key_bits))
            coarser_levels |= UINT64_C(1) << rolled_up_count;
    }
    return (uint8_t)__builtin_popcountll(coarser_levels);
}

static const sumac_sibling_header *get_sibling_header(const sumac_record *record)
{
    return (const sumac_sibling_header *)record_get_payload(record).data;
}

bool siblings_add_record(sumac_siblings *siblings, const sumac_record *record, sumac_sorter *second_sorter,
                         sumac_error *err)
{
    const sumac_sibling_header *header = get_sibling_header(record);
    sumac_buffer *path = &siblings->path;
    path->len = header->depth ? siblings->path_ends[header->depth - 1] : 0;
    buffer_append(path, header + 1, header->terms_len);
    buffer_append_text(path, record_get_key(record));
    siblings->path_ends[header->depth] = path->len;
    buffer_append_byte(path, (char)SORT_KEY_AFTER); /* sorts the row after its children */
    return sorter_add_record(second_sorter, 0, buffer_get_text(path), record_get_payload(record), err);
}

sumac_text siblings_apply_limit(sumac_siblings *siblings, const sumac_record *record, uint64_t limit)
{
    const sumac_sibling_header *header = get_sibling_header(record);
    uint64_t *preceding_counts = siblings->preceding_counts;
    bool is_visible = !header->is_hidden;
    for (size_t depth = 1; depth <= header->depth; depth++)
        is_visible &= preceding_counts[depth] < limit;
    preceding_counts[header->depth] += !header->is_hidden || preceding_counts[header->depth + 1] > 0;
    preceding_counts[header->depth + 1] = 0;

    sumac_text payload = record_get_payload(record);
    size_t skipped_bytes = is_visible ? sizeof *header + header->terms_len : payload.len;
    return text_skip(payload, skipped_bytes);
}
