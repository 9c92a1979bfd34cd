/* Selects inputs by their paths alone, so that a listing can skip directories and no skipped file is opened.
 */
#pragma once

#include "common/base/text.h"

typedef struct sumac_path_filter sumac_path_filter;

/* An implementation embeds this struct as its first member. */
struct sumac_path_filter {
    /* Returns false if the job needs no row of `path`, which is a file, or a directory if it ends in a slash.
     */
    bool (*accepts)(sumac_path_filter *filter, const char *path);
    /* Returns the length of the directory prefix of `path` below which `accepts` rejects no directory. */
    size_t (*measure_filtered_prefix)(sumac_path_filter *filter, const char *path);
    size_t rejected_count; /* incremented by `accepts` */
};
