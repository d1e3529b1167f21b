package doctor

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"yali-bench/internal/base/exit"
	"yali-bench/internal/job/launch"
	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/testkit/mockgpu"
	"yali-bench/internal/testkit/mpitest"
	"yali-bench/internal/view"
	"yali-bench/results"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

func doctorArgs(t *testing.T, flags ...string) []string {
	return append([]string{mpitest.Binary(t), "doctor", "--format", "json"}, flags...)
}

// launched returns a doctor job under the default launcher.
func launched(t *testing.T, ranks int, flags ...string) *exec.Cmd {
	return mpitest.Default(t).Command(ranks, doctorArgs(t, flags...)...)
}

// alone returns a doctor with no launcher, and the harness's quick MPI settings.
func alone(t *testing.T, flags ...string) *exec.Cmd {
	args := doctorArgs(t, flags...)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = launched(t, 1).Env
	return cmd
}

// reportOf runs cmd, which must print one report and exit as that says.
func reportOf(t *testing.T, cmd *exec.Cmd, wantOK bool) *Report {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	if !wantOK && !slices.Contains(cmd.Args, "--mpi-library") { // without MPI, ranks do not end together
		cmd.Env = append(cmd.Env, mpitest.NoKillDelay)
	}
	stdout, _ := cmd.Output()
	t.Logf("%s%s", stdout, &stderr)
	r := new(Report)
	if err := json.Unmarshal(stdout, r); err != nil {
		t.Fatal(err)
	}
	wantCode := exit.Failure
	if wantOK {
		wantCode = exit.OK
	} else if len(r.Failures) > 0 {
		wantCode = exit.WrongData
	}
	if code := cmd.ProcessState.ExitCode(); r.OK != wantOK || code != wantCode {
		t.Fatalf("ok is %v and the exit code %d", r.OK, code)
	}
	return r
}

func expectFinding(t *testing.T, findings []Finding, severity Severity, problem, fix string) {
	t.Helper()
	if !slices.ContainsFunc(findings, func(f Finding) bool {
		return f.Severity == severity && strings.Contains(f.Problem, problem) && strings.Contains(f.Fix, fix)
	}) {
		t.Errorf("no %s about %q with the fix %q in %q", severity, problem, fix, findings)
	}
}

// describePairs gives each pair as "0-1 link access probe".
func describePairs(r *Report) []string {
	var pairs []string
	for _, p := range r.Pairs {
		pairs = append(pairs, strings.Join(strings.Fields(fmt.Sprintln(p, p.Link, p.PeerAccess, p.Probe)), " "))
	}
	return pairs
}

func expectPairs(t *testing.T, r *Report, want ...string) {
	t.Helper()
	if got := describePairs(r); !slices.Equal(got, want) {
		t.Errorf("the pairs are %q, want %q", got, want)
	}
}

func expectMeasured(t *testing.T, r *Report) {
	t.Helper()
	for _, p := range r.Pairs {
		if p.BusBW == nil || p.LatencyUS == nil || *p.BusBW <= 0 || *p.LatencyUS <= 0 {
			t.Errorf("pair %s has no figures", p)
		}
	}
}

func TestAHealthyHostPassesUnderEachLauncher(t *testing.T) {
	for _, l := range mpitest.Launchers(t) {
		t.Run(l.Name, func(t *testing.T) {
			r := reportOf(t, l.Command(3, doctorArgs(t, "--device", "host")...), true)
			expectPairs(t, r, "0-1 shared memory passed", "0-2 shared memory passed", "1-2 shared memory passed")
			if r.Launcher.Tasks != 3 || r.MPI.Ranks != 3 || r.MPI.Origin != string(launch.WithLauncher) || r.Trial != Passed || r.Ranks[2].Affinity == "" || r.Pairs[0].BusBW != nil {
				t.Error("the report is incomplete, or has figures that nobody asked for")
			}
		})
	}
}

