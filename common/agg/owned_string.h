/*
 * A copy of a cell, owned by an aggregate state. Its heap buffer is reused when the value changes. A
 * zero-initialized string is NULL.
 */
#pragma once

#include "common/base/arena.h"

typedef struct {
    char *data;
    uint32_t length_tag; /* 0 for NULL, else the length plus one */
    uint32_t capacity;
} sumac_owned_string;

static inline sumac_text owned_string_get_text(const sumac_owned_string *string)
{
    return string->length_tag ? (sumac_text){string->data, string->length_tag - 1} : TEXT_NULL;
}

/* Copies `cell`, which need not be padded. The copy is padded. */
static inline void owned_string_set_text(sumac_owned_string *string, sumac_text cell, sumac_arena *heap)
{
    string->length_tag = (uint32_t)cell.len + !text_is_null(cell);
    if (string->length_tag > string->capacity) {
        string->capacity =
            (MAX(string->length_tag, string->capacity + string->capacity / 2) + 7) & ~UINT32_C(7);
        string->data = arena_alloc(heap, string->capacity);
    }
    if (cell.len)
        memcpy(string->data, cell.data, cell.len);
}
