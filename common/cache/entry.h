/*
 * One file of the cache: a header, then records. Each has its own checksum, which also covers the entry's key
 * and the record's offset. An entry is written under a temporary name, and renamed when it is complete.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/cache/directory.h"

/* The caller defines the words of an entry's summary, and the tags of a record. */
typedef struct {
    uint64_t words[8];
} sumac_cache_summary;

typedef struct {
    uint64_t kind, owner, len, checksum;
} sumac_cache_record;

/* Set `cache` and `key`, and zero the other fields. No descriptor stays open between calls. */
typedef struct {
    const sumac_cache *cache;
    sumac_digest key;
    sumac_cache_name temporary_name; /* empty before the first write */
    uint64_t size;
    bool has_failed;
} sumac_cache_writer;

void cache_writer_append(sumac_cache_writer *writer, uint64_t kind, uint64_t owner, sumac_text bytes);
/* Replaces any entry with the same key, unless a write has failed. */
void cache_writer_publish(sumac_cache_writer *writer, sumac_cache_summary summary);
/* Deletes an unpublished entry, and ignores later writes. Idempotent. */
void cache_writer_abandon(sumac_cache_writer *writer);

typedef struct {
    int fd;
    sumac_digest key;
    sumac_cache_summary summary;
    uint64_t size, record_offset, next_offset;
} sumac_cache_reader;

/* Returns false if the entry is missing or its header is damaged. On success, call cache_reader_close. */
[[nodiscard]] bool cache_reader_open(const sumac_cache *cache, sumac_digest key, sumac_cache_reader *reader);
/* Reads the next record's tags. Returns false at the end, or if they are damaged: see cache_reader_is_at_end.
 */
[[nodiscard]] bool cache_reader_next_record(sumac_cache_reader *reader, sumac_cache_record *record);
/* Replaces `out` with the bytes of the current `record`. Returns false if they are damaged. */
[[nodiscard]] bool cache_reader_read_bytes(sumac_cache_reader *reader, const sumac_cache_record *record,
                                           sumac_buffer *out);
/* Marks the entry as recently used. */
void cache_reader_close(sumac_cache_reader *reader);

static inline bool cache_reader_is_at_end(const sumac_cache_reader *reader)
{
    return reader->next_offset == reader->size;
}
