#include "common/io/s3/bucket.h"

#include "common/base/hash_map.h"
#include "common/base/interrupt.h"
#include "common/io/s3/credentials.h"
#include "common/io/s3/settings.h"
#include "common/io/s3/text.h"
#include "common/io/s3/xml.h"

#include <pthread.h>

constexpr size_t MAX_ERROR_BODY_BYTES = 64 * KIB;
/* S3 requires the x-amz-content-sha256 header, which older versions of libcurl omit. */
static const char EMPTY_SHA256[] = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

/* The region of each bucket that this process has opened, so that a bucket redirects it at most once. */
static struct {
    pthread_mutex_t mutex;
    sumac_arena arena;
    sumac_hash_map indexes;
    const char **regions;
    size_t count;
} region_cache = {.mutex = PTHREAD_MUTEX_INITIALIZER};

/* Sets the bucket's region from the cache. First stores `region` there if `overwrites` or if it has none. */
static void resolve_region(sumac_bucket *bucket, const char *region, bool overwrites)
{
    pthread_mutex_lock(&region_cache.mutex);
    size_t index =
        hash_map_insert(&region_cache.indexes, &region_cache.arena, bucket->name, region_cache.count);
    if (index == region_cache.count)
        *ARENA_PUSH(&region_cache.arena, region_cache.regions, region_cache.count) = nullptr;
    if (overwrites || !region_cache.regions[index])
        region_cache.regions[index] = arena_copy(&region_cache.arena, text_from_string(region)).data;
    bucket->region = region_cache.regions[index];
    pthread_mutex_unlock(&region_cache.mutex);
}

bool bucket_open(sumac_bucket *bucket, sumac_text name, sumac_error *err)
{
    *bucket = (sumac_bucket){};
    bucket->name = arena_copy(&bucket->arena, name);
    if (!name.len || strpbrk(bucket->name.data, "*?["))
        return sumac_fail(err, SUMAC_EUSAGE, "Write s3://BUCKET/KEY, with wildcards in the key only.",
                          "the bucket name is missing or contains a wildcard");
    sumac_aws_settings settings;
    if (!aws_settings_load(&settings, &bucket->arena, err))
        return false;
    bucket->ca_bundle = settings.ca_bundle;
    resolve_region(bucket, settings.region, false);
    return aws_find_endpoint(&settings, "s3", "AWS_ENDPOINT_URL_S3", &bucket->endpoint, err);
}

void bucket_close(sumac_bucket *bucket)
{
    buffer_free(&bucket->response.body);
    arena_free(&bucket->arena);
}

static const char *build_url(const sumac_bucket *bucket, const sumac_bucket_request *request,
                             sumac_arena *arena)
{
    sumac_buffer url = {};
    const char *domain = aws_get_domain(bucket->region);
    /* AWS's TLS certificates do not cover a hostname whose bucket name contains a dot. */
    if (!bucket->endpoint && aws_is_host_label(bucket->name.data)) {
        buffer_printf(&url, "https://%s.s3.%s.%s", bucket->name.data, bucket->region, domain);
    } else {
        if (bucket->endpoint)
            buffer_printf(&url, "%s/", bucket->endpoint);
        else
            buffer_printf(&url, "https://s3.%s.%s/", bucket->region, domain);
        s3_encode_url(&url, bucket->name, false);
    }
    buffer_append_byte(&url, '/');
    s3_encode_url(&url, request->key, true);
    if (request->query)
        buffer_printf(&url, "?%s", request->query);
    const char *string = arena_copy(arena, buffer_get_text(&url)).data;
    buffer_free(&url);
    return string;
}

static const char *get_error_hint(const sumac_http_request *request, long status, const char *code)
{
    if (strcmp(code, "InvalidObjectState") == 0)
        return "The object is archived. Restore it first, or leave it out of the inputs.";
    if (strcmp(code, "RequestTimeTooSkewed") == 0)
        return "Correct this machine's clock.";
    if (status == 404)
        return "Check the name, and AWS_ENDPOINT_URL if the service is not AWS.";
    if (status != 400 && status != 401 && status != 403)
        return nullptr;
    if (!request->credentials.key_id)
        return "No credentials were found on this machine. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
               "or "
               "AWS_PROFILE, or give the machine a role. An SSO profile needs a credential_process.";
    return request->method && *request->method == 'P'
               ? "Check that this machine's AWS credentials are current, and may write to the bucket."
               : "Check that this machine's AWS credentials are current, and may list and read the bucket.";
}

