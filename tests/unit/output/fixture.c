#include "tests/unit/output/fixture.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static sumac_arena arena;
static char temp_directory[] = "/tmp/sumac-test-XXXXXX";

static sumac_text parse_cell(const char **cursor)
{
    sumac_text cell = {*cursor, strcspn(*cursor, "|;")};
    *cursor += cell.len + ((*cursor)[cell.len] != '\0');
    return arena_copy(&arena, cell);
}

sumac_result_schema make_schema(const char *names, sumac_result_layout layout)
{
    sumac_field *fields = nullptr;
    size_t count = 0;
    for (uint64_t bit = 1; *names;) {
        bool is_measure = *names == '#';
        names += is_measure;
        *ARENA_PUSH(&arena, fields, count) = (sumac_field){.name = parse_cell(&names),
                                                           .type = is_measure ? TYPE_NUMBER : TYPE_CELL,
                                                           .role = is_measure ? ROLE_MEASURE : ROLE_KEY,
                                                           .hints = {.is_additive = is_measure},
                                                           .key_bit = is_measure ? 0 : bit};
        bit <<= !is_measure;
    }
    return (sumac_result_schema){
        .fields = fields, .field_count = count, .layout = layout, .zone = ARENA_NEW(&arena, sumac_zone)};
}

static sumac_text encode_rows(const sumac_result_schema *schema, sumac_encoding encoding, const char *rows)
{
    sumac_encoder *encoder = encoder_new(schema, encoding);
    sumac_vector *columns = ARENA_ARRAY(&arena, sumac_vector, schema->field_count);
    sumac_text *cells = ARENA_ARRAY(&arena, sumac_text, schema->field_count);
    int64_t *words = ARENA_ARRAY(&arena, int64_t, schema->field_count);
    sumac_buffer out = {};
    while (*rows) {
        uint64_t rolled_up = 0;
        for (size_t i = 0; i < schema->field_count; i++) {
            cells[i] = parse_cell(&rows);
            if (text_equal(cells[i], TEXT("*")))
                rolled_up |= schema->fields[i].key_bit;
            if (text_equal(cells[i], TEXT("~")))
                cells[i] = TEXT_NULL;
            number_parse_cells(&cells[i], 1, NUMBER_STYLE_POINT, &words[i], &arena);
            columns[i] =
                (sumac_vector){.type = schema->fields[i].type, .cells = &cells[i], .words = &words[i]};
        }
        encoder_append(encoder, columns, &rolled_up, 1, &out, nullptr);
    }
    sumac_text encoded = arena_copy(&arena, buffer_get_text(&out));
    buffer_free(&out);
    encoder_destroy(&encoder);
    return encoded;
}

const char *encode_to_string(const sumac_result_schema *schema, sumac_encoding encoding, const char *rows)
{
    return encode_rows(schema, encoding, rows).data;
}

const char *render_rows(const sumac_result_schema *schema, const char *format, const char *rows,
                        size_t repeat_count, sumac_error *err)
{
    sumac_writer *writer =
        writer_open(&(sumac_destination){.format = format, .path = "out", .temp_dir = "."}, err);
    cr_assert(writer, "%s", err->message);
    sumac_text encoded = encode_rows(schema, writer_get_encoding(writer), rows);
    bool ok = writer_begin(writer, schema, err);
    while (ok && repeat_count--)
        ok = writer_write(writer, encoded, err);
    ok = ok && writer_commit(writer, err);
    writer_destroy(&writer);
    return ok ? read_file("out").data : nullptr;
}

void enter_temp_directory(void)
{
    cr_assert(mkdtemp(temp_directory) && chdir(temp_directory) == 0);
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    return remove(path);
}

void remove_temp_directory(void)
{
    nftw(temp_directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    arena_free(&arena);
}

sumac_text read_file(const char *path)
{
    FILE *file = fopen(path, "rb");
    cr_assert(file && fseek(file, 0, SEEK_END) == 0, "%s", path);
    size_t size = (size_t)ftell(file);
    char *bytes = arena_calloc(&arena, size + 1, 1);
    fseek(file, 0, SEEK_SET);
    cr_assert_eq(fread(bytes, 1, size, file), size);
    fclose(file);
    return (sumac_text){bytes, size};
}
