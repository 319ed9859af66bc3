"""The time left, on a clock that the test moves."""

import sys

import pytest

from cran_opt import progress


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(progress, "monotonic", lambda: now[0])
    return now


def test_the_time_left_follows_the_work_and_not_what_was_stored(clock, capsys):
    with progress.counting("run", 100, 97, True, work_left=40) as advance:
        clock[0] = 60
        advance(work=30)
    assert capsys.readouterr().err == "98 of 100 runs done, after 01:00, with about 00:20 left\n"


def test_a_log_gets_a_line_every_half_minute(clock, capsys):
    with progress.counting("run", 1000, 0, True) as advance:
        for _ in range(12):
            clock[0] += 10
            advance()
    lines = capsys.readouterr().err.splitlines()
    assert [line.split()[0] for line in lines] == ["3", "6", "9", "12"]


def test_a_terminal_gets_a_bar_with_the_time_left(clock, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress.counting("slot", 4, 0, True) as advance:
        clock[0] = 5
        advance()
        progress.notify("A line, after which the bar is drawn again.")
    shown = capsys.readouterr().err
    assert "25%" in shown and "1 of 4 slots done, after 00:05, with about 00:15 left" in shown
