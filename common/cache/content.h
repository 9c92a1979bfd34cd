/*
 * Identifies the content of a file. Its device, inode, size, mtime and ctime vouch for a digest of all its
 * bytes, which is itself cached, so only a changed or renamed file is hashed.
 */
#pragma once

#include "common/cache/directory.h"
#include "common/io/source.h"

/* Reports progress through a long read, and returns false to stop it. */
typedef bool sumac_continue_fn(void *context, sumac_error *err);

/*
 * Hashes all bytes of the file `source`. Returns false if it cannot be read, or has changed since it was
 * listed. Call cache_wait_for_ctime first.
 */
[[nodiscard]] bool cache_hash_file(sumac_source *source, uint64_t seed, sumac_continue_fn *should_continue,
                                   void *context, sumac_digest *content);

/* These two map the digest of a file's metadata, `listing`, to that of its content. */
[[nodiscard]] bool cache_load_content_digest(const sumac_cache *cache, sumac_digest listing,
                                             sumac_digest *content);
void cache_store_content_digest(const sumac_cache *cache, sumac_digest listing, sumac_digest content);

/* Returns true if the path of the local `input` still names that file, with the listed ctime. */
bool cache_is_file_unchanged(const sumac_input *input);
/*
 * Waits until a further write to a file last changed at `ctime_ns` would change its ctime. Returns false,
 * without waiting, if that is more than a clock tick away, as on a file system that stores whole seconds.
 */
[[nodiscard]] bool cache_wait_for_ctime(int64_t ctime_ns);
