"""`serve --check`, and names in requests that try to lead out of the models' folders."""

import socket
from urllib.parse import quote

import pytest
from harness import DIGITS
from serving import folder_of, save, times


@pytest.fixture
def check(ulna, tmp_path):
    def run(text, status):
        folder_of(tmp_path / "models", m=times(2))
        (tmp_path / "ulna.conf").write_bytes(text.encode())
        return ulna("serve", "--check", "--config", tmp_path / "ulna.conf", status=status)

    return run


def test_settings_as_notepad_saves_them_pass(check, tmp_path):
    (tmp_path / "names.txt").write_bytes("\ufeff0 a\r\n1 b \r\n\r\n".encode())
    text = "\ufeff\r\n [ Server ] \r\n  MODELS = models \r\n\r\nLog-Level= ERROR\r\n"
    text += "[Model m]\r\nLabels =names.txt\r\n"
    done = check(text, 0)
    assert "(1 in all)" in done.stdout and not done.stderr


def test_it_takes_no_port(check):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        check(f"listen = 127.0.0.1:{taken.getsockname()[1]}", 0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n\nworker = 2", "line 4: unknown setting 'worker'"),
        ("workers = two", "line 2: workers is 'two'"),
        ("listen = 127.0.0.1:70000", "a port up to 65535"),
        ("backend = gpu", "unknown backend 'gpu'"),
        ("api_key_file = absent", "api_key_file"),
        ("detection_model = n", "detection_model 'n', but no model has that name"),
        ("[model n]", "section for 'n', but no model has that name"),
        ("[model m]\nbackend = gpu", "unknown backend 'gpu'"),
        ("[model m]\nlabels = absent.txt", "absent.txt: No such file"),
        ("[model m]\noutputs = absent", "'absent'"),
        ("[model m]\nstate = absent=y", "'absent'"),
    ],
)
def test_a_mistake_is_named(check, text, cause):
    assert cause in check(f"models = models\n{text}", 1).stderr.splitlines()[-1]


def test_a_folder_without_models_fails_beside_a_good_one(ulna, tmp_path):
    assert "absent" in ulna.fails("serve", "--check", DIGITS, tmp_path / "absent")


def test_no_name_in_a_request_is_taken_as_a_path(serve, tmp_path):
    outside = save(tmp_path / "outside/model.json", times(4))
    save(tmp_path / "models/m/1/model.json", times(2))
    daemon = serve(tmp_path / "models", "--model-control")
    for path in ("../outside", "../../outside", "m/../../outside", str(outside.parent), str(outside), "."):
        assert daemon.infer({"model": path, "inputs": [1]}).status == 404
        assert daemon.infer([1], model="m", version=path).status == 404
        for name in (path, quote(path, safe="")):
            for route in (
                f"/models/{name}",
                f"/web/{name}",
                f"/web/{name}/model.json",
                f"/{name}/model.json",
            ):
                assert daemon.get(route).status == 404, route
            for route in (f"/v2/models/m/versions/{name}/infer", f"/v2/repository/models/{name}/load"):
                assert daemon.post(route).status == 404, route
    assert "expected" in daemon.infer({"inputs": {"x": str(outside)}}).error(400)
    assert [model["name"] for model in daemon.get("/models").ok()["models"]] == ["m"]
