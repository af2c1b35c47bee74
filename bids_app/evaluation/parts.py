"""The parts of an analysis that may be given by name or as scikit-learn objects.

Objects are recognised by their methods, so that `--help` need not import scikit-learn.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, count
from numbers import Integral, Real
from typing import Any, Protocol

from bids_app.errors import UsageError, counted, unknown
from bids_app.evaluation.catalogue import StepEntry
from bids_app.records import limits
from bids_app.records.parameter import Parameter


class SklearnEstimator(Protocol):
    """A transformer, classifier or regressor."""

    def fit(self, *arguments: Any, **keywords: Any) -> Any: ...
    def get_params(self, deep: bool = True) -> Any: ...
    def __getattr__(self, name: str) -> Any: ...


class SklearnSplitter(Protocol):
    def split(self, X: Any, y: Any, groups: Any) -> Iterable[tuple[Any, Any]]: ...


Part = str | SklearnEstimator
Grids = dict[str, tuple[Any, ...]]  # the values of each parameter, keyed as `owner.parameter`


def as_tuple(given: Any) -> tuple[Any, ...]:
    """One item or several, without repeats."""
    return (given,) if _is_one(given) else tuple(dict.fromkeys(given))


def _is_one(given: object) -> bool:
    """A Pipeline is one item, although it is iterable."""
    return isinstance(given, str) or hasattr(given, "fit") or not isinstance(given, Iterable)


def checked_names(kind: str, given: Any, choices: Collection[str]) -> tuple[str, ...]:
    for name in as_tuple(given):
        if str(name).lower() not in choices:
            raise unknown(kind, str(name), choices)
    return as_tuple(name.lower() for name in as_tuple(given))


def checked_parts(kind: str, given: Any, choices: Collection[str], needs: str) -> tuple[Part, ...]:
    """Names from `choices`, and scikit-learn objects that have the method `needs`."""
    parts: list[Part] = []
    for part in as_tuple(given):
        if isinstance(part, str):
            parts += checked_names(kind, part, choices)
        elif isinstance(part, type):
            raise UsageError(f"Give an instance as the {kind}: {part.__name__}(), with brackets.")
        elif all(hasattr(part, method) for method in ("get_params", "fit", needs)):
            parts.append(part)
        else:
            raise UsageError(
                f"The {kind} {part!r} is neither a name nor a scikit-learn object with "
                f"`get_params`, `fit` and `{needs}`."
            )
    return as_tuple(parts)


def checked_splits(cv: Any) -> Any:
    """A name or a splitter as it is, and anything else as a list of (train, test) pairs."""
    if hasattr(cv, "test_fold"):  # a PredefinedSplit counts the rows as they were given
        cv = cv.split()
    if isinstance(cv, str) or (hasattr(cv, "split") and not isinstance(cv, type)):
        return cv
    try:
        return [(list(train), list(test)) for train, test in cv]
    except (TypeError, ValueError):
        raise UsageError(
            f"cv must be a name, a splitter such as StratifiedKFold(), or a list of (train, test) "
            f"pairs, not {cv!r:.60}. For a number of folds, give folds.",
            option="cv",
        ) from None


def by_name(parts: Sequence[Part], taken: Collection[str] = ()) -> dict[str, Part]:
    """An object is named after its class, as in `make_pipeline`, and numbered if that is taken."""
    named: dict[str, Part] = {}
    for part in parts:
        if isinstance(part, str):
            named[part] = part
            continue
        stem = type(part).__name__.lower()
        names = chain([stem], (f"{stem}-{number}" for number in count(2)))
        named[next(name for name in names if name not in (*named, *parts, *taken))] = part
    return named


def describe_part(part: object) -> str:
    """As it was written, on one line."""
    return part if isinstance(part, str) else " ".join(repr(part).split())


def describe_splits(cv: object) -> str:
    return counted(len(cv), "predefined split") if isinstance(cv, list) else describe_part(cv)


def as_shown(values: Sequence[Any]) -> list[float] | list[str]:
    """A parameter's values for a table: all numbers, or else all text."""
    if all(isinstance(value, Real) and not isinstance(value, bool) for value in values):
        return [int(value) if isinstance(value, Integral) else float(value) for value in values]
    return [describe_part(value) for value in values]


def estimator_entry(name: str, estimator: SklearnEstimator) -> StepEntry:
    """Nothing is assumed of it, so it counts as non-linear."""
    return StepEntry(name, "", describe_part(estimator), regresses=True, linear=False)


def checked_grids(
    params: Mapping[str, Any],
    ours: Mapping[str, Sequence[Parameter]],
    theirs: Mapping[str, SklearnEstimator],
    used: Collection[str],
) -> Grids:
    """`ours` has the parameters of our steps, with their ranges; `theirs` the user's objects."""
    known: dict[str, Parameter | None] = {
        f"{owner}.{parameter.name}": parameter
        for owner, parameters in ours.items()
        for parameter in parameters
        if owner not in theirs
    }
    for owner, estimator in theirs.items():
        known |= {f"{owner}.{name}": None for name in estimator.get_params()}
    spellings = {key.lower(): key for key in known}
    grids = {}
    for typed, given in params.items():
        key = typed if typed in known else spellings.get(typed.lower())
        if key is None:
            usable = [key for key in known if key.partition(".")[0] in used]
            raise unknown("parameter", typed, usable or known)
        owner = key.partition(".")[0]
        if owner not in used:
            raise UsageError(
                f"{key} would do nothing: this analysis does not use {owner}.", option="param"
            )
        values = [given] if _is_one(given) else list(given)
        if not 0 < len(values) <= limits.MAX_CANDIDATES:
            raise UsageError(
                f"{typed} needs from 1 to {limits.MAX_CANDIDATES:,} values.", option="param"
            )
        parameter = known[key]
        if parameter:
            values = sorted({parameter.check(owner, value) for value in values})
        grids[key] = tuple(values)
    return grids
