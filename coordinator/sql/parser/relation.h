/* The named columns that a query block exposes to its parent: input columns, or expressions over them. */
#pragma once

#include "common/base/hash_map.h"
#include "coordinator/sql/parser/ast.h"

typedef struct {
    sumac_text name;
    sumac_ast_node *value; /* a resolved node */
    bool is_hidden;        /* excluded from `*` and pattern expansion */
    bool is_referenced;    /* a name was resolved to this entry */
    /* The remaining fields are set only in the scope of a join, and relation_add_entry does not copy them. */
    sumac_text qualifier;  /* the table alias with which `name` starts, or empty */
    bool is_in_table_star; /* `qualifier`.* includes it */
    bool is_ambiguous;     /* several tables have a column of this name */
} sumac_relation_entry;

/* Returns the name of `entry` without its qualifier. */
static inline sumac_text relation_entry_get_label(const sumac_relation_entry *entry)
{
    return text_skip(entry->name, entry->qualifier.len ? entry->qualifier.len + 1 : 0);
}

/* A zero-initialized relation is empty. */
typedef struct {
    sumac_relation_entry **entries;
    size_t count;
    sumac_hash_map exact_index, normalized_index;
    size_t max_name_len;
    bool is_open; /* also exposes input fields that schema inference did not see */
} sumac_relation;

/* Appends a copy of `entry` and returns it. If names are duplicated, lookups return the first entry. */
sumac_relation_entry *relation_add_entry(sumac_relation *relation, sumac_arena *arena,
                                         sumac_relation_entry entry);
/*
 * Returns the entry whose name equals `name`, or else matches it ignoring case and surrounding spaces.
 * Returns NULL if there is none.
 */
sumac_relation_entry *relation_find_entry(const sumac_relation *relation, sumac_text name,
                                          sumac_arena *arena);
sumac_relation_entry *relation_find_exact(const sumac_relation *relation, sumac_text name);
