/*
 * Applies the sort order and limit among the children of each subtotal. A row's position depends on its
 * ancestors' measures, so two sorts are needed. The first sorts by key with parents first, so that each row
 * can inherit its ancestors' sort keys; the second sorts by those. In both, a payload is a
 * sumac_sibling_header, the row's order terms, and the encoded row.
 */
#pragma once

#include "common/exec/sorter.h"

typedef struct __attribute__((packed)) {
    uint8_t depth; /* 0 for the coarsest grouping set */
    bool is_hidden;
    uint32_t terms_len;
} sumac_sibling_header;

/* Zero-initialize before use. The caller frees `path`. */
typedef struct {
    sumac_buffer path; /* the sort keys of the last row's ancestors, then its own */
    size_t path_ends[GROUPING_SET_MAX_KEYS + 1];
    /* per depth, the number of siblings before the current row */
    uint64_t preceding_counts[GROUPING_SET_MAX_KEYS + 2];
} sumac_siblings;

uint8_t siblings_get_depth(const sumac_plan *plan, size_t key_count, sumac_grouping_set set);
/* Adds `record` to `second_sorter`, keyed by its path. Call for each record of the first sort, in order. */
[[nodiscard]] bool siblings_add_record(sumac_siblings *siblings, const sumac_record *record,
                                       sumac_sorter *second_sorter, sumac_error *err);
/*
 * Returns the encoded row of `record`, or empty text if it fails HAVING or exceeds `limit`. Call for each
 * record of the second sort, in order.
 */
sumac_text siblings_apply_limit(sumac_siblings *siblings, const sumac_record *record, uint64_t limit);
