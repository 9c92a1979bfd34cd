/* Regular expression functions, implemented with PCRE2. */
#include "common/base/memory.h"
#include "common/base/utf8.h"
#include "common/expr/bind.h"
#include "common/expr/kernel.h"
#include "common/expr/padded_text.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

constexpr int MAX_GROUPS = 10; /* \0 to \9 */
constexpr size_t MATCH_LIMIT = 50 * 1000 * 1000;
constexpr size_t INITIAL_JIT_STACK_BYTES = 32 * KIB;
constexpr size_t MAX_JIT_STACK_BYTES = 64 * MIB;

typedef struct {
    pcre2_code *code; /* NULL if the pattern is not constant */
    bool is_jit_compiled;
    uint32_t flags;
    bool is_global;
} compiled_regex;

typedef struct sumac_regex_matcher {
    pcre2_match_data *match_data;
    const size_t *offsets; /* the output vector of `match_data` */
    pcre2_match_context *context;
    pcre2_jit_stack *stack;
    /* The most recent non-constant pattern and its compiled form. */
    sumac_buffer pattern;
    compiled_regex compiled;
} sumac_regex_matcher;

static sumac_regex_matcher *regex_matcher_new(void)
{
    sumac_regex_matcher *matcher = MEM_NEW(sumac_regex_matcher);
    matcher->match_data = pcre2_match_data_create(MAX_GROUPS, nullptr);
    matcher->context = pcre2_match_context_create(nullptr);
    if (!matcher->match_data || !matcher->context)
        fatal_exit_out_of_memory();
    matcher->offsets = pcre2_get_ovector_pointer(matcher->match_data);
    matcher->stack = pcre2_jit_stack_create(INITIAL_JIT_STACK_BYTES, MAX_JIT_STACK_BYTES, nullptr);
    pcre2_jit_stack_assign(matcher->context, nullptr, matcher->stack);
    pcre2_set_match_limit(matcher->context, MATCH_LIMIT);
    return matcher;
}

void regex_matcher_destroy(sumac_regex_matcher *matcher)
{
    if (!matcher)
        return;
    pcre2_match_data_free(matcher->match_data);
    pcre2_match_context_free(matcher->context);
    pcre2_jit_stack_free(matcher->stack);
    pcre2_code_free(matcher->compiled.code);
    buffer_free(&matcher->pattern);
    free(matcher);
}

[[nodiscard]] static bool compile_regex(sumac_text pattern, compiled_regex *regex, sumac_error *err)
{
    uint32_t flags = regex->flags | PCRE2_UTF;
    if (!(flags & PCRE2_LITERAL))
        flags |= PCRE2_DOLLAR_ENDONLY | PCRE2_NEVER_BACKSLASH_C;
    int error_code;
    size_t error_offset, jit_bytes = 0;
    regex->code =
        pcre2_compile((PCRE2_SPTR)pattern.data, pattern.len, flags, &error_code, &error_offset, nullptr);
    if (regex->code) {
        pcre2_jit_compile(regex->code, PCRE2_JIT_COMPLETE);
        pcre2_pattern_info(regex->code, PCRE2_INFO_JITSIZE, &jit_bytes);
        regex->is_jit_compiled = jit_bytes > 0;
        return true;
    }
    if (error_code == PCRE2_ERROR_HEAP_FAILED)
        fatal_exit_out_of_memory();
    PCRE2_UCHAR reason[128];
    pcre2_get_error_message(error_code, reason, sizeof reason);
    return sumac_fail(err, SUMAC_EUSAGE, "Escape a special character with a backslash to match it literally.",
                      "\"%.*s\" is not a regular expression: %s, at byte %zu", TEXT_ARG(pattern), reason,
                      error_offset);
}

static void free_compiled_code(void *code)
{
    pcre2_code_free(code);
}

[[nodiscard]] static bool parse_options(sumac_text options, compiled_regex *regex, sumac_error *err)
{
    for (size_t i = 0; i < options.len; i++) {
        char option = options.data[i];
        if (option == 'i' || option == 'c')
            regex->flags = (regex->flags & ~PCRE2_CASELESS) | (option == 'i' ? PCRE2_CASELESS : 0);
        else if (option == 's' || option == 'm' || option == 'n' || option == 'p')
            regex->flags = (regex->flags & ~PCRE2_DOTALL) | (option == 's' ? PCRE2_DOTALL : 0);
        else if (option == 'l')
            regex->flags |= PCRE2_LITERAL;
        else if (option == 'g')
            regex->is_global = true;
        else
            return sumac_fail(
                err, SUMAC_EUSAGE,
                "The options are i (ignore case), s (. matches a line break), l (literal) and g "
                "(replace all).",
                "\"%.*s\" are not options of a regular expression", TEXT_ARG(options));
    }
    if (regex->flags & PCRE2_LITERAL)
        regex->flags &= ~PCRE2_DOTALL;
    return true;
}

