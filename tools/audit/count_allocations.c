/* Preloaded, counts the allocations of the thread named "tick" by who made them, and prints them at exit. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

extern void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
extern void *__libc_memalign(size_t, size_t);

static long by_libzmq, by_others;

static void count(void *caller) {
    char thread[16];
    Dl_info from;
    prctl(PR_GET_NAME, thread);
    if (strcmp(thread, "tick")) return;
    /* We have no C++, so what comes through its runtime is libzmq's too. */
    int zmq = dladdr(caller, &from) && (strstr(from.dli_fname, "libzmq") || strstr(from.dli_fname, "libstdc++"));
    ++*(zmq ? &by_libzmq : &by_others);
}

#define COUNTED(call) (count(__builtin_return_address(0)), call)
void *malloc(size_t size) { return COUNTED(__libc_malloc(size)); }
void *calloc(size_t count_, size_t size) { return COUNTED(__libc_calloc(count_, size)); }
void *realloc(void *old, size_t size) { return COUNTED(__libc_realloc(old, size)); }
void *aligned_alloc(size_t alignment, size_t size) { return COUNTED(__libc_memalign(alignment, size)); }
int posix_memalign(void **out, size_t alignment, size_t size) { return !(*out = COUNTED(__libc_memalign(alignment, size))); }

__attribute__((destructor)) static void report(void) {
    FILE *file = fopen(getenv("ALLOCATIONS"), "w");
    fprintf(file, "%ld %ld\n", by_libzmq, by_others);
    fclose(file);
}
