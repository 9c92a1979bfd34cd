#include "common/io/s3/credentials.h"

#include "common/io/s3/providers.h"

#include <pthread.h>
#include <time.h>

/* Credentials are refreshed this long before they expire, or at half of their remaining time if that is
 * later. */
constexpr int64_t REFRESH_MARGIN_SECONDS = 300;
constexpr int MAX_ROLE_CHAIN_LENGTH = 16;

static const char CONFIG_HINT[] = "Check ~/.aws/config.";

static struct {
    pthread_mutex_t mutex;
    sumac_arena arena;
    sumac_aws_credentials credentials;
    int64_t refresh_time; /* seconds since 1970 */
} cache = {.mutex = PTHREAD_MUTEX_INITIALIZER};

[[nodiscard]] static bool check_secret(const sumac_aws_credentials *credentials, sumac_error *err)
{
    return !credentials->key_id || credentials->secret ||
           sumac_fail(err, SUMAC_EDATA, "Set AWS_SECRET_ACCESS_KEY, or aws_secret_access_key in the profile.",
                      "the AWS access key has no secret");
}

[[nodiscard]] static bool load_from_variables(const sumac_aws_settings *, sumac_aws_credentials *credentials,
                                              sumac_error *err)
{
    *credentials = (sumac_aws_credentials){.key_id = aws_get_variable("AWS_ACCESS_KEY_ID"),
                                           .secret = aws_get_variable("AWS_SECRET_ACCESS_KEY"),
                                           .session_token = aws_get_variable("AWS_SESSION_TOKEN")};
    return check_secret(credentials, err);
}

/* Loads the profile's access keys, or else runs its credential_process. */
[[nodiscard]] static bool load_profile_keys(const sumac_aws_settings *settings, const char *profile,
                                            sumac_aws_credentials *credentials, sumac_error *err)
{
    *credentials = (sumac_aws_credentials){
        .key_id = aws_get_profile_value(settings, profile, "aws_access_key_id"),
        .secret = aws_get_profile_value(settings, profile, "aws_secret_access_key"),
        .session_token = aws_get_profile_value(settings, profile, "aws_session_token")};
    const char *command = aws_get_profile_value(settings, profile, "credential_process");
    return !credentials->key_id && command ? provider_run_process(settings, command, credentials, err)
                                           : check_secret(credentials, err);
}

[[nodiscard]] static bool load_credential_source(const sumac_aws_settings *settings, const char *source,
                                                 sumac_aws_credentials *credentials, sumac_error *err)
{
    static const struct {
        const char *name;
        sumac_provider_fn *load;
    } sources[] = {{"Environment", load_from_variables},
                   {"EcsContainer", provider_query_container},
                   {"Ec2InstanceMetadata", provider_query_instance}};
    for (size_t i = 0; i < countof(sources); i++)
        if (strcasecmp(source, sources[i].name) == 0)
            return sources[i].load(settings, credentials, err);
    return sumac_fail(err, SUMAC_EDATA, "Use Environment, EcsContainer or Ec2InstanceMetadata.",
                      "unknown credential_source \"%s\"", source);
}

[[nodiscard]] static bool load_profile(const sumac_aws_settings *settings, const char *profile, int depth,
                                       sumac_aws_credentials *credentials, sumac_error *err)
{
    sumac_aws_role role = {.arn = aws_get_profile_value(settings, profile, "role_arn"),
                           .session_name = aws_get_profile_value(settings, profile, "role_session_name"),
                           .external_id = aws_get_profile_value(settings, profile, "external_id"),
                           .duration_seconds = aws_get_profile_value(settings, profile, "duration_seconds"),
                           .token_path = aws_get_profile_value(settings, profile, "web_identity_token_file")};
    /* A source profile's own keys take precedence over its role, so a profile may be its own source. */
    if (!role.arn || (depth > 0 && aws_get_profile_value(settings, profile, "aws_access_key_id")))
        return load_profile_keys(settings, profile, credentials, err);
    if (role.token_path)
        return provider_assume_role(settings, &role, credentials, err);
    if (aws_get_profile_value(settings, profile, "mfa_serial"))
        return sumac_fail(err, SUMAC_EDATA,
                          "Export its credentials with: aws configure export-credentials --format env",
                          "the AWS profile \"%s\" requires an MFA code", profile);
    if (depth == MAX_ROLE_CHAIN_LENGTH)
        return sumac_fail(err, SUMAC_EDATA, CONFIG_HINT,
                          "the source_profile settings of the AWS profile \"%s\" form a cycle",
                          settings->profile);
    const char *source_profile = aws_get_profile_value(settings, profile, "source_profile");
    const char *source = aws_get_profile_value(settings, profile, "credential_source");
    if (source_profile ? !load_profile(settings, source_profile, depth + 1, &role.caller, err)
                       : source && !load_credential_source(settings, source, &role.caller, err))
        return false;
    if (!role.caller.key_id)
        return sumac_fail(err, SUMAC_EDATA, CONFIG_HINT,
                          "the AWS profile \"%s\" has a role_arn, but no source_profile or credential_source "
                          "with credentials",
                          profile);
    return provider_assume_role(settings, &role, credentials, err);
}

