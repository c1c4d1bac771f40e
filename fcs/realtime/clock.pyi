class Clock:
    yield_gap_ns: int
    lead_ns: int
    poll_ns: int
    rest_ns: int
    def stay_awake(self, lead_ns: int, poll_ns: int, rest_ns: int, shares_core: bool) -> None: ...

class FakeClock(Clock):
    now_ns: int

def read_ns(clock: Clock) -> int: ...
def oversleep_ns(clock: Clock, duration_ns: int) -> int: ...
