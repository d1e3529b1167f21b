package launch_test

import (
	"fmt"
	"strings"
	"testing"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/base/lists"
	"yali-bench/internal/job/launch"
	"yali-bench/internal/testkit/expect"
)

// detect returns the launcher under these assignments.
func detect(t *testing.T, env string) launch.Launcher {
	for assignment := range strings.FieldsSeq(env) {
		name, value, _ := strings.Cut(assignment, "=")
		t.Setenv(name, value)
	}
	return launch.Detect()
}

const (
	step     = "SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=4 SLURM_JOB_ID=7 SLURM_STEP_ID=2 SLURM_STEP_NODELIST=gpu[07-09,12]-ib,cpu3 "
	master   = "MASTER_ADDR=node1 MASTER_PORT=29500 "
	second   = "RANK=1 WORLD_SIZE=8 " + master
	torchrun = second + "TORCHELASTIC_RUN_ID=none TORCHELASTIC_USE_AGENT_STORE=True GROUP_WORLD_SIZE=4 "
)

func TestDetectFindsMPILaunchers(t *testing.T) {
	launcher := func(name string, rank, size int, family launch.Family) launch.Launcher {
		return launch.Launcher{Name: name, Rank: rank, Size: size, Present: true, Family: family}
	}
	for _, c := range []struct {
		name, env string
		want      launch.Launcher
	}{
		{"nothing", "", launch.Launcher{}},
		{"a batch script", "SLURM_PROCID=0 SLURM_NTASKS=8", launch.Launcher{}},
		{"an interactive step", "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0", launch.Launcher{}},
		{"srun with PMIx", step + "PMIX_RANK=3", launcher("srun", 3, 4, launch.Unknown)},
		{"srun with PMI", step + "PMI_RANK=3 PMI_SIZE=4", launcher("srun", 3, 4, launch.Unknown)},
		{"srun with Slurm's PMI library", step + "I_MPI_PMI_LIBRARY=libpmi.so", launcher("srun", 3, 4, launch.Unknown)},
		{"Open MPI in a step", step + "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2", launcher("Open MPI's mpirun", 1, 2, launch.OpenMPI)},
		{"MPICH in a step", step + "PMI_RANK=1 PMI_SIZE=2 MPI_LOCALRANKID=1", launcher("MPICH's mpirun", 1, 2, launch.MPICH)},
		{"mpirun in a pod", second + "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2", launcher("Open MPI's mpirun", 0, 2, launch.OpenMPI)},
		{"PMIx alone", "PMIX_RANK=5", launcher("a PMIx launcher", 5, 0, launch.Unknown)},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := detect(t, c.env); got != c.want {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}

func TestDetectFindsWhereRanksMeetWithoutMPI(t *testing.T) {
	for _, c := range []struct{ name, env, want string }{
		{"variables", second, "RANK and WORLD_SIZE: 1 of 8 at node1:29500"},
		{"IPv6 and a token", second + "MASTER_ADDR=fd00::1 YALI_TOKEN=x", "RANK and WORLD_SIZE: 1 of 8 at [fd00::1]:29500 x"},
		{"torchrun", torchrun, "torchrun: 1 of 8 at node1:29500 store"},
		{"torchrun's id", torchrun + "TORCHELASTIC_RUN_ID=id", "torchrun: 1 of 8 at node1:29500 store id"},
		{"a token first", torchrun + "TORCHELASTIC_RUN_ID=id YALI_TOKEN=x", "torchrun: 1 of 8 at node1:29500 store x"},
		{"torchrun in srun", torchrun + step + "PMIX_RANK=3", "torchrun: 1 of 8 at node1:29500 store"},
		{"torchrun in mpirun", torchrun + "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=4", "torchrun: 1 of 8 at node1:29500 store"},
		{"srun", step, "srun: 3 of 4 at gpu07-ib:20709"},
		{"srun on one node", step + "SLURM_STEP_NUM_NODES=1 SLURM_MPI_TYPE=none", "srun: 3 of 4 at 127.0.0.1:20709"},
		{"srun with a master", step + master + "WORLD_SIZE=4", "srun: 3 of 4 at node1:29500"},
		{"variables in srun", step + second, "RANK and WORLD_SIZE: 1 of 8 at node1:29500"},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := detect(t, c.env)
			got := fmt.Sprintf("%s: %d of %d at %s%s %s", l.Name, l.Rank, l.Size, l.Meeting.Address, lists.If(l.Meeting.Store, " store"), l.Meeting.Token)
			if strings.TrimSpace(got) != c.want || l.OffersMPI() || l.Err != nil {
				t.Errorf("got %q and %v, want %q", got, l.Err, c.want)
			}
		})
	}
}

func TestEachRunAndRestartOfTorchrunIsAJobOfItsOwn(t *testing.T) {
	jobs := map[string]bool{}
	for _, env := range []string{"", "TORCHELASTIC_RESTART_COUNT=1", "TORCHELASTIC_RUN_ID=secret"} {
		m := detect(t, torchrun+env).Meeting
		job := fmt.Sprint(m.Job, m.Restarts)
		if jobs[job] || strings.Contains(job, "secret") {
			t.Errorf("with %s the job is %q", env, job)
		}
		jobs[job] = true
	}
}

func TestSignsOfALauncherAreNeverIgnored(t *testing.T) {
	for env, want := range map[string]string{
		"RANK=0":                                   "found RANK, but not WORLD_SIZE, MASTER_ADDR, MASTER_PORT",
		"RANK=0 WORLD_SIZE=2 MASTER_ADDR=a":        "but not MASTER_PORT",
		master:                                     "but not RANK, WORLD_SIZE",
		"LOCAL_RANK=1":                             "found LOCAL_RANK",
		second + "RANK=8":                          "RANK=8 is not below WORLD_SIZE=8",
		second + "RANK=-1":                         `RANK="-1" is not a rank`,
		second + "WORLD_SIZE=two":                  `WORLD_SIZE="two"`,
		second + "MASTER_PORT=65536":               `MASTER_PORT="65536"`,
		second + "MASTER_ADDR=node1:29500":         `MASTER_ADDR="node1:29500"`,
		second + "LOCAL_WORLD_SIZE=9":              "LOCAL_WORLD_SIZE",
		second + "LOCAL_RANK=2 LOCAL_WORLD_SIZE=2": "LOCAL_RANK=2 is not below LOCAL_WORLD_SIZE=2",
		step + master + "RANK=0 WORLD_SIZE=1":      "WORLD_SIZE=1 contradicts SLURM_STEP_NUM_TASKS=4",
		step + "WORLD_SIZE=32":                     "WORLD_SIZE=32 contradicts SLURM_STEP_NUM_TASKS=4",
		"SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2":    "but not SLURM_STEP_NODELIST, SLURM_JOB_ID",
		"SLURM_PROCID=1":                           "but not SLURM_STEP_NUM_TASKS",
		"OMPI_COMM_WORLD_RANK=1":                   "but not OMPI_COMM_WORLD_SIZE",
	} {
		t.Run(want, func(t *testing.T) {
			l := detect(t, env)
			expect.Error(t, l.Err, want)
			if l.Present || exit.Code(l.Err) != exit.Usage {
				t.Errorf("got %+v", l)
			}
		})
	}
}
