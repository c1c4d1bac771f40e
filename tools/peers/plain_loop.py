"""The bench that an engineer writes in an afternoon: pyzmq REQ/REP, msgpack, NumPy and time.sleep.

With --scheduled it gets the product's pinning, priority and polling. Prints its figures as JSON.
"""

import argparse
import json
import multiprocessing
import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

import msgpack
import numpy as np
import numpy_model as model
import zmq

from fcs.link.sockets import threads
from fcs.realtime.clock import Clock
from fcs.realtime.scheduling import Realtime, Role, Scheduler
from plant_server.flight.histogram import Histogram


@contextmanager
def open_socket(
    kind: int, role: Role, options: argparse.Namespace
) -> Iterator[tuple[zmq.Socket[bytes], Clock]]:
    before, clock = threads(), Clock()
    with zmq.Context() as context, context.socket(kind) as socket:
        if not options.scheduled:
            yield socket, clock
            return
        with closing(Scheduler(Realtime(), role, threads() - before)) as scheduler:
            scheduler.apply(clock, None if options.lockstep else 1 / options.rate)
            yield socket, clock


def receive(socket: zmq.Socket[bytes], poll_ns: int) -> bytes:
    until = time.monotonic_ns() + poll_ns
    while time.monotonic_ns() < until and not socket.get(zmq.EVENTS) & zmq.POLLIN:
        os.sched_yield()
    return socket.recv()


def controller(options: argparse.Namespace) -> None:
    with open_socket(zmq.REP, "controller", options) as (socket, clock):
        socket.connect(options.endpoint)
        state = model.LAW_START.copy()
        while frame := msgpack.unpackb(receive(socket, clock.lead_ns + clock.poll_ns)):
            command, rates = model.law(state, np.array(frame[1]), frame[2])
            socket.send(msgpack.packb([frame[0], *command]))
            state += rates / options.rate
            if clock.rest_ns:  # a real-time thread must rest, as ours does
                os.sched_yield()
                time.sleep(clock.rest_ns / 1e9)


def plant(options: argparse.Namespace) -> dict[str, object]:
    ticks, period = round(options.duration * options.rate), round(1e9 / options.rate)
    log = np.empty((ticks, 19))
    round_trips, from_send, lateness, misses, slips = [], [], [], 0, 0
    with open_socket(zmq.REQ, "plant", options) as (socket, clock):
        socket.bind(options.endpoint)
        z, command, release, started = model.START, tuple(model.U0), 0, 0.0
        for tick in range(ticks):
            frame = msgpack.packb([tick, z[:11].tolist(), model.references(z)])
            if tick and not options.lockstep:
                left = release - time.monotonic_ns()
                time.sleep(max(0, left - clock.lead_ns, min(clock.rest_ns, left - 40_000)) / 1e9)
                while time.monotonic_ns() < release:
                    pass
            sent = time.monotonic_ns()
            socket.send(frame)
            answer = msgpack.unpackb(receive(socket, clock.poll_ns))[1:]
            answered = time.monotonic_ns()
            if tick and not options.lockstep:
                round_trips.append(answered - release)
                from_send.append(answered - sent)
                lateness.append(sent - release)
                slipped = 4 * (sent - release) > period
                slips += slipped
                release = (sent if slipped else release) + period
                misses += answered > release
            elif not tick:  # it waited for the controller to start
                release, started = answered + period, time.perf_counter()
            log[tick] = z
            z, command = model.plant_step(z, command, 1 / options.rate), answer
        wall_s = time.perf_counter() - started
        socket.send(msgpack.packb(None))
    return {
        "ticks": ticks,
        "wall_s": wall_s,
        "missed_deadlines": misses,
        "slips": slips,
        "round_trip_us": Histogram(round_trips).summary(),
        "from_send_us": Histogram(from_send).summary(),
        "release_lateness_us": Histogram(lateness).summary(),
        "velocity_peak_ft_s": np.abs(log[:, 0] - log[:, 15]).max(),
        "altitude_peak_ft": np.abs(log[:, 2] - log[:, 17]).max(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("endpoint")
    parser.add_argument("rate", type=float)
    parser.add_argument("duration", type=float)
    parser.add_argument("--scheduled", action="store_true")
    parser.add_argument("--lockstep", action="store_true")
    options = parser.parse_args()
    other = multiprocessing.Process(target=controller, args=(options,), daemon=True)
    other.start()
    print(json.dumps(plant(options)))
    other.join(5)


if __name__ == "__main__":
    main()
