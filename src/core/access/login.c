#include "core/access/login.h"

#include <openssl/evp.h>

#include "base/hash.h"
#include "core/access/user.h"

enum {
    LINE_COUNT = 256,
    LINES_PER_HOST = 8,
    /* Each wrong guess is a debt of time, and the quick way is closed while that is above the grace. */
    DEBT_SLOTS = 1024,
    GUESS_DEBT_MS = 100,
    DEBT_GRACE_MS = 2000,
    DEBT_MAX_MS = 5000,
};

struct line {
    struct list attempts;
    uint32_t count;
    struct link turn;
};

struct logins {
    struct line lines[LINE_COUNT];
    struct list turns; /* the lines that are not empty */
    bool is_busy;      /* an attempt is with the worker */
    int64_t indebted_until[DEBT_SLOTS];
    uint64_t proof_key[4];
    EVP_MD *sha256;
    EVP_MD_CTX *digest;
};

enum cause { WRONG_CREDENTIALS, REMOTE_GUEST, LINE_FULL };

struct attempt {
    struct broker *broker;
    struct client *client; /* NULL once it is cancelled */
    client_login_fn *answer;
    struct slice user, text;
    uint64_t guesser; /* a hash of its host and user */
    struct line *line;
    struct link link;
    int64_t refuse_at;
    struct timer refusal;
    enum cause cause;

    struct job job;
    bool is_with_worker;
    struct password password; /* what it is being held against */
    bool is_right;
    bool is_judged; /* before it came: it has no text, and is hashed only for the time that it takes */
};

static struct logins *logins_of(struct broker *broker)
{
    if (broker->access.logins)
        return broker->access.logins;
    struct logins *logins = broker->access.logins = memory_new(struct logins);
    for (size_t i = 0; i < LINE_COUNT; i++)
        list_init(&logins->lines[i].attempts);
    list_init(&logins->turns);
    for (size_t i = 0; i < count_of(logins->proof_key); i++)
        logins->proof_key[i] = random_next(broker->random);
    return logins;
}

void logins_free(struct logins *logins)
{
    if (!logins)
        return;
    EVP_MD_CTX_free(logins->digest);
    EVP_MD_free(logins->sha256);
    free(logins);
}

/* The quick way */

/* Only ever after a hash on the worker, which has therefore borne the cost of starting OpenSSL. */
static void prove(struct logins *logins, struct slice text, uint8_t proof[USER_PROOF_SIZE])
{
    if (!logins->digest) {
        logins->sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
        logins->digest = EVP_MD_CTX_new();
    }
    bool hashed = EVP_DigestInit_ex(logins->digest, logins->sha256, NULL) &&
                  EVP_DigestUpdate(logins->digest, logins->proof_key, sizeof logins->proof_key) &&
                  EVP_DigestUpdate(logins->digest, text.data, text.length) &&
                  EVP_DigestFinal_ex(logins->digest, proof, NULL);
    assert(hashed);
}

/* Whether a guess is right and may go the quick way. */
static bool weigh_guess(struct broker *broker, uint64_t guesser, bool is_right)
{
    int64_t now = broker_now(broker);
    int64_t *indebted_until = &logins_of(broker)->indebted_until[guesser % DEBT_SLOTS];
    if (is_right)
        return *indebted_until <= now + DEBT_GRACE_MS;
    *indebted_until = min_i64(max_i64(*indebted_until, now) + GUESS_DEBT_MS, now + DEBT_MAX_MS);
    return false;
}

static bool is_known_password(struct broker *broker, const struct user *user, struct slice text,
                              uint64_t guesser)
{
    if (!user)
        return false;
    if (slice_is(text, GUEST) && password_equal(&user->password, &password_of_guest))
        return true;
    if (!user->has_proof)
        return false;
    uint8_t proof[USER_PROOF_SIZE];
    prove(broker->access.logins, text, proof);
    return weigh_guess(broker, guesser, CRYPTO_memcmp(proof, user->proof, sizeof proof) == 0);
}

/* Answers */

static void admit(struct client *client, struct user *user)
{
    assert(!client->vhost);
    slice_free(&client->user);
    client->user = slice_copy(user->name);
    client->account = user;
    list_move_to_end(&user->clients, &client->of_user);
}

