#include "worker/scan/format.h"

#define DECLARE_FORMAT(constant, name, reader) extern const sumac_input_format reader;
INPUT_FORMATS(DECLARE_FORMAT)

#define FORMAT_TABLE_ENTRY(constant, name, reader) [constant] = &(reader),
static const sumac_input_format *const formats[FORMAT_COUNT] = {INPUT_FORMATS(FORMAT_TABLE_ENTRY)};

const sumac_input_format *format_find(sumac_format format)
{
    return formats[format];
}

sumac_format format_detect(sumac_text lines)
{
    for (sumac_format format = FORMAT_DETECT + 1; format < FORMAT_COUNT; format++)
        if (formats[format]->detect && formats[format]->detect(format, lines))
            return format;
    return FORMAT_CSV;
}

bool format_fail_column_limit(sumac_error *err)
{
    return sumac_fail(err, SUMAC_ELIMIT, nullptr, "there are more columns than the limit of 65,536");
}
