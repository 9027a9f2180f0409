#include "cluster/node/message.h"

#include <stdio.h>

#define AT(member) offsetof(struct node_message, member)

/* The numbers of each type, ending with 0. */
static const size_t layouts[NODE_MESSAGE_TYPES][5] = {
    [NODE_FOLLOW] = {AT(session), AT(epoch), AT(directory), AT(position)},
    [NODE_START] = {AT(session), AT(position)},
    [NODE_RECORD] = {AT(position), AT(epoch), AT(durable)},
    [NODE_ACK] = {AT(session), AT(position), AT(credit)},
    [NODE_COPY_BEGIN] = {AT(session)},
    [NODE_COPY_PIECE] = {AT(position), AT(done), AT(total)},
};

void node_message_write(const struct node_message *message, struct buffer *head)
{
    buffer_u8(head, (uint8_t)message->type);
    for (const size_t *offset = layouts[message->type]; *offset; offset++)
        buffer_varint(head, *(const uint64_t *)(const void *)((const char *)message + *offset));
    if (message->type == NODE_COPY_PIECE)
        buffer_counted(head, message->file);
}

bool node_message_read(struct node_message *message, struct slice frame)
{
    struct input in = input_of(frame);
    uint8_t type = input_u8(&in);
    *message = (struct node_message){.type = type < NODE_MESSAGE_TYPES ? type : 0};
    for (const size_t *offset = layouts[message->type]; *offset; offset++)
        *(uint64_t *)(void *)((char *)message + *offset) = input_varint(&in);
    if (message->type == NODE_COPY_PIECE)
        message->file = input_counted(&in);
    message->bytes = input_rest(&in);
    return input_ok(&in);
}

void node_status_write(const struct node_status *status, struct buffer *out)
{
    buffer_varint(out, status->cluster);
    buffer_varint(out, status->directory);
    buffer_varint(out, status->epoch);
    buffer_varint(out, (uint64_t)status->revision);
    buffer_u8(out, (uint8_t)status->stance);
    buffer_counted(out, slice_of_string(status->successor.text));
    buffer_u8(out, status->serves);
    buffer_varint(out, status->durable);
    buffer_counted(out, slice_of_string(status->problem));
    buffer_varint(out, status->report_count);
    for (const struct node_report *report = status->reports; report < status->reports + status->report_count;
         report++) {
        buffer_counted(out, slice_of_string(report->name.text));
        buffer_u8(out, (uint8_t)report->standing);
        buffer_u8(out, report->in_sync);
        buffer_varint(out, report->lag);
    }
}

static void read_name(struct input *in, struct node_name *name)
{
    struct slice text = input_counted(in);
    struct error unused;
    if (text.length && !node_name_parse(name, text, &unused))
        input_fail(in);
}

bool node_status_read(struct node_status *status, struct slice bytes)
{
    struct input in = input_of(bytes);
    *status = (struct node_status){0};
    status->cluster = input_varint(&in);
    status->directory = input_varint(&in);
    status->epoch = (uint32_t)input_varint(&in);
    status->revision = (int64_t)input_varint(&in);
    status->stance = (enum stance)min_u64(input_u8(&in), STANCE_LEADING);
    read_name(&in, &status->successor);
    status->serves = input_u8(&in);
    status->durable = input_varint(&in);
    struct slice problem = input_counted(&in);
    slice_put((uint8_t *)status->problem,
              slice_of(problem.data, min_u64(problem.length, sizeof status->problem - 1)));
    status->report_count = min_u64(input_varint(&in), NODES_MAX);
    for (struct node_report *report = status->reports; report < status->reports + status->report_count;
         report++) {
        read_name(&in, &report->name);
        report->standing = (enum standing)min_u64(input_u8(&in), STANDINGS - 1);
        report->in_sync = input_u8(&in);
        report->lag = input_varint(&in);
    }
    return input_ok(&in);
}
