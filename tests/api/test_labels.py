"""Labels files as the usual tools write them, from the file to the answer."""

import csv
import io
import json

import numpy as np
import pytest
from samples import always, noise, saved

NAMES = ["cat", 'a "big" dog, tabby', "it's caf\u00e9", "C#"]
BY_INDEX = dict(enumerate(NAMES))


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def quoted(name):
    return json.dumps(name, ensure_ascii=False)


FORMS = {
    "comments": "# Pets\n" + "".join(f"{name}  # seen\n" for name in NAMES),
    "one column": table([["label"], *([name] for name in NAMES)]),
    "one row": table([NAMES]),
    "name first": table([["name", "id"], *((name, i) for i, name in reversed(BY_INDEX.items()))]),
    "semicolons": table([["index", "name"], *enumerate(NAMES, 1)], delimiter=";", quoting=csv.QUOTE_ALL),
    "open images": table((f"/m/0{i}", name) for i, name in enumerate(NAMES)),
    "json list": json.dumps(NAMES, indent=2),
    "class_to_idx": json.dumps({name: i for i, name in enumerate(NAMES)}, sort_keys=True),
    "config.json": json.dumps({"hidden_size": 8, "id2label": BY_INDEX}, indent=2),
    "python": ascii(BY_INDEX),
    "label map": "".join(f"item {{\n  id: {i}\n  name: {quoted(n)}\n}}\n" for i, n in enumerate(NAMES, 1)),
    "data.yaml": "nc: 4\nnames:\n" + "".join(f"  {i}: {name}\n" for i, name in enumerate(NAMES)),
}


@pytest.fixture
def arguments(ulna, tmp_path):
    """Runs a classifier whose best classes are its first."""

    def make(labels):
        model = ulna.model_file(always([1, 8, 8, 3], scores=np.array([[0.4, 0.3, 0.2, 0.1]])))
        model.with_name("labels.txt").write_bytes(labels.encode())
        (tmp_path / "picture").write_bytes(saved(noise(8, 8)))
        return ["run", model, "--input", tmp_path / "picture", "--top", len(NAMES)]

    return make


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_each_form_gives_the_same_names(ulna, arguments, text):
    assert [found["label"] for found in ulna.json(*arguments(text))["classes"]] == NAMES


@pytest.mark.parametrize(
    "text",
    [
        '[\n"a"\n"b",\n"c"]',
        "names:\n  0: a\n\t1: b\n  2: c\n",
        'item {\n  id: 1\n  name: "a\n}\n',
        'id,name\n0,a\n1,"b\n2,c\n',
    ],
)
def test_a_damaged_file_is_refused_though_it_has_a_line_for_each_class(ulna, arguments, text):
    message = ulna.fails(*arguments(text))
    assert "labels.txt" in message and "line 3" in message
