"""Parameters and their grids, as asides in a sentence."""

from collections.abc import Mapping, Sequence

from bids_app.records.results import MethodSummary
from bids_app.report.words import listed, plain

Grid = Mapping[str, float | Sequence[float | str]]


def grid_of(method: MethodSummary, *, own: bool) -> Grid:
    """The network method's own parameters, or else those of the steps after it."""
    prefix = f"{method['network_method']}."
    return {
        key.removeprefix(prefix): values
        for key, values in method["grid"].items()
        if "." in key and key.startswith(prefix) == own
    }


def parameters(grid: Grid) -> str:
    def described(name: str, given: float | Sequence[float | str]) -> str:
        values = sorted(given) if isinstance(given, Sequence) else [given]
        if len(values) > 5:
            return f"{name}: {len(values)} values from {plain(values[0])} to {plain(values[-1])}"
        return f"{name} = {listed(map(plain, values), 'or')}"

    return aside([described(name, values) for name, values in grid.items()])


def aside(notes: Sequence[str]) -> str:
    return f" ({'; '.join(notes)})" if notes else ""
