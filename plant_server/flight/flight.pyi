from plant_server.flight.steering import Steering
from plant_server.record.ring import Ring
from plant_server.scenario.plan import Plan

class Flight:
    ring: Ring
    steering: Steering
    tick: int
    prepared: int
    fork: int
    missed_before_fork: int
    is_flying: bool
    restart_due: bool
    ticks: int
    missed: int
    last_answered: int
    rejected: int
    first_rejected: int
    waiting: int
    missing: int  # the states that the law lacked at its last answer
    long_wait_at: int  # the first tick at which it had waited for LONG_WAIT_S
    long_missing: int
    signals: tuple[str, ...] | None
    stopped: bool
    attended: bool
    peak_error: list[float]
    error: list[float]
    actuators: tuple[float, float]
    elevator_rate_rms: float
    outside: tuple[str, float] | None
    injected: dict[str, dict[str, int]]
    def __init__(self, plan: Plan) -> None: ...
    def open_session(self, session: int, signals: tuple[str, ...]) -> None: ...
    def name_signals(self, signals: tuple[str, ...]) -> None: ...
    def close_session(self) -> None: ...
    def stop(self) -> None: ...
    def holds(self) -> bool: ...
