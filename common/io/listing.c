#include "common/io/listing.h"

#include "common/base/digest.h"
#include "common/base/memory.h"
#include "common/io/glob.h"
#include "common/io/s3.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <unistd.h>

/* A hash set of the inputs so far. A zeroed slot is empty. */
typedef struct {
    sumac_digest *slots;
    size_t count, capacity;
} identity_set;

typedef struct {
    sumac_listing *listing;
    sumac_listing_options options;
    const char *working_directory;
    sumac_match_list matches;       /* of the current pattern */
    size_t skipped_directory_count; /* directories that the current glob matched */
    identity_set identities;
    size_t match_count, duplicate_count;
    const char *first_duplicate;
    sumac_buffer path, location;
    sumac_arena *arena;
    sumac_error *err;
} listing_state;

static bool expand_pattern(listing_state *state, const char *directory, const char *pattern);

static bool has_wildcard(const char *pattern)
{
    return strpbrk(pattern, "*?[") != nullptr;
}

/* Stores the joined path in `out`, and returns it. */
static const char *join_path(sumac_buffer *out, const char *directory, const char *name)
{
    out->len = 0;
    buffer_append_text(out, text_from_string(directory));
    buffer_append(out, "/", out->len && out->data[out->len - 1] != '/');
    buffer_append(out, name, strlen(name) + 1);
    return out->data;
}

sumac_input input_from_stat(const char *name, const char *location, const struct stat *status)
{
    bool is_file = S_ISREG(status->st_mode);
    return (sumac_input){
        .kind = is_file ? INPUT_FILE : INPUT_PIPE,
        .name = name,
        .location = location,
        .size = is_file ? (uint64_t)status->st_size : 0,
        .mtime_ns = stat_get_mtime_ns(status),
        .ctime_ns = stat_get_ctime_ns(status),
        .device = status->st_dev,
        .inode = status->st_ino,
    };
}

static const char *copy_string(listing_state *state, const char *string)
{
    return string ? arena_copy(state->arena, text_from_string(string)).data : nullptr;
}

static bool is_empty_slot(sumac_digest slot)
{
    return digest_equals(slot, (sumac_digest){});
}

static sumac_digest *find_identity_slot(const identity_set *set, sumac_digest identity)
{
    size_t index = XXH3_64bits(&identity, sizeof identity) % set->capacity;
    while (!is_empty_slot(set->slots[index]) && !digest_equals(set->slots[index], identity))
        index = index + 1 < set->capacity ? index + 1 : 0;
    return &set->slots[index];
}

/* Makes the set large enough for one more input, and for all current matches. */
[[nodiscard]] static bool reserve_identities(listing_state *state)
{
    identity_set *set = &state->identities, old = *set;
    if (set->count < set->capacity / 4 * 3)
        return true;
    size_t capacity = MAX((set->count + state->matches.count) / 3 * 4, 2 * set->capacity) + 16;
    if (match_list_get_memory_usage(&state->matches) + (capacity + old.capacity) * sizeof *set->slots >
        state->options.max_memory_bytes)
        return fail_too_many_inputs(state->err);
    *set = (identity_set){MEM_ARRAY(sumac_digest, capacity), old.count, capacity};
    for (size_t i = 0; i < old.capacity; i++)
        if (!is_empty_slot(old.slots[i]))
            *find_identity_slot(set, old.slots[i]) = old.slots[i];
    free(old.slots);
    return true;
}

/* Skips `input` if it is a duplicate: by inode and device, or by location for S3 objects and stdin. */
static bool add_input(listing_state *state, sumac_input input)
{
    state->match_count++;
    if (!reserve_identities(state))
        return false;
    sumac_digest identity = input.inode ? (sumac_digest){input.inode, input.device}
                                        : digest_from_text(text_from_string(input.location), 0);
    sumac_digest *slot = find_identity_slot(&state->identities, identity);
    if (!is_empty_slot(*slot)) {
        if (state->duplicate_count++ == 0)
            state->first_duplicate = copy_string(state, input.name);
        return true;
    }
    *slot = identity;
    state->identities.count++;
    if (state->options.on_input)
        return state->options.on_input(state->options.receiver, &input, state->err);
    input.name = copy_string(state, input.name);
    input.location = copy_string(state, input.location);
    input.etag = copy_string(state, input.etag);
    *ARENA_PUSH(state->arena, state->listing->inputs, state->listing->input_count) = input;
    return true;
}

static bool add_local_input(listing_state *state, const char *path, const struct stat *status)
{
    const char *location = *path == '/' ? path : join_path(&state->location, state->working_directory, path);
    return add_input(state, input_from_stat(path, location, status));
}

