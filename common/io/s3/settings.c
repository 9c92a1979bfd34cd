#include "common/io/s3/settings.h"

#include "common/io/s3/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static const char *coalesce(const char *first, const char *second)
{
    return first ? first : second;
}

const char *aws_get_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : nullptr;
}

sumac_text aws_read_file(const char *path, sumac_arena *arena)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return TEXT_NULL;
    char *content = nullptr;
    size_t capacity = 0;
    bool is_empty = getdelim(&content, &capacity, '\0', file) < 0;
    int error_number = ferror(file) ? errno : 0;
    sumac_text text = error_number ? TEXT_NULL : arena_copy(arena, text_from_string(is_empty ? "" : content));
    free(content);
    fclose(file);
    errno = error_number;
    return text;
}

/* A profile's section is [profile NAME] in the config file and [NAME] in the credentials file. */
static const char *normalize_section(const char *start, const char *end, sumac_arena *arena)
{
    sumac_text name = text_trim(text_from_range(start, end));
    const char *kind = text_starts_with(name, TEXT("services ")) ? "services " : "profile ";
    if (text_starts_with(name, text_from_string(kind)))
        name = text_trim(text_skip(name, strlen(kind)));
    if (name.len >= 2 && name.data[0] == '"' && name.data[name.len - 1] == '"')
        name = (sumac_text){name.data + 1, name.len - 2};
    return arena_printf(arena, "%s%.*s", kind, (int)name.len, name.data).data;
}

void aws_settings_parse(sumac_aws_settings *settings, sumac_text text)
{
    sumac_arena *arena = settings->arena;
    const char *section = "";
    const char *parent = nullptr; /* the last setting with no value: lines indented further belong to it */
    size_t parent_indent = 0;
    for (const char *line = arena_copy(arena, text).data, *end; *line; line = end + strspn(end, "\r\n")) {
        size_t indent = strspn(line, " \t\xef\xbb\xbf");
        const char *start = line + indent;
        end = start + strcspn(start, "\r\n");
        const char *separator = memchr(start, *start == '[' ? ']' : '=', (size_t)(end - start));
        if (!separator || *start == '#' || *start == ';')
            continue;
        sumac_aws_setting *entry = ARENA_PUSH(arena, settings->entries, settings->entry_count);
        if (*start == '[') {
            section = normalize_section(start + 1, separator, arena);
            *entry = (sumac_aws_setting){section, "", ""};
            parent = nullptr;
            continue;
        }
        *entry =
            (sumac_aws_setting){section, arena_copy(arena, text_trim(text_from_range(start, separator))).data,
                                arena_copy(arena, text_trim(text_from_range(separator + 1, end))).data};
        if (parent && indent > parent_indent) {
            entry->name = arena_printf(arena, "%s.%s", parent, entry->name).data;
        } else {
            parent = *entry->value ? nullptr : entry->name;
            parent_indent = indent;
        }
    }
}

/* Returns the last value of `name` in the section [`kind` `section_name`]. The name "" matches its header. */
static const char *find_value(const sumac_aws_settings *settings, const char *kind, const char *section_name,
                              const char *name)
{
    const char *section = arena_printf(settings->arena, "%s %s", kind, section_name).data;
    for (size_t i = settings->entry_count; i-- > 0;) {
        const sumac_aws_setting *entry = &settings->entries[i];
        if (strcmp(entry->section, section) == 0 && strcasecmp(entry->name, name) == 0 &&
            (*entry->value || !*name))
            return entry->value;
    }
    return nullptr;
}

static bool has_profile(const sumac_aws_settings *settings, const char *profile)
{
    return find_value(settings, "profile", profile, "");
}

const char *aws_get_profile_value(const sumac_aws_settings *settings, const char *profile, const char *name)
{
    return find_value(settings, "profile", profile, name);
}

