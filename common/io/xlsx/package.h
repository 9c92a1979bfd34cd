/* The zip archive of a workbook, and event-based parsing of its XML parts. */
#pragma once

#include "common/io/source.h"
#include "common/io/xml_parser.h"

typedef struct sumac_package sumac_package;
typedef struct sumac_xml_part sumac_xml_part;

/* Borrows `source`. */
[[nodiscard]] sumac_package *package_open(sumac_source *source, sumac_error *err);
void package_close(sumac_package **package);
bool package_has_part(sumac_package *package, const char *path);
/* Fails with SUMAC_ELIMIT if the workbook is too small for `expanded_bytes` to be legitimate. */
[[nodiscard]] bool package_check_expansion(const sumac_package *package, uint64_t expanded_bytes,
                                           sumac_error *err);

/* Borrows all its arguments. */
[[nodiscard]] sumac_xml_part *xml_part_open(sumac_package *package, const char *path,
                                            const sumac_xml_handlers *handlers, void *context,
                                            sumac_error *err);
/* Parses the next block of `part`, and sets `*is_end` if that was the last. */
[[nodiscard]] bool xml_part_parse_block(sumac_xml_part *part, bool *is_end, sumac_error *err);
void xml_part_close(sumac_xml_part **part);

/* Fails with "damaged xlsx workbook: `cause`". */
bool xlsx_fail_damaged(sumac_error *err, const char *cause);
