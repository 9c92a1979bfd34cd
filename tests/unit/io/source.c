/* Tests for files that change after they are listed and before they are read. */
#include "common/io/listing.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char path[] = "/tmp/sumac-source-XXXXXX";
static sumac_arena arena;
static sumac_listing listing;
static sumac_source *source;
static sumac_error err;

static void write_file(const char *mode, const char *text)
{
    FILE *file = fopen(path, mode);
    cr_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void create_and_list_file(void)
{
    close(mkstemp(path));
    write_file("w", "k\none\ntw");
    cr_assert_eq(utimensat(AT_FDCWD, path, (struct timespec[]){{.tv_sec = 1}, {.tv_sec = 1}}, 0), 0);
    cr_assert(listing_expand((const char *[]){path}, 1, (sumac_listing_options){}, &listing, &arena, &err));
}

static void remove_test_file(void)
{
    source_close(&source);
    arena_free(&arena);
    unlink(path);
}

static bool try_open_source(void)
{
    source = source_from_file(open(path, O_RDONLY), &listing.inputs[0], &err);
    return source != nullptr;
}

static bool try_read_source(void)
{
    char bytes[64];
    return source->read(source, 0, bytes, source->size, &err);
}

TestSuite(source, .init = create_and_list_file, .fini = remove_test_file, .timeout = 30);

Test(source, unchanged_file_includes_incomplete_last_line)
{
    cr_assert(try_open_source() && try_read_source() && source->size == 8);
}

Test(source, grown_file_ends_at_last_listed_complete_line)
{
    write_file("a", "o\nthree\n");
    cr_assert(try_open_source() && source->size == 6);
}

Test(source, detects_growth_after_open)
{
    cr_assert(try_open_source());
    write_file("a", "o\n");
    cr_assert(try_read_source() && source->size == 6);
}

Test(source, truncated_file_is_an_error)
{
    cr_assert(try_open_source());
    write_file("w", "k\n");
    cr_assert(!try_read_source() && strstr(err.message, "shrank"));
    source_close(&source);
    cr_assert(!try_open_source() && strstr(err.message, "shrank"));
}

Test(source, rewritten_file_is_an_error)
{
    write_file("w", "k\nten\nsi");
    cr_assert(!try_open_source() && strstr(err.message, "replaced"));
}

Test(source, rotated_file_is_an_error)
{
    int old_fd = open(path, O_RDONLY); /* prevents reuse of the inode */
    unlink(path);
    write_file("w", "k\nlonger than before\n");
    cr_assert(!try_open_source() && strstr(err.message, "replaced"));
    close(old_fd);
}
