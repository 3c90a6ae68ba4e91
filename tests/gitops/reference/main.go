// Command reference says what Flux's and clusterctl's own Go packages make of an input, as JSON.
//
//	reference flux ROOT PATH      the objects that the Kustomizations at ROOT/PATH apply. It writes below ROOT.
//	reference clusterctl <CASES   each template of CASES with its variables filled in, or null if it is refused
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"

	"sigs.k8s.io/cluster-api/cmd/clusterctl/client/yamlprocessor"
)

func main() {
	var result any
	switch {
	case len(os.Args) == 4 && os.Args[1] == "flux":
		result = follow(os.Args[2], os.Args[3])
	case len(os.Args) == 2 && os.Args[1] == "clusterctl":
		result = fillAll()
	default:
		log.Fatal("usage: reference flux ROOT PATH, or reference clusterctl <CASES")
	}
	check(json.NewEncoder(os.Stdout).Encode(result))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

type cases struct {
	Variables map[string]string
	Templates []string
}

func fillAll() []*string {
	var input cases
	check(json.NewDecoder(os.Stdin).Decode(&input))
	lookUp := func(name string) (string, error) {
		value, isSet := input.Variables[name]
		if !isSet {
			return "", fmt.Errorf("%s is not set", name)
		}
		return value, nil
	}

	results := make([]*string, len(input.Templates))
	for index, template := range input.Templates {
		filled, err := yamlprocessor.NewSimpleProcessor().Process([]byte(template), lookUp)
		if err == nil {
			text := string(filled)
			results[index] = &text
		}
	}
	return results
}
