"""The ways to start the controller of a two-process flight. hil/target/remote.py starts it on a target."""

import dataclasses
import shlex
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from fcs.errors import InputError
from fcs.laws.catalogue import Controller
from fcs.laws.spec import LawSpec, Settings, refuse_unknown, unloaded
from fcs.link import endpoints, keys
from hil.flying import children, laws
from hil.flying.children import Child
from hil.flying.prepare import Setup
from plant_server.scenario.usage import Unused

# Long enough to start a controller by hand, and to stop it in a debugger.
HUMAN_TIMEOUTS = {"connect_timeout_s": 600, "reconnect_timeout_s": 60, "answer_timeout_s": 3600}


class Address(NamedTuple):
    """Where the plant listens, and the keys that secure the link."""

    endpoint: str
    key_folder: Path | None


class Starter(ABC):
    """A way to start the controller. The `private` argument is a temporary folder for this flight."""

    unused: Unused = MappingProxyType({})  # the scenario keys that this starter would ignore

    def defaults(self, document: dict[str, Any]) -> None:  # noqa: B027
        """Fill in what the scenario leaves out."""

    def find(self, law: str, source: object) -> LawSpec:
        return laws.find(law, source)

    def flies(self, controller: Controller) -> bool:
        """Whether the law that will fly is known to be the one that was loaded here."""
        return bool(controller.spec.built_in or controller.spec.code_sha256)

    @abstractmethod
    def address(self, setup: Setup, private: Path) -> Address:
        """Return where the plant is to listen. Raises InputError, before anything starts, if it cannot."""

    @abstractmethod
    def start(self, setup: Setup, plant: Address, private: Path) -> AbstractContextManager[Child | None]:
        """Return a context that gives the controller's process, or None if the user is to start it."""

    def finish(self, folder: Path) -> None:  # noqa: B027
        """Add this starter's own files to the run folder."""


class Local(Starter):
    """Starts `fcs` on this machine."""

    def address(self, setup: Setup, private: Path) -> Address:
        address = _scenarios_address(setup, private)
        if address.key_folder:
            keys.own_pair(address.key_folder, keys.CONTROLLER)
        return address

    def start(self, setup: Setup, plant: Address, private: Path) -> AbstractContextManager[Child | None]:
        arguments = _fcs_arguments(setup, plant, private)
        return children.supervised(children.python_module("fcs", *arguments, "--timeout", "inf"))


class NoController(Local):
    """Starts no controller, because the caller of the API sends the commands."""

    def find(self, law: str, source: object) -> LawSpec:
        def settle(settings: Settings, source: object) -> Settings:
            refuse_unknown(settings, (), source)
            return settings

        return dataclasses.replace(unloaded(law), settle=settle)

    def flies(self, controller: Controller) -> bool:
        return True


class ByHand(Starter):
    def defaults(self, document: dict[str, Any]) -> None:
        if isinstance(link := document.get("link", {}), dict):
            document["link"] = HUMAN_TIMEOUTS | link

    def flies(self, controller: Controller) -> bool:
        return False

    def address(self, setup: Setup, private: Path) -> Address:
        return _scenarios_address(setup, private)

    def start(self, setup: Setup, plant: Address, private: Path) -> AbstractContextManager[Child | None]:
        return nullcontext()


def command_to_type(setup: Setup, plant: Address, private: Path) -> str:
    return shlex.join(["fcs", *_fcs_arguments(setup, plant, private)])


def _scenarios_address(setup: Setup, private: Path) -> Address:
    link = setup.plan.scenario.link
    try:
        endpoint = endpoints.checked(link.endpoint or f"ipc://{private}/link", secured=bool(link.keys))
    except InputError as error:
        raise InputError(f"{setup.plan.source}: link.endpoint: {error}") from None
    return Address(endpoint, Path(link.keys) if link.keys else None)


def _fcs_arguments(setup: Setup, plant: Address, private: Path) -> list[str]:
    config = private / "fcs.toml"
    config.write_text(setup.config_text(), encoding="utf-8")
    secured = ["--keys", str(plant.key_folder)] if plant.key_folder else []
    return ["--connect", plant.endpoint, "--config", str(config), *secured]
