"""Write a capi-wasm patch module in Python.

A module is a file named module.py with a function ``describe(settings)`` and, if it needs them, ``generate(request)``
and ``validate(request)``. A Request holds the patch's settings and one Cluster's Templates. Each template has a role,
its own variables and builtins, and a JSON object that the module changes in place through an Editor. The changes
become JSON patches. Nothing is parsed until it is asked for.

Import everything at the top of the file: the built module can load nothing later.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

Json = Any
Settings = Mapping[str, str]
Role = Literal[
    "infrastructure-cluster",
    "control-plane",
    "control-plane-machine",
    "deployment-bootstrap",
    "deployment-infrastructure",
    "pool-bootstrap",
    "pool-infrastructure",
]

_SPEC = "/spec/template/spec"
_KUBEADM_ROOTS = {"KubeadmControlPlaneTemplate": f"{_SPEC}/kubeadmConfigSpec", "KubeadmConfigTemplate": _SPEC}
_INDEX = re.compile("0|[1-9][0-9]*")
KUBEADM_KINDS = tuple(_KUBEADM_ROOTS)


class Error(Exception):
    """Stops the Cluster's reconciliation. Its text is shown to the Cluster's owner."""


@dataclass(frozen=True)
class Variable:
    """Defines a variable that Clusters can set. ``schema`` is its openAPIV3Schema."""

    name: str
    schema: Json
    required: bool = False


@dataclass(frozen=True)
class Description:
    """What a module says about itself. No ``kinds`` means every template."""

    name: str
    version: str
    kinds: Sequence[str] = ()
    variables: Sequence[Variable] = ()


class _Scope:
    def __init__(self, variables: str | None, builtins: str) -> None:
        self._variables = variables
        self._builtins = builtins
        self.on_absent: Callable[[str], None] | None = None

    @cached_property
    def builtins(self) -> Json:
        """Cluster API's builtin: cluster and, by role, controlPlane, machineDeployment or machinePool."""
        return json.loads(self._builtins)

    def variable(self, name: str) -> Json:
        """A variable that the module defines, or None. A template has its overrides."""
        if self._variables is None:
            raise Error(f"validate is given no variables: check {name} in generate or its schema")
        value = json.loads(self._variables).get(name)
        if value is None and self.on_absent:
            self.on_absent(name)
        return value


class Template(_Scope):
    """One use of a template in a Cluster's topology. The last three arguments are JSON text."""

    def __init__(
        self, role: Role, api_version: str, kind: str, text: str, variables: str | None = "{}", builtins: str = "{}"
    ) -> None:
        super().__init__(variables, builtins)
        self.role = role
        self.api_version = api_version
        self.kind = kind
        self._text = text

    @cached_property
    def object(self) -> Json:
        """The whole template, with the edits made so far. Changes to it count as edits."""
        return json.loads(self._text)

    @property
    def is_kubeadm(self) -> bool:
        return self.kind in _KUBEADM_ROOTS

    @property
    def infrastructure_name(self) -> str | None:
        """The generated name of the machine template of this control plane or worker."""
        holders = (["controlPlane", "machineTemplate"], ["machineDeployment"], ["machinePool"])
        names = (_find(self.builtins, [*holder, "infrastructureRef", "name"]) for holder in holders)
        return next(filter(None, names), None)

    def edit(self) -> "Editor":
        """Edits with paths that start at the top of the template, as those of inline patches do."""
        return Editor(self, "")

    def edit_spec(self) -> "Editor":
        """Edits with paths that start at spec.template.spec."""
        return Editor(self, _SPEC)

    def edit_kubeadm(self) -> "Editor":
        """Edits with paths that start at the kubeadm spec of a control plane or bootstrap template."""
        if not self.is_kubeadm:
            raise Error(f"{self} has no kubeadm spec")
        return Editor(self, _KUBEADM_ROOTS[self.kind])

    def operations(self) -> list[Json]:
        """The JSON patch from the input to the edited object."""
        return list(_diff("", json.loads(self._text), self.object)) if "object" in vars(self) else []

    def __str__(self) -> str:
        for key, noun in (("machineDeployment", "deployment"), ("machinePool", "pool")):
            if key in self.builtins:
                return f"{self.kind} of {noun} {self.builtins[key].get('topologyName')}"
        return f"{self.kind} of the control plane" if self.role == "control-plane-machine" else self.kind


