"""Whether a model has seen someone. Two studies may share IDs, so an ID alone does not tell."""

from collections.abc import Iterator
from functools import reduce
from operator import or_

import numpy as np
import pandas as pd

from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.cohort.likeness import CLEAR_MARGIN, FEWEST_GROUPS, ONE_PERSON_R, Likeness
from bids_app.evaluation.models.people import People
from bids_app.evaluation.models.traces import run_hashes
from bids_app.evaluation.models.trained import TrainedModel, atlas_in
from bids_app.evaluation.study import Study
from bids_app.formats.tables import same_value
from bids_app.labels.families import same_kind
from bids_app.parallel import run_tasks
from bids_app.records.arrays import AnyArray, Floats, Indices, Mask
from bids_app.records.exclusions import Exclusion
from bids_app.records.notice import Notice

FEWEST_NAMESAKES = 5  # before they say anything about a whole study
# The test of likeness is cubic in the scans. Of a large study it needs only so many strangers, and
# the scans that are nearest to each new one.
MOST_STRANGERS = 500
NEAREST = 3
SURE_Z = 5  # SDs of likeness
COPY_Z = 20  # as alike as one scan is to itself, trimmed or processed otherwise
EVIDENCE = ["in_training", "scan_in_training", "id_in_training", "most_like_namesake"]
RELATED = "family_in_training"
UNCHECKED = "overlap_unchecked"  # a kind of notice

IN_TRAINING = Exclusion(
    "not_chosen", "The model was trained on this person.", "In the training set"
)
RELATIVE = Exclusion(
    "not_chosen", "The model was trained on a relative.", "Related to someone in the training set"
)
UNLABELLED = Exclusion("unlabelled", "It has no label that the model knows.", "No label")


def overlap_evidence(model: TrainedModel, study: Study, cohort: Cohort) -> pd.DataFrame:
    """The EVIDENCE columns, and RELATED if families can be compared.

    They are missing where only an absent record could tell.
    """
    atlas = atlas_in(cohort.atlases, model.members[0].atlas)
    nothing = pd.DataFrame(False, index=range(len(cohort)), columns=EVIDENCE)
    table = reduce(or_, (_evidence(each, study, cohort, atlas) for each in model.people), nothing)
    comparable = [people for people in model.people if _compares_families(people, cohort)]
    if comparable:
        table[RELATED] = np.any([_is_related(people, cohort) for people in comparable], axis=0)
    if not model.knows_its_people:
        table[EVIDENCE] = table[EVIDENCE].astype(object).where(table[EVIDENCE])
    return table


def with_verdicts(predictions: pd.DataFrame) -> pd.DataFrame:
    """`in_training` and RELATED, judged by person and in the light of everyone's evidence."""
    table = predictions.copy()
    is_unchecked = table["in_training"].isna()
    table[EVIDENCE] = table.reindex(columns=EVIDENCE).eq(True)
    people = table.groupby("participant_id")[EVIDENCE].any()
    seen = people["in_training"]
    if _is_same_study(people[people["id_in_training"]]):
        seen = seen | people["id_in_training"]
    table["in_training"] = table["participant_id"].map(seen).astype(bool)
    if RELATED in table:
        # A study that gives training IDs to strangers numbers its families separately too.
        is_namesake = table["id_in_training"] & ~table["in_training"]
        is_other_study = table["participant_id"][is_namesake].nunique() >= FEWEST_NAMESAKES
        table[RELATED] = table[RELATED].eq(True) & (not is_other_study)
    if is_unchecked.any():
        is_unknown = is_unchecked & ~table["in_training"]
        table[EVIDENCE] = table[EVIDENCE].astype(object).mask(is_unknown)
    return table


def unscored(table: pd.DataFrame) -> dict[int, Exclusion]:
    """By row, why a prediction says nothing of how well the model works."""
    optional = table.reindex(columns=["true", RELATED])
    has_relative = optional[RELATED].eq(True).groupby(table["participant_id"]).transform("any")
    reasons: dict[int, Exclusion] = {}
    for applies, reason in (
        (table["in_training"].eq(True), IN_TRAINING),
        (has_relative, RELATIVE),
        (optional["true"].isna(), UNLABELLED),
    ):
        for row in np.flatnonzero(applies).tolist():
            reasons.setdefault(row, reason)
    return reasons


def overlap_notices(model: TrainedModel, cohort: Cohort) -> Iterator[Notice]:
    if not model.knows_its_people:
        where = "It stays in the analysis folder, and is not part of the model's."
        if model.absent_people:
            where = f"It is {model.absent_people[0]}, and is looked for beside the model's folder."
        text = (
            "Whether any of these people were in training could not be checked, since the record "
            f"of the training people is not at hand. {where}"
        )
        yield Notice(UNCHECKED, text)
    for people in model.people:
        if len(people.families) and cohort.is_labelled.any():
            column = str(people.family_column[0])
            text = (
                "Relatives of training people cannot be left out of the scores: the new labels "
                f"have no column '{column}'."
            )
            if not _compares_families(people, cohort):
                yield Notice("families_unchecked", text, column)


