/* A synchronous HTTP client that sends plain or SigV4-signed requests through libcurl. */
#pragma once

#include "common/base/buffer.h"

/* Requests are anonymous if `key_id` is NULL. */
typedef struct {
    const char *key_id, *secret;
    const char *session_token; /* may be NULL */
    int64_t expiration;        /* seconds since 1970; 0 if unknown */
} sumac_aws_credentials;

typedef struct {
    const char *name, *value; /* a header whose `value` is NULL is omitted */
} sumac_http_header;

constexpr size_t HTTP_MAX_HEADERS = 3;

/* Only `url` and `max_body_bytes` are required. */
typedef struct {
    const char *method; /* NULL means GET */
    const char *url;
    sumac_http_header headers[HTTP_MAX_HEADERS];
    sumac_text body;       /* for PUT and POST */
    size_t max_body_bytes; /* of the response */
    sumac_aws_credentials credentials;
    const char *region, *service; /* the scope of the signature */
    const char *ca_bundle;
    long timeout_ms;   /* for the whole request; 0 limits only connecting and stalling */
    bool accepts_gzip; /* the response body is not decoded */
    bool bypasses_proxy, ignores_interrupt;
} sumac_http_request;

typedef struct {
    long status;            /* 0 if no response was received */
    int64_t content_length; /* -1 if the header is absent */
    char etag[256], bucket_region[64], content_range[80];
    bool is_truncated; /* the body exceeded `max_body_bytes` */
    sumac_buffer body; /* freed by the caller */
} sumac_http_response;

typedef enum : uint8_t { HTTP_COMPLETED, HTTP_RETRYABLE, HTTP_FAILED } sumac_http_outcome;

/* Returns HTTP_COMPLETED if a response with any status was received. Otherwise sets `err`. Thread-safe. */
[[nodiscard]] sumac_http_outcome http_send_request(const sumac_http_request *request,
                                                   sumac_http_response *response, sumac_error *err);

constexpr int HTTP_MAX_ATTEMPTS = 6;

static inline bool http_is_transient_status(long status)
{
    return status >= 500 || status == 429 || status == 408;
}

/* Sleeps for the backoff interval that follows `attempt_count` failed attempts. */
void http_wait_before_retry(int attempt_count);
