#include "coordinator/output/report.h"

#include "common/batch/escape.h"
#include "coordinator/output/terminal.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

constexpr int PROGRESS_DELAY_MS = 500;
constexpr int PROGRESS_PERIOD_MS = 200;
constexpr size_t BAR_WIDTH = 20;

#define ERASE_LINE "\r\033[K"

static struct {
    pthread_mutex_t lock;
    bool is_quiet, is_bar_visible;
    uint64_t last_draw_ms;
} reporter = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Erases the progress bar if it is visible, then writes and frees `text`. */
static void write_to_stderr(sumac_buffer *text, bool is_bar)
{
    pthread_mutex_lock(&reporter.lock);
    if (reporter.is_bar_visible)
        fputs(ERASE_LINE, stderr);
    if (text->len)
        fwrite(text->data, 1, text->len, stderr);
    reporter.is_bar_visible = is_bar;
    pthread_mutex_unlock(&reporter.lock);
    buffer_free(text);
}

static void append_line(sumac_buffer *out, const char *label, const char *style, const char *message)
{
    terminal_append_styled(out, terminal_has_colour(STDERR_FILENO) ? style : nullptr,
                           text_from_string(label));
    buffer_append_byte(out, ' ');
    escape_controls(out, text_from_string(message));
    buffer_append_byte(out, '\n');
}

void report_set_quiet(bool is_quiet)
{
    reporter.is_quiet = is_quiet;
}

static void print_diagnostic(const char *label, const char *style, const char *format, va_list args)
{
    if (reporter.is_quiet)
        return;
    char message[2048];
    vsnprintf(message, sizeof message, format, args);
    sumac_buffer out = {};
    append_line(&out, label, style, message);
    write_to_stderr(&out, false);
}

void report_note(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_diagnostic("sumac: note:", STYLE_BOLD, format, args);
    va_end(args);
}

void report_warning(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_diagnostic("sumac: warning:", STYLE_BOLD STYLE_YELLOW, format, args);
    va_end(args);
}

static void append_excerpt(sumac_buffer *out, const char *excerpt)
{
    while (*excerpt) {
        size_t len = strcspn(excerpt, "\n");
        buffer_append_text(out, TEXT("  "));
        escape_controls(out, (sumac_text){excerpt, len});
        buffer_append_byte(out, '\n');
        excerpt += len + (excerpt[len] == '\n');
    }
}

void report_error(const sumac_error *err)
{
    sumac_buffer out = {};
    append_line(&out, "sumac:", STYLE_BOLD STYLE_RED, err->message);
    append_excerpt(&out, err->excerpt);
    if (*err->hint)
        append_line(&out, "hint:", STYLE_BOLD, err->hint);
    write_to_stderr(&out, false);
}

static void append_size(sumac_buffer *out, double bytes)
{
    static const char *const units[] = {"kB", "MB", "GB", "TB", "PB"};
    size_t unit_index = 0;
    for (bytes /= 1000; bytes >= 999.5 && unit_index + 1 < countof(units); unit_index++)
        bytes /= 1000;
    buffer_printf(out, "%.*f %s", bytes < 9.95, bytes, units[unit_index]);
}

void report_format_progress(sumac_progress progress, sumac_buffer *out)
{
    double bytes_per_second = (double)progress.bytes_done * 1000 / (double)MAX(progress.elapsed_ms, 1);
    if (progress.bytes_total) {
        double fraction_done = MIN((double)progress.bytes_done / (double)progress.bytes_total, 1);
        size_t filled_width = (size_t)(fraction_done * BAR_WIDTH);
        terminal_append_repeated(out, TEXT("█"), filled_width);
        terminal_append_repeated(out, TEXT("░"), BAR_WIDTH - filled_width);
        buffer_printf(out, " %3d%%  ", (int)(fraction_done * 100));
    }
    append_size(out, (double)progress.bytes_done);
    buffer_append_text(out, TEXT("  "));
    append_size(out, bytes_per_second);
    buffer_append_text(out, TEXT("/s  "));
    if (progress.bytes_done && progress.bytes_done < progress.bytes_total) {
        uint64_t remaining_seconds =
            (uint64_t)((double)(progress.bytes_total - progress.bytes_done) / bytes_per_second + 0.999);
        buffer_printf(out, "%" PRIu64 ":%02" PRIu64 " left  ", remaining_seconds / 60,
                      remaining_seconds % 60);
    }
    buffer_printf(out, "%zu worker%s", progress.worker_count, progress.worker_count == 1 ? "" : "s");
}

static bool should_redraw(uint64_t elapsed_ms)
{
    pthread_mutex_lock(&reporter.lock);
    /* `elapsed_ms` restarts at each query stage; the unsigned difference then wraps and allows a redraw. */
    bool should_redraw =
        elapsed_ms >= PROGRESS_DELAY_MS && elapsed_ms - reporter.last_draw_ms >= PROGRESS_PERIOD_MS;
    if (should_redraw)
        reporter.last_draw_ms = elapsed_ms;
    pthread_mutex_unlock(&reporter.lock);
    return should_redraw;
}

/* A background job must not draw the progress bar over the shell prompt. */
static bool is_in_background(void)
{
    pid_t foreground_group = tcgetpgrp(STDERR_FILENO);
    return foreground_group > 0 && foreground_group != getpgrp();
}

void report_progress(sumac_progress progress)
{
    if (reporter.is_quiet || !should_redraw(progress.elapsed_ms) ||
        !terminal_supports_escapes(STDERR_FILENO) || is_in_background())
        return;
    sumac_buffer line = {};
    size_t width;
    report_format_progress(progress, &line);
    line.len =
        terminal_truncate_text(buffer_get_text(&line), terminal_get_width(STDERR_FILENO) - 1, &width).len;
    write_to_stderr(&line, true);
}

void report_clear_progress(void)
{
    write_to_stderr(&(sumac_buffer){}, false);
}
