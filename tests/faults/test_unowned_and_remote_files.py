"""Updates where the kernel tells less: of another user's files, and on a network file system."""

import pytest
from serving import first, folder_of, half_written, save, times, wait_for_factor


@pytest.fixture(scope="module")
def disguise(preloadable):
    library = preloadable("disguise")
    return lambda kind: {
        "LD_PRELOAD": str(library),
        "DISGUISE": kind,
        "ASAN_OPTIONS": "exitcode=99:verify_asan_link_order=0",
    }


def test_a_network_file_system_is_scanned(serve, disguise, tmp_path):
    daemon = serve(folder_of(tmp_path, m=times(2)), env=disguise("nfs"))
    assert "scanned every few seconds" in daemon.log
    save(tmp_path / "m.json", times(4))
    wait_for_factor(daemon, 4)


def test_the_watch_sees_the_writer_of_another_users_file(serve, disguise, tmp_path):
    daemon = serve(folder_of(tmp_path, m=times(2)), env=disguise("foreign"))
    whole = save(tmp_path / ".next", times(4)).read_bytes()
    with (tmp_path / "m.json").open("wb", buffering=0) as file:
        file.write(whole)
        daemon.wait_for_log("still being written")
        assert first(daemon.infer([1])) == [2]
    wait_for_factor(daemon, 4)


def test_a_hole_betrays_a_writer_that_came_before_the_watch(serve, disguise, tmp_path):
    with half_written(tmp_path / "m.onnx", factor=4):
        daemon = serve(tmp_path, env=disguise("foreign"), ready=False)
        daemon.wait_for_log("still being written")
    wait_for_factor(daemon, 4)
