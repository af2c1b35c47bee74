"""How often intervals cover the truth, and how often equally good methods are told apart.

`python -m tests.benchmarks.coverage` prints what docs/metrics.md sums up. Features are Gaussian
and the model is linear, so what each fitted model achieves on the population has a closed form.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from bids_app.evaluation.statistics.bootstrap import LOO_WIDENING, WIDENING
from bids_app.evaluation.statistics.comparisons import compare
from bids_app.evaluation.statistics.metrics import metric_tables
from bids_app.parallel import workers
from tests.evaluation import studies as studies_of
from tests.evaluation.prediction_tables import TWO, table

FEATURES = 50


@dataclass(frozen=True)
class Design:
    people: int
    effect: float  # the distance between the classes' means, or moved per SD of the target
    patients: float | None = 0.5  # their share; None for regression
    cv: str = "kfold"  # stratified 10-fold, 3 repeats; or "loo"


def ridge(x, y):
    centred = x - x.mean(axis=0)
    return np.linalg.solve(centred.T @ centred + FEATURES * np.eye(FEATURES), centred.T @ y)


def classifier(x, y, shift):
    """Weights, intercept, and the true scores. The classes lie about -shift / 2 and shift / 2."""
    weights = ridge(x, y - y.mean())
    intercept = -weights @ (x[y == 0].mean(axis=0) + x[y == 1].mean(axis=0)) / 2
    gap, bias = np.array([shift @ weights, intercept]) / np.linalg.norm(weights)
    accuracy = (ndtr(gap / 2 - bias) + ndtr(gap / 2 + bias)) / 2
    return weights, intercept, {"balanced_accuracy": accuracy, "auc": ndtr(gap / np.sqrt(2))}


def regressor(x, y, shift):
    """The same for a unit normal target, which moves the features by `shift`."""
    weights = ridge(x, y)
    intercept = y.mean() - weights @ x.mean(axis=0)
    slope, noise = shift @ weights, weights @ weights
    r2 = 1 - (1 - slope) ** 2 - noise - intercept**2
    return weights, intercept, {"r2": r2, "r": slope / np.sqrt(slope**2 + noise)}


def study(design, generator):
    """Predictions of two equally good methods, and what each one's models achieve on average."""
    n, shift = design.people, np.full(FEATURES, design.effect / np.sqrt(FEATURES))
    if design.patients is None:
        fit, classes, truth = regressor, None, generator.normal(size=n)
        signal, strata = truth, 0
    else:
        fit, classes, truth = classifier, TWO, (np.arange(n) < design.patients * n).astype(int)
        signal, strata = truth - 0.5, truth
    shuffled = np.argsort(strata + generator.random((3, n)))
    repeats = [np.arange(n)] if design.cv == "loo" else np.argsort(shuffled) % 10
    tables, achieved = [], {}
    for method in "first", "second":
        x, true_scores = generator.normal(size=(n, FEATURES)) + np.outer(signal, shift), []
        for repeat, fold in enumerate(repeats):
            scores = np.empty((n, 1))
            for held in fold == np.unique(fold)[:, None]:
                weights, intercept, true_score = fit(x[~held], truth[~held], shift)
                scores[held, 0] = x[held] @ weights + intercept
                true_scores.append(true_score)
            tables.append(table(truth, scores, classes, method=method, repeat=repeat, fold=fold))
        achieved[method] = pd.DataFrame(true_scores).mean()
    return pd.concat(tables), classes, achieved


def default_model(people, effect, studies, **options):
    """The coverage of the whole product under leave-one-out, on ready-made networks of 435 edges.

    The truth is the score of the saved model on 2,000 new people.
    """
    generator, covered, shift = np.random.default_rng(people), [], effect / np.sqrt(435)

    def draw(sick):
        return generator.normal(size=(len(sick), 435)) + shift * (sick[:, None] - 0.5)

    sick, new = np.arange(people) % 2, np.arange(2_000) % 2
    labels = studies_of.people(np.where(sick, "patient", "control"))
    for _ in range(studies):
        networks = studies_of.as_networks(draw(sick))
        found = studies_of.run(
            networks, labels, defaults=True, methods="matrices", cv="loo", **options
        )
        (member,), row = found.models["matrices"].members, found.results.metrics.iloc[0]
        scores = member.threshold.apply(member.fit.scores(draw(new), None))[:, 0]
        true = {
            "balanced_accuracy": ((scores > 0) == new).mean(),
            "auc": (1 + np.sign(scores[1::2, None] - scores[::2]).mean()) / 2,
        }
        covered.append([row[f"{n}_low"] <= value <= row[f"{n}_high"] for n, value in true.items()])
    return dict(zip(true, np.mean(covered, axis=0), strict=True))


def calibrate(design, studies, seed):
    """For two metrics, the coverage (as reported, unwidened); and the share of false alarms."""
    generator, covered, alarms = np.random.default_rng(seed), {}, []
    for number in range(studies):
        predictions, classes, achieved = study(design, generator)
        alarms.append(compare(predictions, classes, design.cv, number)["p_value"].item() < 0.05)
        for row in metric_tables(predictions, classes, number)["metrics"].to_dict("records"):
            for name, true in achieved[row["method"]].items():
                low, high = row[f"{name}_low"] - row[name], row[f"{name}_high"] - row[name]
                misses = np.array([1, LOO_WIDENING if design.cv == "loo" else WIDENING]) * (
                    true - row[name]
                )
                covered.setdefault(name, []).append((low <= misses) & (misses <= high))
    shares = {name: np.mean(hits, axis=0) for name, hits in covered.items()}
    return {**shares, "false alarms": np.mean(alarms)}


if __name__ == "__main__":
    designs = [Design(people, effect) for people in (40, 100) for effect in (0, 1.5, 3)]
    designs += [Design(400, 1), Design(100, 1.5, 0.2), Design(40, 0, cv="loo")]
    designs += [Design(40, 1.5, cv="loo"), Design(100, 0, None), Design(100, 1.5, None)]
    with workers(1):
        for seed, design in enumerate(designs):
            found = calibrate(design, 250, seed)
            cells = (f"{name} {np.round(100 * share, 1)}" for name, share in found.items())
            print(design, *cells, sep="  ", flush=True)
    for effect in 0, 2:
        print("The default model, leave-one-out:", 40, effect, default_model(40, effect, 150))
