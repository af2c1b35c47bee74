"""Runs the levels on a layout, and bids-validator on what they leave."""

import json
import subprocess
import sys
from pathlib import Path

from tests.outputs.layouts import READY_MADE_NETWORKS
from tests.workflows.commands import QUICK, fbnclass

BRIEF = ("--nprocs", 1, "--no-reports")


def validator_errors(folder):
    """The codes of its errors. With --recursive, the validator would not read `.bidsignore`."""
    program = Path(sys.executable).with_name("bids-validator-deno")
    report = subprocess.run([program, folder, "--json"], capture_output=True, check=False)
    issues = json.loads(report.stdout)["issues"]["issues"]
    return {issue["code"] for issue in issues if issue["severity"] == "error"}


def train(layout, data, out):
    """Write the layout and run `group`. Give the options of the other levels, for two people."""
    options = layout(data)
    fbnclass(data, out, "group", *options, *BRIEF, *QUICK)
    rows = (data / "participants.tsv").read_text(encoding="utf-8").splitlines()
    people = ("--participant-label", *(row.split("\t")[0] for row in rows[1:3]))
    levels = {"predict": ("--model", min(out.glob("group/*/model-*")), *people, "--no-reports")}
    if layout in READY_MADE_NETWORKS:  # they have no participant level
        levels["predict"] += options
    else:
        levels["participant"] = (*options, *people, *BRIEF)
    return levels
