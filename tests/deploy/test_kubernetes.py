"""The files of deploy/kubernetes/: their schemas, and what they ask of Ulna. No cluster takes part."""

import importlib
import json
import shlex
import shutil
import subprocess
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import takewhile

import pytest
from harness import DIGITS, ROOT, Reply, optional
from harness.program import TIMEOUT, environment
from shipped import replaced, reserved_port

yaml = optional.module("yaml")
KEY = "s3cret"
VERSIONS = ["1.30", "1.37"]
MANIFESTS = {
    manifest["kind"]: manifest
    for file in sorted((ROOT / "deploy/kubernetes").iterdir())
    for manifest in yaml.safe_load_all(file.read_text())
}


@pytest.fixture
def schemas():
    optional.require_package("kubernetes_validate")
    optional.require_package("kserve")
    return importlib.import_module("kubernetes_schemas")


@pytest.mark.parametrize("kind", MANIFESTS)
@pytest.mark.parametrize("version", VERSIONS)
def test_a_manifest_fits_its_schema(schemas, kind, version):
    schemas.validate(MANIFESTS[kind], version)


@pytest.mark.parametrize(
    ("kind", "right", "wrong"),
    [
        ("Deployment", "readOnlyRootFilesystem", "readOnlyRootFileSystem"),
        ("Deployment", "failureThreshold: 150", "failureThreshold: many"),
        ("Service", "targetPort", "targetport"),
        ("HorizontalPodAutoscaler", "averageUtilization", "averageUtilisation"),
        ("PodDisruptionBudget", "maxUnavailable", "maxUnavailible"),
        ("ServingRuntime", "autoSelect", "autoselect"),
        ("ServingRuntime", "timeoutSeconds", "timeoutSecond"),
        ("InferenceService", "storageUri", "storageURI"),
    ],
)
def test_the_schemas_refuse_a_slip(schemas, kind, right, wrong):
    manifest = yaml.safe_load(replaced(yaml.dump(MANIFESTS[kind]), {right: wrong}))
    with pytest.raises(schemas.jsonschema.ValidationError, match=wrong.split()[-1]):
        schemas.validate(manifest, VERSIONS[0])


def settings_of(container):
    """Its environment, in a cluster that has the documented secret. A pod must not start without that."""
    variables = {variable["name"]: variable for variable in container["env"]}
    assert variables["ULNA_API_KEY"]["valueFrom"] == {"secretKeyRef": {"name": "ulna", "key": "api-key"}}
    return {name: variable.get("value", KEY) for name, variable in variables.items()}


def probes_of(container):
    return [container[key]["httpGet"] for key in container if key.endswith("Probe")]


def test_the_deployment_needs_the_key_but_not_to_be_probed_or_scraped(serve):
    (container,) = MANIFESTS["Deployment"]["spec"]["template"]["spec"]["containers"]
    daemon = serve(env=settings_of(container))
    assert [daemon.get(probe["path"]).status for probe in probes_of(container)] == [200] * 3
    assert "\nulna_workers " in daemon.get("/metrics").text
    daemon.infer(DIGITS / "samples/7.png").error(401)


def test_a_sequence_stays_on_one_pod():
    assert MANIFESTS["Service"]["spec"]["sessionAffinity"] == "ClientIP"
    predictor = MANIFESTS["InferenceService"]["spec"]["predictor"]
    assert predictor["minReplicas"] == predictor["maxReplicas"] == 1


def test_the_example_asks_for_what_the_runtime_offers():
    runtime, model = MANIFESTS["ServingRuntime"], MANIFESTS["InferenceService"]["spec"]["predictor"]["model"]
    assert model["runtime"] == runtime["metadata"]["name"]
    assert model["protocolVersion"] in runtime["spec"]["protocolVersions"]
    assert model["modelFormat"]["name"] in [form["name"] for form in runtime["spec"]["supportedModelFormats"]]


@pytest.fixture
def kserve_pod(ulna, tmp_path):
    """Runs the runtime's command as KServe would for the example, with folders of the test's own."""
    name = MANIFESTS["InferenceService"]["metadata"]["name"]
    for folder in ("bin", "links", "storage"):
        (tmp_path / folder).mkdir()
    (tmp_path / "bin/ulna").write_text(f'#!/bin/sh\nexec {shlex.join(ulna.command)} "$@"\n')
    (tmp_path / "bin/ulna").chmod(0o755)

    @contextmanager
    def run(*args):
        with reserved_port() as port:
            changes = {"{{.Name}}": name, "0.0.0.0": "127.0.0.1", "8080": port}
            changes |= {"/mnt/models": tmp_path / "storage", "/run/ulna": tmp_path / "links"}
            (container,) = MANIFESTS["ServingRuntime"]["spec"]["containers"]
            container = json.loads(replaced(json.dumps(container), changes))
            env = environment(settings_of(container))
            env["PATH"] = f"{tmp_path / 'bin'}:{env['PATH']}"
            with subprocess.Popen(
                [*container["command"], *args], env=env, stderr=subprocess.PIPE, text=True
            ) as pod:
                try:
                    log = "".join(takewhile(lambda line: '"ready;' not in line, pod.stderr))
                    yield container, log
                finally:
                    pod.terminate()

    return run


def ask(port, path, body=None, key=None):
    with closing(HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)) as connection:
        connection.request(
            "POST" if body else "GET", path, body, {"Authorization": f"Bearer {key}"} if key else {}
        )
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read())


@pytest.mark.parametrize("file", ["model.tflite", "meter.tflite", "3/model.tflite", "meter/3/model.tflite"])
def test_kserve_finds_the_model_under_the_inference_services_name(kserve_pod, tmp_path, file):
    (tmp_path / "storage" / file).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(DIGITS / "model.tflite", tmp_path / "storage" / file)
    request = json.dumps(
        {"inputs": [{"name": "picture", "shape": [1, 32, 32, 1], "datatype": "INT8", "data": [0] * 1024}]}
    )
    for _ in range(2):  # A restarted container finds its link still there.
        with kserve_pod("--workers", "3") as (container, _):
            assert [ask(probe["port"], probe["path"]).status for probe in probes_of(container)] == [200, 200]
            port = container["ports"][0]["containerPort"]
            ask(port, "/v2/models/meter/infer", request).error(401)
            assert ask(port, "/v2/models/meter/infer", request, KEY).ok()["model_name"] == "meter"
            assert "\nulna_workers 3\n" in ask(port, "/metrics").text


def test_a_pod_whose_model_has_another_name_is_never_ready(kserve_pod, tmp_path):
    shutil.copy(DIGITS / "model.tflite", tmp_path / "storage/other.tflite")
    with kserve_pod() as (container, log):
        probe = container["readinessProbe"]["httpGet"]
        ask(probe["port"], probe["path"]).error(404)
        assert "other" in log
