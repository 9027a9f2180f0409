#include "bus/link/site.h"

#include "core/queue/queue.h"

static bool do_here(struct client *client, const struct amqp_method *method, bool if_missing,
                    struct error *error)
{
    uint64_t discarded;
    switch (method->id) {
    case AMQP_QUEUE_DECLARE:
        return queue_find(client->vhost, method->queue.name) || queue_declare(client, &method->queue, error);
    case AMQP_EXCHANGE_DECLARE:
        return (if_missing && exchange_find(client->vhost, method->exchange.name)) ||
               exchange_declare(client, &method->exchange, error);
    case AMQP_EXCHANGE_UNBIND:
        return binding_delete(client, &method->binding, error);
    case AMQP_QUEUE_DELETE:
        return queue_delete(client, method->deletion.name, false, false, &discarded, error);
    case AMQP_EXCHANGE_DELETE:
        return exchange_delete(client, method->deletion.name, false, error);
    default:
        return binding_declare(client, &method->binding, error);
    }
}

static void ask(struct site *site, const struct amqp_method *method, bool if_missing)
{
    struct error error;
    if (site->far)
        amqp_client_ask(site->far, method, if_missing);
    else if (!site->error.kind && !do_here(&site->near, method, if_missing, &error))
        site->error = error;
}

void site_enter(struct site *site, struct broker *broker, struct slice vhost)
{
    *site = (struct site){0};
    client_init_internal(&site->near, broker, NULL);
    client_enter_vhost(&site->near, vhost, &site->error);
}

bool site_leave(struct site *site, struct error *error)
{
    client_close(&site->near);
    *error = site->error;
    return !error->kind;
}

void site_ensure_queue(struct site *site, struct queue_declaration queue)
{
    ask(site, &(struct amqp_method){AMQP_QUEUE_DECLARE, .queue = queue}, true);
}

void site_ensure_exchange(struct site *site, struct exchange_declaration exchange)
{
    ask(site, &(struct amqp_method){AMQP_EXCHANGE_DECLARE, .exchange = exchange}, true);
}

void site_declare_exchange(struct site *site, struct exchange_declaration exchange)
{
    ask(site, &(struct amqp_method){AMQP_EXCHANGE_DECLARE, .exchange = exchange}, false);
}

void site_bind(struct site *site, struct binding_declaration binding)
{
    uint32_t id = binding.to_exchange ? AMQP_EXCHANGE_BIND : AMQP_QUEUE_BIND;
    ask(site, &(struct amqp_method){id, .binding = binding}, false);
}

void site_unbind(struct site *site, struct binding_declaration binding)
{
    ask(site, &(struct amqp_method){AMQP_EXCHANGE_UNBIND, .binding = binding}, false);
}

void site_delete_queue(struct site *site, struct slice name)
{
    ask(site, &(struct amqp_method){AMQP_QUEUE_DELETE, .deletion.name = name}, false);
}

void site_delete_exchange(struct site *site, struct slice name)
{
    ask(site, &(struct amqp_method){AMQP_EXCHANGE_DELETE, .deletion.name = name}, false);
}