static bool check_path_access(const listing_state *state, const char *path)
{
    return !state->options.check_access ||
           state->options.check_access(state->options.context, path, state->err) ||
           sumac_add_context(state->err, "%s", path);
}

static bool is_not_found_error(void)
{
    return errno == ENOENT || errno == ENOTDIR;
}

/*
 * Adds `path` only if it is a regular file, because a socket or FIFO matched by a glob or directory would
 * block the job.
 */
static bool add_regular_file(listing_state *state, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return is_not_found_error() || sumac_fail_errno(state->err, nullptr, "%s", path);
    state->skipped_directory_count += S_ISDIR(status.st_mode);
    return !S_ISREG(status.st_mode) || add_local_input(state, path, &status);
}

static bool add_match(listing_state *state, const char *path)
{
    return match_list_add(&state->matches, path, TEXT(""), state->err);
}

/* Does not follow symbolic links, which could form a cycle. */
static bool is_subdirectory(const struct dirent *entry, const char *path)
{
    struct stat status;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* `component` is the first path component of the pattern. `rest` is the text after its slash, or NULL. */
static bool expand_entry(listing_state *state, const char *directory, const struct dirent *entry,
                         const char *component, const char *rest)
{
    const char *name = entry->d_name;
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || fnmatch(component, name, FNM_PERIOD) != 0)
        return true;
    sumac_buffer path_buffer = {}, pattern = {};
    const char *path = join_path(&path_buffer, directory, name);
    bool ok;
    if (strcmp(component, "**") != 0)
        ok = rest ? expand_pattern(state, path, rest) : add_match(state, path);
    else if (is_subdirectory(entry, path))
        ok = expand_pattern(state, path, rest ? join_path(&pattern, component, rest) : component);
    else
        ok = rest || add_match(state, path);
    buffer_free(&path_buffer);
    buffer_free(&pattern);
    return ok;
}

static bool expand_entries(listing_state *state, const char *directory, const char *component,
                           const char *rest)
{
    const char *path = *directory ? directory : ".";
    if (!check_path_access(state, path))
        return false;
    DIR *entries = opendir(path);
    if (!entries)
        return is_not_found_error() || sumac_fail_errno(state->err, nullptr, "%s", directory);
    bool ok = true;
    while (ok) {
        errno = 0;
        const struct dirent *entry = readdir(entries);
        if (!entry) {
            ok = !errno || sumac_fail_errno(state->err, nullptr, "%s", directory);
            break;
        }
        ok = expand_entry(state, directory, entry, component, rest);
    }
    closedir(entries);
    return ok;
}

static bool expand_component(listing_state *state, const char *directory, const char *component,
                             const char *rest)
{
    if (!has_wildcard(component)) {
        sumac_buffer buffer = {};
        const char *path = join_path(&buffer, directory, component);
        bool ok = rest ? expand_pattern(state, path, rest)
                       : check_path_access(state, path) && add_match(state, path);
        buffer_free(&buffer);
        return ok;
    }
    if (strcmp(component, "**") == 0 && rest && !*rest)
        rest = nullptr;
    if (strcmp(component, "**") == 0 && rest && !expand_pattern(state, directory, rest))
        return false;
    return expand_entries(state, directory, component, rest);
}

/*
 * Adds the paths under `directory` that match `pattern`. An empty pattern, as after a trailing slash, matches
 * all files recursively.
 */
static bool expand_pattern(listing_state *state, const char *directory, const char *pattern)
{
    pattern += strspn(pattern, "/");
    if (!*pattern)
        return expand_entries(state, directory, "**", nullptr);
    const char *slash = strchrnul(pattern, '/');
    sumac_buffer component = {};
    buffer_append_text(&component, text_from_range(pattern, slash));
    buffer_append_byte(&component, '\0');
    bool ok = expand_component(state, directory, component.data, *slash ? slash + 1 : nullptr);
    buffer_free(&component);
    return ok;
}

static void begin_matches(listing_state *state)
{
    size_t identity_bytes = state->identities.capacity * sizeof *state->identities.slots;
    state->matches = (sumac_match_list){.max_bytes = state->options.max_memory_bytes - identity_bytes};
}

static bool add_sorted_matches(listing_state *state, const char *directory, const char *pattern)
{
    begin_matches(state);
    bool ok = expand_pattern(state, directory, pattern);
    match_list_sort(&state->matches);
    for (size_t i = 0; ok && i < state->matches.count; i++)
        ok = add_regular_file(state, match_list_get_path(&state->matches, i, &state->path));
    match_list_free(&state->matches);
    return ok;
}

