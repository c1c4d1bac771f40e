"""Boots the emulated board that build_image.sh made, until Ctrl-C.

    python tools/board/emulator.py IMAGE_FOLDER STATE_FOLDER [--port 2222]

What the board stores is kept in STATE_FOLDER. Delete that folder for a board as it comes.
"""

import argparse
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

ADDRESS = "pi@board"
BOOT_S = 600


class Board:
    def __init__(self, image: Path, state: Path, port: int) -> None:
        self._image, self._port = image.resolve(), port
        self._disk, self._log, config = (state.resolve() / name for name in ("disk.img", "serial.log", "ssh"))
        self._qemu: subprocess.Popen[bytes] | None = None
        state.mkdir(parents=True, exist_ok=True)
        if not self._disk.exists():
            subprocess.run(["cp", "--sparse=always", self._image / "disk.img", self._disk], check=True)
        config.write_text(
            f"Host board\nHostName 127.0.0.1\nPort {port}\nHostKeyAlias board\nIdentitiesOnly yes\n"
            f'IdentityFile "{self._image}/key"\nUserKnownHostsFile "{self._image}/known_hosts"\n'
        )
        self.ssh = ["ssh", "-F", str(config)]

    def power_on(self) -> None:
        """Returns once it can be logged into."""
        machine = (
            "-machine virt -cpu cortex-a72 -smp 2 -m 1G -display none -monitor none -device virtio-rng-pci"
        )
        system = ["-kernel", self._image / "kernel", "-initrd", self._image / "initrd"]
        system += ["-append", "root=/dev/vda rw console=ttyAMA0", "-serial", f"file:{self._log}"]
        disk = ["-drive", f"if=virtio,format=raw,file={str(self._disk).replace(',', ',,')}"]
        cable = ["-netdev", f"user,id=cable,ipv6=off,hostfwd=tcp:127.0.0.1:{self._port}-10.0.2.15:22"]
        cable += ["-device", "virtio-net-pci,netdev=cable,romfile="]
        command = ["qemu-system-aarch64", *machine.split(), *system, *disk, *cable]
        self._qemu = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
        self.wait_for_login()

    def wait_for_login(self) -> None:
        give_up = time.monotonic() + BOOT_S
        while self.run("systemctl is-system-running --wait || true").returncode:
            if not self.is_on() or time.monotonic() > give_up:
                raise SystemExit(f"the board did not boot; see {self._log}")
            time.sleep(1)

    def is_on(self) -> bool:
        return bool(self._qemu and self._qemu.poll() is None)

    def run(self, script: str) -> subprocess.CompletedProcess[str]:
        options = ["-o", "BatchMode=yes", "-o", "ConnectTimeout=10", "-o", "ServerAliveInterval=10"]
        return subprocess.run(
            [*self.ssh, *options, ADDRESS, script], input="", capture_output=True, text=True
        )

    def shut_down(self) -> None:
        if self._qemu and self.is_on() and self.run("sudo systemctl --no-block poweroff").returncode == 0:
            with suppress(subprocess.TimeoutExpired):
                self._qemu.wait(60)
        self.cut_power()

    def cut_power(self) -> None:
        """Whatever the board has not yet written to its disk is lost."""
        if self._qemu:
            self._qemu.kill()
            self._qemu.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("image", type=Path)
    parser.add_argument("state", type=Path)
    parser.add_argument("--port", type=int, default=2222, help="the port of the board's sshd, on loopback")
    options = parser.parse_args()
    board = Board(options.image, options.state, options.port)
    print("booting the board, which takes about a minute", file=sys.stderr)
    try:
        board.power_on()
        print(f"The board is up. In another terminal, {ADDRESS} reaches it after:\n")
        print(f"    export HIL_SSH={shlex.quote(shlex.join(board.ssh))}\n\nCtrl-C shuts it down.", flush=True)
        while board.is_on():
            time.sleep(0.5)
    except KeyboardInterrupt:
        print("shutting the board down", file=sys.stderr)
    finally:
        board.shut_down()


if __name__ == "__main__":
    main()
