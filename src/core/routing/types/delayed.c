/* The type of RabbitMQ's delay plug-in. Every exchange honours x-delay, so this only stands for another type.
 */
#include "core/routing/exchange_type.h"

static bool configure(struct exchange *exchange, struct error *error)
{
    struct slice name;
    if (!exchange_text_argument(exchange->arguments, "x-delayed-type", &name, error))
        return false;
    if (!name.data || slice_is(name, delayed_exchange_type.name))
        return error_set(error, ERROR_CONFLICT,
                         "x-delayed-type must name the type to route as, such as direct");
    const struct exchange_type *type = exchange_type_require(name, error);
    if (!type)
        return error_prefix(error, "x-delayed-type: ");
    exchange->routes_as = type;
    return !type->configure || type->configure(exchange, error);
}

const struct exchange_type delayed_exchange_type = {.name = "x-delayed-message", .configure = configure};
