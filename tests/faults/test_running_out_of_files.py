"""A daemon that can open no more files waits without spinning, and recovers by itself."""

import os
import resource
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from serving import first, receive, save, send, times


@contextmanager
def no_more_files(daemon):
    pid = daemon.process.pid
    usual = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, usual[1]))
    try:
        yield
    finally:
        resource.prlimit(pid, resource.RLIMIT_NOFILE, usual)


def cpu_seconds(daemon):
    user, system = Path(f"/proc/{daemon.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize("has_a_client", [False, True])
def test_a_newcomer_waits_and_is_then_answered(serve, has_a_client):
    daemon = serve(times(2), ready=False)
    daemon.wait_for_log("ready;")
    with closing(daemon.connection()) as regular:

        def ask():
            regular.request("POST", "/infer", "[1]")
            assert b"[2.0]" in regular.getresponse().read()

        if has_a_client:
            ask()
        with no_more_files(daemon):
            newcomer = send(daemon, "/infer", [3])
            before = cpu_seconds(daemon)
            time.sleep(0.5)
            assert cpu_seconds(daemon) - before < 0.1
            if has_a_client:
                ask()
        newcomer.settimeout(20)  # Far less than the idle_timeout that would end the other connection.
        assert first(receive(newcomer)) == [6]
    assert daemon.log.count("cannot accept connections: Too many open files") == 1


def test_a_stop_meanwhile_is_clean(serve):
    daemon = serve(times(2))
    with no_more_files(daemon), closing(send(daemon, "/infer", [3])):
        daemon.wait_for_log("cannot accept")
    daemon.stop()


def test_an_update_is_made_once_files_can_be_opened_and_later_ones_are_seen(serve, tmp_path):
    path = save(tmp_path / "m.json", times(2))
    daemon = serve(tmp_path)
    with no_more_files(daemon):
        save(path, times(4))
        daemon.wait_for_log("cannot look for models: Too many open files")
    daemon.wait_until(lambda: first(daemon.infer([1])) == [4], "the first update")
    save(path, times(8))
    daemon.wait_until(lambda: first(daemon.infer([1])) == [8], "the second update")
