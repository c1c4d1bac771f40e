"""What another thread asks of a flight: to hold at a tick, and to take amended stimuli.

The tick thread never waits for that thread. It reads these fields, and writes only `obeyed` and `offer`.
"""

cimport cython
from libc.stdint cimport INT64_MAX, int64_t

from plant_server.record.ring cimport __ATOMIC_ACQUIRE, __ATOMIC_RELEASE, __atomic_load_n, __atomic_store_n
from plant_server.world.channel cimport Channel
from plant_server.world.schedule cimport Schedule

NEVER = INT64_MAX


@cython.final
cdef class Steering:
    def __init__(self):
        self.hold(NEVER)

    def hold(self, int64_t tick):
        """Hold the flight just before `tick`."""
        __atomic_store_n(&self.hold_at, tick, __ATOMIC_RELEASE)
        __atomic_store_n(&self.orders, self.orders + 1, __ATOMIC_RELEASE)

    @property
    def held(self):
        """Whether the flight has come to rest since the last `hold`."""
        return __atomic_load_n(&self.obeyed, __ATOMIC_ACQUIRE) == self.orders

    def propose(self, int64_t tick, stimuli, earlier):
        """Offer `stimuli`, which differ from `earlier` only from `tick` on. No other offer may be pending."""
        self.vehicle = Schedule(stimuli.vehicle, earlier.vehicle)
        self.sensors = Schedule(stimuli.sensors, earlier.sensors)
        self.downlink = Channel(stimuli.downlink, earlier.downlink)
        self.uplink = Channel(stimuli.uplink, earlier.uplink)
        self.offer_tick = tick
        __atomic_store_n(&self.offer, Offer.PENDING, __ATOMIC_RELEASE)

    @property
    def outcome(self):
        return Offer(__atomic_load_n(&self.offer, __ATOMIC_ACQUIRE))
