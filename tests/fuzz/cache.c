/* Damages a cache entry. Every record that the reader still accepts must be one that was written. */
#include "common/base/file_io.h"
#include "common/cache/entry.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const sumac_digest KEY = {1, 2};
constexpr size_t RECORD_COUNT = 3;

/* Each three bytes of `edits` are a 16-bit offset and a byte to write there. One byte more truncates the
 * file. */
static void damage_entry(const sumac_cache *cache, sumac_text edits)
{
    uint64_t size;
    int fd = cache_open_file(cache, cache_get_entry_name(KEY), O_WRONLY, &size);
    REQUIRE(fd >= 0);
    for (; edits.len >= 3; text_advance(&edits, 3))
        REQUIRE(file_write_exactly(fd, edits.data + 2, 1, (uint16_t)load_u64(edits.data) % (size + 8)));
    if (edits.len == 1)
        REQUIRE(ftruncate(fd, (uint8_t)edits.data[0]) == 0);
    close(fd);
}

static void verify_entry(const sumac_cache *cache, sumac_text content, bool is_damaged)
{
    sumac_cache_reader reader;
    if (!cache_reader_open(cache, KEY, &reader)) {
        REQUIRE(is_damaged);
        return;
    }
    REQUIRE(reader.summary.words[0] == content.len);
    sumac_buffer bytes = {};
    size_t count = 0;
    for (sumac_cache_record record; cache_reader_next_record(&reader, &record); count++) {
        REQUIRE(record.kind == count);
        REQUIRE(cache_reader_read_bytes(&reader, &record, &bytes)
                    ? text_equal(buffer_get_text(&bytes), content)
                    : is_damaged);
    }
    REQUIRE(cache_reader_is_at_end(&reader) ? count == RECORD_COUNT : is_damaged);
    buffer_free(&bytes);
    cache_reader_close(&reader);
}

void fuzz_cache_entry(const char *, sumac_text bytes)
{
    char path[] = P_tmpdir "/sumac-fuzz-XXXXXX";
    REQUIRE(mkdtemp(path));
    sumac_cache cache = {.fd = open(path, O_RDONLY | O_DIRECTORY), .limit_bytes = GIB};
    REQUIRE(cache.fd >= 0);
    sumac_text content = fuzz_consume_until(&bytes, '\n');
    sumac_cache_writer writer = {.cache = &cache, .key = KEY};
    for (size_t i = 0; i < RECORD_COUNT; i++)
        cache_writer_append(&writer, i, 0, content);
    cache_writer_publish(&writer, (sumac_cache_summary){{content.len}});
    damage_entry(&cache, bytes);
    verify_entry(&cache, content, bytes.len > 0);
    unlinkat(cache.fd, cache_get_entry_name(KEY).chars, 0);
    close(cache.fd);
    rmdir(path);
}