/* Parses the options, which are the last argument in the signature, and compiles a constant pattern. */
[[nodiscard]] static bool prepare_regex(sumac_expr_pool *exprs, sumac_expr_node *node, sumac_error *err)
{
    compiled_regex *regex = ARENA_NEW(expr_pool_get_arena(exprs), compiled_regex);
    node->prepared = regex;
    if (node->function->variant)
        regex->flags = PCRE2_ANCHORED | PCRE2_ENDANCHORED;
    bool has_options = node->arg_count == strlen(node->function->signature) - strlen("?");
    if (has_options &&
        !parse_options(expr_pool_get_node(exprs, node->args[node->arg_count - 1])->text, regex, err))
        return false;
    const sumac_expr_node *pattern = expr_pool_get_node(exprs, node->args[1]);
    if (!pattern->is_constant)
        return true;
    if (!compile_regex(pattern->text, regex, err))
        return false;
    expr_pool_register_cleanup(exprs, regex->code, free_compiled_code);
    return true;
}

static const compiled_regex *compile_row_pattern(const sumac_call *call, size_t i, uint32_t flags)
{
    sumac_regex_matcher *matcher = call->workspace->matcher;
    sumac_text pattern = call_get_text(call, 1, i);
    compiled_regex *cached = &matcher->compiled;
    if (cached->code && cached->flags == flags && text_equal(pattern, buffer_get_text(&matcher->pattern)))
        return cached;
    sumac_error ignored;
    pcre2_code_free(cached->code);
    cached->flags = flags;
    matcher->pattern.len = 0;
    buffer_append_text(&matcher->pattern, pattern);
    if (!compile_regex(pattern, cached, &ignored))
        call_reject_row(call, i, pattern, "is not a regular expression", nullptr);
    return cached;
}

typedef enum : uint8_t { MATCH_NONE, MATCH_FOUND, MATCH_FAILED } match_outcome;

typedef struct {
    match_outcome outcome;
    const size_t *offsets; /* start and end of each capture group */
    size_t group_count;
} match_result;

/*
 * Returns the text of row `i`, with each invalid UTF-8 byte replaced by a control character, so that offsets
 * are valid in both strings. PCRE2_MATCH_INVALID_UTF is unsuitable: with it, \S, \D and \W match only ASCII
 * in PCRE2 10.42.
 */
static inline sumac_text get_subject(const sumac_call *call, size_t i)
{
    sumac_text text = call_get_text(call, 0, i);
    if (LIKELY(padded_text_is_ascii(text)) || utf8_is_valid(text))
        return text;
    char *copy = (char *)arena_copy(call->arena, text).data;
    for (size_t offset = 0, len; offset < text.len; offset += len)
        if (utf8_decode(text_skip(text, offset), &len) < 0)
            copy[offset] = '\x1a';
    return (sumac_text){copy, text.len};
}

ALWAYS_INLINE match_result find_match(const sumac_call *call, size_t i, sumac_text subject, size_t start)
{
    const compiled_regex *regex = call->node->prepared;
    if (UNLIKELY(!call->workspace->matcher))
        call->workspace->matcher = regex_matcher_new();
    sumac_regex_matcher *matcher = call->workspace->matcher;
    if (!regex->code)
        regex = compile_row_pattern(call, i, regex->flags);
    if (UNLIKELY(!regex->code || call_has_limit_error(call, i)))
        return (match_result){.outcome = MATCH_FAILED};

    int group_count = (regex->is_jit_compiled ? pcre2_jit_match : pcre2_match)(
        regex->code, (PCRE2_SPTR)subject.data, subject.len, start, PCRE2_NO_UTF_CHECK, matcher->match_data,
        matcher->context);
    if (group_count >= 0)
        return (match_result){MATCH_FOUND, matcher->offsets, group_count ? (size_t)group_count : MAX_GROUPS};
    if (group_count == PCRE2_ERROR_NOMATCH)
        return (match_result){.outcome = MATCH_NONE};
    call_fail_limit(call, i, call_get_text(call, 0, i), "exceeds the match limit of the regular expression",
                    "Simplify the pattern: nested quantifiers, as in (a+)+, can take exponential time.");
    return (match_result){.outcome = MATCH_FAILED};
}

/* Returns the text captured by `group`, or an empty string if the group did not participate in the match. */
static inline sumac_text get_group_text(sumac_text text, match_result match, size_t group)
{
    if (group >= match.group_count || match.offsets[2 * group] > match.offsets[2 * group + 1] ||
        match.offsets[2 * group] == PCRE2_UNSET)
        return (sumac_text){text.data, 0};
    return text_from_range(text.data + match.offsets[2 * group], text.data + match.offsets[2 * group + 1]);
}

