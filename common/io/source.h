/* Random access to the raw bytes of an input in a file, memory or S3. stream.h adds decompression. */
#pragma once

#include "common/base/arena.h"

#include <sys/stat.h>

typedef enum : uint8_t {
    INPUT_FILE,
    INPUT_PIPE /* includes stdin; readable only once */,
    INPUT_S3
} sumac_input_kind;

/* The metadata of an input at the time the job listed it. */
typedef struct {
    sumac_input_kind kind;
    const char *name;     /* as specified by the user; used for _file and in messages */
    const char *location; /* an absolute path, or s3://bucket/key */
    uint64_t size;
    int64_t mtime_ns;
    uint64_t device, inode;
    const char *etag; /* NULL unless the input is an S3 object */
    int64_t ctime_ns;
    uint64_t listed_fingerprint; /* 0 if unknown; see fingerprint.h */
} sumac_input;

typedef struct sumac_source sumac_source;

/* The source interface. An implementation embeds this struct as its first member. */
struct sumac_source {
    uint64_t size;
    /*
     * Reads exactly `len` bytes at `offset`, which must all lie within `size`. A read that reaches the end
     * may detect that a file has grown, and then reduces `size` to the last complete line.
     */
    bool (*read)(sumac_source *source, uint64_t offset, void *dest, size_t len, sumac_error *err);
    void (*close)(sumac_source *source);
    /* Set only for a file. Returns true if its ctime is still the listed one. */
    bool (*is_unchanged)(const sumac_source *source);
    const char *bytes;     /* the entire padded content if it is in memory, otherwise NULL */
    bool is_remote;        /* each read has a high latency */
    bool is_random_access; /* set by the reader to disable read-ahead */
};

/*
 * Takes ownership of `fd`. Fails if the file shrank or was rewritten after it was listed. If it grew, the
 * source ends at the last line that was complete when it was listed. Error messages do not include the
 * input's name.
 */
[[nodiscard]] sumac_source *source_from_file(int fd, const sumac_input *input, sumac_error *err);
/* Creates a source over `size` bytes of `fd`, starting at `offset`. Takes ownership of `fd`. */
sumac_source *source_from_range(int fd, uint64_t offset, uint64_t size);
/* Borrows `bytes`, which must be padded. */
sumac_source *source_from_memory(sumac_text bytes);
/* Reads up to `len` bytes. `*bytes_read` is less than `len` only at the end of the source. */
[[nodiscard]] bool source_read_up_to(sumac_source *source, uint64_t offset, void *dest, size_t len,
                                     size_t *bytes_read, sumac_error *err);
/* These return a time in nanoseconds, as stored in sumac_input. */
int64_t stat_get_mtime_ns(const struct stat *status);
int64_t stat_get_ctime_ns(const struct stat *status);
/* Closes *source and sets it to NULL. Does nothing if it is already NULL. */
void source_close(sumac_source **source);
