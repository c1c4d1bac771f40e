/* A controller that needs only libzmq, msgpack-c, libsodium and docs/protocol.md.
 *
 *   cc -O2 standalone.c -o standalone -lzmq -lmsgpackc -lsodium -lm    (-lmsgpack-c from msgpack-c 6 on)
 *   ./standalone ENDPOINT
 */
#include <math.h>
#include <msgpack.h>
#include <stdio.h>
#include <string.h>
#include <zmq.h>

#include "datagrams.h"

enum { QUIET_MS = 100, PATIENCE_MS = 60000, RIGID = 0x1F, FLYING = -1 };

static struct {
    int64_t id, previous, newest_sample;
    double rate_hz, command[2], minimum[2], maximum[2], integral[2];
} session = {.id = -1};

static const char *endpoint;
static void *dealer;
static msgpack_sbuffer buffer;
static msgpack_packer out;
static const msgpack_object nil;

static double number(msgpack_object o) {
    if (o.type == MSGPACK_OBJECT_POSITIVE_INTEGER) return (double)o.via.u64;
    if (o.type == MSGPACK_OBJECT_NEGATIVE_INTEGER) return (double)o.via.i64;
    return o.type == MSGPACK_OBJECT_FLOAT64 || o.type == MSGPACK_OBJECT_FLOAT32 ? o.via.f64 : NAN;
}

static msgpack_object item(msgpack_object array, unsigned i) {
    return array.type == MSGPACK_OBJECT_ARRAY && i < array.via.array.size ? array.via.array.ptr[i] : nil;
}

static double at(msgpack_object array, unsigned i) { return number(item(array, i)); }

static bool is(msgpack_object o, const char *text) {
    return o.type == MSGPACK_OBJECT_STR && o.via.str.size == strlen(text) &&
           !memcmp(o.via.str.ptr, text, o.via.str.size);
}

static msgpack_object get(msgpack_object map, const char *key) {
    for (unsigned i = 0; map.type == MSGPACK_OBJECT_MAP && i < map.via.map.size; i++)
        if (is(map.via.map.ptr[i].key, key)) return map.via.map.ptr[i].val;
    return nil;
}

static void put(const char *text) {
    msgpack_pack_str(&out, strlen(text));
    msgpack_pack_str_body(&out, text, strlen(text));
}

static void post(void) {
    zmq_send(dealer, buffer.data, buffer.size, ZMQ_DONTWAIT);
    msgpack_sbuffer_clear(&buffer);
}

static void say(const char *type, const char *key, int64_t value) {
    msgpack_pack_map(&out, 4);
    put("datagrams"), msgpack_pack_true(&out);
    put("type"), put(type);
    put("law"), put("standalone-c"); /* the plant ignores these where they do not belong */
    put(key), msgpack_pack_int64(&out, value);
    post();
}

/* State feedback with integrators, which start so that the first command is the actuators' position. */
static bool steer(msgpack_object state, msgpack_object reference) {
    double slow = at(reference, 0) - at(state, 0);
    double climb = at(reference, 4) + 0.2 * (at(reference, 3) - at(state, 2));
    double steep = at(state, 1) - climb / at(state, 0);
    double feedback[2] = {0.02 * at(reference, 1) + 0.04 * slow,
                          30 * steep + 8.5 * at(state, 3) + 1.4 * at(state, 4)};
    double rate[2] = {0.02 * slow, 12 * steep};
    if (!isfinite(feedback[0] + feedback[1])) return false;
    for (int i = 0; i < 2; i++) {
        if (session.newest_sample < 0) session.integral[i] = session.command[i] - feedback[i];
        double wanted = session.integral[i] + feedback[i];
        session.command[i] = fmin(fmax(wanted, session.minimum[i]), session.maximum[i]);
        if (wanted == session.command[i]) session.integral[i] += rate[i] / session.rate_hz;
    }
    return true;
}

static void open_datagrams(msgpack_object offer) {
    msgpack_object keys[2] = {get(offer, "sensor_key"), get(offer, "command_key")};
    datagrams_close();
    for (int i = 0; i < 2; i++)
        if (keys[i].type != MSGPACK_OBJECT_BIN || keys[i].via.bin.size != KEY_BYTES) return;
    datagrams_open(endpoint, (int)number(get(offer, "port")), keys[0].via.bin.ptr, keys[1].via.bin.ptr);
}

