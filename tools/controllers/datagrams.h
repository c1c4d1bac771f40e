/* The controller's end of datagram frames, for standalone.c. See docs/protocol.md. */
#include <netdb.h>
#include <sodium.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { KEY_BYTES = 32, COUNTER_BYTES = 8, TAG_BYTES = 16, LONGEST_FRAME = 2048 };

static struct {
    int fd, sealed;
    uint64_t sent, opened;
    unsigned char sensor_key[KEY_BYTES], command_key[KEY_BYTES], answer[LONGEST_FRAME];
    size_t answer_size;
} datagrams = {.fd = -1};

static void datagrams_send(const unsigned char *data, size_t size) {
    unsigned char sealed[COUNTER_BYTES + LONGEST_FRAME + TAG_BYTES], nonce[12] = {0};
    if (datagrams.fd < 0) return;
    if (datagrams.sealed) {
        datagrams.sent++;
        for (int i = 0; i < COUNTER_BYTES; i++) sealed[i] = nonce[i] = (unsigned char)(datagrams.sent >> 8 * i);
        crypto_aead_chacha20poly1305_ietf_encrypt(sealed + COUNTER_BYTES, NULL, data, size, NULL, 0, NULL, nonce,
                                                  datagrams.command_key);
        data = sealed, size += COUNTER_BYTES + TAG_BYTES;
    }
    send(datagrams.fd, data, size, MSG_DONTWAIT);
}

static void datagrams_knock(void) { datagrams_send(datagrams.command_key, datagrams.sealed ? 0 : KEY_BYTES); }

static void datagrams_repeat(void) {
    if (datagrams.answer_size) datagrams_send(datagrams.answer, datagrams.answer_size);
}

static void datagrams_answer(const void *frame, size_t size) {
    memcpy(datagrams.answer, frame, datagrams.answer_size = size);
    datagrams_repeat();
}

/* The size of the frame, or 0 if there is none. */
static int datagrams_take(char *frame, size_t room) {
    unsigned char sealed[COUNTER_BYTES + LONGEST_FRAME + TAG_BYTES], nonce[12] = {0};
    uint64_t counter = 0;
    if (!datagrams.sealed) return (int)recv(datagrams.fd, frame, room, MSG_DONTWAIT);
    ssize_t size = recv(datagrams.fd, sealed, sizeof sealed, MSG_DONTWAIT) - COUNTER_BYTES;
    if (size < TAG_BYTES) return 0;
    for (int i = 0; i < COUNTER_BYTES; i++) counter |= (uint64_t)(nonce[i] = sealed[i]) << 8 * i;
    if (counter <= datagrams.opened ||
        crypto_aead_chacha20poly1305_ietf_decrypt((unsigned char *)frame, NULL, NULL, sealed + COUNTER_BYTES, size,
                                                  NULL, 0, nonce, datagrams.sensor_key))
        return 0;
    datagrams.opened = counter;
    return (int)size - TAG_BYTES;
}

static void datagrams_close(void) {
    if (datagrams.fd >= 0) close(datagrams.fd);
    datagrams.fd = -1;
}

static int dial_unix(const char *path) {
    struct sockaddr_un plant = {.sun_family = AF_UNIX}, any = plant;
    snprintf(plant.sun_path, sizeof plant.sun_path, "%s.frames", path);
    datagrams.fd = socket(AF_UNIX, SOCK_DGRAM, 0);
    return connect(datagrams.fd, (struct sockaddr *)&plant, sizeof plant) ||
           bind(datagrams.fd, (struct sockaddr *)&any, sizeof(sa_family_t)); /* Linux picks a name */
}

static int dial_udp(const char *place, int port) {
    int ipv6 = *place == '[';
    char host[256], service[8];
    struct addrinfo *found, wanted = {.ai_family = ipv6 ? AF_INET6 : AF_INET, .ai_socktype = SOCK_DGRAM};
    snprintf(host, sizeof host, "%.*s", (int)(strrchr(place, ':') - place) - 2 * ipv6, place + ipv6);
    snprintf(service, sizeof service, "%hu", (unsigned short)port);
    if (getaddrinfo(host, service, &wanted, &found)) return -1;
    datagrams.fd = socket(found->ai_family, SOCK_DGRAM, 0);
    int failed = connect(datagrams.fd, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return failed;
}

static void datagrams_open(const char *endpoint, int port, const void *sensor_key, const void *command_key) {
    const char *place = endpoint + strlen("tcp://");
    datagrams.sealed = *endpoint == 't';
    datagrams.sent = datagrams.opened = datagrams.answer_size = 0;
    memcpy(datagrams.sensor_key, sensor_key, KEY_BYTES);
    memcpy(datagrams.command_key, command_key, KEY_BYTES);
    if (datagrams.sealed ? dial_udp(place, port) : dial_unix(place)) perror("the datagram socket");
    datagrams_knock();
}
