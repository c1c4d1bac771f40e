"""An FMU's variables, and how they are matched with the bench's signals."""

import ctypes
import math
import re
from typing import Any, NamedTuple
from xml.etree import ElementTree

from fcs.errors import InputError
from fcs.laws.spec import Settings, checked_signals, refuse_unknown
from fcs.signals import COMMANDS, SIGNALS, STATES
from fcs.tables import convert, flattened, suggestion

NAMES = "names"  # the key of [controller] that maps our names to the FMU's
INPUTS = {name: SIGNALS[name].unit for name in STATES} | {
    "velocity_ref_ft_s": "ft/s",
    "velocity_ref_rate": "ft/s2",
    "velocity_ref_accel": "ft/s3",
    "altitude_ref_ft": "ft",
    "altitude_ref_rate": "ft/s",
    "altitude_ref_accel": "ft/s2",
    "start_phi": "",
    "start_elevator_rad": "rad",
}
OUTPUTS = {name: SIGNALS[name].unit for name in COMMANDS}
SPELLINGS = {
    "": ("1", "-"),
    "1/s": ("s-1", "hz"),
    "rad/s": ("rad.s-1", "1/s", "s-1"),
    "ft/s": ("ft.s-1", "fps"),
}
SINGLE = "Float32"
DOUBLE = {2: "Real", 3: "Float64"}
# Keyed by FMI type name, which also names the type's setter.
C_TYPES: dict[str, Any] = {
    "Real": ctypes.c_double,
    "Float64": ctypes.c_double,
    "Float32": ctypes.c_float,
    "Integer": ctypes.c_int,
    "String": ctypes.c_char_p,
    "Boolean": ctypes.c_int,  # FMI 3.0 reads its first byte, which is the same on a little-endian machine
    **{
        f"{u}Int{bits}": getattr(ctypes, f"c_{u.lower()}int{bits}")
        for u in ("", "U")
        for bits in (8, 16, 32, 64)
    },
}


class Variable(NamedTuple):
    name: str
    reference: int
    causality: str
    type: str
    unit: str | None
    is_array: bool
    minimum: float
    maximum: float
    tunable: bool
    start: str

    @property
    def kind(self) -> Any:
        return {"Boolean": bool, "String": str}.get(self.type, int if "Int" in self.type else float)


class Binding(NamedTuple):
    inputs: dict[str, Variable]  # keyed by the bench's name
    commands: list[Variable]
    signals: dict[str, Variable]


