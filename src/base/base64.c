#include "base/base64.h"

#include <ctype.h>
#include <limits.h>
#include <openssl/evp.h>

void base64_encode(struct buffer *out, struct slice bytes)
{
    assert(bytes.length <= INT_MAX / 4 * 3);
    uint8_t *to = buffer_reserve(out, (bytes.length + 2) / 3 * 4 + 1);
    buffer_commit(out, to + EVP_EncodeBlock(to, bytes.data, (int)bytes.length));
}

/* OpenSSL decodes only whole groups of four, and takes '=' anywhere as a digit. */
bool base64_decode(struct buffer *out, struct slice text)
{
    struct buffer digits = {0};
    bool padded = false;
    bool sound = text.length < INT_MAX - 4;
    for (size_t i = 0; sound && i < text.length; i++) {
        uint8_t byte = text.data[i];
        if (byte == '=') {
            padded = true;
        } else if (!isspace(byte)) {
            sound = !padded && (isalnum(byte) || byte == '+' || byte == '/');
            buffer_u8(&digits, byte);
        }
    }
    sound = sound && digits.length % 4 != 1;
    size_t length = digits.length * 3 / 4;
    while (digits.length % 4)
        buffer_u8(&digits, 'A');
    if (sound && length) {
        uint8_t *to = buffer_reserve(out, digits.length);
        EVP_DecodeBlock(to, digits.data, (int)digits.length);
        buffer_commit(out, to + length);
    }
    buffer_free(&digits);
    return sound;
}
