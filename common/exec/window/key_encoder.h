/*
 * Encodes a whole column as small unsigned integers, for a radix sort. Numbers and times are encoded by their
 * distance from the minimum. Any other column takes a dictionary.
 */
#pragma once

#include "common/exec/exec_context.h"
#include "common/plan/window.h"

typedef struct sumac_key_encoder sumac_key_encoder;

typedef enum : uint8_t {
    KEY_PARTITION, /* the codes are equal if the values are */
    KEY_ORDER,     /* the codes are in the order of value_key_append */
    KEY_TIE,       /* the codes are in the order of sort_key_append */
} sumac_key_role;

typedef enum : uint8_t {
    ENCODE_OK,
    ENCODE_RESTART,   /* the column needs a dictionary: call key_encoder_restart, and add all rows again */
    ENCODE_TOO_LARGE, /* the dictionary exceeds its budget */
} sumac_encode_status;

typedef struct {
    const uint64_t *codes;
    unsigned bit_count; /* every code is less than 2^bit_count */
    bool is_sorted;     /* the codes never decrease */
} sumac_key_codes;

static inline unsigned get_bit_width(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

/* Borrows all arguments. A dictionary takes at most `budget_bytes` for each thread. */
sumac_key_encoder *key_encoder_new(const sumac_window_operand *operand, sumac_key_role role, size_t row_count,
                                   size_t budget_bytes, const sumac_time_rules *rules,
                                   const sumac_exec_context *exec);
/* Sets *encoder to NULL; idempotent. */
void key_encoder_destroy(sumac_key_encoder **encoder);

/* Adds the values of `count` rows from `first_row`. Threads may add rows in any order. */
void key_encoder_add_rows(sumac_key_encoder *encoder, size_t thread_index, size_t first_row,
                          const sumac_vector *values, size_t count);
/* Returns the status of the rows so far. Thread-safe. */
sumac_encode_status key_encoder_get_status(const sumac_key_encoder *encoder);
/* Call after all rows are added. Returns the final status. */
sumac_encode_status key_encoder_finish(sumac_key_encoder *encoder);
/* Prepares for all rows to be added again. */
void key_encoder_restart(sumac_key_encoder *encoder);

/* Computes the codes, after key_encoder_finish has returned ENCODE_OK. The encoder owns them. */
[[nodiscard]] bool key_encoder_compute_codes(sumac_key_encoder *encoder, sumac_key_codes *codes,
                                             sumac_error *err);
