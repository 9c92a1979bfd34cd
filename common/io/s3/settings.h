/* Reads settings from the standard AWS environment variables, config file and credentials file. */
#pragma once

#include "common/base/arena.h"

typedef struct {
    const char *section; /* "profile NAME" or "services NAME" */
    const char *name;    /* a nested setting is "PARENT.NAME" */
    const char *value;
} sumac_aws_setting;

typedef struct {
    sumac_arena *arena;
    const char *profile; /* the name of the selected profile */
    sumac_aws_setting *entries;
    size_t entry_count;
    const char *region, *ca_bundle; /* `ca_bundle` may be NULL */
} sumac_aws_settings;

/* Borrows `arena`, which also holds the results of the functions below. */
[[nodiscard]] bool aws_settings_load(sumac_aws_settings *settings, sumac_arena *arena, sumac_error *err);
/* Appends the settings in `text`, the content of a config or credentials file. Later entries override. */
void aws_settings_parse(sumac_aws_settings *settings, sumac_text text);

/* These two return NULL if the value is unset or empty. */
const char *aws_get_profile_value(const sumac_aws_settings *settings, const char *profile, const char *name);
const char *aws_get_variable(const char *name);
/* Returns the environment variable `variable`, or else the setting `name` of the selected profile, or NULL.
 */
const char *aws_get_setting(const sumac_aws_settings *settings, const char *variable, const char *name);

/*
 * Sets `*endpoint` to the configured URL of `service` without a trailing slash, or to NULL if there is none.
 * `variable` is the service's own environment variable.
 */
[[nodiscard]] bool aws_find_endpoint(const sumac_aws_settings *settings, const char *service,
                                     const char *variable, const char **endpoint, sumac_error *err);
/* Returns the DNS suffix of AWS's endpoints in `region`. */
const char *aws_get_domain(const char *region);
bool aws_is_host_label(const char *name);

/* Returns the NUL-terminated content of the file at `path`, or TEXT_NULL with errno set. */
sumac_text aws_read_file(const char *path, sumac_arena *arena);
/* Returns true if the environment variable `name` contains a credential. */
bool aws_is_credential_variable(sumac_text name);
