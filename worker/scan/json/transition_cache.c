#include "worker/scan/json/transition_cache.h"

#include "worker/scan/lines/line.h"

/* Limits on cache size and search length. Keys that carry data, such as IDs, would fill any cache. */
constexpr int MAX_TRANSITIONS = 8192;
constexpr int MAX_CONTEXTS = 4096;
constexpr size_t MAX_CHAIN_LENGTH = 48;
constexpr size_t MAX_LITERAL_BYTES = 512;
/* A cache that is full even with `skips_keys` is reset after this many misses, in case the input changed. */
constexpr int MISSES_BEFORE_RESET = 32768;

struct sumac_parser_context {
    sumac_parser_context *next_in_bucket;
    size_t item_id;
    sumac_path path;
    uint32_t parent_id, id;
};

void transition_cache_free(sumac_transition_cache *cache)
{
    arena_free(&cache->arena);
    memset(cache, 0, sizeof *cache);
}

static bool is_cache_full(const sumac_transition_cache *cache)
{
    return cache->transition_count == MAX_TRANSITIONS || cache->context_count == MAX_CONTEXTS;
}

void transition_cache_begin_line(sumac_transition_cache *cache, const char *start)
{
    if (is_cache_full(cache) && (!cache->skips_keys || ++cache->miss_count > MISSES_BEFORE_RESET)) {
        transition_cache_free(cache);
        cache->skips_keys = true;
    }
    cache->is_recording = !is_cache_full(cache);
    cache->literal = start;
    cache->from_state = STATE_LINE_START;
    cache->action_count = 0;
}

uint32_t transition_cache_intern_context(sumac_transition_cache *cache, uint32_t parent_id, size_t item_id,
                                         sumac_path path)
{
    size_t hash = ((parent_id * (size_t)31 + item_id) * 31 + path.exact) * 31 + path.loose;
    sumac_parser_context **bucket = &cache->contexts[hash % countof(cache->contexts)];
    for (const sumac_parser_context *context = *bucket; context; context = context->next_in_bucket)
        if (context->parent_id == parent_id && context->item_id == item_id &&
            context->path.exact == path.exact && context->path.loose == path.loose)
            return context->id;
    sumac_parser_context *context = ARENA_NEW(&cache->arena, sumac_parser_context);
    *context = (sumac_parser_context){*bucket, item_id, path, parent_id, ++cache->context_count};
    *bucket = context;
    cache->is_recording = !is_cache_full(cache);
    return context->id;
}

void transition_cache_add_action(sumac_transition_cache *cache, sumac_json_action_kind kind,
                                 size_t target_index, const char *position)
{
    if (cache->action_count == TRANSITION_MAX_ACTIONS) {
        cache->is_recording = false;
        return;
    }
    cache->actions[cache->action_count++] =
        (sumac_json_action){(uint32_t)target_index, (uint16_t)(position - cache->literal), (uint8_t)kind};
}

static size_t find_key_end(sumac_text literal)
{
    size_t len = MIN(literal.len, TRANSITION_PATTERN_BYTES);
    size_t colon = (size_t)(find_byte(literal.data, literal.data + len, ':') - literal.data);
    return colon < len || len == TRANSITION_PATTERN_BYTES ? colon : 0;
}

static void set_pattern(sumac_transition *transition)
{
    size_t len = MIN(transition->len, TRANSITION_PATTERN_BYTES);
    memcpy(transition->lows, transition->literal, len);
    memset(transition->spans + len, UINT8_MAX, TRANSITION_PATTERN_BYTES - len);
    if (len < TRANSITION_PATTERN_BYTES) {
        transition->lows[len] = transition->next_low;
        transition->spans[len] = transition->next_span;
    }
}

/* Caches a transition for `literal` unless it exists. `prototype` supplies the target state and run kind. */
static void record_transition(sumac_transition_cache *cache, sumac_text literal,
                              const sumac_transition *prototype)
{
    if (literal.len > MAX_LITERAL_BYTES)
        return;
    sumac_transition **link =
        &cache->transitions[get_transition_bucket(cache->from_state, literal.data, find_key_end(literal))];
    for (size_t chain_length = 0; *link; link = &(*link)->next_in_bucket)
        if (++chain_length == MAX_CHAIN_LENGTH ||
            ((*link)->from_state == cache->from_state &&
             text_equal((sumac_text){(*link)->literal, (*link)->len}, literal)))
            return;

    size_t action_bytes = cache->action_count * sizeof(sumac_json_action);
    sumac_transition *transition = *link = ARENA_NEW(&cache->arena, sumac_transition);
    *transition = *prototype;
    transition->from_state = cache->from_state;
    transition->action_count = cache->action_count;
    transition->actions = memcpy(arena_alloc(&cache->arena, action_bytes), cache->actions, action_bytes);
    transition->len = (uint32_t)literal.len;
    transition->literal = arena_copy(&cache->arena, literal).data;
    set_pattern(transition);
    cache->transition_count++;
    cache->is_recording = !is_cache_full(cache);
}

void transition_cache_end_literal(sumac_transition_cache *cache, uint32_t context_id, sumac_json_phase phase,
                                  const char *run, const char *run_end)
{
    sumac_transition prototype = {.to_state = context_id * PHASE_COUNT + phase, .run_kind = RUN_DIGITS};
    if (phase == PHASE_STRING || phase == PHASE_KEY) {
        prototype.run_kind = RUN_STRING;
        prototype.next_span = UINT8_MAX;
    } else if (run < run_end) {
        prototype.next_low = '0';
        prototype.next_span = 9;
    } else { /* any non-digit byte */
        prototype.next_low = '9' + 1;
        prototype.next_span = UINT8_MAX - 10;
    }
    record_transition(cache, text_from_range(cache->literal, run), &prototype);
    cache->literal = run_end;
    cache->from_state = prototype.to_state;
    cache->action_count = 0;
}

void transition_cache_end_line(sumac_transition_cache *cache, const char *end)
{
    record_transition(cache, text_from_range(cache->literal, end),
                      &(sumac_transition){.to_state = STATE_LINE_START, .next_span = UINT8_MAX});
}
