/* Event-based XML parsing with expat, which is loaded on first use. */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"

typedef struct sumac_xml_parser sumac_xml_parser;

/* Element names have no namespace prefix. Each callback may be NULL. */
typedef struct {
    void (*on_start)(void *context, const char *name, const char **attributes);
    void (*on_end)(void *context, const char *name);
    void (*on_text)(void *context, sumac_text text);
} sumac_xml_handlers;

/* Borrows `handlers`. Returns NULL if expat cannot be loaded. */
[[nodiscard]] sumac_xml_parser *xml_parser_new(const sumac_xml_handlers *handlers, void *context,
                                               sumac_error *err);
/* Frees `*parser` and sets it to NULL. Does nothing if it is already NULL. */
void xml_parser_destroy(sumac_xml_parser **parser);

/*
 * Parses the next `block` of the document. Returns NULL, or the reason why the document is invalid. A DTD,
 * whose entities could expand without limit, and elements nested more than 256 deep are invalid too.
 */
[[nodiscard]] const char *xml_parser_parse_block(sumac_xml_parser *parser, sumac_text block, bool is_last);
/* Returns the bytes parsed since the block that had the last start tag. Expat may be buffering all of them.
 */
size_t xml_parser_get_pending_bytes(const sumac_xml_parser *parser);

/* Returns the value of the attribute `name`, ignoring a namespace prefix, or "" if there is none. */
const char *xml_get_attribute(const char **attributes, const char *name);
