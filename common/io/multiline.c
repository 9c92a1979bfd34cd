#include "common/io/multiline.h"

#include "common/base/memory.h"
#include "common/io/lines.h"
#include "common/value/digits.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct sumac_record_matcher {
    pcre2_code *code; /* NULL for nginx's error log */
    pcre2_match_data *match_data;
};

sumac_record_matcher *record_matcher_new(const sumac_input_options *options, sumac_error *err)
{
    if (!options->record_start)
        return MEM_NEW(sumac_record_matcher);
    int error_code;
    size_t offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)options->record_start, PCRE2_ZERO_TERMINATED,
                                     PCRE2_UTF | PCRE2_MATCH_INVALID_UTF, &error_code, &offset, nullptr);
    if (!code) {
        PCRE2_UCHAR cause[256];
        pcre2_get_error_message(error_code, cause, sizeof cause);
        sumac_fail(err, SUMAC_EUSAGE, "The syntax is PCRE2's.", "--record-start: %s at offset %zu",
                   (const char *)cause, offset);
        return nullptr;
    }
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    sumac_record_matcher *matcher = MEM_NEW(sumac_record_matcher);
    *matcher = (sumac_record_matcher){code, pcre2_match_data_create(1, nullptr)};
    if (!matcher->match_data)
        fatal_exit_out_of_memory();
    return matcher;
}

void record_matcher_destroy(sumac_record_matcher **matcher)
{
    if (!*matcher)
        return;
    pcre2_code_free((*matcher)->code);
    pcre2_match_data_free((*matcher)->match_data);
    free(*matcher);
    *matcher = nullptr;
}

bool multiline_is_nginx_error_start(sumac_text line)
{
    const sumac_text pattern = TEXT("9999/99/99 99:99:99 [");
    if (line.len <= pattern.len || line.data[4] != '/' || line.data[7] != '/' || line.data[13] != ':' ||
        line.data[pattern.len - 1] != '[' || !is_digit(line.data[0]))
        return false;
    const char *end = line.data + line.len, *cursor = line.data + pattern.len;
    while (cursor < end && *cursor >= 'a' && *cursor <= 'z')
        cursor++;
    if (!text_starts_with(text_from_range(cursor, end), TEXT("] ")))
        return false;
    for (cursor += 2; cursor < end && is_digit(*cursor);)
        cursor++;
    return cursor < end && *cursor == '#';
}

bool record_matcher_is_start(sumac_record_matcher *matcher, sumac_text line)
{
    line = line_strip_prefix(line);
    if (!matcher->code)
        return multiline_is_nginx_error_start(line);
    return pcre2_match(matcher->code, (PCRE2_SPTR)line.data, line.len, 0, 0, matcher->match_data, nullptr) !=
           PCRE2_ERROR_NOMATCH;
}

size_t multiline_find_boundary(const sumac_input_options *options, sumac_text lines)
{
    sumac_record_matcher *matcher = record_matcher_new(options, &(sumac_error){});
    while (matcher && lines.len) {
        const char *next = lines.data + lines.len;
        lines = lines_get_complete_prefix((sumac_text){lines.data, lines.len - 1}, '\n');
        if (record_matcher_is_start(matcher, line_from_range(lines.data + lines.len, next)))
            break;
    }
    record_matcher_destroy(&matcher);
    return lines.len;
}
