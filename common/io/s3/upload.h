/* Writes an S3 object, which appears whole on commit or not at all. */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"

typedef struct sumac_upload sumac_upload;

/* `location` is s3://BUCKET/KEY. Fails early if the bucket is unreachable or missing. */
[[nodiscard]] sumac_upload *upload_open(const char *location, sumac_error *err);
[[nodiscard]] bool upload_write(sumac_upload *upload, sumac_text bytes, sumac_error *err);
[[nodiscard]] bool upload_commit(sumac_upload *upload, sumac_error *err);
/*
 * Aborts an uncommitted upload, even after an interrupt, and sets *upload to NULL; idempotent. Fails if the
 * store still holds its parts.
 */
[[nodiscard]] bool upload_close(sumac_upload **upload, sumac_error *err);
