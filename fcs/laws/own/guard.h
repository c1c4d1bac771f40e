/* Calls a user's compiled code so that a crash, or a call of exit(), comes back as a result. */
#include <malloc.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define GUARD_EXITED (-1)

static const int guard_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
static struct sigaction guard_previous[NSIG];
static __thread sigjmp_buf *volatile guard_way_back;
static __thread int guard_has_stack;
static __thread char guard_stack[65536]; /* the law may have overflowed the thread's stack */

static void guard_on_signal(int number) {
    if (guard_way_back) siglongjmp(*guard_way_back, number);
    sigaction(number, &guard_previous[number], NULL); /* the crash is not the law's */
    raise(number);
}

static void guard_on_exit(void) {
    if (guard_way_back) siglongjmp(*guard_way_back, GUARD_EXITED);
}

/* Call this before each session, since another library may have replaced the handlers. */
static void guard_install(void) {
    static int watching_exit;
    /* With SA_NODEFER there is no mask to restore, so a guarded call makes no system call. */
    struct sigaction ours = {.sa_handler = guard_on_signal, .sa_flags = SA_NODEFER | SA_ONSTACK}, old;
    for (size_t i = 0; i < sizeof guard_signals / sizeof *guard_signals; i++) {
        sigaction(guard_signals[i], &ours, &old);
        if (old.sa_handler != guard_on_signal) guard_previous[guard_signals[i]] = old;
    }
    if (!watching_exit) watching_exit = !atexit(guard_on_exit);
}

/* Returns 0 on success, the number of the signal that ended the call, or GUARD_EXITED. */
static int guard_call(void (*function)(void *), void *argument) {
    sigjmp_buf way_back;
    if (!guard_has_stack) {
        stack_t stack = {.ss_sp = guard_stack, .ss_size = sizeof guard_stack};
        guard_has_stack = !sigaltstack(&stack, NULL);
    }
    int ending = sigsetjmp(way_back, 0);
    if (!ending) {
        guard_way_back = &way_back;
        function(argument);
    } else if (ending == GUARD_EXITED) {
        atexit(guard_on_exit); /* exit() has removed the handler */
    }
    guard_way_back = NULL;
    return ending;
}

static volatile sig_atomic_t guard_crash;

static void guard_give_up(int number) {
    static const char text[] = "the law crashed inside malloc or free, so its process cannot go on\n";
    (void)!write(STDERR_FILENO, text, sizeof text - 1);
    signal(guard_crash, SIG_DFL);
    raise(guard_crash);
}

/* A crash inside malloc or free leaves a heap locked for good, and any thread may hang on it.
 * So take each heap's lock, and if that needs over a second, die of the crash after all. */
static void guard_check_heap(int crash) {
    guard_crash = crash;
    void (*before)(int) = signal(SIGALRM, guard_give_up);
    alarm(1);
#ifdef __GLIBC__
    malloc_trim(0);
#else
    void *volatile block = malloc(4096);
    free(block);
#endif
    alarm(0);
    signal(SIGALRM, before);
}
