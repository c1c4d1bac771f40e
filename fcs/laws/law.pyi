from fcs.link.handshake import Welcome

class Law:
    error: BaseException | None
    def __init__(self, session: Welcome) -> None: ...
