// CAPZ generates a secret named `<machine template>-azure-json`. This module puts it on every machine.

import { defineModule, KUBEADM_KINDS } from "../../sdk/js/capi-wasm.js";

export const { describe, generate, validate } = defineModule({
  describe: () => ({ name: "azure-json", version: "0.1.0", kinds: KUBEADM_KINDS }),

  generate(request) {
    for (const template of request.templates) {
      const machine = template.infrastructureName;
      if (!machine) throw new Error(`${template} has no machine template`);
      const node = template.role === "control-plane" ? "control-plane" : "worker-node";
      template.editKubeadm().upsert("/files", "path", {
        path: "/etc/kubernetes/azure.json",
        owner: "root:root",
        permissions: "0644",
        contentFrom: { secret: { name: `${machine}-azure-json`, key: `${node}-azure.json` } },
      });
    }
  },
});
