#include "common/io/path_columns.h"

#include "common/plan/input.h"
#include "common/value/escapes.h"

static bool is_null_value(sumac_text value)
{
    return !value.len || text_equal(value, TEXT("__HIVE_DEFAULT_PARTITION__")) ||
           text_equal(value, TEXT("NULL"));
}

sumac_path_columns path_columns_parse(sumac_text path, sumac_arena *arena)
{
    sumac_path_columns columns = {};
    for (const char *slash; (slash = memchr(path.data, '/', path.len));
         text_advance(&path, (size_t)(slash + 1 - path.data))) {
        const char *equals = memchr(path.data, '=', (size_t)(slash - path.data));
        if (!equals || equals == path.data)
            continue;
        sumac_text name = escapes_decode_percent(text_from_range(path.data, equals), '+', arena);
        sumac_text value = text_from_range(equals + 1, slash);
        if (!path_columns_find(columns, name))
            *ARENA_PUSH(arena, columns.items, columns.count) = (sumac_path_column){
                name, is_null_value(value) ? TEXT_NULL : escapes_decode_percent(value, '+', arena)};
    }
    return columns;
}

const sumac_path_column *path_columns_find(sumac_path_columns columns, sumac_text name)
{
    for (size_t i = 0; i < columns.count; i++)
        if (is_loose_name_match(columns.items[i].name, name))
            return &columns.items[i];
    return nullptr;
}