[[nodiscard]] static bool load_selected_profile(const sumac_aws_settings *settings,
                                                sumac_aws_credentials *credentials, sumac_error *err)
{
    return load_profile(settings, settings->profile, 0, credentials, err);
}

[[nodiscard]] static bool load_web_identity(const sumac_aws_settings *settings,
                                            sumac_aws_credentials *credentials, sumac_error *err)
{
    sumac_aws_role role = {.arn = aws_get_variable("AWS_ROLE_ARN"),
                           .session_name = aws_get_variable("AWS_ROLE_SESSION_NAME"),
                           .token_path = aws_get_variable("AWS_WEB_IDENTITY_TOKEN_FILE")};
    return !role.token_path || provider_assume_role(settings, &role, credentials, err);
}

static bool is_sso_profile(const sumac_aws_settings *settings)
{
    return aws_get_profile_value(settings, settings->profile, "sso_session") ||
           aws_get_profile_value(settings, settings->profile, "sso_start_url");
}

/* Reads the files again each time, because another program may have rotated the keys in them. */
[[nodiscard]] static bool resolve_chain(sumac_aws_credentials *credentials, sumac_arena *arena,
                                        sumac_error *err)
{
    static sumac_provider_fn *const chain[] = {load_from_variables, load_selected_profile, load_web_identity,
                                               provider_query_container, provider_query_instance};
    sumac_aws_settings settings;
    bool ok = aws_settings_load(&settings, arena, err);
    for (size_t i = 0; ok && !credentials->key_id && i < countof(chain); i++) {
        ok = chain[i](&settings, credentials, err);
        if (chain[i] == load_selected_profile && is_sso_profile(&settings))
            break; /* the later sources are a different identity */
    }
    if (ok && !credentials->key_id && cache.credentials.key_id)
        return sumac_fail(err, SUMAC_EDATA, nullptr,
                          "cannot refresh the AWS credentials: their source is no longer available");
    return ok;
}

[[nodiscard]] static bool refresh_cache(sumac_error *err)
{
    sumac_arena arena = {};
    sumac_aws_credentials credentials = {};
    bool is_resolved = resolve_chain(&credentials, &arena, err);
    arena_free(is_resolved ? &cache.arena : &arena);
    if (is_resolved) {
        cache.arena = arena;
        cache.credentials = credentials;
    }
    /* After a failed refresh, the previous credentials are used until they expire. */
    int64_t expiration = cache.credentials.expiration, remaining_seconds = expiration - time(nullptr);
    if (!is_resolved && remaining_seconds <= 0)
        return false;
    cache.refresh_time =
        expiration ? expiration - MIN(REFRESH_MARGIN_SECONDS, remaining_seconds / 2) : INT64_MAX;
    return true;
}

static const char *copy_string(sumac_arena *arena, const char *string)
{
    return string ? arena_copy(arena, text_from_string(string)).data : nullptr;
}

bool credentials_get(sumac_aws_credentials *credentials, sumac_arena *arena, sumac_error *err)
{
    pthread_mutex_lock(&cache.mutex);
    bool ok = time(nullptr) < cache.refresh_time || refresh_cache(err);
    *credentials = (sumac_aws_credentials){
        copy_string(arena, cache.credentials.key_id), copy_string(arena, cache.credentials.secret),
        copy_string(arena, cache.credentials.session_token), cache.credentials.expiration};
    pthread_mutex_unlock(&cache.mutex);
    return ok;
}

void credentials_invalidate(void)
{
    pthread_mutex_lock(&cache.mutex);
    if (cache.credentials.key_id)
        cache.refresh_time = 0;
    pthread_mutex_unlock(&cache.mutex);
}
