/* The floor for datagram frames: two C processes bounce a frame of our size, and do nothing else.
 *
 *     datagram_echo ipc|tcp RATE_HZ DURATION_S bare|sealed
 *
 * ipc is a Unix socket, and tcp is UDP on loopback. Each side polls on its own core with SCHED_FIFO.
 * sealed seals and opens each datagram with the same libsodium call as the product.
 *
 * Prints one line a tick: release lateness and round trip from the scheduled release, in ns.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <signal.h>
#include <sodium.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pacing.h"

enum { SEALING_BYTES = 24 };

static int sealed, own;
static __typeof__(crypto_aead_aes256gcm_encrypt) *seal = crypto_aead_chacha20poly1305_ietf_encrypt;
static __typeof__(crypto_aead_aes256gcm_decrypt) *unseal = crypto_aead_chacha20poly1305_ietf_decrypt;
static unsigned char key[32], nonce[12], plain[256], wire[256];

static void give(int size) {
    if (sealed) seal(wire + 8, NULL, plain, size, NULL, 0, NULL, nonce, key);
    send(own, wire, size + sealed * SEALING_BYTES, 0);
}

static int take(void) {
    int size;
    while ((size = recv(own, wire, sizeof wire, MSG_DONTWAIT)) < 0) {}
    if (sealed && unseal(plain, NULL, NULL, wire + 8, size - 8, NULL, 0, nonce, key))
        exit(1);
    return size - sealed * SEALING_BYTES;
}

static void exchange(void) {
    give(SENSOR_BYTES);
    take();
}

static int udp_pair(int pair[2]) {
    struct sockaddr_in at[2];
    for (int i = 0; i < 2; i++) {
        socklen_t size = sizeof at[i];
        at[i] = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
        pair[i] = socket(AF_INET, SOCK_DGRAM, 0);
        if (bind(pair[i], (void *)&at[i], size) || getsockname(pair[i], (void *)&at[i], &size)) return -1;
    }
    return connect(pair[0], (void *)&at[1], sizeof at[1]) || connect(pair[1], (void *)&at[0], sizeof at[0]);
}

int main(int argc, char **argv) {
    int pair[2];
    if (argc != 5) return fputs("usage: datagram_echo ipc|tcp RATE_HZ DURATION_S bare|sealed\n", stderr), 2;
    sealed = !strcmp(argv[4], "sealed");
    if (sodium_init() < 0 || (*argv[1] == 'i' ? socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) : udp_pair(pair)))
        return perror(argv[1]), 2;
    if (crypto_aead_aes256gcm_is_available()) seal = crypto_aead_aes256gcm_encrypt, unseal = crypto_aead_aes256gcm_decrypt;
    pid_t child = fork();
    own = pair[child == 0];
    take_core(child == 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (take() == SENSOR_BYTES) give(COMMAND_BYTES);
        _exit(0);
    }
    long long ticks = atof(argv[2]) * atof(argv[3]);
    Timing *log = pace(exchange, atof(argv[2]), ticks, 1);
    give(0);
    waitpid(child, NULL, 0);
    print_log(log, ticks);
    return 0;
}
