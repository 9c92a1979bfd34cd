#include "proto/tunnel.h"

#include <criterion/criterion.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

typedef struct {
    int listen_fd;
    struct sockaddr_un address;
    socklen_t address_len;
} listener;

static listener open_listener(void)
{
    listener self = {socket(AF_UNIX, SOCK_STREAM, 0), {AF_UNIX}, sizeof self.address};
    cr_assert_eq(bind(self.listen_fd, (struct sockaddr *)&self.address, sizeof(sa_family_t)), 0);
    cr_assert_eq(listen(self.listen_fd, 8), 0);
    getsockname(self.listen_fd, (struct sockaddr *)&self.address, &self.address_len);
    return self;
}

static int connect_to_listener(const void *context)
{
    const listener *target = context;
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    return connect(fd, (const struct sockaddr *)&target->address, target->address_len) == 0 ? fd : -1;
}

static void *run_tunnel(void *config)
{
    return tunnel_run(config, &(sumac_error){}) ? config : nullptr;
}

Test(tunnel, a_blocked_channel_neither_delays_another_nor_loses_data, .timeout = 60)
{
    signal(SIGPIPE, SIG_IGN);
    int stream[2];
    cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, stream), 0);
    listener relay = open_listener(), server = open_listener();
    sumac_tunnel_config ends[] = {{stream[0], stream[0], relay.listen_fd},
                                  {stream[1], stream[1], -1, connect_to_listener, &server}};
    pthread_t threads[2];
    for (size_t i = 0; i < countof(threads); i++)
        pthread_create(&threads[i], nullptr, run_tunnel, &ends[i]);

    int blocked_client = connect_to_listener(&relay),
        blocked_server = accept(server.listen_fd, nullptr, nullptr);
    static char block[64 * KIB];
    size_t sent_bytes = 0, received_bytes = 0;
    while (poll(&(struct pollfd){blocked_server, POLLOUT}, 1, 300) > 0) {
        sent_bytes += (size_t)send(blocked_server, block, sizeof block, MSG_DONTWAIT);
        cr_assert_lt(sent_bytes, 16 * MIB, "flow control does not stop the sender");
    }
    int other_client = connect_to_listener(&relay), other_server = accept(server.listen_fd, nullptr, nullptr);
    cr_assert_eq(write(other_server, "x", 1), 1);
    cr_assert_eq(read(other_client, block, sizeof block), 1);

    close(blocked_server);
    for (ssize_t len; (len = read(blocked_client, block, sizeof block)) > 0;)
        received_bytes += (size_t)len;
    cr_assert_eq(received_bytes, sent_bytes);
    shutdown(stream[0], SHUT_RDWR);
    for (size_t i = 0; i < countof(threads); i++) {
        void *result;
        pthread_join(threads[i], &result);
        cr_assert_not_null(result);
    }
}
