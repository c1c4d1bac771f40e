/* What the C echoes share: real-time treatment, the release schedule, and the log. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>

enum { SENSOR_BYTES = 193, COMMAND_BYTES = 175 };

typedef struct {
    long long lateness, round_trip;
} Timing;

static long long now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1000000000LL + t.tv_nsec;
}

/* Takes the allowed core that has `rank` others above it. Threads that start later inherit all this. */
static void take_core(int rank) {
    cpu_set_t allowed, one;
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int cpu = CPU_SETSIZE - 1; cpu >= 0 && rank >= 0; cpu--) {
        if (!CPU_ISSET(cpu, &allowed)) continue;
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        rank--;
    }
    sched_setaffinity(0, sizeof one, &one);
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){50});
    prctl(PR_SET_TIMERSLACK, 1);
    mlockall(MCL_CURRENT);
}

/* One exchange to connect, and then one for each tick. */
static Timing *pace(void (*exchange)(void), double rate_hz, long long ticks, int spins) {
    Timing *log = memset(malloc(ticks * sizeof *log), 1, ticks * sizeof *log);
    exchange();
    long long period = 1e9 / rate_hz, release = now() + period;
    for (long long tick = 0; tick < ticks; tick++) {
        struct timespec at = {release / 1000000000, release % 1000000000};
        if (!spins) clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &at, NULL);
        long long sent;
        while ((sent = now()) < release) {}
        exchange();
        log[tick] = (Timing){sent - release, now() - release};
        release = (4 * (sent - release) > period ? sent : release) + period;
    }
    return log;
}

static void print_log(const Timing *log, long long ticks) {
    for (long long tick = 0; tick < ticks; tick++) printf("%lld %lld\n", log[tick].lateness, log[tick].round_trip);
}