func TestTheMatrixMeasuresWithinAndBetweenGroups(t *testing.T) {
	r := reportOf(t, alone(t, "--device", "host", "-g", "3", "--group-size", "2", "--matrix"), true)
	expectPairs(t, r, "0-1 shared memory passed", "0-2 MPI skipped")
	expectMeasured(t, r)
}

func TestTheMatrixFailsASlowRankAndNamesOnlyThat(t *testing.T) {
	slowed := mpitest.OnRank(2, "YALI_FAULT=stretch=1000:64M", mpitest.Binary(t, "faults"), "doctor", "--device", "host", "--matrix", "-T", "300")
	cmd := mpitest.Default(t).Command(3, slowed...)
	cmd.Env = append(cmd.Env, mpitest.NoKillDelay)
	stdout, _ := cmd.Output()
	expect.Equal(t, exit.Regression, cmd.ProcessState.ExitCode())
	expect.Text(t, string(stdout), ", rank 2, in 2 pairs: ", "A run would be slow.")
	expect.Equal(t, []int{1, 2}, []int{bytes.Count(stdout, []byte("error: ")), bytes.Count(stdout, []byte("SLOW"))})
}

func TestOneRankFailsUnlessItIsAskedFor(t *testing.T) {
	r := reportOf(t, launched(t, 1, "--device", "host"), false)
	expectFinding(t, r.Findings, Error, "one rank", "--allow-single-rank")
	reportOf(t, launched(t, 1, "--device", "host", "--allow-single-rank"), true)
}

func TestWithoutALauncherTheCardsAreStillListed(t *testing.T) {
	mockgpu.Install(t, "GPUS=75")
	cmd := alone(t, "--group-size", "1")
	cmd.Env = append(cmd.Env, "YALI_MPIRUN="+t.TempDir()+"/mpirun")
	r := reportOf(t, cmd, false)
	expectFinding(t, r.Findings, Error, "YALI_MPIRUN", "mpirun")
	if gpus := r.Ranks[0].Visible; r.MPI != nil || r.CUDA != "12.8" || len(gpus) != 2 || gpus[1].PCI != "0000:a5:00.0" {
		t.Error("the GPUs are missing")
	}
}

func TestAMissingLibraryIsReportedOnce(t *testing.T) {
	r := reportOf(t, launched(t, 2, "--device", "host", "--mpi-library", t.TempDir()+"/libmpi.so"), false)
	expectFinding(t, r.Findings, Error, "libmpi.so", launch.LibraryVariable)
}

func TestALauncherOfAnotherMPIIsNamedWithBothCounts(t *testing.T) {
	launchers := mpitest.Launchers(t)
	mpich := slices.IndexFunc(launchers, func(l mpitest.Launcher) bool { return l.Family == launch.MPICH })
	if mpich < 0 || len(launchers) < 2 {
		t.Skip("this needs both Open MPI and MPICH")
	}
	libraries := launch.Launcher{Family: launch.OpenMPI}.Libraries() // the last has a full path, if one is needed
	r := reportOf(t, launchers[mpich].Command(2, doctorArgs(t, "--device", "host", "--mpi-library", libraries[len(libraries)-1])...), false)
	expectFinding(t, r.Findings, Error, "started 2 tasks, but Open MPI", "mpirun")
}

// faulty returns a doctor job on the host device, with an injected fault.
func faulty(t *testing.T, ranks int, fault string, flags ...string) *exec.Cmd {
	cmd := mpitest.Default(t).Command(ranks, append([]string{mpitest.Binary(t, "faults"), "doctor", "--device", "host"}, flags...)...)
	cmd.Env = append(cmd.Env, "YALI_FAULT="+fault)
	return cmd
}

// A releaser reads standard error, and lets waits expire once a rank has paused.
type releaser struct {
	hold mpitest.Hold
	text []byte
}

func (r *releaser) Write(p []byte) (int, error) {
	if r.text = append(r.text, p...); bytes.Contains(r.text, []byte("paused")) {
		r.hold.Release()
	}
	return len(p), nil
}

