/*
 * Syslog. Each line may be in any of three formats:
 *
 *     [<34>]Mar  5 14:00:01 host app[pid]: message                      RFC 3164
 *     [<34>]2024-03-05T14:00:01+01:00 host app[pid]: message            rsyslog's files
 *     <34>1 2024-03-05T14:00:01Z host app pid id [data] message         RFC 5424
 */
#include "worker/scan/lines/syslog.h"

#include "worker/scan/lines/web.h"

constexpr int MAX_PRIORITY = 191;
constexpr int HALF_YEAR_MONTHS = 6;

const char *const syslog_column_names[SYSLOG_FIELD_COUNT] = {"time", "host",     "app",
                                                             "pid",  "severity", "message"};

static const char month_names[] = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec ";

typedef struct {
    sumac_line_scanner line;
    sumac_syslog_years years;
} syslog_scanner;

static sumac_text consume_severity(sumac_text *rest)
{
    static const char names[][sizeof "warning" + SUMAC_PADDING] = {"emerg",   "alert",  "crit", "err",
                                                                   "warning", "notice", "info", "debug"};
    if (!starts_with_pattern(*rest, TEXT("<9")))
        return TEXT_NULL;
    size_t len = 1, priority = 0;
    for (; len < rest->len && is_digit(rest->data[len]) && priority <= MAX_PRIORITY; len++)
        priority = priority * 10 + (size_t)(rest->data[len] - '0');
    if (len == rest->len || rest->data[len] != '>' || priority > MAX_PRIORITY)
        return TEXT_NULL;
    text_advance(rest, len + 1);
    return text_from_string(names[priority % countof(names)]);
}

/* Skips a dash, or bracketed elements whose quoted values may contain brackets. */
static bool skip_structured_data(sumac_text *rest)
{
    const char *cursor = rest->data, *end = cursor + rest->len;
    if (cursor < end && *cursor == '-') {
        cursor++;
    } else {
        while (cursor < end && *cursor == '[') {
            while ((cursor = find_any_byte(cursor + 1, end, ']', '"', '"')) < end && *cursor == '"')
                cursor = MIN(escapes_find_quote(cursor + 1, end), end - 1);
            if (cursor++ == end)
                return false;
        }
    }
    if (cursor == rest->data || (cursor < end && *cursor != ' '))
        return false;
    *rest = text_from_range(cursor + (cursor < end), end);
    return true;
}

[[nodiscard]] static bool parse_rfc5424(sumac_text rest, sumac_syslog_record *record)
{
    for (size_t field = SYSLOG_TIME; field <= SYSLOG_PID; field++)
        record->fields[field] = dash_to_null(consume_until(&rest, ' '));
    consume_until(&rest, ' ');
    if (!skip_structured_data(&rest))
        return false;
    record->fields[SYSLOG_MESSAGE] = empty_to_null(line_strip_bom(rest));
    return true;
}

static bool consume_yearless_time(sumac_text *rest, sumac_syslog_record *record)
{
    if (rest->len < strlen("Mar 5 14:00:01"))
        return false;
    for (int month = 0; month < 12 && !record->month; month++)
        if (memcmp(rest->data, &month_names[4 * (size_t)month], 4) == 0)
            record->month = month + 1;
    text_advance(rest, rest->data[4] == ' ' ? 5 : 4);
    for (int i = 0; i < 2 && is_digit(rest->data[0]); i++, text_advance(rest, 1))
        record->day = record->day * 10 + (rest->data[0] - '0');
    if (!record->month || !record->day || !starts_with_pattern(*rest, TEXT(" 99:99:99")))
        return false;
    text_advance(rest, 1);
    record->fields[SYSLOG_TIME] = consume_until(rest, ' ');
    return true;
}

/*
 * Consumes "app:", "app[pid]:" or "app[pid]". Returns false for any other word, which starts the message. If
 * the word `may_be_host`, a colon inside it may belong to an IPv6 address.
 */
