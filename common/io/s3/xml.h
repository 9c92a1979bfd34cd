/* Parses the XML of S3 and STS responses into a tree, with expat. */
#pragma once

#include "common/base/arena.h"

typedef struct sumac_xml_element sumac_xml_element;

struct sumac_xml_element {
    const char *name;
    const char *text; /* the decoded content of an element with no children, otherwise "" */
    sumac_xml_element *parent, *first_child, *next_sibling;
};

/* Returns the root element, or NULL if `xml` is not a complete, well-formed document. */
[[nodiscard]] const sumac_xml_element *xml_parse(sumac_text xml, sumac_arena *arena, sumac_error *err);
/* Returns the first descendant of `root` that is called `name`, or NULL. `root` may be NULL. */
const sumac_xml_element *xml_find_element(const sumac_xml_element *root, const char *name);
/* Returns the text of the element that xml_find_element finds, or "". */
const char *xml_get_text(const sumac_xml_element *root, const char *name);
