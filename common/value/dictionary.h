/*
 * Dictionary codes. A vector with codes still has all its values, so most code ignores them. An operator that
 * knows them can compute a result once for each code, and reuse it while the dictionary stays the same.
 */
#pragma once

#include "common/value/vector.h"

/* Rows with equal codes have equal values, in all the batches that have the same `dictionary_id`. */
struct sumac_dictionary_codes {
    uint64_t dictionary_id; /* nonzero, and unique within the thread */
    uint32_t code_count;    /* greater than every code */
    const uint32_t *codes;  /* one for each row */
    const void *values;     /* the `cells` or `words` that the codes describe */
};

/* Returns a new `dictionary_id`. */
uint64_t dictionary_allocate_id(void);

/* Returns NULL if `vector` has no codes, or if it is a copy whose values were replaced. */
static inline const sumac_dictionary_codes *vector_get_codes(const sumac_vector *vector)
{
    const void *values = type_is_text(vector->type) ? (const void *)vector->cells : vector->words;
    return vector->codes && vector->codes->values == values ? vector->codes : nullptr;
}

/* Returns the entries of `dictionary` at `count` codes, with those codes. Ignores `codes.values`. */
sumac_vector vector_from_dictionary(const sumac_vector *dictionary, sumac_dictionary_codes codes,
                                    size_t count, sumac_arena *arena);
