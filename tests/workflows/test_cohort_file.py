"""One file for the cohort gives the results of a file for each person."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.spatial.distance import squareform

from bids_app.simulate.cohort import simulate_cohort
from tests.workflows.commands import QUICK, fbnclass, only, result, table

SCORED = ["participant_id", "true", "predicted", "score"]


def write_forms(folder, seed):
    """The same networks, as a file each and in two cohort files. People come in no order."""
    cohort = simulate_cohort(18, regions=30, volumes=90, seed=seed)
    order = np.random.default_rng(seed).permutation(18)
    networks = np.array([np.corrcoef(cohort.series[place].T) for place in order])
    labels = cohort.labels.iloc[order][["participant_id", "group", "age"]]
    for name in ("each", "stack"):
        (folder / name).mkdir(parents=True)
    for person, network in zip(labels["participant_id"], networks, strict=True):
        np.save(folder / "each" / person, network)
    savemat(folder / "stack" / "all.mat", {"all_mats": np.moveaxis(networks, 0, 2)})
    edges = [squareform(network, checks=False) for network in networks]
    pd.DataFrame(edges, labels["participant_id"])[::-1].to_csv(folder / "edges.csv")
    labels.to_csv(folder / "labels.csv", index=False)
    return folder


FORMS = {
    "each": (),
    "stack": (),
    "stack/all.mat": (),
    "edges.csv": ("--input-format", "edges-by-row"),
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = write_forms(tmp_path_factory.mktemp("trained"), seed=1)
    for place, (form, options) in enumerate(FORMS.items()):
        labels = ("--labels", folder / "labels.csv")
        fbnclass(folder / form, folder / f"out{place}", "group", *labels, *options, *QUICK)
    return folder


def test_the_group_level(trained):
    expected = result(trained / "out0", "predictions")[SCORED]
    for place in (1, 2, 3):
        pd.testing.assert_frame_equal(
            result(trained / f"out{place}", "predictions")[SCORED], expected
        )


def test_the_predict_level(trained, tmp_path):
    """The new people have the training people's IDs, and their file has the same name."""
    new = write_forms(tmp_path, seed=2)
    tables = []
    for place, (form, options) in enumerate(FORMS.items()):
        model = ("--model", only(trained / f"out{place}", "group/*/model-logeuclid"))
        labels = ("--labels", new / "labels.csv")
        fbnclass(
            new / form, new / f"out{place}", "predict", *model, *labels, *options, "--no-reports"
        )
        tables.append(table(only(new / f"out{place}", "predict/*/predictions.tsv")))
    assert len(tables[0]) == 18 and not tables[0]["in_training"].any()
    for other in tables[1:]:
        columns = [*SCORED, "in_training"]
        pd.testing.assert_frame_equal(other[columns], tables[0][columns])


def test_a_changed_file_is_analysed_again(tmp_path):
    folder = write_forms(tmp_path, seed=1)
    command = (folder / "stack", folder / "out", "group", "--labels", folder / "labels.csv", *QUICK)
    fbnclass(*command)
    assert "Nothing has changed" in fbnclass(*command).log
    other = write_forms(tmp_path / "other", seed=2)
    (other / "stack/all.mat").replace(folder / "stack/all.mat")
    assert "have changed" in fbnclass(*command).log
