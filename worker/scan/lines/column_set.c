#include "worker/scan/lines/column_set.h"

#include "worker/scan/lines/line.h"

void column_set_add(sumac_column_set *set, sumac_text name)
{
    size_t count = set->schema->column_count;
    if (count <= INPUT_MAX_COLUMNS && hash_map_insert(&set->indexes, set->arena, name, count) == count)
        line_add_column(set->schema, arena_copy(set->arena, name), set->arena);
}
