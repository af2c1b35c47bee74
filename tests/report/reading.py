"""Reads a report back, as a tree of elements, and checks its numbers."""

import re
from base64 import b64decode
from html.parser import HTMLParser
from io import BytesIO
from xml.etree.ElementTree import TreeBuilder

import numpy as np
import pytest
from PIL import Image

from bids_app.report.page import Switched, Table, Text
from bids_app.report.rows import label

COLUMNS = {
    "Balanced accuracy": "balanced_accuracy",
    "Accuracy": "accuracy",
    "AUC": "auc",
    "Within-site AUC": "within_site_auc",
    "Sensitivity": "sensitivity",
    "Specificity": "specificity",
    "Precision": "precision",
    "F1": "f1",
    "Youden's J": "youden",
    "Brier score": "brier",
    "R²": "r2",
    "Correlation r": "r",
    "Mean absolute error": "mae",
}


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.builder = TreeBuilder()

    def handle_starttag(self, tag, attributes):
        if tag not in {"meta", "link", "img"}:
            self.builder.start(tag, dict(attributes))

    def handle_endtag(self, tag):
        self.builder.end(tag)

    def handle_data(self, data):
        self.builder.data(data)


def parse(html):
    parser = _Parser()
    parser.feed(html)
    return parser.builder.close()


def part(page, name):
    return page.find(f".//*[@id='{name}']")


def text(element):
    return " ".join(" ".join(element.itertext()).split())


def table(page, name):
    """A dictionary of cells for each row."""
    columns = [text(header) for header in part(page, name).iter("th")]
    return [dict(zip(columns, row, strict=True)) for row in part(page, name).find("tbody")]


def blocks_in(blocks):
    """Those of a section that has not been drawn, with each method's as the page first shows it."""
    for block in blocks:
        if isinstance(block, Switched):
            yield from next(panel.blocks for panel in block.panels if panel.method == block.first)
        else:
            yield block


def opening(section):
    first = next(blocks_in(section.blocks))
    assert isinstance(first, Text), section.name
    return first.text


def paragraphs(section):
    return " ".join(block.text for block in blocks_in(section.blocks) if isinstance(block, Text))


def cells(section, name):
    """A dictionary of texts for each row of a table."""
    (found,) = (b for b in blocks_in(section.blocks) if isinstance(b, Table) and b.name == name)
    return [dict(zip(found.columns, (c.text for c in row), strict=True)) for row in found.rows]


def pictures(figure):
    encoded = (image.get("xlink:href").partition(",")[2] for image in figure.iter("image"))
    return [np.asarray(Image.open(BytesIO(b64decode(each))).convert("RGBA")) for each in encoded]


def assert_shows(written, values):
    """Each number in the text is its value, rounded to the digits shown."""
    shown = re.findall(r"-?\d+\.?\d*", written)
    assert len(shown) == len(values), written
    for digits, value in zip(shown, values, strict=True):
        half = 0.5001 * 10 ** -len(digits.partition(".")[2])
        assert float(digits) == pytest.approx(value * (100 if "%" in written else 1), abs=half)


def assert_metrics_match(page, metrics):
    metrics = metrics.set_index("method")
    rows = table(page, "metrics")
    if part(page, "more_metrics") is not None:
        rows = [a | b for a, b in zip(rows, table(page, "more_metrics"), strict=True)]
    names = {label(name): name for name in metrics.index}
    pooled = table(page, "pooled_metrics") if part(page, "pooled_metrics") is not None else []
    assert {text(row["Method"]) for row in (*rows, *pooled)} == set(names)
    for row in pooled:
        saved = metrics.loc[names[text(row["Method"])]]
        column, name = ("Pooled R²", "pooled_r2") if "r2" in saved else ("Pooled AUC", "pooled_auc")
        assert_shows(text(row[column]), saved[[name, f"{name}_low", f"{name}_high"]])
    for row in rows:
        saved = metrics.loc[names[text(row["Method"])]]
        for column, name in COLUMNS.items():
            if np.isfinite(saved.get(name, np.nan)):
                assert_shows(text(row[column]), saved[[name, f"{name}_low", f"{name}_high"]])
