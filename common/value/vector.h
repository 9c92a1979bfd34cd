/* A vector is one column of a batch of rows. All operators between a reader and a writer process vectors. */
#pragma once

#include "common/value/number.h"
#include "common/value/time.h"
#include "common/value/type_hints.h"

constexpr size_t BATCH_ROWS = 1024;

typedef enum : uint8_t {
    TYPE_CELL, /* input text, which an expression may convert to a number or a time */
    TYPE_TEXT,
    TYPE_NUMBER,
    TYPE_TIME,
    TYPE_DATE,
    TYPE_BOOL, /* 0, 1 or WORD_NULL */
} sumac_type;

static inline bool type_is_text(sumac_type type)
{
    return type == TYPE_CELL || type == TYPE_TEXT;
}

typedef struct sumac_dictionary_codes sumac_dictionary_codes;

/* A non-owning view of a column. The batch holds the row count. */
typedef struct {
    sumac_type type;
    bool has_null_tokens;    /* its null tokens sort as NULL does; set by vector_attach_numbers */
    const sumac_text *cells; /* for text types; each is followed by SUMAC_PADDING readable bytes */
    /* for other types. For text types: NULL, or each cell's parsed number or WORD_NULL */
    const int64_t *words;
    const sumac_dictionary_codes *codes; /* optional; read it with vector_get_codes in dictionary.h */
} sumac_vector;

/* A subset of the rows of a batch, as ascending indexes. */
typedef struct {
    const uint16_t *rows; /* NULL selects the first `count` rows */
    size_t count;
} sumac_selection;

static inline size_t selection_get_row(sumac_selection selection, size_t index)
{
    return selection.rows ? selection.rows[index] : index;
}

/* Copies the `count` items at `indexes` into a new array in `arena`. */
ALWAYS_INLINE void *gather_items(const void *items, size_t item_size, const uint16_t *indexes, size_t count,
                                 sumac_arena *arena)
{
    char *gathered = arena_alloc(arena, count * item_size);
    for (size_t i = 0; i < count; i++)
        // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): callers set `count` indexes
        memcpy(gathered + i * item_size, (const char *)items + indexes[i] * item_size, item_size);
    return gathered;
}

static inline bool vector_is_null(const sumac_vector *vector, size_t row)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only a text vector may lack `words` */
    return type_is_text(vector->type) ? text_is_null(vector->cells[row]) : vector->words[row] == WORD_NULL;
}

/* Appends the non-NULL value at `row` in its output format. */
void vector_format(const sumac_vector *vector, size_t row, const sumac_zone *zone, sumac_buffer *out);
