"""The fields of the page's forms, taken from the types that check them."""

from typing import Any, Literal, get_args

import msgspec
from msgspec import inspect

from fcs.signals import STATES
from plant_server.scenario.spec import Command
from plant_server.world.faults import AnyFault

NAMES_A_STATE = ("signal", "source")


class Field(msgspec.Struct):
    name: str
    kind: Literal["number", "text", "choice"]
    required: bool
    default: Any
    choices: list[str]


def all_forms() -> dict[str, Any]:
    faults = {fault.__struct_config__.tag: _fields(fault, "start_s") for fault in get_args(AnyFault)}
    return {"command": _fields(Command, "at_s"), "faults": faults}


def _fields(table: type, time_key: str) -> list[Field]:
    """Return a form's fields, without the time, since a change made from the console acts at once."""
    info = inspect.type_info(table)
    assert isinstance(info, inspect.StructType)
    return [_field(field) for field in info.fields if field.name != time_key]


def _field(field: inspect.Field) -> Field:
    kind = field.type.types[0] if isinstance(field.type, inspect.UnionType) else field.type
    default = None if field.required else field.default
    if isinstance(kind, inspect.LiteralType):
        return Field(field.name, "choice", field.required, default, list(map(str, kind.values)))
    if field.name in NAMES_A_STATE:
        return Field(field.name, "choice", field.required, default, list(STATES))
    return Field(
        field.name, "text" if isinstance(kind, inspect.StrType) else "number", field.required, default, []
    )
