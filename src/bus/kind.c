#include "bus/kind.h"

#include "bus/link/federation.h"
#include "bus/link/shovel.h"
#include "bus/route/route.h"
#include "bus/workflow/workflows.h"

#include "bus/schema/schema.h"

/* In the order in which a definitions file is applied. */
const struct bus_kind *const bus_kinds[] = {
    &schema_kind, &workflow_kind, &route_kind, &shovel_kind, &upstream_kind, &upstream_set_kind, NULL,
};

const struct bus_kind *bus_kind_named(struct slice name)
{
    const struct bus_kind *const *kind = bus_kinds;
    while (*kind && !slice_is(name, (*kind)->name))
        kind++;
    return *kind;
}

const struct bus_kind *bus_kind_listed_as(struct slice plural)
{
    const struct bus_kind *const *kind = bus_kinds;
    while (*kind && !slice_is(plural, (*kind)->plural))
        kind++;
    return *kind;
}
