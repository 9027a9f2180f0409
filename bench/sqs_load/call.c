#include "call.h"

#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define SCOPE "us-east-1/sqs/aws4_request"
#define SIGNED "host;x-amz-date;x-amz-target"

struct digest {
    uint8_t bytes[SHA256_DIGEST_LENGTH];
};

struct hex {
    char text[2 * SHA256_DIGEST_LENGTH + 1];
};

static struct hex hex_of(struct digest digest)
{
    struct hex hex = {0};
    for (size_t i = 0; i < 2 * sizeof digest.bytes; i++)
        hex.text[i] = "0123456789abcdef"[digest.bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return hex;
}

static struct hex sha256(const char *text)
{
    struct digest digest;
    SHA256((const uint8_t *)text, strlen(text), digest.bytes);
    return hex_of(digest);
}

static struct digest hmac(const void *key, size_t key_size, const char *text)
{
    struct digest digest;
    HMAC(EVP_sha256(), key, (int)key_size, (const uint8_t *)text, strlen(text), digest.bytes, NULL);
    return digest;
}

/* As an SDK does, it derives the key once a day. */
static const struct digest *key_for(const char *day)
{
    static struct digest key;
    static char key_day[sizeof "20240131"];
    if (strcmp(day, key_day) != 0) {
        snprintf(key_day, sizeof key_day, "%s", day);
        key = hmac("AWS4guest", strlen("AWS4guest"), day);
        key = hmac(&key, sizeof key, "us-east-1");
        key = hmac(&key, sizeof key, "sqs");
        key = hmac(&key, sizeof key, "aws4_request");
    }
    return &key;
}

void call_connect(struct call *call, uint16_t port)
{
    struct sockaddr_in address = {AF_INET, htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    call->socket = socket(AF_INET, SOCK_STREAM, 0);
    if (call->socket < 0 || connect(call->socket, (struct sockaddr *)&address, sizeof address) ||
        setsockopt(call->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)))
        err(1, "cannot connect to port %u", port);
}

void call_send(struct call *call, const char *action, const char *body)
{
    char moment[sizeof "20240131T120000Z"], day[sizeof "20240131"], text[1024];
    struct tm now;
    gmtime_r(&(time_t){time(NULL)}, &now);
    strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", &now);
    strftime(day, sizeof day, "%Y%m%d", &now);
    snprintf(text, sizeof text,
             "POST\n/\n\nhost:127.0.0.1\nx-amz-date:%s\nx-amz-target:AmazonSQS.%s\n\n" SIGNED "\n%s", moment,
             action, sha256(body).text);
    struct hex request = sha256(text);
    snprintf(text, sizeof text, "AWS4-HMAC-SHA256\n%s\n%s/" SCOPE "\n%s", moment, day, request.text);
    struct hex signature = hex_of(hmac(key_for(day), sizeof(struct digest), text));
    snprintf(text, sizeof text,
             "POST / HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/x-amz-json-1.0\r\n"
             "X-Amz-Date: %s\r\nX-Amz-Target: AmazonSQS.%s\r\nContent-Length: %zu\r\n"
             "Authorization: AWS4-HMAC-SHA256 Credential=guest/%s/" SCOPE ", SignedHeaders=" SIGNED
             ", Signature=%s\r\n\r\n",
             moment, action, strlen(body), day, signature.text);
    struct iovec parts[] = {{text, strlen(text)}, {(void *)body, strlen(body)}};
    if (writev(call->socket, parts, 2) != (ssize_t)(parts[0].iov_len + parts[1].iov_len))
        err(1, "cannot send %s", action);
    call->length = 0;
}

const char *call_read(struct call *call)
{
    ssize_t count = read(call->socket, call->answer + call->length, sizeof call->answer - 1 - call->length);
    if (count <= 0)
        errx(1, "the connection has ended, or an answer is too long");
    call->length += (size_t)count;
    call->answer[call->length] = '\0';
    const char *body = strstr(call->answer, "\r\n\r\n");
    if (!body)
        return NULL;
    body += strlen("\r\n\r\n");
    const char *size = strcasestr(call->answer, "\r\ncontent-length:");
    if (size && strlen(body) < strtoul(strchr(size, ':') + 1, NULL, 10))
        return NULL;
    if (strncmp(call->answer, "HTTP/1.1 200", strlen("HTTP/1.1 200")) != 0)
        errx(1, "the broker answers %s", call->answer);
    return body;
}
