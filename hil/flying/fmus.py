"""Validates an FMU with FMPy on the workstation, and compiles it if it has only sources."""

import io
import platform
import shutil
import subprocess
from pathlib import Path

from fcs import scratch
from fcs.errors import InputError
from fcs.laws.own.fmu import no_binary
from fcs.laws.own.fmu_archive import Archive
from fcs.laws.own.fmu_model import Model
from fcs.laws.spec import NotHereError
from hil.files import replacing

FLAGS = ("-O2", "-ffp-contract=off", "-shared", "-fPIC", "-w", "-Wl,--no-undefined", "-Wl,-Bsymbolic")
OPENMODELICA = (
    "-DOMC_FMI_RUNTIME=1",
    "-DOMC_MINIMAL_RUNTIME=1",
    "-DCMINPACK_NO_DLL",
    "-DFMI2_OVERRIDE_FUNCTION_PREFIX",
)


def make_ready(path: Path, architecture: str = platform.machine(), compiler: str = "cc") -> Path | None:
    """Return the binary compiled for `architecture`, or None if the FMU already contains one."""
    import fmpy

    archive = Archive(path)
    model = Model(archive.description(), path)
    try:
        description = fmpy.read_model_description(io.BytesIO(archive.data), validate=True)
    except Exception as error:
        raise InputError(f"{path}: not a valid FMU: {' '.join(str(error).split())[:500]}") from None
    if model.binary(architecture) in archive.names:
        return None
    binary = archive.compiled(architecture)
    if binary.exists():
        return binary
    sets = [one for build in description.buildConfigurations[:1] for one in build.sourceFileSets]
    sources = [name for one in sets for name in one.sourceFiles if name.endswith(".c")]
    if not sources:
        raise NotHereError(no_binary(archive, architecture, "export it for that, or with its sources listed"))
    if not shutil.which(compiler):
        raise InputError(f"{path}: it has only sources, and the compiler {compiler} is missing")
    defined = [
        f"-D{d.name}={d.value or 1}" for one in sets for d in one.preprocessorDefinitions if not d.optional
    ]
    defined += OPENMODELICA if "OpenModelica" in (description.generationTool or "") else ()
    with scratch.folder() as folder, replacing(binary) as draft:
        archive.unpack(folder, "sources/")
        included = [".", "include", *(name for one in sets for name in one.includeDirectories)]
        includes = [f"-I{folder}/sources/{name}" for name in included]
        includes.append(f"-I{Path(fmpy.__file__).parent / 'c-code'}")
        files = [f"{folder}/sources/{name}" for name in sources]
        command = [compiler, *FLAGS, *defined, *includes, *files, "-o", str(draft), "-lm"]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise InputError(f"{path}: its sources do not compile:\n{done.stderr.strip()[-2000:]}")
    return binary
