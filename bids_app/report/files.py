"""The report of an analysis or of an external validation, as files."""

from collections.abc import Mapping, Sequence

from bids_app.records.provenance import Provenance
from bids_app.records.results import Results
from bids_app.report.methods import methods_markdown

REPORT = "report.html"
METHODS = "methods.md"


def methods_file(results: Results, about: Provenance) -> dict[str, bytes]:
    return {METHODS: _encoded(methods_markdown(about, results))}


def report_files(
    results: Results,
    about: Provenance,
    formats: Sequence[str],
    pages: Mapping[str, str] | None = None,
) -> dict[str, bytes]:
    """The page, its figures and the methods text. `pages` has each participant's own page."""
    from bids_app.report.group import group_report  # and so matplotlib

    page = group_report(results, about, formats, pages)
    figures = {f"figures/{name}": data for name, data in page.figures.items()}
    return {**methods_file(results, about), **figures, REPORT: _encoded(page.html)}


def _encoded(text: str) -> bytes:
    """A file name that is not valid text is spelt out with backslashes."""
    return text.encode(errors="backslashreplace")
