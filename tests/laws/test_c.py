"""What is particular to a law in C."""

import re
import signal
import subprocess
from pathlib import Path

import pytest

import hil
from hil.target import law_files
from tests.conftest import ROOT
from tests.support.own_laws import c_law

STEP = "    const double *x = in->state;"
HEADERS = (
    "#include <stddef.h>",
    "#include <stdlib.h>\n"
    "static int deep(int n) { volatile char a[999]; a[0] = n; return deep(n + 1) + a[0]; }",
)
EARLY_CRASH = "__attribute__((constructor)) static void early(void) { __builtin_abort(); }"
MISHAPS = """
    volatile int zero = 0;
    if (in->tick == 7) switch ((int)k_alpha) {
        case 1: *(volatile int *)0 = 1; break;
        case 2: abort();
        case 3: exit(0);
        case 4: out->phi = deep(zero); break;
        case 5: return "the gyro is gone";
        case 6: { void *volatile p = malloc(5000), *volatile q = malloc(5000); free(p); free(p); free(q); }
        case 7: _Exit(0);
    }
"""


@pytest.fixture(scope="module")
def frail(tmp_path_factory):
    return c_law(tmp_path_factory.mktemp("frail"), HEADERS, (STEP, STEP + MISHAPS))


@pytest.mark.parametrize(
    ("mode", "mishap", "cause"),
    [
        ("inprocess", 1, "it crashed with SIGSEGV"),
        ("inprocess", 3, "it called exit"),
        ("lockstep", 2, "it crashed with SIGABRT"),
    ],
)
def test_a_crash_fails_the_flight_by_name_and_the_record_is_kept(command, frail, mode, mishap, cause):
    done = command(
        "hil", "run", f"--mode={mode}", f"--law={frail}", f"--set=controller.k_alpha={mishap}", "--out=r"
    )
    run = hil.open_run("r")
    assert (done.returncode, len(run.rows)) == (1, 7)
    assert run.summary["reasons"] == [f"the law failed at tick 7: {cause}"]


def test_a_crash_that_locks_the_heap_ends_the_process_and_never_passes(command, frail):
    done = command(
        "hil", "run", "--mode=inprocess", f"--law={frail}", "--set=controller.k_alpha=6", "--out=r"
    )
    assert done.returncode == -signal.SIGABRT and "inside malloc or free" in done.stderr
    assert not hil.open_run("r").passed


def test_a_sweep_goes_on_past_each_crash(frail):
    vary = {"controller.k_alpha": [1, 2, 3, 4, 5, 3, 8.5]}
    flown = hil.run_sweep(vary=vary, law=frail, duration_s=0.1, workers=1, out="s")
    causes = ["SIGSEGV", "SIGABRT", "called exit", "SIGSEGV", "the gyro is gone", "called exit", ""]
    assert all(reasons.endswith(cause) for reasons, cause in zip(flown["reasons"], causes, strict=True))
    assert flown["passed"].tolist() == [False] * 6 + [True]


def test_a_sweep_goes_on_past_cases_that_kill_their_worker(frail):
    vary = {"controller.k_alpha": [8.5, 6, 7, 9]}
    flown = hil.run_sweep(vary=vary, law=frail, duration_s=0.1, workers=1, out="s")
    assert flown["passed"].tolist() == [True, False, False, True]
    assert "SIGABRT" in flown["reasons"][1] and "its worker died" in flown["reasons"][2]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("= FAHV_LAW_VERSION", "= 2"), "its fahv_law.h is version 2"),
        (
            ("static int engaged;", f"static int engaged; {EARLY_CRASH}"),
            "it crashed with SIGABRT as it was loaded",
        ),
        ((" fahv_law = {", " other = {"), "it does not define fahv_law"),
        (('"phi_integral"', '"phi integral"'), "signal 'phi integral'"),
        (('{"k_alpha", 8.5}', '{"k_altitude", 8.5}'), "a name of its own"),
    ],
)
def test_a_wrong_library_is_refused(edit, message):
    with pytest.raises(hil.InputError, match=message):
        hil.run(mode="inprocess", law=c_law("c", edit))


@pytest.mark.parametrize(
    ("settings", "message"), [({"k_alfa": 1}, "did you mean k_alpha"), ({"k_alpha": "1"}, "Expected `float`")]
)
def test_a_wrong_setting_is_refused(library, settings, message):
    with pytest.raises(hil.InputError, match=message):
        hil.run(mode="inprocess", overrides={"controller": {"law": library} | settings})


def test_a_library_for_another_processor_is_named_and_bundled_only_for_that(library):
    image = bytearray(Path(library).read_bytes())
    other = "aarch64" if image[18] == 62 else "x86_64"
    image[18] = 62 + 183 - image[18]
    Path("other.so").write_bytes(image)
    with pytest.raises(hil.InputError, match=f"it is built for {other}"):
        hil.run(mode="inprocess", law="other.so")
    law_files.place(Path("other.so"), Path("bundle/other.so"), other, "cc")
    with pytest.raises(hil.InputError, match=f"its Makefile built it for .*, not {other}"):
        law_files.place(Path(library), Path("again/liblaw.so"), other, "cc")


def test_the_manuals_wrapper_of_generated_code_flies():
    (wrapper,) = re.findall(r"```c\n(.*?)```", (ROOT / "docs/own-controller.md").read_text(), re.S)
    folder = Path(c_law("c")).parent
    (folder / "law.c").write_text(wrapper)
    (folder / "pilot.h").write_text(
        "struct { double V, gamma, h, alpha, q, V_ref, h_ref; } pilot_U;"
        "struct { double phi, elevator, margin; } pilot_Y; struct { double gain; } pilot_P; static int calls;"
        "static void pilot_initialize(void) {}"
        "static void pilot_step(void) { pilot_Y.margin = pilot_P.gain * calls++; }"
    )
    subprocess.run(["make", "-sBC", folder], check=True)
    for _ in range(2):  # the count starts afresh
        run = hil.run(
            mode="inprocess", duration_s=0.003, law=folder / "liblaw.so", overrides={"controller.gain": 2}
        )
        assert run["law_margin"].tolist() == [0, 2, 4]
    assert "1000 Hz" in hil.run(mode="inprocess", rate_hz=100, law=folder / "liblaw.so").summary["reasons"][0]
