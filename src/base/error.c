#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_format(struct error *error, enum error_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error->kind = kind;
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
}

void error_format_prefix(struct error *error, const char *format, ...)
{
    struct error cause = *error;
    char prefix[sizeof error->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(prefix, sizeof prefix, format, arguments);
    va_end(arguments);
    error_format(error, cause.kind, "%s%s", prefix, cause.text);
}
