"""What componentize-py builds: it joins the generated bindings to the functions in module.py."""

import json
import sys
import traceback
from types import TracebackType
from typing import cast

import module
import wit_world
from componentize_py_types import Err
from wit_world.imports import types as wit

from capi_wasm import Error, Request, Role, Template


class _ErrorsAsResults:
    """Not a contextlib generator, which would write to the frozen Err."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        # A print that is still buffered when the call ends would be lost.
        sys.stdout.flush()
        if isinstance(error, Error):
            raise Err(str(error))
        if error is not None:
            # print_exc would import modules, which cannot be done once the component is built.
            for frame, line in traceback.walk_tb(trace):
                print(f"{frame.f_code.co_filename}:{line} in {frame.f_code.co_name}", file=sys.stderr, flush=True)
            raise Err(f"{type(error).__name__}: {error}")


def _request(wire: wit.Request, *, has_variables: bool) -> Request:
    templates = (
        Template(
            cast(Role, template.role.name.lower().replace("_", "-")),
            template.api_version,
            template.kind,
            template.object,
            template.variables if has_variables else None,
            template.builtins,
        )
        for template in wire.templates
    )
    return Request(dict(wire.settings), templates, wire.variables if has_variables else None, wire.builtins)


def _warn_of_undeclared(request: Request) -> None:
    accounted_for: set[str] = set()

    def on_absent(name: str) -> None:
        if not accounted_for:
            accounted_for.update(request.settings.get("capi-wasm/variables", "").split(","))
            accounted_for.update(variable.name for variable in module.describe(request.settings).variables)
        if name not in accounted_for:
            accounted_for.add(name)
            advice = "add it to describe, or share the class's with `host share-variables`"
            warning = f"warning: the variable {name} is not declared, so it is never set: {advice}"
            print(warning, file=sys.stderr, flush=True)

    for scope in (request, *request.templates):
        scope.on_absent = on_absent


class WitWorld(wit_world.WitWorld):
    def describe(self, settings: list[tuple[str, str]]) -> wit.Description:
        with _ErrorsAsResults():
            description = module.describe(dict(settings))
            variables = [
                {"name": variable.name, "required": variable.required, "schema": {"openAPIV3Schema": variable.schema}}
                for variable in description.variables
            ]
            return wit.Description(
                description.name, description.version, json.dumps(variables), list(description.kinds)
            )

    def generate(self, request: wit.Request) -> list[wit.Patch]:
        with _ErrorsAsResults():
            parsed = _request(request, has_variables=True)
            templates = parsed.templates
            _warn_of_undeclared(parsed)
            if hook := getattr(module, "generate", None):
                hook(parsed)
            return [
                wit.Patch(index, wit.PatchFormat.JSON_PATCH, json.dumps(operations, allow_nan=False))
                for index, template in enumerate(templates)
                if (operations := template.operations())
            ]

    def validate(self, request: wit.Request) -> None:
        with _ErrorsAsResults():
            if hook := getattr(module, "validate", None):
                hook(_request(request, has_variables=False))
