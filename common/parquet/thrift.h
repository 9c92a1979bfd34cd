/*
 * The Thrift compact protocol, in which Parquet stores its metadata. A malformed or mistyped value sets the
 * cursor's `has_error` and reads as zero.
 */
#pragma once

#include "common/base/packing.h"

typedef enum : uint8_t {
    THRIFT_STOP,
    THRIFT_TRUE,
    THRIFT_FALSE,
    THRIFT_I8,
    THRIFT_I16,
    THRIFT_I32,
    THRIFT_I64,
    THRIFT_DOUBLE,
    THRIFT_BINARY,
    THRIFT_LIST,
    THRIFT_SET,
    THRIFT_MAP,
    THRIFT_STRUCT,
    THRIFT_UUID,
} sumac_thrift_type;

typedef struct {
    int32_t id;
    sumac_thrift_type type;
} sumac_thrift_field;

static inline int64_t unpack_zigzag(sumac_cursor *in)
{
    uint64_t value = unpack_varint(in);
    return (int64_t)(value >> 1 ^ -(value & 1));
}

/* Advances `field`, which starts zeroed, to the next field of a struct. Returns false at the struct's end. */
bool thrift_next_field(sumac_cursor *in, sumac_thrift_field *field);
/* Loops over the fields of a struct. The body must read or skip each one. */
#define THRIFT_FOR_EACH_FIELD(in, field) for (sumac_thrift_field field = {}; thrift_next_field(in, &(field));)

void thrift_skip_field(sumac_cursor *in, sumac_thrift_field field);
/* Reads an integer from 0 to `max_value`. */
uint64_t thrift_read_unsigned(sumac_cursor *in, sumac_thrift_field field, uint64_t max_value);
int64_t thrift_read_integer(sumac_cursor *in, sumac_thrift_field field);
bool thrift_read_bool(sumac_cursor *in, sumac_thrift_field field);
sumac_text thrift_read_binary(sumac_cursor *in, sumac_thrift_field field);
/* Reads the header of a list of structs. The returned count is at most the number of remaining bytes. */
size_t thrift_read_struct_count(sumac_cursor *in, sumac_thrift_field field);

/* Writes the fields of one struct, in ascending order of their ids. */
typedef struct {
    sumac_buffer *out;
    int32_t last_id;
} sumac_thrift_struct;

void thrift_write_bool(sumac_thrift_struct *writer, int32_t id, bool value);
void thrift_write_i32(sumac_thrift_struct *writer, int32_t id, int32_t value);
void thrift_write_i64(sumac_thrift_struct *writer, int32_t id, int64_t value);
void thrift_write_binary(sumac_thrift_struct *writer, int32_t id, sumac_text value);
/* Writes a list header. The caller appends the `count` items. */
void thrift_begin_list(sumac_thrift_struct *writer, int32_t id, sumac_thrift_type item_type, size_t count);
sumac_thrift_struct thrift_begin_struct(sumac_thrift_struct *writer, int32_t id);
void thrift_end_struct(sumac_thrift_struct *writer);
void thrift_write_empty_struct(sumac_thrift_struct *writer, int32_t id);
void pack_zigzag(sumac_buffer *out, int64_t value);
