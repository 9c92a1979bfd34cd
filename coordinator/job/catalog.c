#include "coordinator/job/catalog.h"

#include "common/base/sysinfo.h"
#include "common/base/tempfile.h"
#include "common/io/fingerprint.h"
#include "common/io/listing.h"
#include "common/io/s3.h"
#include "coordinator/output/report.h"
#include "proto/plan_codec.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* O_NONBLOCK keeps open() on a FIFO from blocking until it has a writer. */
constexpr int READ_FLAGS = O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;

void catalog_limit_memory(sumac_catalog *catalog, size_t memory_bytes, const char *temp_dir)
{
    catalog->memory_bytes = memory_bytes;
    catalog->input_arena = (sumac_paged_arena){.temp_dir = temp_dir, .max_heap_bytes = memory_bytes / 16};
}

size_t catalog_get_memory_usage(const sumac_catalog *catalog)
{
    return catalog->arena.total_bytes + catalog->input_arena.heap.total_bytes;
}

void catalog_free(sumac_catalog *catalog)
{
    for (size_t i = 0; i < catalog->count; i++) {
        sumac_catalog_entry *entry = catalog_get_entry(catalog, i);
        if (entry->splitter)
            stream_splitter_close(&entry->splitter);
        if (entry->owned_fd >= 0)
            close(entry->owned_fd);
    }
    paged_arena_free(&catalog->input_arena);
    arena_free(&catalog->arena);
    *catalog = (sumac_catalog){};
}

void catalog_rewind(sumac_catalog *catalog)
{
    for (size_t i = 0; i < catalog->count; i++) {
        stream_splitter_close(&catalog_get_entry(catalog, i)->splitter);
        catalog_get_entry(catalog, i)->is_cached = false;
    }
}

static const char *copy_string(sumac_catalog *catalog, const char *string)
{
    size_t size = string ? strlen(string) + 1 : 0;
    return string ? memcpy(paged_arena_alloc(&catalog->input_arena, size), string, size) : nullptr;
}

sumac_catalog_entry *catalog_add(sumac_catalog *catalog, const sumac_input *input, size_t host_index)
{
    catalog->entries = paged_arena_extend_array(&catalog->input_arena, catalog->entries, catalog->count,
                                                sizeof *catalog->entries);
    sumac_catalog_entry *entry = catalog_get_entry(catalog, catalog->count++);
    *entry = (sumac_catalog_entry){.input = *input, .host_index = host_index, .owned_fd = -1};
    const char *location = entry->input.location = copy_string(catalog, input->location);
    /* The name is usually the end of the location. */
    const char *suffix = location && strlen(location) >= strlen(input->name)
                             ? strchr(location, '\0') - strlen(input->name)
                             : nullptr;
    entry->input.name =
        suffix && strcmp(suffix, input->name) == 0 ? suffix : copy_string(catalog, input->name);
    entry->input.etag = copy_string(catalog, input->etag);
    return entry;
}

bool catalog_adopt_file(sumac_catalog *catalog, sumac_catalog_entry *entry, int fd, sumac_error *err)
{
    entry->owned_fd = fd;
    entry->is_coordinator_fd = true;
    struct stat status;
    if (fstat(fd, &status) != 0)
        return sumac_fail_errno(err, nullptr, "cannot read %s", entry->input.name);
    char path[FD_PATH_BYTES];
    entry->is_fd_inaccessible = !sysinfo_get_fd_path(fd, path);
    entry->input = input_from_stat(entry->input.name, copy_string(catalog, path), &status);
    return true;
}

bool catalog_spool_records(sumac_catalog *catalog, sumac_catalog_entry *entry, const char *temp_dir,
                           sumac_error *err)
{
    int fd = entry->owned_fd = tempfile_open(temp_dir, err);
    if (fd < 0 || !block_reader_spool(stream_splitter_get_reader(entry->splitter), entry->schema, fd, err) ||
        !catalog_adopt_file(catalog, entry, fd, err))
        return false;
    if (stream_splitter_get_footer_line_count(entry->splitter) && !catalog->options->has_footer_line_count)
        report_note("%s: skipped the totals or row counts at its end", entry->input.name);
    stream_splitter_close(&entry->splitter);
    entry->is_spooled = true;
    return true;
}

bool catalog_add_stage_result(sumac_catalog *catalog, const sumac_stage_result *result, const char *name,
                              sumac_error *err)
{
    sumac_catalog_entry *entry = catalog_add(catalog, &(sumac_input){.name = name}, 0);
    entry->schema = stage_result_make_input_schema(result, &catalog->arena);
    entry->packed_schema = input_schema_pack(entry->schema, &catalog->arena);
    int fd = fcntl(result->fd, F_DUPFD_CLOEXEC, 0);
    return fd >= 0 ? catalog_adopt_file(catalog, entry, fd, err)
                   : sumac_fail_errno(err, nullptr, "cannot read %s", name);
}

/* Detects a redirect such as `sumac < file`, which workers can read in parallel. */
static bool is_regular_file_at_start(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
           lseek(fd, 0, SEEK_CUR) == 0 && faccessat(fd, "", R_OK, AT_EMPTY_PATH) == 0;
}

[[nodiscard]] static bool open_pipe(sumac_catalog *catalog, sumac_catalog_entry *entry,
                                    const sumac_input *input, sumac_error *err)
{
    bool is_stdin = strcmp(input->name, "-") == 0;
    int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(input->location, READ_FLAGS);
    if (fd < 0)
        return sumac_fail_errno(err, nullptr, "cannot open %s", entry->input.name);
    if (is_regular_file_at_start(fd))
        return catalog_adopt_file(catalog, entry, fd, err);
    entry->splitter = stream_splitter_from_pipe(fd, entry->input.name, catalog->options);
    return true;
}

