#include "load/body.h"

/* The noise starts at one of this many places, so that neighbouring bodies differ throughout. */
enum { NOISE_SHIFTS = 4093 };

/* No run gets this far. Believing such a number would take gigabytes to record. */
#define IMPOSSIBLE_NUMBER (1ULL << 34)

/* In JSON the stamp is spelled with a letter for each half byte, and the noise is letters too. */
#define JSON_OPENING "{\"stamp\":\""
#define JSON_MIDDLE "\",\"customer\":{\"tier\":\"gold\"},\"note\":\""
#define JSON_CLOSING "\"}"
enum {
    JSON_STAMP_AT = sizeof JSON_OPENING - 1,
    JSON_MIDDLE_AT = JSON_STAMP_AT + 2 * sizeof(struct stamp),
    JSON_NOISE_AT = JSON_MIDDLE_AT + sizeof JSON_MIDDLE - 1,
    JSON_OVERHEAD = JSON_NOISE_AT + sizeof JSON_CLOSING - 1,
};

long body_smallest(bool json)
{
    return json ? JSON_OVERHEAD : sizeof(struct stamp);
}

void body_format_init(struct body_format *format, size_t size, bool json)
{
    *format = (struct body_format){size, json, allocate(size + NOISE_SHIFTS)};
    for (size_t i = 0; i < size + NOISE_SHIFTS; i++) /* unseeded, so the same in every run */
        format->noise[i] = json ? 'a' + random() % 26 : random();
}

static const uint8_t *noise_for(const struct body_format *format, struct stamp stamp)
{
    return format->noise + (uint64_t)stamp.number % NOISE_SHIFTS;
}

static void put_json(const struct body_format *format, struct bytes *out, struct stamp stamp)
{
    uint8_t raw[sizeof stamp], letters[2 * sizeof stamp];
    memcpy(raw, &stamp, sizeof stamp);
    for (size_t i = 0; i < sizeof stamp; i++) {
        letters[2 * i] = 'a' + raw[i] / 16;
        letters[2 * i + 1] = 'a' + raw[i] % 16;
    }
    put(out, JSON_OPENING, strlen(JSON_OPENING));
    put(out, letters, sizeof letters);
    put(out, JSON_MIDDLE, strlen(JSON_MIDDLE));
    put(out, noise_for(format, stamp), format->size - JSON_OVERHEAD);
    put(out, JSON_CLOSING, strlen(JSON_CLOSING));
}

void body_put(const struct body_format *format, struct bytes *out, struct stamp stamp)
{
    if (format->json) {
        put_json(format, out, stamp);
        return;
    }
    put(out, &stamp, sizeof stamp);
    put(out, noise_for(format, stamp), format->size - sizeof stamp);
}

static bool check_json(const struct body_format *format, const uint8_t *body, struct stamp *stamp)
{
    const uint8_t *letters = body + JSON_STAMP_AT;
    uint8_t raw[sizeof *stamp];
    for (size_t i = 0; i < sizeof raw; i++)
        raw[i] = (letters[2 * i] - 'a') * 16 + (letters[2 * i + 1] - 'a');
    memcpy(stamp, raw, sizeof raw);

    size_t noise_size = format->size - JSON_OVERHEAD;
    return memcmp(body, JSON_OPENING, strlen(JSON_OPENING)) == 0 &&
           memcmp(body + JSON_MIDDLE_AT, JSON_MIDDLE, strlen(JSON_MIDDLE)) == 0 &&
           memcmp(body + JSON_NOISE_AT, noise_for(format, *stamp), noise_size) == 0 &&
           memcmp(body + JSON_NOISE_AT + noise_size, JSON_CLOSING, strlen(JSON_CLOSING)) == 0;
}

static bool check_binary(const struct body_format *format, const uint8_t *body, struct stamp *stamp)
{
    memcpy(stamp, body, sizeof *stamp);
    return memcmp(body + sizeof *stamp, noise_for(format, *stamp), format->size - sizeof *stamp) == 0;
}

bool body_check(const struct body_format *format, const uint8_t *body, size_t size, struct stamp *stamp)
{
    if (size != format->size)
        return false;
    bool intact = format->json ? check_json(format, body, stamp) : check_binary(format, body, stamp);
    return intact && stamp->number < IMPOSSIBLE_NUMBER;
}
