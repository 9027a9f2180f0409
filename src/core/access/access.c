#include "core/access/access.h"

#include "core/access/login.h"
#include "core/access/permission.h"

void access_init(struct broker *broker)
{
    broker->access.users.seed = broker->hash_seed;
    list_init(&broker->access.jobs);
}

static void run_jobs(struct timer *timer)
{
    struct access *access = container_of(timer, struct access, job_timer);
    for (struct job *job; (job = list_pop(&access->jobs, struct job, link));) {
        job->run(job);
        job->done(job);
    }
}

void access_free(struct broker *broker)
{
    struct access *access = &broker->access;
    run_jobs(&access->job_timer);
    object_destroy_all(broker, &access->users, struct user);
    logins_free(access->logins);
    matcher_free(&access->matcher);
}

void access_found(struct broker *broker)
{
    struct vhost *vhost = vhost_put(
        broker, &(struct vhost_definition){SLICE("/"), .description = SLICE("Default virtual host")});
    struct user_definition guest = {SLICE(GUEST), SLICE("administrator"), &password_of_guest};
    permission_put(user_put(broker, &guest), vhost, &permission_for_everything);
}

void access_submit(struct broker *broker, struct job *job)
{
    struct access *access = &broker->access;
    if (access->worker) {
        worker_submit(access->worker, job);
        return;
    }
    list_append(&access->jobs, &job->link);
    timer_start(&broker->upkeep, &access->job_timer, broker_now(broker), run_jobs);
}
