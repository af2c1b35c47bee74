"""Everything that the inner search may choose from, for one specification."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import prod
from pkgutil import resolve_name
from statistics import median_low
from typing import Any, Self

import pandas as pd
from sklearn.base import clone

from bids_app.errors import DataError, UsageError
from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.catalogue import SELECTORS, StepEntry
from bids_app.evaluation.methods.ready_made import LogOfMatrix, method_for
from bids_app.evaluation.methods.transformer import UserTransformer
from bids_app.evaluation.parts import as_shown
from bids_app.evaluation.search.specification import Specification
from bids_app.evaluation.steps.estimator import Estimator
from bids_app.evaluation.steps.pipeline import Pipeline
from bids_app.evaluation.steps.user_estimator import UserEstimator
from bids_app.networks.method import NetworkMethod
from bids_app.networks.windows import WindowedMethod
from bids_app.records import limits
from bids_app.records.notice import Notice, Notify
from bids_app.records.parameter import Parameter, Point, expand
from bids_app.records.regions import modules_of
from bids_app.records.sample import Sample

Choice = dict[str, float | str]  # keyed as on the command line


@dataclass(frozen=True, eq=False)
class Candidates:
    """They are numbered by grid point, then features, then estimator: strongest penalty first."""

    specification: Specification
    method: NetworkMethod
    grid: list[Point]
    shown_grid: list[Choice]  # the same points, as the tables show them
    features: Sequence[str]
    estimators: list[tuple[Choice, Estimator]]

    @classmethod
    def of(
        cls,
        specification: Specification,
        analysis: Analysis,
        samples: Sequence[Sample],
        regions: pd.DataFrame,
    ) -> Self:
        name = specification.method
        _check_count(name, analysis)
        method, grid = _method_and_grid(name, analysis, samples)
        steps = product(analysis.selectors_of(name), analysis.classifiers)
        return cls(
            specification,
            method.for_regions(modules_of(regions)),
            grid,
            [_shown(name, point, analysis) for point in grid],
            analysis.features_of(name),
            [each for select, last in steps for each in _estimators(select, last, analysis)],
        )

    def __len__(self) -> int:
        return len(self.grid) * len(self.features) * len(self.estimators)

    @property
    def name(self) -> str:
        return self.specification.name

    def number(self, point: int, features: int, estimator: int) -> int:
        return (point * len(self.features) + features) * len(self.estimators) + estimator

    @cached_property
    def choices(self) -> list[Choice]:
        combinations = product(self.shown_grid, self.features, self.estimators)
        return [point | {"features": kind} | steps for point, kind, (steps, _) in combinations]

    @cached_property
    def values(self) -> dict[str, list[float | str]]:
        """The values of each parameter and step."""
        keys = dict.fromkeys(key for choice in self.choices for key in choice)
        return {key: sorted({c[key] for c in self.choices if key in c}) for key in keys}

    @property
    def searched(self) -> list[str]:
        return [key for key, values in self.values.items() if len(values) > 1]

    @property
    def middle(self) -> int:
        """The place of the grid point nearest each parameter's middle value. No label shapes it."""
        grid = self.shown_grid
        middle = {key: median_low({point[key] for point in grid}) for key in grid[0]}
        misses = [sum(point[key] != middle[key] for key in middle) for point in grid]
        return misses.index(min(misses))

    def needs_inner_folds(self, analysis: Analysis) -> bool:
        chooses = len(self) > 1 or analysis.combines_methods or analysis.tunes_itself
        return chooses or bool(analysis.clinical_predictors) or analysis.inner_threshold

    def suited_to(self, samples: Sequence[Sample], analysis: Analysis, notify: Notify) -> Self:
        """Without the default grid points that cannot serve these samples. A user's must all."""
        name = self.specification.method
        if isinstance(self.method, LogOfMatrix) and self.method.indefinite:
            form = "Fisher z" if self.method.fisher_z else "correlations"
            text = (
                f"The matrices were read as {form}. Some have negative eigenvalues, as after a "
                f"threshold or absolute values, and {name} sets those to zero."
            )
            notify(Notice("indefinite_matrices", text))
        objections = {i: self.method.objection(samples, p) for i, p in enumerate(self.grid)}
        usable = [place for place, objection in objections.items() if not objection]
        if len(usable) == len(self.grid):
            return self
        failures = {place: why for place, why in reversed(objections.items()) if why}
        for place, why in failures.items():
            if not usable or self._loses_typed_value(place, usable, analysis):
                raise DataError(f"{name} cannot run: {why}", option="method")

        text = f"{name} keeps {len(usable)} of its {len(self.grid)} grid points"
        if isinstance(self.method, WindowedMethod) and analysis.protocol.refits_networks:
            # A short scan must not narrow the search of a fold that holds it out.
            partly_usable = [
                place
                for place in failures
                if not all(self.method.objection([s], self.grid[place]) for s in samples)
            ]
            if partly_usable:
                text += " where it trains on the shortest scans"
                usable = sorted(usable + partly_usable)
        notify(Notice("smaller_grid", f"{text}: {next(iter(failures.values()))}"))
        return replace(
            self,
            grid=[self.grid[place] for place in usable],
            shown_grid=[self.shown_grid[place] for place in usable],
        )

    def _loses_typed_value(self, place: int, usable: list[int], analysis: Analysis) -> bool:
        """Whether this point has a value that the user gave, and that no usable point has."""
        return any(
            key in analysis.params and all(self.shown_grid[other][key] != value for other in usable)
            for key, value in self.shown_grid[place].items()
        )


