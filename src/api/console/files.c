/* The console's files, which the build takes from web/. They hold no secrets, and need no login. */
#include <inttypes.h>
#include <stdio.h>

#include "api/call.h"
#include "base/hash.h"

/* Nothing is loaded from elsewhere, nothing inline runs, and no text becomes markup: see web/ui/chart.js. */
#define CONTENT_POLICY                                                                                       \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "          \
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "      \
    "trusted-types default"

#define FILE_ROW(name, ...) {name, {(const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})}},

static const struct file {
    const char *name;
    struct slice content;
} files[] = {
#include <console.bytes>
};

static const char *content_type_of(const struct file *file)
{
    static const struct {
        const char *extension, *type;
    } types[] = {
        {".html", "text/html; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };
    for (size_t i = 0; i < count_of(types); i++) {
        if (strcmp(strrchr(file->name, '.'), types[i].extension) == 0)
            return types[i].type;
    }
    return "application/octet-stream";
}

/* A browser asks each time whether its copy is current, so that it never mixes two releases. */
static bool send_file(struct call *call, const struct file *file)
{
    char tag[24];
    snprintf(tag, sizeof tag, "\"%016" PRIx64 "\"", hash_bytes(file->content, 0));
    call_add_header(call, "ETag", slice_of_string(tag));
    call_add_header(call, "Cache-Control", SLICE("no-cache"));
    call_add_header(call, "Content-Security-Policy", SLICE(CONTENT_POLICY));
    call_add_header(call, "X-Content-Type-Options", SLICE("nosniff"));
    call_add_header(call, "Referrer-Policy", SLICE("same-origin"));
    if (http_request_has_token(call->request, "if-none-match", tag))
        return call_answer(call, 304, NULL, (struct slice){0});
    return call_answer(call, 200, content_type_of(file), file->content);
}

static bool get_file(struct call *call, struct error *error)
{
    struct slice name = call_parameter(call, "file");
    for (size_t i = 0; i < count_of(files); i++) {
        if (slice_is(name.data ? name : SLICE("index.html"), files[i].name))
            return send_file(call, &files[i]);
    }
    return error_set(error, ERROR_NOT_FOUND, "the console has no file '%.*s'; it begins at /",
                     SLICE_ARGS(name));
}

const struct route console_file_routes[] = {
    {"GET", "/", ROUTE_OPEN, ROUTE_BROKER, get_file},
    {"GET", "/console/{file...}", ROUTE_OPEN, ROUTE_BROKER, get_file},
    {0},
};
