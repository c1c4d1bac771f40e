"""Counts the oscillation check's alarms in noisy, turbulent, dispersed flights, for docs/verdict.md.

python tools/false_alarms.py [--runs N] [--set KEY=VALUE ...]

An alarm is in doubt if the flight broke no other limit. It is false if the same vehicle, flown in calm
air with perfect sensors, does not oscillate. The exit status is 1 if there is a false alarm.
"""

import argparse
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import hil
from plant_server.scenario.overrides import parse

LAWS = ("dnn", "lqr", "backstepping")
ROUGH = {"faults": [{"kind": "standard_noise"}, {"kind": "turbulence", "sigma_ft_s": 3}]}
ALARM = re.compile(r"a (growing oscillation|limit cycle) at [^;]*")


def count(law: str, runs: int, changes: dict[str, Any], folder: Path) -> tuple[int, int, int]:
    """Count the flights that kept every other limit, the alarms among them, and the false alarms."""
    flown = hil.run_campaign(runs=runs, law=law, overrides=ROUGH | changes, out=folder)
    doubtful = [outcome for outcome in flown.outcomes if ALARM.fullmatch(outcome["reasons"])]
    false = 0
    for outcome in doubtful:
        calm = {"faults": [], "excitation": [], "record.every": 10**6}
        twin = hil.run(flown.scenario(outcome["case"]), mode="inprocess", overrides=calm)
        if not twin.summary["oscillations"]:
            false += 1
            print(f"{law}, case {outcome['case']}: {outcome['reasons']}", file=sys.stderr)
    return flown.summary["passed"] + len(doubtful), len(doubtful), false


def main() -> None:
    parser = argparse.ArgumentParser(description="Count false alarms of the oscillation check.")
    parser.add_argument("--runs", type=int, default=500, help="dispersed vehicles for each law")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options, false_alarms = parser.parse_args(), 0
    print("| Law | Flights within every other limit | Alarms | False alarms |\n|---|---|---|---|")
    for law in LAWS:
        with tempfile.TemporaryDirectory() as folder:
            counts = count(law, options.runs, parse(options.set), Path(folder))
        print(f"| `{law}` | {' | '.join(map(str, counts))} |", flush=True)
        false_alarms += counts[-1]
    sys.exit(bool(false_alarms))


if __name__ == "__main__":
    main()
