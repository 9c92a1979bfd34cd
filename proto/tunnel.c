#include "proto/tunnel.h"

#include "common/base/buffer.h"
#include "common/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

constexpr uint32_t MAX_PAYLOAD_BYTES = 64 * KIB;
/* The most that a channel may have in flight. It matches the window of an OpenSSH session. */
constexpr uint32_t WINDOW_BYTES = 2 * MIB;
/* The channels are not read while this much waits for the stream. */
constexpr size_t MAX_QUEUED_BYTES = 256 * KIB;
constexpr size_t MAX_CHANNELS = 8192;

typedef enum : uint8_t { POLL_INPUT, POLL_OUTPUT, POLL_LISTENER, POLL_FIRST_CHANNEL } poll_index;

typedef struct {
    sumac_buffer bytes;
    size_t offset; /* the bytes before it have been consumed */
} byte_queue;

typedef struct {
    uint32_t id;
    int fd;                  /* -1 once it is closed */
    uint32_t send_credit;    /* the bytes that the peer can still accept */
    uint32_t consumed_bytes; /* delivered, but not yet returned to the peer as credit */
    byte_queue received;
    bool is_closed_by_peer;
} channel;

typedef struct {
    const sumac_tunnel_config *config;
    byte_queue input, output;
    channel *channels;
    size_t channel_count, channel_capacity;
    uint32_t next_channel_id;
    struct pollfd *poll_fds;
    size_t poll_capacity;
    bool has_ended;
} tunnel;

static size_t get_queued_bytes(const byte_queue *queue)
{
    return queue->bytes.len - queue->offset;
}

static void consume_bytes(byte_queue *queue, size_t len)
{
    queue->offset += len;
    size_t remaining_bytes = get_queued_bytes(queue);
    if (queue->offset <= remaining_bytes)
        return;
    memmove(queue->bytes.data, queue->bytes.data + queue->offset, remaining_bytes);
    queue->bytes.len = remaining_bytes;
    queue->offset = 0;
}

static bool is_transient_failure(ssize_t result)
{
    return result < 0 && (errno == EAGAIN || errno == EINTR);
}

/* Writes as much of `queue` as `fd` accepts. If `fd` has failed, discards the queue and returns false. */
static bool flush_queue(byte_queue *queue, int fd)
{
    size_t len = get_queued_bytes(queue);
    ssize_t written = len ? write(fd, queue->bytes.data + queue->offset, len) : 0;
    if (is_transient_failure(written))
        return true;
    consume_bytes(queue, written < 0 ? len : (size_t)written);
    return written >= 0;
}

static void send_header(tunnel *self, sumac_tunnel_frame_kind kind, uint32_t channel_id, uint32_t byte_count)
{
    sumac_tunnel_header header = {kind, channel_id, byte_count};
    buffer_append(&self->output.bytes, &header, sizeof header);
}

static void set_nonblocking(int fd)
{
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

static void add_channel(tunnel *self, uint32_t id, int fd)
{
    set_nonblocking(fd);
    MEM_RESERVE(self->channels, self->channel_capacity, self->channel_count + 1);
    self->channels[self->channel_count++] = (channel){.id = id, .fd = fd, .send_credit = WINDOW_BYTES};
}

static channel *find_channel(const tunnel *self, uint32_t id)
{
    for (size_t i = 0; i < self->channel_count; i++)
        if (self->channels[i].id == id)
            return &self->channels[i];
    return nullptr;
}

static void close_channel(channel *target)
{
    close(target->fd);
    target->fd = -1;
    buffer_free(&target->received.bytes);
}

static void accept_channel(tunnel *self)
{
    int fd = accept4(self->config->listen_fd, nullptr, nullptr, SOCK_CLOEXEC);
    if (fd < 0)
        return;
    /* Any user can connect to an abstract socket. */
    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0 ||
        peer.uid != geteuid()) {
        close(fd);
        return;
    }
    add_channel(self, self->next_channel_id, fd);
    send_header(self, TUNNEL_OPEN, self->next_channel_id++, 0);
}

static void connect_channel(tunnel *self, uint32_t id)
{
    int fd = self->channel_count < MAX_CHANNELS ? self->config->connect_channel(self->config->context) : -1;
    if (fd >= 0)
        add_channel(self, id, fd);
    else
        send_header(self, TUNNEL_CLOSE, id, 0);
}

/* Returns false if the frame is invalid. Frames for a channel that this end has closed are ignored. */
static bool handle_frame(tunnel *self, sumac_tunnel_header header, const char *payload)
{
    channel *target = find_channel(self, header.channel_id);
    switch (header.kind) {
    case TUNNEL_OPEN:
        if (target || !self->config->connect_channel)
            return false;
        connect_channel(self, header.channel_id);
        return true;
    case TUNNEL_DATA:
        if (target)
            buffer_append(&target->received.bytes, payload, header.byte_count);
        return !target || get_queued_bytes(&target->received) <= WINDOW_BYTES;
    case TUNNEL_CREDIT:
        if (!target || header.byte_count > WINDOW_BYTES - target->send_credit)
            return !target;
        target->send_credit += header.byte_count;
        return true;
    case TUNNEL_CLOSE:
        if (target)
            target->is_closed_by_peer = true;
        return true;
    }
    return false;
}

