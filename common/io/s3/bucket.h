/*
 * Requests to one S3 bucket: resolves its endpoint and region, retries transient errors and reports permanent
 * ones.
 */
#pragma once

#include "common/base/arena.h"
#include "common/io/s3/http.h"

typedef struct {
    sumac_arena arena;
    sumac_text name;
    const char *region;
    const char *endpoint, *ca_bundle; /* NULL selects the default */
    sumac_http_response response;     /* the last response */
} sumac_bucket;

/* A zeroed request is a GET of the bucket itself. */
typedef struct {
    const char *method;
    sumac_text key;
    const char *query; /* percent-encoded, with sorted parameters */
    const char *range, *content_type;
    sumac_text body;
    size_t max_body_bytes; /* of the response */
    bool accepts_gzip, ignores_interrupt;
} sumac_bucket_request;

/* The caller must call bucket_close even if this fails. */
[[nodiscard]] bool bucket_open(sumac_bucket *bucket, sumac_text name, sumac_error *err);
void bucket_close(sumac_bucket *bucket);

/* Sends `request`, with retries. Fails unless the response status is 2xx. */
[[nodiscard]] bool bucket_send_request(sumac_bucket *bucket, const sumac_bucket_request *request,
                                       sumac_error *err);
