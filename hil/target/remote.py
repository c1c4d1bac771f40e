"""Flies against the controller that is deployed on a target."""

import json
import re
import shlex
import socket
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import MappingProxyType
from typing import Any

import msgspec

from fcs.config import Config
from fcs.errors import InputError
from fcs.laws.spec import LawSpec, unloaded
from fcs.link import endpoints, keys
from fcs.realtime.probe import Facts
from fcs.tables import is_law_file, to_plain
from hil.flying import children
from hil.flying.children import Child
from hil.flying.prepare import Setup
from hil.flying.starters import Address, Starter
from hil.target import bundle
from hil.target.ssh import CURRENT, Target, unpacking, when_deployed


class Deployed(msgspec.Struct):
    """What payload/install.py says of the current release."""

    release: str
    config: str
    ssh: str


class OnTarget(Starter):
    """Starts the deployed `fcs` over ssh, with CURVE keys that are made for this one flight."""

    unused = MappingProxyType({"link.keys": "a flight on a target makes keys of its own"})

    def __init__(self, address: str) -> None:
        self.target = Target(address)
        answer = self.target.ask(when_deployed(f"python3 {CURRENT}/install.py describe"))
        try:
            deployed = msgspec.json.decode(answer, type=Deployed)
            self._config = msgspec.convert(tomllib.loads(deployed.config), Config)
        except (ValueError, msgspec.MsgspecError) as error:
            raise InputError(f"{address}: its release is damaged; run hil deploy again: {error}") from None
        self._release = deployed.release
        self._seen_as = deployed.ssh.partition(" ")[0]  # our address, as the target sees it

    def defaults(self, document: dict[str, Any]) -> None:
        document.setdefault("controller", dict(self._config.controller))
        if isinstance(realtime := document.get("realtime", {}), dict):
            document["realtime"] = to_plain(self._config.realtime) | realtime

    def find(self, law: str, source: object) -> LawSpec:
        if not is_law_file(law):
            return super().find(law, source)
        if law != self._config.controller.get("law"):
            raise InputError(
                f"{source}: controller.law: a target flies the file that was deployed to it; "
                f"deploy {law} with hil bundle and hil deploy, then fly without naming a law"
            )
        return unloaded(law)

    def address(self, setup: Setup, private: Path) -> Address:
        endpoint = setup.plan.scenario.link.endpoint or endpoints.tcp(self._listening_address(), "*")
        if endpoints.ipc_path(endpoint):
            raise InputError(f"link.endpoint: a target cannot reach {endpoint}; use tcp://")
        keys.create(private / "keys")
        return Address(endpoint, private / "keys")

    def _listening_address(self) -> str:
        """Return the address to listen on, which is normally the one at which the target sees this machine.

        That one is unusable if it is link-local (it names the target's interface) or comes from NAT.
        """
        if "%" not in self._seen_as:
            family = socket.AF_INET6 if ":" in self._seen_as else socket.AF_INET
            with suppress(OSError), socket.socket(family) as probe:
                probe.bind((self._seen_as, 0))
                return self._seen_as
        if not (address := self.target.own_address()):
            raise InputError(
                f"link.endpoint: {self.target.address} sees this machine as {self._seen_as}, which is not "
                "one of its addresses; give one that the target can reach"
            )
        return address

    def _to_dial(self, asked: str | None, bound: str) -> str:
        """Return the plant's endpoint as the target must address it."""
        is_the_same_there = asked and not re.search(r"%|//(\*|0\.0\.0\.0|\[::\]):", asked)
        return bound if is_the_same_there else endpoints.with_port_of(endpoints.tcp(self._seen_as, 0), bound)

    @contextmanager
    def start(self, setup: Setup, plant: Address, private: Path) -> Iterator[Child | None]:
        (private / "target").mkdir()
        bundle.add_settings(private / "target", setup, private / "keys", keys.CONTROLLER)
        bundle.pack(private / "target", private / "target.tar.gz")
        data = (private / "target.tar.gz").read_bytes()
        link = setup.plan.scenario.link
        # If the ssh connection is lost, the controller still exits, once the plant has given up on it.
        timeout_s = max(link.connect_timeout_s, link.reconnect_timeout_s + link.answer_timeout_s)
        connect = shlex.quote(self._to_dial(link.endpoint, plant.endpoint))
        fcs = f'{CURRENT}/fcs --connect {connect} --config "$d"/fcs.toml --keys "$d"/keys'
        link_law = f'ln -s {CURRENT}/{bundle.LAW_FOLDER} "$d"/'  # where the configuration looks for it
        script = unpacking(len(data), f"{link_law} && {fcs} --timeout {timeout_s} --supervised")
        with children.supervised(self.target.command(script)) as child:
            assert child.stdin
            with suppress(BrokenPipeError):  # ssh has printed the cause, and the caller notices its exit
                child.stdin.write(data)
            yield child

    def finish(self, folder: Path) -> None:
        with suppress(OSError):  # the summary already reports a full disk
            where = {"version": 1, "target": self.target.address, "release": self._release}
            (folder / "target.json").write_text(json.dumps(where, indent=2))

    def facts(self) -> Facts:
        try:
            return msgspec.json.decode(self.target.ask(f"{CURRENT}/fcs --probe"), type=Facts)
        except (ValueError, msgspec.MsgspecError) as error:
            raise InputError(f"{self.target.address}: deploy this release there first: {error}") from None
