/*
 * A worksheet stores only the cells that are in use, and its declared dimension is unreliable. So cells are
 * queued until the first rows have shown which columns the table spans, and each line is padded to those.
 */
#include "common/io/xlsx.h"

#include "common/base/memory.h"
#include "common/base/packing.h"
#include "common/io/xlsx/workbook.h"

constexpr size_t SHEET_MAX_COLUMNS = 16384;
constexpr uint64_t SHEET_MAX_ROWS = 1 << 24;
constexpr size_t WIDTH_SAMPLE_BYTES = MIB;
constexpr size_t CELL_MAX_BYTES = 4 * MIB;
constexpr size_t OUTPUT_BLOCK_BYTES = 64 * KIB;

typedef enum : uint8_t {
    STORED_NUMBER,
    STORED_SHARED_STRING,
    STORED_STRING,
    STORED_BOOLEAN,
    STORED_ERROR,
    STORED_ISO_DATE
} storage_kind;

struct sumac_xlsx_reader {
    sumac_package *package;
    sumac_workbook workbook;
    sumac_xml_part *sheet;
    bool is_parsed;

    /* The cell that is being parsed. Rows count from 1, and columns from 0. */
    uint64_t row, next_column, column;
    storage_kind storage;
    sumac_format_kind format_kind;
    bool is_in_value, is_in_phonetics, is_malformed;
    sumac_buffer value, formatted;

    sumac_buffer queue; /* for each cell: its row, its column, and its shared string's index plus 1 or 0 and
                           its text */
    size_t queue_offset;
    bool is_sampling;
    uint64_t first_column, end_column;
    uint32_t last_rows[SHEET_MAX_COLUMNS][XLSX_KIND_COUNT]; /* of the sampled cells of each kind */

    uint64_t line_count, field_count, output_bytes; /* `field_count` is that of the unfinished line */
    bool has_table_row;                             /* some line so far has several fields */
    sumac_buffer output;
    size_t output_offset;
};

static void start_cell(sumac_xlsx_reader *self, const char **attributes)
{
    const char *type = xml_get_attribute(attributes, "t");
    uint64_t column_number = 0, style = strtoull(xml_get_attribute(attributes, "s"), nullptr, 10);
    for (const char *letter = xml_get_attribute(attributes, "r");
         *letter >= 'A' && *letter <= 'Z' && column_number <= SHEET_MAX_COLUMNS; letter++)
        column_number = column_number * 26 + (uint64_t)(*letter - 'A' + 1);
    self->column = column_number ? column_number - 1 : self->next_column;
    self->is_malformed |=
        self->column < self->next_column || self->column >= SHEET_MAX_COLUMNS || self->row == 0;
    self->next_column = self->column + 1;
    self->storage = *type == '\0' || *type == 'n'  ? STORED_NUMBER
                    : strcmp(type, "s") == 0       ? STORED_SHARED_STRING
                    : *type == 's' || *type == 'i' ? STORED_STRING
                    : *type == 'b'                 ? STORED_BOOLEAN
                    : *type == 'e'                 ? STORED_ERROR
                                                   : STORED_ISO_DATE;
    const sumac_buffer *kinds = &self->workbook.style_kinds;
    self->format_kind = style < kinds->len ? (sumac_format_kind)kinds->data[style] : SHOWN_AS_NUMBER;
    self->value.len = 0;
}

static void on_start(void *context, const char *name, const char **attributes)
{
    sumac_xlsx_reader *self = context;
    self->is_in_value = (*name == 'v' || *name == 't') && name[1] == '\0' && !self->is_in_phonetics;
    if (*name == 'c' && name[1] == '\0') {
        start_cell(self, attributes);
    } else if (*name == 'r' && strcmp(name, "row") == 0) {
        uint64_t row = strtoull(xml_get_attribute(attributes, "r"), nullptr, 10);
        self->is_malformed |= (row && row <= self->row) || MAX(row, self->row) > SHEET_MAX_ROWS;
        self->row = row ? row : self->row + 1;
        self->next_column = 0;
    } else if (*name == 'r' && strcmp(name, "rPh") == 0) {
        self->is_in_phonetics = true;
    }
}

static sumac_text get_shared_string(const sumac_workbook *workbook, size_t index)
{
    const char *bytes = workbook->strings.data;
    return text_from_range(bytes + (index ? workbook->string_ends[index - 1] : 0),
                           bytes + workbook->string_ends[index]);
}