class Request(_Scope):
    """One Cluster's templates of the wanted kinds, and the settings of the patch that names the module."""

    def __init__(
        self, settings: Settings, templates: Iterable[Template], variables: str | None = "{}", builtins: str = "{}"
    ) -> None:
        super().__init__(variables, builtins)
        self.settings = settings
        self.templates = tuple(templates)


class Editor:
    """Changes one template.

    A path is a JSON pointer such as /ntp/servers; write / in a key as ~1. Missing parents are created, but only when
    there is something to put in them. An edit that raises changes nothing.
    """

    def __init__(self, template: Template, root: str) -> None:
        self._template = template
        self._root = root

    def get(self, path: str) -> Json:
        """The value at the path, or None."""
        with self._keys(path, "read") as keys:
            return _find(self._template.object, keys)

    def set(self, path: str, value: Json) -> None:
        """Replaces or adds a value. None removes it."""
        self._change(path, lambda _: _copy(value))

    def remove(self, path: str) -> None:
        """Removes a value, if there is one."""
        self.set(path, None)

    def append(self, path: str, items: Sequence[Json]) -> None:
        """Adds items to the end of a list. Run twice, it adds them twice."""
        self._change_list(path, lambda current: current + _as_list(_copy(items)))

    def append_missing(self, path: str, items: Sequence[Json]) -> None:
        """Adds those items that the list does not hold yet."""

        def edit(current: list[Json]) -> list[Json]:
            for item in _as_list(_copy(items)):
                if not any(_same(other, item) for other in current):
                    current.append(item)
            return current

        self._change_list(path, edit)

    def upsert(self, path: str, key: str, item: Json) -> None:
        """Makes the item the only one in a list with its value of the field: in place of the first, or else last."""

        def edit(current: list[Json]) -> list[Json]:
            if not isinstance(item, dict) or item.get(key) is None:
                raise Error(f"the new item has no {key}")
            place = next((i for i, other in enumerate(current) if _has(other, key, item[key])), len(current))
            others = [other for other in current if not _has(other, key, item[key])]
            return [*others[:place], _copy(item), *others[place:]]

        self._change_list(path, edit)

    def remove_by_key(self, path: str, key: str, value: Json) -> None:
        """Removes the items whose field equals the value.

        A list that this empties is removed too, because v1beta2 refuses empty lists. The exception is taints, where
        an empty list means none and no list means the default.
        """
        self._change_list(path, lambda current: [item for item in current if not _has(item, key, value)])

    def merge(self, path: str, fields: Json) -> None:
        """Merges as RFC 7386 does: maps merge, None removes, anything else replaces."""

        def edit(current: Json) -> Json:
            if not isinstance(fields, dict):
                raise Error(f"only a map can be merged, not {_type_name(fields)}")
            if not isinstance(current, dict | None):
                raise Error(f"found {_type_name(current)}, not a map")
            return _merge_into(current, _copy(fields)) or current

        self._change(path, edit)

    def set_arg(self, path: str, name: str, value: str) -> None:
        """Sets one flag in an extraArgs or kubeletExtraArgs, be it a map or a list of names and values.

        If there is neither, a kubeadm template gets the form of its API version, and any other is an error.
        """
        template, current = self._template, self.get(path)
        if not isinstance(value, str):
            raise Error(f"{template}: flag {name} is {_type_name(value)}, not a string")
        if current is None and not template.is_kubeadm:
            raise Error(f"{template}: cannot tell whether {path} is a map or a list: set it to {{}} or [] first")
        has_maps = template.api_version.endswith("/v1beta1") or "/v1alpha" in template.api_version
        if isinstance(current, list) or (current is None and not has_maps):
            self.upsert(path, "name", {"name": name, "value": value})
        else:
            self.merge(path, {name: value})

    def _change_list(self, path: str, edit: Callable[[list[Json]], list[Json]]) -> None:
        def change(current: Json) -> Json:
            if after := edit(list(_as_list(current))):
                return after
            if not current:
                return current
            return [] if path.endswith("/taints") else None

        self._change(path, change)

    def _change(self, path: str, edit: Callable[[Json], Json]) -> None:
        with self._keys(path, "edit") as keys:
            root = self._template.object
            if (value := edit(_find(root, keys))) is not root:
                _put(root, keys, value)

    @contextmanager
    def _keys(self, path: str, purpose: str) -> Iterator[list[str]]:
        if path and (not path.startswith("/") or path.endswith("/")):
            raise Error(f'{self._template}: "{path}" is not a path like /ntp/servers')
        try:
            yield [key.replace("~1", "/").replace("~0", "~") for key in (self._root + path).split("/")[1:]]
        except Error as error:
            raise Error(f"{self._template}: cannot {purpose} {self._root}{path}: {error}") from None


