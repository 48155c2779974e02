"""The JSON Schema of a guards file, for editors. Run this module to print it."""

import json
from functools import cache
from typing import Any

from tracekit.gate.config import Config


@cache
def json_schema(model: type[Config] = Config) -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **model.model_json_schema()}


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=1))
