from enum import IntEnum

class Flag(IntEnum):
    ANSWERED = 1
    LATE = 2
    CONSUMED = 4
    MISSED = 8
    SLIPPED = 16
    SESSION = 32
    REJECTED = 64
    WAITING = 128

def row_fields() -> dict[str, tuple[str, int, int]]: ...

class Ring:
    def next_batch(self) -> memoryview: ...
