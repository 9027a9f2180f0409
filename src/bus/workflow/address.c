/* After the prefix, in hexadecimal:  tag 6 | run 6 | step 1 | undo 4 | attempt 4 | signature 12 */
#include "bus/workflow/address.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include "base/hex.h"
#include "core/reply.h"

enum { FIELDS_SIZE = 21, SIGNATURE_SIZE = 12, PREFIX_LENGTH = sizeof REPLY_ADDRESS_PREFIX - 1 };

static_assert(PREFIX_LENGTH + 2 * (FIELDS_SIZE + SIGNATURE_SIZE) == ADDRESS_LENGTH, "the parts add up");

static uint8_t *put_be48(uint8_t *to, uint64_t value)
{
    return put_be32(put_be16(to, (uint16_t)(value >> 32)), (uint32_t)value);
}

static uint64_t read_be48(struct input *in)
{
    uint64_t high = input_be16(in);
    return high << 32 | input_be32(in);
}

struct reply_address address_make(const struct addressee *addressee, const uint8_t *secret)
{
    const struct command_id *command = &addressee->command;
    uint8_t bytes[FIELDS_SIZE + EVP_MAX_MD_SIZE];
    uint8_t *at = put_be48(put_be48(bytes, addressee->tag), addressee->run);
    at = put_be32(put_be32(put_u8(at, (uint8_t)command->step), command->undo), command->attempt);
    if (!HMAC(EVP_sha256(), secret, ADDRESS_SECRET_SIZE, bytes, FIELDS_SIZE, at, NULL))
        abort(); /* only for want of memory */
    struct reply_address address = {REPLY_ADDRESS_PREFIX};
    hex_put(address.text + PREFIX_LENGTH, slice_of(bytes, FIELDS_SIZE + SIGNATURE_SIZE));
    return address;
}

bool address_read(struct slice name, struct addressee *addressee)
{
    uint8_t bytes[FIELDS_SIZE + SIGNATURE_SIZE];
    if (name.length != ADDRESS_LENGTH)
        return false;
    struct input in = input_of(hex_read(bytes, sizeof bytes, slice_after(name, PREFIX_LENGTH)));
    addressee->tag = read_be48(&in);
    addressee->run = read_be48(&in);
    addressee->command.step = input_u8(&in);
    addressee->command.undo = input_be32(&in);
    addressee->command.attempt = input_be32(&in);
    return input_ok(&in);
}

bool address_verify(struct slice name, const struct addressee *addressee, const uint8_t *secret)
{
    return CRYPTO_memcmp(address_make(addressee, secret).text, name.data, ADDRESS_LENGTH) == 0;
}
