"""Writes /etc/motd on every machine."""

# Import everything here: the built module can load nothing later.
from capi_wasm import KUBEADM_KINDS, Description, Request, Settings, Variable


def describe(settings: Settings) -> Description:
    greeting = Variable("greeting", {"type": "string", "default": "Welcome"})
    return Description("my-module", "0.1.0", kinds=KUBEADM_KINDS, variables=[greeting])


def generate(request: Request) -> None:
    for template in request.templates:
        content = f"{template.builtins['cluster']['name']}: {template.variable('greeting')}"
        template.edit_kubeadm().upsert("/files", "path", {"path": "/etc/motd", "content": content})
