"""One dashboard, one browser and one tab for all these tests."""

import shutil

import pytest

from tests.dashboards import shop
from tests.dashboards.driving import CHROMIUM, Site, chromium, dashboard

PATIENCE_MS = 60_000
SCREEN = {"width": 1440, "height": 900}


@pytest.fixture(scope="package")
def browser():
    """Playwright's event loop must be gone before other tests start theirs."""
    api = pytest.importorskip("playwright.sync_api")
    if CHROMIUM is None:
        pytest.skip("needs chromium on PATH")
    api.expect.set_options(timeout=PATIENCE_MS)
    with chromium() as launched:
        yield launched


@pytest.fixture
def expect(browser):
    from playwright.sync_api import expect

    return expect


def _open_tab(browser, **options):
    context = browser.new_context(viewport=SCREEN, **options)
    context.set_default_timeout(PATIENCE_MS)
    return context.new_page()


@pytest.fixture
def new_page(browser):
    pages = []

    def make(**options):
        pages.append(_open_tab(browser, **options))
        return pages[-1]

    yield make
    for page in pages:
        page.context.close()


@pytest.fixture(scope="package")
def served(tmp_path_factory):
    """The address of the shared dashboard, and the path of its store."""
    path = tmp_path_factory.mktemp("served") / "store"
    with dashboard(path) as address:
        yield address, path


@pytest.fixture(scope="package")
def tab(browser, served):
    page = _open_tab(browser)
    page.errors = []
    page.on("pageerror", lambda error: page.errors.append(error.stack))
    page.goto(f"{served[0]}/attack")
    page.get_by_text("No attack has been kept").wait_for()
    return page


@pytest.fixture
def site(tab, served, monkeypatch):
    """The shared dashboard, on a store that is not there yet and that is the test's default."""
    site = Site(tab, *served)
    monkeypatch.setenv("TRACEKIT_STORE", str(site.path))
    if not tab.locator("[data-test-connection-state=CONNECTED]").count():
        tab.goto(f"{site.address}/attack")  # so that one broken test does not fail all the rest
    site.wait_until_empty()
    yield site
    site.open("beside")  # a page that reads nothing, so that the store can go
    tab.get_by_text("No replay of this session").wait_for()
    shutil.rmtree(site.path, ignore_errors=True)
    tab.evaluate("sessionStorage.clear()")
    errors, tab.errors = tab.errors, []
    assert not errors


@pytest.fixture
def page(site):
    return site.page


@pytest.fixture
def guards(site, tmp_path):
    return shop.guards_file(tmp_path)
