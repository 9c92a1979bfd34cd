/*
 * The codes of a row are concatenated into one long key. Each round sorts by one slice of it, from the least
 * significant, as words that hold the slice above the row index. A round partitions the words by their top
 * digit, and then sorts each bucket in the cache. Trailing keys that are already in order take no round.
 */
#include "common/exec/window/code_sort.h"

#include "common/base/memory.h"
#include "common/base/pages.h"
#include "common/base/parallel.h"

constexpr unsigned MAX_DIGIT_BITS = 11;
constexpr unsigned MIN_DIGIT_BITS = 4;
/* A bucket of 2^BUCKET_ROW_BITS words and its copy fit in the L2 cache. */
constexpr unsigned BUCKET_ROW_BITS = 15;
constexpr size_t MAX_CACHED_ROWS = (size_t)8 << BUCKET_ROW_BITS;
constexpr size_t MIN_CHUNK_ROWS = 64 * KIB;
constexpr size_t CHUNKS_PER_THREAD = 4;

typedef struct {
    const sumac_code_sort *sort;
    size_t sorted_key_count;
    unsigned *key_offsets; /* of each key's lowest bit in the concatenated key */
    size_t chunk_rows, chunk_count;
    unsigned row_bits;
    uint64_t *entries;
    uint64_t *previous; /* the entries of the previous round; NULL in the first */
    uint64_t
        *scratch; /* for a bucket that exceeds its thread's buffer; otherwise untouched in the first round */
    uint64_t *bucket_buffers; /* MAX_CACHED_ROWS for each thread */
    uint8_t *boundaries;

    /* Per-round state. */
    unsigned slice_start, slice_bits, top_digit_bits;
    uint32_t *chunk_offsets; /* for each chunk, the next index of each bucket */
} sort_state;

static size_t get_bucket_count(const sort_state *state)
{
    return (size_t)1 << state->top_digit_bits;
}

static unsigned get_top_digit_shift(const sort_state *state)
{
    return state->row_bits + state->slice_bits - state->top_digit_bits;
}

static uint64_t make_mask(unsigned bit_count)
{
    return bit_count < 64 ? (UINT64_C(1) << bit_count) - 1 : UINT64_MAX;
}

/* Computes the words of the current round for `count` rows from `start`, in the previous round's order. */
static void load_slices(const sort_state *state, size_t start, size_t count, uint64_t *restrict words)
{
    const uint64_t row_mask = make_mask(state->row_bits);
    for (size_t i = 0; i < count; i++)
        words[i] = state->previous ? state->previous[start + i] & row_mask : start + i;
    for (size_t key_index = 0; key_index < state->sorted_key_count; key_index++) {
        const sumac_key_codes key = state->sort->keys[key_index];
        unsigned offset = state->key_offsets[key_index], low = MAX(offset, state->slice_start);
        unsigned high = MIN(offset + key.bit_count, state->slice_start + state->slice_bits);
        if (low >= high)
            continue;
        const uint64_t mask = make_mask(high - low);
        const unsigned shift = (low - state->slice_start + state->row_bits) % 64; /* already less than 64 */
        if (state->previous)
            for (size_t i = 0; i < count; i++)
                words[i] |= (key.codes[words[i] & row_mask] >> (low - offset) & mask) << shift;
        else
            for (size_t i = 0; i < count; i++)
                words[i] |= (key.codes[start + i] >> (low - offset) & mask) << shift;
    }
}

[[nodiscard]] static bool count_chunk(void *context, size_t thread_index, size_t chunk_index,
                                      sumac_error *err)
{
    (void)thread_index, (void)err;
    const sort_state *state = context;
    uint32_t *counts = state->chunk_offsets + chunk_index * get_bucket_count(state);
    const unsigned shift = get_top_digit_shift(state);
    uint64_t words[BATCH_ROWS];
    size_t end = MIN((chunk_index + 1) * state->chunk_rows, state->sort->row_count);
    for (size_t start = chunk_index * state->chunk_rows; start < end; start += BATCH_ROWS) {
        size_t count = MIN(BATCH_ROWS, end - start);
        load_slices(state, start, count, words);
        for (size_t i = 0; i < count; i++)
            counts[words[i] >> shift]++;
        if (state->previous)
            memcpy(state->previous + start, words, count * sizeof *words);
    }
    return true;
}

