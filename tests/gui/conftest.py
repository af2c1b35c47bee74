import pytest

from tests.gui.driving import Server, Tab


# So that Chromium itself asks nothing of the network.
@pytest.fixture
def home(tmp_path):
    """The one folder that the server is given."""
    (folder := tmp_path / "home").mkdir()
    return folder


@pytest.fixture
def server(home):
    with Server(home) as started:
        yield started


@pytest.fixture
def tab(browser, server):
    with Tab(browser, server.address) as opened:
        yield opened
