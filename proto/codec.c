#include "proto/codec.h"

#include <limits.h>
#include <msgpack.h>
#include <stdio.h>

/* An upper bound on the ratio of an item's size in memory to its encoded size. */
constexpr int MAX_EXPANSION = 24;

static int append_to_buffer(void *out, const char *bytes, size_t len)
{
    buffer_append(out, bytes, len);
    return 0;
}

static msgpack_packer make_packer(const sumac_codec *codec)
{
    return (msgpack_packer){.data = codec->out, .callback = append_to_buffer};
}

static bool is_container_header(uint8_t first_byte)
{
    return (first_byte >= 0x80 && first_byte <= 0x9f) || (first_byte >= 0xdc && first_byte <= 0xdf);
}

/* Reads the next scalar value. Returns nil after an error. */
static msgpack_object read_value(sumac_codec *codec)
{
    sumac_cursor *in = &codec->in;
    msgpack_zone unused_zone = {};
    msgpack_object value;
    size_t len = 0;
    if (cursor_get_remaining(in) && !is_container_header((uint8_t)*in->position) &&
        msgpack_unpack(in->position, cursor_get_remaining(in), &len, &unused_zone, &value) >
            MSGPACK_UNPACK_CONTINUE) {
        in->position += len;
        return value;
    }
    cursor_set_error(in);
    return (msgpack_object){.type = MSGPACK_OBJECT_NIL};
}

bool codec_is_complete(const sumac_codec *codec)
{
    return !codec->in.has_error && cursor_get_remaining(&codec->in) == 0;
}

void codec_require(sumac_codec *codec, bool is_valid)
{
    if (!is_valid)
        cursor_set_error(&codec->in);
}

uint64_t codec_serialize_unsigned(sumac_codec *codec, uint64_t value, uint64_t max)
{
    if (!codec_is_reading(codec)) {
        msgpack_packer packer = make_packer(codec);
        msgpack_pack_uint64(&packer, value);
        return value;
    }
    msgpack_object object = read_value(codec);
    codec_require(codec, object.type == MSGPACK_OBJECT_POSITIVE_INTEGER && object.via.u64 <= max);
    return codec->in.has_error ? 0 : object.via.u64;
}

static int64_t codec_serialize_signed(sumac_codec *codec, int64_t value, int64_t min, int64_t max)
{
    if (!codec_is_reading(codec)) {
        msgpack_packer packer = make_packer(codec);
        msgpack_pack_int64(&packer, value);
        return value;
    }
    msgpack_object object = read_value(codec);
    codec_require(codec,
                  (object.type == MSGPACK_OBJECT_POSITIVE_INTEGER && object.via.u64 <= (uint64_t)max) ||
                      (object.type == MSGPACK_OBJECT_NEGATIVE_INTEGER && object.via.i64 >= min));
    return codec->in.has_error ? 0 : object.via.i64;
}

void codec_serialize_u64(sumac_codec *codec, uint64_t *value)
{
    CODEC_SERIALIZE_BOUNDED(codec, *value, UINT64_MAX);
}

void codec_serialize_u32(sumac_codec *codec, uint32_t *value)
{
    CODEC_SERIALIZE_BOUNDED(codec, *value, UINT32_MAX);
}

void codec_serialize_i64(sumac_codec *codec, int64_t *value)
{
    int64_t coded = codec_serialize_signed(codec, *value, INT64_MIN, INT64_MAX);
    if (codec_is_reading(codec))
        *value = coded;
}

void codec_serialize_i32(sumac_codec *codec, int32_t *value)
{
    int64_t coded = codec_serialize_signed(codec, *value, INT32_MIN, INT32_MAX);
    if (codec_is_reading(codec))
        *value = (int32_t)coded;
}

void codec_serialize_bool(sumac_codec *codec, bool *value)
{
    CODEC_SERIALIZE_BOUNDED(codec, *value, 1);
}

void codec_serialize_char(sumac_codec *codec, char *value)
{
    CODEC_SERIALIZE_BOUNDED(codec, *(unsigned char *)value, UCHAR_MAX);
}

void codec_serialize_text(sumac_codec *codec, sumac_text *text)
{
    if (codec_is_reading(codec)) {
        msgpack_object object = read_value(codec);
        bool is_bytes = object.type == MSGPACK_OBJECT_BIN;
        codec_require(codec, is_bytes || object.type == MSGPACK_OBJECT_NIL);
        *text = is_bytes ? arena_copy(codec->arena, (sumac_text){object.via.bin.ptr, object.via.bin.size})
                         : TEXT_NULL;
        return;
    }
    msgpack_packer packer = make_packer(codec);
    if (text_is_null(*text))
        msgpack_pack_nil(&packer);
    else
        msgpack_pack_bin_with_body(&packer, text->data, text->len);
}

void codec_serialize_optional_string(sumac_codec *codec, const char **string)
{
    sumac_text text = *string ? text_from_string(*string) : TEXT_NULL;
    codec_serialize_text(codec, &text);
    if (codec_is_reading(codec))
        *string = text_is_null(text) ? nullptr : text.data;
}

void codec_serialize_string(sumac_codec *codec, const char **string)
{
    sumac_text text = text_from_string(*string ? *string : "");
    codec_serialize_text(codec, &text);
    if (codec_is_reading(codec))
        *string = text.data;
}

void codec_serialize_char_array(sumac_codec *codec, char *chars, size_t size)
{
    const char *string = chars;
    codec_serialize_string(codec, &string);
    if (codec_is_reading(codec))
        snprintf(chars, size, "%s", string);
}

void *codec_serialize_count(sumac_codec *codec, void *items, size_t *count, size_t item_size)
{
    size_t remaining_bytes = cursor_get_remaining(&codec->in);
    CODEC_SERIALIZE_BOUNDED(codec, *count, MIN(remaining_bytes, remaining_bytes * MAX_EXPANSION / item_size));
    if (!codec_is_reading(codec))
        return items;
    return *count ? arena_calloc(codec->arena, *count, item_size) : nullptr;
}
