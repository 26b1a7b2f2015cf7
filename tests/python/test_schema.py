"""The JSON Schema, by an outside validator."""

import json
import subprocess
import tomllib
from pathlib import Path

import jsonschema
import pytest

from conftest import BINARY

ROOT = Path(__file__).parents[2]
PATTERNS = [
    "pipelines/examples/*.toml",
    "pipelines/examples/networks/[cd]*.toml",
    "tools/peers/jobs/*.toml",
    "tools/src/self_test/*.toml",
]


@pytest.fixture(scope="module")
def validator() -> jsonschema.Draft7Validator:
    schema = json.loads(subprocess.run([BINARY, "schema"], check=True, capture_output=True, timeout=60).stdout)
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_every_shipped_pipeline_is_valid(validator: jsonschema.Draft7Validator, pattern: str) -> None:
    paths = list(ROOT.glob(pattern))
    assert paths and [path.name for path in paths if not validator.is_valid(tomllib.loads(path.read_text()))] == []


@pytest.mark.parametrize(
    "change", [{"op": "resise"}, {"sise": [1, 1]}, {"size": "large"}, {"method": "best"}, {"op": "infer"}]
)
def test_a_mistake_is_invalid(validator: jsonschema.Draft7Validator, change: dict) -> None:
    ends, stage = {"source": [{"uri": "pattern:"}], "sink": [{"uri": "null:"}]}, {"op": "resize", "size": [9, 9]}
    assert validator.is_valid({**ends, "stage": [stage]})
    assert not validator.is_valid({**ends, "stage": [{**stage, **change}]})
