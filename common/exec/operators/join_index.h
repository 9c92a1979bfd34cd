/*
 * Finds the build rows that match probe keys: by equality, and with JOIN_HAS_PREFIX by containment of the
 * last key. Prefixes are hashed with their length, and an address is probed once for each length that occurs,
 * unless a Bloom filter excludes it.
 */
#pragma once

#include "common/exec/join_table.h"
#include "common/exec/operator.h"

/* Lengths 0 to 32 of IPv4, then lengths 0 to 128 of IPv6. */
constexpr size_t PREFIX_CLASS_COUNT = 33 + 129;

/* Set `plan` and `spec`, and zero the other fields. */
typedef struct {
    const sumac_plan *plan;
    const sumac_operator_plan *spec;
    sumac_join_table *table;
    sumac_type *types; /* of the keys, then of the output columns */
    bool has_prefix_class[PREFIX_CLASS_COUNT];
    uint64_t *prefix_filter;      /* a Bloom filter of the prefixes, with one hash function */
    unsigned prefix_filter_shift; /* reduces a hash to a bit index */
    bool *has_null_token;         /* for each output column: some cell is a null token */
    sumac_arena arena;
} sumac_join_index;

/* The matches of a batch: `rows[list * probe_count + i]` heads one list of probe row i. Lists of longer
 * prefixes come first. */
typedef struct {
    sumac_join_row *rows;
    size_t list_count, probe_count;
} sumac_join_matches;

static inline size_t join_count_keys(const sumac_operator_plan *spec)
{
    return spec->expr_count - (spec->flags & JOIN_HAS_CONDITION ? 1 : 0);
}

/* Builds `table` from `spec->table`. Fails if that is corrupt, or if a lookup without a condition has a key
 * twice. */
[[nodiscard]] bool join_index_load(sumac_join_index *index, sumac_error *err);
void join_index_free(sumac_join_index *index);

/* `keys` has the values of the selected rows of `input`. Adds the rows with an invalid address to
 * `bad_records`. */
sumac_join_matches join_index_probe(const sumac_join_index *index, const sumac_vector *keys,
                                    const sumac_operator_batch *input, sumac_bad_records *bad_records,
                                    sumac_arena *arena);
/* Sets `err` to say that the lookup table has several rows for `row` of `keys`. Returns false. */
bool join_index_fail_duplicate(const sumac_join_index *index, const sumac_vector *keys, size_t row,
                               sumac_error *err);
