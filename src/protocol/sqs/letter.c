#include "protocol/sqs/letter.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/base64.h"
#include "protocol/sqs/text.h"

enum { NAME_MAX_LENGTH = 256, TYPE_MAX_LENGTH = 256, NUMBER_DIGITS_MAX = 38 };

static bool begins_any_case(struct slice text, struct slice prefix)
{
    return text.length >= prefix.length && slice_equal_any_case(slice_of(text.data, prefix.length), prefix);
}

/* AWS takes letters beyond ASCII too, but not the signs of Latin-1, which all begin with this byte. */
static bool is_attribute_name(struct slice name)
{
    enum { LATIN_SIGN = 0xC2 };
    for (size_t i = 0; i < name.length; i++) {
        uint8_t byte = name.data[i];
        bool fits = byte == '.'
                        ? i && i + 1 < name.length && name.data[i - 1] != '.'
                        : isalnum(byte) || byte == '_' || byte == '-' || (byte >= 0x80 && byte != LATIN_SIGN);
        if (!fits)
            return false;
    }
    return name.length && sqs_is_text(name) && text_count_characters(name) <= NAME_MAX_LENGTH &&
           !begins_any_case(name, SLICE("aws.")) && !begins_any_case(name, SLICE("amazon."));
}

/* A decimal number of at most 38 significant digits, perhaps with an exponent. */
static bool is_number(struct slice text)
{
    size_t at = *text.data == '-' || *text.data == '+';
    size_t digits = 0, points = 0, first = SIZE_MAX, last = 0;
    for (; at < text.length && (isdigit(text.data[at]) || text.data[at] == '.'); at++) {
        points += text.data[at] == '.';
        digits += text.data[at] != '.';
        if (text.data[at] > '0') {
            first = min_u64(first, digits);
            last = digits;
        }
    }
    int64_t exponent = 0;
    if (at < text.length &&
        (tolower(text.data[at]) != 'e' || !slice_to_integer(slice_after(text, at + 1), &exponent)))
        return false;
    return digits && points <= 1 && (!last || last - first < NUMBER_DIGITS_MAX) && exponent >= -128 &&
           exponent <= 126;
}

static bool refuse(struct sqs_call *call, const struct sqs_attribute *attribute, const char *reason)
{
    return sqs_fail(&call->fault, SQS_INVALID_VALUE, "Message (user) attribute '%.*s' %s",
                    (int)min_u64(attribute->name.length, NAME_MAX_LENGTH), slice_chars(attribute->name),
                    reason);
}

static bool read_value(struct sqs_call *call, const struct param *given, struct sqs_attribute *attribute)
{
    struct slice label = attribute->type = param_text(given, "DataType");
    struct slice base;
    slice_cut(&label, '.', &base);
    bool is_binary = slice_is(base, "Binary");
    if ((!is_binary && !slice_is(base, "String") && !slice_is(base, "Number")) || !sqs_is_text(label) ||
        text_count_characters(attribute->type) > TYPE_MAX_LENGTH)
        return refuse(call, attribute,
                      "must have the type String, Number or Binary, perhaps with a label after a dot.");
    attribute->value = param_text(given, is_binary ? "BinaryValue" : "StringValue");
    if (is_binary) {
        struct buffer bytes = {0};
        bool is_sound = base64_decode(&bytes, attribute->value);
        attribute->value = sqs_call_keep(call, &bytes);
        if (!is_sound)
            return refuse(call, attribute, "must have its BinaryValue in base64.");
    }
    if (!attribute->value.length)
        return sqs_fail(&call->fault, SQS_INVALID_VALUE,
                        "Message (user) attribute '%.*s' must contain a non-empty value of type '%.*s'.",
                        SLICE_ARGS(attribute->name), SLICE_ARGS(base));
    if (!is_binary && !sqs_is_text(attribute->value))
        return refuse(call, attribute, "has invalid characters. Send it as a Binary.");
    return !slice_is(base, "Number") || is_number(attribute->value) ||
           refuse(call, attribute, "must be a number of at most 38 digits.");
}

static struct param_walk walk_attributes(const struct sqs_call *call, const struct param *entry)
{
    return params_walk(&call->params, entry, "MessageAttributes", "MessageAttribute");
}

static bool read_attributes(struct sqs_call *call, const struct param *entry, sqs_attributes_t *attributes)
{
    struct param_walk walk = walk_attributes(call, entry);
    struct sqs_attribute attribute = {0};
    for (const struct param *given; (given = param_next_pair(&walk, &attribute.name));) {
        if (attributes->count == SQS_ATTRIBUTES_MAX)
            return sqs_fail(&call->fault, SQS_INVALID_VALUE,
                            "Number of message attributes exceeds the allowed maximum [%d].",
                            SQS_ATTRIBUTES_MAX);
        if (!is_attribute_name(attribute.name))
            return refuse(
                call, &attribute,
                "must be named with up to 256 letters, digits, '-', '_' and single dots between them, "
                "and not begin with 'AWS.' or 'Amazon.'.");
        if (!read_value(call, given, &attribute))
            return false;
        array_push(attributes, attribute);
    }
    size_t count = attributes->count;
    sqs_attributes_sort(attributes);
    return attributes->count == count ||
           sqs_fail(&call->fault, SQS_INVALID_VALUE, "A message attribute is given twice.");
}

