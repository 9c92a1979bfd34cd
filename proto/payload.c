#include "proto/payload.h"

#include "common/base/memory.h"

#include <malloc.h>

/*
 * ZeroMQ receives small message parts into a shared buffer of this size. They are copied, because each would
 * pin the whole buffer.
 */
constexpr size_t SHARED_BUFFER_BYTES = 8192;

static void free_bytes(void *bytes, void *hint)
{
    (void)hint;
    free(bytes);
}

sumac_payload *payload_wrap_bytes(char *bytes, size_t len, void (*release)(void *bytes, void *context),
                                  void *context)
{
    memset(bytes + len, 0, SUMAC_PADDING);
    sumac_payload *payload = MEM_NEW(sumac_payload);
    if (get_zmq()->zmq_msg_init_data(&payload->part, bytes, len + SUMAC_PADDING, release, context) != 0)
        fatal_exit_out_of_memory();
    return payload;
}

sumac_payload *payload_from_buffer(sumac_buffer *buffer)
{
    if (!buffer->data)
        buffer_grow(buffer, 0);
    sumac_payload *payload = payload_wrap_bytes(buffer->data, buffer->len, free_bytes, nullptr);
    *buffer = (sumac_buffer){};
    return payload;
}

sumac_payload *payload_copy(sumac_text bytes)
{
    sumac_buffer copy = {};
    buffer_append_text(&copy, bytes);
    return payload_from_buffer(&copy);
}

static sumac_payload *payload_new_empty(void)
{
    sumac_payload *payload = MEM_NEW(sumac_payload);
    get_zmq()->zmq_msg_init(&payload->part);
    return payload;
}

sumac_payload *payload_from_part(zmq_msg_t *part)
{
    size_t size = get_zmq()->zmq_msg_size(part);
    if (size < SUMAC_PADDING)
        return nullptr;
    if (size <= SHARED_BUFFER_BYTES)
        return payload_copy((sumac_text){get_zmq()->zmq_msg_data(part), size - SUMAC_PADDING});
    sumac_payload *payload = payload_new_empty();
    get_zmq()->zmq_msg_move(&payload->part, part);
    return payload;
}

sumac_payload *payload_share(sumac_payload *payload)
{
    sumac_payload *shared = payload_new_empty();
    get_zmq()->zmq_msg_copy(&shared->part, &payload->part);
    return shared;
}

void payload_free(void *payload)
{
    if (payload)
        get_zmq()->zmq_msg_close(&((sumac_payload *)payload)->part);
    free(payload);
}

sumac_text payload_get_bytes(sumac_payload *payload)
{
    return (sumac_text){get_zmq()->zmq_msg_data(&payload->part),
                        get_zmq()->zmq_msg_size(&payload->part) - SUMAC_PADDING};
}

void payload_tune_allocator(uint64_t budget_bytes)
{
    int threshold_bytes = (int)MIN(MAX(budget_bytes / 16, MIB), 16 * MIB);
    mallopt(M_MMAP_THRESHOLD, threshold_bytes);
    mallopt(M_TRIM_THRESHOLD, 2 * threshold_bytes);
    mallopt(M_TOP_PAD, threshold_bytes / 4);
}
