#include "core/access/hashing.h"

struct task {
    struct password current, result;
    size_t length;
    uint8_t text[];
};

struct hashing {
    struct broker *broker;
    ARRAY_OF(struct task *) tasks;
    size_t finished;
    struct job job;
    bool is_running, is_abandoned;
    void (*done)(void *context);
    void *context;
};

struct hashing *hashing_create(struct broker *broker)
{
    struct hashing *hashing = memory_new(struct hashing);
    hashing->broker = broker;
    return hashing;
}

const struct password *hashing_add(struct hashing *hashing, struct slice text, const struct password *current)
{
    struct task *task = memory_zeroed(sizeof *task + text.length);
    if (current)
        task->current = *current;
    task->result = password_salted(hashing->broker->random);
    task->length = text.length;
    slice_put(task->text, text);
    array_push(&hashing->tasks, task);
    return &task->result;
}

static void run_task(struct job *job)
{
    struct hashing *hashing = container_of(job, struct hashing, job);
    struct task *task = hashing->tasks.items[hashing->finished++];
    struct slice text = slice_of(task->text, task->length);
    if (task->current.scheme == PASSWORD_SCRAM && password_verify(&task->current, text))
        task->result = task->current;
    else
        password_derive(&task->result, text);
}

static void finish_task(struct job *job)
{
    struct hashing *hashing = container_of(job, struct hashing, job);
    hashing->is_running = false;
    if (hashing->is_abandoned)
        hashing_free(hashing);
    else if (!hashing_start(hashing, hashing->done, hashing->context))
        hashing->done(hashing->context);
}

bool hashing_start(struct hashing *hashing, void (*done)(void *context), void *context)
{
    if (hashing->finished == hashing->tasks.count)
        return false;
    hashing->done = done;
    hashing->context = context;
    hashing->is_running = true;
    hashing->job = (struct job){.run = run_task, .done = finish_task};
    access_submit(hashing->broker, &hashing->job);
    return true;
}

void hashing_run(struct hashing *hashing)
{
    while (hashing->finished < hashing->tasks.count)
        run_task(&hashing->job);
}

void hashing_free(struct hashing *hashing)
{
    if (!hashing)
        return;
    hashing->is_abandoned = true;
    if (hashing->is_running)
        return;
    for (size_t i = 0; i < hashing->tasks.count; i++) {
        struct task *task = hashing->tasks.items[i];
        explicit_bzero(task->text, task->length);
        free(task);
    }
    free(hashing->tasks.items);
    free(hashing);
}
