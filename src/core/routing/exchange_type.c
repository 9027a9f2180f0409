#include "core/routing/exchange_type.h"

const struct exchange_type *const exchange_types[] = {
    &direct_exchange_type,  &fanout_exchange_type,          &topic_exchange_type,
    &headers_exchange_type, &consistent_hash_exchange_type, &delayed_exchange_type,
    &random_exchange_type,  &federation_exchange_type,      NULL,
};

const struct exchange_type *exchange_type_require(struct slice name, struct error *error)
{
    for (size_t i = 0; exchange_types[i]; i++) {
        if (slice_is(name, exchange_types[i]->name))
            return exchange_types[i];
    }
    struct buffer known = {0};
    for (size_t i = 0; exchange_types[i]; i++)
        buffer_printf(&known, "%s%s", i ? ", " : "", exchange_types[i]->name);
    error_format(error, ERROR_CONFLICT, "unknown exchange type '%.*s'; the types are %.*s", SLICE_ARGS(name),
                 SLICE_ARGS(buffer_slice(&known)));
    buffer_free(&known);
    return NULL;
}

bool exchange_text_argument(struct slice arguments, const char *name, struct slice *text, struct error *error)
{
    struct field field;
    *text = (struct slice){0};
    if (!fields_find(arguments, slice_of_string(name), &field) || field.kind == FIELD_VOID)
        return true;
    char found[64];
    if (field.kind != FIELD_TEXT && field.kind != FIELD_BYTES)
        return error_set(error, ERROR_CONFLICT, "%s must be a string, not %s", name,
                         field_describe(&field, found, sizeof found));
    *text = field.bytes;
    return true;
}
