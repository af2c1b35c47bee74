"""How numbers, lists and the metrics' names are written."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import isfinite, nan
from typing import Any

import pandas as pd

from bids_app.report.page import Cell

NOT_KNOWN = "n/a"


@dataclass(frozen=True)
class Metric:
    name: str  # as it reads inside a sentence
    meaning: str
    percent: bool = False
    has_units: bool = False

    @property
    def title(self) -> str:
        return capital(self.name)

    def written(self, value: float) -> str:
        if self.percent:
            return percent(value)
        return number(value) if self.has_units else fixed(value, 3)

    def interval(self, low: float, high: float) -> str:
        return f"{self.written(low)} to {self.written(high)}" if isfinite(low + high) else ""

    def stated(self, value: float, low: float, high: float) -> str:
        """With its interval, for a sentence."""
        interval = self.interval(low, high)
        return self.written(value) + (f" (95% CI {interval})" if interval else "")

    def difference(self, value: float) -> str:
        """In percentage points, where the metric is a percentage."""
        return fixed(100 * value, 1) if self.percent else self.written(value)

    def span(self, low: float, high: float) -> str:
        """The interval where room is short. A dash would be lost beside a minus sign."""
        interval = self.interval(low, high)
        return interval if low < 0 else interval.replace("%", "", 1).replace(" to ", "\N{EN DASH}")


METRICS = {
    "balanced_accuracy": Metric(
        "balanced accuracy", "the proportion classified correctly, averaged over the classes", True
    ),
    "accuracy": Metric("accuracy", "the proportion of all scans classified correctly", True),
    "auc": Metric("AUC", "the area under the ROC curve (0.5 is chance, 1 is perfect)"),
    "within_site_auc": Metric("within-site AUC", "the AUC within each site, averaged"),
    "pooled_balanced_accuracy": Metric("pooled balanced accuracy", "without matching", True),
    "pooled_auc": Metric("pooled AUC", "without matching"),
    "sensitivity": Metric("sensitivity", "the true positive rate", True),
    "specificity": Metric("specificity", "the true negative rate", True),
    "precision": Metric("precision", "the positive predictive value in this sample", True),
    "f1": Metric("F1", "the harmonic mean of precision and sensitivity"),
    "youden": Metric("Youden's J", "sensitivity plus specificity, minus 1"),
    "brier": Metric("Brier score", "the mean squared error of the probabilities (0 is perfect)"),
    "r2": Metric("R²", "the proportion of variance explained (1 is perfect; 0 or less is none)"),
    "r": Metric("correlation r", "the correlation between predicted and observed values"),
    "pooled_r2": Metric("pooled R²", "without matching"),
    "mae": Metric("mean absolute error", "in the units of the target", has_units=True),
}


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def uncapitalised(text: str) -> str:
    return text[:1].lower() + text[1:]


def fixed(value: float, places: int) -> str:
    return f"{value:z.{places}f}" if isfinite(value) else NOT_KNOWN


def percent(value: float, places: int = 1) -> str:
    """In whole numbers, a few are not rounded to none, nor most to all."""
    if not places and 1e-9 < value <= 0.005:
        return "<1%"
    if not places and 0.995 <= value < 1 - 1e-9:
        return ">99%"
    return f"{100 * value:z.{places}f}%" if isfinite(value) else NOT_KNOWN


def points(difference: float) -> str:
    return f"{fixed(100 * difference, 1)} percentage points"


def number(value: float) -> str:
    """Three significant digits, without an exponent for large numbers."""
    if not isfinite(value):
        return NOT_KNOWN
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:z.3g}"


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else fixed(value, 3)


def p_is(value: float) -> str:
    return f"p {'' if value < 0.001 else '= '}{p_value(value)}"


def plain(value: Any) -> str:
    """A setting or a name, whatever its type."""
    if isinstance(value, list | tuple):
        return ", ".join(map(plain, value))
    if pd.isna(value):
        return NOT_KNOWN
    return f"{value:g}" if isinstance(value, float) else str(value)


def class_name(value: object) -> str:
    """A bare code would read as a count."""
    name = plain(value)
    return name if any(map(str.isalpha, name)) else f"class {name}"


def settings(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name} = {plain(value)}" for name, value in values.items())


def counted(count: float, noun: str, plural: str = "") -> str:
    return f"{count:,.0f} {noun if count == 1 else plural or f'{noun}s'}"


def repeated(repeats: int) -> str:
    return {1: "", 2: ", repeated twice"}.get(repeats, f", repeated {repeats} times")


def listed(items: Iterable[str], last: str = "and", most: int = 100) -> str:
    names = list(items)
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else "".join(names)


def value_of(row: "pd.Series[Any]", column: str) -> float:
    value = row.get(column)
    return nan if value is None or pd.isna(value) else float(value)


def count_cell(count: float) -> Cell:
    return Cell(f"{count:,.0f}" if isfinite(count) else NOT_KNOWN, float(count))


def number_cell(value: float) -> Cell:
    return Cell(number(value), value)


def p_cell(value: float) -> Cell:
    return Cell(p_value(value), value)


def metric_cell(row: "pd.Series[Any]", name: str) -> Cell:
    metric, value = METRICS[name], value_of(row, name)
    interval = metric.span(value_of(row, f"{name}_low"), value_of(row, f"{name}_high"))
    return Cell(metric.written(value), value, interval)
