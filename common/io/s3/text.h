/* S3 URLs and ETags. */
#pragma once

#include "common/base/arena.h"
#include "common/base/buffer.h"

/* Sets `bucket` and `key` to views into `location`, which must start with s3://. */
void s3_split_location(const char *location, sumac_text *bucket, sumac_text *key);

/*
 * Appends `text` in the canonical percent-encoding that SigV4 requires, since libcurl signs the URL verbatim.
 */
void s3_encode_url(sumac_buffer *out, sumac_text text, bool preserves_slashes);

const char *s3_strip_trailing_slash(const char *url, sumac_arena *arena);
/* Returns `etag` without its quotes and weak prefix, which differ between a store's listings and headers. */
sumac_text s3_normalize_etag(const char *etag);
