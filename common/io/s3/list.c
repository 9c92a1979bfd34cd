/* Lists the objects that match an s3:// input. */
#include "common/io/s3.h"

#include "common/io/s3/bucket.h"
#include "common/io/s3/key_glob.h"
#include "common/io/s3/text.h"
#include "common/io/s3/xml.h"
#include "common/value/escapes.h"

#include <stdlib.h>

constexpr size_t MAX_PAGE_BYTES = 16 * MIB;
static const char WILDCARDS[] = "*?[";

typedef struct {
    sumac_bucket bucket;
    sumac_text prefix;   /* common prefix of all matching keys */
    const char *pattern; /* matched against the part of a key after the last slash of `prefix` */
    sumac_path_filter *filter;
    size_t filtered_depth; /* the number of slashes in the deepest key prefix that `filter` may reject */
    sumac_match_list *matches;
    sumac_buffer location, metadata; /* of the last object found */
} object_search;

static size_t get_directory_length(sumac_text prefix)
{
    const char *slash = memrchr(prefix.data, '/', prefix.len);
    return slash ? (size_t)(slash + 1 - prefix.data) : 0;
}

/* Returns -1 unless `digits` is a decimal integer. */
static int64_t parse_object_size(const char *digits)
{
    char *end;
    int64_t size = strtoll(digits, &end, 10);
    return end == digits || *end || size == INT64_MAX ? -1 : size;
}

/* The metadata of a match is the object's size, then its ETag. */
[[nodiscard]] static bool add_object(object_search *self, const char *key, uint64_t size, const char *etag,
                                     sumac_error *err)
{
    self->location.len = self->metadata.len = 0;
    buffer_printf(&self->location, "s3://%s/%s", self->bucket.name.data, key);
    buffer_append(&self->metadata, &size, sizeof size);
    buffer_append_text(&self->metadata, s3_normalize_etag(etag));
    buffer_append_byte(&self->metadata, '\0');
    return match_list_add(self->matches, self->location.data, buffer_get_text(&self->metadata), err);
}

sumac_input s3_get_listed_object(const sumac_match_list *matches, size_t index, sumac_buffer *location)
{
    const char *path = match_list_get_path(matches, index, location),
               *metadata = match_list_get_metadata(matches, index);
    return (sumac_input){.kind = INPUT_S3,
                         .name = path,
                         .location = path,
                         .size = load_u64(metadata),
                         .etag = metadata + sizeof(uint64_t)};
}

static bool has_encoded_keys(const sumac_xml_element *page)
{
    return strcmp(xml_get_text(page, "EncodingType"), "url") == 0;
}

static sumac_text decode_key(const sumac_xml_element *entry, const char *name, bool is_encoded,
                             sumac_arena *scratch)
{
    sumac_text key = text_from_string(xml_get_text(entry, name));
    return is_encoded ? escapes_decode_percent(key, ' ', scratch) : key;
}

[[nodiscard]] static bool add_page_objects(object_search *self, const sumac_xml_element *page,
                                           sumac_arena *scratch, sumac_error *err)
{
    bool is_encoded = has_encoded_keys(page);
    for (const sumac_xml_element *entry = page->first_child; entry; entry = entry->next_sibling) {
        if (strcmp(entry->name, "Contents") != 0)
            continue;
        sumac_text key = decode_key(entry, "Key", is_encoded, scratch);
        bool is_directory = !key.len || key.data[key.len - 1] == '/';
        if (is_directory || !text_starts_with(key, self->prefix) ||
            !s3_key_matches(self->pattern, key.data + get_directory_length(self->prefix)))
            continue;
        int64_t size = parse_object_size(xml_get_text(entry, "Size"));
        if (size < 0)
            return sumac_fail(err, SUMAC_EDATA, nullptr, "the listing has no valid size for %s", key.data);
        if (!add_object(self, key.data, (uint64_t)size, xml_get_text(entry, "ETag"), err))
            return false;
    }
    return true;
}

