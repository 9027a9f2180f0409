#include "cli/definitions_file.h"

#include <libfyaml.h>

#include "api/call.h"
#include "cli/read_file.h"

enum { DEPTH_MAX = 48, VALUES_MAX = 20 * 1000 * 1000 };

struct conversion {
    const char *path;
    size_t values; /* so far; aliases can make far more of them than the file has */
    struct error *error;
};

static int line_of(struct fy_node *node)
{
    if (node && fy_node_is_mapping(node))
        return line_of(fy_node_pair_key(fy_node_mapping_get_by_index(node, 0)));
    if (node && fy_node_is_sequence(node))
        return line_of(fy_node_sequence_get_by_index(node, 0));
    const struct fy_mark *mark = node ? fy_token_start_mark(fy_node_get_scalar_token(node)) : NULL;
    return mark ? mark->line + 1 : 0;
}

static bool blame_line(const char *path, int line, struct error *error)
{
    return line ? error_prefix(error, "%s:%d: ", path, line) : error_prefix(error, "%s: ", path);
}

static json_t *refuse(const struct conversion *conversion, struct fy_node *node, const char *cause)
{
    error_format(conversion->error, ERROR_INVALID, "%s", cause);
    blame_line(conversion->path, line_of(node), conversion->error);
    return NULL;
}

static struct slice text_of(struct fy_node *node)
{
    size_t length = 0;
    const char *text = fy_node_get_scalar(node, &length);
    return slice_of(text ? text : "", length);
}

/* What is not quoted may be a null, a boolean or a number. It is a number only as JSON writes them, so a name
 * like 007 stays text. */
static json_t *convert_scalar(struct fy_node *node)
{
    struct slice text = text_of(node);
    if (fy_node_get_style(node) != FYNS_PLAIN)
        return json_of_slice(text);
    if (!text.length || slice_is_any_case(text, "~") || slice_is_any_case(text, "null"))
        return json_null();
    if (slice_is_any_case(text, "true") || slice_is_any_case(text, "false"))
        return json_boolean(slice_is_any_case(text, "true"));
    json_t *number = json_loadb(slice_chars(text), text.length, JSON_DECODE_ANY, NULL);
    if (json_is_number(number))
        return number;
    json_decref(number);
    return json_of_slice(text);
}

static json_t *convert(struct conversion *conversion, struct fy_node *node, int depth);

static json_t *convert_sequence(struct conversion *conversion, struct fy_node *node, int depth)
{
    json_t *array = json_array();
    void *at = NULL;
    for (struct fy_node *item; (item = fy_node_sequence_iterate(node, &at));) {
        if (json_array_append_new(array, convert(conversion, item, depth + 1)) < 0) {
            json_decref(array);
            return NULL;
        }
    }
    return array;
}

/* "<<" merges in another mapping, whose members yield to those that are written out. */
static bool add_member(struct conversion *conversion, json_t *object, struct fy_node_pair *pair, int depth)
{
    struct fy_node *key = fy_node_pair_key(pair);
    if (!key || !fy_node_is_scalar(key))
        return refuse(conversion, key, "a key must be plain text");
    json_t *value = convert(conversion, fy_node_pair_value(pair), depth + 1);
    if (!value)
        return false;
    struct slice name = text_of(key);
    if (!slice_is(name, "<<") || fy_node_get_style(key) != FYNS_PLAIN)
        return json_object_setn_new(object, slice_chars(name), name.length, value) == 0 ||
               refuse(conversion, key, "a key must be UTF-8");
    bool is_merged = json_object_update_missing(object, value) == 0;
    json_decref(value);
    return is_merged || refuse(conversion, key, "<< must be followed by one mapping, as in <<: *defaults");
}