/* Sets `err` if the bucket's last response is an error, and decides whether `request` is retried. */
[[nodiscard]] static sumac_http_outcome check_response(const sumac_bucket *bucket,
                                                       const sumac_http_request *request, sumac_arena *arena,
                                                       sumac_error *err)
{
    long status = bucket->response.status;
    /* CompleteMultipartUpload, a POST, may report an error in the body after it has sent status 200. */
    bool is_success = status / 100 == 2, is_post = request->method && strcmp(request->method, "POST") == 0;
    if (is_success && !is_post)
        return HTTP_COMPLETED;
    const sumac_xml_element *root =
        bucket->response.body.len ? xml_parse(buffer_get_text(&bucket->response.body), arena, err) : nullptr;
    if (is_success && root && strcmp(root->name, "Error") != 0)
        return HTTP_COMPLETED;
    /* Only these two elements are reported, because the others may contain the session token. */
    const char *code = xml_get_text(root, "Code"), *message = xml_get_text(root, "Message");
    sumac_fail(err, SUMAC_EDATA, get_error_hint(request, status, code), "S3 returned %ld%s%.200s%s%.200s",
               status, *code ? " " : "", code, *message ? ": " : "", message);
    if (strcmp(code, "ExpiredToken") == 0 || strcmp(code, "TokenRefreshRequired") == 0) {
        credentials_invalidate();
        return HTTP_RETRYABLE;
    }
    return is_success || http_is_transient_status(status) || strcmp(code, "RequestTimeout") == 0
               ? HTTP_RETRYABLE
               : HTTP_FAILED;
}

[[nodiscard]] static sumac_http_outcome
send_request_once(sumac_bucket *bucket, const sumac_bucket_request *request, sumac_error *err)
{
    sumac_arena arena = {};
    sumac_http_request http_request = {
        .method = request->method,
        .url = build_url(bucket, request, &arena),
        .headers = {{"x-amz-content-sha256", request->body.len ? "UNSIGNED-PAYLOAD" : EMPTY_SHA256},
                    {"Range", request->range},
                    {"Content-Type", request->content_type}},
        .body = request->body,
        .max_body_bytes = MAX(request->max_body_bytes, MAX_ERROR_BODY_BYTES),
        .region = bucket->region,
        .service = "s3",
        .ca_bundle = bucket->ca_bundle,
        .accepts_gzip = request->accepts_gzip,
        .ignores_interrupt = request->ignores_interrupt};
    bucket->response.status = 0;
    sumac_http_outcome outcome = credentials_get(&http_request.credentials, &arena, err)
                                     ? http_send_request(&http_request, &bucket->response, err)
                                     : HTTP_FAILED;
    if (outcome == HTTP_COMPLETED)
        outcome = check_response(bucket, &http_request, &arena, err);
    arena_free(&arena);
    return outcome;
}

/* Switches to the region in the x-amz-bucket-region header. Returns true if the region changed. */
static bool follow_region_redirect(sumac_bucket *bucket)
{
    const char *region = bucket->response.bucket_region;
    if (!aws_is_host_label(region) || strcmp(region, bucket->region) == 0)
        return false;
    resolve_region(bucket, region, true);
    return true;
}

bool bucket_send_request(sumac_bucket *bucket, const sumac_bucket_request *request, sumac_error *err)
{
    for (int attempt_count = 1; request->ignores_interrupt || interrupt_check(err); attempt_count++) {
        sumac_http_outcome outcome = send_request_once(bucket, request, err);
        if (outcome == HTTP_COMPLETED || attempt_count == HTTP_MAX_ATTEMPTS)
            return outcome == HTTP_COMPLETED;
        if (follow_region_redirect(bucket))
            continue;
        if (outcome == HTTP_FAILED)
            return false;
        http_wait_before_retry(attempt_count);
    }
    return false;
}
