#include "common/io/xlsx/package.h"

#include "common/base/library.h"
#include "common/base/memory.h"

#include <errno.h>
#include <zip.h>

// clang-format off
#define ZIP_FUNCTIONS(X) \
    X(zip_source_function_create) X(zip_source_free) X(zip_source_seek_compute_offset) \
    X(zip_open_from_source) X(zip_discard) X(zip_stat) X(zip_fopen) X(zip_fread) X(zip_fclose)
// clang-format on

static LIBRARY_TABLE(ZIP_FUNCTIONS) libzip;

/* A part may expand to FREE_EXPANSION_BYTES plus MAX_EXPANSION_RATIO times the workbook's size. */
constexpr uint64_t FREE_EXPANSION_BYTES = 64 * MIB;
constexpr uint64_t MAX_EXPANSION_RATIO = 200;
constexpr size_t BLOCK_BYTES = 64 * KIB;
constexpr size_t MAX_PENDING_BYTES = 4 * MIB;

struct sumac_package {
    sumac_source *source;
    zip_t *archive;
    uint64_t offset;
    bool has_read_error;
    sumac_error read_error;
};

struct sumac_xml_part {
    sumac_package *package;
    const char *path;
    zip_file_t *file;
    sumac_xml_parser *parser;
    uint64_t parsed_bytes;
};

bool xlsx_fail_damaged(sumac_error *err, const char *cause)
{
    return sumac_fail(err, SUMAC_EDATA, "Copy or save the file again.", "damaged xlsx workbook: %s", cause);
}

/* Call after libzip fails, with errno cleared before. It reports some failed allocations as other errors. */
static void exit_if_out_of_memory(void)
{
    if (errno == ENOMEM)
        fatal_exit_out_of_memory();
}

static bool fail_archive(const sumac_package *package, sumac_error *err)
{
    exit_if_out_of_memory();
    if (!package->has_read_error)
        return xlsx_fail_damaged(err, "its zip archive is truncated, corrupt or encrypted");
    *err = package->read_error;
    return false;
}

static zip_int64_t handle_source_command(void *context, void *data, zip_uint64_t len,
                                         zip_source_cmd_t command)
{
    sumac_package *self = context;
    size_t bytes_read;
    switch (command) {
    case ZIP_SOURCE_READ:
        self->has_read_error =
            !source_read_up_to(self->source, self->offset, data, len, &bytes_read, &self->read_error);
        self->offset += bytes_read;
        return self->has_read_error ? -1 : (zip_int64_t)bytes_read;
    case ZIP_SOURCE_SEEK: {
        zip_int64_t offset =
            libzip.zip_source_seek_compute_offset(self->offset, self->source->size, data, len, nullptr);
        self->offset = offset < 0 ? self->offset : (uint64_t)offset;
        return offset < 0 ? -1 : 0;
    }
    case ZIP_SOURCE_TELL:
        return (zip_int64_t)self->offset;
    case ZIP_SOURCE_STAT:
        ((zip_stat_t *)data)->size = self->source->size;
        ((zip_stat_t *)data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_ERROR:
        memcpy(data, (int[2]){ZIP_ER_READ}, sizeof(int[2]));
        return sizeof(int[2]);
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    default:
        return 0;
    }
}

sumac_package *package_open(sumac_source *source, sumac_error *err)
{
    if (!LIBRARY_LOAD(libzip, ZIP_FUNCTIONS, ZIP_SONAME, "libzip", err))
        return nullptr;
    sumac_package *self = MEM_NEW(sumac_package);
    self->source = source;
    zip_source_t *zip_source = libzip.zip_source_function_create(handle_source_command, self, nullptr);
    if (!zip_source)
        fatal_exit_out_of_memory();
    errno = 0;
    if ((self->archive = libzip.zip_open_from_source(zip_source, ZIP_RDONLY, nullptr)))
        return self;
    libzip.zip_source_free(zip_source);
    fail_archive(self, err);
    free(self);
    return nullptr;
}

void package_close(sumac_package **package)
{
    if (*package)
        libzip.zip_discard((*package)->archive);
    free(*package);
    *package = nullptr;
}

static bool find_part(sumac_package *package, const char *path, zip_stat_t *status)
{
    errno = 0;
    if (libzip.zip_stat(package->archive, path, ZIP_FL_NOCASE, status) == 0)
        return true;
    exit_if_out_of_memory();
    return false;
}

bool package_has_part(sumac_package *package, const char *path)
{
    return find_part(package, path, &(zip_stat_t){});
}

bool package_check_expansion(const sumac_package *package, uint64_t expanded_bytes, sumac_error *err)
{
    return expanded_bytes <= FREE_EXPANSION_BYTES + MAX_EXPANSION_RATIO * package->source->size ||
           sumac_fail(err, SUMAC_ELIMIT, "If the workbook is genuine, save the sheet as CSV.",
                      "the workbook expands past the limit of 64 MiB plus 200 times its size");
}

sumac_xml_part *xml_part_open(sumac_package *package, const char *path, const sumac_xml_handlers *handlers,
                              void *context, sumac_error *err)
{
    zip_stat_t status;
    if (!find_part(package, path, &status)) {
        xlsx_fail_damaged(err, "a part that it refers to is missing");
        return nullptr;
    }
    if (!package_check_expansion(package, status.size, err))
        return nullptr;
    zip_file_t *file = libzip.zip_fopen(package->archive, path, ZIP_FL_NOCASE);
    if (!file) {
        fail_archive(package, err);
        return nullptr;
    }
    sumac_xml_part *self = MEM_NEW(sumac_xml_part);
    *self = (sumac_xml_part){
        .package = package, .path = path, .file = file, .parser = xml_parser_new(handlers, context, err)};
    if (!self->parser)
        xml_part_close(&self);
    return self;
}

bool xml_part_parse_block(sumac_xml_part *part, bool *is_end, sumac_error *err)
{
    char block[BLOCK_BYTES];
    errno = 0;
    zip_int64_t len = libzip.zip_fread(part->file, block, sizeof block);
    if (len < 0)
        return fail_archive(part->package, err);
    *is_end = len == 0;
    part->parsed_bytes += (uint64_t)len;
    if (xml_parser_get_pending_bytes(part->parser) > MAX_PENDING_BYTES)
        return sumac_fail(err, SUMAC_ELIMIT, nullptr, "%s has a tag or text that exceeds the limit of 4 MiB",
                          part->path);
    return package_check_expansion(part->package, part->parsed_bytes, err) &&
           (!xml_parser_parse_block(part->parser, (sumac_text){block, (size_t)len}, *is_end) ||
            xlsx_fail_damaged(err, "one of its parts is not valid XML"));
}

void xml_part_close(sumac_xml_part **part)
{
    if (!*part)
        return;
    xml_parser_destroy(&(*part)->parser);
    libzip.zip_fclose((*part)->file);
    free(*part);
    *part = nullptr;
}
