"""Checks the files that users write against pydantic models, with messages that say where the fault is."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from memlab.errors import InputError

Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], value: Any, where: str) -> Model:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        fault = error.errors()[0]
    key = ".".join(map(str, fault["loc"]))
    cause = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
    messages = {
        "missing": f'{where} has no "{key}"',
        "model_type": f'{where}: "{key}" must be an object' if key else f"{where} must be a JSON object",
        "extra_forbidden": f"{where}: unknown key {key!r}; choose from {', '.join(model.model_fields)}",
    }
    raise InputError(messages.get(fault["type"], f'{where}: "{key}" {cause}' if key else f"{where} {cause}"))
