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
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zmq.h>

#include "pacing.h"

static const char *style;
static void *own;
static int polls;
static char frame[256];

static int is(const char *name) { return strcmp(style, name) == 0; }

static void open_socket(int rank) {
    if (!is("default")) take_core(rank);
    own = zmq_socket(zmq_ctx_new(), ZMQ_PAIR);
}

static int receive(void) {
    int size;
    while ((size = zmq_recv(own, frame, sizeof frame, polls ? ZMQ_DONTWAIT : 0)) < 0) sched_yield();
    return size;
}

static void exchange(void) {
    zmq_send(own, frame, SENSOR_BYTES, 0);
    receive();
}

int main(int argc, char **argv) {
    if (argc != 5) return fputs("usage: echo ENDPOINT RATE_HZ DURATION_S STYLE\n", stderr), 2;
    style = argv[4];
    polls = is("polling");
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        open_socket(is("one-core") ? 0 : 1);
        zmq_connect(own, argv[1]);
        while (receive() == SENSOR_BYTES) zmq_send(own, frame, COMMAND_BYTES, 0);
        _exit(0);
    }
    open_socket(0);
    if (zmq_bind(own, argv[1])) return perror(argv[1]), 2;
    long long ticks = atof(argv[2]) * atof(argv[3]);
    Timing *log = pace(exchange, atof(argv[2]), ticks, polls || is("one-core"));
    zmq_send(own, frame, 0, 0);
    waitpid(child, NULL, 0);
    print_log(log, ticks);
    return 0;
}
