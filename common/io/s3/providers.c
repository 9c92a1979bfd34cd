#include "common/io/s3/providers.h"

#include "common/base/interrupt.h"
#include "common/io/s3/text.h"
#include "common/io/s3/xml.h"
#include "common/value/digits.h"
#include "common/value/time.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <sys/wait.h>

constexpr size_t MAX_DOCUMENT_BYTES = 64 * KIB;
constexpr long METADATA_TIMEOUT_MS = 1000;
constexpr long CONTAINER_TIMEOUT_MS = 2000;

[[nodiscard]] static bool finish_credentials(sumac_aws_credentials *credentials, const char *expiration,
                                             sumac_error *err)
{
    if (!credentials->key_id || !*credentials->key_id || !credentials->secret || !*credentials->secret)
        return sumac_fail(err, SUMAC_EDATA, nullptr, "the response has no AccessKeyId or no SecretAccessKey");
    if (credentials->session_token && !*credentials->session_token)
        credentials->session_token = nullptr;
    sumac_time time = 0;
    if (*expiration && time_parse(text_from_string(expiration), &(sumac_time_rules){}, &time) != TIME_OK)
        return sumac_fail(err, SUMAC_EDATA, nullptr, "the Expiration of the response is not a timestamp");
    credentials->expiration = time / TIME_SECOND;
    return true;
}

/*
 * Decodes the JSON string whose opening quote is at `*cursor` in place, and advances `*cursor` past it.
 * Credentials are ASCII, so any other \u escape becomes a question mark.
 */
static const char *decode_json_string(char **cursor, const char *end)
{
    char *string = *cursor, *dest = string, *source = string + 1;
    while (source < end && *source != '"') {
        char byte = *source++;
        if (byte == '\\' && source < end) {
            static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
            const char *letter = memchr(letters, *source, strlen(letters));
            int32_t code = *source == 'u' ? parse_hex_digits(source + 1, end, 4) : -1;
            byte = (char)(letter        ? controls[letter - letters]
                          : code < 0    ? *source
                          : code < 0x80 ? code
                                        : '?');
            source += code < 0 ? 1 : 5;
        }
        *dest++ = byte;
    }
    *dest = '\0';
    *cursor = source + (source < end);
    return string;
}

bool provider_parse_json(sumac_text json, sumac_aws_credentials *credentials, sumac_arena *arena,
                         sumac_error *err)
{
    *credentials = (sumac_aws_credentials){};
    const char *expiration = "";
    const struct {
        const char *name, **value;
    } members[] = {{"AccessKeyId", &credentials->key_id},
                   {"SecretAccessKey", &credentials->secret},
                   {"SessionToken", &credentials->session_token},
                   {"Token", &credentials->session_token},
                   {"Expiration", &expiration}};
    char *cursor = (char *)arena_copy(arena, json).data, *end = cursor + json.len;
    const char *name = "";
    int depth = 0;
    for (bool is_value = false; cursor < end;) {
        if (*cursor != '"') {
            depth += (*cursor == '{' || *cursor == '[') - (*cursor == '}' || *cursor == ']');
            is_value = *cursor == ':' || (is_value && *cursor != ',');
            cursor++;
            continue;
        }
        const char *string = decode_json_string(&cursor, end);
        if (!is_value)
            name = string;
        for (size_t i = 0; is_value && depth == 1 && i < countof(members); i++)
            if (strcmp(name, members[i].name) == 0)
                *members[i].value = string;
    }
    return depth == 0 ? finish_credentials(credentials, expiration, err)
                      : sumac_fail(err, SUMAC_EDATA, nullptr, "the response is not valid JSON");
}

