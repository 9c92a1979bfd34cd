/*
 * The JSON Lines scanner. parser.c parses any line and records its transitions; replay_body.h scans the lines
 * whose transitions are cached.
 */
#pragma once

#include "worker/scan/json/transition_cache.h"
#include "worker/scan/lines/column_set.h"
#include "worker/scan/lines/field_tracker.h"
#include "worker/scan/lines/line.h"
#include "worker/scan/simd/dispatch.h"

/* The maximum size of an indexed segment. A longer line goes to the scalar parser. */
constexpr size_t JSON_INDEX_BYTES = 256 * KIB;

/* The last value of a key that is a prefix of a projected name. Used to detect duplicate keys. */
typedef struct {
    uint64_t line_serial; /* the scanner's `line_serial` at the time of the visit */
    uint32_t parent_node;
    const char *start, *end;
} sumac_json_visit;

typedef struct sumac_json_scanner sumac_json_scanner;

/* The SIMD replacement for the loop in line_scan_window. */
typedef bool sumac_json_kernel_fn(sumac_json_scanner *scanner, sumac_window *window, sumac_batch *batch);
SIMD_DECLARE(sumac_json_kernel_fn, json_scan_lines);

struct sumac_json_scanner {
    sumac_line_scanner line;
    sumac_json_kernel_fn *scan_lines;
    sumac_path_trie paths;
    uint64_t line_serial;      /* incremented for each attempt to parse or replay a line */
    sumac_json_visit *visits;  /* indexed by trie node of `paths` */
    const char **value_starts; /* for each projected name, the start of its value in the current line */
    char *run_end_bitmaps;     /* for each run kind, one bit per indexed byte that ends such a run */
    sumac_transition_cache cache;

    /* Set during schema inference, when the scanner collects leaf names instead of cells. */
    sumac_column_set *leaves;
    sumac_field_tracker *late_fields; /* NULL unless they are projected */
    sumac_buffer name;                /* path of the current value, with a dot before each key */
};

constexpr size_t JSON_BITMAP_BYTES = JSON_INDEX_BYTES / 8 + SUMAC_PADDING;

/* Implements sumac_line_parser_fn. `line` must be followed in memory by its line end. */
sumac_line_kind json_parse_line(sumac_line_scanner *scanner, sumac_text line, sumac_batch *batch);
