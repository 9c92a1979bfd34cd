/*
 * Loads ZeroMQ on first use. Loading it and its dependencies takes a third of a small job's run time, so the
 * coordinator starts its workers first, and all processes load it concurrently.
 */
#pragma once

#include "common/base/library.h"

#include <zmq.h>

/* clang-format off */
#define ZEROMQ_FUNCTIONS(X) \
    X(zmq_ctx_new) X(zmq_ctx_shutdown) X(zmq_ctx_term) X(zmq_strerror) \
    X(zmq_socket) X(zmq_socket_monitor) X(zmq_getsockopt) X(zmq_setsockopt) \
    X(zmq_bind) X(zmq_connect) X(zmq_close) \
    X(zmq_send) X(zmq_recv) X(zmq_poll) \
    X(zmq_msg_init) X(zmq_msg_init_data) X(zmq_msg_copy) X(zmq_msg_move) X(zmq_msg_close) \
    X(zmq_msg_data) X(zmq_msg_size) X(zmq_msg_more) X(zmq_msg_get) \
    X(zmq_msg_send) X(zmq_msg_recv) \
    X(zmq_curve_keypair) X(zmq_curve_public) X(zmq_z85_decode)
/* clang-format on */

typedef LIBRARY_TABLE(ZEROMQ_FUNCTIONS) sumac_zeromq;

/* Returns the function table. Exits the process if the library is missing, as the dynamic linker would. */
const sumac_zeromq *get_zmq(void);
