#include "common/exec/join_table.h"

#include "common/agg/group_table_key.h"
#include "common/agg/keys.h"
#include "common/base/memory.h"
#include "common/base/pages.h"
#include "common/base/sysinfo.h"
#include "common/exec/join_column.h"
#include "common/expr/padded_text.h"

constexpr size_t MAX_INLINE_KEY_BYTES = 11;
constexpr unsigned TAG_SHIFT = 24;
constexpr uint32_t TAG_NULL = 0xfe;
constexpr uint32_t TAG_EXTERNAL = 0xff;
/* A small table has more slots for each row, up to this count, so that its probes rarely collide. */
constexpr size_t MAX_SPARSE_SLOTS = 16 * KIB;

/*
 *                     head                            tail
 *     inline key      its first 8 bytes               its next 3 bytes, and its length as the tag
 *     external key    the address of external_key     3 bytes of its hash, and TAG_EXTERNAL
 */
typedef struct {
    uint64_t head;
    uint32_t tail;
    sumac_join_row row; /* JOIN_NO_ROW if the slot is empty */
} table_slot;

typedef struct {
    size_t len;
    char bytes[];
} external_key;

struct sumac_join_table {
    uint64_t seed;
    table_slot *slots; /* linear probing, at most half full */
    size_t slot_count;
    size_t row_count, row_capacity; /* both include JOIN_NO_ROW */
    sumac_join_row *next_rows;      /* the next row with the same key; NULL while all keys are unique */
    sumac_arena external_keys;
    size_t column_count;
    sumac_join_column_values columns[];
};

/* The keys of a batch. The `row` of each is the index of the next slot to examine. */
typedef struct {
    table_slot keys[BATCH_ROWS];
    bool has_external_key;
} key_batch;

uint64_t join_table_estimate_bytes(uint64_t row_count, size_t column_count, uint64_t text_bytes)
{
    /* The first key part takes no array. */
    return text_bytes + row_count * (2 * sizeof(table_slot) + sizeof(sumac_join_row) +
                                     (MAX(column_count, 1) - 1) * (sizeof(sumac_text) + sizeof(uint16_t)));
}

uint64_t join_key_hash(sumac_text key, uint64_t seed)
{
    return XXH3_64bits_withSeed(key.data, key.len, seed);
}

const sumac_text *join_keys_encode(const sumac_vector *parts, size_t part_count, size_t row_count,
                                   sumac_arena *arena)
{
    const sumac_text **encoded = arena_alloc(arena, part_count * sizeof *encoded);
    for (size_t i = 0; i < part_count; i++)
        encoded[i] = key_parts_from_values(&parts[i], row_count, arena);
    if (part_count == 1)
        return encoded[0];
    sumac_text *keys = (sumac_text *)keys_join_parts(encoded, part_count, row_count, arena);
    for (size_t i = 0; i < part_count; i++)
        for (size_t row = 0; row < row_count; row++)
            if (UNLIKELY(text_is_null(encoded[i][row])))
                keys[row] = TEXT_NULL;
    return keys;
}

sumac_join_table *join_table_new(const sumac_type *types, size_t column_count, size_t max_row_count)
{
    sumac_join_table *table = mem_calloc(1, sizeof *table + column_count * sizeof *table->columns);
    size_t slot_count = MAX(2 * max_row_count, MIN(8 * max_row_count, MAX_SPARSE_SLOTS)) + 1;
    *table = (sumac_join_table){.seed = sysinfo_get_random(),
                                .slots = mem_map(slot_count * sizeof(table_slot)),
                                .slot_count = slot_count,
                                .row_count = 1,
                                .row_capacity = max_row_count + 1,
                                .column_count = column_count};
    for (size_t i = 0; i < column_count; i++)
        table->columns[i] = join_column_make(types[i], table->row_capacity);
    return table;
}

