#include "coordinator/job/stage_result.h"

#include "common/base/memory.h"
#include "common/base/tempfile.h"
#include "common/value/nested_hints.h"

#include <unistd.h>

sumac_stage_result *stage_result_new(const char *temp_dir, sumac_error *err)
{
    int fd = tempfile_open(temp_dir, err);
    if (fd < 0)
        return nullptr;
    sumac_stage_result *result = MEM_NEW(sumac_stage_result);
    *result = (sumac_stage_result){.fd = fd, .writer = writer_open_stage(fd)};
    return result;
}

void stage_result_close_file(sumac_stage_result *result)
{
    if (result->fd >= 0)
        close(result->fd);
    result->fd = -1;
}

void stage_result_destroy(sumac_stage_result **result)
{
    if (!*result)
        return;
    writer_destroy(&(*result)->writer);
    stage_result_close_file(*result);
    free(*result);
    *result = nullptr;
}

static sumac_input_column make_input_column(const sumac_field *field, sumac_arena *arena)
{
    return (sumac_input_column){.name = arena_copy(arena, field->name),
                                .type = field->type,
                                .is_hidden = field->role == ROLE_HIDDEN,
                                .hints = field->hints,
                                .nested_hints = nested_hints_merge(TEXT(""), field->nested_hints, arena)};
}

sumac_input_schema *stage_result_make_input_schema(const sumac_stage_result *result, sumac_arena *arena)
{
    const sumac_result_schema *fields = writer_get_schema(result->writer);
    sumac_input_schema *schema = ARENA_NEW(arena, sumac_input_schema);
    *schema = (sumac_input_schema){.format = FORMAT_STAGE,
                                   .is_empty = fields->field_count == 0,
                                   .format_state = TEXT_NULL,
                                   .columns = ARENA_ARRAY(arena, sumac_input_column, fields->field_count),
                                   .column_count = fields->field_count};
    for (size_t i = 0; i < fields->field_count; i++)
        schema->columns[i] = make_input_column(&fields->fields[i], arena);
    return schema;
}
