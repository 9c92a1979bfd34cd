/*
 * Multiplexes socket connections over one byte stream: the stdin and stdout of a worker that ssh started.
 * Each connection is a channel with its own flow control, so a stopped worker process does not delay the
 * others.
 */
#pragma once

#include "common/base/error.h"

/*
 * The worker's end writes this line first, because a login shell may have printed text before it. The
 * coordinator's end replies with the key's line. Frames follow in both directions.
 */
#define TUNNEL_START_LINE "sumac-tunnel-1"

typedef enum : uint32_t { TUNNEL_OPEN, TUNNEL_DATA, TUNNEL_CREDIT, TUNNEL_CLOSE } sumac_tunnel_frame_kind;

/* The fields are little-endian. Only a TUNNEL_DATA frame has a payload. */
typedef struct {
    sumac_tunnel_frame_kind kind;
    uint32_t channel_id;
    uint32_t byte_count; /* the length of the payload, or the credit that is returned */
} sumac_tunnel_header;

typedef struct {
    int input_fd, output_fd; /* the byte stream; both are made non-blocking */
    int listen_fd;           /* the worker's end opens a channel for each connection to it; otherwise -1 */
    /* The coordinator's end calls this for each channel. Returns a connected socket, or -1. */
    int (*connect_channel)(const void *context);
    const void *context;
} sumac_tunnel_config;

/*
 * Relays data until the stream ends. Fails if it contains an invalid frame. The caller must ignore SIGPIPE,
 * and keeps ownership of the descriptors in `config`.
 */
[[nodiscard]] bool tunnel_run(const sumac_tunnel_config *config, sumac_error *err);
