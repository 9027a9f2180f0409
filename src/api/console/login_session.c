#include "api/console/login_session.h"

#include <ctype.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <stdio.h>

#include "base/hex.h"
#include "base/input.h"
#include "base/put.h"
#include "core/access/user.h"
#include "core/table.h"

#define TABLE_NAME SLICE("login-sessions")

enum { LIFETIME_MS = 12 * 3600 * 1000, SESSIONS_PER_USER = 64, SECRET_WORDS = 2, USER_NAME_ROOM = 256 };

struct secret {
    char text[2 * sizeof(uint64_t) * SECRET_WORDS + 1];
};

struct ticket {
    uint8_t digest[SHA256_DIGEST_LENGTH];
    int64_t expires;
};

/* A user's row in the table, the newest first. It is bounded, so it is put whatever the tables' limit says:
 * an operator must be able to log in to a broker that is full. */
struct tickets {
    struct ticket items[SESSIONS_PER_USER];
};

static struct tickets load_tickets(const struct broker *broker, const struct user *user)
{
    struct tickets tickets = {0};
    const struct table *table = map_find(&broker->tables, TABLE_NAME, struct table, name);
    const struct row *row = table ? table_get(table, user->name) : NULL;
    struct input in = input_of(row ? row_value(row) : SLICE(""));
    for (size_t i = 0; i < SESSIONS_PER_USER && in.left > SHA256_DIGEST_LENGTH; i++) {
        memcpy(tickets.items[i].digest, input_bytes(&in, SHA256_DIGEST_LENGTH).data, SHA256_DIGEST_LENGTH);
        tickets.items[i].expires = (int64_t)input_le64(&in);
    }
    return tickets;
}

static void store_tickets(struct broker *broker, const struct user *user, const struct tickets *tickets)
{
    struct buffer value = {0};
    for (size_t i = 0; i < SESSIONS_PER_USER; i++) {
        const struct ticket *ticket = &tickets->items[i];
        if (ticket->expires <= broker_now(broker))
            continue;
        buffer_append(&value, slice_of(ticket->digest, sizeof ticket->digest));
        buffer_commit(&value, put_le64(buffer_reserve(&value, sizeof(uint64_t)), (uint64_t)ticket->expires));
    }
    table_put(table_open(broker, TABLE_NAME), &(struct row_draft){.key = user->name,
                                                                  .value = buffer_slice(&value),
                                                                  .expires = broker_now(broker) + LIFETIME_MS,
                                                                  .durable = true});
    buffer_free(&value);
}

/* It covers the user's identity and password, so that a change of either ends the session. */
static void digest_of(const struct user *user, struct slice cookie, struct slice token,
                      uint8_t digest[SHA256_DIGEST_LENGTH])
{
    struct buffer text = {0};
    buffer_commit(&text, put_le64(put_le64(buffer_reserve(&text, 2 * sizeof(uint64_t)), user->object.id),
                                  cookie.length));
    buffer_append(&text, cookie);
    buffer_append(&text, token);
    buffer_append(&text, password_hash(&user->password));
    SHA256(text.data, text.length, digest);
    buffer_free(&text);
}

static struct secret new_secret(struct random *random)
{
    uint64_t words[SECRET_WORDS];
    for (size_t i = 0; i < count_of(words); i++)
        words[i] = random_next(random);
    struct secret secret;
    hex_put(secret.text, slice_of(words, sizeof words));
    return secret;
}

struct cookie_name {
    char text[32];
};

/* Cookies know no ports, so the name has the port: two brokers on one host then leave each other's alone. */
static struct cookie_name cookie_name_of(const struct http_request *request)
{
    struct slice host = http_request_header(request, "host");
    size_t start = host.length;
    while (start && isdigit(host.data[start - 1]))
        start--;
    struct slice port = start && host.data[start - 1] == ':' ? slice_after(host, start) : SLICE("");
    struct cookie_name name;
    snprintf(name.text, sizeof name.text, "headrace_session%.*s", SLICE_ARGS(port));
    return name;
}

static struct slice cookie_of(const struct http_request *request)
{
    struct cookie_name wanted = cookie_name_of(request);
    struct slice rest = http_request_header(request, "cookie"), name, value;
    while (rest.length) {
        slice_cut(&rest, ';', &value);
        if (slice_cut(&value, '=', &name) && slice_is(slice_trim(name), wanted.text))
            return slice_trim(value);
    }
    return (struct slice){0};
}

