#include "protocol/sqs/signature.h"

#include <ctype.h>
#include <openssl/crypto.h>
#include <time.h>

#include "base/hash.h"
#include "base/hex.h"
#include "protocol/sqs/text.h"

#define ALGORITHM "AWS4-HMAC-SHA256"

enum { SKEW_MAX_S = 15 * 60, LIFETIME_MAX_S = 7 * 24 * 3600, DATE_LENGTH = 8, SIGNED_HEADERS_MAX = 100 };

/* Reading */

static bool read_header(struct sqs_signature *signature, struct slice header, struct slice *credential)
{
    struct slice algorithm;
    slice_cut(&header, ' ', &algorithm);
    for (struct slice part, name; header.length;) {
        slice_cut(&header, ',', &part);
        part = slice_trim(part);
        slice_cut(&part, '=', &name);
        if (slice_is(name, "Credential"))
            *credential = part;
        else if (slice_is(name, "SignedHeaders"))
            signature->headers = part;
        else if (slice_is(name, "Signature"))
            signature->value = part;
    }
    return slice_is(algorithm, ALGORITHM);
}

static struct slice read_query(struct sqs_signature *signature, struct slice query, const char *wanted)
{
    size_t start = signature->decoded.length;
    for (struct slice name, value; http_query_next(&query, &name, &value);) {
        if (slice_is(name, wanted)) {
            http_percent_decode(&signature->decoded, value, true);
            break;
        }
    }
    return slice_after(buffer_slice(&signature->decoded), start);
}

static bool read_presigned(struct sqs_signature *signature, struct slice query, struct slice *credential)
{
    buffer_reserve(&signature->decoded, query.length + 1);
    signature->is_presigned = true;
    signature->headers = read_query(signature, query, "X-Amz-SignedHeaders");
    signature->value = read_query(signature, query, "X-Amz-Signature");
    signature->time = read_query(signature, query, "X-Amz-Date");
    signature->lifetime = read_query(signature, query, "X-Amz-Expires");
    *credential = read_query(signature, query, "X-Amz-Credential");
    return slice_is(read_query(signature, query, "X-Amz-Algorithm"), ALGORITHM);
}

static bool parse_time(struct slice text, int64_t *seconds)
{
    char copy[sizeof "20240131T120000Z"] = {0};
    if (text.length != sizeof copy - 1)
        return false;
    slice_put((uint8_t *)copy, text);
    struct tm parts = {0};
    const char *end = strptime(copy, "%Y%m%dT%H%M%SZ", &parts);
    *seconds = timegm(&parts);
    return end && !*end;
}

static bool check_time(const struct sqs_signature *signature, int64_t now, struct sqs_fault *fault)
{
    int64_t signed_at, lifetime = SKEW_MAX_S;
    if (!parse_time(signature->time, &signed_at))
        return sqs_fail(fault, SQS_INCOMPLETE_SIGNATURE,
                        "X-Amz-Date must be a time such as 20240131T120000Z.");
    if (signature->lifetime.length &&
        (!slice_to_integer(signature->lifetime, &lifetime) || lifetime < 0 || lifetime > LIFETIME_MAX_S))
        return sqs_fail(fault, SQS_INCOMPLETE_SIGNATURE, "X-Amz-Expires must be at most %d seconds.",
                        LIFETIME_MAX_S);
    if (now > signed_at + lifetime || now < signed_at - SKEW_MAX_S)
        return sqs_fail(fault, SQS_WRONG_SIGNATURE,
                        "Signature %s: it is from %.*s. Compare the clocks of both machines.",
                        now > signed_at ? "expired" : "not yet current", SLICE_ARGS(signature->time));
    return true;
}

static bool check_scope(struct sqs_signature *signature, struct sqs_fault *fault)
{
    struct slice rest = signature->scope;
    struct slice date;
    slice_cut(&rest, '/', &date);
    slice_cut(&rest, '/', &signature->region);
    return (slice_equal(date, slice_of(signature->time.data, DATE_LENGTH)) &&
            sqs_is_word(signature->region) && slice_is(rest, "sqs/aws4_request")) ||
           sqs_fail(fault, SQS_WRONG_SIGNATURE,
                    "Credential should be scoped to %.*s/REGION/sqs/aws4_request.", DATE_LENGTH,
                    slice_chars(signature->time));
}

