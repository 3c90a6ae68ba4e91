// Pointers, merges and differences of plain JSON values. Null and absent are the same on a pointer's way.

/** @import { Json, Operation } from "./capi-wasm.js" */

const INDEX = /^(0|[1-9][0-9]*)$/;

/** @param {Json} value */
export const isMap = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** Own fields only: `constructor` is an ordinary key in JSON. @param {Json} map @param {string} key */
export const field = (map, key) => (isMap(map) && Object.hasOwn(map, key) ? map[key] : undefined);

/** @param {Json} value @returns {Json} */
export const copy = (value) => JSON.parse(JSON.stringify(value ?? null));

/** @param {Json} left @param {Json} right */
export const same = (left, right) => left === right || diff([], "", left, right).length === 0;

/** @param {string} key */
export const unescapeKey = (key) => (key.includes("~") ? key.replaceAll("~1", "/").replaceAll("~0", "~") : key);

/** Plain assignment would give `__proto__` a meaning. @param {Json} map @param {string} key @param {Json} value */
function assign(map, key, value) {
  Object.defineProperty(map, key, { value, enumerable: true, writable: true, configurable: true });
}

/** @param {Json} value */
export function typeName(value) {
  if (value == null) return "null";
  if (Array.isArray(value)) return "a list";
  return isMap(value) ? "an object" : `a ${typeof value}`;
}

/** @param {Json} value @returns {Json[]} */
export function asList(value) {
  if (value != null && !Array.isArray(value)) throw new Error(`found ${typeName(value)}, not a list`);
  return value ?? [];
}

/** @param {Json} root @param {string[]} keys @returns {Json} */
export function find(root, keys) {
  let value = root;
  for (const key of keys) {
    if (value == null) break;
    if (isMap(value)) value = field(value, key);
    else if (!Array.isArray(value)) throw new Error(`found ${typeName(value)} where an object should hold ${key}`);
    else if (INDEX.test(key)) value = value[Number(key)];
    else throw new Error(`found a list, and ${key} is not an index: use append or upsert`);
  }
  return value ?? undefined;
}

/**
 * Sets the value at keys that `find` accepts, creating missing objects. Null removes it.
 * @param {Json} root @param {string[]} keys @param {Json} value
 */
export function put(root, keys, value) {
  const [above, key] = [keys.slice(0, -1), keys.at(-1)];
  if (key === undefined) throw new Error("a template cannot be replaced or removed");
  const parent = find(root, above);
  if (value == null) {
    if (Array.isArray(parent)) parent.splice(Number(key), 1);
    else if (parent) delete parent[key];
  } else if (parent) {
    if (Array.isArray(parent) && Number(key) >= parent.length) throw new Error(`the list has no item ${key}`);
    assign(parent, key, value);
  } else {
    // Whoever writes /files/0 means a list, never {"0": …}.
    if (key === "-" || INDEX.test(key)) throw new Error(`there is no list to hold item ${key}: use append or upsert`);
    put(root, above, { [key]: value });
  }
}

/** Applies an RFC 7386 merge patch, in place if `target` is a map. @param {Json} target @param {Json} patch */
export function mergeInto(target, patch) {
  const result = isMap(target) ? target : {};
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else assign(result, key, isMap(value) ? mergeInto(field(result, key), value) : value);
  }
  return result;
}

/**
 * Adds the RFC 6902 operations that turn `before` into `after`.
 * @param {Operation[]} operations @param {string} path @param {Json} before @param {Json} after
 */
export function diff(operations, path, before, after) {
  if (isMap(before) && isMap(after)) {
    for (const key of Object.keys({ ...before, ...after })) {
      const [old, value] = [field(before, key), field(after, key)];
      if (old === value) continue;
      const child = `${path}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;
      if (value === undefined) operations.push({ op: "remove", path: child });
      else if (old === undefined) operations.push({ op: "add", path: child, value });
      else diff(operations, child, old, value);
    }
  } else if (Array.isArray(before) && Array.isArray(after)) {
    for (let index = 0; index < after.length; index++) {
      if (index < before.length) diff(operations, `${path}/${index}`, before[index], after[index]);
      else operations.push({ op: "add", path: `${path}/${index}`, value: after[index] ?? null });
    }
    for (let index = before.length - 1; index >= after.length; index--) {
      operations.push({ op: "remove", path: `${path}/${index}` });
    }
  } else if (before !== after) {
    operations.push({ op: "replace", path, value: after ?? null });
  }
  return operations;
}
