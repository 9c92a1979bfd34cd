#include "common/value/type_hints.h"

const char *column_type_get_name(sumac_column_type type)
{
    static const char *const names[] = {
        [COLUMN_TYPE_NONE] = "empty",
        [COLUMN_TYPE_TEXT] = "text",
        [COLUMN_TYPE_NUMBER] = "number",
        [COLUMN_TYPE_DATE] = "date",
        [COLUMN_TYPE_TIMESTAMP] = "timestamp",
        [COLUMN_TYPE_TIME_OF_DAY] = "time of day",
        [COLUMN_TYPE_IP] = "ip",
        [COLUMN_TYPE_BOOLEAN] = "boolean",
        [COLUMN_TYPE_JSON] = "json",
    };
    return names[type];
}

sumac_column_type column_type_merge(sumac_column_type a, sumac_column_type b)
{
    if (a == b || a == COLUMN_TYPE_NONE || b == COLUMN_TYPE_NONE)
        return a == COLUMN_TYPE_NONE ? b : a;
    return column_type_is_time(a) && column_type_is_time(b) ? COLUMN_TYPE_TIMESTAMP : COLUMN_TYPE_TEXT;
}

sumac_type_hints type_hints_merge(sumac_type_hints a, sumac_type_hints b)
{
    sumac_type_hints merged = a;
    merged.type = column_type_merge(a.type, b.type);
    merged.style_mask |= b.style_mask;
    if (!a.is_unit_settled && (b.is_unit_settled || a.unit == UNIT_NONE))
        merged.unit = b.unit;
    merged.is_unit_settled |= b.is_unit_settled;
    merged.date_evidence |= b.date_evidence;
    merged.is_unit_optional |= b.is_unit_optional;
    merged.has_text |= b.has_text;
    merged.has_row_hints |= b.has_row_hints;
    merged.is_inexact |= b.is_inexact;
    merged.is_additive |= b.is_additive;
    bool has_decimals = (a.type && !a.float_bytes) || (b.type && !b.float_bytes);
    merged.float_bytes = has_decimals ? 0 : MAX(a.float_bytes, b.float_bytes);
    merged.is_declared |= b.is_declared;
    merged.is_interval = a.type && b.type ? a.is_interval && b.is_interval : a.is_interval || b.is_interval;
    merged.ignores_date_format |= b.ignores_date_format;
    if (!a.date_format[0])
        memcpy(merged.date_format, b.date_format, sizeof merged.date_format);
    return merged;
}

sumac_number_style type_hints_get_style(sumac_type_hints hints)
{
    uint8_t comma = style_to_bit(NUMBER_STYLE_COMMA), strict = style_to_bit(NUMBER_STYLE_STRICT);
    if ((hints.style_mask & ~strict) == comma)
        return NUMBER_STYLE_COMMA;
    if (hints.style_mask & (comma | strict))
        return NUMBER_STYLE_STRICT;
    return hints.style_mask & style_to_bit(NUMBER_STYLE_POINT) ? NUMBER_STYLE_POINT : NUMBER_STYLE_UNKNOWN;
}

bool type_hints_parse_declaration(const char *name, sumac_type_hints *declared, sumac_error *err)
{
    static const struct {
        const char *name;
        sumac_column_type type;
        sumac_unit unit;
    } declarations[] = {
        {"text", COLUMN_TYPE_TEXT, UNIT_NONE},
        {"number", COLUMN_TYPE_NUMBER, UNIT_NONE},
        {"duration", COLUMN_TYPE_NUMBER, UNIT_DURATION},
        {"size", COLUMN_TYPE_NUMBER, UNIT_SIZE},
        {"ip", COLUMN_TYPE_IP, UNIT_NONE},
        {"time", COLUMN_TYPE_TIMESTAMP, UNIT_NONE},
    };
    sumac_text type_name = text_from_string(name), format = TEXT("");
    if (text_starts_with(type_name, TEXT("time:")) && type_name.len > strlen("time:")) {
        format = text_skip(type_name, strlen("time:"));
        type_name = TEXT("time");
    }
    if (format.len >= DATE_FORMAT_CAPACITY)
        return sumac_fail(err, SUMAC_EUSAGE, "Parse the column with strptime().",
                          "the format is longer than %zu bytes", DATE_FORMAT_CAPACITY - 1);
    for (size_t i = 0; i < countof(declarations); i++) {
        if (!text_equal_nocase(type_name, text_from_string(declarations[i].name)))
            continue;
        *declared = (sumac_type_hints){
            .type = declarations[i].type, .unit = declarations[i].unit, .is_declared = true};
        memcpy(declared->date_format, format.data, format.len);
        return true;
    }
    return sumac_fail(err, SUMAC_EUSAGE,
                      "The types are text, number, duration, size, ip, time and time:FORMAT.",
                      "\"%s\" is not a type", name);
}

