#include "common/io/s3/key_glob.h"

#include "common/base/text.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

static bool matches_segment(sumac_text pattern, sumac_text segment)
{
    char pattern_string[PATH_MAX], segment_string[PATH_MAX];
    snprintf(pattern_string, sizeof pattern_string, "%.*s", (int)pattern.len, pattern.data);
    snprintf(segment_string, sizeof segment_string, "%.*s", (int)segment.len, segment.data);
    return fnmatch(pattern_string, segment_string, FNM_PERIOD | FNM_NOESCAPE) == 0;
}

bool s3_key_matches(const char *pattern, const char *key)
{
    const char *pattern_end = strchrnul(pattern, '/'), *key_end = strchrnul(key, '/');
    sumac_text pattern_segment = text_from_range(pattern, pattern_end);
    if (text_equal(pattern_segment, TEXT("**"))) {
        if (*pattern_end && s3_key_matches(pattern_end + 1, key))
            return true;
        return *key != '.' && (*key_end ? s3_key_matches(pattern, key_end + 1) : !*pattern_end);
    }
    if (*pattern_end != *key_end || !matches_segment(pattern_segment, text_from_range(key, key_end)))
        return false;
    return !*key_end || s3_key_matches(pattern_end + 1, key_end + 1);
}
