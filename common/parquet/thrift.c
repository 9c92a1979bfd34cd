#include "common/parquet/thrift.h"

constexpr int MAX_NESTING_DEPTH = 32;
/* A list header holds a smaller item count in its high four bits. */
constexpr size_t LONG_LIST_COUNT = 15;

static uint8_t read_byte(sumac_cursor *in)
{
    return (uint8_t)*unpack_bytes(in, 1).data;
}

bool thrift_next_field(sumac_cursor *in, sumac_thrift_field *field)
{
    uint8_t header = read_byte(in);
    field->type = header & 15;
    if (field->type == THRIFT_STOP)
        return false;
    field->id = (int16_t)(header >> 4 ? field->id + (header >> 4) : unpack_zigzag(in));
    return !in->has_error;
}

static size_t read_list_header(sumac_cursor *in, sumac_thrift_type *item_type)
{
    uint8_t header = read_byte(in);
    *item_type = header & 15;
    size_t count = header >> 4 == LONG_LIST_COUNT ? unpack_varint(in) : header >> 4;
    if (count <= cursor_get_remaining(in))
        return count;
    cursor_set_error(in);
    return 0;
}

/* Skips an item of a collection, in which a boolean takes one byte. */
static void skip_value(sumac_cursor *in, sumac_thrift_type type, int depth)
{
    switch (depth < MAX_NESTING_DEPTH ? type : THRIFT_STOP) {
    case THRIFT_TRUE:
    case THRIFT_FALSE:
    case THRIFT_I8:
        read_byte(in);
        break;
    case THRIFT_I16:
    case THRIFT_I32:
    case THRIFT_I64:
        unpack_varint(in);
        break;
    case THRIFT_DOUBLE:
    case THRIFT_UUID:
        unpack_bytes(in, type == THRIFT_DOUBLE ? 8 : 16);
        break;
    case THRIFT_BINARY:
        unpack_bytes(in, unpack_varint(in));
        break;
    case THRIFT_LIST:
    case THRIFT_SET: {
        sumac_thrift_type item_type;
        for (size_t count = read_list_header(in, &item_type); count > 0 && !in->has_error; count--)
            skip_value(in, item_type, depth + 1);
        break;
    }
    case THRIFT_MAP: {
        uint64_t count = unpack_varint(in);
        for (uint8_t types = count ? read_byte(in) : 0; count > 0 && !in->has_error; count--) {
            skip_value(in, types >> 4, depth + 1);
            skip_value(in, types & 15, depth + 1);
        }
        break;
    }
    case THRIFT_STRUCT:
        THRIFT_FOR_EACH_FIELD(in, field)
        {
            if (field.type > THRIFT_FALSE)
                skip_value(in, field.type, depth + 1);
        }
        break;
    default:
        cursor_set_error(in);
    }
}

void thrift_skip_field(sumac_cursor *in, sumac_thrift_field field)
{
    if (field.type > THRIFT_FALSE)
        skip_value(in, field.type, 0);
}

int64_t thrift_read_integer(sumac_cursor *in, sumac_thrift_field field)
{
    if (field.type < THRIFT_I8 || field.type > THRIFT_I64)
        cursor_set_error(in);
    return field.type == THRIFT_I8 ? (int8_t)read_byte(in) : unpack_zigzag(in);
}

uint64_t thrift_read_unsigned(sumac_cursor *in, sumac_thrift_field field, uint64_t max_value)
{
    int64_t value = thrift_read_integer(in, field);
    if (value >= 0 && (uint64_t)value <= max_value)
        return (uint64_t)value;
    cursor_set_error(in);
    return 0;
}

bool thrift_read_bool(sumac_cursor *in, sumac_thrift_field field)
{
    if (field.type > THRIFT_FALSE)
        cursor_set_error(in);
    return field.type == THRIFT_TRUE;
}

sumac_text thrift_read_binary(sumac_cursor *in, sumac_thrift_field field)
{
    if (field.type != THRIFT_BINARY)
        cursor_set_error(in);
    return unpack_bytes(in, unpack_varint(in));
}

size_t thrift_read_struct_count(sumac_cursor *in, sumac_thrift_field field)
{
    sumac_thrift_type item_type;
    size_t count = read_list_header(in, &item_type);
    if (field.type == THRIFT_LIST && (item_type == THRIFT_STRUCT || count == 0))
        return count;
    cursor_set_error(in);
    return 0;
}

void pack_zigzag(sumac_buffer *out, int64_t value)
{
    pack_varint(out, (uint64_t)value << 1 ^ (uint64_t)(value >> 63));
}

static void write_field_header(sumac_thrift_struct *writer, int32_t id, sumac_thrift_type type)
{
    int32_t delta = id - writer->last_id;
    buffer_append_byte(writer->out, (char)(delta <= 15 ? delta << 4 | type : type));
    if (delta > 15)
        pack_zigzag(writer->out, id);
    writer->last_id = id;
}

void thrift_write_bool(sumac_thrift_struct *writer, int32_t id, bool value)
{
    write_field_header(writer, id, value ? THRIFT_TRUE : THRIFT_FALSE);
}

void thrift_write_i32(sumac_thrift_struct *writer, int32_t id, int32_t value)
{
    write_field_header(writer, id, THRIFT_I32);
    pack_zigzag(writer->out, value);
}

void thrift_write_i64(sumac_thrift_struct *writer, int32_t id, int64_t value)
{
    write_field_header(writer, id, THRIFT_I64);
    pack_zigzag(writer->out, value);
}

void thrift_write_binary(sumac_thrift_struct *writer, int32_t id, sumac_text value)
{
    write_field_header(writer, id, THRIFT_BINARY);
    pack_varint(writer->out, value.len);
    buffer_append_text(writer->out, value);
}

void thrift_begin_list(sumac_thrift_struct *writer, int32_t id, sumac_thrift_type item_type, size_t count)
{
    write_field_header(writer, id, THRIFT_LIST);
    buffer_append_byte(writer->out, (char)(MIN(count, LONG_LIST_COUNT) << 4 | item_type));
    if (count >= LONG_LIST_COUNT)
        pack_varint(writer->out, count);
}

sumac_thrift_struct thrift_begin_struct(sumac_thrift_struct *writer, int32_t id)
{
    write_field_header(writer, id, THRIFT_STRUCT);
    return (sumac_thrift_struct){.out = writer->out};
}

void thrift_end_struct(sumac_thrift_struct *writer)
{
    buffer_append_byte(writer->out, THRIFT_STOP);
}

void thrift_write_empty_struct(sumac_thrift_struct *writer, int32_t id)
{
    write_field_header(writer, id, THRIFT_STRUCT);
    buffer_append_byte(writer->out, THRIFT_STOP);
}
