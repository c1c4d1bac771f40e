"""Which starter `--target` and `--external` ask for."""

from fcs.errors import InputError
from hil.flying.starters import ByHand, Local, Starter


def choose_starter(target: str | None, *, external: bool = False) -> Starter:
    if target and external:
        raise InputError("give only one of --target and --external")
    if target:
        from hil.target.remote import OnTarget  # most flights need none of its imports

        return OnTarget(target)
    return ByHand() if external else Local()
