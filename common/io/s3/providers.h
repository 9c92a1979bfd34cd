/*
 * The sources of temporary AWS credentials. Results are allocated in `settings->arena`. No error message
 * contains a credential or a token.
 */
#pragma once

#include "common/io/s3/http.h"
#include "common/io/s3/settings.h"

/* Leaves `credentials->key_id` NULL and succeeds if the source is not configured. */
typedef bool sumac_provider_fn(const sumac_aws_settings *settings, sumac_aws_credentials *credentials,
                               sumac_error *err);

/* Queries the endpoint of an ECS task or of EKS Pod Identity. */
[[nodiscard]] sumac_provider_fn provider_query_container;
/* Queries the EC2 instance metadata service, with IMDSv2. An unreachable service counts as not configured. */
[[nodiscard]] sumac_provider_fn provider_query_instance;

/* Runs `command`, the value of credential_process, in a shell. */
[[nodiscard]] bool provider_run_process(const sumac_aws_settings *settings, const char *command,
                                        sumac_aws_credentials *credentials, sumac_error *err);

typedef struct {
    const char *arn;
    const char *session_name, *external_id, *duration_seconds; /* optional */
    const char *token_path;                                    /* the file of a web identity token */
    sumac_aws_credentials caller;                              /* signs the request if `token_path` is NULL */
} sumac_aws_role;

/* Calls AssumeRole or AssumeRoleWithWebIdentity of STS. */
[[nodiscard]] bool provider_assume_role(const sumac_aws_settings *settings, const sumac_aws_role *role,
                                        sumac_aws_credentials *credentials, sumac_error *err);

/* Parses the JSON document of a credential process, a container endpoint or the metadata service. */
[[nodiscard]] bool provider_parse_json(sumac_text json, sumac_aws_credentials *credentials,
                                       sumac_arena *arena, sumac_error *err);
/* Returns true if a container's authorization token may be sent to `url`. */
bool provider_is_allowed_container_url(const char *url);
