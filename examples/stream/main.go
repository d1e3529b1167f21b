// Stream runs a step of sharded training on GPU buffers of its own: each rank uploads
// its gradients, gets the average of one shard, and gathers all the shards. The copies
// and the collectives are enqueued on the communicator's stream, with one wait at the end.
//
//	go build ./examples/stream && mpirun -np 2 ./stream
package main

import (
	"cmp"
	"fmt"
	"log"
	"unsafe"

	"github.com/ebitengine/purego"

	"yali-bench/kernels"
	"yali-bench/mpi"
	"yali-bench/transport"
)

const shard = 2 // elements

func main() {
	world, err := mpi.Init(mpi.Options{})
	if err != nil {
		log.Fatal(err)
	}
	averages, err := average(world)
	if err != nil {
		log.Print(err)
		world.Abort(1)
	}
	fmt.Printf("rank %d has %v\n", world.Rank(), averages)
	if err := world.Close(); err != nil {
		log.Fatal(err)
	}
}

func average(world *mpi.Comm) ([]float32, error) {
	// Connect makes the primary context of this rank's GPU current on this thread.
	comm, err := transport.Connect(world, transport.Options{Device: "cuda"})
	if err != nil {
		return nil, err
	}
	reduce, err := comm.Prepare(transport.Spec{Collective: "reduce_scatter", Algo: "auto", Type: kernels.Float32, Op: kernels.Avg, Count: shard})
	if err != nil {
		return nil, err
	}
	gather, err := comm.Prepare(transport.Spec{Collective: "all_gather", Algo: "auto", Type: kernels.Float32, Count: shard})
	if err != nil {
		return nil, err
	}

	// Any memory of the GPU will do. Long calls are faster in that of comm.Register.
	const shardBytes = shard * unsafe.Sizeof(float32(0))
	var (
		bytes  = shardBytes * uintptr(world.Size())
		all    uintptr
		pinned *float32
	)
	if err := cmp.Or(cuda("cuMemAlloc_v2", uintptr(unsafe.Pointer(&all)), bytes), cuda("cuMemAllocHost_v2", uintptr(unsafe.Pointer(&pinned)), bytes)); err != nil {
		return nil, err
	}
	values, host := unsafe.Slice(pinned, shard*world.Size()), uintptr(unsafe.Pointer(pinned))
	for i := range values {
		values[i] = float32(2 * world.Rank() * i)
	}

	mine := all + uintptr(world.Rank())*shardBytes // both calls run in place
	if err := cmp.Or(
		cuda("cuMemcpyHtoDAsync_v2", all, host, bytes, comm.Stream()),
		reduce.Run(mine, all),
		gather.Run(all, mine),
		cuda("cuMemcpyDtoHAsync_v2", host, all, bytes, comm.Stream()),
		comm.Wait(),
	); err != nil {
		return nil, err
	}
	averages := append([]float32(nil), values...)
	return averages, cmp.Or(comm.Close(), cuda("cuMemFree_v2", all), cuda("cuMemFreeHost", host))
}

// cuda calls a function of the driver. It stands for whichever bindings a program has.
//
//go:uintptrescapes
func cuda(name string, args ...uintptr) error {
	driver, err := purego.Dlopen("libcuda.so.1", purego.RTLD_LAZY)
	if err != nil {
		return err
	}
	function, err := purego.Dlsym(driver, name)
	if err != nil {
		return err
	}
	if result, _, _ := purego.SyscallN(function, args...); int32(result) != 0 {
		return fmt.Errorf("%s: CUDA error %d", name, int32(result))
	}
	return nil
}
