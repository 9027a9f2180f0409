#include "protocol/xmpp/sasl.h"

#include "base/base64.h"
#include "base/hash.h"
#include "core/access/login.h"
#include "protocol/peer.h"
#include "protocol/xmpp/scram.h"

enum { FAILED_LOGINS_MAX = 5 };

/* Takes the client's next message, which it may change. */
typedef void step_fn(struct xmpp_connection *xmpp, struct buffer *message);

struct xmpp_login {
    step_fn *next;
    struct scram scram;
    struct password password; /* that the challenge is made for */
    struct buffer identity;   /* whom it asks to act as */
    struct buffer last_word;  /* goes with <success/> */
};

void xmpp_sasl_discard(struct xmpp_connection *xmpp)
{
    struct xmpp_login *login = xmpp->login;
    if (!login)
        return;
    scram_free(&login->scram);
    buffer_free(&login->identity);
    buffer_free(&login->last_word);
    free(login);
    xmpp->login = NULL;
}

/* Answers */

static void send_data(struct xmpp_connection *xmpp, struct slice name, struct slice data)
{
    struct buffer out = {0};
    xml_put(&out, "<% xmlns='" NS_SASL "'>", name);
    base64_encode(&out, data);
    xml_put(&out, "</%>", name);
    xmpp_connection_flush(xmpp, 0, &out);
}

static void refuse(struct xmpp_connection *xmpp, const char *condition, const char *cause)
{
    struct buffer out = {0};
    xml_put(&out, "<failure xmlns='" NS_SASL "'><%/><text>%</text></failure>", slice_of_string(condition),
            slice_of_string(cause));
    xmpp_connection_flush(xmpp, 0, &out);
    connection_log(xmpp->connection, LOG_WARNING, "%s", cause);
    xmpp_sasl_discard(xmpp);
    client_close(&xmpp->client);
    client_init(&xmpp->client, xmpp->client.broker, xmpp->client.adapter);
    if (++xmpp->failed_logins == FAILED_LOGINS_MAX)
        xmpp_connection_fail(xmpp, "policy-violation", "%d logins have failed", FAILED_LOGINS_MAX);
}

static bool has_address(struct slice user)
{
    for (size_t i = 0; i < user.length; i++) {
        if (user.data[i] >= 'A' && user.data[i] <= 'Z')
            return false;
    }
    return user.length <= XMPP_USER_MAX && jid_is_local_part(user) && xml_is_text(user);
}

static bool is_own_identity(const struct xmpp_connection *xmpp, struct slice identity)
{
    struct jid jid = jid_split(identity);
    return !identity.length || (slice_equal_any_case(jid.local, xmpp->client.user) &&
                                slice_equal_any_case(jid.domain, xmpp->domain->name));
}

static void admit(struct xmpp_connection *xmpp)
{
    struct error error;
    if (!has_address(xmpp->client.user)) {
        refuse(xmpp, "not-authorized", "this user's name cannot be part of an XMPP address");
    } else if (!is_own_identity(xmpp, buffer_slice(&xmpp->login->identity))) {
        refuse(xmpp, "invalid-authzid", "a user can act only as itself");
    } else if (!client_enter_vhost(&xmpp->client, SLICE(XMPP_VHOST), &error)) {
        refuse(xmpp, error.kind == ERROR_LIMIT ? "temporary-auth-failure" : "not-authorized", error.text);
    } else {
        send_data(xmpp, SLICE("success"), buffer_slice(&xmpp->login->last_word));
        xmpp_sasl_discard(xmpp);
        xmpp_connection_restart(xmpp);
    }
}

static void answer_login(struct client *client, const struct error *refusal)
{
    struct xmpp_connection *xmpp = container_of(client, struct xmpp_connection, client);
    if (refusal)
        refuse(xmpp, "not-authorized", refusal->text);
    else
        admit(xmpp);
    connection_resume(xmpp->connection, PAUSE_FOR_ANSWER);
}

static void admit_or_wait(struct xmpp_connection *xmpp, bool is_logged_in)
{
    if (is_logged_in)
        admit(xmpp);
    else
        connection_pause(xmpp->connection, PAUSE_FOR_ANSWER);
}

/* Mechanisms */

static void take_plain(struct xmpp_connection *xmpp, struct buffer *message)
{
    struct slice password = buffer_slice(message);
    struct slice identity, user;
    if (!slice_cut(&password, '\0', &identity) || !slice_cut(&password, '\0', &user)) {
        refuse(xmpp, "malformed-request",
               "PLAIN needs an identity, a user and a password, with NULs between");
        return;
    }
    buffer_append(&xmpp->login->identity, identity);
    jid_fold_case(message->data + identity.length + 1, user.length);
    struct credentials credentials = peer_credentials(xmpp->connection, user, password);
    admit_or_wait(xmpp, client_log_in(&xmpp->client, &credentials, answer_login));
}

static void take_external(struct xmpp_connection *xmpp, struct buffer *message)
{
    struct credentials credentials =
        peer_credentials(xmpp->connection, connection_certificate_name(xmpp->connection), (struct slice){0});
    struct error error;
    buffer_append(&xmpp->login->identity, buffer_slice(message));
    if (client_log_in_verified(&xmpp->client, &credentials, &error))
        admit(xmpp);
    else
        refuse(xmpp, "not-authorized", error.text);
}

