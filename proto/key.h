/* The secret that a coordinator and its workers share. Both ends use the Curve key pair derived from it. */
#pragma once

#include "common/base/error.h"

constexpr size_t KEY_Z85_SIZE = 41;
constexpr size_t KEY_TEXT_SIZE = 64;

typedef struct {
    char secret[KEY_Z85_SIZE], public[KEY_Z85_SIZE];
} sumac_key;

[[nodiscard]] bool key_generate(sumac_key *key, sumac_error *err);
/* Writes the contents of a key file to `text`: one line, including its newline. */
void key_format(const sumac_key *key, char text[KEY_TEXT_SIZE]);

/* Creates `path` with mode 0600. Fails if it already exists. */
[[nodiscard]] bool key_save(const sumac_key *key, const char *path, sumac_error *err);
/* Rejects a world-readable file. If `path` is "-", reads one line from stdin. */
[[nodiscard]] bool key_load(const char *path, sumac_key *key, sumac_error *err);