static bool add_objects(listing_state *state, const char *pattern)
{
    begin_matches(state);
    bool ok = s3_list_objects(pattern, state->options.filter, &state->matches, state->err);
    match_list_sort(&state->matches);
    for (size_t i = 0; ok && i < state->matches.count; i++)
        ok = add_input(state, s3_get_listed_object(&state->matches, i, &state->path));
    match_list_free(&state->matches);
    return ok;
}

static void add_note(listing_state *state, sumac_text note)
{
    *ARENA_PUSH(state->arena, state->listing->notes, state->listing->note_count) = note;
}

static bool add_glob(listing_state *state, const char *pattern)
{
    state->skipped_directory_count = 0;
    if (!add_sorted_matches(state, *pattern == '/' ? "/" : "", pattern))
        return false;
    if (state->skipped_directory_count && !strstr(pattern, "**"))
        add_note(state,
                 arena_printf(state->arena,
                              "%s: skipped %zu director%s; ** also matches the files in subdirectories",
                              pattern, state->skipped_directory_count,
                              state->skipped_directory_count == 1 ? "y" : "ies"));
    return true;
}

static bool add_local_pattern(listing_state *state, const char *pattern, bool may_be_missing)
{
    const char *home = getenv("HOME");
    bool is_in_home = home && strncmp(pattern, "~/", 2) == 0; /* a shell does not expand ~ inside a query */
    const char *path = is_in_home ? copy_string(state, join_path(&state->path, home, pattern + 2)) : pattern;
    if (!check_path_access(state, path))
        return false;
    struct stat status;
    if (stat(path, &status) != 0) {
        if (has_wildcard(path))
            return add_glob(state, path);
        return (may_be_missing && is_not_found_error()) || sumac_fail_errno(state->err, nullptr, "%s", path);
    }
    if (S_ISDIR(status.st_mode))
        return add_sorted_matches(state, path, "");
    return add_local_input(state, path, &status);
}

static bool add_alternative(listing_state *state, const char *pattern, bool may_be_missing)
{
    if (strncmp(pattern, "s3://", 5) == 0)
        return add_objects(state, pattern);
    if (strcmp(pattern, "-") != 0)
        return add_local_pattern(state, pattern, may_be_missing);
    return add_input(state, (sumac_input){.kind = INPUT_PIPE, .name = "-", .location = "-"});
}

/* Returns a count that grows whenever a pattern matches, even if the filter rejects the match. */
static size_t count_matches(const listing_state *state)
{
    return state->match_count + (state->options.filter ? state->options.filter->rejected_count : 0);
}

static bool add_pattern(listing_state *state, const char *pattern)
{
    size_t count_before = count_matches(state);
    sumac_glob_list alternatives = {};
    if (!glob_expand_braces(pattern, &alternatives, state->arena, state->err))
        return false;
    /* A file whose name has braces takes precedence over their expansion. */
    bool has_braces = alternatives.count > 1;
    bool is_s3_glob = has_braces && strncmp(pattern, "s3://", 5) == 0 && has_wildcard(pattern);
    if (!is_s3_glob && !add_alternative(state, pattern, has_braces || state->options.allows_empty))
        return false;
    bool needs_expansion = has_braces && count_matches(state) == count_before;
    for (size_t i = 0; needs_expansion && i < alternatives.count; i++)
        if (!add_alternative(state, alternatives.items[i], true))
            return false;
    return state->options.allows_empty || count_matches(state) > count_before ||
           sumac_fail(state->err, SUMAC_EDATA, nullptr, "%s: no file matches", pattern);
}

static void add_duplicates_note(listing_state *state)
{
    if (state->duplicate_count == 1)
        add_note(state,
                 arena_printf(state->arena, "%s is matched twice, and read once", state->first_duplicate));
    else if (state->duplicate_count)
        add_note(state, arena_printf(state->arena, "%s and %zu more are matched twice, and read once",
                                     state->first_duplicate, state->duplicate_count - 1));
}

bool listing_expand(const char *const *patterns, size_t count, sumac_listing_options options,
                    sumac_listing *listing, sumac_arena *arena, sumac_error *err)
{
    *listing = (sumac_listing){};
    options.max_memory_bytes = options.max_memory_bytes ? options.max_memory_bytes : SIZE_MAX;
    char *working_directory = getcwd(nullptr, 0);
    listing_state state = {.listing = listing,
                           .options = options,
                           .working_directory = working_directory ? working_directory : ".",
                           .arena = arena,
                           .err = err};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = add_pattern(&state, patterns[i]);
    add_duplicates_note(&state);
    free(state.identities.slots);
    buffer_free(&state.path);
    buffer_free(&state.location);
    free(working_directory);
    return ok;
}
