"""`fbnclass-gui`, from its example to the report, as pip installs it and in the image."""

import socket

from bids_app import __version__
from tests.containers.check_images import PODMAN
from tests.gui.driving import Server, Tab


def go_through(chromium, server):
    with Tab(chromium, server.address) as tab:
        tab.press("Try an example")
        assert "People 40" in tab.text("#found .tiles")
        tab.go("Check")
        tab.run()
        assert "Balanced accuracy" in tab.text("#answer")
        assert tab.report().locator("figure svg").count()


def test_from_a_wheel(browser, plain, tmp_path):
    with Server(tmp_path, command=[plain / "fbnclass-gui", "--no-browser"], cwd=tmp_path) as server:
        go_through(browser, server)


def test_from_the_image_as_the_manual_has_it(browser, tmp_path):
    tmp_path.chmod(0o777)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        *(*PODMAN, "--rm", "--read-only", "--user=4321:4321", "--passwd=false"),
        *(f"--publish=127.0.0.1:{port}:{port}", f"--volume={tmp_path}:/out"),
        *("--entrypoint=fbnclass-gui", f"fbnclass:{__version__}"),
    ]
    with Server("--host=0.0.0.0", f"--port={port}", "--no-browser", "/out", command=command) as gui:
        go_through(browser, gui)
    assert list(tmp_path.glob("fbnclass-example-results/group/*/metrics.tsv"))
