/* What clients send over MQTT, STOMP, XMPP, HTTP and WebSocket. */
#include "fuzz/stage.h"
#include "fuzz/target.h"

static void add_mqtt_samples(sample_list *samples)
{
    ADD_SAMPLE(samples, "\x10\x1b\0\4MQTT\5\x0c\0\0\5\x11\0\0\0\x09\0\1c\0\0\1w\0\2by"
                        "\x82\x0b\0\1\2\x0b\1\0\3a/#\2"
                        "\x82\x10\0\2\0\0\12$share/g/a\1"
                        "\x35\x19\0\3a/b\0\1\17\x26\0\1k\0\1v\x23\0\1\2\0\0\0\5hi"
                        "\x62\2\0\1\x50\2\0\1\x70\2\0\1"
                        "\xa2\x08\0\3\0\0\3a/#\xc0\0\xe0\1\4");
    ADD_SAMPLE(samples, "\x10\x1b\0\4MQTT\4\xc2\0\x3c\0\1d\0\5guest\0\5guest"
                        "\x82\x08\0\1\0\3+/b\1"
                        "\x32\x09\0\3a/b\0\1hi\x40\2\0\1\xe0\0");
}

static void run_mqtt(struct slice input)
{
    stage_converse(&mqtt_protocol, &stage_get()->services.mqtt, (struct slice){0}, input);
}

const struct target mqtt_target = {"mqtt", run_mqtt, add_mqtt_samples};

static void add_stomp_samples(sample_list *samples)
{
    ADD_SAMPLE(samples,
               "CONNECT\naccept-version:1.0,1.1,1.2\nheart-beat:0,1000\nlogin:guest\npasscode:guest\n\n\0"
               "SUBSCRIBE\nid:0\ndestination:/queue/q\nack:client\nselector:n > 1\nprefetch-count:2\n\n\0"
               "SUBSCRIBE\r\nid:1\r\ndestination:/topic/a.*\r\ndurable:true\r\nauto-delete:false\r\n\r\n\0"
               "BEGIN\ntransaction:t\n\n\0"
               "SEND\ndestination:/queue/q\ntransaction:t\nn:2\npersistent:true\nk:a\\cb\n\nhi\0"
               "COMMIT\ntransaction:t\nreceipt:r\n\n\0"
               "SEND\ndestination:/exchange/amq.topic/a.b\nreply-to:/temp-queue/r\ncontent-length:2\n\n\0i\0"
               "NACK\nid:1\nrequeue:false\n\n\0UNSUBSCRIBE\nid:1\n\n\0DISCONNECT\nreceipt:bye\n\n\0");
}

static void run_stomp(struct slice input)
{
    stage_converse(&stomp_protocol, &stage_get()->services.stomp, (struct slice){0}, input);
}

const struct target stomp_target = {"stomp", run_stomp, add_stomp_samples};

#define STREAM                                                                                               \
    "<stream:stream version='1.0' xmlns='jabber:client' xmlns:stream='http://etherx.jabber.org/streams'>"
#define SASL " xmlns='urn:ietf:params:xml:ns:xmpp-sasl'"
#define PUBSUB(type, action)                                                                                 \
    "<iq type='" type                                                                                        \
    "' id='p' to='pubsub.localhost'><pubsub xmlns='http://jabber.org/protocol/pubsub'>" action               \
    "</pubsub></iq>"

