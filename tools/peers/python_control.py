"""python-control flying the paper's manoeuvre with the `dnn` law, with every state at 1 kHz.

`sampled` is the same job as ours: a 1 kHz law with one tick of delay. `continuous` drops the
sampling and the delay so that an adaptive solver can take long steps. Prints JSON.
"""

import argparse
import json
import time

import control
import numpy as np
import numpy_model as model
from numpy_model import Array

DT = 0.001


def sampled(_t: float, state: Array, _u: Array, _params: object) -> Array:
    z, law, held = state[:19], state[19:-2], tuple(state[-2:].tolist())
    command, rates = model.law(law, z[:11], model.references(z))
    return np.concatenate([model.plant_step(z, held, DT), law + DT * rates, command])


def continuous(_t: float, state: Array, _u: Array, _params: object) -> Array:
    z = state[:19]
    command, rates = model.law(state[19:], z[:11], model.references(z))
    return np.concatenate([model.plant_rates(z, command), rates])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("form", choices=["sampled", "continuous"])
    parser.add_argument("duration", type=float)
    parser.add_argument("--method", default="RK45", help="solve_ivp's method, for the continuous form")
    options = parser.parse_args()
    start = np.concatenate([model.START, model.LAW_START])
    # One system, not an interconnection, which would evaluate each part several times a step.
    if options.form == "sampled":
        start, solver = np.concatenate([start, model.U0]), {}
        system = control.nlsys(
            sampled, lambda t, x, u, p: x[:19], states=len(start), inputs=0, outputs=19, dt=DT
        )
    else:
        solver = {"solve_ivp_method": options.method}
        system = control.nlsys(continuous, lambda t, x, u, p: x[:19], states=len(start), inputs=0, outputs=19)
    started = time.perf_counter()
    z = control.input_output_response(
        system, np.arange(round(options.duration / DT)) * DT, 0, start, **solver
    ).outputs
    wall_s, z = time.perf_counter() - started, np.asarray(z)
    figures = {
        "wall_s": wall_s,
        "velocity_peak_ft_s": np.abs(z[0] - z[15]).max(),
        "altitude_peak_ft": np.abs(z[2] - z[17]).max(),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
