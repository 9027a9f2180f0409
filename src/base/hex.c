#include "base/hex.h"

#include <openssl/crypto.h>

void hex_put(char *to, struct slice bytes)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.length; i++) {
        *to++ = digits[bytes.data[i] >> 4];
        *to++ = digits[bytes.data[i] & 0xF];
    }
    *to = 0;
}

struct slice hex_read(uint8_t *to, size_t room, struct slice text)
{
    if (text.length % 2 || text.length / 2 > room)
        return (struct slice){0};
    for (size_t i = 0; i < text.length / 2; i++) {
        int high = OPENSSL_hexchar2int(text.data[2 * i]);
        int low = OPENSSL_hexchar2int(text.data[2 * i + 1]);
        if (high < 0 || low < 0)
            return (struct slice){0};
        to[i] = (uint8_t)(high << 4 | low);
    }
    return slice_of(to, text.length / 2);
}
