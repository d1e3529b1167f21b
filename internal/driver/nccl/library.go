// Package nccl binds the few NCCL calls that the baseline uses.
package nccl

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/driver/dl"
	"yali-bench/internal/driver/mem"
	"yali-bench/kernels"
)

// LibraryVariable names the environment variable that holds the library's path.
const LibraryVariable = "YALI_NCCL_LIBRARY"

const soname = "libnccl.so.2"

// A Version is 10000*major + 100*minor + patch.
type Version int32

// The first versions with a feature.
const (
	oldestVersion      Version = 21000 // bfloat16, avg and graphs
	blocksVersion      Version = 21700 // minCTAs and maxCTAs
	configVersion      Version = 22700 // CTAPolicy
	copyEnginesVersion Version = 22800
	float8Version      Version = 22400
	sharedGPUVersion   Version = 23003
)

func (v Version) String() string {
	if v < 10000 { // up to 2.8 the code has four digits
		return fmt.Sprintf("%d.%d.%d", v/1000, v%1000/100, v%100)
	}
	return fmt.Sprintf("%d.%d.%d", v/10000, v%10000/100, v%100)
}

// A function is one entry point. Its address is zero if the library lacks it.
type function struct {
	name string
	addr uintptr
}

// A Library is a loaded NCCL.
type Library struct {
	Name    string // the name or path that loaded
	Version Version

	getVersion, getErrorString, getUniqueID      function
	commInitRank, commDestroy, commAbort         function
	allReduce, allGather, reduceScatter          function
	broadcast, reduce, send, recv                function
	groupStart, groupEnd                         function
	allToAll, gather, scatter                    function // optional, as is the rest
	commInitRankConfig, groupSimulateEnd         function
	getenv                                       function // of the C library that it links
	getLastError, memAlloc, memFree, register    function
	deregister, registerWindow, deregisterWindow function
}

// Load loads NCCL from path, else from the path in LibraryVariable, else from
// the usual places. It needs no GPU. From then on, what C libraries print to
// standard output goes to standard error.
func Load(path string) (*Library, error) {
	if err := divertStdout(); err != nil {
		return nil, err
	}
	names := dl.NVIDIAPlaces(soname)
	if path = cmp.Or(path, os.Getenv(LibraryVariable)); path != "" {
		names = []string{path}
	}
	lib, err := dl.Open(names...)
	if err != nil {
		return nil, exit.WithFix(fmt.Errorf("load NCCL: %w", err), "Install it (libnccl2, or pip's nvidia-nccl-cu12), or set %s to the path of %s", LibraryVariable, soname)
	}
	return bind(lib)
}

// divertStdout points C's stdout at its stderr, which keeps NCCL_DEBUG's lines
// out of the results. NCCL_DEBUG_FILE would miss the version line. Go writes to
// the descriptor and is not affected.
func divertStdout() error {
	libc, err := dl.Open("libc.so.6")
	if err != nil {
		return err
	}
	stdout, noStdout := libc.Lookup("stdout")
	stderr, noStderr := libc.Lookup("stderr")
	if err := errors.Join(noStdout, noStderr); err != nil {
		return err
	}
	*mem.At[uintptr](stdout) = *mem.At[uintptr](stderr)
	return nil
}