def _copy(value: Json) -> Json:
    return json.loads(json.dumps(value, allow_nan=False))


def _same(left: Json, right: Json) -> bool:
    # Python's own comparison takes True for 1.
    return left == right and not any(_diff("", left, right))


def _has(item: Json, key: str, value: Json) -> bool:
    return isinstance(item, dict) and key in item and _same(item[key], value)


def _type_name(value: Json) -> str:
    names = {type(None): "null", bool: "a boolean", str: "a string", list: "a list", dict: "an object"}
    return names.get(type(value), "a number" if isinstance(value, int | float) else type(value).__name__)


def _as_list(value: Json) -> list[Json]:
    if not isinstance(value, list | None):
        raise Error(f"found {_type_name(value)}, not a list")
    return value or []


def _find(value: Json, keys: list[str]) -> Json:
    for key in keys:
        if value is None:
            break
        if isinstance(value, dict):
            value = value.get(key)
        elif not isinstance(value, list):
            raise Error(f"found {_type_name(value)} where an object should hold {key}")
        elif _INDEX.fullmatch(key):
            value = value[int(key)] if int(key) < len(value) else None
        else:
            raise Error(f"found a list, and {key} is not an index: use append or upsert")
    return value


def _put(root: Json, keys: list[str], value: Json) -> None:
    """Sets the value at keys that _find accepts, creating missing objects. None removes it."""
    if not keys:
        raise Error("a template cannot be replaced or removed")
    *above, key = keys
    parent = _find(root, above)
    if value is None:
        if isinstance(parent, list):
            del parent[int(key) : int(key) + 1]
        elif parent is not None:
            parent.pop(key, None)
    elif isinstance(parent, dict):
        parent[key] = value
    elif isinstance(parent, list):
        if int(key) >= len(parent):
            raise Error(f"the list has no item {key}")
        parent[int(key)] = value
    elif key == "-" or _INDEX.fullmatch(key):
        # Whoever writes /files/0 means a list, never {"0": ...}.
        raise Error(f"there is no list to hold item {key}: use append or upsert")
    else:
        _put(root, above, {key: value})


def _merge_into(target: Json, patch: dict[str, Json]) -> Json:
    result = target if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = _merge_into(result.get(key), value) if isinstance(value, dict) else value
    return result


def _diff(path: str, before: Json, after: Json) -> Iterator[Json]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            child = f"{path}/{key.replace('~', '~0').replace('/', '~1')}"
            if key not in after:
                yield {"op": "remove", "path": child}
            elif key not in before:
                yield {"op": "add", "path": child, "value": after[key]}
            else:
                yield from _diff(child, before[key], after[key])
    elif isinstance(before, list) and isinstance(after, list):
        for index, item in enumerate(after):
            if index < len(before):
                yield from _diff(f"{path}/{index}", before[index], item)
            else:
                yield {"op": "add", "path": f"{path}/{index}", "value": item}
        for index in reversed(range(len(after), len(before))):
            yield {"op": "remove", "path": f"{path}/{index}"}
    elif type(before) is not type(after) or before != after:
        yield {"op": "replace", "path": path, "value": after}
