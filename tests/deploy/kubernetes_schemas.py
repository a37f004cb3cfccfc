"""Holds a manifest to the schemas of Kubernetes and KServe, refusing unknown keys.

KServe's package has its API only as generated classes. They are read, not imported, so the package can be
installed without the servers and frameworks that it depends on.
"""

import ast
import json
import re
from functools import cache
from importlib.metadata import files
from typing import Any

import jsonschema
import kubernetes_validate

Schema = dict[str, Any]
SCALARS = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "object": "object"}


def sources(package: str, pattern: str) -> list[str]:
    return [file.read_text() for file in files(package) or [] if file.match(pattern)]


@cache
def kserve_classes() -> dict[str, dict[str, str]]:
    """The type of each JSON key of each class."""
    classes = {}
    for source in sources("kserve", "kserve/models/*.py"):
        for node in ast.parse(source).body:
            if isinstance(node, ast.ClassDef):
                types, keys = (ast.literal_eval(a.value) for a in node.body if isinstance(a, ast.Assign))
                classes[node.name] = {key: types[attribute] for attribute, key in keys.items()}
    return classes


@cache
def kserve_definitions(version: str) -> dict[str, Schema]:
    """Kubernetes' definitions, and KServe's on top of them."""
    (source,) = sources("kubernetes-validate", f"v{version}.0-local-strict/_definitions.json")
    core: dict[str, Schema] = json.loads(re.sub(r'"\$ref": "[^"#]*#', '"$ref": "#', source))["$defs"]
    names = {f"V1{name.rpartition('.')[2]}": name for name in core if re.search(r"\.(core|meta)\.v1\.", name)}

    def schema(kind: str) -> Schema:
        if inner := re.fullmatch(r"list\[(.*)\]", kind):
            return {"type": "array", "items": schema(inner[1])}
        if inner := re.fullmatch(r"dict\(str, (.*)\)", kind):
            return {"type": "object", "additionalProperties": schema(inner[1])}
        return {"type": SCALARS[kind]} if kind in SCALARS else {"$ref": f"#/$defs/{names.get(kind, kind)}"}

    return core | {
        name: {
            "type": "object",
            "properties": {key: schema(kind) for key, kind in keys.items()},
            "additionalProperties": False,
        }
        for name, keys in kserve_classes().items()
    }


def validate(manifest: dict[str, Any], version: str) -> None:
    """Raises a jsonschema.ValidationError, or another error for a kind that has no schema."""
    group, _, api = manifest["apiVersion"].rpartition("/")
    if group == "serving.kserve.io":
        schema = {
            "$ref": f"#/$defs/{api.capitalize()}{manifest['kind']}",
            "$defs": kserve_definitions(version),
        }
        jsonschema.Draft202012Validator(schema).validate(manifest)
    else:
        kubernetes_validate.validate(manifest, version, strict=True)