func bind(lib *dl.Library) (*Library, error) {
	var missing error
	optional := func(name string) function {
		addr, _ := lib.Lookup(name)
		return function{name, addr}
	}
	need := func(name string) function {
		addr, err := lib.Lookup(name)
		missing = cmp.Or(missing, err)
		return function{name, addr}
	}
	l := &Library{
		Name:               lib.Name,
		getVersion:         need("ncclGetVersion"),
		getErrorString:     need("ncclGetErrorString"),
		getUniqueID:        need("ncclGetUniqueId"),
		commInitRank:       need("ncclCommInitRank"),
		commDestroy:        need("ncclCommDestroy"),
		commAbort:          need("ncclCommAbort"),
		allReduce:          need("ncclAllReduce"),
		allGather:          need("ncclAllGather"),
		reduceScatter:      need("ncclReduceScatter"),
		broadcast:          need("ncclBroadcast"),
		reduce:             need("ncclReduce"),
		send:               need("ncclSend"),
		recv:               need("ncclRecv"),
		commInitRankConfig: optional("ncclCommInitRankConfig"),
		groupSimulateEnd:   optional("ncclGroupSimulateEnd"),
		getenv:             optional("getenv"),
		allToAll:           optional("ncclAlltoAll"),
		gather:             optional("ncclGather"),
		scatter:            optional("ncclScatter"),
		groupStart:         need("ncclGroupStart"),
		groupEnd:           need("ncclGroupEnd"),
		getLastError:       optional("ncclGetLastError"),
		memAlloc:           optional("ncclMemAlloc"),
		memFree:            optional("ncclMemFree"),
		register:           optional("ncclCommRegister"),
		registerWindow:     optional("ncclCommWindowRegister"),
		deregister:         optional("ncclCommDeregister"),
		deregisterWindow:   optional("ncclCommWindowDeregister"),
	}
	if missing != nil {
		return nil, fmt.Errorf("load NCCL: %w", missing)
	}
	if err := l.call(l.getVersion, uintptr(unsafe.Pointer(&l.Version))); err != nil {
		return nil, err
	}
	if l.Version < oldestVersion {
		return nil, fmt.Errorf("%s is NCCL %v, but %v or later is needed", l.Name, l.Version, oldestVersion)
	}
	return l, nil
}

// call keeps arguments converted from pointers alive and off the Go stack.
//
//go:uintptrescapes
func (l *Library) call(f function, args ...uintptr) error {
	result, _, _ := purego.SyscallN(f.addr, args...)
	return l.check(f, int32(result))
}

func (l *Library) check(f function, result int32) error {
	if result == 0 {
		return nil
	}
	cause := text(l.getErrorString, uintptr(result))
	if detail := text(l.getLastError, 0); detail != "" {
		cause += ": " + detail
	}
	return fmt.Errorf("%s: %s", f.name, cause)
}

// text calls a function that returns a C string.
//
//go:uintptrescapes
func text(f function, arg uintptr) string {
	if f.addr == 0 {
		return ""
	}
	addr, _, _ := purego.SyscallN(f.addr, arg)
	return unix.BytePtrToString(mem.At[byte](addr))
}

// HasSettings reports whether a communicator's blocks can be set.
func (l *Library) HasSettings() bool {
	return l.Version >= blocksVersion && l.commInitRankConfig.addr != 0
}

// HasPolicy reports whether Settings may have a policy.
func (l *Library) HasPolicy(policy int) bool {
	return policy == 0 || l.HasSettings() && (policy == FewBlocks && l.Version >= configVersion || policy == CopyEngines && l.HasCopyEngines())
}

// HasCopyEngines reports whether the library has collectives that need no blocks.
func (l *Library) HasCopyEngines() bool { return l.Version >= copyEnginesVersion && l.HasWindows() }

// HasBuffers reports whether the library allocates and registers buffers.
func (l *Library) HasBuffers() bool { return l.memAlloc.addr != 0 && l.register.addr != 0 }

// HasWindows reports whether the library has symmetric windows.
func (l *Library) HasWindows() bool { return l.registerWindow.addr != 0 }

// AllowSharedGPU lets communicators made later put several ranks on one GPU.
func (l *Library) AllowSharedGPU() error {
	if l.Version < sharedGPUVersion {
		return exit.WithFix(fmt.Errorf("ranks share a GPU, which NCCL allows from %v, but %s is %v", sharedGPUVersion, l.Name, l.Version),
			"Give each rank a GPU, or set %s to a newer library", LibraryVariable)
	}
	return os.Setenv("NCCL_MULTI_RANK_GPU_ENABLE", "1")
}

// Supports returns an [errors.ErrUnsupported] if the library cannot reduce t on
// a GPU of the given architecture, such as 90 for sm_90.
func (l *Library) Supports(t kernels.Type, arch int) error {
	if (t == kernels.F8E4M3 || t == kernels.F8E5M2) && (l.Version < float8Version || arch < 90) {
		return fmt.Errorf("%v needs NCCL %v and sm_90, and this is %v on sm_%d: %w", t, float8Version, l.Version, arch, errors.ErrUnsupported)
	}
	return nil
}
