#include "report.h"

#include <stdarg.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 120 };

/* A fork costs in proportion to the freed memory that ASan holds back. */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "quarantine_size_mb=4";
}

void report_failure(struct report *report, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(report->failure, sizeof report->failure, format, arguments);
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

void report_trace(const struct report *report, const char *format, ...)
{
    if (!report->trace)
        return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(report->trace, format, arguments);
    va_end(arguments);
    fputc('\n', report->trace);
}

void *report_share(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert(memory != MAP_FAILED);
    return memory;
}

bool report_isolate(struct report *report, void (*run)(void *context), void *context)
{
    report->failure[0] = '\0';
    pid_t child = fork();
    assert(child >= 0);
    if (child == 0) {
        alarm(PATIENCE_SECONDS);
        run(context);
        _exit(EXIT_SUCCESS);
    }
    int status = 0;
    waitpid(child, &status, 0);
    if (status != 0 && !report->failure[0])
        snprintf(report->failure, sizeof report->failure, "%s",
                 WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "a sanitizer ended it");
    return status == 0;
}
