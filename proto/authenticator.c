#include "proto/authenticator.h"

#include "common/base/memory.h"
#include "common/base/text.h"
#include "proto/zeromq.h"

#include <errno.h>
#include <pthread.h>

/* The message parts of a ZAP request, as defined by ZeroMQ RFC 27. */
enum {
    ZAP_VERSION,
    ZAP_ID,
    ZAP_DOMAIN,
    ZAP_ADDRESS,
    ZAP_IDENTITY,
    ZAP_MECHANISM,
    ZAP_CLIENT_KEY,
    ZAP_PART_COUNT
};

struct sumac_authenticator {
    void *socket;
    pthread_t thread;
    uint8_t authorized_key[32];
};

/* Returns false once the context is shut down. */
static bool handle_zap_request(sumac_authenticator *authenticator)
{
    char buffers[ZAP_PART_COUNT][64];
    sumac_text request[ZAP_PART_COUNT] = {};
    int has_more = 1;
    for (size_t i = 0; has_more; i++) {
        size_t part_index = MIN(i, ZAP_PART_COUNT - 1), size = sizeof has_more;
        int len = (int)TEMP_FAILURE_RETRY(
            get_zmq()->zmq_recv(authenticator->socket, buffers[part_index], sizeof buffers[part_index], 0));
        if (len < 0 || get_zmq()->zmq_getsockopt(authenticator->socket, ZMQ_RCVMORE, &has_more, &size) != 0)
            return false;
        request[part_index] = (sumac_text){buffers[part_index], MIN((size_t)len, sizeof buffers[part_index])};
    }
    bool is_authorized =
        text_equal(request[ZAP_MECHANISM], TEXT("CURVE")) &&
        text_equal(request[ZAP_CLIENT_KEY], (sumac_text){(const char *)authenticator->authorized_key,
                                                         sizeof authenticator->authorized_key});
    const sumac_text reply[] = {TEXT("1.0"), request[ZAP_ID], is_authorized ? TEXT("200") : TEXT("400"),
                                TEXT(""),    TEXT(""),        TEXT("")};
    for (size_t i = 0; i < countof(reply); i++)
        TEMP_FAILURE_RETRY(get_zmq()->zmq_send(authenticator->socket, reply[i].data, reply[i].len,
                                               i + 1 < countof(reply) ? ZMQ_SNDMORE : 0));
    return true;
}

static void *run_authenticator_thread(void *authenticator)
{
    while (handle_zap_request(authenticator))
        continue;
    return nullptr;
}

sumac_authenticator *authenticator_start(void *context, const sumac_key *key, sumac_error *err)
{
    sumac_authenticator *authenticator = MEM_NEW(sumac_authenticator);
    get_zmq()->zmq_z85_decode(authenticator->authorized_key, key->public);
    authenticator->socket = get_zmq()->zmq_socket(context, ZMQ_REP);
    if (authenticator->socket && get_zmq()->zmq_bind(authenticator->socket, "inproc://zeromq.zap.01") == 0 &&
        (errno = pthread_create(&authenticator->thread, nullptr, run_authenticator_thread, authenticator)) ==
            0)
        return authenticator;
    sumac_fail_errno(err, nullptr, "cannot start to authenticate workers");
    get_zmq()->zmq_close(authenticator->socket);
    free(authenticator);
    return nullptr;
}

void authenticator_stop(sumac_authenticator **authenticator)
{
    if (!*authenticator)
        return;
    pthread_join((*authenticator)->thread, nullptr);
    get_zmq()->zmq_close((*authenticator)->socket);
    free(*authenticator);
    *authenticator = nullptr;
}
