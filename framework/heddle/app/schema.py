"""JSON Schemas for editors, made from the models that read the files. They accept all that the readers accept."""

import json
from typing import Any, Literal

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from heddle.spec.config_file import ConfigFile
from heddle.spec.job_file import JobFile
from heddle.spec.model import Model

_MODELS: dict[str, type[Model]] = {"job": JobFile, "config": ConfigFile}


def schema_text(kind: Literal["job", "config"]) -> str:
    schema = _MODELS[kind].model_json_schema(schema_generator=_Generator)
    return json.dumps({"$schema": _Generator.schema_dialect, **schema, "title": f"Heddle {kind}"}, indent=2) + "\n"


class _Generator(GenerateJsonSchema):
    """Any key or mapping may be left empty, which an editor reads as null."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        optional = self.get_union_of_schemas([self.generate_inner(schema["schema"]), {"type": "null"}])
        default = schema.get("default")
        return optional if default in (None, (), "") else {**optional, "default": default}

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        found = super().dict_schema(schema)
        return {**found, "additionalProperties": False} if "patternProperties" in found else found

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        found = super().model_schema(schema)
        return found if "required" in found else {**found, "type": ["object", "null"]}