static sumac_text format_value(sumac_xlsx_reader *self)
{
    if (self->storage == STORED_BOOLEAN)
        return *self->value.data == '0' || *self->value.data == 'f' ? TEXT("false") : TEXT("true");
    if (self->storage == STORED_STRING)
        unescape_cell_text(&self->value, 0);
    if (self->storage != STORED_NUMBER)
        return buffer_get_text(&self->value);
    self->formatted.len = 0;
    format_cell_number(buffer_get_text(&self->value), self->format_kind, self->workbook.has_1904_epoch,
                       &self->formatted);
    return buffer_get_text(&self->formatted);
}

/* A number is classified by its formatted `text`, because one outside the range of dates stays a number. */
static sumac_xlsx_kind classify_value(storage_kind storage, sumac_text text)
{
    if (storage != STORED_NUMBER && storage != STORED_ISO_DATE)
        return storage == STORED_BOOLEAN ? XLSX_BOOLEAN : storage == STORED_ERROR ? XLSX_ERROR : XLSX_STRING;
    bool has_date = text.len >= strlen("2025-01-01") && text.data[4] == '-' && text.data[7] == '-';
    if (memchr(text.data, ':', text.len))
        return has_date ? XLSX_TIMESTAMP : XLSX_TIME;
    return has_date ? XLSX_DATE : XLSX_NUMBER;
}

static void queue_cell(sumac_xlsx_reader *self)
{
    *buffer_reserve(&self->value, 1) = '\0';
    bool is_shared = self->storage == STORED_SHARED_STRING;
    size_t string_index = is_shared ? strtoull(self->value.data, nullptr, 10) : 0;
    self->is_malformed |= is_shared && string_index >= self->workbook.string_count;
    if (self->is_malformed || (is_shared && get_shared_string(&self->workbook, string_index).len == 0))
        return;
    pack_varint(&self->queue, self->row);
    pack_varint(&self->queue, self->column);
    pack_varint(&self->queue, is_shared ? string_index + 1 : 0);
    sumac_text text = is_shared ? TEXT_NULL : format_value(self);
    if (!is_shared)
        pack_text(&self->queue, text);
    if (self->is_sampling) {
        self->first_column = MIN(self->first_column, self->column);
        self->end_column = MAX(self->end_column, self->column + 1);
        self->last_rows[self->column][classify_value(self->storage, text)] = (uint32_t)self->row;
    }
}

static void on_end(void *context, const char *name)
{
    sumac_xlsx_reader *self = context;
    self->is_in_value = false;
    if (*name == 'c' && name[1] == '\0' && self->value.len) {
        queue_cell(self);
        self->value.len = 0;
    } else if (self->is_in_phonetics && strcmp(name, "rPh") == 0) {
        self->is_in_phonetics = false;
    }
}

static void on_text(void *context, sumac_text text)
{
    sumac_xlsx_reader *self = context;
    if (self->is_in_value)
        buffer_append_text(&self->value, text);
}

/* Parses until the queue holds `min_bytes`, or the sheet ends. */
[[nodiscard]] static bool fill_queue(sumac_xlsx_reader *self, size_t min_bytes, sumac_error *err)
{
    self->queue.len = self->queue_offset = 0;
    while (self->queue.len < min_bytes && !self->is_parsed) {
        if (!xml_part_parse_block(self->sheet, &self->is_parsed, err))
            return false;
        if (self->is_malformed || self->value.len > CELL_MAX_BYTES)
            return xlsx_fail_damaged(err,
                                     "a cell is out of order, exceeds 4 MiB, or refers to a missing string");
    }
    return true;
}

sumac_xlsx_reader *xlsx_reader_open(sumac_source *source, const char *sheet_name, sumac_error *err)
{
    static const sumac_xml_handlers handlers = {on_start, on_end, on_text};
    sumac_xlsx_reader *self = MEM_NEW(sumac_xlsx_reader);
    self->is_sampling = true;
    self->first_column = SHEET_MAX_COLUMNS;
    bool ok = (self->package = package_open(source, err)) &&
              workbook_load(self->package, sheet_name, &self->workbook, err) &&
              (self->sheet = xml_part_open(self->package, self->workbook.sheet_path, &handlers, self, err)) &&
              fill_queue(self, WIDTH_SAMPLE_BYTES, err);
    self->is_sampling = false;
    if (!ok)
        xlsx_reader_close(&self);
    return self;
}