static bool consume_tag(sumac_text *rest, bool may_be_host, sumac_syslog_record *record)
{
    const char *start = rest->data, *line_end = start + rest->len;
    const char *word_end = find_any_byte(start, line_end, ' ', ' ', ' '),
               *end = find_any_byte(start, word_end, ':', ':', ':');
    if (end + 1 < word_end && (end == start || (end[-1] != ']' && (may_be_host || end[1] == '/'))))
        end = word_end - (word_end[-1] == ':');
    bool has_colon = end > start && end < word_end;
    const char *bracket = end > start && end[-1] == ']' ? find_any_byte(start, end, '[', '[', '[') : end;
    bool has_pid = bracket > start && bracket < end;
    if (!has_colon && !(has_pid && skip_digits(bracket + 1, end) == end - 1))
        return false;
    record->fields[SYSLOG_APP] = text_from_range(start, has_pid ? bracket : end);
    record->fields[SYSLOG_PID] = has_pid ? empty_to_null(text_from_range(bracket + 1, end - 1)) : TEXT_NULL;
    end += has_colon;
    *rest = text_from_range(end + (end < line_end && *end == ' '), line_end);
    return true;
}

[[nodiscard]] static bool parse_rfc3164(sumac_text rest, sumac_syslog_record *record)
{
    if (starts_with_pattern(rest, TEXT("9999-99-99T99:99:99")))
        record->fields[SYSLOG_TIME] = consume_until(&rest, ' ');
    else if (!consume_yearless_time(&rest, record))
        return false;
    if (!consume_tag(&rest, true, record)) { /* a local sender may omit the host */
        record->fields[SYSLOG_HOST] = empty_to_null(consume_until(&rest, ' '));
        consume_tag(&rest, false, record);
    }
    record->fields[SYSLOG_MESSAGE] = empty_to_null(rest);
    return true;
}

bool syslog_parse_record(sumac_text line, sumac_syslog_record *record)
{
    *record =
        (sumac_syslog_record){.fields = {TEXT_NULL, TEXT_NULL, TEXT_NULL, TEXT_NULL, TEXT_NULL, TEXT_NULL}};
    sumac_text severity = record->fields[SYSLOG_SEVERITY] = consume_severity(&line);
    if (text_is_null(severity) || !text_starts_with(line, TEXT("1 ")))
        return parse_rfc3164(line, record);
    text_advance(&line, 2);
    return parse_rfc5424(line, record);
}

static sumac_text format_timestamp(sumac_text year, const sumac_syslog_record *record, sumac_arena *arena)
{
    const char date[] = {(char)('0' + record->month / 10), (char)('0' + record->month % 10), '-',
                         (char)('0' + record->day / 10),   (char)('0' + record->day % 10),   'T'};
    sumac_text time_of_day = record->fields[SYSLOG_TIME];
    char *start = arena_alloc(arena, year.len + sizeof date + time_of_day.len);
    char *cursor = mempcpy(mempcpy(start, year.data, year.len), date, sizeof date);
    return text_from_range(start, mempcpy(cursor, time_of_day.data, time_of_day.len));
}

bool syslog_complete_time(const sumac_syslog_years *years, sumac_syslog_record *record, sumac_batch *batch)
{
    if (!record->month)
        return true;
    sumac_text year = record->month < years->first_month ? years->next_year : years->year,
               *time = &record->fields[SYSLOG_TIME];
    if (year.len)
        *time = format_timestamp(year, record, batch->arena);
    else if (years->allows_unknown_year)
        *time = arena_printf(batch->arena, "%.4s%2d %.*s", &month_names[4 * (size_t)(record->month - 1)],
                             record->day, TEXT_ARG(*time));
    else
        return sumac_fail(batch->error, SUMAC_EUSAGE, "Give the year with --year, such as --year 2024.",
                          "column \"time\" needs --year: this syslog's times have no year");
    return true;
}

sumac_syslog_years syslog_resolve_years(const sumac_binding *binding, int sample_year, int sample_month)
{
    const sumac_input_options *options = binding->options;
    sumac_syslog_years years = {.first_month = options->first_month,
                                .allows_unknown_year = options->allows_unknown_year};
    intmax_t year = options->year ? options->year : sample_year;
    if (year) {
        years.year = arena_printf(binding->arena, "%04jd-", year);
        years.next_year = arena_printf(binding->arena, "%04jd-", year + 1);
    }
    /* A timestamp up to six months before the first line is out of order, not in the next year. */
    if (!options->first_month && sample_month)
        years.first_month = sample_month - HALF_YEAR_MONTHS;
    return years;
}

