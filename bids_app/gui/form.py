"""A command's options, as the text of their fields."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from bids_app.cli.arguments import read_settings
from bids_app.errors import UserError
from bids_app.gui.fields import FIELDS, GRIDS, ON, Field
from bids_app.workflows.settings import DEFAULTS, SCIENCE, Options, Settings

EVERY_PART = (*SCIENCE, "running")
USUAL = DEFAULTS.options(EVERY_PART)
FOLDERS = ("input_dir", "output_dir")


@dataclass(frozen=True)
class Form:
    """A field that is empty is absent, and so is its option: the command's default then holds.

    Examples
    --------
    >>> Form({"input_dir": ["/scans"], "output_dir": ["/out"], "classes": ["-1", "a"]}).arguments
    ['/scans', '/out', 'group', '--classes=-1', '--classes=a']
    """

    values: Mapping[str, list[str]] = field(default_factory=dict)
    level: str = "group"

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """The options that were given, and any others that are not their defaults."""
        given = {
            name: value
            for name, value in settings.options(EVERY_PART).items()
            if name in settings.typed or (value != USUAL[name] and name not in ("nprocs", "mem_mb"))
        }
        return cls.of_options(given, settings.level)

    @classmethod
    def of_options(cls, options: Mapping[str, object], level: str = "group") -> Self:
        texts = {name: _texts(value) for name, value in options.items() if name in FIELDS}
        texts["param"] = []
        grids = options.get("param")
        for name, numbers in grids.items() if isinstance(grids, Mapping) else ():
            if name in FIELDS:
                texts[name] = [", ".join(_texts(numbers))]
            else:
                texts["param"].append(f"{name}={','.join(_texts(numbers))}")
        return cls(level=level).changed(texts)

    def __getitem__(self, name: str) -> list[str]:
        return self.values.get(name, [])

    def one(self, name: str) -> str:
        return "".join(self[name][:1])

    def changed(self, changes: Mapping[str, list[str]]) -> Self:
        return replace(self, values={k: v for k, v in {**self.values, **changes}.items() if v})

    def only(self, names: Collection[str]) -> Self:
        kept = {*names, *FOLDERS, "model"}
        return replace(self, values={k: v for k, v in self.values.items() if k in kept})

    def spelt_alike(self) -> Self:
        """Forms that mean the same then give the same command, as 0.50 and .5 do."""
        try:
            settings = self.settings()
        except UserError:
            return self
        return self.of(settings).changed({name: self[name] for name in FOLDERS})

    @property
    def arguments(self) -> list[str]:
        options = {name: self[name] for name, each in FIELDS.items() if each.flag}
        options["param"] = [*self._grids(), *self["param"]]
        words = [word for name, given in options.items() for word in _words(FIELDS[name], given)]
        return [self.one("input_dir"), self.one("output_dir"), self.level, *words]

    def settings(self) -> Settings:
        """As the command reads them. It raises what the command would."""
        return read_settings(self.arguments)

    def as_config(self) -> Options:
        settings = self.settings()
        options = settings.options(EVERY_PART).items()
        chosen = {name: value for name, value in options if name in settings.typed}
        return {**{name: self.one(name) for name in FOLDERS}, **chosen}

    def _grids(self) -> Iterator[str]:
        for name, each in FIELDS.items():
            if each.section == GRIDS and self[name]:
                yield f"{name}={','.join(self.one(name).replace(',', ' ').split())}"


def _words(field: Field, given: Sequence[str]) -> list[str]:
    if not given or field.kind == "switch":
        return [field.flag] if given else []
    if field.count in (1, None) and any(text.startswith("-") for text in given):
        return [f"{field.flag}={text}" for text in given]  # or it would read as an option
    return [field.flag, *given]


def _texts(value: object) -> list[str]:
    if value is None or isinstance(value, bool):
        return ON if value else []
    if isinstance(value, list | tuple):
        return [text for each in value for text in _texts(each)]
    return [str(value).removesuffix(".0") if isinstance(value, float) else str(value)]
