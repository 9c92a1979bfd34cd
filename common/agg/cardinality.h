/*
 * Counts distinct 64-bit hashes: exactly up to `exact_limit`, and with HyperLogLog above it, at a standard
 * error of 0.81%. The result depends only on the set of hashes. A zero-initialized sketch is empty.
 *
 * All calls on a sketch, and on the sketches merged into it, must pass the same `exact_limit`. Memory is
 * allocated from `arena`.
 */
#pragma once

#include "common/base/arena.h"
#include "common/base/packing.h"

typedef struct {
    union {
        uint64_t *slots;    /* exact mode: an open-addressing hash set; 0 is an empty slot */
        uint8_t *registers; /* HyperLogLog mode */
    };
    uint32_t count; /* the hash count; in HyperLogLog mode, a lower bound of the estimate */
    uint8_t slot_bits;
    bool has_registers;
} sumac_cardinality;

void cardinality_add(sumac_cardinality *sketch, uint64_t hash, size_t exact_limit, sumac_arena *arena);
/* Prefetches the slot or register that adding `hash` will access. */
void cardinality_prefetch(const sumac_cardinality *sketch, uint64_t hash);
void cardinality_pack(const sumac_cardinality *sketch, sumac_buffer *out);
/* Merges a packed sketch from `in`. Invalidates the cursor if the bytes are malformed. */
void cardinality_merge(sumac_cardinality *sketch, sumac_cursor *in, size_t exact_limit, sumac_arena *arena);
/* Returns the distinct count. An inexact result always exceeds `exact_limit`. */
uint64_t cardinality_estimate(const sumac_cardinality *sketch);

static inline bool cardinality_is_exact(const sumac_cardinality *sketch)
{
    return !sketch->has_registers;
}
