#include "proto/shm_pool.h"

#include <criterion/criterion.h>

constexpr size_t SLOT_BYTES = 1000;
constexpr size_t TWO_SLOT_BUDGET_BYTES = 2500;

Test(shm_pool, slot_written_through_one_mapping_is_readable_through_another)
{
    sumac_shm_pool *created = shm_pool_new(SLOT_BYTES, TWO_SLOT_BUDGET_BYTES),
                   *opened = shm_pool_open(shm_pool_get_path(created), SLOT_BYTES);
    char *first = shm_pool_reserve_slot(opened), *second = shm_pool_reserve_slot(opened);
    cr_assert(first && second && !shm_pool_reserve_slot(opened) && !shm_pool_reserve_slot(created));
    memset(first, 'a', SLOT_BYTES);
    memset(second, 'b', SLOT_BYTES);
    sumac_payload *full_payload =
        shm_pool_slot_to_payload(created, shm_pool_get_offset(opened, first), SLOT_BYTES);
    sumac_payload *short_payload = shm_pool_slot_to_payload(created, shm_pool_get_offset(opened, second), 3);
    cr_assert(text_equal(payload_get_bytes(full_payload), (sumac_text){first, SLOT_BYTES}));

    payload_free(full_payload);
    cr_assert_eq(shm_pool_reserve_slot(opened), first);
    shm_pool_release(&opened);
    shm_pool_release(&created);
    cr_assert(text_equal(payload_get_bytes(short_payload), TEXT("bbb")),
              "a payload stays valid after the pool is released");
    payload_free(short_payload);
}

Test(shm_pool, payload_requires_offset_of_reserved_slot)
{
    sumac_shm_pool *shm_pool = shm_pool_new(SLOT_BYTES, TWO_SLOT_BUDGET_BYTES);
    char *slot = shm_pool_reserve_slot(shm_pool);
    uint64_t offset = shm_pool_get_offset(shm_pool, slot);
    for (uint64_t other_offset = 0; other_offset < UINT64_C(3) * TWO_SLOT_BUDGET_BYTES; other_offset++)
        cr_assert(other_offset == offset || !shm_pool_slot_to_payload(shm_pool, other_offset, 1), "%d",
                  (int)other_offset);
    cr_assert_null(shm_pool_slot_to_payload(shm_pool, UINT64_MAX, 1));
    cr_assert_null(shm_pool_slot_to_payload(shm_pool, offset, SLOT_BYTES + 1));
    shm_pool_release_slot(shm_pool, slot);
    cr_assert_null(shm_pool_slot_to_payload(shm_pool, offset, 1));
    shm_pool_release(&shm_pool);
}

Test(shm_pool, undersized_or_missing_pool_has_no_slots)
{
    sumac_shm_pool *small = shm_pool_new(SLOT_BYTES, SLOT_BYTES - 1),
                   *missing = shm_pool_open("/no/shm_pool", SLOT_BYTES);
    cr_assert(!shm_pool_get_path(small) && !shm_pool_reserve_slot(small) &&
              !shm_pool_slot_to_payload(small, 0, 0));
    cr_assert_null(shm_pool_reserve_slot(missing));
    shm_pool_release(&small);
    shm_pool_release(&missing);
}
