import json
import re
import unittest
from pathlib import Path

from capi_wasm import Error, Json, Request, Template


def worker(case: Json) -> Template:
    return Template(
        "deployment-bootstrap",
        case.get("apiVersion", "bootstrap.cluster.x-k8s.io/v1beta2"),
        case.get("kind", "KubeadmConfigTemplate"),
        json.dumps({"spec": {"template": {"spec": case["before"]}}}),
        '{"flag": true}',
        '{"machineDeployment": {"topologyName": "md-0"}}',
    )


class SdkTest(unittest.TestCase):
    def assert_json_equal(self, actual: Json, expected: Json) -> None:
        self.assertEqual(json.dumps(actual, sort_keys=True), json.dumps(expected, sort_keys=True))

    def test_edits_give_the_results_that_all_sdks_share(self) -> None:
        for case in json.loads((Path(__file__).parent.parent / "edit-cases.json").read_bytes()):
            with self.subTest(case["name"]):
                editor = worker(case).edit_spec()
                name, *arguments = case["edit"]
                edit = getattr(editor, re.sub("([A-Z])", r"_\1", name).lower())
                if "error" in case:
                    self.assertRaisesRegex(Error, f"md-0: .*{case['error']}", edit, *arguments)
                else:
                    edit(*arguments)
                self.assert_json_equal(editor.get(""), case.get("after", case["before"]))

    def test_the_patch_holds_only_what_changed(self) -> None:
        template = worker({"before": {"a/b": 1, "gone": 1, "kept": {}, "long": [1, 2, 3], "short": [1]}})
        changes = {"a/b": template.variable("flag"), "gone": None, "long": [1], "short": [1, None]}
        template.edit_spec().merge("", changes)
        spec = "/spec/template/spec"
        expected = [
            {"op": "replace", "path": f"{spec}/a~1b", "value": True},
            {"op": "remove", "path": f"{spec}/gone"},
            {"op": "remove", "path": f"{spec}/long/2"},
            {"op": "remove", "path": f"{spec}/long/1"},
            {"op": "add", "path": f"{spec}/short/1", "value": None},
        ]
        self.assert_json_equal(template.operations(), expected)

    def test_an_untouched_template_is_never_parsed(self) -> None:
        self.assertEqual(Template("control-plane", "v1", "Demo", "not JSON").operations(), [])

    def test_reading_a_variable_in_validate_is_an_error(self) -> None:
        self.assertRaisesRegex(Error, "validate is given no variables", Request({}, [], None).variable, "size")