void join_table_destroy(sumac_join_table **table)
{
    sumac_join_table *self = *table;
    if (!self)
        return;
    mem_unmap(self->slots, self->slot_count * sizeof *self->slots);
    mem_unmap(self->next_rows, self->row_capacity * sizeof *self->next_rows);
    arena_free(&self->external_keys);
    for (size_t i = 0; i < self->column_count; i++)
        join_column_free(&self->columns[i]);
    free(self);
    *table = nullptr;
}

static inline bool is_external(table_slot key)
{
    return key.tail >> TAG_SHIFT == TAG_EXTERNAL;
}

static inline const external_key *get_external_key(const table_slot *slot)
{
    return (const external_key *)(uintptr_t)slot->head; /* NOLINT(performance-no-int-to-ptr) */
}

/* Fills `batch`, and prefetches the first slot of each key. */
static void hash_keys(const sumac_join_table *table, const sumac_text *texts, size_t count, key_batch *batch)
{
    const uint64_t seed = table->seed, tail_seed = hash_fibonacci(~seed), slot_count = table->slot_count;
    const table_slot *slots = table->slots;
    batch->has_external_key = false;
    for (size_t i = 0; i < count; i++) {
        sumac_text text = texts[i];
        table_slot key = {};
        uint64_t hash;
        if (LIKELY(text.len <= MAX_INLINE_KEY_BYTES)) {
            const char *mask = get_key_mask(text.len);
            key.head = load_u64(text.data) & load_u64(mask);
            key.tail = (uint32_t)(load_u64(text.data + 8) & load_u64(mask + 8)) |
                       (text_is_null(text) ? TAG_NULL : (uint32_t)text.len) << TAG_SHIFT;
            hash = hash_fibonacci(multiply_and_fold(key.head ^ seed, key.tail ^ tail_seed));
        } else {
            hash = XXH3_64bits_withSeed(text.data, text.len, seed);
            key.tail = (uint32_t)hash | TAG_EXTERNAL << TAG_SHIFT;
            batch->has_external_key = true;
        }
        key.row = (uint32_t)((sumac_u128)hash * slot_count >> 64);
        __builtin_prefetch(&slots[key.row]);
        batch->keys[i] = key;
    }
}

static inline bool has_external_text(const table_slot *slot, sumac_text text)
{
    return text_equal((sumac_text){get_external_key(slot)->bytes, get_external_key(slot)->len}, text);
}

/* Returns the slot of `key`, or the empty slot where it belongs. */
static inline table_slot *find_slot(const sumac_join_table *table, table_slot key, sumac_text text)
{
    for (size_t index = key.row;; index = index + 1 < table->slot_count ? index + 1 : 0) {
        table_slot *slot = &table->slots[index];
        if (slot->row == JOIN_NO_ROW ||
            (slot->tail == key.tail &&
             (is_external(key) ? has_external_text(slot, text) : slot->head == key.head)))
            return slot;
    }
}

static uint64_t copy_external_key(sumac_join_table *table, sumac_text text)
{
    external_key *key = arena_alloc(&table->external_keys, sizeof *key + text.len);
    key->len = text.len;
    memcpy(key->bytes, text.data, text.len);
    return (uintptr_t)key;
}

size_t join_table_insert(sumac_join_table *table, const sumac_text *keys, const sumac_vector *columns,
                         size_t row_count)
{
    key_batch batch;
    size_t duplicate_index = SIZE_MAX, first_row = table->row_count;
    hash_keys(table, keys, row_count, &batch);
    for (size_t i = 0; i < table->column_count; i++)
        join_column_set_rows(&table->columns[i], first_row, &columns[i], row_count);
    for (size_t i = 0; i < row_count; i++) {
        if (text_is_null(keys[i]))
            continue;
        table_slot *slot = find_slot(table, batch.keys[i], keys[i]);
        if (slot->row == JOIN_NO_ROW) {
            slot->head = is_external(batch.keys[i]) ? copy_external_key(table, keys[i]) : batch.keys[i].head;
            slot->tail = batch.keys[i].tail;
        } else {
            if (!table->next_rows)
                table->next_rows = mem_map(table->row_capacity * sizeof *table->next_rows);
            table->next_rows[first_row + i] = slot->row;
            duplicate_index = MIN(duplicate_index, i);
        }
        slot->row = (sumac_join_row)(first_row + i);
    }
    table->row_count += row_count;
    return duplicate_index;
}

