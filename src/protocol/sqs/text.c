#include "protocol/sqs/text.h"

#include <ctype.h>

#include "base/hex.h"
#include "base/put.h"

enum { WORD_MAX = 80, TOKEN_MAX = 128 };

static const char uuid_shape[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";

bool sqs_is_text(struct slice text)
{
    bool is_ascii = true;
    for (size_t i = 0; i < text.length; i++) {
        uint8_t byte = text.data[i];
        if (likely(byte >= ' ' && byte < 0x80))
            continue;
        is_ascii &= byte < 0x80;
        if (byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r')
            return false;
        /* U+FFFE and U+FFFF */
        if (byte == 0xEF && i + 2 < text.length && text.data[i + 1] == 0xBF && text.data[i + 2] >= 0xBE)
            return false;
    }
    return is_ascii || slice_is_utf8(text);
}

bool sqs_is_word(struct slice text)
{
    for (size_t i = 0; i < text.length; i++) {
        if (!isalnum(text.data[i]) && text.data[i] != '-' && text.data[i] != '_')
            return false;
    }
    return text.length && text.length <= WORD_MAX;
}

bool sqs_is_token(struct slice text)
{
    for (size_t i = 0; i < text.length; i++) {
        if (!isgraph(text.data[i]))
            return false;
    }
    return text.length && text.length <= TOKEN_MAX;
}

struct uuid sqs_uuid_of(uint64_t high, uint64_t low)
{
    uint8_t bytes[16];
    put_be64(put_be64(bytes, high), low);
    bytes[6] = (bytes[6] & 0x0F) | 0x40;
    bytes[8] = (bytes[8] & 0x3F) | 0x80;
    char digits[2 * sizeof bytes + 1];
    hex_put(digits, slice_of(bytes, sizeof bytes));
    struct uuid uuid;
    for (size_t i = 0, next = 0; i < sizeof uuid.text; i++)
        uuid.text[i] = (char)(uuid_shape[i] == '-' ? '-' : digits[next++]);
    return uuid;
}

bool sqs_is_uuid(struct slice text)
{
    if (text.length != strlen(uuid_shape))
        return false;
    for (size_t i = 0; i < text.length; i++) {
        if (uuid_shape[i] == '-' ? text.data[i] != '-' : !isxdigit(text.data[i]))
            return false;
    }
    return true;
}
