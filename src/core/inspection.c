#include "core/inspection.h"

bool inspection_run(struct inspection *inspection, struct error *error)
{
    struct vhost *vhost = inspection->exchange->vhost;
    inspection->route = router_try(vhost->broker->router, inspection->exchange, inspection->message);
    if (!vhost->inspector || vhost->inspector->inspect(vhost->inspector, inspection, error))
        return true;
    inspection_free(inspection);
    return false;
}

void inspection_free(struct inspection *inspection)
{
    for (size_t i = 0; i < inspection->diversions.count; i++)
        message_release(inspection->diversions.items[i].message);
    free(inspection->diversions.items);
    *inspection = (struct inspection){0};
}

bool inspection_admits(struct exchange *exchange, struct message *message, uint64_t *clearance,
                       struct error *error)
{
    if (!exchange->vhost->inspector)
        return true;
    struct inspection inspection = {exchange, message, .clearance = *clearance};
    if (!inspection_run(&inspection, error))
        return false;
    *clearance = inspection.clearance;
    inspection_free(&inspection);
    return true;
}
