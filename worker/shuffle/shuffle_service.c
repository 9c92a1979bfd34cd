#include "worker/shuffle/shuffle_service.h"

#include "common/base/memory.h"
#include "common/exec/partial_frame.h"
#include "proto/footprint.h"
#include "worker/shuffle/peer_server.h"

/* A worker with less memory sends all its partials to the coordinator. */
constexpr size_t MIN_HOLDER_BYTES = WORKER_FIXED_BYTES + 20 * MIB;
/* The server's threads, compression contexts and pages. */
constexpr size_t SERVER_BYTES = 6 * MIB;

struct sumac_shuffle_service {
    const sumac_shuffle_config *config;
    const sumac_transport *transport;
    sumac_frame_sender sender;
    sumac_output_store *store;
    sumac_peer_server *server; /* started for the first held output */

    /* The current stage. */
    const sumac_plan *plan; /* NULL unless the stage may shuffle */
    uint64_t seed;
    bool can_hold;
    size_t merge_bytes;

    /* The current scan. */
    const sumac_message *request;
    bool has_sent_frame;
    uint64_t held_bytes;
};

sumac_shuffle_service *shuffle_service_new(const sumac_shuffle_config *config,
                                           const sumac_transport *transport, sumac_frame_sender sender)
{
    sumac_shuffle_service *self = MEM_NEW(sumac_shuffle_service);
    *self = (sumac_shuffle_service){
        .config = config, .transport = transport, .sender = sender, .store = output_store_new()};
    return self;
}

void shuffle_service_destroy(sumac_shuffle_service **service)
{
    if (!*service)
        return;
    peer_server_stop(&(*service)->server);
    output_store_destroy(&(*service)->store);
    free(*service);
    *service = nullptr;
}

bool shuffle_check_listen_address(const sumac_shuffle_config *config, sumac_error *err)
{
    sumac_output_store *store = output_store_new();
    sumac_peer_server *server = peer_server_start(config->listen_address, 0, "", config->key, store, err);
    bool ok = server != nullptr;
    peer_server_stop(&server);
    output_store_destroy(&store);
    return ok;
}

size_t shuffle_service_begin_stage(sumac_shuffle_service *self, const sumac_plan *plan, uint64_t seed,
                                   uint64_t worker_bytes)
{
    self->plan = plan;
    self->seed = seed;
    self->can_hold = self->config->can_spill && worker_bytes >= MIN_HOLDER_BYTES;
    self->merge_bytes = footprint_get_pipeline_bytes(worker_bytes);
    if (!self->can_hold)
        return worker_bytes;
    size_t usable_bytes = worker_bytes - WORKER_FIXED_BYTES - SERVER_BYTES, store_bytes = usable_bytes / 2;
    self->merge_bytes = usable_bytes - store_bytes;
    output_store_open(self->store, plan, seed, store_bytes, self->config->temp_dir);
    return WORKER_FIXED_BYTES + self->merge_bytes;
}

void shuffle_service_end_stage(sumac_shuffle_service *self)
{
    output_store_close(self->store);
    self->plan = nullptr;
    self->can_hold = false;
}

void shuffle_service_begin_scan(sumac_shuffle_service *self, const sumac_message *request)
{
    self->request = request;
    self->has_sent_frame = false;
    self->held_bytes = 0;
}

bool shuffle_service_end_scan(sumac_shuffle_service *self, bool ok, sumac_task_response *response,
                              sumac_error *err)
{
    if (!self->held_bytes)
        return ok;
    ok = ok && output_store_finish_output(self->store, self->request->attempt_id, err);
    output_store_discard_output(self->store);
    response->held_bytes = self->held_bytes;
    response->peer_endpoint = peer_server_get_endpoint(self->server);
    return ok;
}

/* A worker that cannot listen holds nothing. That is an error only if --listen named the address. */
[[nodiscard]] static bool start_server(sumac_shuffle_service *self, sumac_error *err)
{
    const sumac_shuffle_config *config = self->config;
    if (self->server)
        return true;
    self->server =
        peer_server_start(config->listen_address, config->slot_index,
                          transport_get_local_address(self->transport), config->key, self->store, err);
    self->can_hold = self->server != nullptr;
    return self->can_hold || !config->listen_address;
}

static void remove_buckets(sumac_buffer *frame, const sumac_bucket_set *buckets)
{
    sumac_buffer remaining = {};
    sumac_chunk_trailer trailer;
    for (sumac_text bytes = buffer_get_text(frame), chunk;
         partial_frame_pop_chunk(&bytes, SIZE_MAX, &trailer, &chunk);)
        if (!bucket_set_contains(buckets, trailer.bucket_index))
            buffer_append(&remaining, chunk.data, chunk.len + sizeof trailer);
    buffer_free(frame);
    *frame = remaining;
}

bool shuffle_service_add_frame(sumac_shuffle_service *self, sumac_buffer *frame, sumac_error *err)
{
    const sumac_task_request *request = &self->request->request;
    /* Only the last frame of a scan is short, so the first decides for all of them. */
    bool is_held = self->held_bytes || (self->can_hold && !self->has_sent_frame && request->min_held_bytes &&
                                        frame->len >= request->min_held_bytes);
    if (is_held && !start_server(self, err))
        return false;
    if (bucket_set_count(&request->merged_buckets))
        remove_buckets(frame, &request->merged_buckets);
    if (frame->len == 0)
        return true;
    if (!is_held || !self->can_hold) {
        self->has_sent_frame = true;
        return self->sender.send(self->sender.context, FRAME_PARTIAL, frame, err);
    }
    sumac_text bytes = buffer_get_text(frame);
    self->held_bytes += bytes.len;
    frame->len = 0;
    return output_store_add_frame(self->store, bytes, err);
}

bool shuffle_service_can_merge(const sumac_shuffle_service *self, const sumac_merge_request *request)
{
    return self->plan && (!request->is_final || plan_can_finish_buckets(self->plan));
}

bool shuffle_service_run_merge(sumac_shuffle_service *self, const sumac_message *request,
                               sumac_row_file *row_file, sumac_merge_response *response, sumac_error *err)
{
    sumac_merge_config config = {
        .plan = self->plan,
        .seed = self->seed,
        .budget_bytes = self->merge_bytes,
        .temp_dir = self->config->temp_dir,
        .client = {.key = self->config->key,
                   .own_endpoint = self->server ? peer_server_get_endpoint(self->server) : nullptr,
                   .own_store = self->store},
        .sender = self->sender,
        .row_file = row_file};
    return merge_task_run(&config, &request->merge,
                          request->payload ? payload_get_bytes(request->payload) : TEXT(""), response, err);
}
