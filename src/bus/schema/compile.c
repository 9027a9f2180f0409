/* Checks a schema and turns it into nodes. References are followed last, when all that is written in a known
 * place has its node, so a long chain of them needs no deep stack. */
#include "bus/schema/rule.h"
#include "net/http_request.h"

/* What the keywords beside a $ref do. */
enum dialect { DIALECT_UNNAMED, DIALECT_IGNORES_THEM, DIALECT_APPLIES_THEM };

struct reference {
    struct rule *rule;
    struct short_text place;
};

struct compiler {
    struct validator *validator;
    const json_t *root;
    enum dialect dialect;
    uint32_t depth;
    bool has_inner_base; /* a schema within has an $id, which would change what references mean */
    ARRAY_OF(struct reference) references;
    struct error *error;
};

static struct node *compile_node(struct compiler *compiler, const json_t *source, const struct path *path);

/* Puts the place before the error. False. */
static bool locate(struct compiler *compiler, const struct path *path)
{
    return path && error_prefix(compiler->error, "%s: ", path_text(path).text);
}

static bool refuse(struct compiler *compiler, const struct path *path, const json_t *value,
                   const char *expected)
{
    error_format(compiler->error, ERROR_INVALID, "must be %s, not %s", expected, value_text(value).text);
    return locate(compiler, path);
}

/* Shapes */

static bool are_names(const json_t *names)
{
    bool ok = json_is_array(names);
    for (size_t i = 0; ok && i < json_array_size(names); i++)
        ok = json_is_string(json_array_get(names, i));
    return ok;
}

static bool read_types(struct compiler *compiler, struct rule *rule, const struct path *path)
{
    for (size_t i = 0; i < max_u64(json_array_size(rule->value), 1); i++) {
        const json_t *name = json_array_size(rule->value) ? json_array_get(rule->value, i) : rule->value;
        unsigned types = value_type_named(json_slice(name));
        if (!types)
            return refuse(
                compiler, path, name,
                "\"object\", \"array\", \"string\", \"number\", \"integer\", \"boolean\" or \"null\"");
        rule->number |= types;
    }
    return true;
}

static bool read_count(struct compiler *compiler, struct rule *rule, const struct path *path)
{
    double count = json_number_value(rule->value);
    if (value_type(rule->value) != TYPE_INTEGER || count < 0)
        return refuse(compiler, path, rule->value, "a whole number, 0 or more");
    rule->number = count < 0x1p64 ? (uint64_t)count : UINT64_MAX;
    return true;
}

static bool read_values(struct compiler *compiler, struct rule *rule)
{
    struct budget unlimited = {.steps = UINT64_MAX};
    bool is_list = rule->keyword->shape == SHAPE_VALUES;
    rule->values.seed = compiler->validator->seed;
    for (size_t i = 0; i < (is_list ? json_array_size(rule->value) : 1); i++)
        value_set_add(&rule->values, is_list ? json_array_get(rule->value, i) : rule->value, &unlimited);
    return true;
}

static bool add_pattern(struct compiler *compiler, struct branch *branch, struct slice text,
                        const struct path *path)
{
    branch->regex = regex_compile(text, compiler->error);
    return branch->regex || locate(compiler, path);
}

static struct branch *add_branch(struct rule *rule, struct slice name, const json_t *value)
{
    array_push(&rule->branches, (struct branch){.name = name, .value = value});
    return &rule->branches.items[rule->branches.count - 1];
}

static bool add_schema(struct compiler *compiler, struct branch *branch, const struct path *path)
{
    branch->node = compile_node(compiler, branch->value, path);
    return branch->node != NULL;
}

static bool read_schemas(struct compiler *compiler, struct rule *rule, const struct path *path)
{
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(rule->value); i++) {
        struct path item = path_to_item(path, i);
        ok = add_schema(compiler, add_branch(rule, (struct slice){0}, json_array_get(rule->value, i)), &item);
    }
    return ok;
}