const char *aws_get_setting(const sumac_aws_settings *settings, const char *variable, const char *name)
{
    return coalesce(aws_get_variable(variable), aws_get_profile_value(settings, settings->profile, name));
}

static void load_file(sumac_aws_settings *settings, const char *path_variable, const char *default_name)
{
    const char *home = coalesce(aws_get_variable("HOME"), "");
    const char *default_path = arena_printf(settings->arena, "%s/.aws/%s", home, default_name).data;
    aws_settings_parse(
        settings, aws_read_file(coalesce(aws_get_variable(path_variable), default_path), settings->arena));
}

bool aws_settings_load(sumac_aws_settings *settings, sumac_arena *arena, sumac_error *err)
{
    const char *profile_variable = aws_get_variable("AWS_PROFILE") ? "AWS_PROFILE" : "AWS_DEFAULT_PROFILE";
    const char *profile = aws_get_variable(profile_variable);
    *settings = (sumac_aws_settings){.arena = arena, .profile = coalesce(profile, "default")};
    load_file(settings, "AWS_CONFIG_FILE", "config");
    load_file(settings, "AWS_SHARED_CREDENTIALS_FILE", "credentials");
    if (profile && !has_profile(settings, profile) && !aws_get_variable("AWS_ACCESS_KEY_ID")) {
        sumac_fail(err, SUMAC_EDATA, nullptr, "there is no AWS profile \"%s\"", profile);
        return sumac_set_hint(err, "Check %s against ~/.aws/credentials and ~/.aws/config.",
                              profile_variable);
    }
    settings->ca_bundle = aws_get_setting(settings, "AWS_CA_BUNDLE", "ca_bundle");
    settings->region =
        coalesce(aws_get_variable("AWS_REGION"),
                 coalesce(aws_get_setting(settings, "AWS_DEFAULT_REGION", "region"), "us-east-1"));
    return aws_is_host_label(settings->region) ||
           sumac_fail(err, SUMAC_EDATA, "Check AWS_REGION.", "\"%s\" is not a region", settings->region);
}

bool aws_find_endpoint(const sumac_aws_settings *settings, const char *service, const char *variable,
                       const char **endpoint, sumac_error *err)
{
    const char *profile = settings->profile;
    const char *url = coalesce(aws_get_variable(variable), aws_get_variable("AWS_ENDPOINT_URL"));
    const char *services = aws_get_profile_value(settings, profile, "services");
    const char *nested_name = arena_printf(settings->arena, "%s.endpoint_url", service).data;
    if (!url && services && !find_value(settings, "services", services, ""))
        return sumac_fail(err, SUMAC_EDATA, "Check ~/.aws/config.",
                          "the AWS profile \"%s\" refers to [services %s], which does not exist", profile,
                          services);
    if (!url && services)
        url = find_value(settings, "services", services, nested_name);
    url = coalesce(url, coalesce(aws_get_profile_value(settings, profile, nested_name),
                                 aws_get_profile_value(settings, profile, "endpoint_url")));
    *endpoint = url ? s3_strip_trailing_slash(url, settings->arena) : nullptr;
    return !url || text_starts_with(text_from_string(url), TEXT("https://")) ||
           text_starts_with(text_from_string(url), TEXT("http://")) ||
           sumac_fail(err, SUMAC_EDATA, "Check AWS_ENDPOINT_URL, and endpoint_url in ~/.aws/config.",
                      "the %s endpoint starts with neither https:// nor http://", service);
}

const char *aws_get_domain(const char *region)
{
    return text_starts_with(text_from_string(region), TEXT("cn-")) ? "amazonaws.com.cn" : "amazonaws.com";
}

bool aws_is_host_label(const char *name)
{
    return *name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")];
}

bool aws_is_credential_variable(sumac_text name)
{
    static const char *const names[] = {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
                                        "AWS_SECURITY_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN"};
    for (size_t i = 0; i < countof(names); i++)
        if (text_equal(name, text_from_string(names[i])))
            return true;
    return false;
}
