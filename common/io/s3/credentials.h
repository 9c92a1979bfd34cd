/* The process's AWS credentials: resolved through the standard chain, cached, and refreshed. Thread-safe. */
#pragma once

#include "common/base/arena.h"
#include "common/io/s3/http.h"

/* Copies the current credentials into `arena`. They are anonymous if no source has any. */
[[nodiscard]] bool credentials_get(sumac_aws_credentials *credentials, sumac_arena *arena, sumac_error *err);
/* Makes the next credentials_get resolve the chain again. Call it when a server reports an expired token. */
void credentials_invalidate(void);