static void take_scram_proof(struct xmpp_connection *xmpp, struct buffer *message)
{
    struct xmpp_login *login = xmpp->login;
    bool passed = scram_finish(&login->scram, &login->password, buffer_slice(message), &login->last_word);
    struct credentials credentials =
        peer_credentials(xmpp->connection, buffer_slice(&login->scram.user), (struct slice){0});
    admit_or_wait(xmpp,
                  login_after_challenge(&xmpp->client, &credentials, &login->password, passed, answer_login));
}

/* A name that has no SCRAM password gets a steady salt of its own, so the challenge does not give that away.
 */
static struct password password_to_challenge(const struct xmpp_domain *domain, struct slice name)
{
    const struct user *user = user_find(domain->broker, name);
    if (user && user->password.scheme == PASSWORD_SCRAM)
        return user->password;
    struct random decoy = random_seeded(hash_bytes(name, domain->decoy_seed));
    return password_salted(&decoy);
}

static void take_scram_greeting(struct xmpp_connection *xmpp, struct buffer *message)
{
    struct xmpp_login *login = xmpp->login;
    struct scram *scram = &login->scram;
    if (!scram_begin(scram, buffer_slice(message))) {
        refuse(xmpp, "malformed-request", "SCRAM's first message is malformed, or asks for channel binding");
        return;
    }
    jid_fold_case(scram->user.data, scram->user.length);
    login->identity = buffer_take(&scram->identity);
    login->password = password_to_challenge(xmpp->domain, buffer_slice(&scram->user));
    login->next = take_scram_proof;
    struct xmpp_token nonce = xmpp_random_token(xmpp->domain);
    struct buffer challenge = {0};
    scram_challenge(scram, &login->password, slice_of_string(nonce.text), &challenge);
    send_data(xmpp, SLICE("challenge"), buffer_slice(&challenge));
    buffer_free(&challenge);
}

static const struct mechanism {
    const char *name;
    step_fn *first;
    enum scram_digest digest;
    bool needs_certificate;
} mechanisms[] = {
    {"EXTERNAL", take_external, .needs_certificate = true},
    {"SCRAM-SHA-256", take_scram_greeting, .digest = SCRAM_SHA256},
    {"SCRAM-SHA-1", take_scram_greeting, .digest = SCRAM_SHA1},
    {"PLAIN", .first = take_plain},
};

static bool is_offered(const struct xmpp_connection *xmpp, const struct mechanism *mechanism)
{
    return !mechanism->needs_certificate || connection_certificate_name(xmpp->connection).length;
}

void xmpp_sasl_offer(const struct xmpp_connection *xmpp, struct buffer *out)
{
    xml_put(out, "<mechanisms xmlns='" NS_SASL "'>");
    for (size_t i = 0; i < count_of(mechanisms); i++) {
        if (is_offered(xmpp, &mechanisms[i]))
            xml_put(out, "<mechanism>%</mechanism>", slice_of_string(mechanisms[i].name));
    }
    xml_put(out, "</mechanisms>");
}

/* The exchange */

static void take_message(struct xmpp_connection *xmpp, struct slice encoded)
{
    struct buffer message = {0};
    if (slice_is(encoded, "=") || base64_decode(&message, encoded))
        xmpp->login->next(xmpp, &message);
    else
        refuse(xmpp, "incorrect-encoding", "SASL data must be base64");
    if (message.data)
        explicit_bzero(message.data, message.length);
    buffer_free(&message);
}

static void begin(struct xmpp_connection *xmpp, const struct xml_element *auth)
{
    const struct mechanism *chosen = NULL;
    for (size_t i = 0; i < count_of(mechanisms); i++) {
        if (slice_is(xml_attribute(auth, "mechanism"), mechanisms[i].name) &&
            is_offered(xmpp, &mechanisms[i]))
            chosen = &mechanisms[i];
    }
    if (!chosen) {
        refuse(xmpp, "invalid-mechanism", "that SASL mechanism was not offered");
        return;
    }
    xmpp_sasl_discard(xmpp);
    xmpp->login = memory_new(struct xmpp_login);
    xmpp->login->next = chosen->first;
    xmpp->login->scram.digest = chosen->digest;
    if (auth->text.length)
        take_message(xmpp, auth->text);
    else
        send_data(xmpp, SLICE("challenge"), SLICE(""));
}

void xmpp_sasl_handle(struct xmpp_connection *xmpp, const struct xml_element *element)
{
    if (!xmpp_is_private(xmpp))
        refuse(xmpp, "encryption-required", "clients on other machines must use STARTTLS before they log in");
    else if (slice_is(element->name, "auth"))
        begin(xmpp, element);
    else if (slice_is(element->name, "response") && xmpp->login)
        take_message(xmpp, element->text);
    else if (slice_is(element->name, "abort"))
        refuse(xmpp, "aborted", "the client gave up its login");
    else
        refuse(xmpp, "malformed-request", "a login begins with <auth/>");
}