static bool read_system_attributes(struct sqs_call *call, const struct param *entry,
                                   sqs_attributes_t *attributes)
{
    struct param_walk walk =
        params_walk(&call->params, entry, "MessageSystemAttributes", "MessageSystemAttribute");
    struct sqs_attribute attribute = {0};
    for (const struct param *given; (given = param_next_pair(&walk, &attribute.name));) {
        if (attributes->count || !slice_is(attribute.name, "AWSTraceHeader") ||
            !slice_is(param_text(given, "DataType"), "String"))
            return sqs_fail_value(&call->fault, "MessageSystemAttributes", attribute.name,
                                  "The only one is AWSTraceHeader, of the type String.");
        if (!read_value(call, given, &attribute))
            return false;
        array_push(attributes, attribute);
    }
    return true;
}

size_t sqs_letter_size(const struct sqs_call *call, const struct param *entry)
{
    size_t size = param_text(entry, "MessageBody").length;
    struct param_walk walk = walk_attributes(call, entry);
    struct slice name;
    for (const struct param *given; (given = param_next_pair(&walk, &name));) {
        struct slice base64 = param_text(given, "BinaryValue");
        while (base64.length && base64.data[base64.length - 1] == '=')
            base64.length--;
        size += name.length + param_text(given, "DataType").length + param_text(given, "StringValue").length +
                base64.length * 3 / 4;
    }
    return size;
}

bool sqs_read_token(struct sqs_call *call, const struct param *parent, const char *name, struct slice *token)
{
    *token = param_text(parent, name);
    return !token->data || sqs_is_token(*token) ||
           sqs_fail_value(&call->fault, name, *token,
                          "It can only include alphanumeric and punctuation characters. 1 to 128 in length.");
}

static bool read_for_type(struct sqs_call *call, const struct param *entry, const int64_t *numbers,
                          struct sqs_letter *letter)
{
    static const char wrong_type[] = "The request include parameter that is not valid for this queue type.";
    struct sqs_fault *fault = &call->fault;
    letter->delay = numbers[SQS_IS_FIFO] ? 0 : numbers[SQS_DELAY];
    if (!param_integer(entry, "DelaySeconds", 0, SQS_DELAY_MAX_S, &letter->delay, fault) ||
        !sqs_read_token(call, entry, "MessageGroupId", &letter->group) ||
        !sqs_read_token(call, entry, "MessageDeduplicationId", &letter->dedup_id))
        return false;
    if (!numbers[SQS_IS_FIFO])
        return !letter->dedup_id.data ||
               sqs_fail_value(fault, "MessageDeduplicationId", letter->dedup_id, wrong_type);
    if (letter->delay)
        return sqs_fail_value(fault, "DelaySeconds", param_text(entry, "DelaySeconds"), wrong_type);
    letter->delay = numbers[SQS_DELAY];
    if (!letter->group.data)
        return sqs_fail_missing(fault, "MessageGroupId");
    return letter->dedup_id.data || numbers[SQS_DEDUPS_CONTENT] ||
           sqs_fail(
               fault, SQS_INVALID_VALUE,
               "The queue should either have ContentBasedDeduplication enabled or MessageDeduplicationId "
               "provided explicitly");
}

bool sqs_letter_read(struct sqs_call *call, const struct param *entry, const struct sqs_settings *settings,
                     struct sqs_letter *letter)
{
    int64_t limit = settings->numbers[SQS_SIZE_LIMIT];
    if (!param_require(entry, "MessageBody", &letter->body, &call->fault))
        return false;
    if (sqs_letter_size(call, entry) > (size_t)limit)
        return sqs_fail(&call->fault, SQS_INVALID_VALUE,
                        "One or more parameters are invalid. Reason: Message must be shorter than %" PRId64
                        " bytes.",
                        limit);
    if (!sqs_is_text(letter->body))
        return sqs_fail(
            &call->fault, SQS_INVALID_CONTENTS,
            "Invalid characters found. Valid unicode characters are #x9 | #xA | #xD | #x20 to #xD7FF | "
            "#xE000 to #xFFFD | #x10000 to #x10FFFF");
    return read_for_type(call, entry, settings->numbers, letter) &&
           read_attributes(call, entry, &letter->attributes) &&
           read_system_attributes(call, entry, &letter->system_attributes);
}

void sqs_letter_free(struct sqs_letter *letter)
{
    free(letter->attributes.items);
    free(letter->system_attributes.items);
}
