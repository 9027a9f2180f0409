#include "bus/workflow/document.h"

#include <inttypes.h>

#include "base/text.h"

struct content content_of(struct slice body)
{
    struct content content = {0};
    if (body.length > RUN_DATA_MAX)
        return content;
    content.json = text_trim(text_without_mark(body));
    if (!content.json.length)
        return (struct content){.json = SLICE("null")};
    content.parsed = json_loadb(slice_chars(content.json), content.json.length,
                                JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    if (content.parsed)
        return content;
    json_write(&content.converted, slice_is_utf8(body) ? json_of_slice(body) : json_of_base64(body));
    content.json =
        content.converted.length <= RUN_DATA_MAX ? buffer_slice(&content.converted) : (struct slice){0};
    return content;
}

void content_free(struct content *content)
{
    buffer_free(&content->converted);
    json_decref(content->parsed);
}

/* Null and false say that there is no such mark. Some protocols have only text for a header's value. */
static bool find_in_headers(const struct message *reply, const char *name, struct buffer *words)
{
    struct field field;
    if (!message_header(reply, slice_of_string(name), &field) || field.kind == FIELD_VOID ||
        (field.kind == FIELD_BOOLEAN && !field.integer))
        return false;
    if (field.kind != FIELD_TEXT && field.kind != FIELD_BYTES) {
        char text[64];
        buffer_append(words, slice_of_string(field_describe(&field, text, sizeof text)));
        return true;
    }
    if (slice_is_any_case(field.bytes, "false"))
        return false;
    buffer_append(words, field.bytes);
    return true;
}

static bool find_in_body(const struct content *content, const char *name, struct buffer *words)
{
    json_t *member = json_member(content->parsed, name);
    if (!member || json_is_false(member))
        return false;
    if (json_is_string(member))
        buffer_append(words, json_slice(member));
    else if (json_is_real(member))
        buffer_printf(words, "%.15g", json_real_value(member));
    else
        json_write(words, json_incref(member));
    return true;
}

static bool find_mark(const struct message *reply, const struct content *content, const char *name,
                      struct buffer *words)
{
    return find_in_headers(reply, name, words) || find_in_body(content, name, words);
}

enum verdict document_judge_reply(const struct message *reply, const struct content *content,
                                  struct buffer *reason)
{
    if (!find_mark(reply, content, "x-error", reason))
        return VERDICT_SUCCESS;
    if (!reason->length)
        buffer_append(reason, SLICE("the worker gave no reason"));
    size_t length = min_u64(reason->length, RUN_REASON_MAX);
    bool asks_for_retry = find_mark(reply, content, "x-retry", reason);
    reason->length = length;
    return asks_for_retry ? VERDICT_SETBACK : VERDICT_FAILURE;
}

static void put(struct buffer *out, const char *syntax)
{
    buffer_append(out, slice_of_string(syntax));
}

static void put_text(struct buffer *out, const char *before, struct slice text)
{
    put(out, before);
    json_write(out, json_of_slice(text));
}

static void put_beginning(const struct run *run, struct buffer *out)
{
    put_text(out, "{\"workflow\":", run->workflow);
    put_text(out, ",\"run\":", slice_of_string(run->id));
}

static void put_data(const struct run *run, struct buffer *out)
{
    if (run->failure.data) {
        put_text(out, ",\"error\":{\"step\":", run->plan->steps[run->failed_step].name);
        put_text(out, ",\"reason\":", run->failure);
        put(out, "}");
    }
    put(out, ",\"input\":");
    buffer_append(out, run->input);
    put(out, ",\"results\":{");
    for (size_t i = 0, count = 0; i < run->plan->step_count; i++) {
        if (!run->steps[i].result.data)
            continue;
        put_text(out, count++ ? "," : "", run->plan->steps[i].name);
        put(out, ":");
        buffer_append(out, run->steps[i].result);
    }
    put(out, "}}");
}

void document_put_command(const struct run *run, struct slice message_id, struct slice reply_to,
                          struct buffer *out)
{
    put_beginning(run, out);
    put_text(out, ",\"step\":", run_current_step(run)->name);
    buffer_printf(out, ",\"undo\":%s,\"attempt\":%" PRIu32, run->command.undo ? "true" : "false",
                  run->command.attempt);
    put_text(out, ",\"message_id\":", message_id);
    put_text(out, ",\"reply_to\":", reply_to);
    put_data(run, out);
}

static void put_not_undone(const struct run *run, struct buffer *out)
{
    size_t count = 0;
    for (size_t i = 0; i < run->plan->step_count; i++) {
        if (run->steps[i].progress == PROGRESS_NOT_UNDONE)
            put_text(out, count++ ? "," : ",\"not_undone\":[", run->plan->steps[i].name);
    }
    if (count)
        put(out, "]");
}

void document_put_run(const struct run *run, struct buffer *out)
{
    put_beginning(run, out);
    put_text(out, ",\"state\":", slice_of_string(run_state_names[run_state(run)]));
    put_not_undone(run, out);
    put_data(run, out);
}

bool document_match_key(const struct await_rule *rule, struct value value, uint8_t key[MATCH_KEY_SIZE])
{
    if (value.kind != VALUE_TEXT && value.kind != VALUE_INTEGER)
        return false;
    struct buffer identity = {0};
    buffer_counted(&identity, rule->queue);
    buffer_counted(&identity, rule->key_text);
    if (value.kind == VALUE_TEXT)
        buffer_append(&identity, value.text);
    else
        buffer_printf(&identity, "%" PRId64, value.integer);
    struct hash128 hash = hash_bytes_128(buffer_slice(&identity), 0);
    put_le64(put_le64(key, hash.low), hash.high);
    buffer_free(&identity);
    return true;
}
