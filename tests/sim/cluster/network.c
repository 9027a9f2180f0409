/* Like TCP, a link keeps the order and loses nothing until it breaks, and its two ends learn of that apart.
 */
#include "world.h"

struct frame {
    enum frame_kind { FRAME_OPEN, FRAME_DATA, FRAME_CLOSE } kind;
    uint64_t link;
    int64_t due;
    struct buffer bytes;
};

static struct machine *machine_behind(const struct peer *peer)
{
    return &machine_of(peer->node)->world->machines[peer->name.text[0] - 'a'];
}

static struct wire *wire_between(const struct machine *sender, struct machine *receiver)
{
    return &receiver->from[machine_index(sender)];
}

static struct frame *post(struct machine *sender, struct machine *receiver, enum frame_kind kind,
                          uint64_t link)
{
    struct world *world = sender->world;
    struct wire *wire = wire_between(sender, receiver);
    struct frame *frame = memory_new(struct frame);
    *frame = (struct frame){kind, link, .due = world->now + chance_between(&world->random, 0, wire->latency)};
    ring_append(&wire->frames, frame);
    return frame;
}

static void free_frame(struct frame *frame)
{
    buffer_free(&frame->bytes);
    free(frame);
}

void network_send(struct peer *peer, struct slice head, struct slice rest)
{
    struct machine *machine = machine_of(peer->node), *other = machine_behind(peer);
    if (!machine_is_alive(machine))
        return;
    struct frame *frame = post(machine, other, FRAME_DATA, wire_between(other, machine)->open_link);
    buffer_append(&frame->bytes, head);
    buffer_append(&frame->bytes, rest);
}

void network_hang_up(struct peer *peer)
{
    struct machine *machine = machine_of(peer->node), *other = machine_behind(peer);
    struct wire *wire = wire_between(other, machine);
    post(machine, other, FRAME_CLOSE, wire->open_link);
    wire->open_link = 0;
}

static bool is_free(const struct world *world, const struct wire *wire)
{
    return !wire->open_link && !wire->frames.count && world->now >= wire->cut_until;
}

void network_connect(struct world *world)
{
    each_machine (one, world) {
        for (struct machine *other = world->machines; other < one; other++) {
            if (!one->is_up || !other->is_up || !is_free(world, wire_between(one, other)) ||
                !is_free(world, wire_between(other, one)) || chance_percent(&world->random, 70))
                continue;
            post(one, other, FRAME_OPEN, ++world->last_link);
            post(other, one, FRAME_OPEN, world->last_link);
        }
    }
}

static void receive(struct peer *peer, struct wire *wire, const struct frame *frame)
{
    if (frame->kind == FRAME_OPEN) {
        wire->open_link = frame->link;
        node_link_opened(peer);
    } else if (wire->open_link && frame->link == wire->open_link && frame->kind == FRAME_DATA) {
        peer->heard_at = peer->node->now;
        node_receive(peer, buffer_slice(&frame->bytes));
    } else if (wire->open_link && frame->link == wire->open_link) {
        wire->open_link = 0;
        node_link_closed(peer);
    }
}

void network_deliver(struct machine *machine)
{
    int64_t now = machine->world->now;
    node_each_peer (peer, &machine->node) {
        struct wire *wire = wire_between(machine_behind(peer), machine);
        for (struct frame *frame;
             now >= wire->cut_until && (frame = ring_first(&wire->frames)) && frame->due <= now;) {
            ring_remove(&wire->frames, 0);
            receive(peer, wire, frame);
            free_frame(frame);
        }
    }
}

void network_leave(struct machine *machine, bool closes_links)
{
    each_machine (other, machine->world) {
        struct wire *wire = wire_between(other, machine);
        if (wire->open_link && closes_links)
            post(machine, other, FRAME_CLOSE, wire->open_link);
        wire->open_link = 0;
        while (wire->frames.count)
            free_frame(ring_remove(&wire->frames, 0));
        ring_free(&wire->frames);
    }
}
