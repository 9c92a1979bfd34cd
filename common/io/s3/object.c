/*
 * A source that reads an S3 object. It reads ahead, because callers issue small reads and each request has
 * high latency.
 */
#include "common/io/s3.h"

#include "common/base/memory.h"
#include "common/io/s3/bucket.h"
#include "common/io/s3/text.h"

#include <inttypes.h>
#include <stdio.h>

/*
 * The read-ahead window starts small, so that reading a header is cheap, and grows quickly during a
 * sequential scan.
 */
constexpr size_t INITIAL_WINDOW_BYTES = 512 * KIB;
constexpr int WINDOW_GROWTH_FACTOR = 4;
constexpr size_t MAX_WINDOW_BYTES = 8 * MIB;

typedef struct {
    sumac_source source;
    sumac_bucket bucket;
    sumac_text key, etag;
    bool accepts_gzip;
    uint64_t window_start, window_end; /* the byte range contained in bucket.response */
} object_source;

[[nodiscard]] static bool request_range(object_source *self, uint64_t offset, size_t len, sumac_error *err)
{
    char range[64];
    snprintf(range, sizeof range, "bytes=%" PRIu64 "-%" PRIu64, offset, offset + len - 1);
    sumac_bucket_request request = {
        .key = self->key, .range = range, .max_body_bytes = len, .accepts_gzip = self->accepts_gzip};
    if (!bucket_send_request(&self->bucket, &request, err))
        return false;
    const sumac_http_response *response = &self->bucket.response;
    bool is_whole_object = len == self->source.size && response->body.len == len && !response->is_truncated;
    if (response->status == 206 || response->content_range[0] || is_whole_object || self->accepts_gzip)
        return true;
    /*
     * Some stores decompress an object that has Content-Encoding: gzip, and ignore the range, unless the
     * request accepts gzip. It is not accepted by default, because others would then compress a plain object.
     */
    self->accepts_gzip = true;
    return request_range(self, offset, len, err);
}

[[nodiscard]] static bool fetch_window(object_source *self, uint64_t offset, size_t requested_len,
                                       sumac_error *err)
{
    uint64_t grown_len =
        offset == self->window_end ? (self->window_end - self->window_start) * WINDOW_GROWTH_FACTOR : 0;
    size_t len = self->source.is_random_access ? requested_len
                                               : MAX(MAX(grown_len, requested_len), INITIAL_WINDOW_BYTES);
    len = MIN(MIN(len, MAX_WINDOW_BYTES), self->source.size - offset);
    self->window_start = self->window_end = offset;
    const sumac_http_response *response = &self->bucket.response;
    bool ok = request_range(self, offset, len, err);
    /* The response's ETag is compared, because stores differ in the If-Match values that they accept. */
    bool has_etag_mismatch =
        ok && self->etag.len && !text_equal(s3_normalize_etag(response->etag), self->etag);
    if (has_etag_mismatch || response->status == 416)
        return sumac_fail(err, SUMAC_EDATA, "Run the job again.", "the object was replaced during the job");
    if (!ok)
        return false;
    if (response->body.len != len || response->is_truncated)
        return sumac_fail(
            err, SUMAC_EDATA, "The store must support range requests.",
            "the server's response does not match the requested range of %zu bytes at offset %" PRIu64, len,
            offset);
    self->window_end = offset + len;
    return true;
}

[[nodiscard]] static bool read_object(sumac_source *source, uint64_t offset, void *dest, size_t len,
                                      sumac_error *err)
{
    object_source *self = (object_source *)source;
    for (size_t copied_bytes = 0; copied_bytes < len;) {
        uint64_t position = offset + copied_bytes;
        if ((position < self->window_start || position >= self->window_end) &&
            !fetch_window(self, position, len - copied_bytes, err))
            return false;
        size_t copy_len = MIN(len - copied_bytes, self->window_end - position);
        memcpy((char *)dest + copied_bytes, self->bucket.response.body.data + (position - self->window_start),
               copy_len);
        copied_bytes += copy_len;
    }
    return true;
}

static void close_object(sumac_source *source)
{
    bucket_close(&((object_source *)source)->bucket);
    free(source);
}

sumac_source *s3_open_object(const sumac_input *input, sumac_error *err)
{
    if (!text_starts_with(text_from_string(input->location), TEXT("s3://"))) {
        sumac_fail(err, SUMAC_EDATA, nullptr, "not an s3:// location");
        return nullptr;
    }
    object_source *self = MEM_NEW(object_source);
    self->source =
        (sumac_source){.size = input->size, .read = read_object, .close = close_object, .is_remote = true};
    sumac_text bucket, key;
    s3_split_location(input->location, &bucket, &key);
    if (!bucket_open(&self->bucket, bucket, err)) {
        close_object(&self->source);
        return nullptr;
    }
    self->key = arena_copy(&self->bucket.arena, key);
    self->etag = arena_copy(&self->bucket.arena, s3_normalize_etag(input->etag ? input->etag : ""));
    return &self->source;
}