/* With a target that is not signed, whoever has a presigned URL could choose its action. */
static bool check_headers(struct slice names, const struct http_request *request, struct sqs_fault *fault)
{
    bool has_host = false, lacks_target = http_request_header(request, "x-amz-target").data != NULL;
    struct slice previous = {0};
    for (size_t count = 0; names.length; count++) {
        struct slice name;
        slice_cut(&names, ';', &name);
        if (count == SIGNED_HEADERS_MAX || slice_compare(previous, name) >= 0)
            return sqs_fail(fault, SQS_INCOMPLETE_SIGNATURE,
                            "SignedHeaders must be at most %d names, sorted.", SIGNED_HEADERS_MAX);
        has_host |= slice_is(name, "host");
        lacks_target &= !slice_is(name, "x-amz-target");
        previous = name;
    }
    return (has_host && !lacks_target) ||
           sqs_fail(fault, SQS_INCOMPLETE_SIGNATURE, "'%s' must be among the SignedHeaders.",
                    has_host ? "x-amz-target" : "host");
}

bool sqs_signature_read(struct sqs_signature *signature, const struct http_request *request, int64_t now,
                        struct sqs_fault *fault)
{
    struct slice header = http_request_header(request, "authorization");
    struct slice credential = {0};
    signature->time = http_request_header(request, "x-amz-date");
    bool is_known = header.data ? read_header(signature, header, &credential)
                                : read_presigned(signature, request->query, &credential);
    if (!header.data && !signature->value.length)
        return sqs_fail(fault, SQS_MISSING_SIGNATURE,
                        "The request must be signed with Signature Version 4. On the broker's own machine, "
                        "the access key and its secret may both be 'guest'.");
    if (!is_known || !signature->value.length || !slice_cut(&credential, '/', &signature->key_id))
        return sqs_fail(fault, SQS_INCOMPLETE_SIGNATURE,
                        "The request must be signed with " ALGORITHM
                        ", and name its Credential and Signature.");
    signature->scope = credential;
    return check_headers(signature->headers, request, fault) && check_time(signature, now / 1000, fault) &&
           check_scope(signature, fault);
}

/* The canonical request */

void sqs_percent_encode(struct buffer *out, struct slice text, bool is_path)
{
    for (size_t i = 0; i < text.length; i++) {
        uint8_t byte = text.data[i];
        if (isalnum(byte) || memchr("-._~/", byte, is_path ? 5 : 4))
            buffer_u8(out, byte);
        else
            buffer_printf(out, "%%%02X", byte);
    }
}

struct pair {
    struct slice name, value;
};

static int compare_pairs(const void *left, const void *right)
{
    const struct pair *a = left, *b = right;
    int order = slice_compare(a->name, b->name);
    return order ? order : slice_compare(a->value, b->value);
}

static struct slice recode(struct buffer *out, struct slice text)
{
    struct buffer plain = {0};
    size_t start = out->length;
    http_percent_decode(&plain, text, true);
    sqs_percent_encode(out, buffer_slice(&plain), false);
    buffer_free(&plain);
    return slice_after(buffer_slice(out), start);
}

static void put_query(struct buffer *out, struct slice query)
{
    ARRAY_OF(struct pair) pairs = {0};
    struct buffer recoded = {0};
    buffer_reserve(&recoded, 3 * query.length + 64); /* so that it never moves */
    for (struct pair pair; http_query_next(&query, &pair.name, &pair.value);) {
        if (slice_is(pair.name, "X-Amz-Signature"))
            continue;
        pair.name = recode(&recoded, pair.name);
        pair.value = recode(&recoded, pair.value);
        array_push(&pairs, pair);
    }
    if (pairs.count)
        qsort(pairs.items, pairs.count, sizeof *pairs.items, compare_pairs);
    for (size_t i = 0; i < pairs.count; i++)
        buffer_printf(out, "%s%.*s=%.*s", i ? "&" : "", SLICE_ARGS(pairs.items[i].name),
                      SLICE_ARGS(pairs.items[i].value));
    free(pairs.items);
    buffer_free(&recoded);
}

