"""Runs shell scripts on a target through the system's ssh."""

import os
import re
import shlex
import shutil
import socket
import subprocess
from contextlib import suppress
from dataclasses import dataclass

from fcs.errors import InputError

CURRENT = '"$HOME"/.local/share/fahv-hil/current'
SSH_FAILED = 255
TIMEOUT_S = 600


@dataclass(frozen=True)
class Target:
    address: str  # USER@HOST, or a Host of ~/.ssh/config

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.@:/%\[\]-]*", self.address, re.ASCII):
            raise InputError(f"target {self.address!r}: expected USER@HOST")

    def command(self, script: str) -> list[str]:
        """Return the ssh command that runs `script` in sh, whatever the login shell is."""
        return [*self._ssh(), "--", self.address, f"sh -c {shlex.quote(script)}"]

    def own_address(self) -> str | None:
        """Return this machine's address on the route to the target, or None if ssh uses a proxy."""
        listed = subprocess.run(
            [*self._ssh(), "-G", "--", self.address], capture_output=True, text=True
        ).stdout
        settings = dict(line.partition(" ")[::2] for line in listed.splitlines())
        if settings.keys() & {"proxyjump", "proxycommand"}:
            return None
        with suppress(OSError, KeyError):
            family, kind, *_, place = socket.getaddrinfo(settings["hostname"], 22, type=socket.SOCK_DGRAM)[0]
            with socket.socket(family, kind) as probe:
                probe.connect(place)  # it picks a route, and sends nothing
                return socket.getnameinfo(probe.getsockname(), socket.NI_NUMERICHOST)[0]
        return None

    def _ssh(self) -> list[str]:
        """Return the ssh command with our options. HIL_SSH may replace `ssh`, as in `ssh -p 2222`."""
        try:
            ssh = shlex.split(os.environ.get("HIL_SSH", "")) or ["ssh"]
        except ValueError as error:
            raise InputError(f"HIL_SSH: {error}") from None
        if not shutil.which(ssh[0]):
            raise InputError(f"{ssh[0]} is missing; install the package openssh-client")
        options = ["-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10", "-o", "ServerAliveInterval=15"]
        return [*ssh, *options]

    def run(self, script: str, data: bytes = b"") -> str:
        """Run the script on the target, and return its output."""
        try:
            done = subprocess.run(self.command(script), input=data, capture_output=True, timeout=TIMEOUT_S)
        except subprocess.TimeoutExpired:
            raise InputError(f"{self.address}: no answer within {TIMEOUT_S} s") from None
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip()
            hint = (
                " (logging in must need no password; see ssh-copy-id)"
                if done.returncode == SSH_FAILED and "denied" in cause
                else ""
            )
            raise InputError(f"{self.address}: {cause}{hint}")
        return done.stdout.decode(errors="replace")

    def ask(self, script: str) -> str:
        """Run the script and return only its last line, since login scripts may print before it."""
        return "".join(self.run(script).splitlines()[-1:])


def when_deployed(script: str) -> str:
    return f'test -e {CURRENT} || {{ echo "nothing is deployed; run hil deploy" >&2; exit 2; }}; {script}'


def unpacking(size: int, script: str) -> str:
    """Wrap `script` so that `size` bytes of standard input are first unpacked into a private folder, "$d"."""
    scratch = "umask 077; d=$(mktemp -d) || exit; trap 'rm -rf \"$d\"' EXIT; trap exit HUP TERM PIPE"
    return f'{scratch}; head -c {size} | tar -xzmf - -C "$d" && {script}'
