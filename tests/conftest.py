"""Fixtures for the black-box tests. ULNA_TEST_COMMAND names the program; the default is build/ulna."""

from collections import Counter
from contextlib import ExitStack, contextmanager

import pytest
from harness import CORPUS, Daemon, Ulna, optional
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
        optional.missing("corpus", "is not at ../shared/corpus")
    return CORPUS


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """Names a skipped file in its report. xdist drops equal reports, which would leave files uncounted."""
    report = yield
    if report.skipped:
        report.longrepr = (str(collector.path), *report.longrepr[1:])
    return report


def pytest_terminal_summary(terminalreporter):
    """Says in one line what was skipped and why. A file that cannot be imported hides its number of tests."""
    counts = Counter(
        (report.longrepr[2].removeprefix("Skipped: "), "whole file" if report.when == "collect" else "test")
        for report in terminalreporter.stats.get("skipped", [])
    )
    groups = [f"{n} {unit}{'s' if n > 1 else ''} ({cause})" for (cause, unit), n in counts.most_common()]
    if groups:
        terminalreporter.write_line("Skipped: " + "; ".join(groups))
