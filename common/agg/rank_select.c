#include "common/agg/rank_select.h"

#include "common/agg/strict_order.h"
#include "common/agg/sum64.h"
#include "common/base/interrupt.h"
#include "common/base/memory.h"

#include <math.h>

typedef bool less_than_fn(sumac_number a, sumac_number b);

static inline bool is_word_less(sumac_number a, sumac_number b)
{
    return a < b;
}

/*
 * Moves the numbers less than `pivot` to the front, and with `includes_equal` also those equal to it. Returns
 * their count. Branch-free.
 */
ALWAYS_INLINE size_t partition_numbers(sumac_number *numbers, size_t count, sumac_number pivot,
                                       bool includes_equal, less_than_fn *is_less)
{
    size_t left_count = 0;
    for (size_t i = 0; i < count; i++) {
        sumac_number number = numbers[i];
        numbers[i] = numbers[left_count];
        numbers[left_count] = number;
        left_count += includes_equal ? !is_less(pivot, number) : is_less(number, pivot);
    }
    return left_count;
}

ALWAYS_INLINE sumac_number choose_pivot(const sumac_number *numbers, size_t count, uint64_t *rng_state,
                                        less_than_fn *is_less)
{
    sumac_number samples[3];
    for (size_t i = 0; i < countof(samples); i++) {
        *rng_state = *rng_state * 6364136223846793005U + 1442695040888963407U;
        samples[i] = numbers[(sumac_u128)*rng_state * count >> 64];
    }
    bool is_ascending = is_less(samples[0], samples[1]);
    sumac_number low = samples[!is_ascending], high = samples[is_ascending];
    return is_less(samples[2], low) ? low : is_less(high, samples[2]) ? high : samples[2];
}

ALWAYS_INLINE sumac_rank_pair quickselect_rank(sumac_number *numbers, size_t count, size_t rank,
                                               less_than_fn *is_less)
{
    uint64_t rng_state = (uintptr_t)numbers;
    sumac_number upper_min = WORD_NULL; /* the minimum of the discarded upper partitions */
    for (;;) {
        sumac_number pivot = choose_pivot(numbers, count, &rng_state, is_less);
        size_t left_count = partition_numbers(numbers, count, pivot, false, is_less);
        if (rank < left_count) {
            count = left_count;
            upper_min = pivot;
            continue;
        }
        if (left_count == 0) { /* `pivot` is the minimum, so split off its duplicates */
            left_count = partition_numbers(numbers, count, pivot, true, is_less);
            if (rank + 1 < left_count)
                return (sumac_rank_pair){pivot, pivot};
            if (rank < left_count) {
                for (size_t i = left_count; i < count; i++)
                    upper_min =
                        upper_min == WORD_NULL || is_less(numbers[i], upper_min) ? numbers[i] : upper_min;
                return (sumac_rank_pair){pivot, upper_min == WORD_NULL ? pivot : upper_min};
            }
        }
        numbers += left_count;
        count -= left_count;
        rank -= left_count;
    }
}

/*
 * Rescales every coefficient to `scale` without changing its tag, so that the words compare like the numbers.
 * Returns false if a coefficient does not fit.
 */
static bool align_scales(sumac_number *numbers, size_t count, unsigned *scale)
{
    unsigned min_scale = NUMBER_TAG_MASK, max_scale = 0;
    uint64_t magnitudes = 0;
    for (size_t i = 0; i < count; i++) {
        min_scale = MIN(min_scale, number_get_tag(numbers[i]));
        max_scale = MAX(max_scale, number_get_tag(numbers[i]));
        magnitudes |= (uint64_t)(numbers[i] ^ numbers[i] >> 63);
    }
    *scale = max_scale;
    if (max_scale == min_scale || max_scale > NUMBER_MAX_SCALE)
        return max_scale <= NUMBER_MAX_SCALE;
    if (max_scale - min_scale >= countof(number_powers_of_ten) ||
        magnitudes + NUMBER_TAG_MASK >= (uint64_t)(INT64_MAX / number_powers_of_ten[max_scale - min_scale]))
        return false;
    for (size_t i = 0; i < count; i++) {
        unsigned original_scale = number_get_tag(numbers[i]);
        numbers[i] = number_make_narrow(number_get_coefficient(numbers[i]) *
                                            number_powers_of_ten[max_scale - original_scale],
                                        original_scale);
    }
    return true;
}

static sumac_number restore_scale(sumac_number aligned, unsigned scale)
{
    unsigned original_scale = number_get_tag(aligned);
    return number_make_narrow(number_get_coefficient(aligned) / number_powers_of_ten[scale - original_scale],
                              original_scale);
}

static sumac_rank_pair select_rank_slow_path(sumac_number *numbers, size_t count, size_t rank)
{
    return quickselect_rank(numbers, count, rank, number_is_strictly_before);
}

sumac_rank_pair select_rank_in_array(sumac_number *numbers, size_t count, size_t rank)
{
    unsigned scale;
    if (!align_scales(numbers, count, &scale))
        return select_rank_slow_path(numbers, count, rank);
    sumac_rank_pair result = quickselect_rank(numbers, count, rank, is_word_less);
    return (sumac_rank_pair){restore_scale(result.value, scale), restore_scale(result.next_value, scale)};
}

/*
 * One pass over a value list. It finds the rank ranges of the bounds `low` and `high`, and samples the
 * numbers strictly between them.
 */
