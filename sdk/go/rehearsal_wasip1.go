package capiwasm

// The host runs init once, and starts every call from a snapshot. So what Go does only the first time, such as growing
// the stack and taking memory for each size of object, is done here.
func init() {
	growStack(32)
	template := &Template{
		text:  `{"spec":{"files":[{"path":"a\n"}],"size":1}}`,
		scope: scope{builtins: `{"cluster":{"network":{"pods":["a"]}},"machinePool":{"metadata":{"labels":{"a":"b"}}}}`},
	}
	_, _ = Module{Generate: func(*Request) error {
		builtins, _ := template.Builtins()
		return template.Edit().Upsert("/spec/files", "path", map[string]any{"path": "b" + builtins.InfrastructureName()})
	}}.generate(&Request{Templates: []*Template{template}})
}

//go:noinline
func growStack(kibibytes int) byte {
	var frame [1 << 10]byte
	if kibibytes > 0 {
		frame[kibibytes] = growStack(kibibytes - 1)
	}
	return frame[kibibytes]
}