static bool explain(enum cause cause, struct slice user, struct error *error)
{
    static const char *const reasons[] = {
        [WRONG_CREDENTIALS] = "wrong user name or password",
        [REMOTE_GUEST] = "it can only connect via localhost; use another user, or see --allow-remote-guest",
        [LINE_FULL] = "too many logins from this address are waiting; try again later",
    };
    user.length = min_u64(user.length, NAME_LENGTH_MAX);
    return error_set(error, ERROR_DENIED, "login refused for user '%.*s': %s", SLICE_ARGS(user),
                     reasons[cause]);
}

static void leave_line(struct attempt *attempt)
{
    if (!link_in_list(&attempt->link))
        return;
    link_remove(&attempt->link);
    if (--attempt->line->count == 0)
        link_remove(&attempt->line->turn);
}

static void free_attempt(struct attempt *attempt)
{
    leave_line(attempt);
    timer_stop(&attempt->broker->upkeep, &attempt->refusal);
    explicit_bzero((void *)attempt->text.data, attempt->text.length);
    slice_free(&attempt->text);
    slice_free(&attempt->user);
    free(attempt);
}

static void conclude(struct attempt *attempt, const struct error *refusal)
{
    struct client *client = attempt->client;
    client_login_fn *answer = attempt->answer;
    client->attempt = NULL;
    free_attempt(attempt);
    answer(client, refusal);
}

static void accept_attempt(struct attempt *attempt, struct user *user)
{
    admit(attempt->client, user);
    conclude(attempt, NULL);
}

static void send_refusal(struct timer *timer)
{
    struct attempt *attempt = container_of(timer, struct attempt, refusal);
    struct error refusal;
    explain(attempt->cause, attempt->user, &refusal);
    conclude(attempt, &refusal);
}

static void refuse(struct attempt *attempt, enum cause cause)
{
    attempt->cause = cause;
    timer_start(&attempt->broker->upkeep, &attempt->refusal, attempt->refuse_at, send_refusal);
}

void login_cancel(struct client *client)
{
    struct attempt *attempt = client->attempt;
    client->attempt = NULL;
    if (attempt && attempt->is_with_worker)
        attempt->client = NULL;
    else if (attempt)
        free_attempt(attempt);
}

/* The slow way */

static void join_line(struct logins *logins, struct attempt *attempt)
{
    list_append(&attempt->line->attempts, &attempt->link);
    attempt->line->count++;
    list_include(&logins->turns, &attempt->line->turn);
}

static struct attempt *next_in_turn(struct logins *logins)
{
    struct line *line = list_pop(&logins->turns, struct line, turn);
    if (!line)
        return NULL;
    struct attempt *attempt = list_pop(&line->attempts, struct attempt, link);
    if (--line->count)
        list_append(&logins->turns, &line->turn);
    return attempt;
}

static void verify(struct job *job)
{
    struct attempt *attempt = container_of(job, struct attempt, job);
    bool is_right = password_verify(&attempt->password, attempt->text);
    if (!attempt->is_judged)
        attempt->is_right = is_right;
}

static void verified(struct job *job);

/* A user that does not exist is held against no password, which takes just as long. */
static void hand_to_worker(struct attempt *attempt, const struct user *user)
{
    if (!attempt->is_judged)
        attempt->password = user ? user->password : (struct password){.scheme = PASSWORD_NONE};
    attempt->job = (struct job){.run = verify, .done = verified};
    attempt->is_with_worker = attempt->broker->access.logins->is_busy = true;
    access_submit(attempt->broker, &attempt->job);
}

static void judge(struct logins *logins, struct attempt *attempt)
{
    struct user *user = user_find(attempt->broker, attempt->user);
    if (!attempt->client) {
        free_attempt(attempt);
    } else if (attempt->is_judged) {
        if (attempt->is_right && user && password_equal(&user->password, &attempt->password))
            accept_attempt(attempt, user);
        else
            refuse(attempt, WRONG_CREDENTIALS);
    } else if (user && !password_equal(&user->password, &attempt->password)) {
        join_line(logins, attempt); /* it was changed meanwhile */
    } else if (user && attempt->is_right) {
        prove(logins, attempt->text, user->proof);
        user->has_proof = true;
        accept_attempt(attempt, user);
    } else {
        refuse(attempt, WRONG_CREDENTIALS);
    }
}

/* Of many connections that come at once with the same password, only the first is hashed. */
static void verified(struct job *job)
{
    struct attempt *attempt = container_of(job, struct attempt, job);
    struct broker *broker = attempt->broker;
    struct logins *logins = broker->access.logins;
    attempt->is_with_worker = false;
    judge(logins, attempt);
    while ((attempt = next_in_turn(logins))) {
        struct user *user = user_find(broker, attempt->user);
        if (attempt->is_judged || !is_known_password(broker, user, attempt->text, attempt->guesser)) {
            hand_to_worker(attempt, user);
            return;
        }
        accept_attempt(attempt, user);
    }
    logins->is_busy = false;
}

