"""A solver that stops short says so, however it was reached."""

import pytest

from bids_app.networks import GSR, SR, admm
from bids_app.simulate.cohort import simulate_cohort
from tests.evaluation.studies import run

COHORT = simulate_cohort(12, regions=10, volumes=60)
WARNING = "networks did not converge"


@pytest.mark.parametrize("method", [SR, GSR])
def test_a_transformer_warns(method, monkeypatch, caplog):
    fitted = method().fit(COHORT.series)
    fitted.transform(COHORT.series)
    assert not caplog.text
    monkeypatch.setattr(admm, "MOST_ROUNDS", 2)
    fitted.transform(COHORT.series)
    method().fit_transform(COHORT.series)
    assert caplog.text.count(f"12 of {fitted.entry.name}'s {WARNING}") == 2


def test_an_analysis_warns_of_its_noisy_repeats_too(monkeypatch, caplog):
    monkeypatch.setattr(admm, "MOST_ROUNDS", 2)
    options = {"methods": ["sr"], "params": {"sr.lambda": 0.05}, "noise_snr": [0], "cv": "site"}
    summary = run(COHORT.series, COHORT.labels, **options).results.summary
    assert caplog.text.count(WARNING) == 2
    assert summary["notices"][-1].startswith(f"With noise at 0 dB: 12 of sr's {WARNING}")
