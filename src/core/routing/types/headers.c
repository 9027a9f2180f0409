/* A binding's arguments are conditions on the message's headers, and x-match says how they combine. */
#include "core/routing/exchange_type.h"
#include "core/routing/trail.h"

static const struct mode {
    const char *name;
    bool any, with_x;
} modes[] = {
    {"all", false, false},
    {"any", true, false},
    {"all-with-x", false, true},
    {"any-with-x", true, true},
};

static bool add_binding(struct binding *binding, struct error *error)
{
    struct slice name;
    if (!exchange_text_argument(binding_arguments(binding), "x-match", &name, error))
        return false;
    for (const struct mode *mode = modes; mode < modes + count_of(modes); mode++) {
        if (!name.data || slice_is(name, mode->name)) {
            binding->headers.any = mode->any;
            binding->headers.with_x = mode->with_x;
            return true;
        }
    }
    return error_set(error, ERROR_CONFLICT, "x-match must be all, any, all-with-x or any-with-x, not '%.*s'",
                     SLICE_ARGS(name));
}

static bool is_condition(const struct binding *binding, struct slice name)
{
    if (!slice_starts_with(name, SLICE("x-")))
        return true;
    return binding->headers.with_x && !slice_is(name, "x-match") && !slice_is(name, "x-selector") &&
           !slice_is(name, TRAIL_OF_BINDING);
}

static bool is_string(const struct field *field)
{
    return field->kind == FIELD_TEXT || field->kind == FIELD_BYTES;
}

static bool holds(const struct field *condition, struct subject *subject)
{
    struct field header;
    if (!subject_header(subject, condition->name, &header))
        return false;
    if (is_string(condition) && is_string(&header))
        return slice_equal(condition->bytes, header.bytes);
    return condition->kind == FIELD_VOID || field_equal(condition, &header);
}

static bool matches(const struct binding *binding, struct subject *subject)
{
    bool any = binding->headers.any;
    struct input arguments = input_of(binding_arguments(binding));
    for (struct field argument; fields_next(&arguments, &argument);) {
        if (is_condition(binding, argument.name) && holds(&argument, subject) == any)
            return any;
    }
    return !any;
}

static void route(struct exchange *exchange, UNUSED struct slice key, struct router *router)
{
    list_each (binding, &exchange->bindings, struct binding, in_source) {
        if (matches(binding, &router->subject))
            router_offer(router, binding);
    }
}

const struct exchange_type headers_exchange_type = {.name = "headers", .bind = add_binding, .route = route};