[[nodiscard]] static bool request_page(object_search *self, sumac_text prefix, bool is_recursive,
                                       sumac_text token, sumac_error *err)
{
    sumac_buffer query = {};
    if (token.len) {
        buffer_printf(&query, "continuation-token=");
        s3_encode_url(&query, token, false);
        buffer_printf(&query, "&");
    }
    buffer_printf(&query, "%sencoding-type=url&list-type=2%s", is_recursive ? "" : "delimiter=%2F&",
                  prefix.len ? "&prefix=" : "");
    s3_encode_url(&query, prefix, false);
    buffer_append_byte(&query, '\0');
    bool ok = bucket_send_request(
        &self->bucket, &(sumac_bucket_request){.query = query.data, .max_body_bytes = MAX_PAGE_BYTES}, err);
    buffer_free(&query);
    return ok;
}

/*
 * Sets `token` to the continuation token, or to an empty string on the last page. Fails for a truncated or
 * invalid response, which must not be mistaken for the last page.
 */
[[nodiscard]] static bool find_next_token(const sumac_xml_element *page, sumac_text *token, sumac_error *err)
{
    bool is_last_page = strcmp(xml_get_text(page, "IsTruncated"), "false") == 0;
    *token = text_from_string(is_last_page ? "" : xml_get_text(page, "NextContinuationToken"));
    return is_last_page || token->len ||
           sumac_fail(err, SUMAC_EDATA, "Check AWS_ENDPOINT_URL.",
                      "the server's response is not an S3 listing");
}

static size_t count_slashes(sumac_text text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++)
        count += text.data[i] == '/';
    return count;
}

/* Sets `filtered_depth` from the directories of the last object found. */
static void measure_filtered_depth(object_search *self)
{
    const char *location = self->location.data;
    size_t slash_count =
        count_slashes((sumac_text){location, self->filter->measure_filtered_prefix(self->filter, location)});
    self->filtered_depth = slash_count - MIN(slash_count, strlen("///")); /* those of s3://bucket/ */
}

[[nodiscard]] static bool list_pages(object_search *self, sumac_text prefix, sumac_error *err);

/* Lists the subdirectories of `prefix` in `page` that the filter accepts. */
[[nodiscard]] static bool list_subdirectories(object_search *self, sumac_text prefix,
                                              const sumac_xml_element *page, sumac_arena *scratch,
                                              sumac_error *err)
{
    bool is_encoded = has_encoded_keys(page);
    for (const sumac_xml_element *entry = page->first_child; entry; entry = entry->next_sibling) {
        if (strcmp(entry->name, "CommonPrefixes") != 0)
            continue;
        sumac_text directory = decode_key(entry, "Prefix", is_encoded, scratch);
        if (!text_starts_with(directory, prefix) || count_slashes(directory) <= count_slashes(prefix))
            return sumac_fail(err, SUMAC_EDATA, nullptr, "the listing has the unexpected prefix %s",
                              directory.data);
        const char *location =
            arena_printf(scratch, "s3://%s/%s", self->bucket.name.data, directory.data).data;
        if (self->filter->accepts(self->filter, location) && !list_pages(self, directory, err))
            return false;
    }
    return true;
}

/*
 * Lists the keys that start with `prefix`. If the first page of a longer listing shows directories that the
 * filter may reject, starts again and descends one directory at a time.
 */
static bool list_pages(object_search *self, sumac_text prefix, sumac_error *err)
{
    bool descends = count_slashes(prefix) < self->filtered_depth;
    bool is_recursive = !descends && (strchr(self->pattern, '/') || strcmp(self->pattern, "**") == 0);
    bool may_restart = self->filter && is_recursive && !self->filtered_depth, ok;
    size_t initial_count = self->matches->count;
    sumac_arena scratch = {};
    sumac_text token = TEXT("");
    do {
        ok = request_page(self, prefix, is_recursive, token, err);
        arena_reset(&scratch);
        const sumac_xml_element *page =
            ok ? xml_parse(buffer_get_text(&self->bucket.response.body), &scratch, err) : nullptr;
        ok = page && find_next_token(page, &token, err) && add_page_objects(self, page, &scratch, err) &&
             (!descends || list_subdirectories(self, prefix, page, &scratch, err));
        if (ok && token.len && may_restart && self->matches->count > initial_count) {
            may_restart = false;
            measure_filtered_depth(self);
            if (self->filtered_depth > count_slashes(prefix)) {
                self->matches->count = initial_count;
                ok = list_pages(self, prefix, err);
                break;
            }
        }
    } while (ok && token.len);
    arena_free(&scratch);
    return ok;
}