def _method_and_grid(
    name: str, analysis: Analysis, samples: Sequence[Sample]
) -> tuple[NetworkMethod, list[Point]]:
    given = analysis.objects.get(name)
    if given is None:
        method = method_for(name, samples, analysis.ready_made)
        if "all_windows" in method.get_params():
            method.set_params(all_windows=not analysis.protocol.refits_networks)
        return method, expand(name, method.entry.parameters, analysis.params)
    if isinstance(given, NetworkMethod):
        own_values = {f"{name}.{key}": [value] for key, value in given.point.items()}
        grid = expand(name, given.entry.parameters, {**own_values, **analysis.params})
        return clone(given), grid
    grid = _users_grid(name, analysis)
    return UserTransformer.of(given, name, grid), grid


def _estimators(select: str, last: str, analysis: Analysis) -> Iterator[tuple[Choice, Estimator]]:
    """One for each combination of these selectors' and this classifier's parameter values."""
    entries = [*SELECTORS[select], analysis.classifiers[last]]
    for points in product(*(_step_grid(entry, analysis) for entry in entries)):
        choice: Choice = {"select": select, "classifier": last}
        steps = []
        for entry, point in zip(entries, points, strict=True):
            choice |= _shown(entry.name, point, analysis)
            steps.append(_step(entry, point, analysis))
        *selectors, classifier = steps
        if entries[-1].whole:
            yield choice, classifier
        else:
            yield choice, Pipeline(tuple(selectors), analysis.scaled, classifier)


def _step_grid(entry: StepEntry, analysis: Analysis) -> list[Point]:
    if entry.location:
        return expand(entry.name, entry.parameters, analysis.params)
    return _users_grid(entry.name, analysis)


def _step(entry: StepEntry, point: Point, analysis: Analysis) -> Any:
    settings = point, analysis.regress, analysis.balances_classes, analysis.random_seed
    if entry.location:
        return resolve_name(f"bids_app.evaluation.steps.{entry.location}")(*settings)
    return UserEstimator(*settings, analysis.objects[entry.name])


def _users_grid(name: str, analysis: Analysis) -> list[Point]:
    """Every combination of the values given for one of the user's objects, in the order given."""
    axes = {
        key.removeprefix(f"{name}."): values
        for key, values in analysis.params.items()
        if key.startswith(f"{name}.")
    }
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _shown(owner: str, point: Point, analysis: Analysis) -> Choice:
    """A user's object may take values of any type, which a table shows as text."""
    choice: Choice = {}
    for name, value in point.items():
        key = f"{owner}.{name}"
        choice[key] = as_shown([value, *analysis.params.get(key, ())])[0]
    return choice


def _check_count(method: str, analysis: Analysis) -> None:
    """Counted without listing them, so that far too many are refused at once."""

    def count(owner: str, parameters: Sequence[Parameter]) -> int:
        defaults = {f"{owner}.{p.name}": p.default for p in parameters}
        given = {k: v for k, v in analysis.params.items() if k.startswith(f"{owner}.")}
        axes = given if owner in analysis.objects else defaults | given
        return prod(len(values) or 1 for values in axes.values())

    selections = sum(
        prod(count(step.name, step.parameters) for step in SELECTORS[select])
        for select in analysis.selectors_of(method)
    )
    classifiers = sum(count(name, e.parameters) for name, e in analysis.classifiers.items())
    networks = count(method, analysis.method_entry(method).parameters)
    total = networks * len(analysis.features_of(method)) * selections * classifiers
    if total > limits.MAX_CANDIDATES:
        raise UsageError(
            f"{method} would search {total:,} candidates; the limit is "
            f"{limits.MAX_CANDIDATES:,}. Give --param fewer values.",
            option="param",
        )
