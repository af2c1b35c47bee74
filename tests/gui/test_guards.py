"""Who may use the page, and what it may touch. The server is the test's own, on loopback."""

import json
import os
import shutil
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from bids_app.gui.main import main
from bids_app.outputs.dataset import describe_dataset
from tests.gui.driving import COMMAND, Server, Tab, until
from tests.workflows.commands import write_series

SECRET = "confidential"
REFUSED = "outside the folders"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Beside it is a folder whose name starts alike, which the server is not given."""
    top = tmp_path_factory.mktemp("guards")
    home, other = top / "home", top / "home-other"
    write_series(home / "series")
    write_series(other / "series")
    (other / "table.tsv").write_text(f"participant_id\tgroup\nsub-001\t{SECRET}\n")
    for folder in (home, other):
        describe_dataset(folder / "out", folder / "series")
        (folder / "out" / "group" / "a").mkdir(parents=True)
    (other / "out/group/a/report.html").write_text(SECRET)
    (home / "out/group/a/report.html").write_text('<h1>Ours</h1><a href="../../sub-1.html">on</a>')
    (home / "out/sub-1.html").write_text("<h1>One person</h1>")
    (home / "out/group/link").symlink_to(other / "out/group/a")
    (home / "link").symlink_to(other)
    (home / "link.tsv").symlink_to(other / "table.tsv")
    return home


@pytest.fixture(scope="module")
def server(home):
    with Server(home) as started:
        yield started


@pytest.fixture(autouse=True)
def clean_form(server, home):
    server.do("load", "{}")
    server.fill(input_dir=home / "series", output_dir=home / "new")


def test_it_listens_on_loopback_alone(server):
    sockets = psutil.Process(server.process.pid).net_connections("inet")
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}


def test_every_address_needs_the_token(server):
    paths = ["/", "/data", "/view/data", "/browse", "/settings", "/static/page.js"]
    for path in paths:
        assert server.ask(path, field="labels")[0] == 200
        for wrong in (None, "", server.token[:-1], "é"):
            status, text, _ = server.ask(path, field="labels", token=wrong)
            assert status == 403 and server.token not in text
    assert server.ask("/act", {"do": "quit"}, token=None)[0] == 403
    assert server.ask(f"/file/{server.token}/0/out/sub-1.html", token=None)[0] == 200
    assert server.ask("/file/wrong/0/out/sub-1.html", token=None)[0] == 403


def test_other_hosts_and_origins_are_refused(server):
    for host in ("example.test", f"localhost.example.test:{server.port}", ""):
        assert server.ask("/", headers={"Host": host})[0] == 403
    for origin in ("http://example.test", "null", f"http://127.0.0.1:{server.port + 1}"):
        assert server.ask("/act", {"do": "quit"}, {"Origin": origin})[0] == 403
    tunnel = {"Host": "localhost:9999", "Origin": "http://localhost:9999"}
    assert server.ask("/act", {"change": {}}, tunnel)[0] == 200


def test_a_browser_is_refused_likewise(browser, server, tmp_path):
    page = browser.new_page()
    assert page.goto(server.address.partition("?")[0]).status == 403
    assert page.goto(server.address.replace("127.0.0.1", "other.localhost")).status == 403
    assert page.goto(server.address).status == 200 and not page.context.cookies()

    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}/")
        site.shutdown()
    post = "([to, body]) => fetch(to, {method: 'POST', mode: 'no-cors', body}).catch(() => 0)"
    change = json.dumps({"change": {"analysis_name": ["intruder"]}})
    page.evaluate(post, [server.address.replace("/?", "/act?"), change])
    assert "intruder" not in server.ask("/settings")[1]
    socket = "to => new Promise(end => { const s = new WebSocket(to);"
    socket += "s.onopen = () => end(true); s.onerror = () => end(false); })"
    assert not page.evaluate(socket, f"ws://127.0.0.1:{server.port}/")
    page.close()


def test_a_report_follows_its_links_but_can_fetch_nothing(browser, server):
    page = browser.new_page()
    page.goto(f"http://127.0.0.1:{server.port}/file/{server.token}/0/out/group/a/report.html")
    assert page.evaluate("to => fetch(to).then(() => 'read', () => 'no')", server.address) == "no"
    page.click("a")
    assert page.get_by_text("One person").wait_for() is None
    page.close()


def test_only_results_inside_the_folders_are_served(server, home):
    theirs = "out/group/a/report.html"
    for path in (
        f"../home-other/{theirs}",
        f"%2e%2e/home-other/{theirs}",
        f"link/{theirs}",
        "out/group/link/report.html",
        f"{home}-other/{theirs}",
        "out/%00",
    ):
        status, text, _ = server.ask(f"/file/{server.token}/0/{path}")
        assert status == 403 and SECRET not in text, path
    assert server.ask(f"/file/{server.token}/0/series/participants.tsv")[0] == 404
    assert server.ask("/static/../main.py")[0] == 404


def test_the_page_lists_and_reads_nothing_outside(browser, server, home):
    for path in (home.parent, home / "link", home / "..", f"{home}-other"):
        assert server.ask("/browse", field="labels", path=path)[0] == 403
    with Tab(browser, server.address) as tab:
        tab.page.click("#field-input_dir button")
        tab.page.locator("dialog .trail button").first.click()
        tab.page.locator(".entries button", has_text="series").wait_for()
        assert "link" not in tab.text(".entries") and "Up one" not in tab.text(".entries")
        tab.press("Cancel")
        for path in (home / "link/series", home / "../home-other/series"):
            tab.type("Folder of scans", path)
            assert REFUSED in tab.text("#field-input_dir") and "People" not in tab.text()
        tab.type("Folder of scans", home / "series")
        tab.go("Labels")
        tab.type("Labels table", home / "link.tsv")
        assert REFUSED in tab.text("#field-labels") and SECRET not in tab.page.content()


@pytest.mark.parametrize(
    "field", ["input_dir", "output_dir", "labels", "atlas", "region_names", "bids_filter_file"]
)
def test_no_run_starts_with_a_path_outside(server, home, field):
    server.fill(**{field: home / "link" / "table.tsv"})
    server.do("run")
    assert REFUSED in server.view("run") and REFUSED in server.view("check")
    assert not server.children()


@pytest.mark.parametrize("way", ["scan", "table", "description", "results"])
def test_nor_with_one_that_the_data_lead_to(server, home, way):
    folder = shutil.copytree(home / "series", home / way)
    other = home.with_name("home-other")
    if way in ("table", "description"):
        (folder / "participants.tsv").unlink()
    if way == "description":
        links = {"DatasetLinks": {"raw": str(other / "series")}}
        (folder / "dataset_description.json").write_text(json.dumps(links))
    elif way == "results":
        server.fill(output_dir=home / "out")
    else:
        name = "participants.tsv" if way == "table" else "sub-099.txt"
        (folder / name).symlink_to(other / "table.tsv")
    server.fill(input_dir=folder)
    server.do("run")
    assert REFUSED in server.view("run") and not server.children()
    assert way == "results" or REFUSED in server.view("data")
    assert SECRET not in server.view("labels")


def test_a_link_that_stays_inside_is_followed(server, home):
    (home / "shortcut").symlink_to(home / "series")
    server.fill(input_dir=home / "shortcut")
    assert "18 of 18 people matched" in server.view("labels")


def test_nothing_can_be_sent_to_a_cluster(server):
    server.fill(scheduler="tcp://127.0.0.1:1")
    assert server.do("load", '{"scheduler": "tcp://127.0.0.1:1", "folds": 4}')[0] == 200
    assert json.loads(server.ask("/settings")[1]).keys() == {"input_dir", "output_dir", "folds"}


def test_the_browser_is_started_with_a_ticket_that_works_once(tmp_path):
    """It also gets the current and the home folder, where none is named."""
    for name in ("here", "home"):
        (tmp_path / name).mkdir()
    noted = tmp_path / "address"
    (stand_in := tmp_path / "browser.py").write_text(
        f"import sys, pathlib; pathlib.Path({str(noted)!r}).write_text(sys.argv[1])"
    )
    environment = {"BROWSER": f"{sys.executable} {stand_in} %s", "HOME": str(tmp_path / "home")}
    with Server(command=COMMAND, cwd=tmp_path / "here", env=os.environ | environment) as server:
        ticket = until(lambda: noted.exists() and noted.read_text()).partition("token=")[2]
        assert ticket != server.token
        assert server.ask("/", token=ticket)[2]["Location"] == f"/?token={server.token}"
        assert server.ask("/", token=ticket)[0] == 403
        for name, status in (("here", 200), ("home", 200), (".", 403)):
            assert server.ask("/browse", field="labels", path=tmp_path / name)[0] == status


def test_a_bad_start_is_explained(server, home, capsys):
    assert main([str(home / "absent")]) == 66
    assert main([str(home), "--port", str(server.port)]) == 64
    assert "is not a folder" in (said := capsys.readouterr().err) and "another --port" in said
