package typed

import (
	"encoding/json"
	"errors"
	"fmt"

	"sigs.k8s.io/yaml"
)

// Schema turns an openAPIV3Schema in YAML into the text that a capiwasm.Variable takes.
func Schema(schema []byte) (string, error) {
	text, err := yaml.YAMLToJSON(schema)
	if err != nil {
		return "", fmt.Errorf("reading a schema: %w", err)
	}
	return string(text), nil
}

// SpecSchema is [Schema] for the spec of a CRD's storage version, so that controller-gen can write a variable's
// schema from its struct.
func SpecSchema(crd []byte) (string, error) {
	var definition struct {
		Spec struct {
			Versions []struct {
				Storage bool
				Schema  struct {
					OpenAPIV3Schema struct {
						Properties struct{ Spec json.RawMessage }
					}
				}
			}
		}
	}
	if err := yaml.Unmarshal(crd, &definition); err != nil {
		return "", fmt.Errorf("reading a CRD: %w", err)
	}
	for _, version := range definition.Spec.Versions {
		if spec := version.Schema.OpenAPIV3Schema.Properties.Spec; version.Storage && spec != nil {
			return string(spec), nil
		}
	}
	return "", errors.New("the CRD has no storage version with a spec")
}
