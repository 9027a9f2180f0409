#include "bus/route/jq/program.h"

#include <jq.h>

#include "bus/route/jq/large_numbers.h"
#include "bus/route/jq/process.h"

#define WOULD_ROUND "jq would round a number of 2^53 or more; it can pass one on, but not compute with it"

/* These come before every program. They replace the builtins that would round a number, or drop a message,
 * without a word. */
#define PRELUDE                                                                                              \
    "def _exact: if . >= 9007199254740992 or . <= -9007199254740992 then error(\"" WOULD_ROUND "\")"         \
    "  else . end;"                                                                                          \
    "def _tonumber: tonumber; def tonumber: _tonumber | _exact;"                                             \
    "def _fromjson: fromjson; def fromjson: _fromjson | (.. | numbers | _exact | empty), .;"                 \
    "def _error(cause): error(cause); def error(cause): _error(cause | if . == null then \"null\" else . "   \
    "end);"                                                                                                  \
    "def error: error(.); def halt_error: error; def halt_error(status): error;"                             \
    "def halt: error(\"the program has halted\");"

static struct slice text_of(jv string)
{
    return slice_of(jv_string_value(string), (size_t)jv_string_length_bytes(jv_copy(string)));
}

/* Keeps the first, without the line of the program that follows it. */
static void note_complaint(void *context, jv complaint)
{
    struct error *error = context;
    if (!error->kind && jv_get_kind(complaint) == JV_KIND_STRING) {
        const char *text = jv_string_value(complaint);
        const char *prefix = "jq: error: ";
        text += strncmp(text, prefix, strlen(prefix)) == 0 ? strlen(prefix) : 0;
        int length = (int)strcspn(text, "\n");
        error_format(error, ERROR_INVALID, "%.*s", length - (length && text[length - 1] == ':'), text);
    }
    jv_free(complaint);
}

/* The prelude has no newline, so a complaint names the right line. */
bool jq_program_compile(struct jq_program *program, struct slice text, struct error *error)
{
    jq_teardown(&program->state);
    program->state = jq_init();
    jq_set_attr(program->state, jv_string("JQ_LIBRARY_PATH"), jv_array());
    jq_set_attr(program->state, jv_string("JQ_ORIGIN"), jv_string("/"));
    jq_set_attr(program->state, jv_string("PROGRAM_ORIGIN"), jv_string("/"));
    struct buffer source = {0};
    buffer_printf(&source, "%s%.*s", PRELUDE, SLICE_ARGS(text));
    /* libjq takes a carriage return for a wrong character. */
    for (size_t i = 0; i + 1 < source.length; i++) {
        if (source.data[i] == '\r' && source.data[i + 1] == '\n')
            source.data[i] = ' ';
    }
    error->kind = ERROR_NONE;
    jq_set_error_cb(program->state, note_complaint, error);
    bool compiled = jq_compile(program->state, (const char *)source.data);
    jq_set_error_cb(program->state, NULL, NULL);
    buffer_free(&source);
    return compiled || (!error->kind && error_set(error, ERROR_INVALID, "it cannot be compiled"));
}

/* Takes over `invalid`. */
static bool explain(jv invalid, const char *prefix, struct error *error)
{
    jv cause = jv_invalid_get_msg(invalid);
    if (jv_get_kind(cause) != JV_KIND_STRING)
        cause = jv_dump_string(cause, 0);
    /* A complaint about the syntax ends with the whole body. */
    const char *text = jv_string_value(cause);
    const char *end = strstr(text, " (while parsing '");
    error_format(error, ERROR_INVALID, "%s%.*s", prefix, end ? (int)(end - text) : (int)sizeof error->text,
                 text);
    jv_free(cause);
    return false;
}

static bool run(struct jq_program *program, struct slice input, struct buffer *lines, struct error *error)
{
    jv value = jv_parse_sized(slice_chars(input), (int)input.length);
    if (!jv_is_valid(value))
        return explain(value, "the body is not JSON: ", error);
    jq_start(program->state, value, 0);
    for (size_t count = 1; jv_is_valid(value = jq_next(program->state)); count++) {
        jv text = jv_dump_string(value, 0);
        buffer_append(lines, text_of(text));
        buffer_u8(lines, '\n');
        jv_free(text);
        if (count > JQ_OUTPUTS_MAX || lines->length > JQ_OUTPUT_MAX)
            return error_set(error, ERROR_LIMIT, "the program makes more than %d outputs or %zu MiB",
                             JQ_OUTPUTS_MAX, JQ_OUTPUT_MAX / MiB);
    }
    if (jv_invalid_has_msg(jv_copy(value)))
        return explain(value, "", error);
    jv_free(value);
    return true;
}

static bool run_twice(struct jq_program *program, struct slice input, struct buffer *lines,
                      struct error *error)
{
    struct buffer rounded = {0};
    struct buffer quoted = {0};
    struct buffer exact = {0};
    large_numbers_quote(input, &quoted);
    bool is_good =
        run(program, input, &rounded, error) &&
        ((run(program, buffer_slice(&quoted), &exact, error) && !large_numbers_occur(buffer_slice(&exact)) &&
          large_numbers_restore(buffer_slice(&rounded), buffer_slice(&exact), lines)) ||
         error_set(error, ERROR_INVALID, WOULD_ROUND));
    buffer_free(&rounded);
    buffer_free(&quoted);
    buffer_free(&exact);
    return is_good;
}

bool jq_program_run(struct jq_program *program, struct slice input, struct buffer *lines, struct error *error)
{
    /* libjq would mend it in silence. */
    if (!slice_is_utf8(input))
        return error_set(error, ERROR_INVALID, "the body is not JSON: it is not UTF-8");
    if (large_numbers_occur(input))
        return run_twice(program, input, lines, error);
    return run(program, input, lines, error) &&
           (!large_numbers_occur(buffer_slice(lines)) || error_set(error, ERROR_INVALID, WOULD_ROUND));
}