func TestASilentRankIsNamedInWhatThereIsOfTheReport(t *testing.T) {
	hold := mpitest.NewHold(t)
	cmd := faulty(t, 2, "pause=setup@1,"+hold.Fault(), "-T", "0.1")
	cmd.Stderr = &releaser{hold: hold}
	stdout, _ := cmd.Output()
	if code := cmd.ProcessState.ExitCode(); code != exit.Timeout || !bytes.Contains(stdout, []byte("waiting for rank 1")) {
		t.Errorf("exit code %d after:\n%s", code, stdout)
	}
}

func TestAFailedAllocationFailsOnlyItsPair(t *testing.T) {
	cmd := faulty(t, 3, "alloc=1", "--format", "json")
	r := reportOf(t, cmd, false)
	expectFinding(t, r.Findings, Error, "out of memory", "")
	if len(r.Failures) > 0 || r.Pairs[2].Probe != Failed || r.Pairs[0].Probe != Passed || r.Trial != Skipped {
		t.Errorf("the pairs are %q, and the trial %s", describePairs(r), r.Trial)
	}
}

func TestWrongDataFailsTheTrial(t *testing.T) {
	cmd := faulty(t, 2, "flip-bit", "--format", "json")
	if r := reportOf(t, cmd, false); r.Trial != Failed || len(r.Failures) != 1 || r.Failures[0].Kind != results.FailedData {
		t.Errorf("the trial %s, with the failures %q", r.Trial, r.Failures)
	}
}

func TestALinkThatLosesDataFailsThoughPinnedMemoryWouldWork(t *testing.T) {
	mockgpu.Install(t, "GARBAGE=1")
	r := reportOf(t, launched(t, 2), false)
	expectPairs(t, r, "0-1 PCIe gen 4 x16 yes failed")
	expectFinding(t, r.Findings, Error, "a link between GPUs loses data", "iommu=pt")
	if len(r.Failures) == 0 || slices.ContainsFunc(r.Failures, func(f results.Failure) bool {
		return f.Kind != results.FailedLink || !slices.Equal(f.Hosts, []string{r.Ranks[0].Host})
	}) {
		t.Errorf("the failures are %q", r.Failures)
	}
}

func TestAFullCardIsNoBadLink(t *testing.T) {
	mockgpu.Install(t, "ALLOC=1")
	r := reportOf(t, launched(t, 2), false)
	expectFinding(t, r.Findings, Error, "allocate", "")
	expect.Equal(t, 0, len(r.Failures))
}

func TestSlowPeerAccessIsAWarningWithBothTimes(t *testing.T) {
	mockgpu.Install(t, "SLOW=peer")
	r := reportOf(t, launched(t, 2), false) // the mock runs no all-reduce
	expectPairs(t, r, "0-1 PCIe gen 4 x16 to host memory yes passed")
	expectFinding(t, r.Findings, Warning, "since peer access is slower: an all-reduce of 8 MiB took", "--via peer")
	expect.Equal(t, "pinned", r.Via)
}

func TestEachCardGetsARankAndItsFaultsAreFound(t *testing.T) {
	mockgpu.Install(t, "GPUS=012", "NVLINKS=18", "SWITCH=1", "WIDTH=8", "GARBAGE=1", fmt.Sprint("PROCESS=", os.Getpid()))
	r := reportOf(t, alone(t, "--via", "peer"), false)
	expectPairs(t, r, "0-1 NVLink 18 x 25.0 GB/s yes failed", "0-2 NVLink 17 x 25.0 GB/s yes failed", "1-2 NVLink 17 x 25.0 GB/s yes failed")
	expectFinding(t, r.Findings, Error, "a load from", "iommu=pt")
	expectFinding(t, r.Findings, Warning, "has 17 active NVLinks", "nvidia-smi nvlink")
	expectFinding(t, r.Findings, Warning, "8 of its 16 PCIe lanes", "slot")
	var text strings.Builder
	expect.NoError(t, view.Print(&text, r.Document()))
	expect.Text(t, text.String(), "GPU 0000:a2:00.0  17 of 18 NVLinks  PCIe gen 4 x8  idle; SM clock 1980 of 1980 MHz")
	expectFinding(t, r.Findings, Warning, fmt.Sprint("other processes: ", os.Getpid(), " doctor.test (5 GiB)"), "CUDA_VISIBLE_DEVICES")
}