/* Reads from the stream and handles its complete frames. Returns false if one is invalid. */
static bool receive_frames(tunnel *self)
{
    byte_queue *input = &self->input;
    ssize_t len =
        read(self->config->input_fd, buffer_reserve(&input->bytes, MAX_QUEUED_BYTES), MAX_QUEUED_BYTES);
    if (len <= 0) {
        self->has_ended = !is_transient_failure(len);
        return true;
    }
    input->bytes.len += (size_t)len;
    for (sumac_tunnel_header header; get_queued_bytes(input) >= sizeof header;) {
        const char *frame = input->bytes.data + input->offset;
        memcpy(&header, frame, sizeof header);
        size_t payload_len = header.kind == TUNNEL_DATA ? header.byte_count : 0;
        if (payload_len > MAX_PAYLOAD_BYTES)
            return false;
        if (get_queued_bytes(input) < sizeof header + payload_len)
            break;
        if (!handle_frame(self, header, frame + sizeof header))
            return false;
        consume_bytes(input, sizeof header + payload_len);
    }
    return true;
}

static void read_channel(tunnel *self, channel *source)
{
    constexpr size_t header_bytes = sizeof(sumac_tunnel_header);
    char *payload = buffer_reserve(&self->output.bytes, header_bytes + MAX_PAYLOAD_BYTES) + header_bytes;
    ssize_t len = read(source->fd, payload, MIN(source->send_credit, MAX_PAYLOAD_BYTES));
    if (len > 0) {
        send_header(self, TUNNEL_DATA, source->id, (uint32_t)len);
        buffer_set_end(&self->output.bytes, payload + len);
        source->send_credit -= (uint32_t)len;
    } else if (!is_transient_failure(len)) {
        send_header(self, TUNNEL_CLOSE, source->id, 0);
        close_channel(source);
    }
}

static void write_channel(tunnel *self, channel *target)
{
    size_t queued_bytes = get_queued_bytes(&target->received);
    /* After a failed write the socket may still hold data, so it stays open until a read fails too. */
    flush_queue(&target->received, target->fd);
    target->consumed_bytes += (uint32_t)(queued_bytes - get_queued_bytes(&target->received));
    if (target->is_closed_by_peer && !get_queued_bytes(&target->received)) {
        close_channel(target);
    } else if (target->consumed_bytes >= WINDOW_BYTES / 8) {
        send_header(self, TUNNEL_CREDIT, target->id, target->consumed_bytes);
        target->consumed_bytes = 0;
    }
}

static struct pollfd make_poll_fd(int fd, bool awaits_input, bool awaits_output)
{
    return (struct pollfd){.fd = awaits_input || awaits_output ? fd : -1,
                           .events = (short)((awaits_input ? POLLIN : 0) | (awaits_output ? POLLOUT : 0))};
}

static void await_events(tunnel *self)
{
    size_t queued_bytes = get_queued_bytes(&self->output);
    MEM_RESERVE(self->poll_fds, self->poll_capacity, POLL_FIRST_CHANNEL + self->channel_count);
    self->poll_fds[POLL_INPUT] = make_poll_fd(self->config->input_fd, true, false);
    self->poll_fds[POLL_OUTPUT] = make_poll_fd(self->config->output_fd, false, queued_bytes > 0);
    self->poll_fds[POLL_LISTENER] = make_poll_fd(self->config->listen_fd, true, false);
    for (size_t i = 0; i < self->channel_count; i++) {
        const channel *item = &self->channels[i];
        bool may_send = item->send_credit && !item->is_closed_by_peer && queued_bytes < MAX_QUEUED_BYTES;
        self->poll_fds[POLL_FIRST_CHANNEL + i] =
            make_poll_fd(item->fd, may_send, get_queued_bytes(&item->received) > 0);
    }
    poll(self->poll_fds, POLL_FIRST_CHANNEL + self->channel_count, -1);
}

/* `polled_count` is the number of channels that existed during await_events. */
static void relay_channels(tunnel *self, size_t polled_count)
{
    size_t open_count = 0;
    for (size_t i = 0; i < self->channel_count; i++) {
        channel *item = &self->channels[i];
        struct pollfd polled = i < polled_count ? self->poll_fds[POLL_FIRST_CHANNEL + i] : (struct pollfd){};
        if (polled.events & POLLIN && polled.revents & ~POLLOUT)
            read_channel(self, item);
        if (item->fd >= 0)
            write_channel(self, item);
        if (item->fd >= 0)
            self->channels[open_count++] = *item;
    }
    self->channel_count = open_count;
}

bool tunnel_run(const sumac_tunnel_config *config, sumac_error *err)
{
    tunnel self = {.config = config};
    set_nonblocking(config->input_fd);
    set_nonblocking(config->output_fd);
    bool is_valid = true;
    while (is_valid && !self.has_ended) {
        await_events(&self);
        size_t polled_count = self.channel_count;
        is_valid = !self.poll_fds[POLL_INPUT].revents || receive_frames(&self);
        if (self.poll_fds[POLL_LISTENER].revents)
            accept_channel(&self);
        relay_channels(&self, polled_count);
        self.has_ended |= !flush_queue(&self.output, config->output_fd);
    }
    for (size_t i = 0; i < self.channel_count; i++)
        close_channel(&self.channels[i]);
    free(self.channels);
    free(self.poll_fds);
    buffer_free(&self.input.bytes);
    buffer_free(&self.output.bytes);
    return is_valid || sumac_fail(err, SUMAC_EDATA,
                                  "Check that no other program uses the stdin or stdout of the ssh session.",
                                  "the ssh session carried an invalid tunnel frame");
}
