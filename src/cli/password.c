#include "cli/password.h"

#include <unistd.h>

#include "base/text.h"
#include "cli/read_file.h"

enum { PASSWORD_FILE_MAX = 4 * KiB };

bool password_read(const char *path, struct buffer *password, struct error *error)
{
    if (!path && isatty(STDIN_FILENO)) {
        const char *typed = getpass("Password: ");
        buffer_append(password, slice_of_string(typed ? typed : ""));
    } else if (!read_file(path ? path : "-", PASSWORD_FILE_MAX, password, error)) {
        return false;
    }
    if (slice_starts_with(buffer_slice(password), SLICE(BYTE_ORDER_MARK)))
        buffer_drop(password, strlen(BYTE_ORDER_MARK));
    while (password->length &&
           (password->data[password->length - 1] == '\n' || password->data[password->length - 1] == '\r'))
        password->length--;
    if (!password->length || memchr(password->data, '\n', password->length) ||
        !slice_is_utf8(buffer_slice(password)))
        return error_set(error, ERROR_INVALID, "the password must be one line of UTF-8, and not empty");
    return true;
}
