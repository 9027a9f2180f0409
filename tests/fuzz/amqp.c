/* AMQP from a client, and from another broker. So that a mutation seldom breaks the framing, an input is
 * frames in a short form: a byte each for the type, the channel and the length. Type 0 is bytes as they are.
 */
#include "base/input.h"
#include "bus/link/amqp_wire.h"
#include "fuzz/stage.h"
#include "fuzz/target.h"

#define EMPTY_TABLE "\0\0\0\0"

static void put_frames(struct buffer *out, struct slice input)
{
    for (struct input in = input_of(input); in.left >= 3;) {
        uint8_t type = input_u8(&in), channel = input_u8(&in), length = input_u8(&in);
        struct slice payload = input_bytes(&in, min_u64(length, in.left));
        if (type) {
            buffer_u8(out, type);
            buffer_be16(out, channel);
            buffer_be32(out, (uint32_t)payload.length);
        }
        buffer_append(out, payload);
        if (type)
            buffer_u8(out, 0xCE);
    }
}

static void add_frame(struct buffer *sample, uint8_t type, uint8_t channel, struct slice payload)
{
    buffer_u8(sample, type);
    buffer_u8(sample, channel);
    buffer_u8(sample, (uint8_t)payload.length);
    buffer_append(sample, payload);
}

#define METHOD(channel, literal) add_frame(&sample, 1, channel, SLICE(literal))

static void add_content(struct buffer *sample)
{
    add_frame(sample, 2, 1,
              SLICE("\0\74\0\0\0\0\0\0\0\0\0\7\x39\x80\0\0\0\47\7x-delayb\0\12x-group-idS\0\0\0\1g"
                    "\2CCA\0\0\0\0\1tt\1\2\3\0045000\1m"));
    add_frame(sample, 3, 1, SLICE("{\"a\":1}"));
}

/* From a client */

static struct buffer client_greeting(void)
{
    struct buffer sample = {0};
    add_frame(&sample, 0, 0, SLICE("AMQP\0\0\x09\x01"));
    METHOD(0, "\0\12\0\13" EMPTY_TABLE "\5PLAIN\0\0\0\14\0guest\0guest\0");
    METHOD(0, "\0\12\0\37\0\10\0\0\20\0\0\0");
    METHOD(0, "\0\12\0\50\1/\0\0");
    METHOD(1, "\0\24\0\12\0");
    return sample;
}

static void add_sample(sample_list *samples, struct buffer sample)
{
    array_push(samples, slice_copy(buffer_slice(&sample)));
    buffer_free(&sample);
}

static void add_client_samples(sample_list *samples)
{
    struct buffer sample = client_greeting();
    METHOD(1, "\0\50\0\12\0\0\1x\5topic\2" EMPTY_TABLE);
    METHOD(1, "\0\62\0\12\0\0\1q\2\0\0\0\112\16x-max-priorityb\3\15x-message-ttlb\177"
              "\23x-dead-letter-queueS\0\0\0\1d\14x-max-lengthb\11");
    METHOD(1, "\0\62\0\24\0\0\1q\1x\3a.#\0" EMPTY_TABLE);
    METHOD(1, "\0\125\0\12\0");
    METHOD(1, "\0\74\0\12\0\0\0\0\0\2\0");
    for (int i = 0; i < 3; i++) {
        METHOD(1, "\0\74\0\50\0\0\1x\3a.b\1");
        add_content(&sample);
    }
    METHOD(1, "\0\74\0\106\0\0\1q\0");
    METHOD(1, "\0\74\0\170\0\0\0\0\0\0\0\1\2");
    METHOD(1, "\0\74\0\24\0\0\1q\1c\0\0\0\0\32\12x-selectorS\0\0\0\12body.a = 1");
    METHOD(1, "\0\74\0\36\1c\0");
    METHOD(0, "\0\12\0\62\0\310\0\0\0\0\0");
    add_sample(samples, sample);

    sample = client_greeting();
    METHOD(1, "\0\62\0\12\0\0\1s\2\0\0\0\30\14x-queue-typeS\0\0\0\6stream");
    METHOD(1, "\0\132\0\12");
    METHOD(1, "\0\74\0\50\0\0\0\1s\0");
    add_content(&sample);
    METHOD(1, "\0\132\0\24");
    METHOD(1, "\0\74\0\12\0\0\0\0\0\2\0");
    METHOD(1, "\0\74\0\24\0\0\1s\0\0\0\0\0\32\17x-stream-offsetS\0\0\0\5first");
    METHOD(1, "\0\74\0\120\0\0\0\0\0\0\0\0\1");
    METHOD(1, "\0\62\0\50\0\0\1q\0");
    add_sample(samples, sample);
}

static void converse(const struct protocol *protocol, void *service, struct slice input)
{
    struct buffer frames = {0};
    put_frames(&frames, input);
    stage_converse(protocol, service, (struct slice){0}, buffer_slice(&frames));
    buffer_free(&frames);
}

static void run_client(struct slice input)
{
    converse(&amqp_protocol, &stage_get()->services.amqp, input);
}

const struct target amqp_target = {"amqp", run_client, add_client_samples};

/* From another broker */

static void add_broker_samples(sample_list *samples)
{
    struct buffer sample = {0};
    METHOD(0, "\0\12\0\12\0\11\0\0\0\23\14cluster_nameS\0\0\0\1n\0\0\0\5PLAIN\0\0\0\5en_US");
    METHOD(0, "\0\12\0\36\0\10\0\0\20\0\0\0");
    METHOD(0, "\0\12\0\51\0");
    METHOD(1, "\0\24\0\13\0\0\0\0");
    METHOD(1, "\0\24\0\50\1\224\4gone\0\62\0\12");
    METHOD(1, "\0\24\0\13\0\0\0\0");
    METHOD(1, "\0\62\0\13\1q\0\0\0\0\0\0\0\0");
    METHOD(1, "\0\74\0\74\1c\0\0\0\0\0\0\0\1\0\1x\1k");
    add_content(&sample);
    METHOD(1, "\0\74\0\62\1\70\10NO_ROUTE\1x\1k");
    add_content(&sample);
    METHOD(0, "\0\12\0\74\4disk");
    METHOD(0, "\0\12\0\62\1\100\3bye\0\0\0\0");
    add_sample(samples, sample);
}

static void connected(struct amqp_client *client)
{
    amqp_client_ask(client, &(struct amqp_method){.id = AMQP_QUEUE_DECLARE, .queue.name = SLICE("q")}, true);
}

static void told(UNUSED struct amqp_client *client, UNUSED uint32_t method, UNUSED struct slice payload)
{
}

static void arrived(UNUSED struct amqp_client *client, struct message *message,
                    UNUSED const struct amqp_arrival *arrival)
{
    if (message)
        message_release(message);
}

static void lost(UNUSED struct amqp_client *client, UNUSED const struct amqp_fault *fault)
{
}

/* With no `retry_limit`, the client never dials. */
static void run_broker(struct slice input)
{
    static const struct amqp_client_ops ops = {connected, told, arrived, .lost = lost};
    struct amqp_client client = {.bus = &stage_get()->bus, .ops = &ops};
    json_t *settings = json_pack("{s:s}", "uri", "amqp://127.0.0.1");
    struct error error;
    amqp_uris_read(settings, "uri", &client.uris, &error);
    converse(&amqp_wire_protocol, &client, input);
    amqp_client_close(&client);
    json_decref(settings);
}

const struct target link_target = {"link", run_broker, add_broker_samples};
