/* Fuzzes what sumac reads from AWS's files and services, and from an ssh session. */
#include "tests/fuzz/fuzz.h"

#include "common/io/s3/providers.h"
#include "common/io/s3/xml.h"
#include "proto/tunnel.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

void fuzz_aws(const char *, sumac_text bytes)
{
    sumac_arena arena = {};
    sumac_error err;
    sumac_aws_settings settings = {.arena = &arena, .profile = "default"};
    aws_settings_parse(&settings, bytes);
    const char *endpoint;
    if (aws_find_endpoint(&settings, "s3", "AWS_ENDPOINT_URL_S3", &endpoint, &err) && endpoint)
        REQUIRE(text_starts_with(text_from_string(endpoint), TEXT("http")));
    sumac_aws_credentials credentials;
    if (provider_parse_json(bytes, &credentials, &arena, &err))
        REQUIRE(strlen(credentials.key_id) + strlen(credentials.secret) < bytes.len);
    REQUIRE(xml_get_text(xml_parse(bytes, &arena, &err), "Key"));
    arena_free(&arena);
}

static int open_null_channel(const void *)
{
    return open("/dev/null", O_RDWR | O_CLOEXEC);
}

void fuzz_tunnel(const char *, sumac_text bytes)
{
    sumac_tunnel_config config = {.input_fd = memfd_create("stream", MFD_CLOEXEC),
                                  .output_fd = open_null_channel(nullptr),
                                  .listen_fd = -1,
                                  .connect_channel = open_null_channel};
    REQUIRE(pwrite(config.input_fd, bytes.data, bytes.len, 0) == (ssize_t)bytes.len);
    sumac_error err = {};
    REQUIRE(tunnel_run(&config, &err) || err.message[0]);
    close(config.input_fd);
    close(config.output_fd);
}
