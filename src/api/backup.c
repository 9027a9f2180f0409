#include "api/backup.h"

#include "api/call.h"
#include "store/copy.h"

struct backup {
    struct call_waiter waiter;
    struct call *call;
    struct store_copy *copy;
};

static void release(struct call_waiter *waiter)
{
    struct backup *backup = container_of(waiter, struct backup, waiter);
    store_copy_end(backup->copy);
    free(backup);
}

static void read_on(struct call_waiter *waiter)
{
    store_copy_read(container_of(waiter, struct backup, waiter)->copy);
}

static void send_piece(struct call *call, const struct copy_piece *piece)
{
    assert(piece->bytes.length <= BACKUP_PIECE_MAX);
    uint8_t header[BACKUP_HEADER_SIZE] = {0};
    slice_put(header, slice_of_string(piece->file));
    uint8_t *length = put_le64(put_le64(header + sizeof(struct file_name), piece->done), piece->total);
    put_le32(length, (uint32_t)piece->bytes.length);
    http_stream_write(call->request, slice_of(header, sizeof header), 0);
    if (piece->bytes.length)
        http_stream_write(call->request, piece->bytes, 0);
}

static void take_piece(void *context, const struct copy_piece *piece, const struct error *error)
{
    struct backup *backup = context;
    struct call *call = backup->call;
    if (piece) {
        send_piece(call, piece);
        http_stream_yield(call->request);
        return;
    }
    send_piece(call, &(struct copy_piece){"", .bytes = slice_of_string(error ? error->text : "")});
    if (error)
        call_log(call, "gets no whole backup: %s", error->text);
    release(&backup->waiter);
    call_stream_end(call);
}

static bool get_backup(struct call *call, UNUSED struct error *error)
{
    struct backup *backup = memory_alloc(sizeof *backup);
    *backup = (struct backup){{release, read_on}, .call = call};
    if (!call_stream_begin(call, BACKUP_CONTENT_TYPE, &backup->waiter)) {
        free(backup);
        return true;
    }
    call_log(call, "takes a backup");
    backup->copy = store_copy_begin(&call->broker->store, take_piece, backup);
    store_copy_read(backup->copy);
    return true;
}

const struct route backup_routes[] = {
    {"GET", "/api/backup", ROUTE_ADMINISTRATOR, ROUTE_BROKER, get_backup},
    {0},
};
