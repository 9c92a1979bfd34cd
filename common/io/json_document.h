/*
 * Converts JSON documents to JSON Lines as a stream: arrays of objects, pretty-printed objects, and objects
 * without line feeds between them. Comments become spaces. It only finds the bounds of each record; the JSON
 * Lines scanner validates the record. Empty lines keep each record on its original line number, if no earlier
 * records share a line.
 */
#pragma once

#include "common/io/stream.h"
#include "common/plan/input.h"

/*
 * Creates the converter, which ignores the first `skip_line_count` lines. If `records_path` is not empty, the
 * records are the items of the array at that dotted path in each object. Borrows `records_path`.
 */
sumac_decoder *decoder_new_json_document(sumac_text records_path, uint64_t skip_line_count);
/*
 * Adds the converter to `stream` if `schema`, which it borrows, is that of a JSON document. `unread` is the
 * text that was read from `stream` so far. The schema's `format_state` is the records path.
 */
[[nodiscard]] bool json_document_attach(sumac_stream *stream, const sumac_input_schema *schema,
                                        const sumac_input_options *options, sumac_text unread,
                                        sumac_error *err);

/* Returns true if `text`, the start of an input, is JSON that needs the conversion. */
bool json_document_detect(sumac_text text);
/* Returns true if `text` starts with an object whose first member is the array `key`. */
bool json_document_starts_with_array(sumac_text text, sumac_text key);
