"""Shows what each tick thread allocates and asks of the kernel. Needs a C compiler and strace.

A short and a long real-time flight start and end alike, so what differs between them is the ticks'.
Exits with status 1 if a tick allocates outside libzmq, or makes a system call that is not listed.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import product
from pathlib import Path

SHORT_S, LONG_S, RATE_HZ = 0.5, 5.5, 200
EXTRA_TICKS = (LONG_S - SHORT_S) * RATE_HZ
SET_UP_VARIES_BY = 0.1  # a tick: how long each side waited for the other differs between flights
EXPECTED = {
    "allocations in libzmq": "a buffer for each message sent",
    "poll": "libzmq, checking its mailbox",
    "read": "libzmq, emptying its mailbox",
    "write": "libzmq, waking its I/O thread",
    "getpid": "libzmq, guarding against fork",
    "ppoll": "the clock: a timed sleep that a message can end",
    "clock_gettime": "the clock, where the vDSO cannot serve it",
    "sched_yield": "polling",
    "recvfrom": "datagrams",
    "sendto": "datagrams",
    "recvmsg": "datagrams",
    "sendmsg": "datagrams",
}
LINKS = {
    "zeromq": ["--bind=ipc://{folder}/link"],
    "unix": ["--bind=ipc://{folder}/link", "--set=link.frames=datagram"],
    "udp": ["--bind=tcp://127.0.0.1:*", "--set=link.frames=datagram"],
}


def fly(link: str, duration_s: float, folder: Path, wrappers: dict[str, list[str]], *options: str) -> None:
    bind = [word.format(folder=folder) for word in LINKS[link]]
    flight = ["--duration", str(duration_s), "--rate", str(RATE_HZ), "--out", tempfile.mkdtemp(dir=folder)]
    patient = ["--set", "link.hold_s=5", "--set", "limits.miss_and_slip_fraction=inf"]
    plant = [*wrappers["plant"], sys.executable, "-m", "plant_server", *bind, *flight, *patient]
    controller = [*wrappers["controller"], sys.executable, "-m", "fcs", *options, "--connect"]
    with subprocess.Popen(plant, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as server:
        assert server.stderr
        subprocess.run(
            [*controller, server.stderr.readline().split()[-1].decode()], check=True, capture_output=True
        )


def allocations(link: str, duration_s: float, folder: Path, *options: str) -> dict[str, Counter[str]]:
    shim = folder / "count.so"
    source = Path(__file__).with_name("count_allocations.c")
    subprocess.run(
        [os.environ.get("CC", "cc"), "-O2", "-shared", "-fPIC", source, "-o", shim, "-ldl"], check=True
    )
    logs = {side: folder / f"{side}.count" for side in ("plant", "controller")}
    preload = ["env", f"LD_PRELOAD={shim}", "PYTHONMALLOC=malloc"]
    fly(
        link,
        duration_s,
        folder,
        {side: [*preload, f"ALLOCATIONS={log}"] for side, log in logs.items()},
        *options,
    )
    kinds = ("allocations in libzmq", "other allocations")
    return {
        side: Counter(dict(zip(kinds, map(int, log.read_text().split()), strict=True)))
        for side, log in logs.items()
    }


def system_calls(link: str, duration_s: float, folder: Path) -> dict[str, Counter[str]]:
    logs = {side: folder / f"{side}.trace" for side in ("plant", "controller")}
    fly(link, duration_s, folder, {side: ["strace", "-f", "-o", str(log)] for side, log in logs.items()})
    calls = {}
    for side, log in logs.items():
        text = log.read_text()
        (thread,) = set(re.findall(r'^(\d+) +prctl\(PR_SET_NAME, "tick"', text, re.MULTILINE))
        calls[side] = Counter(re.findall(rf"^{thread} +(\w+)\(", text, re.MULTILINE))
    return calls


def per_tick(short: Counter[str], long: Counter[str]) -> dict[str, float]:
    rates = {name: (long[name] - short[name]) / EXTRA_TICKS for name in long}
    return {name: rate for name, rate in rates.items() if rate > SET_UP_VARIES_BY}


def main() -> int:
    unexpected = False
    with tempfile.TemporaryDirectory() as scratch:
        for link, count in product(LINKS, (allocations, system_calls)):
            print(f"{link} frames: {count.__name__}")
            short, long = count(link, SHORT_S, Path(scratch)), count(link, LONG_S, Path(scratch))
            for side in long:
                for name, rate in per_tick(short[side], long[side]).items():
                    print(f"{side:<11}{name:<22}{rate:7.1f} a tick  {EXPECTED.get(name, 'UNEXPECTED')}")
                    unexpected |= name not in EXPECTED
                if count is allocations:
                    counts = [flight[side]["other allocations"] for flight in (short, long)]
                    print(
                        f"{side:<11}other allocations: {counts[0]} in {SHORT_S} s, {counts[1]} in {LONG_S} s"
                    )
    return unexpected


if __name__ == "__main__":
    sys.exit(main())
