"""The main settings file, read again while the daemon runs."""

import signal
from contextlib import closing

import pytest
from harness import DIGITS
from live import NONE, ONE, PICTURE, TWO, found, loads, meanwhile, replace, wait_to_find
from samples import form
from serving import (
    DETECTOR,
    FOREVER,
    SPIN,
    folder_of,
    metric,
    save,
    send,
    settings,
    wait_for_metric,
)

OUTDATED, NEEDS_RESTART = "ulna_settings_outdated", "ulna_settings_need_restart"
IN_USE = "the new settings are in use"
HEAD = "[server]\nmodels = models\npublic_monitoring = yes\n"


@pytest.fixture
def main(tmp_path):
    folder_of(tmp_path / "models", m=DETECTOR, other=DETECTOR)
    return replace(tmp_path / "ulna.conf", HEAD)


def change(daemon, file, text):
    """Returns once the new settings are in use."""
    count = daemon.log.count(IN_USE)
    replace(file, text)
    daemon.wait_until(lambda: daemon.log.count(IN_USE) > count, "the new settings", seconds=60)


def status_with(daemon, key):
    return daemon.get("/models", {"Authorization": f"Bearer {key}"}).status


def test_only_the_models_whose_settings_changed_are_reloaded(serve, main):
    replace(main.parent / "models/other.conf", "backend = cpu")
    daemon = serve("--config", main)
    with meanwhile(lambda: found(daemon)):
        for text, count in ((NONE, 0), (TWO, 2), (ONE, 1)):
            main.write_text(HEAD + "[model m]\n" + text)
            wait_to_find(daemon, count)
        change(daemon, main, HEAD + "max_nesting = 9\n[model m]\nmin_score = 0.50 # the same")
        assert (loads(daemon), loads(daemon, "other")) == (4, 1)
        change(daemon, main, HEAD + "backend = reference\n[model m]\n" + ONE)
        assert (loads(daemon), loads(daemon, "other")) == (5, 1)


def test_without_watching_only_sighup_reads_it(serve, main):
    replace(main, HEAD + "watch = no\nmodel_control = yes\n[model m]\n" + NONE)
    daemon = serve("--config", main)
    replace(main, HEAD + "[model m]\n" + TWO)
    daemon.post("/v2/repository/models/m/load").ok()
    assert found(daemon) == 0
    daemon.process.send_signal(signal.SIGHUP)
    wait_to_find(daemon, 2)
    replace(main, HEAD + "[model m]\n" + ONE)  # It has turned watching on.
    wait_to_find(daemon, 1)


def test_links_are_followed_as_kubernetes_swaps_them(serve, tmp_path):
    def publish(stamp, text):
        (tmp_path / stamp).mkdir()
        (tmp_path / stamp / "ulna.conf").write_text("[model m]\n" + text)
        (tmp_path / "..data_tmp").symlink_to(stamp)
        (tmp_path / "..data_tmp").rename(tmp_path / "..data")

    publish("..1", NONE)
    (tmp_path / "ulna.conf").symlink_to("..data/ulna.conf")
    daemon = serve("--config", tmp_path / "ulna.conf", save(tmp_path / "a/m.json", DETECTOR))
    for stamp, text, count in (("..2", TWO, 2), ("..3", ONE, 1)):
        publish(stamp, text)
        wait_to_find(daemon, count)


def test_variables_and_flags_still_beat_it(serve, main):
    daemon = serve("--config", main, "--model-control", env=settings(detection_model="m"))
    change(daemon, main, HEAD + "model_control = no\ndetection_model = absent\nmax_nesting = 9")
    daemon.wait_for_log("changed: max_nesting\n")
    daemon.post("/v2/repository/models/m/load").ok()
    daemon.post("/v1/vision/detection", form(image=PICTURE)).ok()


def test_the_detector_is_chosen_live(serve, main):
    def count():
        return daemon.post("/v1/vision/detection", form(image=PICTURE)).ok()["count"]

    replace(main.parent / "models/labels.txt", "cat\ndog\n")
    daemon = serve("--config", main)
    assert "set detection_model" in daemon.post("/v1/vision/detection", form(image=PICTURE)).error(400)
    change(daemon, main, HEAD + "detection_model = m\n[model m]\n" + NONE)
    save(main.parent / "more/new.json", DETECTOR)
    replace(main.parent / "more/labels.txt", "cat\ndog\n")
    with meanwhile(count):
        assert count() == 0
        change(daemon, main, "models = more\ndetection_model = new\n[model new]\n" + TWO)
        assert count() == 2
    daemon.wait_for_log("model 'other' is gone")
    change(daemon, main, "models = more\ndetection_model = absent")
    assert "the detection_model 'absent', but no model has that name" in daemon.log


def test_access_limits_and_the_log_change_live(serve, main):
    def statuses():
        return [
            daemon.get("/models", {"Host": "gateway.example"}).status,
            daemon.infer(PICTURE, {"Origin": "https://page.example"}, model="m").status,
            daemon.post("/v2/repository/models/m/load").status,
            daemon.infer(PICTURE + bytes(4096), model="m").status,
        ]

    daemon = serve("--config", main)
    assert statuses() == [403, 403, 403, 200]
    access = "allowed_hosts = gateway.example\ncors_origins = https://page.example\nmodel_control = yes\n"
    change(daemon, main, HEAD + access + "max_body = 4 KiB\nlog_level = debug\nlog_format = json")
    assert statuses() == [200, 200, 200, 413]
    assert '"level":"debug","message":"GET /models: 200' in daemon.log


