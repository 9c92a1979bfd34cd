#include "common/io/json_document.h"

#include "common/base/memory.h"
#include "common/io/json_comment.h"
#include "common/io/lines.h"

constexpr size_t BLOCK_BYTES = 64;
constexpr size_t DETECTION_LINES = 64;

/* The position within an object, array or string. */
typedef struct {
    uint64_t depth, line_count;
    bool is_in_string, is_escaped;
    sumac_comment_state comment;
} value_state;

typedef enum : uint8_t { VALUE_INCOMPLETE, VALUE_COMPLETE, VALUE_UNCLOSED_STRING } value_status;

typedef enum : uint8_t {
    EXPECT_DOCUMENT, /* at the top level, or in a top-level array */
    EXPECT_KEY,      /* in an object on the records path */
    IN_KEY,
    EXPECT_MEMBER_VALUE,
    EXPECT_RECORD, /* in the array at the records path */
    IN_VALUE,      /* in an object, array or string that is copied or skipped */
    IN_SCALAR,
} document_state;

typedef struct {
    sumac_decoder decoder;
    sumac_text path;
    uint64_t skip_line_count;
    document_state state, state_after_value;
    value_state value;
    bool is_copying, is_in_top_array, has_records;
    size_t object_depth; /* the number of open objects on the records path */
    sumac_text key_rest; /* the part of the expected key that the current key has not matched yet */
    bool is_key_match;
    uint64_t output_line_count, pending_line_count;
} document_decoder;

