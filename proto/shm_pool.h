/*
 * A pool of shared-memory slots between the coordinator and local workers, which avoids two copies of bulk
 * data through a socket. The backing file is anonymous, so a stale access by a worker at worst reads another
 * block's bytes.
 */
#pragma once

#include "proto/payload.h"

typedef struct sumac_shm_pool sumac_shm_pool;

/*
 * Creates a pool. Slots use memory only once they are written. The pool has no slots if the system cannot
 * create the file.
 */
sumac_shm_pool *shm_pool_new(size_t slot_size, size_t budget_bytes);
/* Opens another process's pool. The result has no slots if `path` cannot be opened. */
sumac_shm_pool *shm_pool_open(const char *path, size_t slot_size);
/* Drops a reference; the pool is freed after its last payload. Sets *pool to NULL; idempotent. */
void shm_pool_release(sumac_shm_pool **pool);

/* Returns a path that processes of the same user can open, or NULL if the pool has no slots. */
const char *shm_pool_get_path(const sumac_shm_pool *pool);
/* Returns the offset of `slot` in the backing file. */
uint64_t shm_pool_get_offset(const sumac_shm_pool *pool, const char *slot);

/* Reserves a free slot, which is padded. Returns NULL if none is free. */
char *shm_pool_reserve_slot(sumac_shm_pool *pool);
void shm_pool_release_slot(sumac_shm_pool *pool, const char *slot);
/*
 * Wraps the first `len` bytes of the reserved slot at `offset`. Freeing the payload releases the slot.
 * Returns NULL if `offset` or `len` is invalid.
 */
sumac_payload *shm_pool_slot_to_payload(sumac_shm_pool *pool, uint64_t offset, size_t len);