static bool read_members(struct compiler *compiler, struct rule *rule, const struct path *path)
{
    enum shape shape = rule->keyword->shape;
    bool ok = json_is_object(rule->value) || refuse(compiler, path, rule->value, "an object");
    for (struct member member = {0}; ok && member_next(rule->value, &member);) {
        struct path place = path_to_member(path, member.name);
        struct branch *branch = add_branch(rule, member.name, member.value);
        if (shape == SHAPE_DEPENDENCIES && json_is_array(member.value))
            ok = are_names(member.value) || refuse(compiler, &place, member.value, "a list of names");
        else
            ok = (shape != SHAPE_SCHEMAS_BY_PATTERN || add_pattern(compiler, branch, member.name, &place)) &&
                 add_schema(compiler, branch, &place);
    }
    return ok;
}

static bool read_rule(struct compiler *compiler, struct rule *rule, const struct path *path)
{
    const json_t *value = rule->value;
    switch (rule->keyword->shape) {
    case SHAPE_IGNORED:
        break;
    case SHAPE_BOOLEAN:
        return json_is_boolean(value) || refuse(compiler, path, value, "true or false");
    case SHAPE_NUMBER:
        return json_is_number(value) || refuse(compiler, path, value, "a number");
    case SHAPE_BOUND:
        return json_is_number(value) || json_is_boolean(value) || refuse(compiler, path, value, "a number");
    case SHAPE_DIVISOR:
        return json_number_value(value) > 0 || refuse(compiler, path, value, "a number above 0");
    case SHAPE_COUNT:
        return read_count(compiler, rule, path);
    case SHAPE_TYPES:
        return read_types(compiler, rule, path);
    case SHAPE_VALUE:
        return read_values(compiler, rule);
    case SHAPE_VALUES:
        return json_is_array(value) ? read_values(compiler, rule) : refuse(compiler, path, value, "a list");
    case SHAPE_NAMES:
        return are_names(value) || refuse(compiler, path, value, "a list of names");
    case SHAPE_PATTERN:
        return json_is_string(value) ? add_pattern(compiler, add_branch(rule, (struct slice){0}, value),
                                                   json_slice(value), path)
                                     : refuse(compiler, path, value, "a regular expression");
    case SHAPE_SCHEMAS:
        return json_array_size(value) ? read_schemas(compiler, rule, path)
                                      : refuse(compiler, path, value, "a list of one or more schemas");
    case SHAPE_SCHEMA_OR_SCHEMAS:
        if (json_is_array(value))
            return read_schemas(compiler, rule, path);
        /* fall through */
    case SHAPE_SCHEMA:
        return add_schema(compiler, add_branch(rule, (struct slice){0}, value), path);
    case SHAPE_SCHEMAS_BY_NAME:
    case SHAPE_SCHEMAS_BY_PATTERN:
    case SHAPE_DEPENDENCIES:
        return read_members(compiler, rule, path);
    case SHAPE_REFERENCE:
        array_push(&compiler->references, (struct reference){rule, path_text(path)});
        break;
    }
    return true;
}

/* Nodes */

static bool check_keywords_known(struct compiler *compiler, const json_t *source, const struct path *path)
{
    for (struct member member = {0}; member_next(source, &member);) {
        const struct keyword *keyword = keywords;
        while (keyword->name && !slice_is(member.name, keyword->name))
            keyword++;
        if (keyword->name || slice_starts_with(member.name, SLICE("x-")))
            continue;
        error_format(
            compiler->error, ERROR_INVALID,
            "the keyword '%s' is unknown or not supported; docs/schemas.md lists those that are, and "
            "notes of your own may begin with 'x-'",
            short_text_of(member.name).text);
        return locate(compiler, path);
    }
    return true;
}

/* Makes the rules, still unread. They stay where they are from here on. */
static bool choose_rules(struct compiler *compiler, struct node *node, const struct path *path)
{
    bool refers = json_object_get(node->source, "$ref") != NULL;
    for (const struct keyword *keyword = keywords; keyword->name; keyword++) {
        const json_t *value = keyword->shape ? json_object_get(node->source, keyword->name) : NULL;
        bool is_beside = value && refers && keyword->check && keyword->shape != SHAPE_REFERENCE;
        if (is_beside && compiler->dialect == DIALECT_UNNAMED) {
            error_format(compiler->error, ERROR_INVALID,
                         "'%s' beside $ref is ignored up to draft 7 and applied since; name the draft in "
                         "$schema, or put both into allOf",
                         keyword->name);
            return locate(compiler, path);
        }
        if (value && !(is_beside && compiler->dialect == DIALECT_IGNORES_THEM))
            array_push(&node->rules, (struct rule){keyword, .value = value});
    }
    return true;
}

