"""Writes docs/options.md from the parser: python -m tests.cli.options_page"""

from pathlib import Path

from bids_app.cli.parser import ALIASES, build_parser
from bids_app.evaluation.catalogue import step_parameters
from bids_app.networks.catalogue import METHODS

PAGE = Path(__file__).parents[2] / "docs" / "options.md"
OPENING = """\
# Options

<!-- Generated from the parser by `python -m tests.cli.options_page`. -->

```
{usage}
```

Every option may be spelt with underscores (`--participant_label`).
Also accepted: {aliases}.
Typing an option that does not apply to your input is an error.
A default that does not apply is skipped, with a notice.
[Outputs](outputs.md) covers reuse, what `group` inherits, settings files and exit codes.
"""


def _table(title, header, rows, description=None):
    lines = [header, ["---"] * len(header), *rows]
    text = "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
    return f"## {title}\n\n" + (f"{description}\n\n" if description else "") + text


def _row(action):
    count = {0: 0, 2: 2}.get(action.nargs, 1)
    words = [
        ", ".join(action.option_strings),
        *[action.metavar] * count,
        "..." * (action.nargs == "+"),
    ]
    return f"`{' '.join(filter(None, words))}`", action.help.replace("<", "&lt;")


def render():
    parser = build_parser()
    aliases = ", ".join(f"`{alias}` for `{name}`" for alias, name in ALIASES.items())
    parts = [OPENING.format(usage=parser.usage % {"prog": parser.prog}, aliases=aliases)]
    for group in parser._action_groups:
        if group.title != "options":
            rows = map(_row, group._group_actions)
            parts.append(
                _table(group.title.capitalize(), ("Option", "Meaning"), rows, group.description)
            )
    owners = {name: entry.parameters for name, entry in METHODS.items()} | step_parameters()
    rows = [
        (
            f"`{owner}.{each.name}`",
            each.help,
            ", ".join(f"{v:g}" for v in each.default) or "from the data",
        )
        for owner, parameters in owners.items()
        for each in parameters
    ]
    return "\n".join(
        [*parts, _table("Parameters for --param", ("Name", "Meaning", "Default"), rows)]
    )


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
