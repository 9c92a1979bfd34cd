/* Sort records and their in-memory sort. A record consists of two lengths, a sort key and a payload. */
#pragma once

#include "common/base/buffer.h"

typedef struct __attribute__((packed)) {
    uint32_t key_len, payload_len;
    char bytes[];
} sumac_record;

static inline sumac_text record_get_key(const sumac_record *record)
{
    return (sumac_text){record->bytes, record->key_len};
}

static inline sumac_text record_get_payload(const sumac_record *record)
{
    return (sumac_text){record->bytes + record->key_len, record->payload_len};
}

static inline sumac_text record_get_bytes(const sumac_record *record)
{
    return (sumac_text){(const char *)record, sizeof *record + record->key_len + record->payload_len};
}

[[nodiscard]] static inline bool record_set_lengths(sumac_record *record, size_t key_len, size_t payload_len,
                                                    sumac_error *err)
{
    *record = (sumac_record){(uint32_t)key_len, (uint32_t)payload_len};
    return key_len + payload_len <= UINT32_MAX - sizeof *record ||
           sumac_fail(err, SUMAC_ELIMIT, nullptr, "a result row is larger than 4 GiB");
}

/* `key` and `payload` must be padded. */
[[nodiscard]] static inline bool records_append(sumac_buffer *out, sumac_text key, sumac_text payload,
                                                sumac_error *err)
{
    char *dest = buffer_reserve(out, sizeof(sumac_record) + key.len + payload.len);
    buffer_set_end(out, copy_padded(copy_padded(dest + sizeof(sumac_record), key), payload));
    return record_set_lengths((sumac_record *)dest, key.len, payload.len, err);
}

/* Returns the number of records in `bytes`, or 0 if they are not whole records. */
size_t records_count(sumac_text bytes);

typedef struct {
    uint64_t word; /* scratch space for the sort */
    const sumac_record *record;
} sumac_sort_entry;

/* A zero-initialized list is empty. The records are borrowed, and must be padded. */
typedef struct {
    sumac_sort_entry *entries, *scratch;
    size_t count, capacity, scratch_capacity;
} sumac_record_list;

/* Appends an entry for each of the consecutive records in `bytes`. */
void record_list_append(sumac_record_list *list, sumac_text bytes);
/* Sorts `list` bytewise by key. No key may be a prefix of another. */
void record_list_sort(sumac_record_list *list);
void record_list_free(sumac_record_list *list);
