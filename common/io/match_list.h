/*
 * The paths that one pattern matches, in little memory: neighbours share their directory. Each path may have
 * some bytes of metadata.
 */
#pragma once

#include "common/base/arena.h"
#include "common/base/buffer.h"

typedef struct sumac_match sumac_match;

/* Set `max_bytes` and zero the other fields. */
typedef struct {
    size_t max_bytes;
    sumac_match **matches;
    size_t count, capacity;
    sumac_arena arena;
} sumac_match_list;

/* Fails with SUMAC_ELIMIT if the list would take more than `max_bytes`. */
[[nodiscard]] bool match_list_add(sumac_match_list *list, const char *path, sumac_text metadata,
                                  sumac_error *err);
/* Sorts the matches bytewise by path. */
void match_list_sort(sumac_match_list *list);
/* Stores the path of match `index` in `out`, and returns it. */
const char *match_list_get_path(const sumac_match_list *list, size_t index, sumac_buffer *out);
/* The result is not aligned. */
const char *match_list_get_metadata(const sumac_match_list *list, size_t index);
size_t match_list_get_memory_usage(const sumac_match_list *list);
void match_list_free(sumac_match_list *list);

bool fail_too_many_inputs(sumac_error *err);
