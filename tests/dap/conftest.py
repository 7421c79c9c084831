import pytest

from tests.dap.client import Editor


@pytest.fixture
def open_editor():
    """Makes editors, each with an adapter process that ends with the test."""
    editors = []

    def make(*arguments, **abilities):
        editors.append(Editor(*arguments, **abilities))
        return editors[-1]

    yield make
    for editor in editors:
        editor.close()


@pytest.fixture
def editor(open_editor):
    return open_editor()
