package transport

import (
	"fmt"

	"yali-bench/internal/cuda"
	"yali-bench/internal/ptx"
	"yali-bench/kernels"
)

type kernelKey struct {
	name string
	t    kernels.Type
	op   kernels.Op
}

// compiled outlives communicators, as modules and the GPU's context do.
var compiled = map[kernelKey]cuda.Kernel{}

// load is collective the first time that an engine needs a kernel. Loading can
// wait for the device, so no kernel of this rank may be spinning.
func (e *cudaEngine) load(key kernelKey) (cuda.Kernel, error) {
	if kernel, ok := e.loaded[key]; ok {
		return kernel, nil
	}
	if err := e.beforeLoad(); err != nil {
		return 0, err
	}
	if err := e.wait(); err != nil {
		return 0, err
	}
	kernel, err := compile(key, e.place.GPU)
	if err := e.group.Agree(fmt.Sprintf("load the %s kernel for %v %v", key.name, key.t, key.op), err); err != nil {
		return 0, err
	}
	e.loaded[key] = kernel
	return kernel, nil
}

func compile(key kernelKey, gpu *cuda.Device) (cuda.Kernel, error) {
	if kernel, ok := compiled[key]; ok {
		return kernel, nil
	}
	text, err := ptx.Module(key.name, key.t, key.op, gpu.Arch)
	if err != nil {
		return 0, err
	}
	kernel, err := cuda.Load(text, key.name)
	if err != nil {
		return 0, err
	}
	const staticSharedBytes = 1 << 10
	if err := kernel.AllowShared(gpu.SharedBytes - staticSharedBytes); err != nil {
		return 0, err
	}
	compiled[key] = kernel
	return kernel, nil
}
