// Writes /etc/motd on every machine.

import { defineModule, KUBEADM_KINDS } from "./capi-wasm/sdk/js/capi-wasm.js";

export const { describe, generate, validate } = defineModule({
  describe: () => ({
    name: "my-module",
    version: "0.1.0",
    kinds: KUBEADM_KINDS,
    variables: [{ name: "greeting", schema: { type: "string", default: "Welcome" } }],
  }),

  generate(request) {
    for (const template of request.templates) {
      const content = `${template.builtins.cluster.name}: ${template.variable("greeting")}`;
      template.editKubeadm().upsert("/files", "path", { path: "/etc/motd", content });
    }
  },
});
