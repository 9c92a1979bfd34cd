/*
 * Compression for -o. The output bytes do not depend on the thread count or on the sizes of the write calls.
 */
#pragma once

#include "coordinator/output/file.h"

/* Each thread uses a few MiB, and more threads would exceed the disk's write rate. */
constexpr size_t COMPRESSOR_MAX_THREADS = 4;

typedef struct {
    const char *extension;
    void *(*open)(size_t thread_count);
    bool (*write)(void *state, sumac_text bytes, sumac_file *file, sumac_error *err);
    bool (*finish)(void *state, sumac_file *file, sumac_error *err);
    void (*destroy)(void *state);
} sumac_compressor;

extern const sumac_compressor gzip_compressor, zstd_compressor;