bool syslog_is_journal_marker(sumac_text line)
{
    return line.len > 6 && text_starts_with(line, TEXT("-- ")) &&
           text_equal(text_skip(line, line.len - 3), TEXT(" --"));
}

static sumac_line_kind parse_syslog_line(sumac_line_scanner *scanner, sumac_text line, sumac_batch *batch)
{
    sumac_syslog_record record;
    if (!syslog_parse_record(line, &record))
        return syslog_is_journal_marker(line)
                   ? LINE_SKIPPED
                   : line_fail_malformed(
                         batch, "Leave such lines out with --skip-bad, or describe the lines with --regex.",
                         "not a syslog line: it follows neither RFC 3164 nor RFC 5424");
    if (scanner->columns[SYSLOG_TIME] &&
        !syslog_complete_time(&((syslog_scanner *)scanner)->years, &record, batch))
        return LINE_MALFORMED;
    for (size_t field = 0; field < SYSLOG_FIELD_COUNT; field++)
        line_set_cell(scanner->columns[field], batch->count, record.fields[field]);
    return LINE_ROW;
}

/* Returns true if `word` is what an application's own log has after the time: a level, or text in brackets.
 */
static bool is_application_prefix(sumac_text word)
{
    static const char *const levels[] = {"trace",   "debug", "info",   "notice",   "warn",
                                         "warning", "error", "severe", "critical", "fatal",
                                         "panic",   "DBG",   "INF",    "WRN",      "ERR"};
    for (size_t i = 0; i < countof(levels); i++)
        if (text_equal_nocase(word, text_from_string(levels[i])))
            return true;
    return word.len && (word.data[0] == '[' || word.data[0] == '|' || memchr(word.data, '=', word.len));
}

/* An ISO 8601 timestamp alone is not sufficient, because many CSV rows start with one. */
static bool is_syslog_line(sumac_text line)
{
    sumac_syslog_record record;
    if (!syslog_parse_record(line, &record))
        return false;
    sumac_text time = record.fields[SYSLOG_TIME];
    if (find_any_byte(time.data, time.data + time.len, ',', ';', '\t') < time.data + time.len)
        return false;
    if (!text_is_null(record.fields[SYSLOG_SEVERITY]))
        return true;
    sumac_text host = record.fields[SYSLOG_HOST], app = record.fields[SYSLOG_APP];
    return (record.month || !text_is_null(app)) && !is_application_prefix(text_is_null(host) ? app : host);
}

static bool detect_syslog(sumac_format, sumac_text lines)
{
    for (sumac_text rest = lines, line; lines_pop_nonblank(&rest, &line) && syslog_is_journal_marker(line);)
        lines = rest;
    return !lines.len || lines_match_first_or_majority(lines, is_syslog_line);
}

/* Returns the month of the first line whose timestamp has no year, or 0. */
static int find_first_month(sumac_text lines)
{
    sumac_syslog_record record;
    for (sumac_text line; lines_pop_nonblank(&lines, &line);)
        if (syslog_parse_record(line, &record) && record.month)
            return record.month;
    return 0;
}

[[nodiscard]] static bool infer_syslog_schema(sumac_sample *sample, const sumac_input_options *options,
                                              sumac_input_schema *schema, sumac_arena *arena,
                                              sumac_error *err)
{
    (void)options, (void)err;
    line_add_columns(schema, syslog_column_names, SYSLOG_FIELD_COUNT, arena);
    const char month = (char)find_first_month(sample->lines);
    schema->format_state = arena_copy(arena, (sumac_text){&month, month != 0});
    return true;
}

[[nodiscard]] static void *create_syslog_scanner(const sumac_input_schema *schema,
                                                 const sumac_binding *binding, sumac_error *err)
{
    (void)err;
    syslog_scanner *scanner = ARENA_NEW(binding->arena, syslog_scanner);
    line_scanner_init(&scanner->line, parse_syslog_line, schema, binding);
    scanner->years = syslog_resolve_years(
        binding, 0, schema->format_state.len ? (uint8_t)schema->format_state.data[0] : 0);
    return scanner;
}

const sumac_input_format syslog_format = {.detect = detect_syslog,
                                          .infer_schema = infer_syslog_schema,
                                          .create_scanner = create_syslog_scanner,
                                          .scan = line_scan_window};
