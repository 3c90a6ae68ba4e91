package capiwasm

import (
	"fmt"
	"runtime/debug"
	"strings"
	"unicode/utf8"
	"unsafe"
)

// This file is the component model's canonical ABI for the world in wit/1.0.0/patch.wit.
// The host makes the component. Nothing is ever freed, because an instance serves one call.

// span is a string or a list in linear memory.
type span struct{ address, length uint32 }

type abiSetting struct{ key, value span }

type abiTemplate struct {
	role                                          uint8
	apiVersion, kind, object, variables, builtins span
}

type abiPatch struct {
	template uint32
	isMerge  bool
	body     span
}

// abiResult has room for the largest payload, a description.
type abiResult struct {
	failed  bool
	payload [4]span
}

// roles is in the order of the WIT enum.
var roles = [...]Role{
	RoleInfrastructureCluster, RoleControlPlane, RoleControlPlaneMachine, RoleDeploymentBootstrap,
	RoleDeploymentInfrastructure, RolePoolBootstrap, RolePoolInfrastructure,
}

var (
	// The WASI adapter allocates its stack and state, 64 KiB each, before Go's own heap exists.
	arena     [256 << 10 / 8]uint64
	arenaUsed uint32
	// pinned keeps alive what only the host points to.
	pinned []unsafe.Pointer
	result abiResult
)

// The collector reads the clock, and no import may be called while the host is writing arguments.
func init() {
	debug.SetGCPercent(-1)
}

// run calls a hook, and returns the address of its result.
func run(hook func() ([]span, error)) (address unsafe.Pointer) {
	// Collect only near the host's default limit of 128 MiB. Few calls get there, and their memory is thrown away.
	debug.SetMemoryLimit(96 << 20)
	// Go's own report would list every goroutine, and end in an exit that says nothing.
	defer func() {
		if cause := recover(); cause != nil {
			debug.PrintStack()
			address = finish(nil, fmt.Errorf("panic: %v", cause))
		}
	}()
	return finish(hook())
}

// A core module has no types to give its version, so the host reads it from this name. It is never called.
//
//go:wasmexport capi-wasm:patch@1.0.0
func interfaceVersion() {}

//go:wasmexport cabi_realloc
func cabiRealloc(old unsafe.Pointer, oldSize, _, size uint32) unsafe.Pointer {
	// Whole words satisfy every alignment.
	words := size/8 + 1
	var block unsafe.Pointer
	if words <= uint32(len(arena))-arenaUsed {
		block = unsafe.Pointer(&arena[arenaUsed])
		arenaUsed += words
	} else {
		block = unsafe.Pointer(&make([]uint64, words)[0])
		pinned = append(pinned, block)
	}
	copy(unsafe.Slice((*byte)(block), size), unsafe.Slice((*byte)(old), oldSize))
	return block
}

//go:wasmexport describe
func exportDescribe(settings, settingCount uint32) unsafe.Pointer {
	return run(func() ([]span, error) {
		description, variables, err := registered.describe(liftSettings(span{settings, settingCount}))
		var kinds []span
		for _, kind := range description.Kinds {
			kinds = append(kinds, lowerText(kind))
		}
		return []span{lowerText(description.Name), lowerText(description.Version), lowerText(variables), lower(kinds)}, err
	})
}

// The arguments of generate and validate are the request's four fields, each an address and a length.

//go:wasmexport generate
func exportGenerate(a, aLen, b, bLen, c, cLen, d, dLen uint32) unsafe.Pointer {
	return run(func() ([]span, error) {
		made, err := registered.generate(liftRequest(span{a, aLen}, span{b, bLen}, span{c, cLen}, span{d, dLen}, false))
		patches := make([]abiPatch, len(made))
		for i, patch := range made {
			patches[i] = abiPatch{uint32(patch.template), patch.isMerge, lowerText(patch.body)}
		}
		return []span{lower(patches)}, err
	})
}

//go:wasmexport validate
func exportValidate(a, aLen, b, bLen, c, cLen, d, dLen uint32) unsafe.Pointer {
	return run(func() ([]span, error) {
		if registered.Validate == nil {
			return nil, nil
		}
		return nil, registered.Validate(liftRequest(span{a, aLen}, span{b, bLen}, span{c, cLen}, span{d, dLen}, true))
	})
}

func finish(payload []span, err error) unsafe.Pointer {
	if result.failed = err != nil; result.failed {
		payload = []span{lowerText(err.Error())}
	}
	copy(result.payload[:], payload)
	return unsafe.Pointer(&result)
}

func liftRequest(settings, variables, builtins, templates span, validating bool) *Request {
	shared := &call{module: registered, settings: liftSettings(settings)}
	request := &Request{Settings: shared.settings, scope: scope{liftText(variables), liftText(builtins), validating, shared}}
	for _, template := range lift[abiTemplate](templates) {
		request.Templates = append(request.Templates, &Template{
			Role:       roles[template.role],
			APIVersion: liftText(template.apiVersion),
			Kind:       liftText(template.kind),
			text:       liftText(template.object),
			scope:      scope{liftText(template.variables), liftText(template.builtins), validating, shared},
		})
	}
	return request
}

func liftSettings(list span) Settings {
	settings := Settings{}
	for _, setting := range lift[abiSetting](list) {
		settings[liftText(setting.key)] = liftText(setting.value)
	}
	return settings
}

func lift[T any](list span) []T {
	return unsafe.Slice((*T)(unsafe.Add(nil, list.address)), list.length)
}

func liftText(text span) string {
	return unsafe.String(unsafe.SliceData(lift[byte](text)), text.length)
}

func lower[T any](list []T) span {
	data := unsafe.Pointer(unsafe.SliceData(list))
	pinned = append(pinned, data)
	return span{uint32(uintptr(data)), uint32(len(list))}
}

func lowerText(text string) span {
	// The host traps on a string that is not UTF-8, which would hide the module's own error.
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	return lower(unsafe.Slice(unsafe.StringData(text), len(text)))
}
