/* The floor: two C processes bounce a frame of our size over libzmq, and do nothing else.
 *
 *     echo ENDPOINT RATE_HZ DURATION_S default|pinned|one-core|polling
 *
 * default   blocking calls and clock_nanosleep
 * pinned    the same, on a core each, with SCHED_FIFO and no timer slack
 * one-core  both on one core with SCHED_FIFO; spins to each release, and blocks for messages
 * polling   a core each with SCHED_FIFO, never sleeping; a stock kernel would throttle this
 *
 * Prints one line a tick: release lateness and round trip from the scheduled release, in ns.
 */
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <zmq.h>

enum { SENSOR_BYTES = 193, COMMAND_BYTES = 175 };

static const char *style;
static int is(const char *name) { return strcmp(style, name) == 0; }

static long long now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1000000000LL + t.tv_nsec;
}

/* Takes the allowed core that has `rank` others above it. libzmq's I/O thread inherits all this. */
static void *open_socket(int rank) {
    if (!is("default")) {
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
    return zmq_socket(zmq_ctx_new(), ZMQ_PAIR);
}

static int receive(void *socket, char *frame, int polls) {
    int size;
    while ((size = zmq_recv(socket, frame, 256, polls ? ZMQ_DONTWAIT : 0)) < 0) sched_yield();
    return size;
}

int main(int argc, char **argv) {
    if (argc != 5) return fputs("usage: echo ENDPOINT RATE_HZ DURATION_S STYLE\n", stderr), 2;
    style = argv[4];
    int polls = is("polling"), spins = polls || is("one-core");
    long long period = 1e9 / atof(argv[2]), ticks = atof(argv[2]) * atof(argv[3]);
    char frame[256] = {0};

    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        void *socket = open_socket(is("one-core") ? 0 : 1);
        zmq_connect(socket, argv[1]);
        while (receive(socket, frame, polls) == SENSOR_BYTES) zmq_send(socket, frame, COMMAND_BYTES, 0);
        _exit(0);
    }

    long long (*log)[2] = malloc(ticks * sizeof *log);
    memset(log, 1, ticks * sizeof *log);
    void *socket = open_socket(0);
    if (zmq_bind(socket, argv[1])) return perror(argv[1]), 2;
    zmq_send(socket, frame, SENSOR_BYTES, 0);
    receive(socket, frame, 0);

    long long release = now() + period;
    for (long long tick = 0; tick < ticks; tick++) {
        struct timespec at = {release / 1000000000, release % 1000000000};
        if (!spins) clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &at, NULL);
        long long sent;
        while ((sent = now()) < release) {}
        zmq_send(socket, frame, SENSOR_BYTES, 0);
        receive(socket, frame, polls);
        log[tick][0] = sent - release;
        log[tick][1] = now() - release;
        release = (4 * (sent - release) > period ? sent : release) + period;
    }
    zmq_send(socket, frame, 0, 0);
    waitpid(child, NULL, 0);
    for (long long tick = 0; tick < ticks; tick++) printf("%lld %lld\n", log[tick][0], log[tick][1]);
    return 0;
}
