/*
 * The result frames that an attempt sends. Their contents are opaque except to the pipeline and the
 * collector.
 */
#pragma once

#include "common/base/macros.h"

/* The approximate size of a frame, unless a single row or group is larger. */
constexpr size_t FRAME_TARGET_BYTES = 512 * KIB;
/*
 * A frame exceeds FRAME_TARGET_BYTES by its last batch or chunk, so frame buffers and shared-memory slots are
 * allocated with this capacity.
 */
constexpr size_t FRAME_CAPACITY = FRAME_TARGET_BYTES + FRAME_TARGET_BYTES / 2;

typedef enum : uint8_t {
    FRAME_PARTIAL,      /* chunks of groups, each followed by its trailer; see partial_frame.h */
    FRAME_ROWS,         /* the rows of a streaming job or of windows over rows, then a 64-bit row count */
    FRAME_SORT_RECORDS, /* encoded rows with their sort keys; see records.h */
    FRAME_REJECTS,      /* skipped rows, for --rejects */
    FRAME_SCAN_STATS,   /* counters, the pivot sketch and any scan error; always the attempt's last frame */
    FRAME_KIND_COUNT,
} sumac_frame_kind;
