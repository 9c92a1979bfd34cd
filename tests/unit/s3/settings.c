#include "common/io/s3/settings.h"

#include "common/io/s3/providers.h"

#include <criterion/criterion.h>
#include <stdlib.h>

static const char CONFIG[] = "[profile plain]\r\n"
                             "endpoint_url = http://plain/\r\n"
                             "[profile other-service]\n"
                             "dynamodb =\n"
                             "  endpoint_url = http://dynamodb\n"
                             "region = eu-west-3\n"
                             "[profile  minio] # a comment\n"
                             "  services = local\n"
                             "  endpoint_url = http://fallback\n"
                             "  # endpoint_url = http://comment\n"
                             "[services local]\n"
                             "s3 =\n"
                             "  endpoint_url = http://minio\n"
                             "dynamodb =\n"
                             "  endpoint_url = http://dynamodb\n"
                             "[profile dangling]\n"
                             "services = absent\n";

static const char *find_endpoint(sumac_aws_settings *settings, const char *profile, const char *service)
{
    const char *endpoint;
    settings->profile = profile;
    if (!aws_find_endpoint(settings, service, "AWS_ENDPOINT_URL_S3", &endpoint, &(sumac_error){}))
        return "error";
    return endpoint ? endpoint : "default";
}

Test(aws_settings, resolves_each_service_endpoint)
{
    unsetenv("AWS_ENDPOINT_URL");
    unsetenv("AWS_ENDPOINT_URL_S3");
    sumac_arena arena = {};
    sumac_aws_settings settings = {.arena = &arena};
    aws_settings_parse(&settings, text_from_string(CONFIG));
    cr_expect_str_eq(find_endpoint(&settings, "plain", "s3"), "http://plain");
    cr_expect_str_eq(find_endpoint(&settings, "other-service", "s3"), "default");
    cr_expect_str_eq(aws_get_profile_value(&settings, "other-service", "region"), "eu-west-3");
    cr_expect_str_eq(find_endpoint(&settings, "minio", "s3"), "http://minio");
    cr_expect_str_eq(find_endpoint(&settings, "minio", "sts"), "http://fallback");
    cr_expect_str_eq(find_endpoint(&settings, "dangling", "s3"), "error");
    setenv("AWS_ENDPOINT_URL", "http://global", true);
    cr_expect_str_eq(find_endpoint(&settings, "minio", "s3"), "http://global");
    setenv("AWS_ENDPOINT_URL_S3", "http://specific", true);
    cr_expect_str_eq(find_endpoint(&settings, "minio", "s3"), "http://specific");
    arena_free(&arena);
}

Test(aws_providers, parses_only_top_level_json_members)
{
    sumac_arena arena = {};
    sumac_aws_credentials credentials;
    sumac_error err;
    sumac_text json =
        TEXT("{\"Version\": 1, \"AccessKeyId\": \"Token\", \"SessionToken\": null,\n"
             "\"SecretAccessKey\" : \"a\\/\\u002b\\\"}\", \"Other\": {\"AccessKeyId\": \"x\"},\n"
             "\"Expiration\": \"1970-01-01T02:00:01.5+01:00\"}");
    cr_assert(provider_parse_json(json, &credentials, &arena, &err), "%s", err.message);
    cr_expect_str_eq(credentials.key_id, "Token");
    cr_expect_str_eq(credentials.secret, "a/+\"}");
    cr_expect_null(credentials.session_token);
    cr_expect_eq(credentials.expiration, 3601);
    for (size_t len = 0; len < json.len; len++)
        cr_expect_not(provider_parse_json((sumac_text){json.data, len}, &credentials, &arena, &err), "%zu",
                      len);
    arena_free(&arena);
}

Test(aws_providers, restricts_unencrypted_container_endpoints)
{
    static const char *const allowed[] = {"https://example.com/a", "http://127.0.0.2:80/a",
                                          "http://localhost", "http://[::1]:80/",
                                          "http://169.254.170.23/v1/credentials"};
    static const char *const rejected[] = {"http://example.com/",
                                           "http://127.0.0.1.example.com/",
                                           "file:///a",
                                           "http://localhost:80@example.com/",
                                           "http://[::1]@example.com/",
                                           "http://"};
    for (size_t i = 0; i < countof(allowed); i++)
        cr_expect(provider_is_allowed_container_url(allowed[i]), "%s", allowed[i]);
    for (size_t i = 0; i < countof(rejected); i++)
        cr_expect_not(provider_is_allowed_container_url(rejected[i]), "%s", rejected[i]);
}