/* The first round reads its codes in order, so computing its words again is cheaper than storing them. */
[[nodiscard]] static bool scatter_chunk(void *context, size_t thread_index, size_t chunk_index,
                                        sumac_error *err)
{
    (void)thread_index, (void)err;
    const sort_state state = *(const sort_state *)context;
    uint32_t *offsets = state.chunk_offsets + chunk_index * get_bucket_count(&state);
    const unsigned shift = get_top_digit_shift(&state);
    uint64_t buffer[BATCH_ROWS];
    size_t end = MIN((chunk_index + 1) * state.chunk_rows, state.sort->row_count);
    for (size_t start = chunk_index * state.chunk_rows; start < end; start += BATCH_ROWS) {
        size_t count = MIN(BATCH_ROWS, end - start);
        const uint64_t *words = state.previous ? state.previous + start : buffer;
        if (!state.previous)
            load_slices(&state, start, count, buffer);
        for (size_t i = 0; i < count; i++) {
            uint64_t *dest = &state.entries[offsets[words[i] >> shift]++];
            *dest = words[i];
            __builtin_prefetch(dest + 8, 1);
        }
    }
    return true;
}

static void sort_by_digit(const uint64_t *restrict source, uint64_t *restrict dest, size_t count,
                          unsigned shift, unsigned digit_bits)
{
    const uint64_t mask = make_mask(digit_bits);
    uint32_t offsets[1 << MAX_DIGIT_BITS];
    memset(offsets, 0, (mask + 1) * sizeof *offsets);
    for (size_t i = 0; i < count; i++)
        offsets[source[i] >> shift & mask]++;
    for (uint32_t digit = 0, start = 0, size; digit <= mask; digit++, start += size) {
        size = offsets[digit];
        offsets[digit] = start;
    }
    for (size_t i = 0; i < count; i++)
        dest[offsets[source[i] >> shift & mask]++] = source[i];
}

[[nodiscard]] static bool sort_bucket(void *context, size_t thread_index, size_t bucket_index,
                                      sumac_error *err)
{
    (void)err;
    const sort_state *state = context;
    const uint32_t *ends = state->chunk_offsets + (state->chunk_count - 1) * get_bucket_count(state);
    size_t start = bucket_index ? ends[bucket_index - 1] : 0, count = ends[bucket_index] - start;
    uint64_t *source = state->entries + start;
    uint64_t *dest = count <= MAX_CACHED_ROWS ? state->bucket_buffers + thread_index * MAX_CACHED_ROWS
                                              : state->scratch + start;
    unsigned max_digit_bits = MIN(MAX(get_bit_width(count), MIN_DIGIT_BITS), MAX_DIGIT_BITS);
    for (unsigned shift = state->row_bits, end = get_top_digit_shift(state); count > 1 && shift < end;) {
        unsigned digit_bits = (end - shift) / ((end - shift + max_digit_bits - 1) / max_digit_bits);
        sort_by_digit(source, dest, count, shift, digit_bits);
        shift += digit_bits;
        uint64_t *sorted = dest;
        dest = source;
        source = sorted;
    }
    if (source != state->entries + start)
        memcpy(dest, source, count * sizeof *dest);
    return true;
}

[[nodiscard]] static bool run_round(sort_state *state, sumac_error *err)
{
    size_t thread_count = state->sort->thread_count;
    unsigned size_bits = state->row_bits - MIN(state->row_bits, BUCKET_ROW_BITS);
    state->top_digit_bits = MIN(MAX(size_bits, 1), MIN(state->slice_bits, MAX_DIGIT_BITS));
    size_t bucket_count = get_bucket_count(state);
    state->chunk_offsets = MEM_ARRAY(uint32_t, state->chunk_count *bucket_count);
    bool ok = parallel_run(thread_count, state->chunk_count, count_chunk, state, err);
    uint32_t start = 0;
    for (size_t bucket_index = 0; bucket_index < bucket_count; bucket_index++) {
        for (size_t i = bucket_index; i < state->chunk_count * bucket_count; i += bucket_count) {
            uint32_t size = state->chunk_offsets[i];
            state->chunk_offsets[i] = start;
            start += size;
        }
    }
    ok = ok && parallel_run(thread_count, state->chunk_count, scatter_chunk, state, err) &&
         parallel_run(MIN(thread_count, state->chunk_count), bucket_count, sort_bucket, state, err);
    free(state->chunk_offsets);
    return ok;
}

/* Returns the codes of key `key_index` for `count` sorted rows from `start`. They may be stored in `buffer`.
 */