static bool answer(msgpack_object frame) {
    if (at(frame, 0) != 1 || at(frame, 1) != session.id) return false;
    if (at(frame, 2) == session.previous) datagrams_repeat(); /* the plant has not had the answer */
    if (!(at(frame, 2) > session.previous)) return false;
    if (at(frame, 3) > session.newest_sample && (item(frame, 4).via.u64 & RIGID) == RIGID &&
        steer(item(frame, 5), item(frame, 6)))
        session.newest_sample = (int64_t)at(frame, 3);
    msgpack_pack_array(&out, 5);
    msgpack_pack_int(&out, 2);
    msgpack_pack_int64(&out, session.id);
    msgpack_pack_int64(&out, (int64_t)at(frame, 2));
    msgpack_pack_int64(&out, session.previous);
    msgpack_pack_array(&out, 2);
    for (int i = 0; i < 2; i++) msgpack_pack_double(&out, session.command[i]);
    if (datagrams.fd < 0) post();
    else datagrams_answer(buffer.data, buffer.size), msgpack_sbuffer_clear(&buffer);
    session.previous = (int64_t)at(frame, 2);
    return true;
}

/* Acts on a handshake map, and returns the exit status or FLYING. */
static int handle(msgpack_object map) {
    double version = number(get(map, "protocol"));
    if (isfinite(version) && version != 1) {
        fprintf(stderr, "the plant speaks version %g, this controller version 1\n", version);
        return 1;
    }
    if (is(get(map, "type"), "welcome")) {
        session.id = (int64_t)number(get(map, "session"));
        session.rate_hz = number(get(map, "rate_hz"));
        session.previous = session.newest_sample = -1;
        open_datagrams(get(map, "datagrams"));
        for (unsigned i = 0; i < 2; i++) {
            session.command[i] = at(get(map, "actuators"), i);
            session.minimum[i] = at(get(map, "minimum"), i);
            session.maximum[i] = at(get(map, "maximum"), i);
        }
    } else if (is(get(map, "type"), "end") && !is(get(map, "outcome"), "interrupted")) {
        say("bye", "session", session.id);
        return !is(get(map, "outcome"), "completed");
    }
    return FLYING;
}

int main(int argc, char **argv) {
    void *context = zmq_ctx_new();
    int status = FLYING, wait_ms = QUIET_MS, quiet_ms = 0;
    dealer = zmq_socket(context, ZMQ_DEALER);
    zmq_setsockopt(dealer, ZMQ_LINGER, &wait_ms, sizeof wait_ms);
    int ipv6 = argc == 2 && strchr(argv[1], '[');
    zmq_setsockopt(dealer, ZMQ_IPV6, &ipv6, sizeof ipv6);
    if (argc != 2 || sodium_init() < 0 || zmq_connect(dealer, endpoint = argv[1])) {
        fputs("usage: standalone tcp://HOST:PORT | ipc://PATH\n", stderr);
        return 2;
    }
    msgpack_packer_init(&out, &buffer, msgpack_sbuffer_write);
    msgpack_unpacked message;
    msgpack_unpacked_init(&message);
    while (status == FLYING && quiet_ms < PATIENCE_MS) {
        char data[16384];
        zmq_pollitem_t ready[2] = {{dealer, 0, ZMQ_POLLIN, 0}, {NULL, datagrams.fd, ZMQ_POLLIN, 0}};
        int size = 0;
        if (zmq_poll(ready, 2, QUIET_MS) > 0) /* zmq_recv truncates, and returns the full size */
            size = ready[0].revents ? zmq_recv(dealer, data, sizeof data, 0) : datagrams_take(data, sizeof data);
        if (!ready[0].revents && !ready[1].revents) {
            quiet_ms += QUIET_MS;
            say("hello", "protocol", 1);
            datagrams_knock();
        } else if (size > 0 && size <= (int)sizeof data &&
                   msgpack_unpack_next(&message, data, (size_t)size, NULL) == MSGPACK_UNPACK_SUCCESS) {
            if (answer(message.data)) quiet_ms = 0;
            else status = handle(message.data);
        }
    }
    if (status == FLYING) fputs("no plant has served this controller for a minute\n", stderr);
    msgpack_unpacked_destroy(&message);
    msgpack_sbuffer_destroy(&buffer);
    zmq_close(dealer);
    zmq_ctx_term(context);
    return status != 0;
}
