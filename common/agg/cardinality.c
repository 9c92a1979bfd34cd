#include "common/agg/cardinality.h"

#include <math.h>

/*
 * The top INDEX_BITS of a hash select a register, which stores the maximum position of the first 1 bit in the
 * remaining bits.
 */
constexpr int INDEX_BITS = 14;
constexpr size_t REGISTER_COUNT = 1 << INDEX_BITS;
constexpr int MAX_RANK = 64 - INDEX_BITS + 1;
constexpr int INITIAL_SLOT_BITS = 3;
constexpr size_t MAX_EXACT_LIMIT = 1 << 30;

/* A packed sketch is either PACKED_REGISTERS and the registers, or count + 1 and the hashes. */
constexpr int PACKED_REGISTERS = 0;

static size_t get_slot_count(const sumac_cardinality *sketch)
{
    return sketch->slots ? (size_t)1 << sketch->slot_bits : 0;
}

static uint64_t *find_slot(const sumac_cardinality *sketch, uint64_t hash)
{
    size_t mask = ((size_t)1 << sketch->slot_bits) - 1, slot_index = hash & mask;
    while (sketch->slots[slot_index] != hash && sketch->slots[slot_index])
        slot_index = (slot_index + 1) & mask;
    return &sketch->slots[slot_index];
}

static void grow_slots(sumac_cardinality *sketch, sumac_arena *arena)
{
    const sumac_cardinality old = *sketch;
    sketch->slot_bits = old.slots ? old.slot_bits + 1 : INITIAL_SLOT_BITS;
    sketch->slots = ARENA_ARRAY(arena, uint64_t, (size_t)1 << sketch->slot_bits);
    for (size_t i = 0; i < get_slot_count(&old); i++)
        if (old.slots[i])
            *find_slot(sketch, old.slots[i]) = old.slots[i];
}

static void update_register(uint8_t *registers, uint64_t hash)
{
    uint8_t *current = &registers[hash >> (64 - INDEX_BITS)];
    uint8_t rank = (uint8_t)(__builtin_clzll(hash << INDEX_BITS | REGISTER_COUNT / 2) + 1);
    *current = MAX(*current, rank);
}

static void switch_to_registers(sumac_cardinality *sketch, size_t exact_limit, sumac_arena *arena)
{
    uint8_t *registers = ARENA_ARRAY(arena, uint8_t, REGISTER_COUNT);
    for (size_t i = 0; i < get_slot_count(sketch); i++)
        if (sketch->slots[i])
            update_register(registers, sketch->slots[i]);
    uint32_t min_estimate = (uint32_t)MIN(exact_limit, MAX_EXACT_LIMIT) + 1;
    *sketch = (sumac_cardinality){.registers = registers, .count = min_estimate, .has_registers = true};
}

static NEVER_INLINE void insert_hash(sumac_cardinality *sketch, uint64_t hash, size_t exact_limit,
                                     sumac_arena *arena)
{
    if (sketch->count >= MIN(exact_limit, MAX_EXACT_LIMIT)) {
        switch_to_registers(sketch, exact_limit, arena);
        update_register(sketch->registers, hash);
        return;
    }
    if (sketch->count >= get_slot_count(sketch) / 2)
        grow_slots(sketch, arena);
    *find_slot(sketch, hash) = hash;
    sketch->count++;
}

void cardinality_add(sumac_cardinality *sketch, uint64_t hash, size_t exact_limit, sumac_arena *arena)
{
    hash = hash ? hash : UINT64_MAX;
    if (sketch->has_registers)
        update_register(sketch->registers, hash);
    else if (!sketch->slots || !*find_slot(sketch, hash))
        insert_hash(sketch, hash, exact_limit, arena);
}

void cardinality_prefetch(const sumac_cardinality *sketch, uint64_t hash)
{
    if (sketch->has_registers)
        __builtin_prefetch(&sketch->registers[hash >> (64 - INDEX_BITS)]);
    else if (sketch->slots)
        __builtin_prefetch(&sketch->slots[hash & (get_slot_count(sketch) - 1)]);
}

void cardinality_pack(const sumac_cardinality *sketch, sumac_buffer *out)
{
    if (sketch->has_registers) {
        pack_varint(out, PACKED_REGISTERS);
        buffer_append(out, sketch->registers, REGISTER_COUNT);
        return;
    }
    pack_varint(out, sketch->count + 1);
    char *dest = buffer_reserve(out, sketch->count * sizeof(uint64_t));
    for (size_t i = 0; i < get_slot_count(sketch); i++) {
        store_u64(dest, sketch->slots[i]);
        dest += sketch->slots[i] ? sizeof(uint64_t) : 0;
    }
    buffer_set_end(out, dest);
}

static void merge_registers(uint8_t *restrict registers, const uint8_t *restrict other_registers,
                            sumac_cursor *in)
{
    uint8_t max_rank = 0;
    for (size_t i = 0; i < REGISTER_COUNT; i++) {
        uint8_t rank = MIN(other_registers[i], MAX_RANK);
        max_rank = MAX(max_rank, other_registers[i]);
        registers[i] = MAX(registers[i], rank);
    }
    if (max_rank == 0 || max_rank > MAX_RANK)
        cursor_set_error(in);
}

void cardinality_merge(sumac_cardinality *sketch, sumac_cursor *in, size_t exact_limit, sumac_arena *arena)
{
    uint64_t header = unpack_varint(in);
    if (header == PACKED_REGISTERS) {
        sumac_text other_registers = unpack_bytes(in, REGISTER_COUNT);
        if (in->has_error)
            return;
        if (!sketch->has_registers)
            switch_to_registers(sketch, exact_limit, arena);
        merge_registers(sketch->registers, (const uint8_t *)other_registers.data, in);
    } else if (header - 1 > MIN(exact_limit, cursor_get_remaining(in) / sizeof(uint64_t))) {
        cursor_set_error(in);
    } else {
        while (--header)
            cardinality_add(sketch, unpack_word(in), exact_limit, arena);
    }
}

/* Returns the weight of the empty registers, x + x^2 + 2 x^4 + 4 x^8 + ..., for their `fraction` x < 1. */
static double compute_empty_weight(double fraction)
{
    double sum = fraction, factor = 1;
    while (fraction > 0x1p-100) {
        fraction *= fraction;
        sum += fraction * factor;
        factor *= 2;
    }
    return sum;
}

/*
 * Uses Ertl's improved estimator (2017), which needs neither a bias table nor a logarithm, whose result could
 * vary by CPU.
 */
uint64_t cardinality_estimate(const sumac_cardinality *sketch)
{
    if (!sketch->has_registers)
        return sketch->count;
    uint32_t rank_counts[MAX_RANK + 1] = {};
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        rank_counts[sketch->registers[i]]++;
    if (rank_counts[0] == REGISTER_COUNT)
        return sketch->count;

    double weight = 0;
    for (size_t rank = MAX_RANK; rank > 0; rank--)
        weight = (weight + rank_counts[rank]) / 2;
    weight += REGISTER_COUNT * compute_empty_weight((double)rank_counts[0] / REGISTER_COUNT);
    double estimate = (double)REGISTER_COUNT * REGISTER_COUNT / (2 * M_LN2 * weight);
    uint64_t rounded = (uint64_t)(MIN(estimate, 0x1p56) + 0.5);
    return MAX(rounded, sketch->count);
}
