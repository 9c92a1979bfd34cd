/* Matches object keys against glob patterns. */
#pragma once

/*
 * Matches `key` against a shell glob in which ** matches any number of directories. Wildcards do not match a
 * leading dot.
 */
bool s3_key_matches(const char *pattern, const char *key);
