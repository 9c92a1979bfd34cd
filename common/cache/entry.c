#include "common/cache/entry.h"

#include "common/base/file_io.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Changes with the layout of this file's structs. The key covers the version of the records' contents. */
constexpr uint64_t FORMAT_VERSION = 2;
constexpr uint64_t MAX_RECORD_BYTES = 256 * MIB;

typedef struct {
    uint64_t size;
    sumac_cache_summary summary;
    uint64_t checksum;
} entry_header;

typedef struct {
    sumac_cache_record record; /* its `checksum` is that of the bytes that follow */
    uint64_t checksum;
} record_header;

static uint64_t compute_checksum(sumac_digest key, uint64_t offset, const void *bytes, size_t len)
{
    const uint64_t location[] = {FORMAT_VERSION, key.low64, key.high64, offset};
    return XXH3_64bits_withSeed(bytes, len, XXH3_64bits(location, sizeof location));
}

/* Writes `header` at `offset`, and then `bytes`. */
static void write_bytes(sumac_cache_writer *writer, uint64_t offset, sumac_text header, sumac_text bytes)
{
    bool is_new = !writer->temporary_name.chars[0];
    if (is_new)
        writer->temporary_name = cache_make_temporary_name();
    uint64_t size;
    int fd = cache_open_file(writer->cache, writer->temporary_name,
                             O_WRONLY | (is_new ? O_CREAT | O_EXCL : 0), &size);
    bool ok = fd >= 0 && file_write_exactly(fd, header.data, header.len, offset) &&
              file_write_exactly(fd, bytes.data, bytes.len, offset + header.len);
    if ((fd >= 0 && close(fd) != 0) || !ok)
        cache_writer_abandon(writer);
}

void cache_writer_append(sumac_cache_writer *writer, uint64_t kind, uint64_t owner, sumac_text bytes)
{
    uint64_t offset = MAX(writer->size, sizeof(entry_header));
    writer->size = offset + sizeof(record_header) + bytes.len;
    if (writer->size > writer->cache->limit_bytes || bytes.len > MAX_RECORD_BYTES)
        cache_writer_abandon(writer);
    if (writer->has_failed)
        return;
    record_header header = {
        .record = {kind, owner, bytes.len, compute_checksum(writer->key, offset, bytes.data, bytes.len)}};
    header.checksum = compute_checksum(writer->key, offset, &header.record, sizeof header.record);
    write_bytes(writer, offset, (sumac_text){(const char *)&header, sizeof header}, bytes);
}

void cache_writer_publish(sumac_cache_writer *writer, sumac_cache_summary summary)
{
    entry_header header = {.size = MAX(writer->size, sizeof header), .summary = summary};
    header.checksum = compute_checksum(writer->key, 0, &header, offsetof(entry_header, checksum));
    if (!writer->has_failed)
        write_bytes(writer, 0, (sumac_text){(const char *)&header, sizeof header}, TEXT(""));
    int directory = writer->cache->fd;
    if (!writer->has_failed && renameat(directory, writer->temporary_name.chars, directory,
                                        cache_get_entry_name(writer->key).chars) == 0)
        writer->temporary_name.chars[0] = '\0';
    cache_writer_abandon(writer);
}

void cache_writer_abandon(sumac_cache_writer *writer)
{
    if (writer->temporary_name.chars[0])
        unlinkat(writer->cache->fd, writer->temporary_name.chars, 0);
    writer->temporary_name.chars[0] = '\0';
    writer->has_failed = true;
}

bool cache_reader_open(const sumac_cache *cache, sumac_digest key, sumac_cache_reader *reader)
{
    entry_header header;
    *reader = (sumac_cache_reader){.key = key, .next_offset = sizeof header};
    reader->fd = cache_open_file(cache, cache_get_entry_name(key), O_RDONLY, &reader->size);
    if (reader->fd < 0)
        return false;
    if (!file_read_exactly(reader->fd, &header, sizeof header, 0) || header.size != reader->size ||
        header.checksum != compute_checksum(key, 0, &header, offsetof(entry_header, checksum))) {
        close(reader->fd);
        return false;
    }
    reader->summary = header.summary;
    return true;
}

bool cache_reader_next_record(sumac_cache_reader *reader, sumac_cache_record *record)
{
    record_header header;
    uint64_t offset = reader->next_offset, remaining = reader->size - offset;
    if (remaining < sizeof header || !file_read_exactly(reader->fd, &header, sizeof header, offset) ||
        header.checksum != compute_checksum(reader->key, offset, &header.record, sizeof header.record) ||
        header.record.len > MIN(remaining - sizeof header, MAX_RECORD_BYTES))
        return false;
    *record = header.record;
    reader->record_offset = offset;
    reader->next_offset = offset + sizeof header + record->len;
    return true;
}

bool cache_reader_read_bytes(sumac_cache_reader *reader, const sumac_cache_record *record, sumac_buffer *out)
{
    out->len = 0;
    char *dest = buffer_reserve(out, record->len);
    out->len = record->len;
    return file_read_exactly(reader->fd, dest, record->len, reader->record_offset + sizeof(record_header)) &&
           record->checksum == compute_checksum(reader->key, reader->record_offset, dest, record->len);
}

void cache_reader_close(sumac_cache_reader *reader)
{
    futimens(reader->fd, nullptr);
    close(reader->fd);
}
