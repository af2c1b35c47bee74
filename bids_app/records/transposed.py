"""Signs, in the values alone, that tables of series have a region in each row."""

from collections.abc import Sequence

import numpy as np

from bids_app.records.arrays import Floats

MIN_SIZE = 12  # The values of a table with fewer rows or columns are no evidence.
MIN_SPECTRUM_LENGTH = 50
MAX_ROWS_COMPARED = 100
MIN_SIMILARITY = 0.15  # People who are less alike than this share no structure.


def majority(votes: Sequence[bool]) -> bool:
    return 2 * sum(votes) > len(votes)


def evidence_of_region_rows(tables: Sequence[Floats]) -> str | None:
    """What in the values shows that rows are regions. No such sign arises when they are volumes."""
    tables = [table for table in tables if min(table.shape) >= MIN_SIZE and np.ptp(table)]
    if majority([20 * _median_step(table) < _median_step(table.T) for table in tables]):
        return "each row has its own level, and hardly varies"
    if len(tables) > 1:
        of_rows = _similarity_between_people(tables)
        of_columns = _similarity_between_people([table.T for table in tables])
        if max(of_rows, of_columns) > max(MIN_SIMILARITY, 3 * min(of_rows, of_columns)):
            if of_rows > of_columns:
                return "the correlations between rows are similar in everyone"
            return None
    long_tables = [table for table in tables if table.shape[1] >= MIN_SPECTRUM_LENGTH]
    if majority([_only_rows_are_filtered(table) for table in long_tables]):
        return "the rows, and not the columns, are filtered signals"
    return None


def _similarity_between_people(tables: Sequence[Floats]) -> float:
    """The median correlation, over pairs of people, of their correlations between rows.

    People share their networks, but not what happens at a given moment. They do share the
    autocorrelation of volumes, so the mean correlation at each lag is subtracted first.
    """
    n_rows = min(MAX_ROWS_COMPARED, *map(len, tables))
    first, second = np.triu_indices(n_rows, 1)
    lag = second - first - 1
    patterns = []
    for table in tables:
        correlations = _correlate_rows(table[:n_rows])[first, second]
        mean_by_lag = np.bincount(lag, correlations) / np.bincount(lag)
        patterns.append(correlations - mean_by_lag[lag])
    similarities = _correlate_rows(np.array(patterns))
    return float(np.median(similarities[np.triu_indices(len(tables), 1)]))


def _correlate_rows(table: Floats) -> Floats:
    rows = _normalise_rows(table)
    # Unlike `@`, einsum starts no BLAS threads, which would not pay at this size.
    return np.asarray(np.einsum("ik,jk", rows, rows))


def _normalise_rows(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-100))


def _median_step(table: Floats) -> float:
    """The median change along a sample of rows. Steps of zero lie between missing values."""
    stride = max(len(table) // 16, 1)
    steps = np.abs(np.diff(table[::stride]))
    return float(np.median(steps[steps > 0])) if steps.any() else np.nan


def _only_rows_are_filtered(table: Floats) -> bool:
    """A filter removes a signal's highest frequencies. A sweep across regions keeps them."""
    return _high_frequency_ratio(table) < 0.01 and _high_frequency_ratio(table.T) > 0.05


def _high_frequency_ratio(table: Floats) -> float:
    """The rows' power in the top fifth of the frequencies, relative to the lower middle ones."""
    spectra = np.fft.rfft(_normalise_rows(table) * np.hanning(table.shape[1]))
    power = (np.abs(spectra) ** 2).sum(axis=0)
    middle = power[len(power) // 8 : len(power) // 2].mean()
    top = power[-len(power) // 5 :].mean()
    return float(top / middle) if middle else 1.0
