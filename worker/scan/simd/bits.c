#include "worker/scan/simd/bits.h"

#include "common/base/swar.h"

#include <pthread.h>

static uint64_t offset_table[1 << 16];

static void init_8bit_table(void)
{
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
        unsigned shift = 0;
        for (uint64_t remaining = byte; remaining; remaining = bits_clear_first(remaining), shift += 8)
            offset_table[byte] |= (uint64_t)bits_find_first(remaining) << shift;
    }
}

static void init_16bit_table(void)
{
    for (size_t low = 0; low <= UINT8_MAX; low++) {
        unsigned shift = 8 * bits_count(low);
        for (size_t high = 1; high <= UINT8_MAX; high++) {
            uint64_t high_offsets = shift < 64 ? (offset_table[high] + REPEAT_BYTE(8)) << shift : 0;
            offset_table[high << 8 | low] = offset_table[low] | high_offsets;
        }
    }
}

const uint64_t *bits_get_offset_table(unsigned width)
{
    static pthread_once_t once_8bit = PTHREAD_ONCE_INIT, once_16bit = PTHREAD_ONCE_INIT;
    pthread_once(&once_8bit, init_8bit_table);
    if (width > 8)
        pthread_once(&once_16bit, init_16bit_table);
    return offset_table;
}