static void find_partners(const struct node *node, struct rule *rule)
{
    for (size_t k = 0; k < count_of(rule->partners) && rule->keyword->partners[k]; k++) {
        for (size_t i = 0; i < node->rules.count; i++) {
            if (strcmp(node->rules.items[i].keyword->name, rule->keyword->partners[k]) == 0)
                rule->partners[k] = &node->rules.items[i];
        }
    }
}

static bool check_room(struct compiler *compiler, const struct path *path)
{
    if (compiler->depth >= SCHEMA_DEPTH_MAX)
        error_format(compiler->error, ERROR_LIMIT, "schemas may be nested %d deep at most", SCHEMA_DEPTH_MAX);
    else if (compiler->validator->nodes.count >= SCHEMA_NODES_MAX)
        error_format(compiler->error, ERROR_LIMIT, "a schema may have %d parts at most", SCHEMA_NODES_MAX);
    else
        return true;
    return locate(compiler, path);
}

static bool sets_base(const json_t *source, const char *keyword)
{
    struct slice id = json_slice(json_object_get(source, keyword));
    return id.length && id.data[0] != '#';
}

static bool read_node(struct compiler *compiler, struct node *node, const struct path *path)
{
    const json_t *source = node->source;
    compiler->has_inner_base |= path && (sets_base(source, "$id") || sets_base(source, "id"));
    bool ok = (json_is_object(source) || json_is_boolean(source) ||
               refuse(compiler, path, source, "a schema, which is an object, true or false")) &&
              check_keywords_known(compiler, source, path) && choose_rules(compiler, node, path);
    compiler->depth++;
    for (size_t i = 0; ok && i < node->rules.count; i++) {
        struct rule *rule = &node->rules.items[i];
        struct path place = path_to_member(path, slice_of_string(rule->keyword->name));
        find_partners(node, rule);
        ok = read_rule(compiler, rule, &place);
    }
    compiler->depth--;
    return ok;
}

static struct node *compile_node(struct compiler *compiler, const json_t *source, const struct path *path)
{
    struct map *nodes = &compiler->validator->nodes;
    struct node *node = map_find_number(nodes, (uintptr_t)source);
    if (node || !check_room(compiler, path))
        return node;
    node = memory_new(struct node);
    node->source = source;
    map_add_number(nodes, (uintptr_t)source, node);
    return read_node(compiler, node, path) ? node : NULL;
}

/* References */

/* One step of a JSON Pointer. NULL if there is nothing there. */
static const json_t *step_into(const json_t *value, struct slice token)
{
    int64_t index;
    if (json_is_array(value))
        return slice_to_integer(token, &index) && index >= 0 ? json_array_get(value, (size_t)index) : NULL;
    struct buffer name = {0};
    for (size_t i = 0; i < token.length; i++) {
        bool is_escape = token.data[i] == '~' && i + 1 < token.length;
        buffer_u8(&name, !is_escape ? token.data[i] : token.data[++i] == '1' ? '/' : '~');
    }
    value = member_named(value, buffer_slice(&name));
    buffer_free(&name);
    return value;
}

/* `fragment` is empty or begins with a slash. */
static const json_t *follow_pointer(const json_t *value, struct slice fragment)
{
    struct buffer pointer = {0};
    if (!http_percent_decode(&pointer, fragment, false))
        value = NULL;
    struct slice rest = buffer_slice(&pointer);
    struct slice token;
    for (bool more = slice_cut(&rest, '/', &token); more && value;) {
        more = slice_cut(&rest, '/', &token);
        value = step_into(value, token);
    }
    buffer_free(&pointer);
    return value;
}

