"""A short run of `differential.py`, whose own text says how to repeat a failure or to run it at length."""

from differential import Tally

import certified_gp as cgp


def test_every_way_of_asking_agrees_with_the_definitions():
    tally = Tally()
    for number in range(60):
        tally.ask(0, number)
    assert not tally.failures, "\n".join(tally.failures)
    assert not tally.too_open(), str(tally)


def test_leaving_answers_open_does_not_pass(monkeypatch):
    maximize, tally = cgp.maximize, Tally()
    monkeypatch.setattr(cgp, "maximize", lambda *given, **named: maximize(*given, **named | {"budget": 0}))
    for number in range(4):
        tally.ask(0, number)
    assert not tally.failures
    assert "maximum" in tally.too_open()
