package capiwasm

import (
	"cmp"
	"strconv"
)

// reader walks through valid JSON. Builtins are read for every template, so they go straight into their structs.
// A value of another type than is asked for reads as the zero value.
type reader struct {
	json string
	at   int
}

func parseBuiltins(text string) (builtins Builtins) {
	r := &reader{json: cmp.Or(text, "{}")}
	r.fields(func(key string) {
		switch key {
		case "cluster":
			r.cluster(&builtins.Cluster)
		case "controlPlane":
			builtins.ControlPlane = r.controlPlane()
		case "machineDeployment":
			builtins.MachineDeployment = r.worker()
		case "machinePool":
			builtins.MachinePool = r.worker()
		}
	})
	return builtins
}

func (r *reader) cluster(cluster *Cluster) {
	r.fields(func(key string) {
		switch key {
		case "name":
			cluster.Name = r.text()
		case "namespace":
			cluster.Namespace = r.text()
		case "uid":
			cluster.UID = r.text()
		case "metadata":
			cluster.Metadata = r.metadata()
		case "topology":
			r.fields(func(key string) {
				if key == "version" {
					cluster.Topology.Version = r.text()
				} else if key == "classRef" {
					cluster.Topology.ClassRef = r.classRef()
				}
			})
		case "network":
			cluster.Network = r.network()
		}
	})
}

func (r *reader) classRef() (class ClassRef) {
	r.fields(func(key string) {
		if key == "name" {
			class.Name = r.text()
		} else if key == "namespace" {
			class.Namespace = r.text()
		}
	})
	return class
}

func (r *reader) network() (network Network) {
	r.fields(func(key string) {
		switch key {
		case "serviceDomain":
			network.ServiceDomain = r.text()
		case "services":
			network.Services = r.texts()
		case "pods":
			network.Pods = r.texts()
		}
	})
	return network
}

func (r *reader) controlPlane() *ControlPlane {
	if r.peek() != '{' {
		return nil
	}
	plane := &ControlPlane{}
	r.fields(func(key string) {
		switch key {
		case "name":
			plane.Name = r.text()
		case "version":
			plane.Version = r.text()
		case "replicas":
			plane.Replicas = replicas[int32](r)
		case "metadata":
			plane.Metadata = r.metadata()
		case "machineTemplate":
			r.field("infrastructureRef", func() { plane.MachineTemplate.InfrastructureRef = r.reference() })
		}
	})
	return plane
}

func (r *reader) worker() *Worker {
	if r.peek() != '{' {
		return nil
	}
	worker := &Worker{}
	r.fields(func(key string) {
		switch key {
		case "name":
			worker.Name = r.text()
		case "topologyName":
			worker.TopologyName = r.text()
		case "class":
			worker.Class = r.text()
		case "version":
			worker.Version = r.text()
		case "replicas":
			worker.Replicas = replicas[int64](r)
		case "metadata":
			worker.Metadata = r.metadata()
		case "bootstrap":
			r.field("configRef", func() { worker.Bootstrap.ConfigRef = r.reference() })
		case "infrastructureRef":
			worker.InfrastructureRef = r.reference()
		}
	})
	return worker
}

func (r *reader) reference() (reference Reference) {
	r.field("name", func() { reference.Name = r.text() })
	return reference
}

func (r *reader) metadata() (metadata Metadata) {
	r.fields(func(key string) {
		if key == "labels" {
			metadata.Labels = r.textsByKey()
		} else if key == "annotations" {
			metadata.Annotations = r.textsByKey()
		}
	})
	return metadata
}

func (r *reader) peek() byte {
	r.at = skipSeparators(r.json, r.at)
	return r.json[r.at]
}

// fields calls read at each value of an object, and passes over those that it leaves.
func (r *reader) fields(read func(key string)) {
	if r.peek() != '{' {
		return
	}
	for r.at++; r.peek() != '}'; {
		key := r.text()
		r.peek()
		start := r.at
		if read(key); r.at == start {
			_, r.at = parseValue(r.json, start)
		}
	}
	r.at++
}

func (r *reader) field(name string, read func()) {
	r.fields(func(key string) {
		if key == name {
			read()
		}
	})
}

func (r *reader) text() (text string) {
	if r.peek() == '"' {
		text, r.at = parseString(r.json, r.at)
	}
	return text
}

func (r *reader) texts() (texts []string) {
	value, end := parseValue(r.json, r.at)
	r.at = end
	items, _ := value.([]any)
	for _, item := range items {
		text, _ := item.(string)
		texts = append(texts, text)
	}
	return texts
}

func (r *reader) textsByKey() map[string]string {
	if r.peek() != '{' {
		return nil
	}
	texts := map[string]string{}
	r.fields(func(key string) { texts[key] = r.text() })
	return texts
}

func replicas[T int32 | int64](r *reader) *T {
	_, end := parseValue(r.json, r.at)
	count, err := strconv.ParseInt(r.json[r.at:end], 10, 64)
	if r.at = end; err != nil {
		return nil
	}
	narrowed := T(count)
	return &narrowed
}
