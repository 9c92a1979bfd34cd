#include "common/io/xlsx/workbook.h"

#include "common/base/hash_map.h"
#include "common/base/memory.h"

#include <strings.h>

constexpr size_t STRINGS_MAX_BYTES = 512 * MIB;
constexpr size_t METADATA_MAX_BYTES = 64 * MIB;

typedef struct {
    const char *name, *path;
    bool is_hidden;
} worksheet;

typedef struct {
    sumac_package *package;
    sumac_workbook *workbook;
    sumac_text directory; /* of the workbook part, with its final slash */
    const char *workbook_path, *styles_path, *strings_path;
    sumac_hash_map sheet_path_indexes; /* by relationship id */
    const char **sheet_paths;
    size_t sheet_path_count;
    worksheet *sheets;
    size_t sheet_count;
    sumac_hash_map format_kinds; /* by the id of a custom number format */
    bool is_in_formats, is_in_styles, is_in_text, is_in_phonetics;
} workbook_loader;

static bool has_suffix(const char *string, const char *suffix)
{
    size_t len = strlen(string), suffix_len = strlen(suffix);
    return len >= suffix_len && strcmp(string + len - suffix_len, suffix) == 0;
}

static void on_relationship(void *context, const char *name, const char **attributes)
{
    workbook_loader *self = context;
    if (strcmp(name, "Relationship") != 0)
        return;
    sumac_arena *arena = &self->workbook->arena;
    const char *type = xml_get_attribute(attributes, "Type"),
               *target = xml_get_attribute(attributes, "Target");
    const char *path = *target == '/' ? arena_printf(arena, "%s", target + 1).data
                                      : arena_printf(arena, "%.*s%s", TEXT_ARG(self->directory), target).data;
    if (has_suffix(type, "/officeDocument")) {
        self->workbook_path = path;
    } else if (has_suffix(type, "/styles")) {
        self->styles_path = path;
    } else if (has_suffix(type, "/sharedStrings")) {
        self->strings_path = path;
    } else if (has_suffix(type, "/worksheet")) {
        hash_map_insert(&self->sheet_path_indexes, arena,
                        text_from_string(xml_get_attribute(attributes, "Id")), self->sheet_path_count);
        *ARENA_PUSH(arena, self->sheet_paths, self->sheet_path_count) = path;
    }
}

static void on_workbook_element(void *context, const char *name, const char **attributes)
{
    workbook_loader *self = context;
    sumac_arena *arena = &self->workbook->arena;
    if (strcmp(name, "workbookPr") == 0) {
        const char *flag = xml_get_attribute(attributes, "date1904");
        self->workbook->has_1904_epoch |= strcmp(flag, "1") == 0 || strcmp(flag, "true") == 0;
    }
    size_t index =
        hash_map_find(&self->sheet_path_indexes, text_from_string(xml_get_attribute(attributes, "id")));
    if (strcmp(name, "sheet") == 0 && index != HASH_MAP_NOT_FOUND)
        *ARENA_PUSH(arena, self->sheets, self->sheet_count) = (worksheet){
            arena_printf(arena, "%s", xml_get_attribute(attributes, "name")).data, self->sheet_paths[index],
            has_suffix(xml_get_attribute(attributes, "state"), "idden")};
}

static void on_style_start(void *context, const char *name, const char **attributes)
{
    workbook_loader *self = context;
    self->is_in_formats |= strcmp(name, "numFmts") == 0;
    self->is_in_styles |= strcmp(name, "cellXfs") == 0;
    uint64_t id = strtoull(xml_get_attribute(attributes, "numFmtId"), nullptr, 10);
    if (self->is_in_formats && strcmp(name, "numFmt") == 0)
        hash_map_insert(&self->format_kinds, &self->workbook->arena, HASH_MAP_KEY(id),
                        classify_number_format(id, xml_get_attribute(attributes, "formatCode")));
    if (self->is_in_styles && strcmp(name, "xf") == 0) {
        size_t kind = hash_map_find(&self->format_kinds, HASH_MAP_KEY(id));
        buffer_append_byte(&self->workbook->style_kinds,
                           (char)(kind == HASH_MAP_NOT_FOUND ? classify_number_format(id, nullptr) : kind));
    }
}

static void on_style_end(void *context, const char *name)
{
    workbook_loader *self = context;
    self->is_in_formats &= strcmp(name, "numFmts") != 0;
    self->is_in_styles &= strcmp(name, "cellXfs") != 0;
}

static void on_string_start(void *context, const char *name, const char **)
{
    workbook_loader *self = context;
    self->is_in_phonetics |= strcmp(name, "rPh") == 0;
    self->is_in_text = !self->is_in_phonetics && strcmp(name, "t") == 0;
}

static void on_string_end(void *context, const char *name)
{
    workbook_loader *self = context;
    sumac_workbook *workbook = self->workbook;
    self->is_in_text = false;
    self->is_in_phonetics &= strcmp(name, "rPh") != 0;
    if (strcmp(name, "si") != 0)
        return;
    size_t index = workbook->string_count++;
    unescape_cell_text(&workbook->strings, index ? workbook->string_ends[index - 1] : 0);
    MEM_RESERVE(workbook->string_ends, workbook->string_capacity, index + 1);
    workbook->string_ends[index] = (uint32_t)workbook->strings.len;
}

