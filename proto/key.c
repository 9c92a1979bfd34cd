#include "proto/key.h"

#include "proto/zeromq.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define KEY_MAGIC "sumac-key-"
#define KEY_PREFIX KEY_MAGIC "1 "

static const char KEYGEN_HINT[] = "Make one with: sumac keygen FILE";

bool key_generate(sumac_key *key, sumac_error *err)
{
    return get_zmq()->zmq_curve_keypair(key->public, key->secret) == 0 ||
           sumac_fail_errno(err, "Install a libzmq that was built with CURVE.", "cannot generate a key");
}

void key_format(const sumac_key *key, char text[KEY_TEXT_SIZE])
{
    snprintf(text, KEY_TEXT_SIZE, KEY_PREFIX "%s\n", key->secret);
}

bool key_save(const sumac_key *key, const char *path, sumac_error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return sumac_fail_errno(err,
                                errno == EEXIST
                                    ? "Workers may still use that key. Remove it first, or name another file."
                                    : nullptr,
                                "cannot make %s", path);
    char text[KEY_TEXT_SIZE];
    key_format(key, text);
    bool is_written = dprintf(fd, "%s", text) > 0;
    if (close(fd) == 0 && is_written)
        return true;
    sumac_fail_errno(err, nullptr, "cannot write %s", path);
    unlink(path);
    return false;
}

[[nodiscard]] static bool read_key(FILE *in, const char *name, sumac_key *key, sumac_error *err)
{
    char line[KEY_TEXT_SIZE];
    if (!fgets(line, sizeof line, in) || strncmp(line, KEY_MAGIC, strlen(KEY_MAGIC)) != 0)
        return sumac_fail(err, SUMAC_EUSAGE, KEYGEN_HINT, "%s holds no sumac key", name);
    if (strncmp(line, KEY_PREFIX, strlen(KEY_PREFIX)) != 0)
        return sumac_fail(err, SUMAC_EUSAGE, KEYGEN_HINT,
                          "the key in %s is of a format that this release does not know", name);
    const char *secret = line + strlen(KEY_PREFIX);
    *key = (sumac_key){};
    if (strcspn(secret, "\r\n") == KEY_Z85_SIZE - 1)
        memcpy(key->secret, secret, KEY_Z85_SIZE - 1);
    return (key->secret[0] && get_zmq()->zmq_curve_public(key->public, key->secret) == 0) ||
           sumac_fail(err, SUMAC_EUSAGE, KEYGEN_HINT, "the key in %s is damaged", name);
}

[[nodiscard]] static bool check_permissions(FILE *in, const char *path, sumac_error *err)
{
    struct stat status;
    if (fstat(fileno(in), &status) != 0 || !(status.st_mode & S_IROTH))
        return true;
    sumac_fail(err, SUMAC_EUSAGE, nullptr, "the key file %s can be read by every user", path);
    return sumac_set_hint(err, "Run: chmod 600 %s", path);
}

bool key_load(const char *path, sumac_key *key, sumac_error *err)
{
    if (strcmp(path, "-") == 0)
        return read_key(stdin, "stdin", key, err);
    FILE *in = fopen(path, "re");
    if (!in)
        return sumac_fail(err, SUMAC_EUSAGE, KEYGEN_HINT, "cannot read the key file %s: %s", path,
                          strerror(errno));
    bool ok = read_key(in, path, key, err) && check_permissions(in, path, err);
    fclose(in);
    return ok;
}
