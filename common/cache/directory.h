/*
 * The directory of --cache. It may contain other files: only names of the form sumac-HEX.entry and
 * sumac-HEX.tmp are ever removed. A failure in this module loses cached work, but never fails the job.
 */
#pragma once

#include "common/base/digest.h"
#include "common/base/error.h"

typedef struct {
    bool is_open;
    int fd;
    uint64_t seed; /* a secret that persists in the directory; it seeds digests and group tables */
    uint64_t limit_bytes;
} sumac_cache;

typedef struct {
    char chars[48];
} sumac_cache_name;

/* Creates `path` if it is missing. The caller closes `cache->fd`. */
[[nodiscard]] bool cache_open(const char *path, uint64_t limit_bytes, sumac_cache *cache, sumac_error *err);
/* Removes the least recently used entries beyond `limit_bytes`, and the temporary files of killed jobs. */
void cache_evict_entries(const sumac_cache *cache);

sumac_cache_name cache_get_entry_name(sumac_digest key);
sumac_cache_name cache_make_temporary_name(void);
/* Opens a regular file that this user owns, and stores its size. Returns -1 for any other file. */
int cache_open_file(const sumac_cache *cache, sumac_cache_name name, int flags, uint64_t *size);
