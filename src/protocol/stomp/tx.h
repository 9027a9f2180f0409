/* BEGIN, COMMIT and ABORT: the core's transactions, of which a connection may have many, by name. */
#pragma once

#include "protocol/stomp/subscription.h"

enum { STOMP_TRANSACTIONS_MAX = 1000, STOMP_TRANSACTION_NAME_MAX = 1024 };

struct stomp_transaction;

bool stomp_begin(struct stomp_connection *stomp, struct stomp_frame *frame, struct error *error);
bool stomp_commit(struct stomp_connection *stomp, struct stomp_frame *frame, struct error *error);
bool stomp_abort(struct stomp_connection *stomp, struct stomp_frame *frame, struct error *error);

void stomp_abort_all(struct stomp_connection *stomp);

/* The transaction that the frame belongs to, or NULL if it names none. Fails if that is not open. */
bool stomp_transaction_of(const struct stomp_connection *stomp, const struct stomp_frame *frame,
                          struct stomp_transaction **transaction, struct error *error);

/* Whether this COMMIT would publish anything. */
bool stomp_commit_publishes(const struct stomp_connection *stomp, const struct stomp_frame *frame);

bool stomp_transaction_publish(struct stomp_connection *stomp, struct stomp_transaction *transaction,
                               struct message *message, struct error *error);

/* Takes over the lease. An abort gives it back to the subscription. */
void stomp_transaction_settle(struct stomp_transaction *transaction, struct stomp_subscription *subscription,
                              struct lease *lease, enum outcome outcome);
