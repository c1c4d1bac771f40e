from fcs.link.handshake import Welcome

class Law:
    error: BaseException | None
    needed: int
    def __init__(self, session: Welcome) -> None: ...
    def close(self) -> None: ...
