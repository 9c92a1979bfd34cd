/* Seeded random choices for property tests. */
#pragma once

#include "common/base/macros.h"

/* Advances `*state`, which may start as any seed, and returns 64 random bits. */
static inline uint64_t random_next_word(uint64_t *state)
{
    *state += 0x9e3779b97f4a7c15;
    sumac_u128 product = (sumac_u128)*state * (*state ^ 0xd1342543de82ef95);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline size_t random_next_below(uint64_t *state, size_t limit)
{
    return (size_t)((sumac_u128)random_next_word(state) * limit >> 64);
}

#define RANDOM_ITEM(state, array) ((array)[random_next_below(state, countof(array))])
