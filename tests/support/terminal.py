"""The `hil` command, run in this process to spare its start-up."""

import sys
from subprocess import CompletedProcess

import pytest

from hil.cli import main


def hil_command(capsys, *arguments):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ending:
        patch.setattr(sys, "argv", ["hil", *map(str, arguments)])
        patch.setattr(sys, "excepthook", sys.excepthook)
        patch.setenv("OPENBLAS_NUM_THREADS", "1")
        main()
    return CompletedProcess(arguments, ending.value.code, *capsys.readouterr())