/* Lists the objects that match `key` if it has wildcards, and otherwise those under it. */
[[nodiscard]] static bool list_matches(object_search *self, sumac_text key, sumac_error *err)
{
    bool is_directory = !key.len || key.data[key.len - 1] == '/';
    self->prefix = (sumac_text){key.data, strcspn(key.data, WILDCARDS)};
    if (self->prefix.len < key.len) {
        const char *rest = key.data + get_directory_length(self->prefix);
        self->pattern = arena_printf(&self->bucket.arena, "%s%s", rest, is_directory ? "**" : "").data;
    } else {
        self->prefix = arena_printf(&self->bucket.arena, "%s%s", key.data, is_directory ? "" : "/");
        self->pattern = "**";
    }
    return list_pages(self, self->prefix, err);
}

/* Adds the object `key` by requesting its first byte. Unlike HEAD, that gives the stored size or an error's
 * cause. */
[[nodiscard]] static bool probe_object(object_search *self, sumac_text key, sumac_error *err)
{
    const sumac_http_response *response = &self->bucket.response;
    sumac_bucket_request request = {.key = key, .range = "bytes=0-0", .accepts_gzip = true};
    bool is_found = bucket_send_request(&self->bucket, &request, err);
    if (!is_found && response->status != 416)
        return response->status == 404;
    const char *slash = strchr(response->content_range, '/');
    int64_t size = !is_found                 ? 0
                   : slash                   ? parse_object_size(slash + 1)
                   : response->status == 200 ? response->content_length
                                             : -1;
    if (size < 0)
        return sumac_fail(err, SUMAC_EDATA, "The store must support range requests.",
                          "the server does not report the object's size");
    return add_object(self, key.data, (uint64_t)size, response->etag, err);
}

[[nodiscard]] static bool find_objects(object_search *self, sumac_text key, sumac_error *err)
{
    if (!key.len || key.data[key.len - 1] == '/')
        return list_matches(self, key, err);
    /* Try the exact key first: it may contain wildcard characters, and it requires no list permission. */
    const sumac_http_response *response = &self->bucket.response;
    bool is_found =
        bucket_send_request(&self->bucket, &(sumac_bucket_request){.method = "HEAD", .key = key}, err);
    long head_status = response->status;
    if (!is_found && head_status / 100 != 4)
        return false;
    if (is_found && response->content_length < 0)
        return probe_object(self, key, err);
    bool has_wildcard = strpbrk(key.data, WILDCARDS);
    if (is_found && (response->content_length > 0 || has_wildcard))
        return add_object(self, key.data, (uint64_t)response->content_length, response->etag, err);
    /* An empty object may be a directory marker, so the objects under it take precedence. */
    const char *etag = arena_copy(&self->bucket.arena, text_from_string(response->etag)).data;
    bool is_listed = list_matches(self, key, err);
    if (self->matches->count || has_wildcard || head_status == 404 || (!is_listed && response->status != 403))
        return is_listed;
    if (!is_found)
        return probe_object(self, key, err);
    return add_object(self, key.data, 0, etag, err);
}

bool s3_list_objects(const char *pattern, sumac_path_filter *filter, sumac_match_list *matches,
                     sumac_error *err)
{
    object_search self = {.filter = filter, .matches = matches};
    sumac_text bucket, key;
    s3_split_location(pattern, &bucket, &key);
    bool ok = bucket_open(&self.bucket, bucket, err) && find_objects(&self, key, err);
    bucket_close(&self.bucket);
    buffer_free(&self.location);
    buffer_free(&self.metadata);
    return ok || sumac_add_context(err, "%s", pattern);
}
