/* The actions, by the files that they are in. service.c has their table. */
#pragma once

#include "protocol/sqs/call.h"

/* queues.c */
sqs_action_fn sqs_create_queue, sqs_delete_queue, sqs_purge_queue, sqs_get_queue_url, sqs_list_queues,
    sqs_list_dead_letter_source_queues, sqs_get_queue_attributes, sqs_set_queue_attributes;

/* tags.c and permissions.c */
sqs_action_fn sqs_tag_queue, sqs_untag_queue, sqs_list_queue_tags, sqs_add_permission, sqs_remove_permission;

/* sending.c, receiving.c and settling.c */
sqs_action_fn sqs_send_message, sqs_send_message_batch, sqs_receive_message, sqs_delete_message,
    sqs_delete_message_batch, sqs_change_message_visibility, sqs_change_message_visibility_batch;

/* moving.c */
sqs_action_fn sqs_start_message_move_task, sqs_cancel_message_move_task, sqs_list_message_move_tasks;

/* For CreateQueue, whose map of tags has this name in JSON. With no queue, it only checks them. */
struct queue;
bool sqs_add_tags(struct sqs_call *call, struct queue *queue, const char *json_name);