void join_table_finish(sumac_join_table *table)
{
    /* Insertion prepends to each key's list, so the lists are reversed. */
    for (size_t i = 0; table->next_rows && i < table->slot_count; i++) {
        sumac_join_row reversed = JOIN_NO_ROW;
        for (sumac_join_row row = table->slots[i].row, next; row != JOIN_NO_ROW; reversed = row, row = next) {
            next = table->next_rows[row];
            table->next_rows[row] = reversed;
        }
        table->slots[i].row = reversed;
    }
    for (size_t i = 0; i < table->column_count; i++)
        join_column_finish(&table->columns[i], table->row_count, table->seed);
}

bool join_table_has_duplicate_keys(const sumac_join_table *table)
{
    return table->next_rows != nullptr;
}

/*
 * Examines one slot for each of the keys at `indexes`, or for the first `count` keys if `is_first_round`.
 * Leaves in `indexes` the keys that collided, and returns their count. External keys match by their hash. The
 * loop has no unpredictable branch, so its cache misses overlap.
 */
ALWAYS_INLINE size_t probe_slots(const sumac_join_table *table, key_batch *batch, uint16_t *indexes,
                                 size_t count, sumac_join_row *matches, bool is_first_round)
{
    const table_slot *slots = table->slots;
    const uint32_t last_index = (uint32_t)table->slot_count - 1;
    size_t collision_count = 0;
    for (size_t step = 0; step < count; step++) {
        size_t i = is_first_round ? step : indexes[step];
        table_slot *key = &batch->keys[i];
        if (!is_first_round)
            key->row = key->row < last_index ? key->row + 1 : 0;
        const table_slot slot = slots[key->row];
        bool differs = (slot.tail != key->tail) | ((slot.head != key->head) & !is_external(*key));
        matches[i] = slot.row;
        indexes[collision_count] = (uint16_t)i;
        collision_count += differs & (slot.row != JOIN_NO_ROW);
    }
    return collision_count;
}

void join_table_probe(const sumac_join_table *table, const sumac_text *keys, size_t key_count,
                      sumac_join_row *matches)
{
    key_batch batch;
    uint16_t indexes[BATCH_ROWS];
    hash_keys(table, keys, key_count, &batch);
    for (size_t count = probe_slots(table, &batch, indexes, key_count, matches, true); count > 0;)
        count = probe_slots(table, &batch, indexes, count, matches, false);
    if (!batch.has_external_key)
        return;
    size_t candidate_count = 0;
    for (size_t i = 0; i < key_count; i++) {
        indexes[candidate_count] = (uint16_t)i;
        candidate_count += is_external(batch.keys[i]) & (matches[i] != JOIN_NO_ROW);
    }
    for (size_t i = 0; i < candidate_count; i++) {
        const external_key *key = get_external_key(&table->slots[batch.keys[indexes[i]].row]);
        __builtin_prefetch(key);
        __builtin_prefetch(key->bytes + keys[indexes[i]].len - 1);
    }
    for (size_t i = 0; i < candidate_count; i++)
        matches[indexes[i]] = find_slot(table, batch.keys[indexes[i]], keys[indexes[i]])->row;
}

sumac_join_row join_table_get_next(const sumac_join_table *table, sumac_join_row row)
{
    return table->next_rows ? table->next_rows[row] : JOIN_NO_ROW;
}

sumac_vector join_table_gather(const sumac_join_table *table, size_t column_index, const sumac_join_row *rows,
                               size_t row_count, sumac_arena *arena)
{
    return join_column_gather(&table->columns[column_index], rows, row_count, arena);
}
