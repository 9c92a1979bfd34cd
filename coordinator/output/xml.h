/* Escaping for the XML formats: SVG and xlsx. */
#pragma once

#include "common/base/buffer.h"

/*
 * Appends `text` as character data or as a quoted attribute value. `text` must have no control characters
 * except tabs and line feeds: see escape_controls.
 */
void xml_append_text(sumac_buffer *out, sumac_text text);
