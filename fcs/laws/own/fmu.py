"""A user's co-simulation FMU, of FMI 2.0 or 3.0. See docs/own-controller.md."""

import ctypes
import math
import platform
from contextlib import ExitStack
from pathlib import Path

from fcs import scratch
from fcs.errors import InputError
from fcs.laws.own import identity
from fcs.laws.own.fmu_archive import Archive
from fcs.laws.own.fmu_law import FmuLaw
from fcs.laws.own.fmu_model import DOUBLE, INPUTS, SINGLE, Model
from fcs.laws.own.library import Library
from fcs.laws.spec import LawSpec, Live, NotHereError, Settings
from fcs.link.handshake import Welcome
from fcs.signals import STATES

# In the order of fmi.h. FMI 3.0 sets the experiment up as it enters initialisation.
FIRST = {2: ("Instantiate", "SetupExperiment"), 3: ("InstantiateCoSimulation", "EnterInitializationMode")}
OTHERS = (
    "EnterInitializationMode",
    "ExitInitializationMode",
    "Set{}",
    "Get{}",
    "DoStep",
    "Terminate",
    "FreeInstance",
)


class Unpacked(Library):
    """One session's copy of an FMU's binary, beside the files that it may read."""

    def __init__(self, archive: Archive, model: Model, image: bytes) -> None:
        self._law, self._model = archive.path, model
        with ExitStack() as stack:
            self.folder = stack.enter_context(scratch.folder())
            binaries = Path(model.binary(platform.machine())).parent
            archive.unpack(self.folder, "resources/", f"{binaries}/")
            (self.folder / binaries).mkdir(parents=True, exist_ok=True)
            super().__init__(image, archive.path, self.folder / binaries)
            self._stack = stack.pop_all()

    def function(self, name: str) -> int:
        """Return an FMI function's address. In a build from sources, the model's name is a prefix."""
        name = f"fmi{self._model.version}{name}"
        if address := self.address(name) or self.address(f"{self._model.identifier}_{name}"):
            return address
        raise InputError(f"{self._law}: its binary has no {name}")

    def close(self) -> None:
        super().close()
        self._stack.close()


def files(law: str) -> dict[str, Path]:
    return {"": Path(law).absolute()}


def load(law: str) -> LawSpec:
    archive = Archive(Path(law))
    model = Model(archive.description(), law)
    image = _binary(archive, model)

    def settle(settings: Settings, source: object) -> Settings:
        model.bind(settings, source)
        model.parameter_values(settings, source)
        return settings

    def start(session: Welcome, settings: Settings) -> FmuLaw:
        steps = 1 / session.rate_hz / model.internal_step_s if model.internal_step_s > 0 else 1
        if not math.isclose(steps, round(steps), rel_tol=1e-6):
            raise InputError(
                f"{law}: its step is {model.internal_step_s:g} s, "
                f"and a tick at {session.rate_hz:g} Hz is not a multiple of that"
            )
        binding, unpacked = model.bind(settings, law), Unpacked(archive, model, image)
        names = (*FIRST[model.version], *(name.format(DOUBLE[model.version]) for name in OTHERS))
        resources = unpacked.folder / "resources"
        built = FmuLaw(
            session,
            unpacked,
            model.version,
            list(map(unpacked.function, names)),
            model.token.encode(),
            resources.as_uri().encode() if model.version == 2 else bytes(resources) + b"/",
            [(variable.reference, list(INPUTS).index(name)) for name, variable in binding.inputs.items()],
            [variable.reference for variable in (*binding.commands, *binding.signals.values())],
        )
        if singles := sum(variable.type == SINGLE for variable in binding.signals.values()):
            built.read_singles(unpacked.function(f"Get{SINGLE}"), singles)
        set_parameters(built, settings)
        return built

    def set_parameters(flying: FmuLaw, settings: Settings) -> None:
        for variable, value in model.parameter_values(settings, law).items():
            flying.set_parameter(f"Set{variable.type}", variable.reference, ctypes.addressof(value))

    live = Live(
        model.tunable_values, lambda flying, session, settings, changes: set_parameters(flying, changes)
    )
    return LawSpec(
        str(Path(law).absolute()),
        settle,
        start,
        needs=lambda settings: tuple(name for name in model.bind(settings, law).inputs if name in STATES),
        signals=lambda settings: tuple(model.bind(settings, law).signals),
        code_sha256=identity.of_contents({"": archive.data}),
        live=live if any(one.tunable for one in model.parameters.values()) else None,
    )


def _binary(archive: Archive, model: Model) -> bytes:
    machine = platform.machine()
    if model.binary(machine) in archive.names:
        return archive.read(model.binary(machine))
    if archive.compiled(machine).exists():
        return archive.compiled(machine).read_bytes()
    raise NotHereError(no_binary(archive, machine, "if it has sources, hil run and hil bundle compile them"))


def no_binary(archive: Archive, machine: str, remedy: str) -> str:
    platforms = sorted({name.split("/")[1] for name in archive.names if name.startswith("binaries/")} - {""})
    present = ", ".join(platforms) or "none"
    return f"{archive.path}: it has no binary for Linux on {machine} (it has: {present}); {remedy}"
