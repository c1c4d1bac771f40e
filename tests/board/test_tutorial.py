"""The whole of docs/tutorial.md, with its last step on the emulated board."""

import shlex
import socket
import subprocess

import pytest

from tests.conftest import ROOT, command_line
from tests.support import tutorial
from tools.board.emulator import Board

pytestmark = pytest.mark.slow


def test_the_tutorials_law_flies_on_the_board(tmp_path, monkeypatch):
    def command(*words):
        return subprocess.run(command_line(*words), capture_output=True, text=True, timeout=900)

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    tutorial.follow(tutorial.ON_THE_DESK, command)
    board = Board(ROOT / "build/board", tmp_path / "board", port)
    try:
        board.power_on()
        monkeypatch.setenv("HIL_SSH", shlex.join(board.ssh))
        assert tutorial.follow(tutorial.ON_THE_BOARD, command) == 3
    finally:
        board.cut_power()
        (tmp_path / "board/disk.img").unlink()
