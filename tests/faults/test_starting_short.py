"""Commands that start short of memory, threads or files say so and exit with 1, or do all their work."""

import itertools
import re

import pytest
from failing import DURATIONS, NO_MEMORY
from harness import DIGITS, Daemon, Ulna
from serving import first, save, times


@pytest.fixture
def config(tmp_path):
    save(tmp_path / "models/m.json", times(2))
    (tmp_path / "names.txt").write_text("a\nb\n")
    (tmp_path / "x.json").write_text("[1, 2]")
    (tmp_path / "key").write_text("secret\n")
    (tmp_path / "ulna.conf").write_text(
        "models = models\napi_key_file = key\ncors_origins = http://a.example, http://b.example\n"
        "workers = 2\nthreads = 2\n[model m]\nlabels = names.txt\noutputs = z\n"
    )
    return tmp_path / "ulna.conf"


COMMANDS = {
    "run": ["run", "models", "--input=x.json", "--threads=1", "--trace=trace.json"],
    "inspect": ["inspect", "models", "--config=ulna.conf"],
    "check": ["serve", "--check", "--config=ulna.conf"],
}


@pytest.mark.parametrize("duration", DURATIONS.values(), ids=DURATIONS)
@pytest.mark.parametrize("words", COMMANDS.values(), ids=COMMANDS)
def test_a_command_short_of_memory(ulna, failing, config, words, duration):
    def attempt(number):
        faults = failing()
        faults.allocations.fail(number, duration)
        done = ulna(*words, status=None, env=faults.env, cwd=config.parent)
        return faults, done, re.sub(r'_us":\s*[\d.]+', "", done.stdout)

    clean, _, expected = attempt(2**40)
    for number in clean.points(stride=23):
        faults, done, output = attempt(number)
        if done.returncode:
            assert done.returncode == 1 and NO_MEMORY.search(done.stderr.splitlines()[-1]), (
                number,
                done.stderr,
            )
        else:
            assert output == expected, number
        assert faults.blocks <= clean.blocks, number
        if not faults.allocations.mend():
            break
    assert number > 20


def cause_of_not_serving(ulna, config, env, mend=lambda: None):
    """The daemon's last line, or None once it has answered and stopped cleanly."""
    try:
        daemon = Daemon(ulna, "--config", config, env=env, ready=False)
        daemon.wait_for_log("ready;")
    except AssertionError as failure:
        assert str(failure).startswith("exit 1 ")
        return re.findall(r"^ulna: .*", str(failure), re.M)[-1]
    with daemon:
        mend()
        assert first(daemon.infer([1], {"Authorization": "Bearer secret"})) == [2]
    return None


@pytest.mark.parametrize("duration", DURATIONS.values(), ids=DURATIONS)
def test_a_daemon_short_of_memory(ulna, failing, config, duration):
    """As far as the model, from where on `--check` takes the same way."""
    for number in failing().points(stride=7):
        faults = failing()
        faults.allocations.fail(number, duration)
        cause = cause_of_not_serving(ulna, config, faults.env, faults.allocations.mend)
        assert not cause or NO_MEMORY.search(cause), (number, cause)
        if "m.json" in (cause or ""):
            break
        assert faults.allocations.mend()


def test_a_daemon_short_of_threads(ulna, failing, config):
    for number in itertools.count(1):
        faults = failing()
        faults.threads.fail(number)
        cause = cause_of_not_serving(ulna, config, faults.env)
        if not faults.threads.mend():
            break
        assert re.search("cannot start .*: Resource temporarily unavailable", cause)
    # The loader, its one load, the clerk, two workers and one more compute thread.
    assert (cause, number) == (None, 7)


def test_a_command_short_of_threads(ulna, failing):
    faults = failing()
    faults.threads.fail(2)
    assert "cannot start 3 threads" in ulna.fails("bench", DIGITS, "--threads=3", env=faults.env)


def test_a_daemon_short_of_files(ulna, config):
    """Below 8, libuv cannot make its first pipe. From the first limit that is enough, it must also answer."""
    for limit in itertools.count(8):
        limited = Ulna(["prlimit", f"--nofile={limit}", *ulna.command], ulna.scratch)
        cause = cause_of_not_serving(limited, config, {})
        if not cause:
            break
        assert re.search("[Tt]oo many open files", cause), limit
    assert limit > 8
