/* Removes the inputs that the job does not need, and rejects stray files. */
#include "common/base/hash_map.h"
#include "common/io/glob.h"
#include "coordinator/job/catalog.h"
#include "coordinator/sql/parser/lexer.h"
#include "proto/plan_codec.h"

[[nodiscard]] static bool expand_exclusions(sumac_catalog *catalog, sumac_glob_list *patterns,
                                            sumac_error *err)
{
    for (size_t i = 0; i < catalog->options->exclusion_count; i++) {
        sumac_text pattern = text_from_string(catalog->options->exclusions[i]);
        pattern.len -= pattern.len > 1 && pattern.data[pattern.len - 1] == '/';
        if (!glob_expand_braces(arena_copy(&catalog->arena, pattern).data, patterns, &catalog->arena, err))
            return false;
    }
    return true;
}

/* Adds an input without rows or columns, which replaces the inputs if all of them are pruned. */
static void add_empty_input(sumac_catalog *catalog)
{
    static const sumac_input_schema schema = {.format = FORMAT_CSV, .is_empty = true, .line_end = '\n'};
    sumac_catalog_entry *entry = catalog_add(catalog, &(sumac_input){.name = "(no file)", .location = ""}, 0);
    entry->schema = &schema;
    entry->packed_schema = input_schema_pack(&schema, &catalog->arena);
}

bool catalog_remove_unneeded(sumac_catalog *catalog, sumac_error *err)
{
    sumac_path_filter *filter = catalog->filter;
    sumac_glob_list exclusions = {};
    if (!expand_exclusions(catalog, &exclusions, err))
        return false;
    size_t count = 0;
    if (!filter && !exclusions.count && catalog->count)
        return true;
    for (size_t i = 0; i < catalog->count; i++) {
        const sumac_catalog_entry *entry = catalog_get_entry(catalog, i);
        if (entry->splitter || entry->owned_fd >= 0 ||
            (!glob_matches_components(exclusions, entry->input.name) &&
             (!filter || filter->accepts(filter, entry->input.name))))
            *catalog_get_entry(catalog, count++) = *entry;
    }
    catalog->count = count;
    if (count == 0 && filter && filter->rejected_count)
        add_empty_input(catalog);
    return catalog->count || sumac_fail(err, SUMAC_EDATA, nullptr, "--exclude matches every input");
}

static sumac_format get_format_family(const sumac_input_schema *schema)
{
    return format_is_delimited(schema->format) ? FORMAT_CSV : schema->format;
}

/* Returns the first input of the format with the most bytes, or NULL if all inputs have one format. */
static const sumac_catalog_entry *find_main_input(const sumac_catalog *catalog)
{
    uint64_t sizes[FORMAT_COUNT] = {};
    const sumac_catalog_entry *first_entries[FORMAT_COUNT] = {};
    for (size_t i = 0; i < catalog->count; i++) {
        const sumac_catalog_entry *entry = catalog_get_entry(catalog, i);
        sumac_format format = get_format_family(entry->schema);
        if (entry->schema->is_empty)
            continue;
        sizes[format] += entry->input.size + 1;
        first_entries[format] = first_entries[format] ? first_entries[format] : entry;
    }
    sizes[FORMAT_LINES] = 0; /* a long README is still the stray file */
    size_t main_format = 0, format_count = 0;
    for (size_t format = 0; format < FORMAT_COUNT; format++) {
        format_count += first_entries[format] != nullptr;
        main_format = sizes[format] > sizes[main_format] ? format : main_format;
    }
    return format_count > 1 ? first_entries[main_format] : nullptr;
}

/* Adds the column names of `schema` to `names` if `is_main`. Returns true if `names` has one of them. */
static bool match_column_names(sumac_hash_map *names, const sumac_input_schema *schema, bool is_main,
                               sumac_arena *arena)
{
    bool is_shared = false;
    for (size_t i = 0; i < schema->column_count && (is_main || !is_shared); i++) {
        sumac_text name = copy_lowercase(text_trim(schema->columns[i].name), arena);
        is_shared = (is_main ? hash_map_insert(names, arena, name, 0) : hash_map_find(names, name)) !=
                    HASH_MAP_NOT_FOUND;
    }
    return is_shared;
}

bool catalog_reject_stray_inputs(const sumac_catalog *catalog, sumac_error *err)
{
    const sumac_catalog_entry *main_input = find_main_input(catalog), *stray = nullptr;
    if (!main_input)
        return true;
    sumac_arena arena = {};
    sumac_hash_map names = {};
    sumac_format main_format = get_format_family(main_input->schema);
    for (size_t i = 0; i < catalog->schema_count; i++)
        if (get_format_family(catalog->schemas[i].schema) == main_format)
            match_column_names(&names, catalog->schemas[i].schema, true, &arena);
    for (size_t i = 0; !stray && i < catalog->count; i++) {
        const sumac_catalog_entry *entry = catalog_get_entry(catalog, i);
        const sumac_input_schema *schema = entry->schema;
        bool may_be_pruned = catalog->word_filter && schema->is_open_ended;
        if (!schema->is_empty && !may_be_pruned && get_format_family(schema) != main_format &&
            !match_column_names(&names, schema, false, &arena))
            stray = entry;
    }
    arena_free(&arena);
    if (!stray)
        return true;
    const char *slash = strrchr(stray->input.name, '/');
    sumac_fail(err, SUMAC_EDATA, nullptr, "%s (%s) shares no column with %s (%s)", stray->input.name,
               input_format_get_name(stray->schema->format), main_input->input.name,
               input_format_get_name(main_input->schema->format));
    return sumac_set_hint(err,
                          "Leave it out with --exclude '%s', or read all inputs in one format with --from.",
                          slash ? slash + 1 : stray->input.name);
}
