"""Who starts the controller of a two-process flight, and where."""

import shlex
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from fcs.link import keys
from hil.flying import children
from hil.flying.children import Child
from hil.flying.prepare import Setup

# Time to start a controller by hand, and to sit at its breakpoints.
HUMAN_PATIENCE = {"connect_timeout_s": 600, "reconnect_timeout_s": 60, "answer_timeout_s": 3600}


class Starter:
    """This base starts `fcs` on this machine. `private` is a folder that lasts for the flight."""

    def amend(self, document: dict[str, Any]) -> None:
        """Fill in what the scenario leaves out."""

    def listen_on(self, setup: Setup, private: Path) -> tuple[str, Path | None]:
        """The plant's endpoint and key folder."""
        link = setup.plan.scenario.link
        if link.keys and self is LOCAL:
            keys.own_pair(Path(link.keys), keys.CONTROLLER)  # refused before anything starts
        return link.endpoint or f"ipc://{private}/link", Path(link.keys) if link.keys else None

    def start(self, setup: Setup, endpoint: str, private: Path) -> AbstractContextManager[Child | None]:
        arguments = _fcs_arguments(setup, endpoint, private)
        return children.supervised(children.python_module("fcs", *arguments, "--timeout", "inf"))

    def finish(self, folder: Path) -> None:
        """Add to the run folder."""


class ByHand(Starter):
    def amend(self, document: dict[str, Any]) -> None:
        if isinstance(link := document.get("link", {}), dict):
            document["link"] = HUMAN_PATIENCE | link

    def start(self, setup: Setup, endpoint: str, private: Path) -> AbstractContextManager[Child | None]:
        return nullcontext()


LOCAL = Starter()


def command_to_type(setup: Setup, endpoint: str, private: Path, key_folder: Path | None) -> str:
    return shlex.join(["fcs", *_fcs_arguments(setup, endpoint, private, key_folder)])


def _fcs_arguments(setup: Setup, endpoint: str, private: Path, key_folder: Path | None = None) -> list[str]:
    config = private / "fcs.toml"
    config.write_text(setup.config_text(), encoding="utf-8")
    folder = key_folder or setup.plan.scenario.link.keys
    return ["--connect", endpoint, "--config", str(config), *(["--keys", str(folder)] if folder else [])]
