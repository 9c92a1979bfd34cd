/*
 * A cache of JSON parser transitions: a finite automaton that replay_body.h executes.
 *
 * A line alternates between structural literals (^ and ~) and runs, which are string contents or digit
 * sequences:
 *
 *     {"level":"warn","http":{"ms":12.5,"ok":true}}
 *     ^^^^^^^^^^    ^^^^^^^^^^~~~~~  ^ ^^^^^^^^^^~~
 *
 * Runs vary between lines, but a log has few distinct literals. A transition records that, in one parser
 * state, a literal is valid, applies certain actions to the projected cells, and leads to another state and
 * kind of run. A transition contains at most one key, so keys in any order need few transitions. The parser
 * records each transition that it reads, so the grammar is implemented once, and a line that cached
 * transitions cover completely is valid.
 */
#pragma once

#include "worker/scan/lines/path_trie.h"
#include "worker/scan/simd/bits.h"

constexpr size_t TRANSITION_PATTERN_BYTES = 32;
constexpr int TRANSITION_BUCKET_BITS = 12;
constexpr int STATE_LINE_START = 0; /* the initial state */
constexpr int TRANSITION_MAX_ACTIONS = 32;

/* The parser's position within a value. A state is a context ID and a phase. */
typedef enum : uint8_t {
    PHASE_STRING = 1,
    PHASE_INTEGER,
    PHASE_FRACTION,
    PHASE_EXPONENT,
    PHASE_FIRST_KEY,
    PHASE_KEY,
    PHASE_DONE,
    PHASE_COUNT,
} sumac_json_phase;

typedef enum : uint8_t { RUN_STRING, RUN_DIGITS, RUN_KIND_COUNT } sumac_json_run_kind;

typedef enum : uint8_t {
    ACTION_CAPTURE_STRING, /* the cell is the run before the literal */
    ACTION_START_CAPTURE,  /* a cell starts at `offset` */
    ACTION_END_CAPTURE,    /* the cell ends at `offset` */
    ACTION_CAPTURE_NULL,
    ACTION_ENTER_KEY, /* enters a key that is a prefix of a projected name; `target_index` is its trie node */
} sumac_json_action_kind;

typedef struct {
    uint32_t target_index; /* a projection index, except for ACTION_ENTER_KEY */
    uint16_t offset;       /* relative to the start of the literal */
    uint8_t kind;
} sumac_json_action;

typedef struct sumac_transition sumac_transition;

struct sumac_transition {
    /* The simd_matches_pattern pattern: a prefix of the literal, then the byte range that may follow it. */
    uint8_t lows[TRANSITION_PATTERN_BYTES], spans[TRANSITION_PATTERN_BYTES];
    sumac_transition *predicted_next; /* the most recent successor */
    uint32_t from_state, to_state;
    uint32_t len, action_count;
    sumac_json_run_kind run_kind; /* RUN_DIGITS, with an empty run, if no run follows */
    uint8_t next_low, next_span;  /* the byte range that may follow the literal */
    const sumac_json_action *actions;
    const char *literal;
    sumac_transition *next_in_bucket;
};

typedef struct sumac_parser_context sumac_parser_context;

/* A zero-initialized cache is empty. */
typedef struct {
    sumac_transition *transitions[1 << TRANSITION_BUCKET_BITS];
    sumac_parser_context *contexts[1 << (TRANSITION_BUCKET_BITS - 2)];
    /* Predictions that avoid a bucket search. */
    sumac_transition *predicted_first;
    sumac_transition *predicted_by_prefix[1 << TRANSITION_BUCKET_BITS]; /* hashed by state and next 8 bytes */
    bool skips_keys; /* treat keys outside the projection as runs: slower, but supports IDs as keys */
    uint32_t transition_count, context_count;
    size_t miss_count;
    sumac_arena arena;

    /* The transition that is being recorded. */
    bool is_recording;
    const char *literal;
    uint32_t from_state, action_count;
    sumac_json_action actions[TRANSITION_MAX_ACTIONS];
} sumac_transition_cache;

void transition_cache_free(sumac_transition_cache *cache);

/*
 * Starts recording the line at `start`. The functions below may be called only while `is_recording` is set,
 * and each of them may clear it.
 */
void transition_cache_begin_line(sumac_transition_cache *cache, const char *start);
/*
 * Returns the ID of a value's parser context, which determines how the rest of the line is parsed. `item_id`
 * distinguishes siblings. The root context is 0.
 */
uint32_t transition_cache_intern_context(sumac_transition_cache *cache, uint32_t parent_id, size_t item_id,
                                         sumac_path path);
void transition_cache_add_action(sumac_transition_cache *cache, sumac_json_action_kind kind,
                                 size_t target_index, const char *position);
/* Records a transition whose literal ends at `run`. The next literal starts at `run_end`. */
void transition_cache_end_literal(sumac_transition_cache *cache, uint32_t context_id, sumac_json_phase phase,
                                  const char *run, const char *run_end);
/* Records the last transition of a line. `end` is the position after the line end. */
void transition_cache_end_line(sumac_transition_cache *cache, const char *end);

ALWAYS_INLINE size_t hash_transition(uint32_t state, uint64_t word)
{
    return (word + state * UINT64_C(0x9e3779b1)) * UINT64_C(0x9e3779b97f4a7c15) >>
           (64 - TRANSITION_BUCKET_BITS);
}

/*
 * Returns the bucket index for `state` and the last bytes of the key in `literal`, which can be computed
 * before the transition is known. `key_end` is the offset of the first colon, at most
 * TRANSITION_PATTERN_BYTES, or 0 for a short literal without a colon.
 */
ALWAYS_INLINE size_t get_transition_bucket(uint32_t state, const char *literal, size_t key_end)
{
    size_t tail_len = MIN(key_end, 8);
    uint64_t tail = load_u64(literal + key_end - tail_len) & bits_mask_below(8 * tail_len);
    return hash_transition(state, tail + key_end);
}
