"""Compiles every .pyx file.

HIL_HARNESS=1 adds the module that the tests need.
HIL_SANITIZE=1 adds AddressSanitizer, UBSan and bounds checks.
"""

import os
import tomllib
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

SANITIZE = os.environ.get("HIL_SANITIZE") == "1"
SANITIZERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all", "-g"]

COMPILER = tomllib.loads(Path("fcs/compiler.toml").read_text(encoding="utf-8"))

extensions = [
    Extension(
        ".".join(source.with_suffix("").parts),
        [str(source)],
        extra_compile_args=COMPILER["flags"] + (SANITIZERS if SANITIZE else []),
        extra_link_args=SANITIZERS if SANITIZE else [],
        include_dirs=[str(source.parent)],
        depends=list(map(str, source.parent.glob("*.h"))),
        libraries=["m"],
    )
    for package in (
        "fcs",
        "plant_server",
        "hil",
        *(["tools"] if os.environ.get("HIL_HARNESS") == "1" else []),
    )
    for source in sorted(Path(package).rglob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/sanitize-c" if SANITIZE else "build/c",
        nthreads=os.cpu_count(),
        compiler_directives=COMPILER["directives"] | {"boundscheck": SANITIZE},
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
