// Writes what the SDK gives it into each template.

import { defineModule } from "./capi-wasm/sdk/js/capi-wasm.js";

export const { describe, generate, validate } = defineModule({
  describe: () => ({
    name: "probe",
    version: "1",
    variables: [{ name: "greeting", required: true, schema: { type: "string" } }],
  }),

  generate(request) {
    if (request.settings.crash) throw new TypeError("as asked");
    for (const template of request.templates) {
      const greetings = [request.variable("greeting"), template.variable("greeting")];
      template.editSpec().set("/seen", [template.role, template.apiVersion, request.settings.note, ...greetings]);
    }
  },

  validate(request) {
    throw new Error(`${request.builtins.cluster.name} has ${request.templates.length} templates`);
  },
});