static bool resolve(struct compiler *compiler, struct reference reference)
{
    struct path place = path_to_member(NULL, slice_of_string(reference.place.text));
    const json_t *written = reference.rule->value;
    struct slice address = json_slice(written);
    if (!slice_is(address, "#") && !slice_starts_with(address, SLICE("#/")))
        return refuse(compiler, &place, written, "a place in this schema, such as \"#/$defs/name\"");
    const json_t *target = follow_pointer(compiler->root, slice_after(address, 1));
    if (!target || compiler->has_inner_base) {
        error_format(compiler->error, ERROR_INVALID, "%s %s", value_text(written).text,
                     target ? "is not supported where an inner schema has an $id of its own"
                            : "names nothing in this schema");
        return locate(compiler, &place);
    }
    return add_schema(compiler, add_branch(reference.rule, address, target), &place);
}

/* False if the node comes back to itself, or goes on too long, without moving on to a part of the value. */
static bool comes_to_an_end(struct node *node, uint32_t depth)
{
    if (!node || node->mark != NODE_UNSEEN)
        return !node || node->mark == NODE_SOUND;
    node->mark = NODE_ON_PATH;
    bool ok = depth < VALIDATION_DEPTH_MAX;
    for (size_t i = 0; ok && i < node->rules.count; i++) {
        const struct rule *rule = &node->rules.items[i];
        for (size_t k = 0; ok && rule->keyword->in_place && k < rule->branches.count; k++)
            ok = comes_to_an_end(rule->branches.items[k].node, depth + 1);
    }
    node->mark = NODE_SOUND;
    return ok;
}

static bool link_references(struct compiler *compiler)
{
    for (size_t i = 0; i < compiler->references.count; i++) {
        if (!resolve(compiler, compiler->references.items[i]))
            return false;
    }
    for (size_t i = 0; i < compiler->references.count; i++) {
        const struct reference *reference = &compiler->references.items[i];
        if (!comes_to_an_end(reference->rule->branches.items[0].node, 0))
            return error_set(compiler->error, ERROR_INVALID,
                             "%s: %s leads round in a circle, or through more than %d schemas for one value",
                             reference->place.text, value_text(reference->rule->value).text,
                             VALIDATION_DEPTH_MAX);
    }
    return true;
}

static bool read_dialect(struct compiler *compiler)
{
    static const struct {
        const char *part;
        enum dialect dialect;
    } drafts[] = {
        {"json-schema.org/draft-04/", DIALECT_IGNORES_THEM},
        {"json-schema.org/draft-06/", DIALECT_IGNORES_THEM},
        {"json-schema.org/draft-07/", DIALECT_IGNORES_THEM},
        {"json-schema.org/draft/2019-09/", DIALECT_APPLIES_THEM},
        {"json-schema.org/draft/2020-12/", DIALECT_APPLIES_THEM},
        {"json-schema.org/schema", DIALECT_UNNAMED},
    };
    const json_t *name = json_object_get(compiler->root, "$schema");
    for (size_t i = 0; json_is_string(name) && i < count_of(drafts); i++) {
        compiler->dialect = drafts[i].dialect;
        if (strstr(json_string_value(name), drafts[i].part))
            return true;
    }
    struct path place = path_to_member(NULL, SLICE("$schema"));
    return !name || refuse(compiler, &place, name, "the address of draft 4, 6, 7, 2019-09 or 2020-12");
}

struct validator *validator_compile(const json_t *schema, uint64_t seed, struct error *error)
{
    struct validator *validator = memory_new(struct validator);
    validator->seed = seed;
    struct compiler compiler = {validator, schema, .error = error};
    validator->root = read_dialect(&compiler) ? compile_node(&compiler, schema, NULL) : NULL;
    bool ok = validator->root && link_references(&compiler);
    free(compiler.references.items);
    if (ok)
        return validator;
    validator_free(validator);
    return NULL;
}

static void free_node(struct node *node)
{
    for (size_t i = 0; i < node->rules.count; i++) {
        struct rule *rule = &node->rules.items[i];
        for (size_t k = 0; k < rule->branches.count; k++)
            regex_free(rule->branches.items[k].regex);
        free(rule->branches.items);
        value_set_free(&rule->values);
    }
    free(node->rules.items);
    free(node);
}

void validator_free(struct validator *validator)
{
    if (!validator)
        return;
    struct node *node;
    map_each (node, &validator->nodes)
        free_node(node);
    map_free(&validator->nodes);
    free(validator);
}
