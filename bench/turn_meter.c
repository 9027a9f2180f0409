/* Preloaded into the broker, it appends to the file $TURN_METER the CPU time in microseconds of each turn of
 * the loop that took a millisecond or more. A turn is what lies between two calls of epoll_wait. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <time.h>

static long cpu_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void note(long microseconds)
{
    const char *path = getenv("TURN_METER");
    FILE *file = path ? fopen(path, "ae") : NULL;
    if (!file)
        abort();
    fprintf(file, "%ld\n", microseconds);
    fclose(file);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's are reserved
int epoll_wait(int fd, struct epoll_event *events, int most, int timeout)
{
    static long began;
    long spent = cpu_microseconds() - began;
    if (spent >= 1000)
        note(spent);
    int count = epoll_pwait(fd, events, most, timeout, NULL);
    began = cpu_microseconds();
    return count;
}
