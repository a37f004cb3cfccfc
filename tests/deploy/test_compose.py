"""The Compose example, as Docker Compose reads it. No container is started."""

import json
import re
import subprocess
from urllib.parse import urlsplit

import pytest
from harness import DIGITS, ROOT, optional
from serving import DETECTOR, folder_of
from shipped import replaced

FOLDER = ROOT / "deploy/container"


def config(text):
    command = [
        optional.program("docker-compose"),
        "--project-directory",
        FOLDER,
        "--file=-",
        "config",
        "--format=json",
    ]
    return subprocess.run(command, input=text, capture_output=True, text=True)


@pytest.fixture
def services():
    done = config((FOLDER / "compose.yaml").read_text())
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def test_it_builds_the_shipped_image(services):
    build = services["ulna"]["build"]
    assert build["context"] == str(ROOT) and (ROOT / build["dockerfile"]).is_file()


def test_a_misspelt_key_is_refused():
    done = config(replaced((FOLDER / "compose.yaml").read_text(), {"read_only": "readonly"}))
    assert done.returncode != 0 and "readonly" in done.stderr


def test_frigates_detector_address_leads_to_ulna(services, serve, tmp_path):
    yaml, requests = optional.module("yaml"), optional.module("requests")
    (detector,) = yaml.safe_load((FOLDER / "frigate/config.yml").read_text())["detectors"].values()
    url = urlsplit(detector["api_url"])
    assert services[url.hostname]["ports"][0]["target"] == url.port
    daemon = serve(folder_of(tmp_path, detector=DETECTOR), host="0.0.0.0")  # As the image listens.
    form = {"data": {"api_key": ""}, "files": {"image": (DIGITS / "samples/7.png").read_bytes()}}
    reply = requests.post(daemon.url + url.path, headers={"Host": url.netloc}, **form)
    assert reply.json()["predictions"][0]["confidence"] == 0.875


def test_frigate_is_a_version_that_has_the_detector(services):
    assert services["frigate"]["image"].rpartition(":")[2].startswith("0.18.")


def test_examples_publish_ports_on_loopback(services):
    addresses = [port.get("host_ip") for service in services.values() for port in service["ports"]]
    addresses += re.findall(r"docker run .*-p ([^:]*):", (ROOT / "docs/containers.md").read_text())
    assert set(addresses) == {"127.0.0.1"}