/* The values of all headers of that name, with commas between them and each run of spaces as one. */
static void put_header_values(struct buffer *out, const struct http_request *request, struct slice name)
{
    for (size_t i = 0, count = 0; i < request->header_count; i++) {
        if (!slice_equal(request->headers[i].name, name))
            continue;
        struct slice value = request->headers[i].value;
        uint8_t *to = buffer_reserve(out, value.length + 1);
        if (count++)
            *to++ = ',';
        for (size_t at = 0; at < value.length; at++) {
            if (!isblank(value.data[at]))
                *to++ = value.data[at];
            else if (at && !isblank(value.data[at - 1]))
                *to++ = ' ';
        }
        buffer_commit(out, to);
    }
}

static void put_line(struct buffer *out, struct slice text)
{
    buffer_append(out, text);
    buffer_u8(out, '\n');
}

/* The path is encoded a second time, as it is for every service but S3. */
static void put_canonical(struct buffer *out, const struct sqs_signature *signature,
                          const struct http_request *request, struct sqs_digests *digests)
{
    put_line(out, request->method);
    sqs_percent_encode(out, request->path.length ? request->path : SLICE("/"), true);
    buffer_u8(out, '\n');
    if (request->query.length)
        put_query(out, request->query);
    buffer_u8(out, '\n');
    for (struct slice names = signature->headers, name; names.length;) {
        slice_cut(&names, ';', &name);
        buffer_append(out, name);
        buffer_u8(out, ':');
        put_header_values(out, request, name);
        buffer_u8(out, '\n');
    }
    buffer_u8(out, '\n');
    put_line(out, signature->headers);
    buffer_append(out, slice_of_string(sqs_digest(digests, DIGEST_SHA256, request->body).text));
}

/* The key is the secret, signed with each part of the scope in turn. `scratch` is overwritten. */
static struct slice signing_key(struct sqs_digests *digests, struct slice secret, struct slice scope,
                                struct buffer *scratch)
{
    scratch->length = 0;
    buffer_append(scratch, SLICE("AWS4"));
    put_line(scratch, secret);
    buffer_append(scratch, scope);
    struct slice source = buffer_slice(scratch);
    struct signing_key *kept = &digests->keys[hash_bytes(source, 0) % SIGNING_KEYS_KEPT];
    struct slice derived = slice_of(kept->bytes, sizeof kept->bytes);
    if (source.length == kept->source.length && !CRYPTO_memcmp(source.data, kept->source.data, source.length))
        return derived;
    slice_free(&kept->source);
    kept->source = slice_copy(source);
    struct slice key = slice_of(source.data, strlen("AWS4") + secret.length);
    for (struct slice part; scope.length; key = derived) {
        slice_cut(&scope, '/', &part);
        sqs_hmac(digests, key, part, kept->bytes);
    }
    return derived;
}

bool sqs_signature_verify(const struct sqs_signature *signature, const struct http_request *request,
                          struct slice secret, struct sqs_digests *digests, struct sqs_fault *fault)
{
    struct buffer text = {0};
    buffer_reserve(&text, 512);
    put_canonical(&text, signature, request, digests);
    struct hex_digest canonical = sqs_digest(digests, DIGEST_SHA256, buffer_slice(&text));
    struct slice key = signing_key(digests, secret, signature->scope, &text);
    text.length = 0;
    put_line(&text, SLICE(ALGORITHM));
    put_line(&text, signature->time);
    put_line(&text, signature->scope);
    buffer_append(&text, slice_of_string(canonical.text));
    uint8_t expected[SHA256_SIZE], given[SHA256_SIZE];
    sqs_hmac(digests, key, buffer_slice(&text), expected);
    buffer_free(&text);
    return (hex_read(given, sizeof given, signature->value).length == sizeof given &&
            !CRYPTO_memcmp(given, expected, sizeof given)) ||
           sqs_fail(fault, SQS_WRONG_SIGNATURE,
                    "The signature does not match. Check the secret of access key '%.*s', and that no proxy "
                    "changes the Host header.",
                    SLICE_ARGS(signature->key_id));
}
