/* The syslog line parser, shared with the formats that may have a syslog prefix. */
#pragma once

#include "worker/scan/lines/line.h"

enum {
    SYSLOG_TIME,
    SYSLOG_HOST,
    SYSLOG_APP,
    SYSLOG_PID,
    SYSLOG_SEVERITY,
    SYSLOG_MESSAGE,
    SYSLOG_FIELD_COUNT
};

extern const char *const syslog_column_names[SYSLOG_FIELD_COUNT];

typedef struct {
    sumac_text fields[SYSLOG_FIELD_COUNT];
    int month, day; /* set if the timestamp has no year; its field then holds only the time of day */
} sumac_syslog_record;

/* The years of the timestamps that have none. */
typedef struct {
    sumac_text year, next_year; /* "2024-" and "2025-", or empty if the year is unknown */
    int first_month;            /* earlier months belong to `next_year` */
    bool allows_unknown_year;
} sumac_syslog_years;

[[nodiscard]] bool syslog_parse_record(sumac_text line, sumac_syslog_record *record);
/* Returns true for a line of journalctl's own, such as "-- Reboot --". */
bool syslog_is_journal_marker(sumac_text line);

/* `sample_year` and `sample_month` are those of the input's first line, or 0. --year overrides them. */
sumac_syslog_years syslog_resolve_years(const sumac_binding *binding, int sample_year, int sample_month);
/* Replaces a yearless time in `record` by a full timestamp. Sets `batch->error` if the year is unknown. */
[[nodiscard]] bool syslog_complete_time(const sumac_syslog_years *years, sumac_syslog_record *record,
                                        sumac_batch *batch);
