import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import hil
from hil.flying import inprocess
from hil.paper import experiments, measures
from hil.paper.claims import CLAIMS, Evidence
from hil.paper.measures import Identified, Measures
from plant_server.record.rows import Columns

NETWORK = Identified(0.1, "eta1", 0.01, 0.5, [0.1, 0.1], [1.0, 1.0])
GOOD = Measures(300, True, True, [], [1.0, 1.0], [0.1, 0.1], 0.01, [0.1, 0.1], NETWORK)
LOST = {"flown_s": 0.6, "finished": False, "passed": False}
AS_CLAIMED = Evidence(
    [0.1, 0.9],
    replace(GOOD, flown_s=2, finished=False, identified=replace(NETWORK, settled_s=1.0)),
    GOOD,
    replace(GOOD, steady_errors=[0.2, 0.2], opening_inputs=[0.2, 0.2], identified=None),
)


def changed(flight, network=None, **fields):
    before = getattr(AS_CLAIMED, flight)
    identified = {"identified": replace(before.identified, **network)} if network else {}
    return AS_CLAIMED._replace(**{flight: replace(before, **fields, **identified)})


@pytest.mark.parametrize(
    ("evidence", "expected"),  # a mark for each claim: holds, fails, or cannot be judged
    [
        (AS_CLAIMED, "+++++++++++"),
        (AS_CLAIMED._replace(final_rms=[0.1, 1.0]), "-++++++++++"),
        (AS_CLAIMED._replace(final_rms=[0.1, np.nan]), "-++++++++++"),
        (changed("example", {"worst_share": 0.06}), "+-+++++++++"),
        (changed("tracking", passed=False), "++-++++-+++"),
        (changed("tracking", {"steady_output_errors": [0.1, 11]}), "+++-+++++++"),
        (changed("tracking", {"worst_share": np.nan}), "++++-++++++"),
        (changed("tracking", {"least_betas": [1, 0]}), "+++++-+++++"),
        (changed("tracking", {"settled_s": 0.99}), "++++++-++++"),
        (changed("tracking", {"settled_s": None}), "++++++-++++"),
        (changed("example", {"settled_s": None}), "+++++++++++"),
        (changed("example", {"settled_s": None}, flown_s=0.6), "++++++?++++"),
        (changed("tracking", steady_errors=[0.1, 0.3]), "++++++++-++"),
        (changed("baseline", steady_motion=0.06), "+++++++++-+"),
        (changed("tracking", opening_inputs=[0.3, 0.1]), "++++++++++-"),
        (changed("tracking", {"settled_s": None}, **LOST), "++---??----"),
        (changed("baseline", **LOST), "+++++++-???"),
    ],
)
def test_each_claim_follows_its_own_evidence(evidence, expected):
    marks = {True: "+", False: "-", None: "?"}
    assert "".join(marks[claim.judge(evidence).holds] for claim in CLAIMS) == expected


@pytest.mark.parametrize(
    ("close", "expected"), [("0011011100", 0.5), ("111", 0.0), ("0110110011", None), ("00111", 0.2)]
)
def test_a_zero_crossing_is_not_settling(close, expected):
    assert measures.settled_s(np.array([tick == "1" for tick in close]), 10) == expected


@pytest.fixture(scope="module")
def open_loop():
    setup = experiments.holding(experiments.identifying("dnn-paper"), (0.7, 0.05))
    return hil.Run(inprocess.fly(inprocess.InProcess(setup), None, lambda event: None, keep=False)[0])


def test_the_identifier_is_fed_the_constant_input(open_loop):
    """Against one Euler step of (5), with W = 0 and beta = 1."""
    assert (open_loop.matrix(("phi_answer", "elevator_answer_rad")) == (0.7, 0.05)).all()
    assert "left the envelope" in open_loop.summary["reasons"][0]
    first, second = open_loop.estimates[:2]
    assert (open_loop.states[0] - first).tolist() == [10, 0, 30] + [0] * 8
    psi = 1.3 / (1 + np.exp(-1e-4 * first)) + 0.4
    drive = np.array([0.7, 0.75, 0.05] + [0.75] * 8)
    np.testing.assert_allclose((second - first) * 1000, -0.001 * first + 0.1 * psi * drive, rtol=1e-6)


def test_measures_are_those_of_the_record(open_loop):
    run = hil.Run(replace(open_loop.record, columns=Columns(open_loop.rows.copy(), 1000)))
    run.rows["beta_phi"], run.rows["beta_elevator"] = -3, 2
    run.rows["beta_elevator"][9] = -1
    run.rows["estimated_eta2"][-1] += 1e6
    found = measures.measure(run, 300)
    assert not found.finished
    assert found.peak_errors == list(run.summary["tracking"].values())[:2]
    assert found.identified.least_betas == [3, 0]
    assert found.identified.worst_state == "eta2"
    assert found.identified.final_rms == pytest.approx(1e6 / 11**0.5, rel=1e-4)


def test_the_seed_chooses_the_inputs():
    ranges = [(0.05, 1.5), (-0.3, 0.3)]
    first, again, other = (experiments.drawn(ranges, 50, seed) for seed in (1, 1, 2))
    assert first == again != other
    assert (np.min(first, 0) >= [0.05, -0.3]).all() and (np.max(first, 0) <= [1.5, 0.3]).all()


def test_hil_paper_writes_every_figure_and_never_overwrites(command):
    done = command("hil", "paper", "--runs", 4, "--out", "paper", "--figures", "svg")
    assert done.returncode == 0, done.stderr
    figures, page = json.loads(Path("paper/figures.json").read_text()), Path("paper/report.html").read_text()
    for law in experiments.LAWS:
        errors = figures["identification"]["final_rms"][law]
        assert len(set(errors)) == 4 and figures["claims"][0][law]["holds"] == (max(errors) < 1)
        assert all(claim[law]["measured"] in page for claim in figures["claims"])
    assert figures["claims"][2]["dnn-paper"]["holds"] is False
    for number in ("1", "2", "s 3 to 6", "7", "s 8 to 10", "11", "12", "13", "14"):
        assert f">Figure{' ' * number.isdigit()}{number}." in page
    printed = {path.name: ElementTree.parse(path).getroot().tag for path in Path("paper/figures").iterdir()}
    assert len(printed) == 27 and printed["figure-7-dnn.svg"] == "{http://www.w3.org/2000/svg}svg"

    for arguments, cause in ((["--out", "paper"], "not an empty folder"), (["--runs", 0], "--runs")):
        refused = command("hil", "paper", *arguments)
        assert refused.returncode == 2 and cause in refused.stderr
    assert Path("paper/report.html").read_text() == page and not Path("runs").exists()
