class Clock:
    lead_ns: int
    poll_ns: int
    def stay_awake(self, lead_ns: int, poll_ns: int) -> None: ...

class FakeClock(Clock):
    now_ns: int

def read_ns(clock: Clock) -> int: ...
