"""The API key, and pages of other origins."""

import pytest
from samples import form, noise, saved
from serving import DETECTOR, first, folder_of, settings, times

KEY = "s3cret-key"
PROBES = {"/healthz", "/readyz", "/v2/health/live", "/v2/health/ready", "/"}
BEARER = {"Authorization": f"Bearer {KEY}"}


@pytest.fixture(scope="module")
def guarded(serve_for_module, tmp_path_factory):
    folder = folder_of(tmp_path_factory.mktemp("models"), double=times(2), detector=DETECTOR)
    (folder / "key").write_bytes(f"\ufeff{KEY}\r\n".encode())
    return serve_for_module(folder, "--api-key-file", folder / "key", "--log-level", "debug")


def test_the_key_guards_every_route_but_the_probes(guarded):
    for path, operations in guarded.get("/openapi.json", BEARER).ok()["paths"].items():
        for method in operations:
            reply = guarded.request(method.upper(), path.format(name="double", version=1))
            assert reply.status == (200 if path in PROBES else 401), path
    assert guarded.get("/models").headers["WWW-Authenticate"] == "Bearer"


@pytest.mark.parametrize("given", [KEY[:-1], KEY + "x", KEY * 2, KEY.upper(), ""])
def test_only_the_whole_key_will_do(guarded, given):
    guarded.infer([1], {"Authorization": f"Bearer {given}"}, model="double").error(401)
    assert first(guarded.infer([1], {"Authorization": f"bearer  {KEY}"}, model="double")) == [2]


def test_only_deepstack_routes_take_the_key_in_a_form(guarded):
    picture = saved(noise(8, 8))
    assert guarded.post("/v1/vision/detection", form(api_key=KEY, image=picture)).ok()["success"]
    assert guarded.post("/v1/vision/detection", form(image=picture, api_key=KEY)).ok()["success"]
    assert guarded.post("/v1/vision/detection", form(api_key="", image=picture), BEARER).ok()["success"]
    refusal = guarded.post("/v1/vision/detection", form(api_key="wrong", image=b"junk"))
    assert "wrong" in refusal.error(401) and refusal.json()["success"] is False
    guarded.infer(form(api_key=KEY, image=picture), model="detector").error(401)


def test_refusals_are_logged_and_the_key_is_not(guarded):
    guarded.infer([1], {"Authorization": f"Bearer {KEY}x"}, api_key=KEY).error(401)
    guarded.infer([1], BEARER, api_key=KEY, model="double").ok()
    assert "401 the API key is wrong" in guarded.log and KEY not in guarded.log


def test_a_key_file_without_one_key_stops_the_start(ulna, tmp_path):
    path = tmp_path / "key"
    assert "No such file" in ulna.fails("serve", "--check", "--api-key-file", path)
    for content in (b"\n", b"one\ntwo\n", KEY.encode("utf-16")):
        path.write_bytes(content)
        assert "one line" in ulna.fails("serve", "--check", "--api-key-file", path)
    assert "both" in ulna.fails("serve", "--check", "--api-key-file", path, env=settings(api_key=KEY))


def test_another_origin_may_not_post(serve):
    daemon = serve(times(2))
    for origin in ("http://other.example", "null", daemon.url + "0"):
        assert origin in daemon.infer([1], {"Origin": origin}).error(403)
    daemon.infer([1], {"Origin": daemon.url, "Sec-Fetch-Site": "cross-site"}).error(403)
    daemon.request("OPTIONS", "/infer", None, {"Origin": "http://other.example"}).error(403)
    assert (
        "Access-Control-Allow-Origin" not in daemon.get("/models", {"Origin": "http://other.example"}).headers
    )
    daemon.infer([1], {"Origin": daemon.url}).ok()
    daemon.infer([1], {"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"}).ok()


def test_cors_lets_listed_origins_in(serve):
    daemon = serve(times(2), env=settings(cors_origins="http://a.example, http://b.example/", api_key=KEY))
    page = {"Origin": "http://b.example"}
    preflight = daemon.request("OPTIONS", "/infer", None, page)
    assert preflight.status == 204 and "Authorization" in preflight.headers["Access-Control-Allow-Headers"]
    for reply, status in [(daemon.infer([1], page | BEARER), 200), (daemon.infer([1], page), 401)]:
        assert (reply.status, reply.headers["Access-Control-Allow-Origin"]) == (status, "http://b.example")
    daemon.infer([1], {"Origin": "http://b.example.net"} | BEARER).error(403)


def test_listening_beyond_loopback_without_a_key_is_warned_of(ulna):
    def warns(address, **keys):
        return "no API key" in ulna("serve", "--check", "--listen", address, env=settings(**keys)).stderr

    assert warns("0.0.0.0:8000") and warns(":8000") and warns("[::]:8000")
    assert not any(map(warns, ["8000", "127.0.0.2:8000", "[::1]:8000", "unix:/run/ulna.sock"]))
    assert not warns("0.0.0.0:8000", api_key=KEY)
