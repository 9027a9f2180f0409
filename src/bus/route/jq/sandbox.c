#include "bus/route/jq/sandbox.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define ANSWER(action) BPF_STMT(BPF_RET | BPF_K, action)
#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), ANSWER(SECCOMP_RET_ALLOW)

/* The limits suffice against what a program can say. This is against what a bug in libjq could do. */
static bool filter_system_calls(void)
{
#ifdef OWN_ARCHITECTURE
    struct sock_filter rules[] = {
        LOAD(arch),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_ARCHITECTURE, 1, 0),
        ANSWER(SECCOMP_RET_KILL_PROCESS),
        LOAD(nr),
        ALLOW(read),
        ALLOW(write),
        ALLOW(brk),
        ALLOW(mmap),
        ALLOW(mremap),
        ALLOW(munmap),
        ALLOW(mprotect),
        ALLOW(madvise),
        ALLOW(futex),
        ALLOW(getrandom),
        ALLOW(clock_gettime),
        ALLOW(gettimeofday),
        ALLOW(rt_sigprocmask),
        ALLOW(rt_sigreturn),
        ALLOW(exit_group),
        ANSWER(SECCOMP_RET_ERRNO | EPERM),
    };
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){count_of(rules), rules}) == 0;
#else
    return true;
#endif
}

static bool limit(int resource, rlim_t most)
{
    struct rlimit old;
    if (getrlimit(resource, &old) < 0)
        return false;
    most = min_u64(most, old.rlim_max);
    return setrlimit(resource, &(struct rlimit){most, most}) == 0;
}

bool jq_sandbox_enter(size_t memory, struct error *error)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    memory = RLIM_INFINITY; /* it maps terabytes, and has been given a limit of its own */
#endif
    *environ = NULL; /* libjq does not survive clearenv() */
    closefrom(STDERR_FILENO + 1);
    return (limit(RLIMIT_DATA, memory) && limit(RLIMIT_CORE, 0) && limit(RLIMIT_NOFILE, 0) &&
            limit(RLIMIT_NPROC, 0) && filter_system_calls()) ||
           error_set(error, ERROR_SYSTEM, "the worker for jq cannot confine itself: %s", strerror(errno));
}