bool provider_run_process(const sumac_aws_settings *settings, const char *command,
                          sumac_aws_credentials *credentials, sumac_error *err)
{
    /* Stdin may be the job's input, so the command must not read it. */
    const char *script = arena_printf(settings->arena, "exec </dev/null; %s", command).data;
    FILE *pipe = popen(script, "re"); // NOLINT(bugprone-command-processor,cert-env33-c): intended
    if (!pipe)
        return sumac_fail_errno(err, nullptr, "cannot run credential_process");
    char *output = arena_alloc(settings->arena, MAX_DOCUMENT_BYTES);
    size_t len = fread(output, 1, MAX_DOCUMENT_BYTES, pipe);
    int status = pclose(pipe);
    if (status != 0)
        return sumac_fail(err, SUMAC_EDATA, "Run the command in ~/.aws/config by hand to see why.",
                          "credential_process exited with status %d",
                          WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    return provider_parse_json((sumac_text){output, len}, credentials, settings->arena, err) ||
           sumac_add_context(err, "credential_process");
}

/* Sends `request` up to `max_attempts` times, and fails unless the status is 200. Sets `*body` in either
 * case. */
[[nodiscard]] static bool fetch_document(const sumac_aws_settings *settings, sumac_http_request request,
                                         int max_attempts, sumac_text *body, sumac_error *err)
{
    request.max_body_bytes = MAX_DOCUMENT_BYTES;
    request.ca_bundle = settings->ca_bundle;
    request.ignores_interrupt = true; /* aborting an upload after an interrupt needs credentials too */
    sumac_http_response response = {};
    for (int attempt_count = 1;; attempt_count++) {
        sumac_http_outcome outcome = http_send_request(&request, &response, err);
        if (outcome == HTTP_COMPLETED && response.status != 200)
            sumac_fail(err, SUMAC_EDATA, nullptr, "the server returned %ld", response.status);
        bool is_transient = outcome == HTTP_RETRYABLE || http_is_transient_status(response.status);
        if (!is_transient || attempt_count == max_attempts || !interrupt_check(err))
            break;
        http_wait_before_retry(attempt_count);
    }
    *body = arena_copy(settings->arena, response.body.len ? buffer_get_text(&response.body) : TEXT(""));
    buffer_free(&response.body);
    return response.status == 200;
}

/* Reads a token file, which its issuer replaces periodically. Returns NULL on failure. */
[[nodiscard]] static const char *read_token(const char *path, sumac_arena *arena, sumac_error *err)
{
    sumac_text content = aws_read_file(path, arena);
    if (!text_is_null(content))
        return arena_copy(arena, (sumac_text){content.data, strcspn(content.data, "\r\n")}).data;
    sumac_fail_errno(err, nullptr, "cannot read the token file %s", path);
    return nullptr;
}

static sumac_text encode_role_form(const sumac_aws_role *role, const char *token, sumac_arena *arena)
{
    const char *const parameters[][2] = {
        {"RoleArn", role->arn},
        {"RoleSessionName", role->session_name ? role->session_name : "sumac"},
        {"ExternalId", token ? nullptr : role->external_id},
        {"DurationSeconds", role->duration_seconds},
        {"WebIdentityToken", token},
    };
    sumac_buffer form = {};
    buffer_printf(&form, "Action=AssumeRole%s&Version=2011-06-15", token ? "WithWebIdentity" : "");
    for (size_t i = 0; i < countof(parameters); i++) {
        if (parameters[i][1]) {
            buffer_printf(&form, "&%s=", parameters[i][0]);
            s3_encode_url(&form, text_from_string(parameters[i][1]), false);
        }
    }
    sumac_text text = arena_copy(arena, buffer_get_text(&form));
    buffer_free(&form);
    return text;
}

[[nodiscard]] static bool call_sts(const sumac_aws_settings *settings, const sumac_aws_role *role,
                                   sumac_aws_credentials *credentials, sumac_error *err)
{
    sumac_arena *arena = settings->arena;
    const char *endpoint, *token = nullptr;
    if (!aws_find_endpoint(settings, "sts", "AWS_ENDPOINT_URL_STS", &endpoint, err) ||
        (role->token_path && !(token = read_token(role->token_path, arena, err))))
        return false;
    sumac_http_request request = {.method = "POST",
                                  .url = endpoint
                                             ? arena_printf(arena, "%s/", endpoint).data
                                             : arena_printf(arena, "https://sts.%s.%s/", settings->region,
                                                            aws_get_domain(settings->region))
                                                   .data,
                                  .headers = {{"Content-Type", "application/x-www-form-urlencoded"}},
                                  .body = encode_role_form(role, token, arena),
                                  .credentials = role->caller,
                                  .region = settings->region,
                                  .service = "sts"};
    sumac_text body;
    if (!fetch_document(settings, request, HTTP_MAX_ATTEMPTS, &body, err)) {
        /* The Message element is omitted, because it may quote the request's tokens. */
        const char *code = xml_get_text(xml_parse(body, arena, &(sumac_error){}), "Code");
        return *code &&
               sumac_fail(err, SUMAC_EDATA,
                          "Check the role's trust policy, and the credentials or token that assume it.",
                          "STS returned %s", code);
    }
    const sumac_xml_element *root = xml_parse(body, arena, err);
    *credentials = (sumac_aws_credentials){.key_id = xml_get_text(root, "AccessKeyId"),
                                           .secret = xml_get_text(root, "SecretAccessKey"),
                                           .session_token = xml_get_text(root, "SessionToken")};
    return root && finish_credentials(credentials, xml_get_text(root, "Expiration"), err);
}

bool provider_assume_role(const sumac_aws_settings *settings, const sumac_aws_role *role,
                          sumac_aws_credentials *credentials, sumac_error *err)
{
    return call_sts(settings, role, credentials, err) ||
           sumac_add_context(err, "cannot assume the role %s",
                             role->arn ? role->arn : "of the web identity token");
}

bool provider_is_allowed_container_url(const char *url)
{
    static const char *const hosts[] = {"localhost", "[::1]", "169.254.170.2", "169.254.170.23",
                                        "[fd00:ec2::23]"};
    if (!text_starts_with(text_from_string(url), TEXT("http://")))
        return text_starts_with(text_from_string(url), TEXT("https://"));
    const char *start = url + strlen("http://");
    const char *end =
        *start == '[' && strchr(start, ']') ? strchr(start, ']') + 1 : start + strcspn(start, ":/");
    const char *path = *end == ':' ? end + 1 + strspn(end + 1, "0123456789") : end;
    char host[INET6_ADDRSTRLEN];
    if ((*path && *path != '/') ||
        (size_t)snprintf(host, sizeof host, "%.*s", (int)(end - start), start) >= sizeof host)
        return false;
    for (size_t i = 0; i < countof(hosts); i++)
        if (strcasecmp(host, hosts[i]) == 0)
            return true;
    struct in_addr address;
    return inet_pton(AF_INET, host, &address) == 1 &&
           ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool provider_query_container(const sumac_aws_settings *settings, sumac_aws_credentials *credentials,
                              sumac_error *err)
{
    sumac_arena *arena = settings->arena;
    const char *path = aws_get_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *url = path ? arena_printf(arena, "http://169.254.170.2%s", path).data
                           : aws_get_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    if (!url)
        return true;
    if (!provider_is_allowed_container_url(url))
        return sumac_fail(
            err, SUMAC_EDATA, "Check AWS_CONTAINER_CREDENTIALS_FULL_URI.",
            "the container credential endpoint must use https://, loopback, or the address of ECS or EKS");
    const char *token_path = aws_get_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    const char *token = token_path ? read_token(token_path, arena, err)
                                   : aws_get_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    if (token_path && !token)
        return false;
    sumac_http_request request = {.url = url,
                                  .headers = {{"Authorization", token}},
                                  .timeout_ms = CONTAINER_TIMEOUT_MS,
                                  .bypasses_proxy = true};
    sumac_text body;
    if (fetch_document(settings, request, HTTP_MAX_ATTEMPTS, &body, err) &&
        provider_parse_json(body, credentials, arena, err))
        return true;
    sumac_set_hint(err, "Check the AWS_CONTAINER_* variables, and the role of the task or pod.");
    return sumac_add_context(err, "cannot get credentials from the container endpoint");
}

static const char *get_metadata_endpoint(const sumac_aws_settings *settings)
{
    const char *endpoint =
        aws_get_setting(settings, "AWS_EC2_METADATA_SERVICE_ENDPOINT", "ec2_metadata_service_endpoint");
    if (endpoint)
        return s3_strip_trailing_slash(endpoint, settings->arena);
    const char *mode = aws_get_setting(settings, "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE",
                                       "ec2_metadata_service_endpoint_mode");
    return mode && strcasecmp(mode, "IPv6") == 0 ? "http://[fd00:ec2::254]" : "http://169.254.169.254";
}

bool provider_query_instance(const sumac_aws_settings *settings, sumac_aws_credentials *credentials,
                             sumac_error *err)
{
    const char *disabled = aws_get_variable("AWS_EC2_METADATA_DISABLED");
    if (disabled && strcasecmp(disabled, "true") == 0)
        return true;
    sumac_arena *arena = settings->arena;
    const char *endpoint = get_metadata_endpoint(settings);
    sumac_http_request request = {.method = "PUT",
                                  .url = arena_printf(arena, "%s/latest/api/token", endpoint).data,
                                  .headers = {{"X-aws-ec2-metadata-token-ttl-seconds", "60"}},
                                  .timeout_ms = METADATA_TIMEOUT_MS,
                                  .bypasses_proxy = true};
    sumac_text token, role_name, body;
    /* Most machines have no such service, so the first request is not retried. */
    if (!fetch_document(settings, request, 1, &token, err))
        return true;
    request.method = "GET";
    request.url = arena_printf(arena, "%s/latest/meta-data/iam/security-credentials/", endpoint).data;
    request.headers[0] = (sumac_http_header){"X-aws-ec2-metadata-token", token.data};
    if (!fetch_document(settings, request, HTTP_MAX_ATTEMPTS, &role_name, err) || !role_name.len)
        return true; /* the instance has no role */
    request.url =
        arena_printf(arena, "%s%.*s", request.url, (int)strcspn(role_name.data, "\r\n"), role_name.data).data;
    if (fetch_document(settings, request, HTTP_MAX_ATTEMPTS, &body, err) &&
        provider_parse_json(body, credentials, arena, err))
        return true;
    sumac_set_hint(err, "Check the instance's role, or set AWS_EC2_METADATA_DISABLED=true.");
    return sumac_add_context(err, "cannot get credentials from the instance metadata service");
}
