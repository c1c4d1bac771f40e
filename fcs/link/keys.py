"""A folder of CURVE keys in ZeroMQ's certificate format.

plant.key                  public; every controller needs it
plant.key_secret           stays with the plant
controllers/NAME.key       the plant's allow-list
NAME.key_secret            goes to that controller
"""

import os
import re
import struct
from pathlib import Path

import zmq
from zmq.utils import z85

from fcs.errors import InputError

PLANT = "plant"
CONTROLLER = "controller"


def create(folder: Path, controller: str = CONTROLLER) -> None:
    """Create a controller's keys and add it to the allow-list. Create the plant's keys if there are none."""
    if controller == PLANT or not re.fullmatch(r"\w[\w-]*", controller, re.ASCII):
        raise InputError(f"key name {controller!r}: use letters, digits, _ and -, and not {PLANT!r}")
    allowed = folder / "controllers" / f"{controller}.key"
    for path in (secret_path(folder, controller), allowed):
        if path.exists():
            raise InputError(f"{path}: already exists; choose another name")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    allowed.parent.mkdir(mode=0o700, exist_ok=True)
    if not plant_public_path(folder).exists():
        _write_pair(secret_path(folder, PLANT), plant_public_path(folder))
    _write_pair(secret_path(folder, controller), allowed)


def secret_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.key_secret"


def plant_public_path(folder: Path) -> Path:
    return folder / f"{PLANT}.key"


def own_pair(folder: Path, name: str) -> tuple[bytes, bytes]:
    path = secret_path(folder, name)
    public, secret = _read(path)
    if secret is None:
        raise InputError(f"{path}: holds no secret key")
    if path.stat().st_mode & 0o077:
        raise InputError(f"{path}: other users can read this secret key; run chmod 600 on it")
    return public, secret


def plant_public(folder: Path) -> bytes:
    return _read(plant_public_path(folder))[0]


def allow_list(folder: Path) -> set[bytes]:
    allowed = {_read(path)[0] for path in (folder / "controllers").glob("*.key")}
    if not allowed:
        raise InputError(f"{folder / 'controllers'}: no controller is allowed; make a key with `hil keys`")
    return allowed


def _read(path: Path) -> tuple[bytes, bytes | None]:
    from zmq.auth.certs import load_certificate  # brings in asyncio, which a plain link can do without

    try:
        public, secret = load_certificate(path)
    except (OSError, ValueError) as error:
        raise InputError(f"{error}; make keys with `hil keys`") from None
    if not all(map(_is_z85, (public, public if secret is None else secret))):
        raise InputError(f"{path}: a CURVE key is 40 Z85 characters")
    if secret and zmq.curve_public(secret) != public:
        raise InputError(f"{path}: its public key does not belong to its secret key")
    return public, secret


def _is_z85(key: bytes) -> bool:
    try:
        return len(key) == 40 and len(z85.decode(key)) == 32
    except (KeyError, struct.error):  # a foreign character, or a group that is too large
        return False


def _write_pair(secret_file: Path, public_file: Path) -> None:
    # zmq.auth.create_certificates would create the secret readable by all.
    public, secret = (key.decode() for key in zmq.curve_keypair())
    text = f'curve\n    public-key = "{public}"\n'
    for path, content in ((secret_file, f'{text}    secret-key = "{secret}"\n'), (public_file, text)):
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(content)
