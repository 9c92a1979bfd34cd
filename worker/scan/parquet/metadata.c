/* The numbers in the switch statements are the field ids of parquet.thrift. */
#include "worker/scan/parquet/metadata.h"

constexpr size_t TRAILER_BYTES = sizeof(uint32_t) + PARQUET_MAGIC_BYTES;
constexpr size_t FOOTER_MAX_BYTES = 256 * MIB;
/* Most footers fit in the first read, which saves a request to S3. */
constexpr size_t FOOTER_GUESS_BYTES = 16 * KIB;
constexpr uint64_t MAX_ROW_COUNT = UINT64_C(1) << 40;

bool parquet_fail_damaged(sumac_error *err, const char *cause)
{
    return sumac_fail(err, SUMAC_EDATA, "Copy or export the file again.", "damaged Parquet file: %s", cause);
}

static bool fail_encrypted(sumac_error *err)
{
    return sumac_fail(err, SUMAC_EDATA, "Export it without encryption.",
                      "encrypted Parquet files are not supported");
}

static void parse_statistics(sumac_cursor *in, const sumac_parquet_node *leaf, bool has_column_orders,
                             sumac_column_chunk *chunk)
{
    /* Fields 1 and 2 are deprecated. Their order is signed, which is wrong for bytes and unsigned integers.
     */
    bool is_signed = leaf->physical_type < PHYSICAL_BYTE_ARRAY && !leaf->is_unsigned;
    THRIFT_FOR_EACH_FIELD(in, field)
    {
        if ((field.id == 1 && is_signed) || (field.id == 5 && (has_column_orders || is_signed)))
            chunk->max_value = thrift_read_binary(in, field);
        else if ((field.id == 2 && is_signed) || (field.id == 6 && (has_column_orders || is_signed)))
            chunk->min_value = thrift_read_binary(in, field);
        else if (field.id == 3)
            chunk->null_count = thrift_read_integer(in, field);
        else
            thrift_skip_field(in, field);
    }
}

static void parse_column_metadata(sumac_cursor *in, const sumac_parquet_node *leaf, bool has_column_orders,
                                  sumac_column_chunk *chunk)
{
    THRIFT_FOR_EACH_FIELD(in, field)
    {
        switch (field.id) {
        case 1:
            if (thrift_read_integer(in, field) != leaf->physical_type)
                cursor_set_error(in);
            break;
        case 4:
            chunk->codec = (sumac_parquet_codec)thrift_read_unsigned(in, field, UINT8_MAX);
            break;
        case 5:
            chunk->value_count = thrift_read_unsigned(in, field, INT64_MAX);
            break;
        case 7:
            chunk->size = thrift_read_unsigned(in, field, INT64_MAX);
            break;
        case 9:    /* data_page_offset */
        case 11: { /* dictionary_page_offset; some writers store 0 for none */
            uint64_t offset = thrift_read_unsigned(in, field, INT64_MAX);
            if (offset && (!chunk->offset || offset < chunk->offset))
                chunk->offset = offset;
            break;
        }
        case 12:
            parse_statistics(in, leaf, has_column_orders, chunk);
            break;
        default:
            thrift_skip_field(in, field);
        }
    }
}

bool parquet_parse_chunks(const sumac_parquet_metadata *metadata, const sumac_row_group *group,
                          sumac_column_chunk *chunks, sumac_error *err)
{
    sumac_cursor in = cursor_from_text(group->chunks);
    if (thrift_read_struct_count(&in, (sumac_thrift_field){.type = THRIFT_LIST}) != metadata->leaf_count)
        return parquet_fail_damaged(err, "a row group does not have the columns of the schema");
    for (size_t i = 0; i < metadata->leaf_count; i++) {
        sumac_column_chunk *chunk = &chunks[i];
        *chunk = (sumac_column_chunk){.min_value = TEXT_NULL, .max_value = TEXT_NULL, .null_count = -1};
        THRIFT_FOR_EACH_FIELD(&in, field)
        {
            if (field.id == 3)
                parse_column_metadata(&in, metadata->leaves[i], metadata->has_column_orders, chunk);
            else if (field.id != 1)
                thrift_skip_field(&in, field);
            else if (thrift_read_binary(&in, field).len)
                return sumac_fail(err, SUMAC_EDATA, "Name the data files instead.",
                                  "this Parquet summary file refers to column chunks in other files");
        }
        if (in.has_error)
            return parquet_fail_damaged(err, "the metadata of a column chunk is malformed");
        if (chunk->offset < PARQUET_MAGIC_BYTES || chunk->offset + chunk->size > metadata->data_end)
            return parquet_fail_damaged(err, "a column chunk lies outside the file");
        if (metadata->leaves[i]->repetition_level ? chunk->value_count < group->row_count
                                                  : chunk->value_count != group->row_count)
            return parquet_fail_damaged(err, "a column chunk's value count contradicts its row group");
    }
    return true;
}

