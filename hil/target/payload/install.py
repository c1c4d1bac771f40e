"""Installs the unpacked bundle around it for this user, or goes back to the release before.

    python3 install.py [install | rollback | describe | recover]

It runs on the target, with the standard library alone. `current` is a symbolic link, which is
switched in one step, and only to a release that has passed its checks here. Until the service has
stayed up on it, the file `undo` holds the links as they were, in case the power fails.
"""

import fcntl
import hashlib
import json
import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = Path.home().resolve() / ".local/share/fahv-hil"
RELEASES = ROOT / "releases"
UNDO = ROOT / "undo"
LINKS = ("current", "previous")
PORT = 5555
RESTART_WAIT_S, STEADY_S = 10.0, 2.0


class RefusedError(Exception):
    pass


def verify(folder: Path) -> None:
    for line in (folder / "SHA256SUMS").read_text(encoding="utf-8").splitlines():
        expected, name = line.split("  ", 1)
        if hashlib.sha256((folder / name).read_bytes()).hexdigest() != expected:
            raise RefusedError(f"{name} does not match its checksum")


def self_test(release: Path) -> None:
    environment = {name: value for name, value in os.environ.items() if name != "INVOCATION_ID"}
    done = subprocess.run(
        [release / "serve", "--check"], capture_output=True, text=True, env=environment, timeout=120
    )
    if done.returncode:
        raise RefusedError(f"the controller does not run here: {done.stderr.strip()[-1000:]}")


def linked(name: str) -> "Path | None":
    return (ROOT / name).resolve() if (ROOT / name).exists() else None


def point(name: str, release: "Path | None") -> None:
    draft = ROOT / f".{name}"
    draft.unlink(missing_ok=True)
    if release:
        draft.symlink_to(release.relative_to(ROOT))
        draft.replace(ROOT / name)
    else:
        (ROOT / name).unlink(missing_ok=True)


def service_pid(release: Path = RELEASES) -> "int | None":
    """Return the systemd service's PID if it is running `release` (by default, any release), else None."""
    try:
        pid = int((ROOT / "service.pid").read_text())
        words = Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
    except (OSError, ValueError):
        return None
    is_ours = any(word.startswith(bytes(release) + b"/") and word.endswith(b"/lib") for word in words)
    return pid if is_ours and b"--stay" in words else None


def stays_up(release: Path) -> bool:
    give_up = time.monotonic() + RESTART_WAIT_S
    while time.monotonic() < give_up:
        if pid := service_pid(release):
            time.sleep(STEADY_S)
            return service_pid(release) == pid
        time.sleep(0.05)
    return False


def switch(release: Path) -> None:
    """Make `release` current. If the service was running and now does not, undo it."""
    working = linked("current")
    draft = ROOT / ".undo"
    draft.write_text(json.dumps({name: (linked(name) or Path()).name for name in LINKS}))
    os.sync()  # a power cut must not leave a link pointing at unwritten files
    draft.replace(UNDO)
    os.sync()
    point("current", release)
    point("previous", working)
    if working and (pid := service_pid()):
        os.kill(pid, signal.SIGTERM)
        if not stays_up(release):
            recover()
            raise RefusedError(f"the service did not stay up, so {working.name} is back")
        print("the service has restarted")
    forget_undo()
    print(f"{release.name} is current")


def recover() -> None:
    """Undo a switch that did not finish."""
    if UNDO.exists():
        for name, release in json.loads(UNDO.read_text()).items():
            point(name, RELEASES / release if release else None)
        forget_undo()
        if (current := linked("current")) and (pid := service_pid()) and not service_pid(current):
            os.kill(pid, signal.SIGTERM)
            stays_up(current)  # so that what follows finds it running


def forget_undo() -> None:
    os.sync()
    UNDO.unlink()
    os.sync()  # so that what has been reported survives a power cut


def install() -> None:
    verify(HERE)
    bundle = json.loads((HERE / "bundle.json").read_text())
    if bundle["arch"] != platform.machine() and "FCS_PYTHON" not in os.environ:
        raise RefusedError(f"the bundle is for {bundle['arch']}, and this machine is {platform.machine()}")
    workstation = os.environ.get("SSH_CONNECTION", "127.0.0.1").split()[0]
    host = f"[{workstation}]" if ":" in workstation else workstation
    digest = hashlib.sha256((HERE / "SHA256SUMS").read_bytes()).hexdigest()
    release = Path(tempfile.mkdtemp(prefix=f"{bundle['release']}-{digest[:8]}-", dir=RELEASES))
    try:
        for name in [
            "SHA256SUMS",
            *(line[66:] for line in (HERE / "SHA256SUMS").read_text("utf-8").splitlines()),
        ]:
            (release / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(HERE / name, release / name)
        (release / "endpoint").write_text(bundle["connect"] or f"tcp://{host}:{PORT}")
        self_test(release)  # which also caches the bytecode that a quick start needs
        switch(release)
    finally:
        sweep()
    print(f"as a service it connects to {(release / 'endpoint').read_text()}")


def rollback() -> None:
    previous = linked("previous")
    if not previous:
        raise RefusedError("there is no earlier release to go back to")
    verify(previous)
    self_test(previous)
    switch(previous)
    sweep()


def sweep() -> None:
    """Delete all but the current and previous releases, including parts left by a power cut."""
    for old in set(RELEASES.iterdir()) - set(map(linked, LINKS)):
        shutil.rmtree(old)


def describe() -> None:
    release = linked("current") or HERE
    config = (release / "fcs.toml").read_text(encoding="utf-8")
    print(
        json.dumps({"release": release.name, "config": config, "ssh": os.environ.get("SSH_CONNECTION", "")})
    )


def main() -> int:
    actions = {"install": install, "rollback": rollback, "describe": describe, "recover": recover}
    action = actions.get(sys.argv[1] if sys.argv[1:] else "install")
    if not action:
        print(__doc__, file=sys.stderr)
        return 2
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a dropped connection must not stop a switch halfway
    RELEASES.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (ROOT / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | (fcntl.LOCK_NB if action is recover else 0))
        except BlockingIOError:
            return 1  # an installer is still watching this switch
        try:
            recover()
            action()
        except (RefusedError, OSError, ValueError, subprocess.TimeoutExpired) as error:
            print(f"{error}; the installed release is unchanged", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
