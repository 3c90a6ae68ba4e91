"""CAPZ generates a secret named <machine template>-azure-json. This module puts it on every machine."""

from capi_wasm import KUBEADM_KINDS, Description, Error, Request, Settings


def describe(settings: Settings) -> Description:
    return Description("azure-json", "0.1.0", kinds=KUBEADM_KINDS)


def generate(request: Request) -> None:
    for template in request.templates:
        machine = template.infrastructure_name
        if not machine:
            raise Error(f"{template} has no machine template")
        node = "control-plane" if template.role == "control-plane" else "worker-node"
        file = {
            "path": "/etc/kubernetes/azure.json",
            "owner": "root:root",
            "permissions": "0644",
            "contentFrom": {"secret": {"name": f"{machine}-azure-json", "key": f"{node}-azure.json"}},
        }
        template.edit_kubeadm().upsert("/files", "path", file)
