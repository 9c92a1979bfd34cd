/*
 * Expands input arguments (files, globs, directories, pipes, "-" and s3:// URLs) into an ordered list of
 * inputs.
 */
#pragma once

#include "common/io/path_filter.h"
#include "common/io/source.h"

typedef struct {
    sumac_input *inputs;
    size_t input_count;
    sumac_text *notes; /* informational messages for the user */
    size_t note_count;
} sumac_listing;

/* A zero-initialized struct selects the defaults. */
typedef struct {
    bool allows_empty; /* if false, a pattern without matches is an error */
    /*
     * Optional. Called before `path` is looked up or read as a directory. Returning false aborts the listing.
     */
    bool (*check_access)(const void *context, const char *path, sumac_error *err);
    const void *context;
    /* Optional. Receives each input in order instead of the listing. Its strings are valid during the call.
     */
    bool (*on_input)(void *receiver, const sumac_input *input, sumac_error *err);
    void *receiver;
    size_t max_memory_bytes;   /* for sorting and for finding duplicates */
    sumac_path_filter *filter; /* optional; an S3 listing skips the directories that it rejects */
} sumac_listing_options;

[[nodiscard]] bool listing_expand(const char *const *patterns, size_t count, sumac_listing_options options,
                                  sumac_listing *listing, sumac_arena *arena, sumac_error *err);
/* Returns the input for a local file or pipe. Borrows `name` and `location`. */
sumac_input input_from_stat(const char *name, const char *location, const struct stat *status);
