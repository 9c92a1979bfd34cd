#include "common/cache/content.h"

#include "common/base/memory.h"
#include "common/cache/entry.h"

#include <time.h>

constexpr int64_t NS_PER_SECOND = 1'000'000'000;
/* Twice the longest tick of the kernel's clock for file times. */
constexpr int64_t TICK_NS = 20'000'000;
/* FAT stores times in units of two seconds. */
constexpr int64_t COARSE_TICK_NS = 3 * NS_PER_SECOND;
constexpr size_t READ_BYTES = 256 * KIB;

static int64_t timespec_to_ns(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec);
}

static void sleep_ns(int64_t delay_ns)
{
    for (struct timespec delay = {.tv_nsec = delay_ns}; delay_ns > 0 && nanosleep(&delay, &delay) != 0;)
        continue;
}

bool cache_wait_for_ctime(int64_t ctime_ns)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t delay_ns;
    if (ckd_sub(&delay_ns, ctime_ns, timespec_to_ns(now) - (ctime_ns % TICK_NS ? TICK_NS : COARSE_TICK_NS)) ||
        delay_ns > TICK_NS)
        return false;
    sleep_ns(delay_ns);
    return true;
}

bool cache_hash_file(sumac_source *source, uint64_t seed, sumac_continue_fn *should_continue, void *context,
                     sumac_digest *content)
{
    XXH3_state_t *state = XXH3_createState();
    if (!state)
        fatal_exit_out_of_memory();
    XXH3_128bits_reset_withSeed(state, seed);
    char *bytes = mem_alloc(MIN(source->size, READ_BYTES));
    bool ok = source->is_unchanged != nullptr;
    sumac_error ignored;
    for (uint64_t offset = 0; ok && offset < source->size; offset += READ_BYTES) {
        size_t len = MIN(source->size - offset, READ_BYTES);
        ok = should_continue(context, &ignored) && source->read(source, offset, bytes, len, &ignored) &&
             XXH3_128bits_update(state, bytes, len) == XXH_OK;
    }
    *content = XXH3_128bits_digest(state);
    XXH3_freeState(state);
    free(bytes);
    return ok && source->is_unchanged(source);
}

bool cache_load_content_digest(const sumac_cache *cache, sumac_digest listing, sumac_digest *content)
{
    sumac_cache_reader reader;
    if (!cache_reader_open(cache, listing, &reader))
        return false;
    *content = (sumac_digest){reader.summary.words[0], reader.summary.words[1]};
    cache_reader_close(&reader);
    return true;
}

void cache_store_content_digest(const sumac_cache *cache, sumac_digest listing, sumac_digest content)
{
    cache_writer_publish(&(sumac_cache_writer){.cache = cache, .key = listing},
                         (sumac_cache_summary){{content.low64, content.high64}});
}

bool cache_is_file_unchanged(const sumac_input *input)
{
    struct stat status;
    return stat(input->location, &status) == 0 && status.st_dev == input->device &&
           status.st_ino == input->inode && stat_get_ctime_ns(&status) == input->ctime_ns;
}