static void set_cookie(struct call *call, struct slice value, int seconds)
{
    const struct http_request *request = call->request;
    bool is_secure = request->connection->transport.tls ||
                     slice_starts_with(http_request_header(request, "origin"), SLICE("https:"));
    struct buffer cookie = {0};
    buffer_printf(&cookie, "%s=%.*s; Path=/; Max-Age=%d; HttpOnly; SameSite=Strict%s",
                  cookie_name_of(request).text, SLICE_ARGS(value), seconds, is_secure ? "; Secure" : "");
    call_add_header(call, "Set-Cookie", buffer_slice(&cookie));
    buffer_free(&cookie);
}

static struct slice token_of(const struct http_request *request)
{
    return http_request_header(request, "x-session-token");
}

bool login_session_is_claimed(const struct http_request *request)
{
    return token_of(request).data != NULL;
}

/* The cookie is the user's name in hexadecimal, a dot, and the secret. */
static const struct user *claimed_user(const struct call *call)
{
    struct slice cookie = cookie_of(call->request), digits;
    uint8_t name[USER_NAME_ROOM];
    return slice_cut(&cookie, '.', &digits) ? user_find(call->broker, hex_read(name, sizeof name, digits))
                                            : NULL;
}

static struct ticket *find_ticket(const struct call *call, const struct user *user, struct tickets *tickets)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    digest_of(user, cookie_of(call->request), token_of(call->request), digest);
    *tickets = load_tickets(call->broker, user);
    for (struct ticket *ticket = tickets->items; ticket < tickets->items + SESSIONS_PER_USER; ticket++) {
        if (ticket->expires > broker_now(call->broker) &&
            CRYPTO_memcmp(ticket->digest, digest, sizeof digest) == 0)
            return ticket;
    }
    return NULL;
}

bool login_session_resume(struct call *call, const struct credentials *peer, struct error *error)
{
    struct tickets tickets;
    const struct user *user = claimed_user(call);
    if (!user || !find_ticket(call, user, &tickets))
        return error_set(error, ERROR_DENIED, "the session has ended; log in again");
    struct credentials credentials = *peer;
    credentials.user = user->name;
    return client_log_in_verified(&call->client, &credentials, error);
}

/* Past the limit, the user's oldest session ends. */
static void add_ticket(struct broker *broker, const struct user *user, struct slice cookie,
                       struct slice token)
{
    struct tickets tickets = load_tickets(broker, user);
    memmove(tickets.items + 1, tickets.items, sizeof tickets - sizeof *tickets.items);
    tickets.items[0].expires = broker_now(broker) + LIFETIME_MS;
    digest_of(user, cookie, token, tickets.items[0].digest);
    store_tickets(broker, user, &tickets);
}

static bool begin_session(struct call *call, struct error *error)
{
    if (call->client.is_verified)
        return error_set(error, ERROR_DENIED, "a session begins with a password, not with another session");
    const struct user *user = call->client.account;
    struct secret token = new_secret(call->broker->random);
    char name[2 * USER_NAME_ROOM + 1];
    hex_put(name, user->name);
    struct buffer cookie = {0};
    buffer_printf(&cookie, "%s.%s", name, new_secret(call->broker->random).text);
    add_ticket(call->broker, user, buffer_slice(&cookie), slice_of_string(token.text));
    set_cookie(call, buffer_slice(&cookie), LIFETIME_MS / 1000);
    buffer_free(&cookie);
    call_log(call, "begins a session");
    call_add_header(call, "Cache-Control", SLICE("no-store"));
    call_await(call, 0);
    return call_answer_json(call, 201, json_pack("{ss}", "token", token.text));
}

static bool end_session(struct call *call, UNUSED struct error *error)
{
    struct tickets tickets;
    struct ticket *ticket = find_ticket(call, call->client.account, &tickets);
    if (ticket) {
        ticket->expires = 0;
        store_tickets(call->broker, call->client.account, &tickets);
    }
    set_cookie(call, SLICE(""), 0);
    return call_done(call);
}

const struct route login_session_routes[] = {
    {"POST", "/api/session", ROUTE_MANAGEMENT, ROUTE_BROKER, begin_session},
    {"DELETE", "/api/session", ROUTE_MANAGEMENT, ROUTE_BROKER, end_session},
    {0},
};
