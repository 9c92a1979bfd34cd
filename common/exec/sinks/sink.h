/* The last operator of a pipeline, which converts rows to result frames. */
#pragma once

#include "common/exec/sinks/frame_sender.h"
#include "common/expr/evaluator.h"
#include "common/plan/scan_stats.h"

typedef struct {
    uint64_t position;      /* input position of row 0 of the batch */
    double remaining_ratio; /* the slice's unread bytes divided by the bytes already read */
    sumac_scan_stats *stats;
} sumac_batch_info;

typedef struct sumac_sink sumac_sink;

/* An implementation embeds this struct as its first member. */
struct sumac_sink {
    /* Discards the state of the previous attempt. */
    void (*begin)(sumac_sink *sink);
    /* Evaluates the inputs of `consume` without updating state, so that bad rows can be excluded first. */
    void (*prepare)(sumac_sink *sink, sumac_evaluator *eval, sumac_selection rows);
    /* Consumes the rows of the last `prepare` call. */
    bool (*consume)(sumac_sink *sink, const sumac_batch_info *batch, sumac_error *err);
    bool (*finish)(sumac_sink *sink, sumac_error *err);
    void (*destroy)(sumac_sink *sink);
};

/* Merging and sorting hold several copies of a key, so it may take only this part of a sink's budget. */
constexpr size_t KEY_BUDGET_DIVISOR = 4;

static inline bool fail_oversized_item(const char *item_name, size_t bytes, size_t max_bytes,
                                       sumac_error *err)
{
    return sumac_fail(err, SUMAC_ELIMIT,
                      "Raise --memory, lower --workers, or shorten the values with left(x, n).",
                      "%s of %.1f MiB is over the limit of %.1f MiB that the memory budget allows", item_name,
                      (double)bytes / MIB, (double)max_bytes / MIB);
}

/* All borrow `plan`. The row sink encodes rows, the sort sink adds their sort keys, the group sink
 * aggregates, and the window sink sends typed batches. */
sumac_sink *sort_sink_new(const sumac_plan *plan, size_t budget_bytes, sumac_frame_sender sender);
sumac_sink *row_sink_new(const sumac_plan *plan, size_t budget_bytes, sumac_frame_sender sender);
sumac_sink *group_sink_new(const sumac_plan *plan, uint64_t seed, size_t budget_bytes,
                           sumac_frame_sender sender);
sumac_sink *window_sink_new(const sumac_plan *plan, uint64_t seed, size_t budget_bytes,
                            sumac_frame_sender sender);