static const uint64_t *load_sorted_codes(const sort_state *state, size_t key_index, size_t start,
                                         size_t count, uint64_t *restrict buffer)
{
    const sumac_key_codes key = state->sort->keys[key_index];
    if (!state->entries)
        return key.codes + start;
    const uint64_t *entries = state->entries + start;
    if (key_index < state->sorted_key_count && state->key_offsets[key_index] >= state->slice_start) {
        const unsigned shift = state->key_offsets[key_index] - state->slice_start + state->row_bits;
        for (size_t i = 0; i < count; i++)
            buffer[i] = entries[i] >> shift; /* includes the earlier keys, whose levels are no lower */
    } else {
        const uint64_t row_mask = make_mask(state->row_bits);
        for (size_t i = 0; i < count; i++)
            buffer[i] = key.codes[entries[i] & row_mask];
    }
    return buffer;
}

[[nodiscard]] static bool find_boundaries(void *context, size_t thread_index, size_t chunk_index,
                                          sumac_error *err)
{
    (void)thread_index, (void)err;
    const sort_state *state = context;
    uint64_t buffer[BATCH_ROWS + 1];
    size_t end = MIN((chunk_index + 1) * state->chunk_rows, state->sort->row_count);
    for (size_t start = MAX(chunk_index * state->chunk_rows, 1); start < end; start += BATCH_ROWS) {
        size_t count = MIN(BATCH_ROWS, end - start);
        uint8_t *restrict boundaries = state->boundaries + start;
        for (size_t key_index = state->sort->key_count; key_index-- > 0;) {
            const uint8_t level = state->sort->levels[key_index];
            if (level == 0 || state->sort->keys[key_index].bit_count == 0)
                continue;
            const uint64_t *codes = load_sorted_codes(state, key_index, start - 1, count + 1, buffer);
            for (size_t i = 0; i < count; i++)
                boundaries[i] = codes[i] != codes[i + 1] ? level : boundaries[i];
        }
    }
    return true;
}

void permutation_free(sumac_permutation *permutation)
{
    mem_unmap(permutation->entries, permutation->row_count * sizeof(uint64_t));
    permutation->entries = nullptr;
}

bool code_sort_rows(const sumac_code_sort *sort, sumac_permutation *permutation, uint8_t *boundaries,
                    sumac_error *err)
{
    size_t array_bytes = sort->row_count * sizeof(uint64_t);
    size_t buffer_bytes = sort->thread_count * MAX_CACHED_ROWS * sizeof(uint64_t);
    sort_state state = {
        .sort = sort,
        .sorted_key_count = sort->key_count,
        .key_offsets = MEM_ARRAY(unsigned, sort->key_count),
        .chunk_rows = MAX(MIN_CHUNK_ROWS, sort->row_count / (sort->thread_count * CHUNKS_PER_THREAD) + 1),
        .row_bits = get_bit_width(sort->row_count),
        .boundaries = boundaries};
    state.chunk_count = (sort->row_count + state.chunk_rows - 1) / state.chunk_rows;
    while (state.sorted_key_count && sort->keys[state.sorted_key_count - 1].is_sorted)
        state.sorted_key_count--;
    unsigned total_bits = 0, max_slice_bits = 64 - state.row_bits;
    for (size_t i = state.sorted_key_count; i-- > 0; total_bits += sort->keys[i].bit_count)
        state.key_offsets[i] = total_bits;
    if (total_bits) {
        state.entries = mem_map(array_bytes);
        state.scratch = mem_map(array_bytes);
        state.bucket_buffers = mem_map(buffer_bytes);
    }
    bool ok = true;
    /* The last slice is the longest, so that most boundaries can be read from it. */
    while (ok && state.slice_start + state.slice_bits < total_bits) {
        state.slice_start += state.slice_bits;
        state.slice_bits = (total_bits - state.slice_start - 1) % max_slice_bits + 1;
        if (state.slice_start) {
            state.previous = state.entries;
            state.entries = state.scratch;
            state.scratch = state.previous;
        }
        ok = run_round(&state, err);
    }
    mem_unmap(state.scratch, array_bytes);
    mem_unmap(state.bucket_buffers, buffer_bytes);
    *permutation = (sumac_permutation){state.entries, sort->row_count, state.row_bits};
    ok = ok && parallel_run(sort->thread_count, state.chunk_count, find_boundaries, &state, err);
    free(state.key_offsets);
    return ok;
}
