#include "bus/vetting.h"

#include <stdatomic.h>

#include "bus/route/jq/process.h"
#include "net/loop.h"

struct verdict {
    struct slice program;
    struct error error; /* ERROR_NONE if it is good */
};

struct vetting {
    struct map verdicts; /* by program */
    uv_work_t work;
    bool is_running;
    atomic_bool is_abandoned;
    void (*done)(void *context);
    void *context;
};

struct vetting *vetting_create(void)
{
    return memory_new(struct vetting);
}

void vetting_add(struct vetting *vetting, const struct needs *needs)
{
    for (size_t i = 0; i < needs->programs.count; i++) {
        struct slice program = needs->programs.items[i].text;
        if (map_find(&vetting->verdicts, program, struct verdict, program))
            continue;
        struct verdict *verdict = memory_new(struct verdict);
        verdict->program = slice_copy(program);
        map_add(&vetting->verdicts, &verdict->program);
    }
}

void vetting_run(struct vetting *vetting)
{
    struct jq_process process = {0};
    struct verdict *verdict;
    map_each (verdict, &vetting->verdicts) {
        if (!vetting->is_abandoned)
            jq_process_compile(&process, verdict->program, &verdict->error);
    }
    jq_process_end(&process);
}

static void run_elsewhere(uv_work_t *work)
{
    vetting_run(container_of(work, struct vetting, work));
}

static void has_run(uv_work_t *work, UNUSED int status)
{
    struct vetting *vetting = container_of(work, struct vetting, work);
    vetting->is_running = false;
    if (vetting->is_abandoned) {
        vetting_free(vetting);
        return;
    }
    loop_enter(&container_of(work->loop, struct loop, uv)->turn_end);
    vetting->done(vetting->context);
}

bool vetting_start(struct vetting *vetting, struct loop *loop, void (*done)(void *context), void *context)
{
    if (!vetting->verdicts.count)
        return false;
    vetting->done = done;
    vetting->context = context;
    vetting->is_running = true;
    uv_queue_work(&loop->uv, &vetting->work, run_elsewhere, has_run);
    return true;
}

bool vetting_check(const struct vetting *vetting, const struct needs *needs, struct error *error)
{
    for (size_t i = 0; i < needs->programs.count; i++) {
        const struct need_program *program = &needs->programs.items[i];
        const struct verdict *verdict = map_find(&vetting->verdicts, program->text, struct verdict, program);
        if (verdict->error.kind) {
            *error = verdict->error;
            return error_prefix(error, "steps[%zu]: jq: ", program->step);
        }
    }
    return true;
}

void vetting_free(struct vetting *vetting)
{
    vetting->is_abandoned = true;
    if (vetting->is_running)
        return;
    struct verdict *verdict;
    map_each (verdict, &vetting->verdicts) {
        slice_free(&verdict->program);
        free(verdict);
    }
    map_free(&vetting->verdicts);
    free(vetting);
}