class Model:
    def __init__(self, description: bytes, law: object) -> None:
        self._law = law
        try:
            root = ElementTree.fromstring(description)
            stated = root.attrib["fmiVersion"]
            interface = root.find("CoSimulation")
            if stated[:2] not in ("2.", "3.") or interface is None:
                kind = "a co-simulation FMU" if interface is not None else "not for co-simulation"
                raise InputError(f"{law}: it is FMI {stated} and {kind}; export FMI 2.0 or 3.0 co-simulation")
            self.version, self.identifier = int(stated[0]), interface.attrib["modelIdentifier"]
            self.token = root.attrib["guid" if self.version == 2 else "instantiationToken"]
            self.internal_step_s = float(interface.get("fixedInternalStepSize", 0))
            types = {kind.get("name"): kind for kind in root.iterfind("TypeDefinitions/*")}
            self.variables = [self._variable(one, types) for one in root.iterfind("ModelVariables/*")]
        except InputError:
            raise
        except (ElementTree.ParseError, KeyError, IndexError, ValueError) as error:
            raise InputError(f"{law}: its modelDescription.xml is damaged: {error!r}") from None
        if not self.identifier.isidentifier():
            raise InputError(f"{law}: its modelIdentifier, {self.identifier!r}, is not a name")
        self.parameters = {one.name: one for one in self.variables if one.causality == "parameter"}

    def binary(self, architecture: str) -> str:
        """Return the binary's path in the archive. FMI 2.0 defines none for ARM, so exporters use 3.0's."""
        folder = "linux64" if (self.version, architecture) == (2, "x86_64") else f"{architecture}-linux"
        return f"binaries/{folder}/{self.identifier}.so"

    def bind(self, settings: Settings, source: object) -> Binding:
        """Match the FMU's variables to signals. An unconnected input is refused, as it would go unnoticed."""
        names = convert(settings.get(NAMES, {}), dict[str, str], source, f"controller.{NAMES}")
        known = {one.name: one for one in self.variables if one.causality in ("input", "output")}
        for ours, theirs in names.items():
            if ours not in INPUTS | OUTPUTS or theirs not in known or list(names.values()).count(theirs) > 1:
                hint = (
                    suggestion(theirs, known.keys() - {theirs})
                    if ours in INPUTS | OUTPUTS
                    else suggestion(ours, INPUTS | OUTPUTS)
                )
                raise InputError(
                    f"{source}: controller.{NAMES}.{ours}: expected one of the bench's names, "
                    f"mapped to an FMU input or output that is not already mapped{hint}"
                )
        found = {
            name: known[name] for name in INPUTS | OUTPUTS if name in known and name not in names.values()
        }
        found |= {ours: known[theirs] for ours, theirs in names.items()}
        remedy = f"give an output that name, or map one in [controller.{NAMES}]"
        for name in OUTPUTS.keys() - found.keys():
            raise InputError(f"{self._law}: it has no output {name}; {remedy}")
        for name, variable in found.items():
            self._check(name, variable)
        rest = [one for one in known.values() if one not in found.values()]
        for one in rest:
            if one.causality == "input":
                raise InputError(
                    f"{self._law}: nothing feeds its input {one.name}{suggestion(one.name, INPUTS)}; "
                    f"rename it, or map it in [controller.{NAMES}]"
                )
        own = [
            one
            for kind in (DOUBLE[self.version], SINGLE)
            for one in rest
            if one.type == kind and not one.is_array
        ]
        columns = checked_signals(
            str(self._law), (re.sub(r"\W+", "_", one.name, flags=re.A).strip("_") for one in own)
        )
        inputs = {name: found[name] for name in INPUTS if name in found}
        return Binding(inputs, [found[name] for name in OUTPUTS], dict(zip(columns, own, strict=True)))

    def parameter_values(self, settings: Settings, source: object) -> dict[Variable, Any]:
        """Return each parameter that `settings` gives as a C value. Nested tables become dotted names."""
        flat = flattened({key: value for key, value in settings.items() if key != NAMES})
        refuse_unknown(flat, self.parameters, source)
        values = {}
        for name, value in flat.items():
            variable, key = self.parameters[name], f"controller.{name}"
            if variable.is_array or variable.type not in C_TYPES:
                raise InputError(
                    f"{source}: {key}: an array or a parameter of type {variable.type} cannot be set"
                )
            kind = variable.kind
            checked: Any = convert(value, kind, source, key)
            packed = C_TYPES[variable.type](checked.encode() if kind is str else checked)
            if kind in (int, float) and not (
                variable.minimum <= checked <= variable.maximum
                and math.isclose(packed.value, checked, rel_tol=1e-6)
            ):
                limits = f"{variable.minimum:g} to {variable.maximum:g}"
                raise InputError(f"{source}: {key}: expected a {variable.type} from {limits}, got {value}")
            values[variable] = packed
        return values

    def tunable_values(self, settings: Settings) -> Settings:
        """Return the values of the parameters that the FMU allows to change between steps."""
        given, values = flattened(settings), {}
        for name, one in self.parameters.items():
            if one.tunable and not one.is_array and one.type in C_TYPES:
                start = one.start in ("true", "1") if one.kind is bool else one.kind(one.start or one.kind())
                values[name] = given.get(name, start)
        return values

    def _check(self, name: str, variable: Variable) -> None:
        causality, unit = ("input", INPUTS[name]) if name in INPUTS else ("output", OUTPUTS[name])
        where, double = f"{self._law}: {variable.name}", DOUBLE[self.version]
        if (variable.causality, variable.type, variable.is_array) != (causality, double, False):
            found = f"{variable.causality} of type {variable.type}{' array' * variable.is_array}"
            raise InputError(f"{where}: expected an {causality} of type {double}, got an {found}")
        spelt = re.sub(r"\^|\*\*|\s", "", variable.unit or unit).lower().replace("sec", "s")
        if spelt not in (unit, *SPELLINGS.get(unit, ()), re.sub(r"/s(\d)", r".s-\1", unit)):
            raise InputError(f"{where}: its unit is {variable.unit}, and the bench's is {unit or 'none'}")

    def _variable(self, element: ElementTree.Element, types: dict[Any, ElementTree.Element]) -> Variable:
        typed = element[0] if self.version == 2 else element
        declared = types.get(typed.get("declaredType", ""))
        inherited = {} if declared is None else (declared[0] if self.version == 2 else declared).attrib
        stated = inherited | typed.attrib
        return Variable(
            element.attrib["name"],
            int(element.attrib["valueReference"]),
            element.get("causality", "local"),
            {"Enumeration": "Integer" if self.version == 2 else "Int64"}.get(typed.tag, typed.tag),
            stated.get("unit"),
            element.find("Dimension") is not None,
            float(stated.get("min", "-inf")),
            float(stated.get("max", "inf")),
            element.get("variability") == "tunable",
            stated.get("start", ""),
        )
