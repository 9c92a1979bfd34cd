/* The constants of the Parquet format, with the values of parquet.thrift. */
#pragma once

#include "common/base/macros.h"

#define PARQUET_MAGIC "PAR1"
#define PARQUET_ENCRYPTED_MAGIC "PARE"
constexpr size_t PARQUET_MAGIC_BYTES = 4;

typedef enum : uint8_t {
    PHYSICAL_BOOLEAN,
    PHYSICAL_INT32,
    PHYSICAL_INT64,
    PHYSICAL_INT96,
    PHYSICAL_FLOAT,
    PHYSICAL_DOUBLE,
    PHYSICAL_BYTE_ARRAY,
    PHYSICAL_FIXED_BYTES,
} sumac_physical_type;

typedef enum : uint8_t { REPETITION_REQUIRED, REPETITION_OPTIONAL, REPETITION_REPEATED } sumac_repetition;

/* The field ids of the LogicalType union. */
typedef enum : uint8_t {
    LOGICAL_NONE,
    LOGICAL_STRING,
    LOGICAL_MAP,
    LOGICAL_LIST,
    LOGICAL_ENUM,
    LOGICAL_DECIMAL,
    LOGICAL_DATE,
    LOGICAL_TIME,
    LOGICAL_TIMESTAMP,
    LOGICAL_INTERVAL,
    LOGICAL_INTEGER,
    LOGICAL_NULL,
    LOGICAL_JSON,
    LOGICAL_BSON,
    LOGICAL_UUID,
    LOGICAL_FLOAT16,
} sumac_logical_type;

/* The annotations that preceded LogicalType. Writers store both. */
typedef enum : uint8_t {
    CONVERTED_UTF8,
    CONVERTED_MAP,
    CONVERTED_MAP_KEY_VALUE,
    CONVERTED_LIST,
    CONVERTED_ENUM,
    CONVERTED_DECIMAL,
    CONVERTED_DATE,
    CONVERTED_TIME_MILLIS,
    CONVERTED_TIME_MICROS,
    CONVERTED_TIMESTAMP_MILLIS,
    CONVERTED_TIMESTAMP_MICROS,
    CONVERTED_UINT_8,
    CONVERTED_UINT_16,
    CONVERTED_UINT_32,
    CONVERTED_UINT_64,
    CONVERTED_JSON = 19,
    CONVERTED_BSON,
    CONVERTED_INTERVAL,
} sumac_converted_type;

typedef enum : uint8_t { PARQUET_MILLIS = 1, PARQUET_MICROS, PARQUET_NANOS } sumac_parquet_time_unit;

typedef enum : uint8_t {
    ENCODING_PLAIN,
    ENCODING_PLAIN_DICTIONARY = 2,
    ENCODING_RLE,
    ENCODING_BIT_PACKED,
    ENCODING_DELTA_BINARY_PACKED,
    ENCODING_DELTA_LENGTH_BYTE_ARRAY,
    ENCODING_DELTA_BYTE_ARRAY,
    ENCODING_RLE_DICTIONARY,
    ENCODING_BYTE_STREAM_SPLIT,
} sumac_parquet_encoding;

typedef enum : uint8_t {
    PARQUET_UNCOMPRESSED,
    PARQUET_SNAPPY,
    PARQUET_GZIP,
    PARQUET_LZO,
    PARQUET_BROTLI,
    PARQUET_LZ4_HADOOP,
    PARQUET_ZSTD,
    PARQUET_LZ4_RAW,
} sumac_parquet_codec;

typedef enum : uint8_t { PAGE_DATA, PAGE_INDEX, PAGE_DICTIONARY, PAGE_DATA_V2 } sumac_page_type;

/* Returns the number of bits that the values from 0 to `max_value` need. */
static inline unsigned parquet_get_bit_width(uint32_t max_value)
{
    return max_value ? 32 - (unsigned)__builtin_clz(max_value) : 0;
}

static inline uint32_t parquet_load_u32(const void *source)
{
    uint32_t value;
    memcpy(&value, source, sizeof value);
    return value;
}
