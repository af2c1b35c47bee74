"""The pages of a session in this process, with no server and no browser."""

import html
import re
from types import SimpleNamespace

from bids_app.gui.pages import Pages
from tests.gui.driving import until


def view(session, step, show=""):
    request = SimpleNamespace(path_params={"step": step}, query_params={"show": str(show)})
    pages = Pages(session, "token", stop=print)
    return until(lambda: 'aria-busy="false"' in (h := pages.view(request).body.decode()) and h)


def text(session, step, show=""):
    """What is written on it, without the log or the command."""
    page = re.sub(r"(?s)<pre.*?</pre>", "", view(session, step, show))
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def finished(job):
    until(lambda: not job.running)
    return job


def ran(session):
    assert session.do_run("") == "run"
    job = finished(session.job)
    assert job.state == "done", job.error
    return job.result


def post_groups(session, names=None, kept=None, positive=None):
    """As the page does: the whole table, with these changes."""
    seen, _ = session.preview(None)
    groups = session.choices.groups_of_target
    rows, chosen = groups.rows(seen.levels), groups.positive_row(seen.levels)
    if positive is None:
        positive = chosen.value if chosen else ""
    posted = {
        "target_key": [seen.target_key],
        "value": [row.value for row in rows],
        "name": [(names or {}).get(row.value, row.name) for row in rows],
        "keep": [row.value for row in rows if (kept or {}).get(row.value, row.is_kept)],
        "positive": [positive],
    }
    session.edit_groups(posted)


def post_rule(session, field, place, **changes):
    rule = vars(session.choices.rules[field][place]) | changes
    posted = {name: [rule[name]] for name in ("column", "sign", "limit")}
    posted |= {"field": [field], "place": [str(place)], "values": rule["values"]}
    session.edit_rule(posted | ({"is_on": ["on"]} if rule["is_on"] else {}))


def add_rule(session, field, column, **parts):
    session.preview(None)
    session.do_add_rule(f"{field} {column}")
    post_rule(session, field, len(session.choices.rules[field]) - 1, **parts)
