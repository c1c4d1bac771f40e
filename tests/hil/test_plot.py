"""Figures for print."""

import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.image import imread

import hil
from hil.reports import style


def fly(out=None, duration_s=3, **options):
    return hil.run(mode="inprocess", duration_s=duration_s, out=out, **options)


def test_a_window_is_drawn_sample_by_sample_with_the_pages_labels_and_colours():
    ours, other = fly(duration_s=120), fly("other", law="lqr")
    figure = hil.plot(["other", ours], ["eta2_rate", "elevator_rate_deg_s"], from_s=1, to_s=2.5)
    for axes, name in zip(figure.axes, ("eta2_rate", "elevator_rate_deg_s"), strict=True):
        for line, run, law in zip(axes.lines, (other, ours), ("lqr", "dnn"), strict=True):
            np.testing.assert_array_equal(line.get_data(), [run[one][1000:2501] for one in ("time_s", name)])
            assert to_hex(line.get_color()) == style.OF_LAW[law]
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["other (lqr)", "dnn"]
    assert (figure.axes[0].get_ylabel(), figure.axes[1].get_xlabel()) == ("mode 2 rate, 1/s", "time, s")


def test_a_thinned_record_is_drawn_as_dots():
    (line,) = hil.plot(fly(overrides={"record.every": 100}), "eta2_rate").axes[0].lines
    assert (line.get_linestyle(), line.get_marker(), len(line.get_xdata())) == ("None", ".", 30)


def test_a_shared_panel_names_every_run_and_every_signal():
    figure = hil.plot([fly(law="lqr"), fly()], "estimated_alpha_deg,elevator_deg")
    (axes,) = figure.axes
    assert {text.get_text() for text in figure.legends[0].get_texts()} == {"lqr", "dnn"}
    assert [text.get_text() for text in axes.get_legend().get_texts()] == [
        "angle of attack estimate",
        "elevator",
    ]
    assert axes.get_ylabel() == "deg"


def test_a_long_window_keeps_its_peaks():
    run = fly(duration_s=150, overrides={"faults": [{"kind": "standard_noise"}]})
    (axes,) = hil.plot(run, "phi_cmd").axes
    assert (axes.dataLim.y0, axes.dataLim.y1) == (run["phi_cmd"].min(), run["phi_cmd"].max())


def test_each_format_has_the_journals_width_and_the_same_bytes_every_time(command):
    fly("run")
    drawn = ["hil", "plot", "run", "--signal", "altitude_ft,altitude_ref_ft", "--label", "_$a^b^c$", "--out"]
    assert command(*drawn, "a.pdf").returncode == 0
    for name in ("b.pdf", "a.svg", "a.PNG"):
        hil.plot("run", "altitude_ft,altitude_ref_ft", labels="_$a^b^c$", out=name)
    pdf = Path("a.pdf").read_bytes()
    assert pdf == Path("b.pdf").read_bytes() and b"/Type3" not in pdf
    assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1]) == pytest.approx(88 / 25.4 * 72)
    assert "_$a^b^c$" in Path("a.svg").read_text()
    assert imread("a.PNG", "png").shape[1] == int(88 / 25.4 * 600)
    assert hil.plot("run", "phi", width="page").get_figwidth() == pytest.approx(181 / 25.4)


@pytest.mark.parametrize(
    ("signals", "options", "cause"),
    [
        ("altitude", {}, "signal altitude: no run has it; did you mean altitude_ft"),
        ("phi,altitude_ft", {}, "of one unit"),
        (["phi", "round_trip_us"], {}, "round_trip_us: no run has a value"),
        ("phi", {"from_s": 9}, "no tick in that window; it ends at 2.999 s"),
        ("phi", {"from_s": 2, "to_s": 1}, "is empty"),
        ("phi", {"width": "wide"}, "width: expected column, page"),
        ("phi", {"labels": ["a", "b"]}, "labels: expected"),
        ("phi", {"out": "figure.jpg"}, "must end in one of .pdf, .svg, .png"),
        ([], {}, "from 1 to 24 panels"),
    ],
)
def test_bad_input_is_named(signals, options, cause):
    with pytest.raises(hil.InputError, match=cause):
        hil.plot(fly(), signals, **options)