void xlsx_reader_close(sumac_xlsx_reader **reader)
{
    sumac_xlsx_reader *self = *reader;
    if (!self)
        return;
    xml_part_close(&self->sheet);
    package_close(&self->package);
    workbook_free(&self->workbook);
    buffer_free(&self->value);
    buffer_free(&self->formatted);
    buffer_free(&self->queue);
    buffer_free(&self->output);
    free(self);
    *reader = nullptr;
}

static void append_repeated_byte(sumac_buffer *out, char byte, size_t count)
{
    memset(buffer_reserve(out, count), byte, count);
    out->len += count;
}

static void pad_line(sumac_xlsx_reader *self, uint64_t field_count)
{
    if (field_count > self->field_count)
        append_repeated_byte(&self->output, ',', field_count - MAX(self->field_count, 1));
    self->field_count = MAX(self->field_count, field_count);
}

/* Ends lines until the output has `line_count` of them. An empty row is an empty line. */
static void end_lines(sumac_xlsx_reader *self, uint64_t line_count)
{
    if (line_count == self->line_count)
        return;
    self->has_table_row |= self->field_count > 1;
    bool is_title = !self->has_table_row && line_count > self->line_count + 1;
    if (self->field_count && !is_title)
        pad_line(self, self->end_column - self->first_column);
    append_repeated_byte(&self->output, '\n', line_count - self->line_count);
    self->line_count = line_count;
    self->field_count = 0;
}

static void append_field(sumac_buffer *out, sumac_text text)
{
    bool needs_quotes = *text.data == ' ';
    for (size_t i = 0; i < text.len; i++)
        needs_quotes |= text.data[i] == ',' || text.data[i] == '"' || (uint8_t)text.data[i] < ' ';
    if (!needs_quotes) {
        buffer_append_text(out, text);
        return;
    }
    buffer_append_byte(out, '"');
    for (size_t i = 0; i < text.len; i++)
        append_repeated_byte(out, text.data[i], text.data[i] == '"' ? 2 : 1);
    buffer_append_byte(out, '"');
}

static void write_queued_cells(sumac_xlsx_reader *self)
{
    sumac_cursor in = cursor_from_text(text_skip(buffer_get_text(&self->queue), self->queue_offset));
    while (cursor_get_remaining(&in) && self->output.len < OUTPUT_BLOCK_BYTES) {
        uint64_t row = unpack_varint(&in), column = unpack_varint(&in), string_number = unpack_varint(&in);
        end_lines(self, row - 1);
        /* A cell outside the table's columns makes its line too wide, which is a bad row. */
        uint64_t field_index =
            column >= self->first_column ? column - self->first_column : self->end_column + 1;
        pad_line(self, MAX(field_index, self->field_count) + 1);
        append_field(&self->output, string_number ? get_shared_string(&self->workbook, string_number - 1)
                                                  : unpack_text(&in));
    }
    self->queue_offset = self->queue.len - cursor_get_remaining(&in);
}

bool xlsx_reader_read(sumac_xlsx_reader *reader, sumac_output_window *out, sumac_error *err)
{
    if (reader->output_offset == reader->output.len) {
        reader->output.len = reader->output_offset = 0;
        if (reader->queue_offset == reader->queue.len && !fill_queue(reader, 1, err))
            return false;
        if (reader->queue.len)
            write_queued_cells(reader);
        else if (reader->field_count)
            end_lines(reader, reader->line_count + 1);
        if (!package_check_expansion(reader->package, reader->output_bytes += reader->output.len, err))
            return false;
    }
    size_t len = MIN(reader->output.len - reader->output_offset, (size_t)(out->end - out->next));
    if (len)
        out->next = mempcpy(out->next, reader->output.data + reader->output_offset, len);
    reader->output_offset += len;
    return true;
}

sumac_text xlsx_reader_get_note(const sumac_xlsx_reader *reader)
{
    return reader->workbook.note;
}

unsigned xlsx_reader_get_kinds(const sumac_xlsx_reader *reader, size_t column_index, uint64_t header_line)
{
    size_t column = reader->first_column + column_index;
    unsigned kinds = 0;
    for (unsigned kind = 0; column < reader->end_column && kind < XLSX_KIND_COUNT; kind++)
        kinds |= (unsigned)(reader->last_rows[column][kind] > header_line) << kind;
    return kinds;
}
