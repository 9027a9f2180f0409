/* The parsers that need no broker. The first byte chooses one, and '|' parts the input where it takes two. */
#include "bus/link/amqp_uri.h"
#include "bus/route/jq/large_numbers.h"
#include "bus/schema/body.h"
#include "bus/schema/validator.h"
#include "cluster/node/message.h"
#include "core/selector/selector.h"
#include "fuzz/stage.h"
#include "fuzz/target.h"
#include "net/proxy_header.h"
#include "protocol/sqs/params.h"
#include "protocol/sqs/signature.h"

static struct slice take_first(struct slice *input)
{
    struct slice first = {0};
    slice_cut(input, '|', &first);
    return first;
}

static void parse_selector(struct slice input, struct error *error)
{
    struct pool pool = {0};
    struct selector *selector = selector_compile(take_first(&input), error);
    struct message *message =
        message_create(&pool, &(struct message_parts){.properties = SLICE("\0\0"), .body = input}, error);
    if (selector)
        selector_matches(selector, message);
    selector_free(selector);
    message_release(message);
    pool_trim(&pool);
}

static void parse_schema(struct slice input, struct error *error)
{
    json_t *schema = body_parse(take_first(&input), error), *value = body_parse(input, error);
    struct validator *validator = schema ? validator_compile(schema, 1, error) : NULL;
    if (validator && value)
        validator_check(validator, value, error);
    validator_free(validator);
    json_decref(schema);
    json_decref(value);
}

static void parse_sqs_parameters(struct slice input, UNUSED struct error *error)
{
    struct params json = {0}, query = {0};
    struct sqs_fault fault;
    params_read_json(&json, input, &fault);
    struct slice in_url = take_first(&input);
    params_read_query(&query, in_url, input, &fault);
    params_free(&json);
    params_free(&query);
}

static void parse_sqs_signature(struct slice input, UNUSED struct error *error)
{
    struct slice query = take_first(&input);
    struct http_header headers[] = {{SLICE("x-amz-date"), SLICE("20231114T221320Z")},
                                    {SLICE("host"), SLICE("h")},
                                    {SLICE("authorization"), input}};
    struct http_request request = {.method = SLICE("GET"),
                                   .path = SLICE("/"),
                                   .query = query,
                                   .headers = headers,
                                   .header_count = count_of(headers) - !input.length};
    struct sqs_signature signature = {0};
    struct sqs_fault fault;
    if (sqs_signature_read(&signature, &request, STAGE_MOMENT, &fault)) {
        struct sqs_digests *digests = sqs_digests_create();
        sqs_signature_verify(&signature, &request, SLICE("secret"), digests, &fault);
        sqs_digests_free(digests);
    }
    buffer_free(&signature.decoded);
}

static void parse_proxy_header(struct slice input, struct error *error)
{
    proxy_header_parse(&(struct proxy_header){0}, input, error);
}

static void parse_uri(struct slice input, struct error *error)
{
    json_t *settings = json_pack("{s:o}", "uri", json_of_slice(input));
    amqp_uris uris = {0};
    amqp_uris_read(settings, "uri", &uris, error);
    amqp_uris_free(&uris);
    json_decref(settings);
}

static void parse_node_talk(struct slice input, struct error *error)
{
    node_message_read(&(struct node_message){0}, input);
    node_status_read(&(struct node_status){0}, input);
    register_value_read(&(struct register_value){0}, input, error);
}

static void parse_large_numbers(struct slice input, UNUSED struct error *error)
{
    struct buffer quoted = {0}, restored = {0};
    large_numbers_occur(input);
    large_numbers_quote(input, &quoted);
    large_numbers_restore(input, buffer_slice(&quoted), &restored);
    buffer_free(&quoted);
    buffer_free(&restored);
}

static void (*const parsers[])(struct slice input, struct error *error) = {
    parse_selector,     parse_schema, parse_sqs_parameters, parse_sqs_signature,
    parse_proxy_header, parse_uri,    parse_node_talk,      parse_large_numbers,
};

static void run(struct slice input)
{
    struct error error;
    if (input.length)
        parsers[input.data[0] % count_of(parsers)](slice_after(input, 1), &error);
}

#define SCOPE "k/20231114/r/sqs/aws4_request"

static void add_samples(sample_list *samples)
{
    ADD_SAMPLE(
        samples,
        "0body.a.b LIKE 'x_%' ESCAPE '!' AND NOT (-1.5e3 * body.n BETWEEN 0x1 AND 2 OR c IN ('a', 'b'))"
        " OR JMSPriority IS NULL|{\"a\":{\"b\":\"x\\u00e9\"},\"n\":2}");
    ADD_SAMPLE(samples, "1{\"properties\":{\"a\":{\"items\":{\"$ref\":\"#\"},\"uniqueItems\":true},\"s\":{"
                        "\"pattern\":\"^\\\\w+$\"}},"
                        "\"required\":[\"a\"],\"anyOf\":[{\"multipleOf\":0.5},{\"enum\":[1]}]}|{\"a\":[{"
                        "\"a\":[]},2],\"s\":\"t\"}");
    ADD_SAMPLE(samples,
               "2{\"Entries\":[{\"Id\":\"\\ud83d\\ude00\\n\",\"DelaySeconds\":-1.0e2,\"A\":[true,null]}]}");
    ADD_SAMPLE(samples, "2Action=SendMessage|Entry.1.Id=a%20b&Entry.2.Attribute.1.Name=c+d");
    ADD_SAMPLE(samples,
               "3a=%41&b|AWS4-HMAC-SHA256 Credential=" SCOPE ", SignedHeaders=host;x-amz-date, Signature=00");
    ADD_SAMPLE(samples,
               "3X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=" SCOPE "&X-Amz-Date=20231114T221320Z"
               "&X-Amz-Expires=60&X-Amz-SignedHeaders=host&X-Amz-Signature=00");
    ADD_SAMPLE(samples, "4PROXY TCP6 ::1 ::2 1 2\r\n");
    ADD_SAMPLE(samples, "4\r\n\r\n\0\r\nQUIT\n\x21\x11\0\14\1\2\3\4\5\6\7\10\0\1\0\2");
    ADD_SAMPLE(samples, "5amqps://u%40:p@[::1]:5671/%2F?heartbeat=5&verify=verify_none");
    ADD_SAMPLE(samples, "6\1\1\1\1\2\1a\1\1\1\1a\2\1\0\0");
    ADD_SAMPLE(samples, "7[9007199254740993,\"\\\"1\",-1e400]");
}

const struct target texts_target = {"texts", run, add_samples};
