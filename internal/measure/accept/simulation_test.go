package accept

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"yali-bench/internal/base/lists"
	"yali-bench/internal/collective"
	"yali-bench/internal/job/split"
	"yali-bench/internal/judge/findings"
	"yali-bench/internal/judge/stats"
	"yali-bench/internal/measure/doctor"
	"yali-bench/results"
)

// A cluster is made-up hosts of eight H100s and eight cards of 400 Gbit/s, which answer orders at once.
type cluster struct {
	Options
	hosts []Host
	// change may alter what a team answers. try counts its attempts at that step, from 1.
	change func(o order, try int, r *result)

	took   map[string][]int // the hosts of each step's last round
	onTime time.Duration    // what the rounds before the soak would have taken, by the estimates
	tries  map[string]int
	noise  *rand.Rand
}

const gpuName = "NVIDIA H100 80GB HBM3"

func newCluster(hosts int) *cluster {
	c := &cluster{change: func(order, int, *result) {}, took: map[string][]int{}, tries: map[string]int{}, noise: rand.New(rand.NewPCG(1, 2))}
	for i := range hosts {
		c.hosts = append(c.hosts, Host{fmt.Sprintf("node%04d", i), lists.Map(lists.UpTo(8), func(k int) int { return 8*i + k })})
	}
	c.Say, c.Save = func(string) {}, func(*findings.Report) {}
	c.Command = func(on []Host, args ...string) string {
		return findings.Few(lists.Map(on, func(h Host) string { return h.Name })) + ": " + strings.Join(args, " ")
	}
	return c
}

func (c *cluster) run() *findings.Report {
	t := newTest(c.Options, c.hosts, make([]int, len(c.hosts)), true)
	t.play = c.play
	return t.run()
}

func (c *cluster) play(orders []order) []result {
	step := orders[0].Step
	if c.took[step] = lists.FlatMap(orders, func(o order) []int { return o.Hosts }); step != soakStep {
		c.onTime += estimate(step, lists.Pick(c.hosts, c.took[step]), true, 0)
	}
	return lists.Map(orders, func(o order) (r result) {
		var sent outcome
		switch hosts := lists.Pick(c.hosts, o.Hosts); step {
		case doctorStep:
			sent.Doctor, sent.Machine = examined(hosts[0]), new(machineOf(hosts[0]))
		case pairsStep, soakStep:
			sent.Report = &findings.Report{Scope: "all"}
		default:
			sent.Run = c.sweep(o, hosts)
		}
		data, _ := json.Marshal(sent)
		if err := json.Unmarshal(data, &r.outcome); err != nil {
			panic(err)
		}
		key := fmt.Sprint(step, o.Hosts[0])
		c.tries[key]++
		c.change(o, c.tries[key], &r)
		return r
	})
}

func machineOf(h Host) results.Machine {
	m := results.Machine{Host: h.Name, Kernel: "6.8.0-45-generic", Driver: "580.178.04", CUDA: "13.0"}
	for k, rank := range h.Ranks {
		m.GPUs = append(m.GPUs, results.GPU{UUID: fmt.Sprintf("GPU-%08x-1111-2222-3333-444455556666", rank), Name: gpuName, PCI: fmt.Sprintf("0000:%d8:00.0", k), VBIOS: "96.00.99.00.01"})
		m.Cards = append(m.Cards, results.Card{Name: fmt.Sprintf("mlx5_%d:1", k), Kind: results.InfiniBand, State: results.Active, Gbits: 400, PCI: fmt.Sprintf("0000:%d9:00.0", k), Firmware: "28.39.1002"})
	}
	return m
}

func examined(h Host) *doctor.Report {
	r := &doctor.Report{OK: true, MPI: &doctor.MPI{Library: "Open MPI 4.1.6"}}
	for k, g := range machineOf(h).GPUs {
		r.Ranks = append(r.Ranks, doctor.Rank{Rank: h.Ranks[k], Host: h.Name, NCCL: "2.27.3 (libnccl.so.2)", GPU: &doctor.GPU{UUID: g.UUID}})
	}
	return r
}

// sweep returns healthy figures, with a little noise.
func (c *cluster) sweep(o order, hosts []Host) *results.Run {
	s := sweepOf(o.Step, true)
	run := &results.Run{Complete: true, Started: time.Now(), Config: results.Config{Algos: s.algos, Split: o.Split}}
	env := &run.Environment
	env.Device, env.Sharing, env.Hosts, env.Machines = "cuda", "distinct", len(hosts), lists.Map(hosts, machineOf)
	rule, _ := split.Parse(o.Split)
	for _, m := range env.Machines {
		for _, g := range m.GPUs {
			r := results.Rank{Rank: len(env.Ranks), Host: m.Host, GPU: g.Name, UUID: g.UUID, PCI: g.PCI}
			if o.Split != "" {
				r.Part = new(int(rule.Color(r.Rank)))
			}
			env.Ranks = append(env.Ranks, r)
		}
	}
	parts := rule.Parts(len(env.Ranks))
	for _, of := range s.collectives {
		gbs := 340.0
		if len(parts) > 1 {
			gbs = 47
		} else if of == collective.AllReduce {
			gbs = 440
		}
		for _, bytes := range s.sizes {
			for _, algo := range s.algos {
				us := func() float64 {
					return float64(bytes) * of.BusFactor(len(parts[0])) / gbs / 1e3 * (1 + 0.003*c.noise.NormFloat64())
				}
				row := results.Row{Collective: of.Name, Algo: algo, Datatype: "float32", Op: "sum", Placement: "out", Bytes: bytes, Wrong: new(int64(0)), SamplesUS: []float64{us(), us(), us()}}
				for rail := 0; o.Split != "" && rail < len(parts); rail++ {
					row.PartsUS = append(row.PartsUS, us())
				}
				stats.Summarize(&row, len(parts[0]))
				run.Results = append(run.Results, row)
			}
		}
	}
	return run
}

// slowDown makes every call of a run take longer by a factor. Of rails, it slows just the last.
func slowDown(r *result, factor float64) {
	for i := range r.Run.Results {
		row := &r.Run.Results[i]
		row.SamplesUS = lists.Map(row.SamplesUS, func(us float64) float64 { return us * factor })
		row.TimeUS, row.AlgBW, row.BusBW = row.TimeUS*factor, row.AlgBW/factor, new(*row.BusBW/factor)
		if row.PartsUS != nil {
			row.PartsUS[len(row.PartsUS)-1] *= factor
		}
	}
}

// in returns a change to what a step's team answers, if it has one of some hosts. With none, it changes every team.
func in(step string, change func(*result), hosts ...int) func(order, int, *result) {
	return func(o order, _ int, r *result) {
		if o.Step == step && (hosts == nil || slices.ContainsFunc(hosts, func(host int) bool { return slices.Contains(o.Hosts, host) })) {
			change(r)
		}
	}
}

// summary gives the findings as "step kind [hosts]", in the order of the alphabet.
func summary(r *findings.Report) string {
	return strings.Join(slices.Sorted(slices.Values(lists.Map(r.Findings, func(f findings.Finding) string { return fmt.Sprint(f.Step, " ", f.Kind, " ", f.Hosts) }))), ", ")
}

func passed(r *findings.Report) int {
	return len(lists.Where(r.Subjects, func(s findings.Subject) bool { return s.Verdict == findings.OK }))
}
