/*
 * Reads or writes a sequence of MessagePack values, so that one serialize function handles a struct in both
 * directions. A list is encoded as its count followed by its items: array headers are never passed to
 * msgpack-c, which would allocate for them without a bounds check. After an error a reader returns zeros, so
 * callers check once, at the end.
 */
#pragma once

#include "common/base/arena.h"
#include "common/base/packing.h"

typedef struct {
    sumac_buffer *out; /* NULL when reading; a writer never modifies the values passed to it */
    sumac_cursor in;
    sumac_arena *arena; /* owns the decoded values */
} sumac_codec;

static inline sumac_codec codec_make_writer(sumac_buffer *out)
{
    return (sumac_codec){.out = out};
}

static inline sumac_codec codec_make_reader(sumac_text bytes, sumac_arena *arena)
{
    return (sumac_codec){.in = cursor_from_text(bytes), .arena = arena};
}

static inline bool codec_is_reading(const sumac_codec *codec)
{
    return !codec->out;
}

/* Returns true if the whole input was read without an error. */
bool codec_is_complete(const sumac_codec *codec);
/* Puts a reader in the error state if `is_valid` is false. */
void codec_require(sumac_codec *codec, bool is_valid);

/* Returns the value written or read. Reading a value above `max` is an error. */
uint64_t codec_serialize_unsigned(sumac_codec *codec, uint64_t value, uint64_t max);

/* Serializes an unsigned, enum or bool `field` of any width, whose value is at most `max`. */
#define CODEC_SERIALIZE_BOUNDED(codec, field, max)                                                           \
    do {                                                                                                     \
        uint64_t coded = codec_serialize_unsigned(codec, (uint64_t)(field), max);                            \
        if (codec_is_reading(codec))                                                                         \
            (field) = (typeof(field))coded;                                                                  \
    } while (0)

void codec_serialize_u64(sumac_codec *codec, uint64_t *value);
void codec_serialize_u32(sumac_codec *codec, uint32_t *value);
void codec_serialize_i64(sumac_codec *codec, int64_t *value);
void codec_serialize_i32(sumac_codec *codec, int32_t *value);
void codec_serialize_bool(sumac_codec *codec, bool *value);
void codec_serialize_char(sumac_codec *codec, char *value);

/* Decoded text is padded. TEXT_NULL and NULL are encoded as nil. */
void codec_serialize_text(sumac_codec *codec, sumac_text *text);
void codec_serialize_optional_string(sumac_codec *codec, const char **string);
void codec_serialize_string(sumac_codec *codec, const char **string);
/* Serializes the NUL-terminated string in `chars`, an array of `size` bytes. */
void codec_serialize_char_array(sumac_codec *codec, char *chars, size_t size);

/*
 * Serializes `*count`. A writer returns `items`. A reader checks `*count` against the remaining input, and
 * returns a zeroed array of that many items.
 */
void *codec_serialize_count(sumac_codec *codec, void *items, size_t *count, size_t item_size);

#define CODEC_SERIALIZE_LIST(codec, items, count, serialize_item)                                            \
    do {                                                                                                     \
        void *storage = codec_serialize_count(codec, items, &(count), sizeof *(items));                      \
        if (codec_is_reading(codec))                                                                         \
            (items) = storage;                                                                               \
        for (size_t item_index = 0; item_index < (count); item_index++)                                      \
            serialize_item(codec, &(items)[item_index]);                                                     \
    } while (0)
