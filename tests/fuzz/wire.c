/*
 * Fuzzes the data that processes exchange. Plan and frame inputs are edits to valid encodings, so their seeds
 * stay usable when an encoding changes.
 */
#include "tests/fuzz/fuzz.h"

#include "proto/message.h"
#include "proto/plan_codec.h"

static const char *const JOBS[] = {
    "group\t--by\tk,g\t--agg\tcount(*),sum(x),avg(n),min(s),max(x),min(t)",
    "group\t--by\tk,date(t)\t--agg\tstddev(x),corr(n,x),median(x),approx_quantile(n,0.5)\t--cube",
    "group\t--by\tn*2,t>'2000-01-01'\t--agg\tcount(distinct s),sum(distinct "
    "x),mode(k),approx_count_distinct(s)",
    "group\t--by\tk\t--agg\tfirst(s order by x),last(n),arg_max(s,n),string_agg(s,'-')\t--rollup\t--to\ttree",
    "pivot\t--on\tg\t--by\tk\t--values\tx\t--agg\tsum\t--totals\t--column-order\tseen",
    "group\t--unpivot\tw*\t--by\tmetric_name\t--agg\tsum(metric_value),sum(s)\t--rejects\tunused",
    "profile",
    "unpivot\t--keep\tk\t--limit\t50\t--to\ttable",
    "sql\tSELECT upper(s) || k, round(x / n, 2), date_trunc('month', t + INTERVAL 1 DAY), CASE WHEN n IN (5, "
    "0) "
    "THEN 1 END FROM 't' WHERE s LIKE '%o%' OR regexp_matches(s, 'e+') LIMIT 7 OFFSET "
    "1\t--tz\t+02:00\t--to\tjson",
    "group\t--agg\tsum(s)",
};

/* Consumes the first byte of `*bytes` as an index into JOBS. */
static sumac_text select_job(sumac_text *bytes)
{
    size_t job_index = (uint8_t)bytes->data[0] % countof(JOBS);
    if (bytes->len)
        *bytes = (sumac_text){bytes->data + 1, bytes->len - 1};
    return text_from_string(JOBS[job_index]);
}

void fuzz_plan(const char *variant, sumac_text bytes)
{
    (void)variant;
    sumac_text job = select_job(&bytes);
    fuzz_run_job(job, (fuzz_mutations){.plan_edits = bytes});
}

void fuzz_frames(const char *variant, sumac_text bytes)
{
    (void)variant;
    sumac_text job = select_job(&bytes);
    fuzz_run_job(job, (fuzz_mutations){.frame_edits = bytes});
}

static const char *const SHUFFLED_JOBS[] = {
    "group\t--by\tk,g\t--agg\tsum(x) as a,median(n),max(s)\t--having\ta>0\t--order-by\ta desc\t--limit\t3",
    "group\t--by\tk\t--agg\tcount(distinct s),sum(distinct x),string_agg(s)",
    "group\t--by\tk,g\t--agg\tfirst(s),stddev(x)\t--rollup",
    "pivot\t--on\tg\t--by\tk\t--values\tx\t--agg\tsum",
    "sql\tSELECT lag(s) OVER w, ntile(2) OVER w, max(x) OVER w FROM 't' WINDOW w AS (PARTITION BY k)",
    "sql\tSELECT k, sum(x) FILTER (WHERE n > 0) OVER (PARTITION BY g ORDER BY n RANGE 3 PRECEDING) FROM 't'",
    "sql\tFROM 't' QUALIFY row_number() OVER (PARTITION BY k ORDER BY t) <= 2",
};

/* The first byte selects the job, and whether its plan or its partials are edited. */
void fuzz_merge(const char *variant, sumac_text bytes)
{
    (void)variant;
    size_t selector = (uint8_t)bytes.data[0];
    text_advance(&bytes, MIN(bytes.len, 1));
    fuzz_mutations mutations = {.is_shuffled = true};
    *(selector % 2 ? &mutations.plan_edits : &mutations.frame_edits) = bytes;
    fuzz_run_job(text_from_string(SHUFFLED_JOBS[selector / 2 % countof(SHUFFLED_JOBS)]), mutations);
}

/* Checks that any message that decodes can be encoded and decoded again. */
void fuzz_message(const char *variant, sumac_text bytes)
{
    (void)variant;
    sumac_message message = {.payload = payload_copy(TEXT("payload"))};
    if (message_unpack(bytes, &message)) {
        sumac_buffer packed = {};
        sumac_message decoded = {.payload = payload_share(message.payload)};
        message_pack(&message, &packed);
        REQUIRE(message_unpack(buffer_get_text(&packed), &decoded));
        message_free(&decoded);
        buffer_free(&packed);
    }
    input_schema_unpack(bytes, &message.arena);
    message_free(&message);
}
