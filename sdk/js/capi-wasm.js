// Write a capi-wasm patch module in JavaScript.
//
// A module is given a Request: the patch's settings and one Cluster's Templates. Each template has a role, its own
// variables and builtins, and a JSON object that the module changes in place through an Editor. The changes become
// JSON patches. Nothing is parsed until it is asked for.

import { asList, copy, diff, field, find, isMap, mergeInto, put, same, typeName, unescapeKey } from "./json.js";

/**
 * @typedef {any} Json
 * @typedef {Record<string, string>} Settings
 * @typedef {"infrastructure-cluster" | "control-plane" | "control-plane-machine" | "deployment-bootstrap"
 *   | "deployment-infrastructure" | "pool-bootstrap" | "pool-infrastructure"} Role
 * @typedef {{name: string, required?: boolean, schema: Json}} Variable `schema` is its openAPIV3Schema.
 * @typedef {{name: string, version: string, kinds?: string[], variables?: Variable[]}} Description No kinds means all.
 * @typedef {{variables: string, builtins: string}} WireScope
 * @typedef {WireScope & {role: Role, apiVersion: string, kind: string, object: string}} WireTemplate
 * @typedef {WireScope & {settings: [string, string][], templates: WireTemplate[]}} WireRequest
 * @typedef {{op: string, path: string, value?: Json}} Operation
 */

const SPEC = "/spec/template/spec";
/** @type {Record<string, string>} */
const KUBEADM_ROOTS = { KubeadmControlPlaneTemplate: `${SPEC}/kubeadmConfigSpec`, KubeadmConfigTemplate: SPEC };

/** The kinds that hold a kubeadm spec, for a Description. */
export const KUBEADM_KINDS = Object.keys(KUBEADM_ROOTS);

/**
 * Makes the three functions that a module must export. What they throw is shown to the Cluster's owner.
 * @param {object} module
 * @param {(settings: Settings) => Description} module.describe
 * @param {(request: Request) => void} [module.generate] Edits the templates.
 * @param {(request: Request) => void} [module.validate] Throws to reject the topology. It is given no variables.
 */
export function defineModule(module) {
  return {
    describe: guarded((/** @type {[string, string][]} */ settings) => {
      const { name, version, kinds = [], variables = [] } = module.describe(Object.fromEntries(settings));
      const definitions = variables.map(({ name, required = false, schema }) => {
        return { name, required, schema: { openAPIV3Schema: schema } };
      });
      return { name, version, kinds, variables: JSON.stringify(definitions) };
    }),
    generate: guarded((/** @type {WireRequest} */ wire) => {
      const request = new Request(wire, false);
      const templates = [...request.templates];
      accountedFor = undefined;
      declared = () => [
        ...(module.describe(request.settings).variables ?? []).map(({ name }) => name),
        ...(request.settings["capi-wasm/variables"] ?? "").split(","),
      ];
      refusePromise(module.generate?.(request));
      return templates.flatMap((template, index) => {
        const operations = template.operations();
        return operations.length ? [{ template: index, format: "json-patch", body: JSON.stringify(operations) }] : [];
      });
    }),
    validate: guarded((/** @type {WireRequest} */ wire) => refusePromise(module.validate?.(new Request(wire, true)))),
  };
}

/**
 * The bindings turn a thrown string into an error result, but trap on a thrown Error.
 * @template A, R
 * @param {(argument: A) => R} hook
 * @returns {(argument: A) => R}
 */
function guarded(hook) {
  return (argument) => {
    try {
      return hook(argument);
    } catch (error) {
      if (!(error instanceof Error)) throw String(error);
      if (error.constructor !== Error) console.error(error.stack);
      throw error.constructor === Error ? error.message : String(error);
    }
  };
}

/** An async hook would lose its error, and so accept anything. @param {unknown} result */
function refusePromise(result) {
  if (result instanceof Promise) throw new Error("generate and validate must not be async");
}

/** The variables that the running module can be given. @type {(() => string[]) | undefined} */
let declared;
/** Those, once one was absent, and those that have been warned of. @type {Set<string> | undefined} */
let accountedFor;