static bool is_whitespace(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

typedef char bytes16 __attribute__((vector_size(16)));

/* Returns one bit for each byte of the comparison result `matches`. */
ALWAYS_INLINE uint64_t compress_matches(bytes16 matches)
{
#ifdef __SSE2__
    return (uint64_t)__builtin_ia32_pmovmskb128(matches);
#else
    const uint64_t low_bits = UINT64_C(0x0101010101010101), gather = UINT64_C(0x0102040810204080);
    return (load_u64(&matches) & low_bits) * gather >> 56 |
           (load_u64((const char *)&matches + 8) & low_bits) * gather >> 56 << 8;
#endif
}

/*
 * Copies BLOCK_BYTES from `source` to `dest` with spaces for line feeds, and returns how many belong to the
 * value. Returns 0 if the block needs the bytewise path.
 */
ALWAYS_INLINE size_t copy_block(value_state *value, const char *source, char *dest)
{
    uint64_t quotes = 0, brackets = 0, line_feeds = 0, backslashes = 0, slashes = 0;
    for (size_t offset = 0; offset < BLOCK_BYTES; offset += sizeof(bytes16)) {
        bytes16 bytes;
        memcpy(&bytes, source + offset, sizeof bytes);
        bytes16 folded = bytes | 0x20, is_line_feed = (bytes16)(bytes == '\n');
        quotes |= compress_matches((bytes16)(bytes == '"')) << offset;
        backslashes |= compress_matches((bytes16)(bytes == '\\')) << offset;
        slashes |= compress_matches((bytes16)(bytes == '/')) << offset;
        brackets |= compress_matches((bytes16)((folded == '{') | (folded == '}'))) << offset;
        line_feeds |= compress_matches(is_line_feed) << offset;
        bytes ^= is_line_feed & ('\n' ^ ' ');
        memcpy(dest + offset, &bytes, sizeof bytes);
    }
    uint64_t escaped = value->is_escaped;
    bool ends_with_escape = false;
    for (; (backslashes &= ~escaped); backslashes &= backslashes - 1) {
        escaped |= (backslashes & -backslashes) << 1;
        ends_with_escape = __builtin_ctzll(backslashes) == BLOCK_BYTES - 1;
    }
    uint64_t in_string = quotes & ~escaped;
    for (unsigned shift = 1; shift < BLOCK_BYTES; shift *= 2)
        in_string ^= in_string << shift;
    in_string ^= -(uint64_t)value->is_in_string;
    if (line_feeds & in_string || (escaped | slashes) & ~in_string)
        return 0;

    size_t len = BLOCK_BYTES;
    for (brackets &= ~in_string; brackets && value->depth; brackets &= brackets - 1) {
        size_t offset = (size_t)__builtin_ctzll(brackets);
        value->depth += source[offset] & 2 ? 1 : UINT64_MAX; /* bit 1 is set in [ and {, but not in ] and } */
        len = value->depth ? BLOCK_BYTES : offset + 1;
    }
    for (line_feeds <<= BLOCK_BYTES - len; line_feeds; line_feeds &= line_feeds - 1)
        value->line_count++;
    value->is_in_string = value->depth && in_string >> 63;
    value->is_escaped = value->depth && ends_with_escape;
    return len;
}

static value_status advance_one_byte(value_state *value, char byte)
{
    if (value->is_in_string) {
        if (byte == '\n')
            return VALUE_UNCLOSED_STRING;
        value->is_in_string = value->is_escaped || byte != '"';
        value->is_escaped = !value->is_escaped && byte == '\\';
    } else {
        value->is_in_string = byte == '"';
        value->depth += byte == '{' || byte == '[';
        value->depth -= byte == '}' || byte == ']';
        value->line_count += byte == '\n';
    }
    return value->depth || value->is_in_string ? VALUE_INCOMPLETE : VALUE_COMPLETE;
}

/* Consumes an object, array or string from `in`. Copies it to `out` as one line, unless `out` is NULL. */
static value_status consume_value(value_state *value, sumac_text *in, sumac_output_window *out)
{
    char discarded[BLOCK_BYTES];
    value_state state = *value;
    value_status status = VALUE_INCOMPLETE;
    size_t offset = 0, end = out ? MIN(in->len, (size_t)(out->end - out->next)) : in->len;
    for (size_t next_block = 0, len; offset < end && status == VALUE_INCOMPLETE; offset += len) {
        char *dest = out ? out->next + offset : discarded;
        if (state.depth && !state.comment && offset >= next_block && end - offset >= BLOCK_BYTES) {
            if ((len = copy_block(&state, in->data + offset, dest))) {
                status = state.depth ? VALUE_INCOMPLETE : VALUE_COMPLETE;
                continue;
            }
            next_block = offset + BLOCK_BYTES;
        }
        char byte = in->data[offset];
        if (UNLIKELY(state.comment || (byte == '/' && !state.is_in_string))) {
            *dest = json_comment_advance(&state.comment, byte) ? ' ' : '/';
            state.line_count += byte == '\n';
        } else {
            *dest = byte == '\n' ? ' ' : byte;
            status = advance_one_byte(&state, byte);
        }
        len = 1;
    }
    text_advance(in, offset);
    if (out)
        out->next += offset;
    *value = state;
    return status;
}

static bool fail_syntax(const document_decoder *self, const char *cause, sumac_error *err)
{
    return sumac_fail(err, SUMAC_EDATA, nullptr, "malformed JSON on line %ju: %s",
                      (uintmax_t)self->value.line_count + 1, cause);
}

static bool fail_missing_records(const document_decoder *self, sumac_error *err)
{
    return sumac_fail(err, SUMAC_EDATA, "--records takes the path of an array, such as data.items.",
                      "the JSON value that reaches line %ju has no array \"%.*s\"",
                      (uintmax_t)self->value.line_count + 1, TEXT_ARG(self->path));
}

/* Returns the component of the records path that belongs to the innermost open object. */
static sumac_text get_expected_key(const document_decoder *self, bool *is_last)
{
    const char *start = self->path.data, *end = start + self->path.len, *dot;
    for (size_t depth = 1; (dot = memchr(start, '.', (size_t)(end - start))) && depth < self->object_depth;
         depth++)
        start = dot + 1;
    *is_last = !dot;
    return text_from_range(start, dot ? dot : end);
}

/* Starts the value whose first byte, which is not consumed yet, is `byte`. */
[[nodiscard]] static bool begin_value(document_decoder *self, char byte, bool is_record, sumac_error *err)
{
    if (byte == '}' || byte == ']' || byte == ',')
        return fail_syntax(self, "expected a value", err);
    self->state_after_value = is_record ? self->state : EXPECT_KEY;
    self->state = byte == '{' || byte == '[' || byte == '"' ? IN_VALUE : IN_SCALAR;
    self->is_copying = is_record;
    if (is_record && self->value.line_count > self->output_line_count)
        self->pending_line_count = self->value.line_count - self->output_line_count;
    return true;
}

static void end_value(document_decoder *self)
{
    self->state = self->state_after_value;
    self->pending_line_count = self->is_copying;
}

[[nodiscard]] static bool parse_document_start(document_decoder *self, sumac_text *in, sumac_error *err)
{
    char byte = in->data[0];
    if (byte == (self->is_in_top_array ? ']' : '[')) {
        self->is_in_top_array = !self->is_in_top_array;
    } else if (byte == '{' && self->path.len) {
        self->state = EXPECT_KEY;
        self->object_depth = 1;
        self->has_records = false;
    } else if (byte != ',' && byte != '\0' && !memchr(BYTE_ORDER_MARK.data, byte, BYTE_ORDER_MARK.len)) {
        return self->path.len ? fail_missing_records(self, err) : begin_value(self, byte, true, err);
    }
    text_advance(in, 1);
    return true;
}

[[nodiscard]] static bool parse_key_start(document_decoder *self, char byte, sumac_error *err)
{
    if (byte == '"') {
        bool is_last;
        self->state = IN_KEY;
        self->key_rest = get_expected_key(self, &is_last);
        self->is_key_match = self->value.is_in_string = true;
    } else if (byte == '}' && --self->object_depth == 0) {
        self->state = EXPECT_DOCUMENT;
        return self->has_records || fail_missing_records(self, err);
    }
    return byte == '"' || byte == '}' || byte == ',' || fail_syntax(self, "expected a key", err);
}

[[nodiscard]] static bool parse_key_byte(document_decoder *self, char byte, sumac_error *err)
{
    value_status status = advance_one_byte(&self->value, byte);
    if (status == VALUE_COMPLETE) {
        self->state = EXPECT_MEMBER_VALUE;
        self->is_key_match &= !self->key_rest.len;
    } else if (self->key_rest.len && self->key_rest.data[0] == byte) {
        text_advance(&self->key_rest, 1);
    } else {
        self->is_key_match = false;
    }
    return status != VALUE_UNCLOSED_STRING || fail_syntax(self, "a string is not closed", err);
}

[[nodiscard]] static bool parse_member_value(document_decoder *self, sumac_text *in, sumac_error *err)
{
    char byte = in->data[0];
    bool is_last;
    get_expected_key(self, &is_last);
    if (self->is_key_match && byte == (is_last ? '[' : '{')) {
        self->state = is_last ? EXPECT_RECORD : EXPECT_KEY;
        self->object_depth += !is_last;
        self->has_records |= is_last;
    } else if (byte != ':') {
        self->has_records |= self->is_key_match && byte == 'n'; /* null counts as an empty array */
        return begin_value(self, byte, false, err);
    }
    text_advance(in, 1);
    return true;
}

static void consume_scalar_byte(document_decoder *self, sumac_text *in, sumac_output_window *out)
{
    char byte = in->data[0];
    if (is_whitespace(byte) || byte == ',' || byte == '}' || byte == ']' || byte == '/') {
        end_value(self);
        return;
    }
    if (self->is_copying)
        *out->next++ = byte;
    text_advance(in, 1);
}

/* Consumes input or changes the state. Neither `in` nor `out` is empty. */
[[nodiscard]] static bool advance_document(document_decoder *self, sumac_text *in, sumac_output_window *out,
                                           sumac_error *err)
{
    char byte = in->data[0];
    bool is_between_tokens = self->state != IN_KEY && self->state != IN_VALUE && self->state != IN_SCALAR;
    bool is_skipped = self->value.line_count < self->skip_line_count;
    if (is_between_tokens &&
        (is_whitespace(byte) || is_skipped || self->value.comment || byte == '/' || byte == '`')) {
        bool is_comment = !is_skipped && (self->value.comment || !is_whitespace(byte));
        if (is_comment && !json_comment_advance(&self->value.comment, byte))
            return fail_syntax(self, "expected a value", err);
        self->value.line_count += byte == '\n';
        text_advance(in, 1);
        return true;
    }
    switch (self->state) {
    case EXPECT_DOCUMENT:
        return parse_document_start(self, in, err);
    case EXPECT_KEY:
        text_advance(in, 1);
        return parse_key_start(self, byte, err);
    case IN_KEY:
        text_advance(in, 1);
        return parse_key_byte(self, byte, err);
    case EXPECT_MEMBER_VALUE:
        return parse_member_value(self, in, err);
    case EXPECT_RECORD:
        if (byte != ',' && byte != ']')
            return begin_value(self, byte, true, err);
        self->state = byte == ']' ? EXPECT_KEY : EXPECT_RECORD;
        text_advance(in, 1);
        return true;
    case IN_SCALAR:
        consume_scalar_byte(self, in, out);
        return true;
    case IN_VALUE:
        break;
    }
    value_status status = consume_value(&self->value, in, self->is_copying ? out : nullptr);
    if (status == VALUE_COMPLETE)
        end_value(self);
    return status != VALUE_UNCLOSED_STRING || fail_syntax(self, "a string is not closed", err);
}

[[nodiscard]] static bool decode_document(sumac_decoder *decoder, sumac_text *in, sumac_output_window *out,
                                          sumac_error *err)
{
    document_decoder *self = (document_decoder *)decoder;
    while (out->next < out->end && (in->len || self->pending_line_count)) {
        if (self->pending_line_count) {
            *out->next++ = '\n';
            self->pending_line_count--;
            self->output_line_count++;
        } else if (!advance_document(self, in, out, err)) {
            return false;
        }
    }
    decoder->is_mid_frame = self->is_in_top_array || self->object_depth || self->state == IN_VALUE ||
                            self->value.comment >= COMMENT_BLOCK;
    return true;
}

static void close_document(sumac_decoder *decoder)
{
    free(decoder);
}

sumac_decoder *decoder_new_json_document(sumac_text records_path, uint64_t skip_line_count)
{
    document_decoder *self = MEM_NEW(document_decoder);
    self->decoder = (sumac_decoder){.decode = decode_document, .close = close_document, .name = "JSON"};
    self->path = records_path;
    self->skip_line_count = skip_line_count;
    return &self->decoder;
}

bool json_document_attach(sumac_stream *stream, const sumac_input_schema *schema,
                          const sumac_input_options *options, sumac_text unread, sumac_error *err)
{
    return !schema->is_json_document ||
           stream_push_decoder(stream, decoder_new_json_document(schema->format_state, options->skip_lines),
                               unread, err);
}

/* Skips whitespace and comments, then consumes `token` and returns true if `*text` starts with it. */
static bool accept_token(sumac_text *text, sumac_text token)
{
    *text = json_skip_comments(*text);
    bool is_match = text_starts_with(*text, token);
    text_advance(text, is_match ? token.len : 0);
    return is_match;
}

static bool is_object_start(sumac_text text)
{
    return accept_token(&text, TEXT("{")) &&
           (accept_token(&text, TEXT("\"")) || accept_token(&text, TEXT("}")));
}

/* Returns true if at least half of the first lines are each one object, as in damaged JSON Lines. */
static bool has_object_lines(sumac_text text)
{
    size_t line_count = 0, object_count = 0;
    for (text = lines_get_complete_prefix(text, '\n'); text.len && line_count < DETECTION_LINES;
         line_count++) {
        const char *next = line_find_next(text.data, '\n');
        sumac_text line = line_from_range(text.data, next);
        object_count += line.len > 1 && line.data[0] == '{' && line.data[line.len - 1] == '}';
        text = text_from_range(next, text.data + text.len);
    }
    return 2 * object_count >= line_count;
}

bool json_document_detect(sumac_text text)
{
    if (accept_token(&text, TEXT("["))) {
        if (!accept_token(&text, TEXT("]")))
            return is_object_start(text);
        return accept_token(&text, TEXT("[")) || !text.len;
    }
    if (!is_object_start(text))
        return false;
    sumac_text rest = json_skip_comments(text);
    if (memmem(text.data, text.len - rest.len, "/*", 2)) /* it may span lines */
        return true;
    text = rest;
    value_state first = {};
    value_status status = consume_value(&first, &rest, nullptr);
    if (status == VALUE_COMPLETE && !first.line_count) {
        rest = text_trim(rest);
        bool has_cr_line_ends = text_starts_with(rest, TEXT("\r")) && !memchr(rest.data, '\n', rest.len);
        return has_cr_line_ends || (rest.len && (rest.data[0] == '{' || rest.data[0] == ','));
    }
    return first.line_count && !has_object_lines(text);
}

bool json_document_starts_with_array(sumac_text text, sumac_text key)
{
    return accept_token(&text, TEXT("{")) && accept_token(&text, TEXT("\"")) && accept_token(&text, key) &&
           accept_token(&text, TEXT("\"")) && accept_token(&text, TEXT(":")) &&
           accept_token(&text, TEXT("["));
}
