#include "api/call.h"

static const uint8_t document[] = {
#include <openapi.json.bytes>
};

static bool show_document(struct call *call, UNUSED struct error *error)
{
    return call_answer(call, 200, JSON_CONTENT_TYPE, slice_of(document, sizeof document));
}

const struct route openapi_routes[] = {
    {"GET", "/v1/openapi.json", ROUTE_OPEN, ROUTE_BROKER, show_document},
    {0},
};
