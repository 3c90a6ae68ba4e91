package capiwasm

// Builtins are Cluster API's builtin variables. What it leaves out has the zero value here.
type Builtins struct {
	// Cluster is set for every template.
	Cluster Cluster `json:"cluster"`
	// ControlPlane is set for the control plane and its machine template.
	ControlPlane *ControlPlane `json:"controlPlane"`
	// MachineDeployment is set for a deployment's templates.
	MachineDeployment *Worker `json:"machineDeployment"`
	// MachinePool is set for a pool's templates.
	MachinePool *Worker `json:"machinePool"`
}

// Cluster is builtin.cluster.
type Cluster struct {
	Name      string   `json:"name"`
	Namespace string   `json:"namespace"`
	UID       string   `json:"uid"`
	Metadata  Metadata `json:"metadata"`
	Topology  Topology `json:"topology"`
	Network   Network  `json:"network"`
}

// Topology is builtin.cluster.topology.
type Topology struct {
	// Version is the Kubernetes version asked for. In an upgrade it is ahead of the control plane's and the workers'.
	Version  string   `json:"version"`
	ClassRef ClassRef `json:"classRef"`
}

// ClassRef names the ClusterClass.
type ClassRef struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

// Network is builtin.cluster.network.
type Network struct {
	ServiceDomain string   `json:"serviceDomain"`
	Services      []string `json:"services"`
	Pods          []string `json:"pods"`
}

// ControlPlane is builtin.controlPlane.
type ControlPlane struct {
	Name string `json:"name"`
	// Version is the Kubernetes version that the control plane is moving to.
	Version string `json:"version"`
	// Replicas is nil if the Cluster gives no size.
	Replicas        *int32          `json:"replicas"`
	Metadata        Metadata        `json:"metadata"`
	MachineTemplate MachineTemplate `json:"machineTemplate"`
}

// MachineTemplate is builtin.controlPlane.machineTemplate.
type MachineTemplate struct {
	InfrastructureRef Reference `json:"infrastructureRef"`
}

// Worker is builtin.machineDeployment or builtin.machinePool.
type Worker struct {
	Name         string `json:"name"`
	TopologyName string `json:"topologyName"`
	Class        string `json:"class"`
	// Version is the Kubernetes version that its machines are moving to.
	Version string `json:"version"`
	// Replicas is nil if the Cluster gives no size, as with an autoscaler.
	Replicas          *int64    `json:"replicas"`
	Metadata          Metadata  `json:"metadata"`
	Bootstrap         Bootstrap `json:"bootstrap"`
	InfrastructureRef Reference `json:"infrastructureRef"`
}

// Bootstrap is the bootstrap field of a deployment or pool.
type Bootstrap struct {
	ConfigRef Reference `json:"configRef"`
}

// Reference holds the generated name of an object that Cluster API made for this Cluster.
type Reference struct {
	Name string `json:"name"`
}

// Metadata holds labels and annotations.
type Metadata struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// Worker returns the deployment or pool that the template belongs to, or nil.
func (b Builtins) Worker() *Worker {
	if b.MachineDeployment != nil {
		return b.MachineDeployment
	}
	return b.MachinePool
}

// InfrastructureName returns the generated name of the machine template, or infrastructure pool, of the template's
// control plane or worker, or "" if it has none.
func (b Builtins) InfrastructureName() string {
	if b.ControlPlane != nil {
		return b.ControlPlane.MachineTemplate.InfrastructureRef.Name
	}
	if worker := b.Worker(); worker != nil {
		return worker.InfrastructureRef.Name
	}
	return ""
}
