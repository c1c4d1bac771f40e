"""A workstation and a board: two network namespaces on a veth cable, with a real sshd on the board."""

import os
import shlex
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.conftest import ROOT, command_line

WORKSTATION, BOARD, UID = "192.0.2.1", "192.0.2.2", 54321
LINK_LOCAL_WORKSTATION, LINK_LOCAL_BOARD = "fe80::1", "fe80::2"


def sh(line, **options):
    return subprocess.run(shlex.split(line), check=True, capture_output=True, text=True, **options).stdout


class Lab:
    address = f"pilot@{BOARD}"
    privileged_address = f"captain@{BOARD}"  # has the same home, and may use real-time priority

    def __init__(self, stack):
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.folder.chmod(0o755)
        self.home = self.folder / "home"
        self.installed = self.home / ".local/share/fahv-hil"
        self.desk, self.board = (f"hil-{name}-{os.getpid()}" for name in ("desk", "board"))
        self._lay_cable(stack)
        self._start_sshd(stack)

    def _lay_cable(self, stack):
        for space in (self.desk, self.board):
            sh(f"ip netns add {space}")
            stack.callback(sh, f"ip netns delete {space}")
        sh(f"ip link add cable netns {self.desk} type veth peer name eth0 netns {self.board}")
        ends = (
            (self.desk, "cable", WORKSTATION, LINK_LOCAL_WORKSTATION),
            (self.board, "eth0", BOARD, LINK_LOCAL_BOARD),
        )
        for space, name, address, link_local in ends:
            sh(f"ip -n {space} link set {name} addrgenmode none up")
            sh(f"ip -n {space} link set lo up")
            sh(f"ip -n {space} address add {address}/30 dev {name}")
            sh(f"ip -n {space} address add {link_local}/64 dev {name} nodad")

    def _start_sshd(self, stack):
        folder = self.folder
        self.home.mkdir()
        os.chown(self.home, UID, UID)
        for key in ("host", "user"):
            sh(f"ssh-keygen -q -t ed25519 -N '' -f {folder / key}")
        (folder / "known").write_text(f"board {(folder / 'host.pub').read_text()}")
        # The accounts exist only in sshd's mount namespace.
        accounts = (
            f"{name}:*:{uid}:{uid}::{self.home}:/bin/sh\n" for name, uid in (("pilot", UID), ("captain", 0))
        )
        (folder / "passwd").write_text(Path("/etc/passwd").read_text() + "".join(accounts))
        options = f"-f /dev/null -h {folder}/host -o StrictModes=no -o PidFile=none"
        script = (
            f"mount --bind {folder}/passwd /etc/passwd && mount -t tmpfs none /run && mkdir /run/sshd && "
            f"exec /usr/sbin/sshd -D -e {options} -o AuthorizedKeysFile={folder}/user.pub"
        )
        log = stack.enter_context((folder / "sshd.log").open("w"))
        sshd = stack.enter_context(
            subprocess.Popen(["ip", "netns", "exec", self.board, "sh", "-c", script], stderr=log)
        )
        stack.callback(sshd.terminate)
        self.ssh = (
            f"ssh -F /dev/null -i {folder}/user -o HostKeyAlias=board -o UserKnownHostsFile={folder}/known"
        )
        self.wait_for(lambda: "listening" in (folder / "sshd.log").read_text())

    def start(self, *words, **options):
        """A program on the workstation."""
        line = ["ip", "netns", "exec", self.desk, *map(str, words)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(line, env=os.environ | {"HIL_SSH": self.ssh}, **pipes | options)

    def hil(self, *arguments, status=0):
        with self.start(*command_line("hil", *arguments)) as process:
            printed = process.communicate(timeout=300)
        assert process.returncode == status, printed
        return printed[1 if status == 2 else 0]

    def on_board(self, script):
        return self.start(*shlex.split(self.ssh), self.address, script)

    def board_processes(self):
        pids = ",".join(sh(f"ip netns pids {self.board}").split())
        return [
            command for command in sh(f"ps -ww -o args= -p {pids}").splitlines() if "--connect" in command
        ]

    @contextmanager
    def losing(self, per_thousand):
        """Packets are lost on arrival, at both ends, so neither sender is told."""
        rule = f"iifname != lo numgen random mod 1000 <= {per_thousand - 1} counter drop"
        for space in (self.desk, self.board):
            rules = f"table inet lossy {{ chain input {{ type filter hook input priority 0; {rule}; }}; }}"
            sh(f"ip netns exec {space} nft -f -", input=rules)
        try:
            yield lambda: sh(f"ip netns exec {self.board} nft list table inet lossy")
        finally:
            for space in (self.desk, self.board):
                sh(f"ip netns exec {space} nft delete table inet lossy")

    @contextmanager
    def unplugged(self):
        sh(f"ip -n {self.board} link set eth0 down")
        try:
            yield
        finally:
            sh(f"ip -n {self.board} link set eth0 up")
            sh(f"ip -n {self.board} address replace {LINK_LOCAL_BOARD}/64 dev eth0 nodad")

    @staticmethod
    def wait_for(condition):
        give_up = time.monotonic() + 30
        while not (result := condition()):
            assert time.monotonic() < give_up
            time.sleep(0.02)
        return result


@pytest.fixture(scope="session")
def _lab():
    with ExitStack() as stack:
        yield Lab(stack)


@pytest.fixture
def lab(_lab):
    """With nothing deployed."""
    shutil.rmtree(_lab.installed, ignore_errors=True)
    return _lab


@pytest.fixture(scope="session")
def bundles(tmp_path_factory):
    """Builds each bundle once: bundles("aarch64")."""
    folder = tmp_path_factory.mktemp("bundles")
    python = sh("/usr/bin/python3 -c \"import sys; print('%d.%d' % sys.version_info[:2])\"").strip()

    def build(arch):
        path = folder / f"{arch}.tar.gz"
        if not path.exists():
            options = ["--arch", arch, "--python", python, "--out", path, "--keys", folder / "keys"]
            # Both ends share this machine's cores, and cannot see each other's claim on one.
            options += ["--set", "realtime.controller_cpu=0", "--set", "controller.k_velocity=3.125"]
            subprocess.run(command_line("hil", "bundle", *options), check=True, cwd=ROOT)
        return path

    build.keys = folder / "keys"
    return build


@pytest.fixture
def deployed(lab, bundles):
    lab.hil("deploy", lab.address, bundles(os.uname().machine))
    return lab
