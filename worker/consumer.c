#include "worker/consumer.h"

#include "proto/plan_codec.h"
#include "worker/pipeline.h"

[[nodiscard]] static bool scan_source(const sumac_consumer_request *request, const sumac_plan *plan,
                                      const sumac_slice *slice, const sumac_job_parameters *parameters,
                                      sumac_frame_sender sender, sumac_merge_response *response,
                                      sumac_error *err)
{
    sumac_pipeline *pipeline =
        pipeline_new(plan, request->seed, parameters->memory_bytes,
                     (sumac_scan_resources){parameters->scan_bytes, parameters->temp_dir}, sender);
    pipeline_begin_attempt(pipeline, request->partition_index);
    sumac_slice_result result = {};
    bool ok =
        pipeline_scan_slice(pipeline, slice, "", "", &result, err) && pipeline_finish_attempt(pipeline, err);
    response->consumed_row_count = result.extent.line_count;
    pipeline_destroy(&pipeline);
    return ok;
}

bool consumer_scan_rows(const sumac_consumer_request *request, int fd, uint64_t size_bytes,
                        const sumac_job_parameters *parameters, sumac_frame_sender sender,
                        sumac_merge_response *response, sumac_error *err)
{
    sumac_plan *plan = plan_unpack(request->packed_plan);
    sumac_slice slice = {.source = source_from_range(fd, 0, size_bytes),
                         .schema = plan ? input_schema_unpack(request->packed_schema, &plan->arena) : nullptr,
                         .end = UINT64_MAX,
                         .is_start_exact = true};
    bool ok =
        slice.schema && slice.schema->format == FORMAT_STAGE && request->partition_index < MAX_PARTITION_COUNT
            ? scan_source(request, plan, &slice, parameters, sender, response, err)
            : fail_malformed_request(err);
    source_close(&slice.source);
    plan_destroy(&plan);
    return ok;
}