/** @param {string} name */
function warnIfUndeclared(name) {
  if (!declared) return;
  accountedFor ??= new Set(declared());
  if (accountedFor.has(name)) return;
  accountedFor.add(name);
  const advice = "add it to describe, or share the class's with `host share-variables`";
  console.error(`warning: the variable ${name} is not declared, so it is never set: ${advice}`);
}

class Scope {
  #wire;
  #validating;
  /** @type {Json} */ #builtins;

  /** @param {WireScope} wire @param {boolean} validating */
  constructor(wire, validating) {
    this.#wire = wire;
    this.#validating = validating;
  }

  /** Cluster API's `builtin`: `cluster` and, by role, `controlPlane`, `machineDeployment` or `machinePool`. */
  get builtins() {
    this.#builtins ??= JSON.parse(this.#wire.builtins);
    return this.#builtins;
  }

  /** A variable that the module defines, or undefined. A template has its overrides. @param {string} name */
  variable(name) {
    if (this.#validating) throw new Error(`validate is given no variables: check ${name} in generate or its schema`);
    const value = field(JSON.parse(this.#wire.variables), name);
    if (value == null) warnIfUndeclared(name);
    return value ?? undefined;
  }
}

/** One Cluster's templates of the wanted kinds, and the settings of the patch that names the module. */
export class Request extends Scope {
  /** @param {WireRequest} wire @param {boolean} validating */
  constructor(wire, validating) {
    super(wire, validating);
    this.settings = Object.fromEntries(wire.settings);
    this.templates = wire.templates.map((template) => new Template(template, validating));
  }
}

/** One use of a template in a Cluster's topology: two deployments of one class each get their own. */
export class Template extends Scope {
  #text;
  /** @type {Json} */ #object;

  /** @param {WireTemplate} wire @param {boolean} validating */
  constructor(wire, validating = false) {
    super(wire, validating);
    this.role = wire.role;
    this.apiVersion = wire.apiVersion;
    this.kind = wire.kind;
    this.#text = wire.object;
  }

  /** The whole template, with the edits made so far. Changes to it count as edits. */
  get object() {
    this.#object ??= JSON.parse(this.#text);
    return this.#object;
  }

  get isKubeadm() {
    return KUBEADM_KINDS.includes(this.kind);
  }

  /** The generated name of the machine template of this control plane or worker. @returns {string | undefined} */
  get infrastructureName() {
    const { controlPlane, machineDeployment, machinePool } = this.builtins;
    return (controlPlane?.machineTemplate ?? machineDeployment ?? machinePool)?.infrastructureRef?.name;
  }

  /** Edits with paths that start at the top of the template, as those of inline patches do. */
  edit() {
    return new Editor(this, "");
  }

  /** Edits with paths that start at `spec.template.spec`. */
  editSpec() {
    return new Editor(this, SPEC);
  }

  /** Edits with paths that start at the kubeadm spec of a control plane or bootstrap template. */
  editKubeadm() {
    if (!this.isKubeadm) throw new Error(`${this} has no kubeadm spec`);
    return new Editor(this, KUBEADM_ROOTS[this.kind]);
  }

  /** The JSON patch from the input to the edited object. @returns {Operation[]} */
  operations() {
    return this.#object ? diff([], "", JSON.parse(this.#text), this.#object) : [];
  }

  toString() {
    const { machineDeployment, machinePool } = this.builtins;
    if (machineDeployment) return `${this.kind} of deployment ${machineDeployment.topologyName}`;
    if (machinePool) return `${this.kind} of pool ${machinePool.topologyName}`;
    return this.role === "control-plane-machine" ? `${this.kind} of the control plane` : this.kind;
  }
}

/**
 * Changes one template. A path is a JSON pointer such as `/ntp/servers`; write `/` in a key as `~1`. Missing parents
 * are created, but only when there is something to put in them. An edit that throws changes nothing.
 */
export class Editor {
  #template;
  #root;

  /** @param {Template} template @param {string} root */
  constructor(template, root) {
    this.#template = template;
    this.#root = root;
  }

  /** The value at `path`, or undefined. @param {string} path @returns {Json} */
  get(path) {
    return this.#at(path, "read", find);
  }

  /** Replaces or adds a value. Null or undefined removes it. @param {string} path @param {Json} value */
  set(path, value) {
    this.#change(path, () => copy(value));
  }

  /** Removes a value, if there is one. @param {string} path */
  remove(path) {
    this.set(path, null);
  }

  /** Adds items to the end of a list. Run twice, it adds them twice. @param {string} path @param {Json[]} items */
  append(path, items) {
    this.#changeList(path, (list) => [...list, ...asList(copy(items))]);
  }

  /** Adds those items that the list does not hold yet. @param {string} path @param {Json[]} items */
  appendMissing(path, items) {
    this.#changeList(path, (list) => {
      for (const item of asList(copy(items))) if (!list.some((other) => same(other, item))) list.push(item);
      return list;
    });
  }

  /**
   * Makes `item` the only one in a list with its value of the field `key`: in place of the first, or else last.
   * @param {string} path @param {string} key @param {Json} item
   */
  upsert(path, key, item) {
    this.#changeList(path, (list) => {
      const id = field(item, key);
      if (id == null) throw new Error(`the new item has no ${key}`);
      const place = list.findIndex((other) => same(field(other, key), id));
      const others = list.filter((other) => !same(field(other, key), id));
      others.splice(place < 0 ? list.length : place, 0, copy(item));
      return others;
    });
  }

  /**
   * Removes the items whose field `key` equals `value`. A list that this empties is removed too, because v1beta2
   * refuses empty lists. The exception is `taints`, where an empty list means none and no list means the default.
   * @param {string} path @param {string} key @param {Json} value
   */
  removeByKey(path, key, value) {
    this.#changeList(path, (list) => list.filter((item) => !same(field(item, key), value ?? null)));
  }

  /** Merges as RFC 7386 does: maps merge, null removes, all else replaces. @param {string} path @param {Json} map */
  merge(path, map) {
    this.#change(path, (current) => {
      if (!isMap(map)) throw new Error(`only a map can be merged, not ${typeName(map)}`);
      if (current != null && !isMap(current)) throw new Error(`found ${typeName(current)}, not a map`);
      const result = mergeInto(current, copy(map));
      return current != null || Object.keys(result).length ? result : null;
    });
  }

  /**
   * Sets one flag in the `extraArgs` or `kubeletExtraArgs` at `path`, be it a map or a list of names and values. If
   * there is neither, a kubeadm template gets the form of its API version, and any other is an error.
   * @param {string} path @param {string} name @param {string} value
   */
  setArg(path, name, value) {
    const template = this.#template;
    if (typeof value !== "string") throw new Error(`${template}: flag ${name} is ${typeName(value)}, not a string`);
    const current = this.get(path);
    if (current == null && !template.isKubeadm) {
      throw new Error(`${template}: cannot tell whether ${path} is a map or a list: set it to {} or [] first`);
    }
    const isList = current == null ? !/\/v1(beta1$|alpha)/.test(template.apiVersion) : Array.isArray(current);
    if (isList) this.upsert(path, "name", { name, value });
    else this.merge(path, { [name]: value });
  }

  /** @param {string} path @param {(list: Json[]) => Json[]} edit */
  #changeList(path, edit) {
    this.#change(path, (current) => {
      const before = asList(current);
      const after = edit([...before]);
      if (after.length) return after;
      if (!before.length) return current;
      return path.endsWith("/taints") ? [] : null;
    });
  }

  /** @param {string} path @param {(current: Json) => Json} edit */
  #change(path, edit) {
    this.#at(path, "edit", (object, keys) => {
      const value = edit(find(object, keys));
      if (value !== object) put(object, keys, value);
    });
  }

  /** @param {string} path @param {string} purpose @param {(object: Json, keys: string[]) => Json} action */
  #at(path, purpose, action) {
    if (path && (path[0] !== "/" || path.endsWith("/"))) {
      throw new Error(`${this.#template}: "${path}" is not a path like /ntp/servers`);
    }
    const keys = (this.#root + path).split("/").slice(1).map(unescapeKey);
    try {
      return action(this.#template.object, keys);
    } catch (error) {
      const { message } = /** @type {Error} */ (error);
      throw new Error(`${this.#template}: cannot ${purpose} ${this.#root}${path}: ${message}`);
    }
  }
}
