/* Detects a file's format or encoding from its magic number. */
#pragma once

#include "common/io/decoder.h"

constexpr size_t MAGIC_MAX_BYTES = 16;

typedef enum : uint8_t {
    MAGIC_NONE,
    MAGIC_COMPRESSED,
    MAGIC_UTF8_BOM,
    MAGIC_OTHER_BOM, /* a UTF-16 or UTF-32 byte-order mark */
    MAGIC_PARQUET,
    MAGIC_ZIP,         /* possibly an xlsx workbook */
    MAGIC_UNSUPPORTED, /* a format that sumac does not read */
} sumac_magic_kind;

typedef struct {
    sumac_magic_kind kind;
    const char *name; /* the iconv encoding name, or the description of an unsupported format */
    const char *hint; /* how to convert an unsupported format */
    sumac_decompressor_fn *create_decoder; /* for MAGIC_COMPRESSED */
} sumac_file_magic;

sumac_file_magic magic_detect_format(sumac_text prefix);
/*
 * Fails if `sample`, the start of a decompressed input, is an archive or an export that resembles text. Their
 * signatures lie beyond MAGIC_MAX_BYTES.
 */
[[nodiscard]] bool magic_check_sample(sumac_text sample, sumac_error *err);
/* Reports that a file has the MAGIC_UNSUPPORTED format `magic`. Returns false. */
bool magic_fail_unsupported(sumac_file_magic magic, sumac_error *err);