static bool is_remote_guest(const struct broker *broker, const struct credentials *credentials)
{
    return !credentials->from_loopback && !broker->access.allow_remote_guest &&
           slice_is(credentials->user, GUEST);
}

static struct attempt *begin_attempt(struct client *client, const struct credentials *credentials,
                                     client_login_fn *answer)
{
    struct attempt *attempt = client->attempt = memory_new(struct attempt);
    struct slice user = credentials->user;
    attempt->broker = client->broker;
    attempt->client = client;
    attempt->answer = answer;
    attempt->user = slice_copy(slice_of(user.data, min_u64(user.length, NAME_LENGTH_MAX + 1)));
    attempt->refuse_at = broker_now(client->broker) + LOGIN_REFUSAL_MS;
    return attempt;
}

/* Is false. */
static bool turn_away(struct client *client, const struct credentials *credentials, client_login_fn *answer,
                      enum cause cause)
{
    struct attempt *attempt = begin_attempt(client, credentials, answer);
    attempt->text = slice_copy(SLICE(""));
    refuse(attempt, cause);
    return false;
}

static uint64_t host_of(const struct broker *broker, const struct credentials *credentials)
{
    return hash_bytes(credentials->origin, broker->hash_seed);
}

static uint64_t guesser_of(const struct broker *broker, const struct credentials *credentials)
{
    return hash_bytes(credentials->user, host_of(broker, credentials));
}

static void go_slow_way(struct attempt *attempt, const struct credentials *credentials)
{
    struct broker *broker = attempt->broker;
    struct logins *logins = logins_of(broker);
    attempt->guesser = guesser_of(broker, credentials);
    attempt->line =
        &logins->lines[(host_of(broker, credentials) + attempt->guesser % LINES_PER_HOST) % LINE_COUNT];
    if (!logins->is_busy)
        hand_to_worker(attempt, user_find(broker, credentials->user));
    else if (attempt->line->count < LOGIN_LINE_MAX)
        join_line(logins, attempt);
    else
        refuse(attempt, LINE_FULL);
}

bool client_log_in(struct client *client, const struct credentials *credentials, client_login_fn *answer)
{
    struct broker *broker = client->broker;
    struct slice text = credentials->password;
    assert(!client->attempt);
    if (is_remote_guest(broker, credentials))
        return turn_away(client, credentials, answer, REMOTE_GUEST);
    if (!text.length || text.length > PASSWORD_LENGTH_MAX)
        return turn_away(client, credentials, answer, WRONG_CREDENTIALS);
    struct user *user = user_find(broker, credentials->user);
    if (is_known_password(broker, user, text, guesser_of(broker, credentials))) {
        admit(client, user);
        return true;
    }
    struct attempt *attempt = begin_attempt(client, credentials, answer);
    attempt->text = slice_copy(text);
    go_slow_way(attempt, credentials);
    return false;
}

bool login_after_challenge(struct client *client, const struct credentials *credentials,
                           const struct password *password, bool passed, client_login_fn *answer)
{
    struct broker *broker = client->broker;
    assert(!client->attempt);
    if (is_remote_guest(broker, credentials))
        return turn_away(client, credentials, answer, REMOTE_GUEST);
    struct user *user = user_find(broker, credentials->user);
    bool is_right = passed && user && password_equal(&user->password, password);
    if (weigh_guess(broker, guesser_of(broker, credentials), is_right)) {
        admit(client, user);
        return true;
    }
    struct attempt *attempt = begin_attempt(client, credentials, answer);
    attempt->text = slice_copy(SLICE(""));
    attempt->password = *password;
    attempt->is_judged = true;
    attempt->is_right = is_right;
    go_slow_way(attempt, credentials);
    return false;
}

bool client_log_in_verified(struct client *client, const struct credentials *credentials, struct error *error)
{
    client->is_verified = true;
    struct user *user = user_find(client->broker, credentials->user);
    if (is_remote_guest(client->broker, credentials))
        return explain(REMOTE_GUEST, credentials->user, error);
    if (!user)
        return error_set(error, ERROR_DENIED, "login refused: there is no user '%.*s'",
                         SLICE_ARGS(credentials->user));
    admit(client, user);
    return true;
}
