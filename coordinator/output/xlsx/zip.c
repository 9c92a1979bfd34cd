/* The record layouts are those of PKWARE's APPNOTE.TXT, section 4.3. */
#include "coordinator/output/xlsx/zip.h"

#include "common/base/file_io.h"
#include "common/base/tempfile.h"

#include <unistd.h>

/* A member is compressed as gzip, which is a deflate stream between a header and a CRC-32 with the size. */
constexpr size_t GZIP_HEADER_BYTES = 10;
constexpr size_t GZIP_TRAILER_BYTES = 8;
constexpr size_t CHUNK_BYTES = 256 * KIB;
constexpr int VERSION_DEFLATE = 20;
constexpr int VERSION_ZIP64 = 45;
constexpr int METHOD_DEFLATE = 8;
constexpr int DOS_DATE_1980_01_01 = 0x21;

typedef struct {
    sumac_text name;
    uint32_t crc;
    uint64_t size, compressed_size, offset;
} zip_entry;

static void append_little_endian(sumac_buffer *out, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        buffer_append_byte(out, (char)(value >> 8 * i));
}

/* Appends the local file header of `entry`, or its central directory header. */
static void append_header(sumac_buffer *out, const zip_entry *entry, bool is_central)
{
    const bool is_zip64 = MAX(MAX(entry->size, entry->compressed_size), entry->offset) >= UINT32_MAX;
    const uint64_t zip64_mask = is_zip64 ? UINT32_MAX : 0, zip64_bytes = is_central ? 24 : 16;
    buffer_append_text(out, is_central ? TEXT("PK\1\2") : TEXT("PK\3\4"));
    for (int i = 0; i <= is_central; i++) /* the writer's version, and the version needed to extract */
        append_little_endian(out, is_zip64 ? VERSION_ZIP64 : VERSION_DEFLATE, 2);
    append_little_endian(out, 0, 2); /* flags */
    append_little_endian(out, METHOD_DEFLATE, 2);
    append_little_endian(out, 0, 2); /* time of day */
    append_little_endian(out, DOS_DATE_1980_01_01, 2);
    append_little_endian(out, entry->crc, 4);
    append_little_endian(out, entry->compressed_size | zip64_mask, 4);
    append_little_endian(out, entry->size | zip64_mask, 4);
    append_little_endian(out, entry->name.len, 2);
    append_little_endian(out, is_zip64 ? 4 + zip64_bytes : 0, 2);
    if (is_central) {
        buffer_append(out, (char[10]){}, 10); /* comment length, disk number and attributes */
        append_little_endian(out, entry->offset | zip64_mask, 4);
    }
    buffer_append_text(out, entry->name);
    if (is_zip64) {
        append_little_endian(out, 1, 2); /* the ZIP64 extra field */
        append_little_endian(out, zip64_bytes, 2);
        append_little_endian(out, entry->size, 8);
        append_little_endian(out, entry->compressed_size, 8);
        append_little_endian(out, entry->offset, is_central ? 8 : 0);
    }
}

static void free_member(sumac_zip *zip)
{
    if (zip->member.file)
        close(zip->member_fd);
    sink_free(&zip->member);
    zip->member = (sumac_output_sink){};
    zip->member_size = 0;
}

bool zip_open_member(sumac_zip *zip, sumac_error *err)
{
    if ((zip->member_fd = tempfile_open(zip->temp_dir, err)) < 0)
        return false;
    zip->member = (sumac_output_sink){.file = file_from_fd(zip->member_fd, "a temporary file"),
                                      .compressor = &gzip_compressor,
                                      .compressor_state = gzip_compressor.open(1)};
    return true;
}

[[nodiscard]] static bool flush_member(sumac_zip *zip, bool is_final, sumac_error *err)
{
    zip->member_size += zip->member.pending.len;
    return (is_final ? sink_commit(&zip->member, err) : sink_write(&zip->member, TEXT(""), err)) ||
           sumac_set_hint(err, "Set --temp-dir to a writable directory with enough free space.");
}

