#include "common/exec/window/code_sort.h"
#include "common/base/memory.h"
#include "tests/unit/check.h"

constexpr size_t KEY_COUNT = 3;
static const uint8_t levels[KEY_COUNT] = {2, 1, 0};

/* Returns the index of the first key in which the rows differ, or KEY_COUNT. */
static size_t find_first_difference(const sumac_key_codes *keys, size_t a, size_t b)
{
    size_t index = 0;
    while (index < KEY_COUNT && keys[index].codes[a] == keys[index].codes[b])
        index++;
    return index;
}

/* A key of 0 bits is instead the ascending row index divided by 3. Most codes are 0 if `is_skewed`. */
static sumac_key_codes make_key(size_t row_count, unsigned bit_count, bool is_skewed, uint64_t *rng)
{
    uint64_t *codes = MEM_ARRAY(uint64_t, row_count);
    for (size_t row = 0; row < row_count; row++) {
        *rng = *rng * 6364136223846793005 + 1442695040888963407;
        uint64_t random = (*rng >> 54) * UINT64_C(0x9e3779b97f4a7c15); /* 1,024 values, so rows tie */
        codes[row] = bit_count == 0 ? row / 3 : is_skewed && row % 50 ? 0 : random >> (64 - bit_count);
    }
    return (sumac_key_codes){codes, bit_count ? bit_count : get_bit_width(row_count), bit_count == 0};
}

static void check_sort(size_t row_count, const unsigned bit_counts[KEY_COUNT], bool is_skewed)
{
    uint64_t rng = row_count;
    sumac_key_codes keys[KEY_COUNT];
    for (size_t i = 0; i < KEY_COUNT; i++)
        keys[i] = make_key(row_count, bit_counts[i], is_skewed && i == 0, &rng);
    uint8_t *boundaries = MEM_ARRAY(uint8_t, row_count);
    sumac_permutation permutation;
    sumac_error err;
    cr_assert(code_sort_rows(&(sumac_code_sort){keys, levels, KEY_COUNT, row_count, 3}, &permutation,
                             boundaries, &err));
    for (size_t i = 0, previous = 0, row; i < row_count; i++, previous = row) {
        row = permutation.entries ? permutation.entries[i] & permutation_get_row_mask(&permutation) : i;
        CHECK(row < row_count, "sorted row %zu has index %zu", i, row);
        if (i == 0)
            continue;
        size_t index = find_first_difference(keys, previous, row);
        CHECK(index == KEY_COUNT ? previous < row : keys[index].codes[previous] < keys[index].codes[row],
              "sorted row %zu of %zu is out of order", i, row_count);
        CHECK(boundaries[i] == (index == KEY_COUNT ? 0 : levels[index]), "sorted row %zu has boundary %d", i,
              boundaries[i]);
    }
    permutation_free(&permutation);
    free(boundaries);
    for (size_t i = 0; i < KEY_COUNT; i++)
        free((void *)keys[i].codes);
}

Test(code_sort, is_stable_for_keys_of_any_width)
{
    const unsigned bit_counts[][KEY_COUNT] = {{1, 1, 1}, {7, 30, 2}, {64, 64, 64}, {3, 60, 0},
                                              {9, 0, 0}, {0, 5, 0},  {0, 0, 0}};
    const size_t row_counts[] = {1, 2, 1025, 70001};
    for (size_t i = 0; i < countof(bit_counts); i++)
        for (size_t j = 0; j < countof(row_counts); j++)
            check_sort(row_counts[j], bit_counts[i], false);
}

Test(code_sort, sorts_a_bucket_that_exceeds_the_buffer_of_its_thread)
{
    check_sort(300000, (const unsigned[]){20, 12, 0}, true);
    check_sort(300000, (const unsigned[]){40, 40, 9}, true);
}