static void on_string_text(void *context, sumac_text text)
{
    workbook_loader *self = context;
    if (self->is_in_text)
        buffer_append_text(&self->workbook->strings, text);
}

/* Does nothing if `path` is NULL or names no part. */
[[nodiscard]] static bool parse_part(workbook_loader *self, const char *path, sumac_xml_handlers handlers,
                                     sumac_error *err)
{
    if (!path || !package_has_part(self->package, path))
        return true;
    const sumac_workbook *workbook = self->workbook;
    sumac_xml_part *part = xml_part_open(self->package, path, &handlers, self, err);
    bool ok = part != nullptr;
    for (bool is_end = false; ok && !is_end;) {
        ok = xml_part_parse_block(part, &is_end, err);
        if (workbook->strings.len + workbook->string_count * sizeof(uint32_t) > STRINGS_MAX_BYTES ||
            workbook->arena.total_bytes + workbook->style_kinds.len > METADATA_MAX_BYTES)
            ok = sumac_fail(
                err, SUMAC_ELIMIT, "Save the sheet as CSV.",
                "the workbook exceeds the limit of 512 MiB of strings or 64 MiB of other metadata");
    }
    xml_part_close(&part);
    return ok;
}

/* Returns the names of all the sheets except `omitted`, separated by commas. */
static const char *join_sheet_names(const workbook_loader *self, const worksheet *omitted)
{
    constexpr size_t MAX_LISTED_BYTES = 400;
    sumac_buffer names = {};
    for (size_t i = 0; i < self->sheet_count && names.len < MAX_LISTED_BYTES; i++)
        if (&self->sheets[i] != omitted)
            buffer_printf(&names, "%s\"%.100s\"", names.len ? ", " : "", self->sheets[i].name);
    const char *joined = arena_printf(&self->workbook->arena, "%s%s", names.len ? names.data : "",
                                      names.len >= MAX_LISTED_BYTES ? ", ..." : "")
                             .data;
    buffer_free(&names);
    return joined;
}

[[nodiscard]] static bool select_sheet(workbook_loader *self, const char *name, sumac_error *err)
{
    if (self->sheet_count == 0)
        return xlsx_fail_damaged(err, "it has no worksheet");
    const worksheet *selected = name ? nullptr : self->sheets;
    for (size_t i = self->sheet_count; i-- > 0;)
        if (name ? strcasecmp(self->sheets[i].name, name) == 0 : !self->sheets[i].is_hidden)
            selected = &self->sheets[i];
    if (!selected) {
        sumac_fail(err, SUMAC_EUSAGE, nullptr, "there is no worksheet \"%s\"", name);
        return sumac_set_hint(err, "--sheet accepts %s.", join_sheet_names(self, nullptr));
    }
    self->workbook->sheet_path = selected->path;
    if (!name && self->sheet_count > 1)
        self->workbook->note =
            arena_printf(&self->workbook->arena, "read the worksheet \"%.100s\"; --sheet chooses another: %s",
                         selected->name, join_sheet_names(self, selected));
    return true;
}

bool workbook_load(sumac_package *package, const char *sheet_name, sumac_workbook *workbook, sumac_error *err)
{
    workbook_loader self = {.package = package, .workbook = workbook, .directory = TEXT("")};
    if (!parse_part(&self, "_rels/.rels", (sumac_xml_handlers){.on_start = on_relationship}, err))
        return false;
    const char *path = self.workbook_path;
    if (!path || !(has_suffix(path, ".xml") && strcasestr(path, "workbook")))
        return sumac_fail(err, SUMAC_EDATA, "Unpack the archive, or save the sheet as xlsx or CSV.",
                          "the file is a zip archive but not an xlsx workbook");
    const char *slash = strrchr(path, '/'), *file_name = slash ? slash + 1 : path;
    self.directory = text_from_range(path, file_name);
    const char *relationships_path =
        arena_printf(&workbook->arena, "%.*s_rels/%s.rels", TEXT_ARG(self.directory), file_name).data;
    buffer_reserve(&workbook->strings, 1);
    return parse_part(&self, relationships_path, (sumac_xml_handlers){.on_start = on_relationship}, err) &&
           parse_part(&self, path, (sumac_xml_handlers){.on_start = on_workbook_element}, err) &&
           select_sheet(&self, sheet_name, err) &&
           parse_part(&self, self.styles_path, (sumac_xml_handlers){on_style_start, on_style_end, nullptr},
                      err) &&
           parse_part(&self, self.strings_path,
                      (sumac_xml_handlers){on_string_start, on_string_end, on_string_text}, err);
}

void workbook_free(sumac_workbook *workbook)
{
    buffer_free(&workbook->style_kinds);
    buffer_free(&workbook->strings);
    free(workbook->string_ends);
    arena_free(&workbook->arena);
}
