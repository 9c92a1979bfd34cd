#include "worker/scan/parquet/dictionary_filter.h"

#include "common/base/memory.h"
#include "common/batch/batch.h"
#include "common/expr/evaluator.h"
#include "common/expr/function.h"

constexpr size_t MAX_CONJUNCTS = 8;
constexpr size_t MAX_CODE_COUNT = 1 << 16;
[[maybe_unused]] constexpr size_t SMALL_CODE_COUNT = 256;
constexpr size_t MAX_EXAMINED_ROWS = 63 * BATCH_ROWS; /* a selection has 16-bit indexes */
/* With more matches in BATCH_ROWS rows, decoding every row is faster. */
constexpr size_t MAX_SELECTIVE_MATCHES = BATCH_ROWS / 4;
/* With so few matches, reading their values is faster than examining another column. */
constexpr size_t SUFFICIENT_MATCHES = BATCH_ROWS / 32;
constexpr size_t BITMAP_WORDS = BATCH_ROWS / 64;

typedef struct {
    sumac_expr condition;
    uint32_t column_index;
    uint64_t dictionary_id; /* of the next two fields */
    bool has_bad_entries;
    uint32_t code_bits[MAX_CODE_COUNT / 32]; /* set if the code's entry satisfies `condition` */
    sumac_column_reader lookahead;
} conjunct;

struct sumac_dictionary_filter {
    const sumac_plan *plan;
    sumac_evaluator *eval;
    sumac_column *columns;
    conjunct conjuncts[MAX_CONJUNCTS];
    size_t conjunct_count;
    size_t delay, backoff; /* in calls */
    uint16_t rows[BATCH_ROWS];
    sumac_arena scratch;
};

/* Returns false at the first conjunct that cannot be added. A later one must not hide that one's bad rows. */
static bool add_conjuncts(sumac_dictionary_filter *self, sumac_expr condition)
{
    const sumac_plan *plan = self->plan;
    const sumac_expr_node *node = expr_pool_get_node(plan->exprs, condition);
    if (node->kind == EXPR_NODE_CALL && !node->is_constant && strcmp(node->function->names[0], "and") == 0) {
        for (size_t i = 0; i < node->arg_count; i++)
            if (!add_conjuncts(self, node->args[i]))
                return false;
        return true;
    }
    uint8_t *uses = ARENA_ARRAY(&self->scratch, uint8_t, plan->column_count);
    expr_pool_collect_uses(plan->exprs, condition, uses);
    uint32_t used_count = 0, column_index = 0;
    for (uint32_t i = 0; i < plan->column_count; i++) {
        used_count += uses[i] != 0;
        column_index = uses[i] ? i : column_index;
    }
    if (used_count != 1 || self->conjunct_count == MAX_CONJUNCTS)
        return false;
    conjunct *added = &self->conjuncts[self->conjunct_count++];
    added->condition = condition;
    added->column_index = column_index;
    return true;
}

sumac_dictionary_filter *dictionary_filter_new(const sumac_plan *plan)
{
    sumac_dictionary_filter *self = MEM_NEW(sumac_dictionary_filter);
    self->plan = plan;
    self->eval = evaluator_new(plan->exprs, !plan->input.no_default_null_tokens);
    self->columns = MEM_ARRAY(sumac_column, plan->column_count);
    add_conjuncts(self, plan->where);
    return self;
}

void dictionary_filter_destroy(sumac_dictionary_filter **filter)
{
    if (!*filter)
        return;
    evaluator_destroy(&(*filter)->eval);
    arena_free(&(*filter)->scratch);
    free((*filter)->columns);
    free(*filter);
    *filter = nullptr;
}

static void evaluate_dictionary(sumac_dictionary_filter *self, conjunct *term,
                                const sumac_column_reader *reader)
{
    size_t code_count = reader->dictionary_size + 1;
    term->dictionary_id = reader->dictionary_id;
    term->has_bad_entries = false;
    memset(term->code_bits, 0, howmany(code_count, 32) * sizeof *term->code_bits);
    for (size_t first_code = 0; first_code < code_count; first_code += BATCH_ROWS) {
        self->columns[term->column_index].vector = vector_skip_rows(reader->dictionary, first_code);
        evaluator_begin_batch(self->eval, self->columns);
        sumac_selection matches =
            evaluator_filter_rows(self->eval, term->condition,
                                  (sumac_selection){.count = MIN(code_count - first_code, BATCH_ROWS)});
        term->has_bad_entries |= evaluator_get_bad_rows(self->eval) != nullptr;
        for (size_t i = 0; i < matches.count; i++) {
            size_t code = first_code + selection_get_row(matches, i);
            term->code_bits[code / 32] |= UINT32_C(1) << code % 32;
        }
    }
}