def test_a_request_keeps_the_timeout_that_it_came_under(serve, main):
    save(main.parent / "models/spin.json", SPIN)
    daemon = serve("--config", main, "--workers", 2)
    with closing(send(daemon, "/infer?model=spin", FOREVER)):
        wait_for_metric(daemon, "ulna_workers_busy", 1)
        daemon.infer(FOREVER, model="spin", timeout=1_200_000).error(
            504
        )  # By now the first one's timer is set.
        change(daemon, main, HEAD + "answer_timeout = 500 ms\nstuck_timeout = 500 ms")
        assert "answer_timeout of 0.5 s" in daemon.infer(FOREVER, model="spin").error(504)
        wait_for_metric(daemon, "ulna_workers_busy", 1)
        daemon.get("/healthz").ok()


def test_a_key_that_needs_a_restart_says_so(serve, main):
    replace(main, HEAD + "workers = 1")
    daemon = serve("--config", main)
    change(daemon, main, HEAD + "workers = 3\n[model m]\n" + NONE)
    change(daemon, main, HEAD + "workers = 3\n[model m]\n" + TWO)
    assert daemon.log.count("warning: the change to workers needs a restart") == 1
    assert daemon.log.count("needs a restart") == 1
    assert (found(daemon), metric(daemon, "ulna_workers"), metric(daemon, NEEDS_RESTART)) == (2, 1, 1)
    replace(main, HEAD + "workers = 1\n[model m]\n" + TWO)
    wait_for_metric(daemon, NEEDS_RESTART, 0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEAD + "[model m]\n" + TWO + "iou = much", "ulna.conf, line 6: iou is 'much'"),
        (" \n", "ulna.conf is empty"),
        (None, "ulna.conf: No such file"),
        (HEAD + "backend = absent", "unknown backend 'absent'"),
        ("models = modles", "modles: No such file"),
        (HEAD + "api_key =", "line 4: api_key is empty"),
    ],
)
def test_a_bad_file_leaves_all_the_old_settings(serve, main, text, cause):
    replace(main, HEAD + "[model m]\n" + NONE)
    daemon = serve("--config", main)
    main.unlink() if text is None else replace(main, text)
    wait_for_metric(daemon, OUTDATED, 1)
    replace(main.parent / "models/other.conf", NONE)
    wait_to_find(daemon, 0, "other")
    assert found(daemon) == 0 and loads(daemon) == 1 and daemon.log.count(cause) == 1
    change(daemon, main, HEAD + "[model m]\n" + ONE)
    assert found(daemon) == 1 and metric(daemon, OUTDATED) == 0


def test_half_a_file_takes_no_effect_even_on_sighup(serve, main):
    replace(main, HEAD + "[model m]\n" + NONE)
    daemon = serve("--config", main)
    with main.open("w", buffering=1) as writer:
        writer.write(HEAD)
        daemon.wait_for_log("ulna.conf, which is still being written")
        daemon.process.send_signal(signal.SIGHUP)
        replace(main.parent / "models/other.conf", NONE)
        wait_to_find(daemon, 0, "other")
        assert metric(daemon, OUTDATED) == 1
        writer.write("[model m]\n" + TWO)
    wait_to_find(daemon, 2)
    assert loads(daemon) == 2


def test_the_api_key_can_be_added_and_replaced_but_not_removed(serve, main):
    daemon = serve("--config", main)
    change(daemon, main, HEAD + "api_key = first-secret")
    assert (daemon.get("/models").status, status_with(daemon, "first-secret")) == (401, 200)
    key_file = replace(main.parent / "key", "second-secret\n")
    change(daemon, main, HEAD + "api_key_file = key")
    change(daemon, key_file, "third-secret\n")
    assert [status_with(daemon, f"{nth}-secret") for nth in ("first", "second", "third")] == [401, 401, 200]
    replace(key_file, "")
    wait_for_metric(daemon, OUTDATED, 1)
    for nesting in (8, 9):
        change(daemon, main, HEAD + f"max_nesting = {nesting}")
        assert (daemon.get("/models").status, status_with(daemon, "third-secret")) == (401, 200)
    assert daemon.log.count("removing api_key or api_key_file needs a restart") == 1
    assert metric(daemon, NEEDS_RESTART) == 1 and "-secret" not in daemon.log


def test_a_key_file_is_followed_without_a_settings_file(serve, tmp_path):
    key_file = replace(tmp_path / "key", "first")
    daemon = serve(DIGITS, "--api-key-file", key_file)
    change(daemon, key_file, "second")
    assert (status_with(daemon, "first"), status_with(daemon, "second")) == (401, 200)


def test_reloads_leave_no_memory_behind(serve, main):
    def reload(turns):
        for turn in range(turns):
            count = daemon.log.count(IN_USE)
            replace(main, HEAD + f"watch = no\nmax_nesting = {8 + turn % 2}\n# {'x' * 20000}")
            daemon.process.send_signal(signal.SIGHUP)
            daemon.wait_until(lambda count=count: daemon.log.count(IN_USE) > count, seconds=60)
        return metric(daemon, "ulna_memory_reserved_bytes")

    daemon = serve("--config", main)
    before = reload(4)
    assert reload(100) - before < 500_000  # Each holds 20 kB of text.
