/* Tests what a worker serves to its peers, over real sockets on loopback. */
#include "common/base/memory.h"
#include "common/exec/partial_frame.h"
#include "worker/shuffle/peer_client.h"
#include "worker/shuffle/peer_server.h"

#include <criterion/criterion.h>
#include <stdio.h>

constexpr uint64_t SEED = 77;
constexpr uint64_t ATTEMPT_ID = 5;
constexpr size_t CHUNK_BYTES = 100 * KIB;
constexpr size_t CHUNKS_PER_BUCKET = 20;
constexpr size_t FILLED_BUCKET_COUNT = 3;

static sumac_error err;
static sumac_key key;
static sumac_plan *plan;
static sumac_output_store *store;
static sumac_peer_server *server;

/* Holds one output of opaque rows, most of which spill. */
static void start_holder(void)
{
    cr_assert(key_generate(&key, &err));
    plan = plan_new();
    store = output_store_new();
    output_store_open(store, plan, SEED, MIB, P_tmpdir);
    char *chunk = MEM_ARRAY(char, CHUNK_BYTES);
    sumac_frame_writer writer = {};
    for (size_t i = 0; i < FILLED_BUCKET_COUNT * CHUNKS_PER_BUCKET; i++)
        cr_assert(
            frame_writer_add_chunk(&writer, i % FILLED_BUCKET_COUNT, (sumac_text){chunk, CHUNK_BYTES}, &err));
    cr_assert(output_store_add_frame(store, buffer_get_text(&writer.frame), &err) &&
              output_store_finish_output(store, ATTEMPT_ID, &err));
    buffer_free(&writer.frame);
    free(chunk);
    server = peer_server_start(nullptr, 0, "127.0.0.1", &key, store, &err);
    cr_assert_not_null(server, "%s", err.message);
}

static void stop_holder(void)
{
    peer_server_stop(&server);
    output_store_destroy(&store);
    plan_destroy(&plan);
}

TestSuite(peers, .init = start_holder, .fini = stop_holder, .timeout = 60);

/* Fetches buckets 1 and 2. Returns their size, or SIZE_MAX if the source failed. */
static size_t fetch_buckets(const char *endpoint, const sumac_key *client_key, uint64_t seed,
                            uint64_t attempt_id)
{
    sumac_buffer_pool pool = {.limit_bytes = GIB};
    sumac_partials partials;
    partials_init(&partials, plan, (sumac_exec_context){.pool = &pool, .seed = seed});
    sumac_merge_request request = {
        .buckets = {1, 3}, .sources = &(sumac_merge_source){endpoint, &attempt_id, 1}, .source_count = 1};
    sumac_merge_response response = {};
    cr_assert(peer_fetch_partials(&(sumac_peer_client_config){.key = client_key}, &request, &partials,
                                  &response, &err));
    size_t size = 0;
    for (size_t i = 0; i < BUCKET_COUNT; i++)
        size += spill_store_get_bucket_size(partials.stores[partials_get_rows_table_id(&partials)], i);
    partials_free(&partials);
    cr_assert(!response.has_failed_source || (size == 0 && response.failed_attempt_id == attempt_id));
    return response.has_failed_source ? SIZE_MAX : size;
}

Test(peers, pages_hold_each_chunk_of_the_requested_buckets_once)
{
    cr_assert_eq(fetch_buckets(peer_server_get_endpoint(server), &key, SEED, ATTEMPT_ID),
                 2 * CHUNKS_PER_BUCKET * CHUNK_BYTES);
}

Test(peers, a_peer_without_the_secret_key_gets_nothing)
{
    sumac_key other_key;
    cr_assert(key_generate(&other_key, &err));
    cr_assert_eq(fetch_buckets(peer_server_get_endpoint(server), &other_key, SEED, ATTEMPT_ID), SIZE_MAX);
    memcpy(other_key.public, key.public, sizeof key.public);
    cr_assert_eq(fetch_buckets(peer_server_get_endpoint(server), &other_key, SEED, ATTEMPT_ID), SIZE_MAX);
}

Test(peers, only_the_outputs_of_the_open_stage_are_served)
{
    const char *endpoint = peer_server_get_endpoint(server);
    cr_assert_eq(fetch_buckets(endpoint, &key, SEED + 1, ATTEMPT_ID), SIZE_MAX);
    cr_assert_eq(fetch_buckets(endpoint, &key, SEED, ATTEMPT_ID + 1), SIZE_MAX);
    output_store_close(store);
    cr_assert_eq(fetch_buckets(endpoint, &key, SEED, ATTEMPT_ID), SIZE_MAX);
}

Test(peers, a_closed_port_or_an_empty_endpoint_fails_the_source)
{
    char *endpoint = strdup(peer_server_get_endpoint(server));
    peer_server_stop(&server);
    cr_assert_eq(fetch_buckets(endpoint, &key, SEED, ATTEMPT_ID), SIZE_MAX);
    cr_assert_eq(fetch_buckets("", &key, SEED, ATTEMPT_ID), SIZE_MAX);
    free(endpoint);
}

Test(peers, each_slot_listens_on_its_own_port)
{
    unsigned long port = strtoul(strrchr(peer_server_get_endpoint(server), ':') + 1, nullptr, 10);
    char address[32], expected[48];
    snprintf(address, sizeof address, "127.0.0.2:%lu", port - 3);
    snprintf(expected, sizeof expected, "tcp://127.0.0.2:%lu", port);
    sumac_peer_server *fourth = peer_server_start(address, 3, "127.0.0.1", &key, store, &err);
    cr_assert_not_null(fourth, "%s", err.message);
    cr_assert_str_eq(peer_server_get_endpoint(fourth), expected);
    peer_server_stop(&fourth);
}
