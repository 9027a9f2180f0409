#include "net/recognise.h"

#include "base/input.h"

static const struct {
    struct slice prefix;
    const char *name;
} greetings[] = {
    {SLICE_INIT("AMQP\0\0\x09\x01"), "AMQP 0-9-1"},
    {SLICE_INIT("AMQP\0\1\0\0"), "AMQP 1.0"},
    {SLICE_INIT("AMQP\2\1\0\0"), "AMQP 1.0"},
    {SLICE_INIT("AMQP\3\1\0\0"), "AMQP 1.0"},
    {SLICE_INIT("AMQP"), "a version of AMQP other than 0-9-1"},
    {SLICE_INIT("\x16\x03"), "TLS"},
    {SLICE_INIT("CONNECT\n"), "STOMP"},
    {SLICE_INIT("CONNECT\r"), "STOMP"},
    {SLICE_INIT("STOMP"), "STOMP"},
    {SLICE_INIT("CONNECT "), "HTTP"},
    {SLICE_INIT("DELETE "), "HTTP"},
    {SLICE_INIT("GET "), "HTTP"},
    {SLICE_INIT("HEAD "), "HTTP"},
    {SLICE_INIT("HTTP/"), "HTTP"},
    {SLICE_INIT("OPTIONS "), "HTTP"},
    {SLICE_INIT("PATCH "), "HTTP"},
    {SLICE_INIT("POST "), "HTTP"},
    {SLICE_INIT("PUT "), "HTTP"},
    {SLICE_INIT("PRI * "), "HTTP/2"},
    {SLICE_INIT("PROXY "), "the PROXY protocol"},
    {SLICE_INIT("\r\n\r\n\0\r\nQ"), "the PROXY protocol"},
    {SLICE_INIT("<?xml"), "XMPP"},
    {SLICE_INIT("<stream"), "XMPP"},
};

/* A CONNECT packet: its type, its length, and a protocol name that is "MQTT" or "MQIsdp". */
static bool is_mqtt(struct slice greeting)
{
    struct input in = input_of(greeting);
    uint8_t type = input_u8(&in);
    input_varint(&in);
    input_be16(&in);
    return type == 0x10 && slice_starts_with(input_rest(&in), SLICE("MQ"));
}

const char *recognise_protocol(struct slice greeting)
{
    for (size_t i = 0; i < count_of(greetings); i++) {
        if (slice_starts_with(greeting, greetings[i].prefix))
            return greetings[i].name;
    }
    return is_mqtt(greeting) ? "MQTT" : "an unknown protocol";
}