sumac_type_hints type_hints_apply_declaration(sumac_type_hints inferred, const sumac_type_hints *declared)
{
    sumac_type_hints hints = *declared;
    hints.style_mask = inferred.style_mask;
    hints.has_text = declared->type == COLUMN_TYPE_TEXT;
    hints.is_unit_settled = true;
    if (declared->type == COLUMN_TYPE_NUMBER && declared->unit == UNIT_NONE) {
        hints.unit = inferred.unit;
        hints.is_unit_settled = inferred.is_unit_settled;
    }
    if (declared->type == COLUMN_TYPE_TIMESTAMP) {
        hints.type = inferred.type == COLUMN_TYPE_DATE ? COLUMN_TYPE_DATE : COLUMN_TYPE_TIMESTAMP;
        hints.date_evidence = inferred.date_evidence;
        if (!declared->date_format[0])
            memcpy(hints.date_format, inferred.date_format, sizeof hints.date_format);
    }
    return hints;
}

void pack_type_hints(sumac_buffer *out, const sumac_type_hints *hints)
{
    const uint8_t fields[] = {hints->type,
                              hints->style_mask,
                              hints->unit,
                              hints->is_unit_settled,
                              hints->is_unit_optional,
                              hints->date_evidence,
                              hints->has_text,
                              hints->has_row_hints,
                              hints->is_inexact,
                              hints->is_additive,
                              hints->float_bytes,
                              hints->is_declared,
                              hints->is_interval,
                              hints->ignores_date_format};
    for (size_t i = 0; i < countof(fields); i++)
        pack_varint(out, fields[i]);
    pack_text(out, text_from_string(hints->date_format));
}

static uint8_t unpack_bounded(sumac_cursor *in, unsigned max)
{
    uint64_t value = unpack_varint(in);
    if (value > max)
        cursor_set_error(in);
    return value > max ? 0 : (uint8_t)value;
}

sumac_type_hints unpack_type_hints(sumac_cursor *in)
{
    sumac_type_hints hints = {};
    hints.type = unpack_bounded(in, COLUMN_TYPE_JSON);
    hints.style_mask = unpack_bounded(in, UINT8_MAX);
    hints.unit = unpack_bounded(in, UINT8_MAX);
    hints.is_unit_settled = unpack_bounded(in, true);
    hints.is_unit_optional = unpack_bounded(in, true);
    hints.date_evidence = unpack_bounded(in, UINT8_MAX);
    hints.has_text = unpack_bounded(in, true);
    hints.has_row_hints = unpack_bounded(in, true);
    hints.is_inexact = unpack_bounded(in, true);
    hints.is_additive = unpack_bounded(in, true);
    hints.float_bytes = unpack_bounded(in, sizeof(double));
    hints.is_declared = unpack_bounded(in, true);
    hints.is_interval = unpack_bounded(in, true);
    hints.ignores_date_format = unpack_bounded(in, true);
    sumac_text date_format = unpack_text(in);
    if (date_format.len < sizeof hints.date_format)
        memcpy(hints.date_format, date_format.data, date_format.len);
    else
        cursor_set_error(in);
    return hints;
}