typedef struct {
    sumac_number low, high; /* WORD_NULL if unbounded */
    uint64_t low_begin, low_end, high_begin, high_end;
    sumac_number *sample;
    size_t sample_count, sample_capacity;
    uint64_t between_count, stride; /* every `stride`-th number between the bounds is sampled */
    sumac_arena sample_arena, scratch;
} sampling_pass;

static void add_to_sample(sampling_pass *pass, sumac_number number)
{
    if (pass->between_count++ & (pass->stride - 1))
        return;
    if (pass->sample_count == pass->sample_capacity) {
        pass->sample_count /= 2;
        pass->stride *= 2;
        for (size_t i = 0; i < pass->sample_count; i++)
            pass->sample[i] = pass->sample[2 * i];
    }
    pass->sample[pass->sample_count++] =
        number_is_narrow(number) ? number : number_copy(number, &pass->sample_arena);
}

static void sample_run(void *context, sumac_cursor *run)
{
    sampling_pass *pass = context;
    while (cursor_get_remaining(run)) {
        sumac_number number = unpack_number_inline(run, &pass->scratch);
        if (number == WORD_NULL)
            cursor_set_error(run);
        else if (pass->low != WORD_NULL && !number_is_strictly_before(pass->low, number))
            pass->low_end++, pass->low_begin += number_is_strictly_before(number, pass->low);
        else if (pass->high != WORD_NULL && !number_is_strictly_before(number, pass->high))
            pass->high_end += !number_is_strictly_before(pass->high, number);
        else
            add_to_sample(pass, number);
    }
    arena_reset(&pass->scratch);
}

[[nodiscard]] static bool run_sampling_pass(sampling_pass *pass, const sumac_value_list *list,
                                            const sumac_value_list_context *list_context, sumac_error *err)
{
    pass->low_begin = pass->low_end = pass->high_end = pass->between_count = pass->sample_count = 0;
    pass->stride = 1;
    arena_reset(&pass->sample_arena);
    if (!interrupt_check(err) || !value_list_visit_runs(list, list_context, sample_run, pass, err))
        return false;
    pass->high_begin = pass->low_end + pass->between_count;
    pass->high_end += pass->high_begin;
    return true;
}

static sumac_number select_from_sample(sampling_pass *pass, size_t rank, sumac_arena *arena)
{
    return number_copy(select_rank_slow_path(pass->sample, pass->sample_count, rank).value, arena);
}

/* Returns the number at `rank` if the last pass determines it, otherwise WORD_NULL. */
static sumac_number try_resolve_rank(sampling_pass *pass, uint64_t rank, sumac_arena *arena)
{
    if (rank < pass->low_begin || rank >= pass->high_end)
        return WORD_NULL;
    if (rank < pass->low_end || rank >= pass->high_begin)
        return rank < pass->low_end ? pass->low : pass->high;
    return pass->stride == 1 ? select_from_sample(pass, rank - pass->low_end, arena) : WORD_NULL;
}

/*
 * Tightens the bounds around `rank`. If the sample was unrepresentative and they exclude `rank`, the next
 * call falls back to `outer_bounds`.
 */
static void adjust_bounds(sampling_pass *pass, uint64_t rank, sumac_number outer_bounds[2],
                          sumac_arena *arena)
{
    if (rank < pass->low_begin) {
        pass->high = pass->low;
        pass->low = outer_bounds[0];
    } else if (rank >= pass->high_end) {
        pass->low = pass->high;
        pass->high = outer_bounds[1];
    } else {
        size_t sample_rank = (rank - pass->low_end) / pass->stride;
        size_t margin = 2 * (size_t)sqrt((double)pass->sample_count);
        outer_bounds[0] = pass->low;
        outer_bounds[1] = pass->high;
        if (sample_rank >= margin)
            pass->low = select_from_sample(pass, sample_rank - margin, arena);
        if (sample_rank + margin < pass->sample_count)
            pass->high = select_from_sample(pass, sample_rank + margin, arena);
    }
}

[[nodiscard]] static bool find_rank(sampling_pass *pass, const sumac_value_list *list,
                                    const sumac_value_list_context *list_context, uint64_t rank,
                                    sumac_number *result, sumac_arena *arena, sumac_error *err)
{
    sumac_number outer_bounds[2] = {WORD_NULL, WORD_NULL};
    while ((*result = try_resolve_rank(pass, rank, arena)) == WORD_NULL) {
        adjust_bounds(pass, rank, outer_bounds, arena);
        if (!run_sampling_pass(pass, list, list_context, err))
            return false;
    }
    return true;
}

bool select_rank_in_list(const sumac_value_list *list, const sumac_value_list_context *list_context,
                         uint64_t count, uint64_t rank, sumac_rank_pair *result, sumac_arena *arena,
                         sumac_error *err)
{
    constexpr size_t MIN_SAMPLE_COUNT = 256;
    sampling_pass pass = {.low = WORD_NULL, .high = WORD_NULL};
    pass.sample_capacity = MAX(list_context->limit_bytes / (value_list_get_size(list) / count) / 4 * 2,
                               (size_t)MIN_SAMPLE_COUNT);
    pass.sample = mem_realloc(nullptr, pass.sample_capacity, sizeof *pass.sample);
    bool ok = run_sampling_pass(&pass, list, list_context, err) &&
              find_rank(&pass, list, list_context, rank, &result->value, arena, err) &&
              find_rank(&pass, list, list_context, MIN(rank + 1, count - 1), &result->next_value, arena, err);
    free(pass.sample);
    arena_free(&pass.sample_arena);
    arena_free(&pass.scratch);
    return ok;
}