def _evidence(people: People, study: Study, cohort: Cohort, atlas: str) -> pd.DataFrame:
    ids = cohort.labels["participant_id"].to_numpy(str)
    known_hashes = set(people.hashes.tolist())
    samples = [study.atlases[atlas].samples[row] for row in cohort.rows]
    hashes = run_tasks(run_hashes, zip(samples))
    same_scan = np.array([not known_hashes.isdisjoint(of_sample) for of_sample in hashes])
    same_person, most_like_namesake = np.zeros(len(ids), bool), same_scan & np.isin(ids, people.ids)
    if people.has_fingerprints and len(people.ids) + len(ids) >= 2 * FEWEST_GROUPS:
        fingerprints = people.fingerprints_of(study, cohort, atlas)
        same_person, most_like_namesake = _recognised(people, fingerprints, ids, cohort.sites)
    has_file = _has_training_file(people, study, ids)
    seen = same_scan | same_person | has_file
    columns = [seen, same_scan, np.isin(ids, people.ids), most_like_namesake | has_file]
    return pd.DataFrame(dict(zip(EVIDENCE, columns, strict=True)))


def _recognised(
    people: People, fingerprints: Floats, ids: AnyArray, sites: Indices
) -> tuple[Mask, Mask]:
    """Whether each new scan is a known person's, and whether the nearest of them has its ID.

    The known and the new scans face the test by which the folds keep a person's scans together. A
    fold loses nothing by a doubtful tie, whereas this is a statement about someone. So the person
    must also be clearly nearer than the next, and the tie must have some other support.
    """
    rows = _rivals(people.fingerprints, fingerprints)
    n_known = len(rows)
    known_ids = people.ids[rows]
    edges = np.concatenate([people.fingerprints[rows], fingerprints], dtype=np.float32)
    new_sites = sites + people.sites.max() + 2
    likeness = Likeness.of(edges, np.concatenate([people.sites[rows], new_sites]))
    z = likeness.z[n_known:, :n_known]
    nearest, nearest_z = z.argmax(axis=1), z.max(axis=1)
    # The training scans themselves are no sign that people return, which makes the test lenient.
    known_persons = pd.factorize(known_ids)[0]
    is_copy = nearest_z >= COPY_Z
    new_persons = np.where(is_copy, known_persons[nearest], n_known + pd.factorize(ids)[0])
    likely, certain = likeness.groups(np.concatenate([known_persons, new_persons]))

    is_namesake = known_ids[nearest] == ids
    is_supported = is_namesake | (likeness.r[n_known:, :n_known].max(axis=1) >= ONE_PERSON_R)
    for group in certain:
        is_supported[group[group >= n_known] - n_known] = True
    is_tied = np.zeros(len(ids), bool)
    for group in likely:
        known = group[group < n_known]
        new = group[group >= n_known] - n_known
        if len(known):
            others = z[new][:, ~np.isin(known_ids, known_ids[known])]
            margins = z[new][:, known].max(axis=1) - others.max(axis=1, initial=0)
            is_tied[new] = margins >= CLEAR_MARGIN
    is_known = is_tied & is_supported
    if is_known.any():  # where many people return, the test is lenient enough to tie strangers
        is_known &= is_namesake | (nearest_z >= min(np.median(nearest_z[is_known]) / 2, SURE_Z))
    return is_known, is_namesake


def _rivals(known: Floats, new: Floats) -> Indices:
    """The known scans that take part in the test."""
    if len(known) <= MOST_STRANGERS:
        return np.arange(len(known))
    strangers = np.linspace(0, len(known) - 1, MOST_STRANGERS).astype(int)
    mean = np.nan_to_num(known[strangers].astype(np.float32)).mean(axis=0)
    deviations = np.nan_to_num(known - mean, copy=False)
    likeness = np.nan_to_num(new - mean) @ deviations.T / np.linalg.norm(deviations, axis=1)
    return np.union1d(strangers, np.argpartition(-likeness, NEAREST, axis=1)[:, :NEAREST])


def _has_training_file(people: People, study: Study, ids: AnyArray) -> Mask:
    """Whether the input also holds the very file of theirs that the model was trained on."""
    holds_file = study.origin.holds_file
    files = {person: (name, checksum) for person, name, checksum in people.files.tolist()}
    return np.array(
        [bool(holds_file and person in files and holds_file(*files[person])) for person in ids]
    )


def _compares_families(people: People, cohort: Cohort) -> bool:
    """Whether the new labels give families, under a name that means the same as in training."""
    column = cohort.groups.column
    return bool(len(people.families) and column and same_kind(people.family_column[0], column))


def _is_related(people: People, cohort: Cohort) -> Mask:
    ids, families = cohort.labels["participant_id"], cohort.labels["group_id"]
    # Someone with no family has their own ID for one, which a namesake may have had too.
    is_namesake = (families == ids) & ids.isin(people.ids)
    is_known = families.map(same_value).isin(set(map(same_value, people.families.tolist())))
    return (is_known & ~is_namesake).to_numpy(bool)


def _is_same_study(shared_ids: pd.DataFrame) -> bool:
    """Whether most of those who have a training ID prove to be that person."""
    proven = (shared_ids["in_training"] & shared_ids["most_like_namesake"]).sum()
    likely = shared_ids["most_like_namesake"].sum()
    matches = likely if likely >= FEWEST_NAMESAKES else proven
    return bool(2 * matches > len(shared_ids))