static void add_xmpp_samples(sample_list *samples)
{
    ADD_SAMPLE(samples, "!<?xml version='1.0'?>" STREAM "<auth" SASL
                        " mechanism='SCRAM-SHA-1'>biwsbj1ndWVzdCxyPXg=</auth>"
                        "<response" SASL ">Yz1iaXdzLHI9eCxwPUFB</response>");
    ADD_SAMPLE(
        samples,
        "<enable xmlns='urn:xmpp:sm:3' resume='true' max='1'/>"
        "<message to='guest@localhost' xmlns:a='u'><body>&lt;<![CDATA[]]></body><a:b a:c=\"'\"/></message>"
        "<presence><priority>1</priority></presence><presence to='x@localhost' type='subscribe'/>"
        "<iq type='set' id='r'><query xmlns='jabber:iq:roster'><item jid='x@localhost' "
        "name='n'><group>g</group>"
        "</item></query></iq><r xmlns='urn:xmpp:sm:3'/><a xmlns='urn:xmpp:sm:3' h='1'/></stream:stream>");
    ADD_SAMPLE(samples, "<presence to='r@rooms.localhost/a'><x "
                        "xmlns='http://jabber.org/protocol/muc'><history seconds='1'/></x>"
                        "</presence><message to='r@rooms.localhost' type='groupchat'><body>b</body></message>"
                        "<presence to='r@rooms.localhost/b'/><message to='r@rooms.localhost/b'/>"
                        "<iq type='get' id='d' to='rooms.localhost'><query "
                        "xmlns='http://jabber.org/protocol/disco#items'/></iq>");
    ADD_SAMPLE(
        samples,
        PUBSUB("set", "<create node='n'/>") PUBSUB("set", "<subscribe node='n' jid='guest@localhost/r'/>")
            PUBSUB("set",
                   "<publish node='n'><item id='i'><json xmlns='urn:xmpp:json:0'>1</json></item></publish>")
                PUBSUB("get", "<items node='n' max_items='1'/>")
                    PUBSUB("set", "<retract node='n' notify='1'><item id='i'/></retract>"));
}

/* An input that begins with '!' has to log in by itself. */
static void run_xmpp(struct slice input)
{
    struct slice login = SLICE(STREAM "<auth" SASL " mechanism='PLAIN'>AGd1ZXN0AGd1ZXN0</auth>" STREAM
                                      "<iq type='set' id='b'><bind xmlns='urn:ietf:params:xml:ns:xmpp-bind'>"
                                      "<resource>r</resource></bind></iq>");
    bool is_stranger = slice_starts_with(input, SLICE("!"));
    stage_converse(&xmpp_protocol, &stage_get()->services.xmpp, is_stranger ? (struct slice){0} : login,
                   slice_after(input, is_stranger));
}

const struct target xmpp_target = {"xmpp", run_xmpp, add_xmpp_samples};

#define HEAD " HTTP/1.1\r\nHost: localhost\r\nAuthorization: Basic Z3Vlc3Q6Z3Vlc3Q=\r\n"
#define JSON "Content-Type: application/json\r\nContent-Length: "

static void add_http_samples(sample_list *samples)
{
    ADD_SAMPLE(samples, "PUT /api/queues/%2F/q" HEAD JSON
                        "47\r\n\r\n{\"durable\":true,\"arguments\":{\"x-max-length\":9}}"
                        "POST /v1/queues/q/messages?delay=1ms" HEAD
                        "Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n"
                        "POST /v1/queues/q/receive?max=2&lease=1s" HEAD "\r\n"
                        "GET /v1/queues/q/messages?selector=a+%3D+1" HEAD "\r\n");
    ADD_SAMPLE(
        samples,
        "GET /api/queues?page=1&page_size=2&name=%5Eq&use_regex=true&sort=name&columns=name" HEAD "\r\n"
        "PUT /api/policies/%2F/p" HEAD JSON "45\r\n\r\n{\"pattern\":\"q\",\"definition\":{\"max-length\":1}}"
        "GET /metrics" HEAD "Cookie: a=b\r\n\r\nGET /" HEAD "Connection: close\r\n\r\n");
    ADD_SAMPLE(
        samples,
        "PUT /api/workflows/%2F/w" HEAD JSON "72\r\n\r\n"
        "{\"from\":{\"queue\":\"q\"},\"steps\":[{\"name\":\"a\",\"queue\":\"a\",\"timeout\":\"1s\"}]}");
    ADD_SAMPLE(
        samples,
        "GET /ws" HEAD "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
        "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Protocol: v12.stomp, mqtt\r\n\r\n"
        "\x81\x8a\0\0\0\0CONNECT\n\n\0\x89\x80\0\0\0\0\x88\x80\0\0\0\0");
}

static void run_http(struct slice input)
{
    stage_converse(&http_protocol, &stage_get()->services.api.http, (struct slice){0}, input);
}

const struct target http_target = {"http", run_http, add_http_samples};