/* Clears the bits of the `count` rows whose `codes` do not satisfy `term`. Returns how many bits remain. */
static size_t clear_mismatches(const conjunct *term, const uint32_t *codes, size_t count, uint64_t *bitmap)
{
    uint64_t matches[BITMAP_WORDS] = {};
    size_t done_count = 0, match_count = 0;
#if defined(__x86_64__)
    if (term->lookahead.dictionary_size < SMALL_CODE_COUNT && (done_count = simd_align_count(count, 8)))
        match_small_codes_avx2(codes, done_count / 8, term->code_bits, (uint8_t *)matches);
#endif
    for (size_t start = done_count; start < count; start += 8) {
        unsigned bits = 0;
        for (size_t i = MIN(start + 8, count); i-- > start;)
            bits = 2 * bits + (term->code_bits[codes[i] / 32] >> codes[i] % 32 & 1);
        ((uint8_t *)matches)[start / 8] = (uint8_t)bits;
    }
    for (size_t i = 0; i < BITMAP_WORDS; i++)
        match_count += (size_t)__builtin_popcountll(bitmap[i] &= matches[i]);
    return match_count;
}

/*
 * Sets the bit of each of the next `count` rows that satisfies the first `*used_count` conjuncts, and returns
 * their number. Reduces `*used_count` if fewer suffice. Returns SIZE_MAX if a page is malformed.
 */
static size_t match_rows(sumac_dictionary_filter *self, size_t *used_count, size_t count, uint64_t *bitmap)
{
    size_t match_count = SIZE_MAX;
    arena_reset(&self->scratch);
    memset(bitmap, 0xff, BITMAP_WORDS * sizeof *bitmap);
    for (size_t i = 0; i < *used_count; i++) {
        const uint32_t *codes =
            column_reader_read_codes(&self->conjuncts[i].lookahead, count, &self->scratch);
        if (!codes)
            return SIZE_MAX;
        if ((match_count = clear_mismatches(&self->conjuncts[i], codes, count, bitmap)) <= SUFFICIENT_MATCHES)
            *used_count = i + 1;
    }
    return match_count;
}

/* Starts the lookahead of each leading conjunct that applies, and limits `*row_count` to their pages. */
[[nodiscard]] static bool prepare_conjuncts(sumac_dictionary_filter *self,
                                            sumac_column_reader *const *readers, size_t *used_count,
                                            size_t *row_count, sumac_error *err)
{
    for (*used_count = 0; *used_count < self->conjunct_count; ++*used_count) {
        conjunct *term = &self->conjuncts[*used_count];
        sumac_column_reader *reader = readers[term->column_index];
        if (!reader)
            break;
        if (!column_reader_seek(reader, err))
            return sumac_add_context(err, "column \"%.*s\"",
                                     TEXT_ARG(self->plan->columns[term->column_index].name));
        if (!column_reader_has_codes(reader) || reader->dictionary_size >= MAX_CODE_COUNT)
            break;
        if (term->dictionary_id != reader->dictionary_id)
            evaluate_dictionary(self, term, reader);
        if (term->has_bad_entries)
            break;
        term->lookahead = *reader;
        *row_count = MIN(*row_count, reader->page_remaining);
    }
    return true;
}

bool dictionary_filter_select_rows(sumac_dictionary_filter *self, sumac_column_reader *const *readers,
                                   size_t *row_count, sumac_selection *selected, sumac_error *err)
{
    if (self->delay) {
        self->delay--;
        return true;
    }
    size_t used_count, end_row = MIN(*row_count, MAX_EXAMINED_ROWS), first_row = 0, selected_count = 0;
    if (!prepare_conjuncts(self, readers, &used_count, &end_row, err))
        return false;
    while (first_row < end_row) {
        uint64_t bitmap[BITMAP_WORDS];
        size_t count = MIN(end_row - first_row, BATCH_ROWS),
               match_count = match_rows(self, &used_count, count, bitmap);
        if (match_count > MIN(MAX_SELECTIVE_MATCHES, BATCH_ROWS - selected_count))
            break;
        for (size_t i = 0; i < BITMAP_WORDS; i++)
            for (uint64_t bits = bitmap[i]; bits; bits &= bits - 1)
                self->rows[selected_count++] = (uint16_t)(first_row + 64 * i + (size_t)__builtin_ctzll(bits));
        first_row += count;
    }
    constexpr size_t MAX_BACKOFF = 63;
    self->delay = self->backoff = first_row ? 0 : MIN(2 * self->backoff + 1, MAX_BACKOFF);
    if (first_row) {
        *row_count = first_row;
        *selected = (sumac_selection){self->rows, selected_count};
    }
    return true;
}
