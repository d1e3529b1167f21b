// Package nvml binds the few calls of NVIDIA's management library that tell how
// a GPU is connected, how fast it runs, what errors it has counted and who else uses it.
// The library is optional, and takes up to a few seconds to start on a machine with many GPUs.
package nvml

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"yali-bench/internal/driver/dl"
	"yali-bench/internal/driver/mem"
)

type library struct{ *dl.Library }

// load starts the library once. It stays up until the process ends.
var load = sync.OnceValues(func() (library, error) {
	lib, err := dl.Open("libnvidia-ml.so.1")
	if err != nil {
		return library{}, err
	}
	return library{lib}, library{lib}.call("nvmlInit_v2")
})

// call looks name up at each use, so that a driver which lacks one function
// still answers the others. Arguments converted from pointers stay alive and off
// the Go stack.
//
//go:uintptrescapes
func (l library) call(name string, args ...uintptr) error {
	addr, err := l.Lookup(name)
	if err != nil {
		return err
	}
	r, _, _ := purego.SyscallN(addr, args...)
	status := int32(r)
	if status == 0 {
		return nil
	}
	if addr, err = l.Lookup("nvmlErrorString"); err != nil {
		return fmt.Errorf("%s: NVML error %d", name, status)
	}
	text, _, _ := purego.SyscallN(addr, uintptr(status))
	return fmt.Errorf("%s: %s", name, unix.BytePtrToString(mem.At[byte](text)))
}

// DriverVersion returns the kernel driver's version, such as 580.65.06.
func DriverVersion() (string, error) {
	lib, err := load()
	if err != nil {
		return "", err
	}
	var version [80]byte // NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE
	err = lib.call("nvmlSystemGetDriverVersion", uintptr(unsafe.Pointer(&version)), uintptr(len(version)))
	return unix.ByteSliceToString(version[:]), err
}

// VBIOS returns the version of the firmware of the GPU at a PCI address.
func VBIOS(pci string) (string, error) {
	d, err := open(pci)
	if err != nil {
		return "", err
	}
	var version [32]byte // NVML_DEVICE_VBIOS_VERSION_BUFFER_SIZE
	err = d.call("nvmlDeviceGetVbiosVersion", d.handle, uintptr(unsafe.Pointer(&version)), uintptr(len(version)))
	return unix.ByteSliceToString(version[:]), err
}

// A device is a physical GPU; the MIG instances of a card are one device.
type device struct {
	library
	handle uintptr
}

func open(pci string) (device, error) {
	lib, err := load()
	if err != nil {
		return device{}, err
	}
	address := append([]byte(pci), 0)
	var handle uintptr
	err = lib.call("nvmlDeviceGetHandleByPciBusId_v2", uintptr(unsafe.Pointer(&address[0])), uintptr(unsafe.Pointer(&handle)))
	return device{lib, handle}, err
}
