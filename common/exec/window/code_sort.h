/* A stable, parallel radix sort of row indexes by columns of codes. */
#pragma once

#include "common/exec/window/key_encoder.h"

constexpr size_t CODE_SORT_MAX_ROWS = UINT32_MAX;
/* The peak memory of a sort. Half of it remains as the permutation. */
constexpr size_t CODE_SORT_BYTES_PER_ROW = 2 * sizeof(uint64_t);

typedef struct {
    uint64_t *entries; /* NULL for the identity; else the low `row_bits` of each are a row index */
    size_t row_count;
    unsigned row_bits;
} sumac_permutation;

static inline uint64_t permutation_get_row_mask(const sumac_permutation *permutation)
{
    return (UINT64_C(1) << permutation->row_bits) - 1;
}

void permutation_free(sumac_permutation *permutation);

typedef struct {
    const sumac_key_codes *keys; /* the most significant is first */
    const uint8_t *levels;       /* one for each key; they do not increase */
    size_t key_count, row_count, thread_count;
} sumac_code_sort;

/*
 * Sorts the rows. Sets each of the zeroed `boundaries` to the level of the first key in which that sorted row
 * differs from its predecessor. The caller frees `permutation`, even on failure.
 */
[[nodiscard]] bool code_sort_rows(const sumac_code_sort *sort, sumac_permutation *permutation,
                                  uint8_t *boundaries, sumac_error *err);
