#include "base/worker.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

bool mailbox_open(struct mailbox *mailbox, struct error *error)
{
    *mailbox =
        (struct mailbox){.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), .lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&mailbox->finished);
    return mailbox->fd >= 0 ||
           error_set(error, ERROR_SYSTEM, "cannot create an eventfd: %s", strerror(errno));
}

void mailbox_close(struct mailbox *mailbox)
{
    assert(mailbox->expected == 0);
    close(mailbox->fd);
}

static void mailbox_post(struct mailbox *mailbox, struct job *job)
{
    pthread_mutex_lock(&mailbox->lock);
    bool first = list_empty(&mailbox->finished);
    list_append(&mailbox->finished, &job->link);
    pthread_mutex_unlock(&mailbox->lock);
    if (first)
        eventfd_write(mailbox->fd, 1);
}

void mailbox_collect(struct mailbox *mailbox)
{
    eventfd_t ignored;
    eventfd_read(mailbox->fd, &ignored);

    struct list finished;
    list_init(&finished);
    pthread_mutex_lock(&mailbox->lock);
    list_splice(&finished, &mailbox->finished);
    pthread_mutex_unlock(&mailbox->lock);

    for (struct job *job; (job = list_pop(&finished, struct job, link));) {
        mailbox->expected--;
        job->done(job);
    }
}

void mailbox_drain(struct mailbox *mailbox)
{
    while (mailbox->expected) {
        poll(&(struct pollfd){.fd = mailbox->fd, .events = POLLIN}, 1, -1);
        mailbox_collect(mailbox);
    }
}

/* NULL once the worker is to stop. */
static struct job *next_job(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    while (list_empty(&worker->jobs) && !worker->stopping)
        pthread_cond_wait(&worker->wake, &worker->lock);
    struct job *job = list_pop(&worker->jobs, struct job, link);
    pthread_mutex_unlock(&worker->lock);
    return job;
}

static uint64_t clock_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    for (struct job *job; (job = next_job(worker));) {
        uint64_t began = clock_microseconds();
        job->run(job);
        job->microseconds = clock_microseconds() - began;
        mailbox_post(worker->mailbox, job);
    }
    return NULL;
}

bool worker_start(struct worker *worker, struct mailbox *mailbox, const char *name, struct error *error)
{
    *worker = (struct worker){
        .mailbox = mailbox, .lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
    list_init(&worker->jobs);
    int code = pthread_create(&worker->thread, NULL, work, worker);
    if (code) {
        worker->mailbox = NULL;
        return error_set(error, ERROR_SYSTEM, "cannot start a thread: %s", strerror(code));
    }
    pthread_setname_np(worker->thread, name);
    return true;
}

void worker_stop(struct worker *worker)
{
    if (!worker->mailbox)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->wake);
    pthread_join(worker->thread, NULL);
    worker->mailbox = NULL;
}

void worker_submit(struct worker *worker, struct job *job)
{
    worker->mailbox->expected++;
    pthread_mutex_lock(&worker->lock);
    list_append(&worker->jobs, &job->link);
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->wake);
}
