"""The cpc and profile providers, which sample on counters and on timers."""

import pytest

PAGES = 2000


@pytest.fixture
def count(fathom, compile_program):
    def firings(probe, condition="1", side="user"):
        result = fathom.trace(f"{probe} /pid == $target && {condition}/ {{ @ = count(); }}",
                              "-c", f"{compile_program('page_toucher.c')} {side}")
        return int(result.lines[0]) if result.lines else 0
    return firings


def test_a_software_event_fires_once_for_each_count(count):
    assert PAGES <= count("cpc:::page_faults-user-1", "arg0 == 0 && arg1 != 0") < PAGES + 200
    assert PAGES / 100 - 5 <= count("page_faults-all-100") <= PAGES / 100 + 10


def test_the_mode_leaves_out_the_other_side(count):
    """Under "kernel" the program has read() touch its pages. It always takes a few faults of its own too."""
    assert PAGES <= count("cpc:::page_faults-kernel-1", "arg0 != 0 && arg1 == 0", side="kernel") < PAGES + 100
    assert count("cpc:::page_faults-kernel-1") < 100
    assert 0 < count("cpc:::page_faults-user-1", side="kernel") < 200


@pytest.mark.parametrize("probe", ["cpc:::cpu_clock-user-1000000", "profile-997"])
def test_samples_land_where_the_time_goes(fathom, compile_program, probe):
    result = fathom.trace(f"{probe} /pid == $target && arg1/ {{ @[ufunc(arg1)] = count(); }}",
                          "-c", compile_program("page_toucher.c"))
    assert result.rows[-1][0] == "page_toucher`spin"


def test_a_tick_fires_on_one_cpu(fathom):
    result = fathom.trace("tick-5ms { @[cpu] = count(); } tick-5ms /++ticks == 20/ { exit(0); }")
    assert len(result.rows) == 1


def test_a_hardware_event_works_if_listed_and_is_refused_if_not(fathom, count):
    listing = fathom.run("-l", "-n", "cpc:::", check=True).stdout
    assert "cpu_clock-all-" in listing
    if " instructions-all-" in listing:
        assert count("cpc:::PAPI_tot_ins-user-1000000") > 10
    else:
        result = fathom.run("-n", "cpc:::PAPI_tot_ins-user-1000000")
        assert result.status == 1
        assert "has no counter for PAPI_tot_ins" in result.stderr


@pytest.mark.parametrize("probe, words", [
    ("cpc:::page_faults", "EVENT-MODE-COUNT"),
    ("cpc:::cache_misses-all-10", "at least 5000"),
    ("cpc:::teapots-all-10000", "no such event"),
    ("tick-0", "at least 200us"),
    ("profile-199us", "at least 200us"),
])
def test_a_bad_name_gets_advice(fathom, probe, words):
    result = fathom.run("-n", probe)
    assert result.status == 1
    assert words in result.stderr
