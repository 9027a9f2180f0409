/* The links of federated exchanges. */
#include "bus/link/federation.h"
#include "api/listing.h"

static bool list_links(struct call *call, struct error *error)
{
    json_t *rows = json_array();
    struct slice *name;
    map_each (name, &call->broker->vhosts) {
        const struct vhost *vhost = container_of(name, struct vhost, name);
        if (listing_covers(call, vhost))
            federation_list_links(bus_of(call->broker), vhost, rows);
    }
    for (size_t i = 0; i < json_array_size(rows); i++)
        json_put_string(json_array_get(rows, i), "node", call->api->node);
    return listing_answer_rows(call, rows, error);
}

static bool restart_link(struct call *call, struct error *error)
{
    struct slice id = call_parameter(call, "id");
    if (!federation_restart_link(bus_of(call->broker), call->vhost, id))
        return error_set(error, ERROR_NOT_FOUND, "no federation link has the id '%.*s'", SLICE_ARGS(id));
    return call_done(call);
}

const struct route federation_routes[] = {
    {"GET", "/api/federation-links", ROUTE_MONITORING, ROUTE_BROKER, list_links},
    {"GET", "/api/federation-links/{vhost}", ROUTE_MONITORING, ROUTE_AT_VHOST, list_links},
    {"DELETE", "/api/federation-links/vhost/{vhost}/{id}/{node}/restart", ROUTE_ADMINISTRATOR, ROUTE_AT_VHOST,
     restart_link},
    {0},
};
