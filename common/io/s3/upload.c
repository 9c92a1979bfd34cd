#include "common/io/s3/upload.h"

#include "common/base/interrupt.h"
#include "common/base/memory.h"
#include "common/io/s3/bucket.h"
#include "common/io/s3/text.h"
#include "common/io/s3/xml.h"

constexpr size_t MAX_PART_COUNT = 10000; /* S3's limit */
/* Some stores require parts of equal size, so the size only grows once half of the part numbers are used. */
constexpr size_t INITIAL_PART_BYTES = 8 * MIB;
constexpr size_t PARTS_PER_DOUBLING = 1000;

struct sumac_upload {
    sumac_bucket bucket;
    sumac_text key;
    sumac_buffer part;
    const char *id_parameter; /* "uploadId=ID" while a multipart upload is pending, otherwise NULL */
    size_t part_count;
    sumac_buffer part_list; /* the body of CompleteMultipartUpload */
};

static size_t get_part_bytes(size_t part_index)
{
    size_t fixed_count = MAX_PART_COUNT / 2;
    return part_index < fixed_count
               ? INITIAL_PART_BYTES
               : 2 * INITIAL_PART_BYTES << (part_index - fixed_count) / PARTS_PER_DOUBLING;
}

static const char *get_content_type(const char *key)
{
    static const char *const types[][2] = {{".csv", "text/csv"},
                                           {".html", "text/html"},
                                           {".json", "application/json"},
                                           {".svg", "image/svg+xml"}};
    const char *extension = strrchr(key, '.');
    for (size_t i = 0; extension && i < countof(types); i++)
        if (strcasecmp(extension, types[i][0]) == 0)
            return types[i][1];
    return "application/octet-stream";
}

[[nodiscard]] static bool check_destination(sumac_upload *self, sumac_error *err)
{
    if (!self->key.len || self->key.data[self->key.len - 1] == '/')
        return sumac_fail(err, SUMAC_EUSAGE, "Write s3://BUCKET/KEY, as in s3://reports/daily.csv.",
                          "the object name is missing");
    const sumac_http_response *response = &self->bucket.response;
    if (bucket_send_request(&self->bucket, &(sumac_bucket_request){.method = "HEAD"}, err))
        return true;
    if (response->status == 404)
        return sumac_fail(err, SUMAC_EDATA, "Check the name, and AWS_ENDPOINT_URL if the service is not AWS.",
                          "the bucket does not exist");
    return response->status != 0; /* credentials that may only write cannot query the bucket */
}

sumac_upload *upload_open(const char *location, sumac_error *err)
{
    sumac_upload *self = MEM_NEW(sumac_upload);
    sumac_text bucket, key;
    s3_split_location(location, &bucket, &key);
    bool is_open = bucket_open(&self->bucket, bucket, err);
    self->key = arena_copy(&self->bucket.arena, key);
    if (!is_open || !check_destination(self, err))
        (void)upload_close(&self, err);
    return self;
}

[[nodiscard]] static bool create_multipart_upload(sumac_upload *self, sumac_error *err)
{
    /* An interrupt must not cancel this request: the upload could not be aborted without its ID. */
    sumac_bucket_request request = {.method = "POST",
                                    .key = self->key,
                                    .query = "uploads=",
                                    .content_type = get_content_type(self->key.data),
                                    .ignores_interrupt = true};
    if (!bucket_send_request(&self->bucket, &request, err))
        return false;
    sumac_arena *arena = &self->bucket.arena;
    const char *id =
        xml_get_text(xml_parse(buffer_get_text(&self->bucket.response.body), arena, err), "UploadId");
    if (!*id)
        return sumac_fail(err, SUMAC_EDATA, "Check AWS_ENDPOINT_URL.",
                          "the server's response has no UploadId");
    sumac_buffer parameter = {};
    buffer_printf(&parameter, "uploadId=");
    s3_encode_url(&parameter, text_from_string(id), false);
    self->id_parameter = arena_copy(arena, buffer_get_text(&parameter)).data;
    buffer_free(&parameter);
    buffer_printf(&self->part_list,
                  "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
    return true;
}

[[nodiscard]] static bool send_part(sumac_upload *self, sumac_error *err)
{
    if (self->part_count == MAX_PART_COUNT)
        return sumac_fail(err, SUMAC_ELIMIT, "Compress the result, or write it to a file.",
                          "the object needs more than %zu parts", MAX_PART_COUNT);
    if (!self->id_parameter && !create_multipart_upload(self, err))
        return false;
    size_t part_number = ++self->part_count;
    sumac_bucket_request request = {
        .method = "PUT",
        .key = self->key,
        .query = arena_printf(&self->bucket.arena, "partNumber=%zu&%s", part_number, self->id_parameter).data,
        .content_type = "application/octet-stream",
        .body = buffer_get_text(&self->part)};
    if (!bucket_send_request(&self->bucket, &request, err))
        return false;
    self->part.len = 0;
    buffer_printf(&self->part_list, "<Part><PartNumber>%zu</PartNumber><ETag>", part_number);
    for (const char *cursor = self->bucket.response.etag; *cursor; cursor++)
        buffer_printf(&self->part_list, strchr("&<>", *cursor) ? "&#%d;" : "%c", *cursor);
    buffer_printf(&self->part_list, "</ETag></Part>");
    return true;
}

bool upload_write(sumac_upload *upload, sumac_text bytes, sumac_error *err)
{
    while (bytes.len) {
        if (upload->part.len == get_part_bytes(upload->part_count) && !send_part(upload, err))
            return false;
        size_t len = MIN(bytes.len, get_part_bytes(upload->part_count) - upload->part.len);
        buffer_append(&upload->part, bytes.data, len);
        text_advance(&bytes, len);
    }
    return true;
}

bool upload_commit(sumac_upload *upload, sumac_error *err)
{
    sumac_bucket_request request = {.method = "PUT",
                                    .key = upload->key,
                                    .content_type = get_content_type(upload->key.data),
                                    .body = buffer_get_text(&upload->part)};
    if (upload->id_parameter) {
        if (!send_part(upload, err))
            return false;
        buffer_printf(&upload->part_list, "</CompleteMultipartUpload>");
        request = (sumac_bucket_request){.method = "POST",
                                         .key = upload->key,
                                         .query = upload->id_parameter,
                                         .content_type = "application/xml",
                                         .body = buffer_get_text(&upload->part_list)};
    }
    /* The last request runs to completion, so that the exit status tells whether the object was written. */
    request.ignores_interrupt = true;
    if (!interrupt_check(err) || !bucket_send_request(&upload->bucket, &request, err))
        return false;
    upload->id_parameter = nullptr;
    return true;
}

bool upload_close(sumac_upload **upload, sumac_error *err)
{
    sumac_upload *self = *upload;
    if (!self)
        return true;
    sumac_bucket_request request = {
        .method = "DELETE", .key = self->key, .query = self->id_parameter, .ignores_interrupt = true};
    bool ok = !self->id_parameter || bucket_send_request(&self->bucket, &request, err) ||
              self->bucket.response.status == 404;
    bucket_close(&self->bucket);
    buffer_free(&self->part);
    buffer_free(&self->part_list);
    free(self);
    *upload = nullptr;
    return ok;
}
