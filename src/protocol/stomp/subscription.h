/* A subscription: a consumer, the MESSAGE frames that it sends, and the leases on them.
 *
 * A MESSAGE's message-id, which is also its ack, is SESSION-NUMBER-TAG: the connection's session, the number
 * of the subscription within the connection, and that of the delivery within the subscription. */
#pragma once

#include "protocol/outlet.h"
#include "protocol/stomp/connection.h"
#include "protocol/unacked.h"

enum { STOMP_SUBSCRIPTIONS_MAX = 1 << 17, STOMP_ID_MAX = 1024 };

enum stomp_ack_mode { STOMP_ACK_AUTO, STOMP_ACK_CLIENT, STOMP_ACK_CLIENT_INDIVIDUAL };

/* It lasts while it is live, and after that for as long as any of its deliveries is unsettled. */
struct stomp_subscription {
    struct outlet outlet;
    struct stomp_connection *stomp;
    uint64_t number;
    struct slice id;          /* its `id` header, or else its destination */
    struct slice queue;       /* the name */
    struct slice opening;     /* what each of its frames begins with, up to the tag */
    size_t ack_prefix_length; /* of SESSION-NUMBER-, with which `opening` ends */
    enum stomp_ack_mode mode;
    bool is_live, owns_queue, takes_replies;

    uint64_t last_tag;
    struct unacked unacked;
    bool is_unsorted;   /* an abort has put leases back into `unacked` */
    size_t uncommitted; /* leases that transactions hold */
};

struct stomp_subscription_request {
    struct slice id;
    bool has_id; /* or else `id` is the destination, and is not shown */
    enum stomp_ack_mode mode;
    uint32_t prefetch;
    struct slice arguments;
};

/* Fails if another could not be started with this id. */
bool stomp_subscription_check(const struct stomp_connection *stomp, struct slice id, struct error *error);

struct stomp_subscription *stomp_subscription_start(struct stomp_connection *stomp, struct queue *queue,
                                                    const struct stomp_subscription_request *request,
                                                    struct error *error);

/* A live one, or NULL. */
struct stomp_subscription *stomp_subscription_find(const struct stomp_connection *stomp, struct slice id);

/* Stops its deliveries. This frees it unless some are unsettled. */
void stomp_subscription_stop(struct stomp_subscription *subscription);

/* After settling: frees it if it has stopped and nothing is unsettled any more. */
void stomp_subscription_tidy(struct stomp_subscription *subscription);

/* Stops them all, returns their messages and frees them. Abort the transactions first. */
void stomp_end_subscriptions(struct stomp_connection *stomp);
