"""Flies an FMU by stepping it from Python with FMPy, as a law for `--law`. Run it to time that beside ours.

python tools/peers/fmpy_loop.py LAW.fmu [--duration S]
"""

import argparse
import ctypes
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import fmpy
from fmpy.fmi2 import FMU2Slave
from fmpy.fmi3 import FMU3Slave

import hil
from fcs.laws.interface import Measurement, Reference
from fcs.laws.own.fmu_model import INPUTS
from fcs.link.handshake import Welcome


class FmpyLaw:
    """Steps an FMU through FMPy. It reuses the arrays between steps, which is the fastest way."""

    def __init__(self, session: Welcome, fmu: str) -> None:
        model, self.folder = fmpy.read_model_description(fmu), tempfile.TemporaryDirectory()
        self.old, self.actuators, self.dt = model.fmiVersion == "2.0", session.actuators, 1 / session.rate_hz
        self.fmu = (FMU2Slave if self.old else FMU3Slave)(
            guid=model.guid,
            unzipDirectory=fmpy.extract(fmu, self.folder.name),
            modelIdentifier=model.coSimulation.modelIdentifier,
        )
        self.fmu.instantiate()
        reference = {variable.name: variable.valueReference for variable in model.modelVariables}
        self.sources = [index for index, name in enumerate(INPUTS) if name in reference]
        self.inputs = (ctypes.c_uint * len(self.sources))(*(reference[n] for n in INPUTS if n in reference))
        self.outputs = (ctypes.c_uint * 2)(reference["phi_cmd"], reference["elevator_cmd_rad"])
        self.values, self.command, self.steps = (
            (ctypes.c_double * len(self.sources))(),
            (ctypes.c_double * 2)(),
            0,
        )

    def step(self, measurement: Measurement, reference: Reference) -> list[float]:
        fmu, count, offered = self.fmu, len(self.sources), (*measurement.state, *reference, *self.actuators)
        self.values[:] = [offered[index] for index in self.sources]
        if not self.steps:
            if self.old:
                fmu.setupExperiment(startTime=0)
            fmu.enterInitializationMode()
        if self.old:
            fmu.fmi2SetReal(fmu.component, self.inputs, count, self.values)
        else:
            fmu.fmi3SetFloat64(fmu.component, self.inputs, count, self.values, count)
        if not self.steps:
            fmu.exitInitializationMode()
        fmu.doStep(self.steps * self.dt, self.dt)
        self.steps += 1
        if self.old:
            fmu.fmi2GetReal(fmu.component, self.outputs, 2, self.command)
        else:
            fmu.fmi3GetFloat64(fmu.component, self.outputs, 2, self.command, 2)
        return self.command[:]


def main() -> None:
    parser = argparse.ArgumentParser(description="Time an FMU's flight, ours beside FMPy's.")
    parser.add_argument("fmu", type=Path)
    parser.add_argument("--duration", type=float, default=300)
    options = parser.parse_args()

    def flight(law: object, **settings: str) -> Callable[[], hil.Run]:
        changes = {"record.every": 1000} | {f"controller.{key}": value for key, value in settings.items()}
        return lambda: hil.run(mode="inprocess", duration_s=options.duration, law=law, overrides=changes)

    flights = {
        "lqr": flight("lqr"),
        "ours": flight(options.fmu),
        "FMPy": flight(FmpyLaw, fmu=str(options.fmu)),
    }
    times: dict[str, list[float]] = {name: [] for name in flights}
    for _ in range(5):
        for name, fly in flights.items():
            started = time.perf_counter()
            summary = fly().summary
            assert summary["complete"], summary["reasons"]
            ticks = summary["ticks"]
            times[name].append(time.perf_counter() - started)
    for name, taken in times.items():
        median_s = statistics.median(taken)
        print(f"{name:<5}{median_s:8.3f} s{1e6 * median_s / ticks:8.2f} us a tick")


if __name__ == "__main__":
    main()
