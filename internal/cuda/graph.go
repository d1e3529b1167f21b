package cuda

import (
	"cmp"
	"unsafe"
)

var (
	cuStreamBeginCapture = declare("cuStreamBeginCapture_v2")
	cuStreamEndCapture   = declare("cuStreamEndCapture")
	cuGraphInstantiate   = declare("cuGraphInstantiateWithFlags")
	cuGraphUpload        = declare("cuGraphUpload")
	cuGraphLaunch        = declare("cuGraphLaunch")
	cuGraphDestroy       = declare("cuGraphDestroy")
	cuGraphExecDestroy   = declare("cuGraphExecDestroy")
)

// A Graph is an instantiated CUDA graph.
type Graph uintptr

// Capture records what enqueue puts on s, without running it.
func (s Stream) Capture(enqueue func() error) (Graph, error) {
	const threadLocal = 1
	if err := cuStreamBeginCapture.call(uintptr(s), threadLocal); err != nil {
		return 0, err
	}
	failed := enqueue()
	var recorded uintptr
	if err := cuStreamEndCapture.call(uintptr(s), uintptr(unsafe.Pointer(&recorded))); err != nil {
		return 0, cmp.Or(failed, err)
	}
	defer cuGraphDestroy.call(recorded)
	if failed != nil {
		return 0, failed
	}
	var g Graph
	if err := cuGraphInstantiate.call(uintptr(unsafe.Pointer(&g)), recorded, 0); err != nil {
		return 0, err
	}
	return g, cuGraphUpload.call(uintptr(g), uintptr(s))
}

// Launch enqueues one replay on s.
func (g Graph) Launch(s Stream) error { return cuGraphLaunch.call(uintptr(g), uintptr(s)) }

// Destroy releases the graph once its replays are done.
func (g Graph) Destroy() error { return cuGraphExecDestroy.call(uintptr(g)) }
