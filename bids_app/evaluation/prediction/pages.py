"""A printable page for each person who was predicted."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.models.trained import TrainedModel
from bids_app.evaluation.prediction.contributions import contribution_table, standardised_features
from bids_app.evaluation.prediction.predict import NUMBER
from bids_app.evaluation.prediction.scores import score_names
from bids_app.evaluation.prediction.sites import adapted_sites, site_names
from bids_app.outputs.files import text_bytes
from bids_app.parallel import batches, run_tasks
from bids_app.parallel.progress import progress
from bids_app.records.arrays import Indices
from bids_app.records.card import ScanFindings
from bids_app.records.provenance import Provenance

PEOPLE_AT_ONCE = 64  # each has a table of all the model's features


def person_pages(
    model: TrainedModel, table: pd.DataFrame, cohort: Cohort, about: Provenance
) -> Iterator[dict[str, bytes]]:
    """The pages by file name, a batch at a time. `table` has a row for each of the cohort's."""
    from bids_app.report.patient import patient_page  # and so matplotlib

    card = model.described()
    rows_of = table.groupby("participant_id").indices
    people = list(rows_of)
    with progress("Drawing pages", len(people)) as advance:
        for batch in batches(len(people), PEOPLE_AT_ONCE):
            rows = np.concatenate([rows_of[person] for person in people[batch]])
            scans = dict(zip(rows, _findings(model, table, cohort, rows), strict=True))
            tasks = ((card, [scans[row] for row in rows_of[p]], about) for p in people[batch])
            pages = run_tasks(patient_page, tasks, processes=True)
            yield {
                f"{person}.html": text_bytes(page)
                for person, page in zip(people[batch], pages, strict=True)
            }
            advance(len(people[batch]))


def _findings(
    model: TrainedModel, table: pd.DataFrame, cohort: Cohort, rows: Indices
) -> Iterator[ScanFindings]:
    features, n_nodes = standardised_features(model, cohort, rows)
    columns = table[score_names(model)].to_numpy(float).argmax(axis=1)
    is_adapted = table.reindex(columns=["adapted"])["adapted"].eq(True)
    sites = adapted_sites(model, site_names(table)).where(is_adapted)
    ages = table.reindex(columns=[f"{NUMBER}age"]).iloc[:, 0].astype(float)
    norms = next(iter(model.norms.values()), None)
    for row, of_scan in zip(rows, features, strict=True):
        adaptation = model.adaptations.get(sites.iloc[row])
        # At an adapted site, much of any difference from the training scans is the scanner's.
        usual = adaptation.mean_features if adaptation else np.zeros_like(of_scan)
        yield ScanFindings(
            row=table.iloc[row],
            n_reference=adaptation.n_people if adaptation else 0,
            adapted_site=sites.iloc[row] if adaptation else "",
            training_quantiles=model.held_out.quantiles[:, columns[row]]
            if model.held_out
            else None,
            usual_typicality=norms.typicality.median if norms else np.nan,
            age=ages.iloc[row],
            contributions=contribution_table(model, of_scan, usual, n_nodes, columns[row]),
        )
