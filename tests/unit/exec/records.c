#include "common/exec/records.h"
#include "tests/unit/check.h"
#include "tests/unit/random.h"

constexpr size_t KEY_BYTES = 19;
constexpr size_t RECORD_BYTES = sizeof(sumac_record) + KEY_BYTES;

/*
 * Appends `count` random records. Each key byte has its own mask of varying bits: none, the low bits or any.
 */
static void add_records(sumac_buffer *records, size_t count, uint64_t *seed)
{
    uint8_t varying_bits[KEY_BYTES];
    for (size_t offset = 0; offset < KEY_BYTES; offset++)
        varying_bits[offset] =
            (uint8_t[]){0, 0, 1, 0x0f, 0xff, (uint8_t)random_next_word(seed)}[random_next_below(seed, 6)];
    for (size_t i = 0; i < count; i++) {
        buffer_append(records, &(sumac_record){.key_len = KEY_BYTES}, sizeof(sumac_record));
        for (size_t offset = 0; offset < KEY_BYTES; offset++)
            buffer_append_byte(records, (char)('0' ^ (random_next_word(seed) & varying_bits[offset])));
    }
}

Test(records, sort_yields_an_ordered_permutation_for_any_differing_bits)
{
    uint64_t seed = 1;
    for (int iteration = 0; iteration < 600; iteration++) {
        size_t count = 1 + random_next_below(&seed, iteration % 20 ? 100 : 20000);
        sumac_buffer records = {};
        sumac_record_list list = {};
        bool was_seen[20000] = {};
        add_records(&records, count, &seed);
        record_list_append(&list, buffer_get_text(&records));
        record_list_sort(&list);
        cr_assert_eq(list.count, count);
        for (size_t i = 0; i < count; i++) {
            const sumac_record *record = list.entries[i].record;
            size_t record_index = (size_t)((const char *)record - records.data) / RECORD_BYTES;
            CHECK(!was_seen[record_index], "iteration %d: record %zu is duplicated", iteration, record_index);
            was_seen[record_index] = true;
            CHECK(i == 0 || memcmp(list.entries[i - 1].record->bytes, record->bytes, KEY_BYTES) <= 0,
                  "iteration %d: entry %zu is out of order", iteration, i);
        }
        record_list_free(&list);
        buffer_free(&records);
    }
}
