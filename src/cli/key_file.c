#include "cli/key_file.h"

#include <ctype.h>

#include "cli/read_file.h"
#include "cli/settings.h"
#include "store/key.h"

enum { KEY_FILE_MAX = 64 * KiB, HEX_LENGTH = 2 * KEY_SIZE, BASE64_LENGTH = 44 };

static bool is_all(struct slice text, int (*is_of_kind)(int))
{
    for (size_t i = 0; i < text.length; i++) {
        if (!is_of_kind(text.data[i]))
            return false;
    }
    return true;
}

/* What a file that is not a key seems to be instead. */
static const char *diagnosis(struct slice contents)
{
    struct slice text = contents;
    while (text.length > KEY_SIZE && isspace(text.data[text.length - 1]))
        text.length--;
    if (text.length == KEY_SIZE)
        return ": a line end follows the key, which 'head -c 32' takes off";
    if (text.length == HEX_LENGTH && is_all(text, isxdigit))
        return ": it is in hexadecimal, which 'xxd -r -p' decodes";
    if (text.length == BASE64_LENGTH && is_all(text, isgraph) && text.data[BASE64_LENGTH - 1] == '=')
        return ": it is in base64, which 'base64 -d' decodes";
    if (slice_starts_with(text, SLICE("-----BEGIN")))
        return ": it is a PEM file, as for TLS";
    return "";
}

bool key_file_read(const char *flag, const char *path, struct key **key, struct error *error)
{
    *key = NULL;
    if (!*path)
        return true;
    struct buffer contents = {0};
    bool ok = read_file(path, KEY_FILE_MAX, &contents, error) &&
              (contents.length == KEY_SIZE ||
               error_set(error, ERROR_INVALID,
                         "%s has %zu bytes, but a key is exactly %d raw bytes%s; "
                         "'head -c 32 /dev/urandom > FILE' makes a new one",
                         path, contents.length, KEY_SIZE, diagnosis(buffer_slice(&contents))));
    if (ok)
        *key = key_create(contents.data, path, random_system_shared());
    if (contents.length)
        explicit_bzero(contents.data, contents.length);
    buffer_free(&contents);
    return ok || error_prefix(error, "--%s: ", flag);
}

bool key_file_check(const struct settings *settings, struct error *error)
{
    struct key *key;
    bool ok = key_file_read("encryption-key-file", settings->encryption_key_file, &key, error);
    key_free(key);
    return ok;
}

bool key_file_open_directory(struct directory *directory, const struct settings *settings,
                             struct error *error)
{
    struct key *key;
    if (!key_file_read("encryption-key-file", settings->encryption_key_file, &key, error))
        return false;
    if (!directory_open(directory, settings->data_dir, error)) {
        key_free(key);
        return false;
    }
    directory->disk.key = key;
    return true;
}
