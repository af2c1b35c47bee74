"""The addresses that the server answers. Starlette runs each plain function on a thread."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from bids_app import __version__
from bids_app.errors import UserError
from bids_app.evaluation.catalogue import BASELINE, DEFAULT_METHOD
from bids_app.formats.tables import fold, same_value
from bids_app.gui import words
from bids_app.gui.fields import FIELDS, SECTIONS, names_in
from bids_app.gui.finding import is_result, name_of
from bids_app.gui.folders import MOST_LISTED, Outside
from bids_app.gui.form import USUAL
from bids_app.gui.groups import Groups
from bids_app.gui.phrases import choices_in_words, row_in_words
from bids_app.gui.problems import reworded
from bids_app.gui.rules import SIGNS
from bids_app.gui.session import Session
from bids_app.gui.steps import STEPS, steps_of
from bids_app.inputs.found import is_our_output
from bids_app.networks.advice import WHEN_TO_USE
from bids_app.networks.catalogue import METHODS
from bids_app.outputs.files import json_bytes
from bids_app.parallel.progress import duration
from bids_app.report.words import capital, counted

MOST_BYTES_POSTED = 4_000_000
# A report may have come from anyone. It runs apart from our pages, and can fetch nothing.
REPORT_POLICY = (
    "sandbox allow-scripts allow-downloads allow-modals; default-src 'none'; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:; font-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


class Pages:
    def __init__(self, session: Session, token: str, stop: Callable[[], None]) -> None:
        self.session, self.token, self.stop = session, token, stop
        self.templates = Environment(
            loader=PackageLoader("bids_app.gui"), autoescape=True, trim_blocks=True
        )
        self.templates.filters |= {"capital": capital, "reworded": reworded, "duration": duration}
        self.templates.filters |= {"same_value": same_value, "fold": fold, "row": row_in_words}
        self.templates.tests["folded_in"] = lambda name, folded: fold(name) in folded
        self.templates.globals |= {
            "url": self.url,
            "file_url": self.file_url,
            "counted": counted,
            "words": words,
            "name_of": name_of,
            "choices_in_words": choices_in_words,
            "MOST_LISTED": MOST_LISTED,
            "SIGNS": SIGNS,
            "NO_GROUPS": Groups(),
            "version": __version__,
            "FIELDS": FIELDS,
            "SECTIONS": SECTIONS,
            "names_in": names_in,
            "FIRST_METHODS": [DEFAULT_METHOD, BASELINE],
            "METHODS": METHODS,
            "USUAL": USUAL,
            "WHEN_TO_USE": WHEN_TO_USE,
        }

    def url(self, path: str, /, **query: object) -> str:
        return f"/{path}?{urlencode({'token': self.token, **query}, errors='replace')}"

    def file_url(self, path: Path) -> str:
        real = path.resolve()
        for number, root in enumerate(self.session.folders.roots):
            if real.is_relative_to(root):
                inside = quote(real.relative_to(root).as_posix(), errors="replace")
                return f"/file/{self.token}/{number}/{inside}"
        return ""

    def page(self, request: Request) -> Response:
        """The frame, which then asks for its `view`. A tab that is opened afresh shows any run."""
        job = self.session.job
        step = request.path_params.get("step") or ("run" if job else "data")
        if step not in STEPS:
            raise HTTPException(404)
        self.session.forget_files(step)
        chosen = request.query_params.get("show", "")
        return self._render("page", step=step, view=self.url(f"view/{step}", show=chosen))

    def view(self, request: Request) -> Response:
        session, step = self.session, request.path_params["step"]
        if step not in STEPS:
            raise HTTPException(404)
        context = STEPS[step](session, request.query_params.get("show", ""))
        own = context.pop("problem", None)
        choices = session.choices
        return self._render(
            step,
            **context,
            step=step,
            steps=steps_of(choices),
            choices=choices,
            seen=session.preview(patience=0)[0],
            results_folder=session.results_folder,
            replacement=session.replacement,
            own_problem=own,
            problem=own or session.problem(),
            run_under_way=session.job and session.job.running,
        )

    def browse(self, request: Request) -> Response:
        """For a field, or with `field=results` for the folder whose results are on view."""
        choices, folders = self.session.choices, self.session.folders
        name = request.query_params.get("field", "")
        if not (field := FIELDS.get("output_dir" if name == "results" else name)):
            raise HTTPException(404)
        near = [Path(text) for text in (*choices[field.name], *choices["input_dir"])]
        usual = next((p for p in near if p.is_absolute() and p in folders), folders.roots[0])
        if not choices[field.name] and usual.parent in folders and choices["input_dir"]:
            usual = usual.parent  # a table is more often beside the scans than among them
        return self._render(
            "browse",
            name=name,
            field=field,
            listing=folders.listing(request.query_params.get("path") or usual),
            roots=folders.roots,
        )

    def file(self, request: Request) -> Response:
        """A file in one of our results folders, and no other."""
        folders, number = self.session.folders, request.path_params["root"]
        if number >= len(folders.roots):
            raise HTTPException(404)
        path = folders.inside(folders.roots[number] / request.path_params["path"]).resolve()
        holders = (up for up in path.parents if up in folders)
        if not (path.is_file() and any(is_our_output(up) or is_result(up) for up in holders)):
            raise HTTPException(404)
        if path.suffix == ".html" and "save" not in request.query_params:
            return FileResponse(path, headers={"Content-Security-Policy": REPORT_POLICY})
        return FileResponse(path, filename=path.name, media_type="application/octet-stream")

    def settings(self, _: Request) -> Response:
        saved = {"Content-Disposition": 'attachment; filename="fbnclass-settings.json"'}
        if gap := self.session.gap():
            raise UserError(gap.text)
        content = json_bytes(self.session.form().as_config())
        return Response(content, headers=saved, media_type="application/json")

    async def act(self, request: Request) -> Response:
        if int(request.headers.get("content-length", 0)) > MOST_BYTES_POSTED:
            raise HTTPException(413, "That is too large to be a file of settings.")
        try:
            posted = await request.json()
        except ValueError as error:
            raise HTTPException(400) from error
        step = await run_in_threadpool(self._act, posted)
        return JSONResponse({"go": step and self.url(step)})

    def _act(self, posted: object) -> str | None:
        with self.session.lock:
            match posted:
                case {"change": dict(changes)} if _is_text(changes):
                    self.session.change(changes)
                case {"groups": dict(table)} if _is_text(table):
                    self.session.edit_groups(table)
                case {"rule": dict(inputs)} if _is_text(inputs):
                    self.session.edit_rule(inputs)
                case {"do": "quit"}:
                    self.stop()
                case {"do": str(name), "value": str(value)} if hasattr(Session, f"do_{name}"):
                    step: str | None = getattr(self.session, f"do_{name}")(value)
                    return step
                case _:
                    raise HTTPException(400)
        return None

    def _render(self, name: str, /, **context: object) -> Response:
        html = self.templates.get_template(f"{name}.html").render(context)
        # A file's name need not be valid Unicode.
        return Response(html.encode(errors="replace"), media_type="text/html")


def _is_text(posted: dict[object, object]) -> bool:
    return all(isinstance(v, list) and all(isinstance(t, str) for t in v) for v in posted.values())


def _refusal(_: Request, error: Exception) -> Response:
    text = reworded(str(error)).encode(errors="replace")
    return PlainTextResponse(text, 403 if isinstance(error, Outside) else 400)


def build_app(session: Session, token: str, stop: Callable[[], None]) -> Starlette:
    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        yield
        await run_in_threadpool(session.close)

    pages = Pages(session, token, stop)
    routes = [
        Route("/", pages.page),
        Route("/act", pages.act, methods=["POST"]),
        Route("/browse", pages.browse),
        Route("/file/{token}/{root:int}/{path:path}", pages.file),
        Route("/settings", pages.settings),
        Route("/view/{step}", pages.view),
        Route("/{step}", pages.page),
        Mount("/static", StaticFiles(packages=[("bids_app.gui", "static")])),
    ]
    handlers = {UserError: _refusal, OSError: _refusal}
    return Starlette(routes=routes, exception_handlers=handlers, lifespan=lifespan)