static void parse_row_group(sumac_cursor *in, sumac_parquet_metadata *metadata)
{
    sumac_row_group group = {.first_row = metadata->row_count};
    THRIFT_FOR_EACH_FIELD(in, field)
    {
        const char *start = in->position;
        if (field.id == 3)
            group.row_count = thrift_read_unsigned(in, field, MAX_ROW_COUNT - metadata->row_count);
        else
            thrift_skip_field(in, field);
        if (field.id == 1)
            group.chunks = text_from_range(start, in->position);
    }
    metadata->row_count += group.row_count;
    if (group.row_count)
        *ARENA_PUSH(&metadata->arena, metadata->row_groups, metadata->row_group_count) = group;
}

[[nodiscard]] static bool parse_footer(sumac_text footer, sumac_parquet_metadata *metadata, sumac_error *err)
{
    sumac_cursor in = cursor_from_text(footer);
    THRIFT_FOR_EACH_FIELD(&in, field)
    {
        if (field.id == 8)
            return fail_encrypted(err);
        metadata->has_column_orders |= field.id == 7;
        if (field.id == 2 && !metadata->nodes) {
            if (!parquet_parse_schema(&in, thrift_read_struct_count(&in, field), metadata, err))
                return false;
        } else if (field.id == 4) {
            for (size_t count = thrift_read_struct_count(&in, field); count > 0; count--)
                parse_row_group(&in, metadata);
        } else {
            thrift_skip_field(&in, field);
        }
    }
    return (!in.has_error && metadata->nodes) || parquet_fail_damaged(err, "the footer is malformed");
}

bool parquet_read_metadata(sumac_source *source, sumac_parquet_metadata *metadata, sumac_error *err)
{
    arena_reset(&metadata->arena);
    *metadata = (sumac_parquet_metadata){.arena = metadata->arena};
    source->is_random_access = true;
    uint64_t size = source->size;
    if (size < PARQUET_MAGIC_BYTES + TRAILER_BYTES)
        return parquet_fail_damaged(err, "it is truncated");
    char tail[FOOTER_GUESS_BYTES];
    size_t tail_len = MIN(size, sizeof tail);
    if (!source->read(source, size - tail_len, tail, tail_len, err))
        return false;
    const char *magic = tail + tail_len - PARQUET_MAGIC_BYTES;
    if (memcmp(magic, PARQUET_ENCRYPTED_MAGIC, PARQUET_MAGIC_BYTES) == 0)
        return fail_encrypted(err);
    if (memcmp(magic, PARQUET_MAGIC, PARQUET_MAGIC_BYTES) != 0)
        return parquet_fail_damaged(err, "it has no footer, so it is truncated or still being written");

    size_t footer_len = parquet_load_u32(magic - sizeof(uint32_t));
    if (footer_len > size - PARQUET_MAGIC_BYTES - TRAILER_BYTES)
        return parquet_fail_damaged(err, "the footer's length exceeds the file's");
    if (footer_len > FOOTER_MAX_BYTES)
        return sumac_fail(err, SUMAC_ELIMIT, "Write the file with larger row groups.",
                          "the Parquet footer exceeds the limit of 256 MiB");
    metadata->data_end = size - TRAILER_BYTES - footer_len;
    char *footer = arena_alloc(&metadata->arena, footer_len);
    size_t known_len = MIN(footer_len, tail_len - TRAILER_BYTES), missing_len = footer_len - known_len;
    memcpy(footer + missing_len, tail + tail_len - TRAILER_BYTES - known_len, known_len);
    return (!missing_len || source->read(source, metadata->data_end, footer, missing_len, err)) &&
           parse_footer((sumac_text){footer, footer_len}, metadata, err);
}
