/* Access to s3:// inputs, using the credentials of the calling process. */
#pragma once

#include "common/io/match_list.h"
#include "common/io/path_filter.h"
#include "common/io/source.h"

/*
 * Adds the objects that match `pattern` (a key, prefix or glob) to the empty list `matches`. May skip the
 * directories that `filter` rejects, unless it is NULL.
 */
[[nodiscard]] bool s3_list_objects(const char *pattern, sumac_path_filter *filter, sumac_match_list *matches,
                                   sumac_error *err);
/* Returns object `index` of such a list. Its strings are in `matches` and `location`. */
sumac_input s3_get_listed_object(const sumac_match_list *matches, size_t index, sumac_buffer *location);
/* Opens an object as a source. A read fails if the ETag is no longer that of `input`. */
[[nodiscard]] sumac_source *s3_open_object(const sumac_input *input, sumac_error *err);
