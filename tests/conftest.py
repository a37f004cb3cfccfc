"""Fixtures for the black-box tests. ULNA_TEST_COMMAND names the program; the default is build/ulna."""

from contextlib import ExitStack, contextmanager

import pytest
from harness import CORPUS, Daemon, Ulna
from harness.program import command_under_test


@pytest.fixture(scope="session")
def ulna(tmp_path_factory):
    """The program: `ulna("inspect", path)`, `ulna.run(graph, [x], backend="reference")`."""
    return Ulna(command_under_test(), tmp_path_factory.mktemp("ulna"))


@contextmanager
def daemons(ulna):
    with ExitStack() as running:
        yield lambda *args, **options: running.enter_context(Daemon(ulna, *args, **options))


@pytest.fixture
def serve(ulna):
    """`serve(model, "--workers", 2)` gives a ready Daemon, which must exit cleanly after the test."""
    with daemons(ulna) as start:
        yield start


@pytest.fixture(scope="module")
def serve_for_module(ulna):
    """As `serve`, for a module's fixture whose daemon its tests share."""
    with daemons(ulna) as start:
        yield start


@pytest.fixture(scope="session")
def corpus():
    """The folder of published models and operator cases, which is not part of the repository."""
    if not CORPUS.is_dir():
        pytest.skip("the corpus is not at ../shared/corpus")
    return CORPUS