static inline int64_t compute_regexp_matches(const sumac_call *call, size_t i)
{
    match_outcome outcome = find_match(call, i, get_subject(call, i), 0).outcome;
    return outcome == MATCH_FAILED ? WORD_NULL : outcome == MATCH_FOUND;
}

static inline sumac_text compute_regexp_extract(const sumac_call *call, size_t i)
{
    match_result match = find_match(call, i, get_subject(call, i), 0);
    size_t group = call->node->arg_count > 2 ? (size_t)call_get_integer(call, 2, i) : 0;
    return match.outcome == MATCH_FAILED ? TEXT_NULL
                                         : get_group_text(call_get_text(call, 0, i), match, group);
}

/* Appends the replacement string, expanding \0 to \9 to capture groups and \\ to a backslash. */
static bool append_replacement(const sumac_call *call, size_t i, match_result match)
{
    sumac_text rest = call_get_text(call, 2, i);
    sumac_buffer *out = &call->workspace->text;
    while (rest.len) {
        bool is_escape =
            rest.len > 1 && rest.data[0] == '\\' && (is_digit(rest.data[1]) || rest.data[1] == '\\');
        sumac_text fragment = {rest.data, 1};
        if (is_escape && rest.data[1] != '\\')
            fragment = get_group_text(call_get_text(call, 0, i), match, (size_t)(rest.data[1] - '0'));
        if (!call_check_text_limit(call, i, out->len + fragment.len))
            return false;
        buffer_append_padded(out, fragment);
        rest = text_skip(rest, 1U + is_escape);
    }
    return true;
}

/* As in DuckDB, an empty match directly after another match is ignored. */
static inline sumac_text compute_regexp_replace(const sumac_call *call, size_t i)
{
    const compiled_regex *regex = call->node->prepared;
    sumac_text text = call_get_text(call, 0, i), subject = get_subject(call, i);
    sumac_buffer *out = &call->workspace->text;
    size_t copied_len = 0, start = 0, replacement_count = 0;
    match_result match;
    while ((match = find_match(call, i, subject, start)).outcome == MATCH_FOUND) {
        size_t match_start = MAX(match.offsets[0], copied_len),
               match_end = MAX(match.offsets[1], match_start);
        if (match_end > copied_len || replacement_count == 0) {
            buffer_append_padded(out, text_from_range(text.data + copied_len, text.data + match_start));
            if (!append_replacement(call, i, match))
                return TEXT_NULL;
            copied_len = match_end;
            replacement_count++;
        }
        if (!regex->is_global || match_end == text.len)
            break;
        start = match_end > match_start ? match_end
                                        : match_end + utf8_get_first_char_len(text_skip(subject, match_end));
    }
    if (match.outcome == MATCH_FAILED) {
        out->len = 0;
        return TEXT_NULL;
    }
    if (replacement_count == 0)
        return text;
    buffer_append_padded(out, text_skip(text, copied_len));
    return call_finish_text(call);
}

WORD_KERNEL(eval_regexp_matches, compute_regexp_matches)
TEXT_KERNEL(eval_regexp_extract, compute_regexp_extract)
TEXT_KERNEL(eval_regexp_replace, compute_regexp_replace)

[[nodiscard]] static bool prepare_extract(sumac_expr_pool *exprs, sumac_expr_node *node, sumac_error *err)
{
    sumac_number group = node->arg_count > 2 ? expr_pool_get_node(exprs, node->args[2])->word : WORD_NULL;
    int64_t index;
    if (group != WORD_NULL && !(number_to_int64(group, &index) && index >= 0 && index < MAX_GROUPS))
        return sumac_fail(err, SUMAC_EUSAGE, nullptr, "the group of regexp_extract must be from 0 to %d",
                          MAX_GROUPS - 1);
    return prepare_regex(exprs, node, err);
}

/* `variant` is true if the pattern must match the entire string. */
const sumac_function regex_functions[] = {
    {{"regexp_matches", "regexp_like"}, "tt?T", TYPE_BOOL, eval_regexp_matches, .prepare = prepare_regex},
    {{"regexp_full_match", "~"},
     "tt?T",
     TYPE_BOOL,
     eval_regexp_matches,
     .variant = true,
     .prepare = prepare_regex},
    {{"regexp_extract"}, "tt?NT", TYPE_TEXT, eval_regexp_extract, .prepare = prepare_extract},
    {{"regexp_replace"}, "ttt?T", TYPE_TEXT, eval_regexp_replace, .prepare = prepare_regex},
    {.signature = nullptr},
};
