"""The closing sections of either report: the methods text, and how to repeat the run."""

from collections.abc import Mapping

from bids_app.records.provenance import Provenance
from bids_app.records.results import Results
from bids_app.report.methods import TO_ADD, methods_text
from bids_app.report.page import Block, Facts, Section, Text
from bids_app.report.words import number, plain


def subtitle(kind: str, about: Provenance) -> str:
    return " · ".join(filter(None, [kind, about.get("analysis"), about.get("date")]))


def sections(about: Provenance, results: Results | None = None) -> list[Section]:
    lead = Text("This text describes what was actually run. You may reuse it in a paper.")
    summary = results.summary if results else None
    methods = summary["methods"] if summary else {}
    facts = {
        "Model": summary["external"]["model"] if summary and "external" in summary else None,
        "Command": about.get("command"),
        "Input": about.get("input", {}).get("path"),
        "Labels": about.get("labels", {}).get("source"),
        "Not applied": "; ".join(about.get("not_applied", [])),
        "Random seed": summary["random_seed"] if summary else None,
        "Versions": [f"{name} {version}" for name, version in about.get("versions", {}).items()],
        "Time taken": _seconds(about.get("timings", {})),
        "Time by method": _seconds({name: m["seconds"] for name, m in methods.items()}),
    }
    known = {name: plain(value) for name, value in facts.items() if value or value == 0}
    run: list[Block] = [Text(_origin(about)), Facts("", known)]
    text: list[Block] = [lead, methods_text(about, results), *[Text(TO_ADD)] * bool(results)]
    closing = [Section("methods", "Methods", text)]
    return closing + [Section("run", "Command and versions", run)] * bool(known)


def _origin(about: Provenance) -> str:
    software = f"fbnclass {about.get('versions', {}).get('fbnclass', '')}".strip()
    how = "the command below" if about.get("command") else "the settings below"
    return f"These results were made by {software}, with {how}."


def _seconds(timings: Mapping[str, float]) -> str:
    return "; ".join(f"{name}: {number(round(seconds, 2))} s" for name, seconds in timings.items())