static json_t *convert_mapping(struct conversion *conversion, struct fy_node *node, int depth)
{
    json_t *object = json_object();
    void *at = NULL;
    for (struct fy_node_pair *pair; (pair = fy_node_mapping_iterate(node, &at));) {
        if (!add_member(conversion, object, pair, depth)) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

static json_t *convert(struct conversion *conversion, struct fy_node *node, int depth)
{
    if (!node)
        return json_null();
    if (depth > DEPTH_MAX || ++conversion->values > VALUES_MAX)
        return refuse(conversion, node, "it is nested too deeply, or its aliases expand to too much");
    if (fy_node_is_alias(node)) {
        struct slice name = text_of(node);
        struct fy_anchor *anchor =
            fy_document_lookup_anchor(fy_node_document(node), slice_chars(name), name.length);
        return anchor
                   ? convert(conversion, fy_anchor_node(anchor), depth + 1)
                   : refuse(conversion, node, "this alias has no anchor; quote a value that begins with *");
    }
    if (fy_node_is_scalar(node))
        return convert_scalar(node);
    return (fy_node_is_sequence(node) ? convert_sequence : convert_mapping)(conversion, node, depth);
}

static void collect_diagnosis(UNUSED struct fy_diag *diag, void *report, const char *text, size_t length)
{
    buffer_append(report, slice_of(text, length));
}

static bool has_slashed_comment(struct slice text)
{
    for (struct slice line; text.length;) {
        slice_cut(&text, '\n', &line);
        line = slice_trim(line);
        if (slice_starts_with(line, SLICE("//")) || slice_starts_with(line, SLICE("/*")))
            return true;
    }
    return false;
}

/* For mistakes that the parser's own words do not give away. */
static const char *hint_for(struct slice text)
{
    if (memmem(slice_chars(text), text.length, "\u00A0", strlen("\u00A0")))
        return "; the file has a no-break space, which is not a space in YAML";
    return has_slashed_comment(text) ? "; a comment begins with #" : "";
}

/* The parser's report begins as in "<memory>:3:7: error: cause". */
static bool explain(const struct definitions_file *file, struct buffer *report, struct error *error)
{
    buffer_u8(report, '\0');
    const char *text = (const char *)report->data;
    const char *cause = strstr(text, "error: ");
    const char *place = strstr(text, ">:");
    cause = cause ? cause + strlen("error: ") : "it is empty";
    error_format(error, ERROR_INVALID, "%.*s%s", (int)strcspn(cause, "\n"), cause,
                 hint_for(buffer_slice(&file->text)));
    return blame_line(file->path, place ? (int)strtol(place + 2, NULL, 10) : 0, error);
}

static bool parse(struct definitions_file *file, struct error *error)
{
    struct buffer report = {0};
    struct fy_diag_cfg reporting = {
        .output_fn = collect_diagnosis, .user = &report, .level = FYET_ERROR, .module_mask = ~0U};
    struct fy_parse_cfg options = {.flags = FYPCF_SLOPPY_FLOW_INDENTATION,
                                   .diag = fy_diag_create(&reporting)};
    struct fy_parser *parser = fy_parser_create(&options);
    fy_parser_set_string(parser, (const char *)file->text.data, file->text.length);
    struct fy_document *first = fy_parse_load_document(parser);
    struct fy_document *second = first ? fy_parse_load_document(parser) : NULL;
    bool ok = first && !fy_parser_get_stream_error(parser);
    if (!ok)
        explain(file, &report, error);
    else if (second && line_of(fy_document_root(second)))
        ok = error_set(error, ERROR_INVALID, "%s:%d: a second document begins; put everything in one",
                       file->path, line_of(fy_document_root(second)));
    file->document = first;
    fy_document_destroy(second);
    fy_parser_destroy(parser);
    fy_diag_destroy(options.diag);
    buffer_free(&report);
    return ok;
}

bool definitions_file_read(struct definitions_file *file, const char *path, struct error *error)
{
    *file = (struct definitions_file){.path = path};
    if (!read_file(path, CALL_JSON_MAX, &file->text, error))
        return false;
    if (memchr(file->text.data, '\0', file->text.length) || !slice_is_utf8(buffer_slice(&file->text)))
        return error_set(error, ERROR_INVALID, "%s is not UTF-8; save it as that", path);
    if (!parse(file, error))
        return false;
    struct conversion conversion = {.path = path, .error = error};
    file->json = convert(&conversion, fy_document_root(file->document), 0);
    return file->json &&
           (json_is_object(file->json) ||
            error_set(error, ERROR_INVALID, "%s: it must have sections such as \"queues:\"", path));
}

bool definitions_file_blame(const struct definitions_file *file, struct error *error)
{
    size_t length = strspn(error->text, "abcdefghijklmnopqrstuvwxyz_");
    struct fy_node *node =
        fy_node_mapping_lookup_value_by_simple_key(fy_document_root(file->document), error->text, length);
    if (node && error->text[length] == '[')
        node = fy_node_sequence_get_by_index(node, (int)strtol(error->text + length + 1, NULL, 10));
    return blame_line(file->path, line_of(node), error);
}

void definitions_file_free(struct definitions_file *file)
{
    json_decref(file->json);
    fy_document_destroy(file->document);
    buffer_free(&file->text);
}