[[nodiscard]] static bool add_listed_input(void *catalog, const sumac_input *input, sumac_error *err)
{
    sumac_catalog_entry *entry = catalog_add(catalog, input, 0);
    return input->kind != INPUT_PIPE || open_pipe(catalog, entry, input, err);
}

bool catalog_list_inputs(sumac_catalog *catalog, const char *const *patterns, size_t pattern_count,
                         sumac_error *err)
{
    sumac_arena scratch = {};
    sumac_listing listing = {};
    bool ok = listing_expand(patterns, pattern_count,
                             (sumac_listing_options){.on_input = add_listed_input,
                                                     .receiver = catalog,
                                                     .max_memory_bytes = catalog->memory_bytes,
                                                     .filter = catalog->filter},
                             &listing, &scratch, err);
    for (size_t i = 0; ok && i < listing.note_count; i++)
        report_note("%.*s", (int)listing.notes[i].len, listing.notes[i].data);
    arena_free(&scratch);
    ok = ok && catalog_remove_unneeded(catalog, err);
    for (size_t i = 0; ok && i < catalog->count; i++)
        input_record_fingerprint(&catalog_get_entry(catalog, i)->input, catalog->count);
    return ok;
}

size_t catalog_find_host_index(const sumac_catalog *catalog, const char *host)
{
    for (size_t host_index = 0; host_index < catalog->host_count; host_index++)
        if (strcmp(catalog->hosts[host_index], host) == 0)
            return host_index;
    return catalog->host_count ? SIZE_MAX : 0;
}

const char *catalog_get_host_name(const sumac_catalog *catalog, size_t host_index)
{
    return catalog->host_count ? catalog->hosts[host_index] : nullptr;
}

sumac_source *catalog_open_source(const sumac_catalog_entry *entry, sumac_error *err)
{
    if (entry->input.kind == INPUT_S3)
        return s3_open_object(&entry->input, err);
    int fd = open(entry->input.location, READ_FLAGS);
    if (fd >= 0)
        return source_from_file(fd, &entry->input, err);
    sumac_fail_errno(err, nullptr, "cannot open it");
    return nullptr;
}

[[nodiscard]] static bool compute_fingerprint(sumac_catalog_entry *entry, sumac_error *err)
{
    sumac_source *source = catalog_open_source(entry, err);
    entry->has_fingerprint = source && source_compute_fingerprint(source, &entry->fingerprint, err);
    source_close(&source);
    return entry->has_fingerprint || sumac_add_context(err, "%s", entry->input.name);
}

bool catalog_make_part(sumac_catalog *catalog, size_t index, bool is_for_local_worker, sumac_input_part *part,
                       sumac_error *err)
{
    sumac_catalog_entry *entry = catalog_get_entry(catalog, index);
    sumac_access_method access = entry->is_coordinator_fd ? ACCESS_FETCHED : ACCESS_SHARED_FILE;
    if (entry->splitter)
        access = ACCESS_PAYLOAD;
    else if ((is_for_local_worker && !entry->is_fd_inaccessible) || catalog->host_count ||
             entry->input.kind == INPUT_S3)
        access = ACCESS_DIRECT;
    if (access == ACCESS_SHARED_FILE && !entry->has_fingerprint && !compute_fingerprint(entry, err))
        return false;
    *part = (sumac_input_part){.input = entry->input,
                               .input_index = index,
                               .access = access,
                               .fingerprint = entry->fingerprint,
                               .is_block = entry->splitter || entry->is_spooled};
    return true;
}

sumac_payload *catalog_fetch_range(const sumac_catalog *catalog, sumac_fetch *fetch, sumac_error *err)
{
    if (catalog->host_count || fetch->input_index >= catalog->count ||
        catalog_get_entry(catalog, fetch->input_index)->input.kind != INPUT_FILE) {
        sumac_fail(err, SUMAC_EDATA, nullptr, "a worker requested an input that is not in the job's catalog");
        return nullptr;
    }
    sumac_source *source = catalog_open_source(catalog_get_entry(catalog, fetch->input_index), err);
    sumac_buffer bytes = {};
    sumac_payload *payload = nullptr;
    char *dest = buffer_reserve(&bytes, fetch->len);
    size_t read_bytes;
    if (source && source_read_up_to(source, fetch->offset, dest, fetch->len, &read_bytes, err)) {
        memset(dest + read_bytes, 0, fetch->len - read_bytes);
        bytes.len = fetch->len;
        fetch->input_size = source->size;
        payload = payload_from_buffer(&bytes);
    }
    buffer_free(&bytes);
    source_close(&source);
    return payload;
}

bool catalog_verify_files(const sumac_catalog *catalog, sumac_error *err)
{
    for (size_t i = 0; i < catalog->count && !catalog->host_count; i++) {
        const sumac_input *input = &catalog_get_entry(catalog, i)->input;
        struct stat current;
        /* A file that was deleted was intact when it was read, so it is not an error. */
        if (input->kind != INPUT_FILE || stat(input->location, &current) != 0 ||
            (current.st_ino == input->inode && stat_get_mtime_ns(&current) == input->mtime_ns &&
             (uint64_t)current.st_size == input->size))
            continue;
        sumac_source *source = catalog_open_source(catalog_get_entry(catalog, i), err);
        if (!source)
            return sumac_add_context(err, "%s", input->name);
        source_close(&source);
    }
    return true;
}
