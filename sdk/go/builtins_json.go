package capiwasm

import (
	"cmp"
	"encoding/json"
)

// fields is a JSON object. Where it is nil, everything in it has the zero value.
type fields map[string]any

func parseBuiltins(text string) Builtins {
	all, _ := parse(cmp.Or(text, "{}")).(map[string]any)
	cluster := fields(all).in("cluster")
	topology, network := cluster.in("topology"), cluster.in("network")
	builtins := Builtins{
		Cluster: Cluster{
			Name: cluster.text("name"), Namespace: cluster.text("namespace"), UID: cluster.text("uid"), Metadata: cluster.metadata(),
			Topology: Topology{topology.text("version"), ClassRef{topology.in("classRef").text("name"), topology.in("classRef").text("namespace")}},
			Network:  Network{network.text("serviceDomain"), network.texts("services"), network.texts("pods")},
		},
		MachineDeployment: fields(all).in("machineDeployment").worker(),
		MachinePool:       fields(all).in("machinePool").worker(),
	}
	if plane := fields(all).in("controlPlane"); plane != nil {
		builtins.ControlPlane = &ControlPlane{
			Name: plane.text("name"), Version: plane.text("version"), Replicas: replicas[int32](plane), Metadata: plane.metadata(),
			MachineTemplate: MachineTemplate{plane.in("machineTemplate").reference("infrastructureRef")},
		}
	}
	return builtins
}

func (f fields) worker() *Worker {
	if f == nil {
		return nil
	}
	return &Worker{
		Name: f.text("name"), TopologyName: f.text("topologyName"), Class: f.text("class"), Version: f.text("version"),
		Replicas: replicas[int64](f), Metadata: f.metadata(),
		Bootstrap: Bootstrap{f.in("bootstrap").reference("configRef")}, InfrastructureRef: f.reference("infrastructureRef"),
	}
}

func (f fields) in(key string) fields {
	inner, _ := f[key].(map[string]any)
	return inner
}

func (f fields) text(key string) string {
	text, _ := f[key].(string)
	return text
}

func (f fields) texts(key string) (texts []string) {
	items, _ := f[key].([]any)
	for _, item := range items {
		text, _ := item.(string)
		texts = append(texts, text)
	}
	return texts
}

func (f fields) reference(key string) Reference {
	return Reference{f.in(key).text("name")}
}

func (f fields) metadata() Metadata {
	return Metadata{f.in("metadata").in("labels").asTexts(), f.in("metadata").in("annotations").asTexts()}
}

func (f fields) asTexts() map[string]string {
	if f == nil {
		return nil
	}
	texts := make(map[string]string, len(f))
	for key, value := range f {
		texts[key], _ = value.(string)
	}
	return texts
}

func replicas[T int32 | int64](f fields) *T {
	number, isSet := f["replicas"].(json.Number)
	if !isSet {
		return nil
	}
	count, _ := number.Int64()
	narrowed := T(count)
	return &narrowed
}
