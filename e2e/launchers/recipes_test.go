package launchers

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/testkit/mockgpu"
	"yali-bench/internal/testkit/mpitest"
)

// onHosts runs a script in front of two hosts, with the programs of a conda prefix that
// scripts/setup.sh installs. What listens there is out of this machine's reach. $SWEEP is a short sweep.
func onHosts(t *testing.T, prefix, script string, env ...string) outcome {
	t.Helper()
	needAllLaunchers(t)
	cmd := exec.Command(filepath.Join(repository, "scripts/with-hosts.sh"), "2,2", "timeout", "300", "bash", "-ec", script)
	path := strings.Join([]string{filepath.Dir(mpitest.Binary(t)), os.Getenv("PATH"), filepath.Join(repository, ".tools/conda", prefix, "bin")}, ":")
	return run(t, cmd, append(env, "PATH="+path, "SWEEP="+strings.Join(sweep(t), " "))...)
}

// torchrunOnBoth returns a script that starts an agent on each host. $NODE is its index.
func torchrunOnBoth(words string) string {
	return `agent() { NODE=$1 on-host host$(($1 + 1)) 'torchrun --nnodes 2 --no-python ` + words + `'; }
agent 1 & agent 0; wait $!`
}

func TestTorchrunOnTwoHosts(t *testing.T) {
	for name, words := range map[string]string{
		"static": "--node-rank $NODE --master-addr host1 --master-port 29500 --nproc-per-node 2 $SWEEP",
		"c10d":   "--rdzv-backend c10d --rdzv-endpoint host1:29400 --rdzv-id job7 --nproc-per-node 1 $SWEEP -g 2",
	} {
		t.Run(name, func(t *testing.T) {
			onHosts(t, "pytorch", torchrunOnBoth(words+" --split DIV2")).
				expect(exit.OK, "Started +by torchrun, without MPI").expectRun("^$", "host1", "host1", "host2", "host2")
		})
	}
}

// The agent's store outlives the first attempt, and still holds the address of its rank 0.
func TestTorchrunsSecondAttemptMeetsAnew(t *testing.T) {
	const worker = `[ $TORCHELASTIC_RESTART_COUNT = 1 ] || export YALI_FAULT=flip-bit@1; exec $SWEEP`
	onHosts(t, "pytorch", `on-host host1 'torchrun --standalone --max-restarts 1 --nproc-per-node 2 --no-python sh -c "$WORKER"'`, "WORKER="+worker).
		expect(exit.OK, "wrong").expectRun("^$", "host1", "host1")
}

// The second host's worker is still alive when the first's fails, so its agent does not count the restart.
func TestTorchrunsAgentsNeedNotCountTheSameRestarts(t *testing.T) {
	const worker = `if [ -e $MARK.$NODE.$LOCAL_RANK ]; then echo "node $NODE counted $TORCHELASTIC_RESTART_COUNT"; exec $SWEEP --split DIV2; fi
touch $MARK.$NODE.$LOCAL_RANK; $SWEEP --split DIV2; [ $NODE = 1 ] && sleep 100`
	onHosts(t, "pytorch", torchrunOnBoth(`--rdzv-backend c10d --rdzv-endpoint host1:29400 --max-restarts 1 --nproc-per-node 2 sh -c "$WORKER"`),
		"WORKER="+worker, "MARK="+t.TempDir()+"/ran").expect(exit.OK, "node 0 counted 1", "node 1 counted 0")
}

// The mock has no NCCL, so this shows only that each command turns to it.
func TestBetweenHostsWithoutMPIGPUsTakeNCCL(t *testing.T) {
	needAllLaunchers(t)
	mockgpu.Install(t, "GPUS=01")
	for flags, want := range map[string]string{
		"--sizes 1k":             "set up nccl: .*nowhere",
		"--sizes 1k --algo ring": "anything but --algo nccl needs MPI",
		"pairs --sizes 1k":       "set up nccl: .*nowhere",
		"doctor":                 "set up nccl: .*nowhere",
	} {
		const script = `task() { RANK=$1 MOCK_GPUS=$1 on-host host$(($1 + 1)) yali-bench $FLAGS; }; task 1 & ! task 0`
		onHosts(t, "", script, "FLAGS="+flags, "WORLD_SIZE=2", "MASTER_ADDR=host1", "MASTER_PORT=29500", "YALI_NCCL_LIBRARY=/nowhere").expect(exit.OK, want)
	}
}

func TestTheManualsKubernetesJob(t *testing.T) {
	script := `"$REPOSITORY"/e2e/launchers/testdata/kubernetes.sh "$REPOSITORY"/examples/kubernetes/job.yaml ` + shortSweep + " -g 2 --split DIV2"
	onHosts(t, "kubernetes", script, "REPOSITORY="+repository).
		expect(exit.OK, "Started +by RANK and WORLD_SIZE, without MPI").expectRun("^$", "host1", "host1", "host2", "host2")
}
