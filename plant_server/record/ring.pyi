from enum import IntEnum

class Flag(IntEnum):
    ANSWERED = 1
    LATE = 2
    CONSUMED = 4
    MISSED = 8
    SLIPPED = 16
    SESSION = 32

class Ring:
    def take(self, row_bytes: int, *thinnings: int) -> list[bytes]: ...