func TestPairsWithoutPeerAccessAreStillDescribed(t *testing.T) {
	mockgpu.Install(t, "ISLAND=1")
	r := reportOf(t, launched(t, 2, "--via", "peer"), false)
	expectPairs(t, r, "0-1 PCIe gen 4 x16 no failed")
	expectFinding(t, r.Findings, Error, "no peer access", "--via pinned")
}

// The mock runs no all-reduce, so here and below the trial fails.
func TestAFallBackIsAWarningAndEachPairIsProbedOnItsOwnPath(t *testing.T) {
	mockgpu.Install(t, "GPUS=012", "ISLAND=2")
	r := reportOf(t, launched(t, 3), false)
	expectPairs(t, r, "0-1 PCIe gen 4 x16 yes passed", "0-2 PCIe gen 4 x16 to host memory no passed", "1-2 PCIe gen 4 x16 to host memory no passed")
	expectFinding(t, r.Findings, Warning, "pinned host memory, since peer access does not work", "--group-size 2")
	if r.Via != "pinned" || r.Pairs[0].Via != "peer" || r.Trial == Skipped {
		t.Errorf("the run goes via %s and its first pair via %s; the trial %s", r.Via, r.Pairs[0].Via, r.Trial)
	}
}

func TestACardThatIsHiddenFromItsPeerNamesTheLauncherOption(t *testing.T) {
	mockgpu.Install(t, "IMPORT=1")
	perTask := `MOCK_GPUS=${OMPI_COMM_WORLD_RANK:-$PMI_RANK} exec "$@"`
	r := reportOf(t, mpitest.Default(t).Command(2, append([]string{"sh", "-c", perTask, "sh"}, doctorArgs(t)...)...), false)
	expectPairs(t, r, "0-1 PCIe gen 4 x16 to host memory hidden passed")
	expectFinding(t, r.Findings, Warning, "open the buffer of rank 1", "--gpu-bind=none")
}

func TestALostCardFailsWhereDistinctOnesAreRequired(t *testing.T) {
	mockgpu.Install(t, "GPUS=0")
	r := reportOf(t, launched(t, 2, "--distinct-gpus", "--nccl-library", t.TempDir()+"/libnccl.so"), false)
	expectFinding(t, r.Findings, Error, "distinct GPUs are required", "nvidia-smi")
	expectFinding(t, r.Findings, Warning, "without MPS", "scripts/with-mps.sh")
	expectFinding(t, r.Findings, Warning, "--algo nccl cannot run", "")
}

func TestAnOldCardIsListedAndRefused(t *testing.T) {
	mockgpu.Install(t, "ARCH=60")
	r := reportOf(t, launched(t, 2), false)
	expectFinding(t, r.Findings, Error, "sm_70", "--device host")
	if len(r.Ranks) != 2 || r.Ranks[1].Visible[0].Arch != 60 {
		t.Error("the GPUs are missing")
	}
}

func TestGPUPassesTheProbeAndTheTrial(t *testing.T) {
	mpitest.NeedGPU(t)
	r := reportOf(t, launched(t, 2), true)
	if r.Device != "cuda" || r.Driver == "" || r.Ranks[1].GPU == nil || r.Pairs[0].Probe != Passed || r.Trial != Passed {
		t.Error("the report is incomplete")
	}
}

func TestGPUMatrixHasFiguresForEachPair(t *testing.T) {
	mpitest.NeedGPU(t)
	r := reportOf(t, launched(t, 3, "--matrix"), true)
	if expectMeasured(t, r); len(r.Pairs) != 3 {
		t.Errorf("the pairs are %q", describePairs(r))
	}
}
