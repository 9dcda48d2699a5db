import os

import pytest

from tests.support import browser as chromium


@pytest.fixture(scope="session")
def lacking():
    """Skips a test for want of something, except in CI."""
    return pytest.fail if os.environ.get("OARLOCK_TEST_BROWSER") == "required" else pytest.skip


@pytest.fixture(scope="session")
def browser(lacking):
    if not chromium.find():
        lacking("there is no chromium on PATH")
    with chromium.started() as started:
        yield started