bool zip_flush_if_full(sumac_zip *zip, sumac_error *err)
{
    return zip->member.pending.len < CHUNK_BYTES || flush_member(zip, false, err);
}

[[nodiscard]] static bool read_member(const sumac_zip *zip, void *dest, size_t len, uint64_t offset,
                                      sumac_error *err)
{
    return file_read_exactly(zip->member_fd, dest, len, GZIP_HEADER_BYTES + offset) ||
           sumac_fail_errno(err, nullptr, "cannot read a temporary file in %s", zip->temp_dir);
}

bool zip_close_member(sumac_zip *zip, const char *name, sumac_error *err)
{
    if (!flush_member(zip, true, err))
        return false;
    zip_entry entry = {.name = text_from_string(name), .size = zip->member_size, .offset = zip->offset};
    entry.compressed_size =
        (uint64_t)lseek(zip->member_fd, 0, SEEK_CUR) - GZIP_HEADER_BYTES - GZIP_TRAILER_BYTES;
    if (!read_member(zip, &entry.crc, sizeof entry.crc, entry.compressed_size, err))
        return false;
    sumac_buffer *out = &zip->destination->pending;
    size_t header_start = out->len;
    append_header(out, &entry, false);
    append_header(&zip->central_directory, &entry, true);
    zip->offset += out->len - header_start + entry.compressed_size;
    zip->member_count++;
    for (uint64_t offset = 0; offset < entry.compressed_size; offset += CHUNK_BYTES) {
        size_t len = MIN(entry.compressed_size - offset, CHUNK_BYTES);
        if (!read_member(zip, buffer_reserve(out, len), len, offset, err))
            return false;
        out->len += len;
        if (!sink_flush_if_full(zip->destination, err))
            return false;
    }
    free_member(zip);
    return true;
}

bool zip_add_member(sumac_zip *zip, const char *name, sumac_text content, sumac_error *err)
{
    if (!zip_open_member(zip, err))
        return false;
    buffer_append_text(&zip->member.pending, content);
    return zip_close_member(zip, name, err);
}

/* Appends the ZIP64 end of central directory record and its locator. */
static void append_zip64_end(const sumac_zip *zip, sumac_buffer *out)
{
    buffer_append_text(out, TEXT("PK\6\6"));
    append_little_endian(out, 44, 8); /* the size of the rest of the record */
    append_little_endian(out, VERSION_ZIP64, 2);
    append_little_endian(out, VERSION_ZIP64, 2);
    append_little_endian(out, 0, 8); /* disk numbers */
    append_little_endian(out, zip->member_count, 8);
    append_little_endian(out, zip->member_count, 8);
    append_little_endian(out, zip->central_directory.len, 8);
    append_little_endian(out, zip->offset, 8);
    buffer_append_text(out, TEXT("PK\6\7"));
    append_little_endian(out, 0, 4); /* disk number */
    append_little_endian(out, zip->offset + zip->central_directory.len, 8);
    append_little_endian(out, 1, 4); /* disk count */
}

bool zip_finish(sumac_zip *zip, sumac_error *err)
{
    sumac_buffer *out = &zip->destination->pending;
    buffer_append_text(out, buffer_get_text(&zip->central_directory));
    if (zip->offset >= UINT32_MAX)
        append_zip64_end(zip, out);
    buffer_append_text(out, TEXT("PK\5\6"));
    append_little_endian(out, 0, 4); /* disk numbers */
    append_little_endian(out, zip->member_count, 2);
    append_little_endian(out, zip->member_count, 2);
    append_little_endian(out, zip->central_directory.len, 4);
    append_little_endian(out, MIN(zip->offset, UINT32_MAX), 4);
    append_little_endian(out, 0, 2); /* comment length */
    return sink_flush_if_full(zip->destination, err);
}

void zip_free(sumac_zip *zip)
{
    free_member(zip);
    buffer_free(&zip->central_directory);
}
