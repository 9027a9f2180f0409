#include "protocol/xmpp/domain.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/access/permission.h"
#include "protocol/xmpp/connection.h"
#include "protocol/xmpp/inbox.h"
#include "protocol/xmpp/node.h"
#include "protocol/xmpp/room.h"
#include "protocol/xmpp/subscription.h"

static void evict_clerk(struct client *clerk, const char *reason);

static const struct client_adapter clerk_adapter = {.evict = evict_clerk};

/* The vhost is being deleted, and may be made again. */
static void evict_clerk(struct client *clerk, UNUSED const char *reason)
{
    for (struct consumer *consumer; (consumer = list_first(&clerk->consumers, struct consumer, of_client));)
        consumer_dismiss(consumer);
    client_close(clerk);
    client_init_internal(clerk, clerk->broker, &clerk_adapter);
}

struct client *xmpp_clerk(struct xmpp_domain *domain, struct error *error)
{
    struct client *clerk = &domain->clerk;
    return clerk->vhost || client_enter_vhost(clerk, SLICE(XMPP_VHOST), error) ? clerk : NULL;
}

bool xmpp_is_user(const struct xmpp_domain *domain, const struct jid *jid)
{
    const struct user *user = user_find(domain->broker, jid->local);
    const struct vhost *vhost = vhost_find(domain->broker, SLICE(XMPP_VHOST));
    return user && vhost && slice_equal(jid->domain, domain->name) && jid->local.length <= XMPP_USER_MAX &&
           permission_find(user, vhost);
}

struct xmpp_token xmpp_random_token(const struct xmpp_domain *domain)
{
    struct xmpp_token token;
    uint64_t first = random_next(domain->broker->random);
    snprintf(token.text, sizeof token.text, "%016" PRIx64 "%016" PRIx64, first,
             random_next(domain->broker->random));
    return token;
}

struct xmpp_token xmpp_serial_token(struct xmpp_domain *domain)
{
    struct xmpp_token token;
    snprintf(token.text, sizeof token.text, "%" PRIu32 "-%" PRIu64, domain->broker->store.log.epoch,
             ++domain->last_serial);
    return token;
}

static struct slice joined(struct slice first, char separator, struct slice second)
{
    struct buffer text = {0};
    buffer_printf(&text, "%.*s%c%.*s", SLICE_ARGS(first), separator, SLICE_ARGS(second));
    return buffer_slice(&text);
}

/* A later user of the same name must inherit nothing. */
static void forget_user(struct user_watcher *watcher, const struct user *user)
{
    struct xmpp_domain *domain = container_of(watcher, struct xmpp_domain, user_watcher);
    if (!jid_is_local_part(user->name))
        return;
    struct slice address = joined(user->name, '@', domain->name);
    struct jid jid = jid_split(address);
    xmpp_subscriptions_forget(domain, &jid);
    xmpp_nodes_forget(domain, user->name);
    xmpp_inbox_forget(domain, user->name);
    struct xmpp_account *account = xmpp_account_find(domain, user->name);
    if (account)
        xmpp_account_free(account);
    slice_free(&address);
}

static const struct {
    const char *table;
    size_t member;
} shelves[] = {
    {"xmpp-contacts", offsetof(struct xmpp_domain, contacts)},
    {"xmpp-requests", offsetof(struct xmpp_domain, requests)},
    {"xmpp-in-flight", offsetof(struct xmpp_domain, in_flight)},
    {"xmpp-nodes", offsetof(struct xmpp_domain, owned_nodes)},
    {"xmpp-items", offsetof(struct xmpp_domain, items)},
    {"xmpp-subscribers", offsetof(struct xmpp_domain, subscribers)},
};

static struct shelf *shelf_at(struct xmpp_domain *domain, size_t index)
{
    return (void *)((char *)domain + shelves[index].member);
}

void xmpp_open(struct xmpp_service *service, struct broker *broker, const char *name)
{
    struct xmpp_domain *domain = service->domain = memory_new(struct xmpp_domain);
    domain->broker = broker;
    domain->name = slice_copy(slice_of_string(name));
    domain->rooms_host = joined(SLICE("rooms"), '.', domain->name);
    domain->pubsub_host = joined(SLICE("pubsub"), '.', domain->name);
    domain->parser = xml_parser_create();
    domain->decoy_seed = random_next(broker->random);
    domain->accounts.seed = domain->sessions.seed = domain->rooms.seed = domain->nodes.seed =
        broker->hash_seed;
    list_init(&domain->connections);
    client_init_internal(&domain->clerk, broker, &clerk_adapter);
    domain->user_watcher.removing = forget_user;
    broker->access.user_watcher = &domain->user_watcher;
    for (size_t i = 0; i < count_of(shelves); i++)
        shelf_open(shelf_at(domain, i), broker, shelves[i].table);
    xmpp_inboxes_recover(domain);
    xmpp_nodes_open(domain);
}

void xmpp_close(struct xmpp_service *service)
{
    struct xmpp_domain *domain = service->domain;
    if (!domain)
        return;
    domain->is_closing = true;
    list_each_safe (xmpp, &domain->connections, struct xmpp_connection, link)
        xmpp_connection_dismiss(xmpp);
    size_t count = domain->accounts.count;
    void **accounts = map_values(&domain->accounts);
    for (size_t i = 0; i < count; i++)
        xmpp_account_free(container_of(accounts[i], struct xmpp_account, name));
    free(accounts);
    xmpp_nodes_close(domain);
    for (size_t i = 0; i < count_of(shelves); i++)
        shelf_close(shelf_at(domain, i));
    domain->broker->access.user_watcher = NULL;
    client_close(&domain->clerk);
    map_free(&domain->accounts);
    map_free(&domain->sessions);
    map_free(&domain->rooms);
    xml_parser_free(domain->parser);
    buffer_free(&domain->forwarded);
    slice_free(&domain->name);
    slice_free(&domain->rooms_host);
    slice_free(&domain->pubsub_host);
    free(domain);
    service->domain = NULL;
}
