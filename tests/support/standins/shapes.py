"""Replies in the shapes that GitHub's own description of its API gives them, by way of githubkit's models."""

import datetime
import types
import typing

from githubkit_schemas.latest import models
from pydantic import BaseModel

BLANKS = {str: "", int: 0, float: 0, bool: False, datetime.datetime: "2026-01-01T00:00:00Z"}


def shaped(model, said):
    """`said`, which may use only keys that GitHub has, with the required ones that it lacks left blank."""
    model = getattr(models, model)
    filled = _fill(model, said)
    model.model_validate(filled)
    return filled


def _fill(model, said):
    model.model_rebuild()
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    assert set(said) <= set(fields), f"{model.__name__} has no {set(said) - set(fields)}"
    blank = {
        name: _blank(field.annotation) for name, field in fields.items() if field.is_required() and name not in said
    }
    return blank | {name: _value(fields[name].annotation, value) for name, value in said.items()}


def _kinds(annotation):
    if typing.get_origin(annotation) is typing.Annotated:
        return _kinds(typing.get_args(annotation)[0])
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        return [kind for each in typing.get_args(annotation) for kind in _kinds(each)]
    return [annotation]


def _is_model(kind):
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def _value(annotation, value):
    for kind in _kinds(annotation):
        if isinstance(value, dict) and _is_model(kind):
            return _fill(kind, value)
        if isinstance(value, list) and typing.get_origin(kind) is list:
            return [_value(typing.get_args(kind)[0], item) for item in value]
    return value


def _blank(annotation):
    kinds = _kinds(annotation)
    if type(None) in kinds:
        return None
    kind = kinds[0]
    if typing.get_origin(kind) is typing.Literal:
        return typing.get_args(kind)[0]
    return _fill(kind, {}) if _is_model(kind) else BLANKS.get(kind, [])
