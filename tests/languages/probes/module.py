"""Writes what the SDK gives it into each template."""

from capi_wasm import Description, Error, Request, Settings, Variable


def describe(settings: Settings) -> Description:
    return Description("probe", "1", variables=[Variable("greeting", {"type": "string"}, required=True)])


def generate(request: Request) -> None:
    if "crash" in request.settings:
        raise ValueError("as asked")
    for template in request.templates:
        greetings = [request.variable("greeting"), template.variable("greeting")]
        template.edit_spec().set("/seen", [template.role, template.api_version, request.settings["note"], *greetings])


def validate(request: Request) -> None:
    raise Error(f"{request.builtins['cluster']['name']} has {len(request.templates)} templates")
