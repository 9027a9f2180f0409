#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"

void buffer_free(struct buffer *buffer)
{
    free(buffer_take(buffer).data);
}

void buffer_grow(struct buffer *buffer, size_t more)
{
    buffer->capacity = max_u64(buffer->capacity * 2, round_up(buffer->length + more + 1, 64));
    buffer->data = memory_resize(buffer->data, buffer->capacity);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    va_start(arguments, format);
    vsnprintf((char *)buffer_reserve(buffer, length + 1), length + 1, format, arguments);
    va_end(arguments);
    buffer->length += length;
}

void buffer_drop(struct buffer *buffer, size_t count)
{
    assert(count <= buffer->length);
    buffer->length -= count;
    if (count && buffer->length)
        memmove(buffer->data, buffer->data + count, buffer->length);
}

struct buffer buffer_take(struct buffer *buffer)
{
    struct buffer taken = *buffer;
    *buffer = (struct buffer){0};
    return taken;
}
