import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { defineModule, Template } from "./capi-wasm.js";

/** @param {{apiVersion?: string, kind?: string, before: unknown}} input */
function wire({ apiVersion = "bootstrap.cluster.x-k8s.io/v1beta2", kind = "KubeadmConfigTemplate", before }) {
  const object = JSON.stringify({ spec: { template: { spec: before } } });
  const builtins = '{"machineDeployment": {"topologyName": "md-0"}}';
  return { role: "deployment-bootstrap", apiVersion, kind, object, variables: '{"size": 2}', builtins };
}

/** @param {object[]} templates */
const request = (...templates) => ({ settings: [], variables: "{}", builtins: "{}", templates });

for (const shared of JSON.parse(readFileSync(new URL("../edit-cases.json", import.meta.url), "utf8"))) {
  test(shared.name, () => {
    const editor = new Template(wire(shared)).editSpec();
    const [method, ...rest] = shared.edit;
    if (shared.error) assert.throws(() => editor[method](...rest), { message: new RegExp(`md-0: .*${shared.error}`) });
    else editor[method](...rest);
    assert.deepEqual(editor.get(""), shared.after ?? shared.before);
  });
}

test("the patch holds only what changed", () => {
  const { generate } = defineModule({
    generate({ templates }) {
      const [template] = templates.reverse();
      template.editSpec().merge("", { "a/b": template.variable("size"), gone: null, long: [1], short: [1, null] });
    },
  });
  const before = { "a/b": 1, gone: 1, kept: {}, long: [1, 2, 3], short: [1] };
  const [patch, ...others] = generate(request({ object: "never parsed" }, wire({ before })));
  assert.deepEqual([patch.template, others], [1, []]);
  assert.deepEqual(JSON.parse(patch.body.replaceAll("/spec/template/spec", "")), [
    { op: "replace", path: "/a~1b", value: 2 },
    { op: "remove", path: "/gone" },
    { op: "remove", path: "/long/2" },
    { op: "remove", path: "/long/1" },
    { op: "add", path: "/short/1", value: null },
  ]);
});

test("a validate that reads a variable or is async fails with text", () => {
  const reads = defineModule({ validate: (request) => request.variable("size") });
  assert.throws(() => reads.validate(request()), /^validate is given no variables/);
  assert.throws(() => defineModule({ async validate() {} }).validate(request()), /^generate and validate must not/);
});
