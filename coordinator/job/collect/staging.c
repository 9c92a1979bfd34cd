#include "coordinator/job/collect/staging.h"

#include "common/base/memory.h"

typedef struct {
    sumac_frame frame; /* its `bytes` are invalid if `is_spilled` */
    bool is_spilled;
    sumac_spill_block block;
} staged_frame;

struct sumac_staged_attempt {
    uint64_t attempt_id, attempt_index;
    staged_frame *frames;
    size_t frame_count, frame_capacity;
};

static uint64_t append_status(sumac_staging *staging, sumac_attempt_status status)
{
    MEM_RESERVE(staging->statuses, staging->status_capacity, staging->status_count + 1);
    staging->statuses[staging->status_count] = (uint8_t)status;
    if (staging->position_offsets) {
        MEM_RESERVE(staging->position_offsets, staging->offset_capacity, staging->status_count + 1);
        staging->position_offsets[staging->status_count] = 0;
    }
    return staging->status_count++;
}

void staging_init(sumac_staging *staging, sumac_buffer_pool *pool)
{
    *staging = (sumac_staging){.pool = pool};
    append_status(staging, ATTEMPT_COMMITTED); /* attempt index 0 is the coordinator */
}

static sumac_staged_attempt *find_attempt(sumac_staging *staging, uint64_t attempt_id)
{
    /* Cached attempts are staged in bulk, and then commit in that order. */
    size_t next_index = staging->last_finished_index + 1;
    if (next_index < staging->attempt_count && staging->attempts[next_index].attempt_id == attempt_id)
        return &staging->attempts[next_index];
    for (size_t i = staging->attempt_count; i-- > 0;)
        if (staging->attempts[i].attempt_id == attempt_id)
            return &staging->attempts[i];
    return nullptr;
}

static sumac_staged_attempt *find_or_add_attempt(sumac_staging *staging, uint64_t attempt_id)
{
    sumac_staged_attempt *staged = find_attempt(staging, attempt_id);
    if (staged)
        return staged;
    MEM_RESERVE(staging->attempts, staging->attempt_capacity, staging->attempt_count + 1);
    staged = &staging->attempts[staging->attempt_count++];
    *staged = (sumac_staged_attempt){.attempt_id = attempt_id,
                                     .attempt_index = append_status(staging, ATTEMPT_STAGED)};
    return staged;
}

uint64_t staging_get_attempt_index(sumac_staging *staging, uint64_t attempt_id)
{
    return find_or_add_attempt(staging, attempt_id)->attempt_index;
}

void staging_set_position_offset(sumac_staging *staging, uint64_t attempt_id, uint64_t position_offset)
{
    uint64_t attempt_index = staging_get_attempt_index(staging, attempt_id);
    if (!staging->position_offsets)
        staging->position_offsets = MEM_ARRAY(uint64_t, staging->offset_capacity = staging->status_count);
    staging->position_offsets[attempt_index] = position_offset;
}

bool staging_add_frame(sumac_staging *staging, uint64_t attempt_id, sumac_frame frame, sumac_error *err)
{
    sumac_staged_attempt *staged = find_or_add_attempt(staging, attempt_id);
    sumac_buffer_pool *pool = staging->pool;
    staged_frame entry = {
        frame, frame.kind != FRAME_SCAN_STATS && pool->used_bytes + frame.bytes.len > pool->limit_bytes, {}};
    if (entry.is_spilled) {
        bool ok = spill_file_write(pool->spill, frame.bytes, &entry.block, err);
        frame.release(frame.owner);
        if (!ok)
            return false;
    } else {
        pool->used_bytes += frame.bytes.len;
    }
    MEM_RESERVE(staged->frames, staged->frame_capacity, staged->frame_count + 1);
    staged->frames[staged->frame_count++] = entry;
    return true;
}

static void finish_attempt(sumac_staging *staging, sumac_staged_attempt *staged, sumac_attempt_status status)
{
    for (size_t i = 0; i < staged->frame_count; i++) {
        const staged_frame *entry = &staged->frames[i];
        if (entry->is_spilled) {
            spill_file_release(staging->pool->spill, entry->block);
        } else {
            staging->pool->used_bytes -= entry->frame.bytes.len;
            entry->frame.release(entry->frame.owner);
        }
    }
    free(staged->frames);
    staging->statuses[staged->attempt_index] = (uint8_t)status;
    staging->last_finished_index = (size_t)(staged - staging->attempts);
    *staged = staging->attempts[--staging->attempt_count];
}

bool staging_commit_attempt(sumac_staging *staging, uint64_t attempt_id, sumac_frame_reader_fn *read_frame,
                            void *context, sumac_error *err)
{
    sumac_staged_attempt *staged = find_or_add_attempt(staging, attempt_id);
    sumac_buffer read_buffer = {};
    bool ok = true;
    for (size_t i = 0; ok && i < staged->frame_count; i++) {
        const staged_frame *entry = &staged->frames[i];
        ok = (!entry->is_spilled || spill_file_read(staging->pool->spill, entry->block, &read_buffer, err)) &&
             read_frame(context, entry->frame.kind,
                        entry->is_spilled ? buffer_get_text(&read_buffer) : entry->frame.bytes, err);
    }
    buffer_free(&read_buffer);
    finish_attempt(staging, staged, ATTEMPT_COMMITTED);
    return ok;
}

void staging_commit_partials(sumac_staging *staging, uint64_t attempt_id)
{
    finish_attempt(staging, find_or_add_attempt(staging, attempt_id), ATTEMPT_COMMITTED);
}

void staging_discard_attempt(sumac_staging *staging, uint64_t attempt_id)
{
    sumac_staged_attempt *staged = find_attempt(staging, attempt_id);
    if (staged)
        finish_attempt(staging, staged, ATTEMPT_DISCARDED);
}

void staging_free(sumac_staging *staging)
{
    for (size_t i = staging->attempt_count; i-- > 0;)
        finish_attempt(staging, &staging->attempts[i], ATTEMPT_DISCARDED);
    free(staging->attempts);
    free(staging->statuses);
    free(staging->position_offsets);
}
