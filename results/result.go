// Package results defines the result of a run, which is also the JSON result
// file, and reads it from our files and from other tools' logs. It needs no MPI
// and no GPU.
//
// A nil pointer is a value that was not measured or not checked.
package results

import (
	"encoding/json"
	"time"
)

// Schema is the version of the result files that are written. Readers take the earlier ones too.
const Schema = 2

// A Run is one execution of a sweep.
type Run struct {
	Schema   int       `json:"schema"`
	Complete bool      `json:"complete"` // false if the run ended before its last row
	Tool     Tool      `json:"tool"`
	Started  time.Time `json:"started"`
	// Labels are the user's own names for the set-up, from --label.
	Labels      map[string]string `json:"labels,omitempty"`
	Config      Config            `json:"config"`
	Warnings    []string          `json:"warnings"`
	Environment Environment       `json:"environment"`
	// Phases holds the seconds spent in each phase, such as "connect".
	Phases  map[string]float64 `json:"phases_s"`
	Results []Row              `json:"results"`
	// Failures are what went wrong that no row shows.
	Failures []Failure `json:"failures,omitempty"`
	// Setups has, in a file that merges several, what each states of itself, by the Setup of its rows.
	Setups map[string]Setup `json:"setups,omitempty"`
	// Notes are the reader's. Warnings has them too, with file and line.
	Notes []Note `json:"-"`
	// Gate is the verdict as the file holds it, if the run was gated.
	Gate json.RawMessage `json:"gate,omitempty"`
}

// A Setup is the part of a merged run that was measured in one way on one machine.
type Setup struct {
	Complete    bool              `json:"complete"`
	Started     time.Time         `json:"started"`
	Labels      map[string]string `json:"labels,omitempty"`
	Config      Config            `json:"config"`
	Environment Environment       `json:"environment"`
}

// A Failure is one that a file records, such as a log's line of a crash.
type Failure struct {
	Kind    string `json:"kind"` // FailedData, FailedLink or FailedRun
	Message string `json:"message"`
	// Hosts are those that it is known to lie on. With none, it is the whole run's.
	Hosts []string `json:"hosts,omitempty"`
}

// The kinds of Failure.
const (
	FailedData = "wrong"  // some data was wrong
	FailedLink = "link"   // a link between GPUs lost data, and the run took another path
	FailedRun  = "failed" // an error ended it
)

// Tool names the program that measured.
type Tool struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	Commit  string `json:"commit,omitempty"`
}

// Config holds the settings that shape a measurement. Zero is the default.
type Config struct {
	Args []string `json:"args,omitempty"`
	// Collectives is empty for all-reduce alone.
	Collectives []string `json:"collectives,omitempty"`
	Algos       []string `json:"algos,omitempty"`
	Datatypes   []string `json:"datatypes,omitempty"`
	Ops         []string `json:"ops,omitempty"`
	Placements  []string `json:"placements,omitempty"`
	MinBytes    int64    `json:"min_bytes"`
	MaxBytes    int64    `json:"max_bytes"`
	StepFactor  float64  `json:"step_factor,omitempty"`
	StepBytes   int64    `json:"step_bytes,omitempty"`
	Timing      string   `json:"timing"`  // throughput, latency or events
	Graph       int      `json:"graph"`   // the value of -G; 0 is stream launches
	Average     string   `json:"average"` // over ranks: max, mean, min or rank0
	Iters       int      `json:"iters,omitempty"`
	AggIters    int      `json:"agg_iters,omitempty"`
	Warmup      int      `json:"warmup_iters"`
	Samples     int      `json:"samples,omitempty"`
	Blocking    bool     `json:"blocking,omitempty"`
	Check       bool     `json:"check"`
	Seed        uint64   `json:"seed"`
	Unalign     int      `json:"unalign,omitempty"`
	MaxBlocks   int      `json:"max_blocks,omitempty"`
	Beside      string   `json:"beside,omitempty"` // gemm, and then its shape if one was given
	Lanes       int      `json:"lanes,omitempty"`
	Slots       int      `json:"slots,omitempty"`
	SlotBytes   int64    `json:"slot_bytes,omitempty"`
	Delivery    string   `json:"delivery,omitempty"`
	GroupSize   int      `json:"group_size,omitempty"`
	Split       string   `json:"split,omitempty"`      // the rule that makes parts of the job, such as MOD 8
	Pattern     string   `json:"pattern,omitempty"`    // of alltoallv: its spread, or a digest of its matrix
	NCCLSetup   string   `json:"nccl_setup,omitempty"` // the buffers of the nccl rows, from -R: plain, registered or symmetric
	TimeoutS    float64  `json:"timeout_s,omitempty"`
	From        *Job     `json:"from,omitempty"`

	CTAPolicy    int  `json:"cta_policy,omitempty"`      // that of the nccl rows, from -x
	PerIteration bool `json:"per_iter_timing,omitempty"` // -I
	Skipped      int  `json:"per_iter_skip,omitempty"`   // -K
	Timestamps   bool `json:"timestamps,omitempty"`      // -S
}

// Environment says what a run ran on. An empty string is unknown.
type Environment struct {
	Device string `json:"device"` // cuda or host
	// Sharing is distinct (a GPU for each rank), mps, time-sliced or host.
	Sharing string `json:"sharing,omitempty"`
	// Via is how the GPUs of a group reach each other: peer, or pinned (host memory).
	Via string `json:"via,omitempty"`
	// Exchange is how GPUs' data goes through MPI between groups: staged or cuda-aware.
	Exchange     string            `json:"exchange,omitempty"`
	Link         string            `json:"link,omitempty"` // how the ranks of a host are connected
	Hosts        int               `json:"hosts,omitempty"`
	Groups       int               `json:"groups,omitempty"` // sets of ranks that map each other's memory
	Driver       string            `json:"driver,omitempty"`
	CUDA         string            `json:"cuda,omitempty"` // the newest CUDA version that the driver supports
	MPI          string            `json:"mpi,omitempty"`
	Launcher     string            `json:"launcher,omitempty"` // what started ranks that met without MPI
	NCCL         string            `json:"nccl,omitempty"`
	CPU          string            `json:"cpu,omitempty"`
	ScratchBytes int64             `json:"scratch_bytes,omitempty"` // per rank, for all algorithms
	Variables    map[string]string `json:"variables,omitempty"`     // from an allow-list
	Ranks        []Rank            `json:"ranks"`
	// Machines has what each host reported when the last size had been measured.
	Machines []Machine `json:"machines,omitempty"`
}

// A Rank is one process of the run.
type Rank struct {
	Rank     int    `json:"rank"`
	Host     string `json:"host"`
	PID      int    `json:"pid,omitempty"`
	Affinity string `json:"affinity,omitempty"` // CPU list, such as 0-3,8
	GPU      string `json:"gpu,omitempty"`      // product name
	UUID     string `json:"uuid,omitempty"`
	PCI      string `json:"pci,omitempty"`
	Ordinal  *int   `json:"ordinal,omitempty"`
	NUMA     *int   `json:"numa,omitempty"` // the GPU's node
	Part     *int   `json:"part,omitempty"` // from 0; nil unless the job has several
	// CopyGBs is the rate of a copy in the rank's own memory, which waits for no peer.
	CopyGBs float64 `json:"copy_gbs,omitempty"`
	// Slow says by how much that copy is slower than the others', with the GPU's clocks
	// and throttle reasons. It is empty for a rank that keeps up.
	Slow string `json:"slow,omitempty"`
}

// A Row is one algorithm measured at one size. Times are per call.
type Row struct {
	Collective string `json:"collective"`
	Algo       string `json:"algo"`
	// Setup tells apart the set-ups of a merged file, such as "8 ranks".
	Setup string `json:"setup,omitempty"`
	// Chosen is what auto took, or the set-up or method of a baseline.
	Chosen    string   `json:"chosen,omitempty"`
	Datatype  string   `json:"datatype"`
	Op        string   `json:"op"`             // none for a collective that takes no operator
	Root      *int     `json:"root,omitempty"` // nil for a collective that has none
	Placement string   `json:"placement"`      // out or in
	Bytes     int64    `json:"bytes"`
	Count     int64    `json:"count"`   // elements; of one rank's part, where a collective has parts
	TimeUS    float64  `json:"time_us"` // the median of SamplesUS
	AlgBW     float64  `json:"algbw_gbs"`
	BusBW     *float64 `json:"busbw_gbs"` // nil where the rank count is unknown
	Wrong     *int64   `json:"wrong"`     // wrong elements, over all ranks
	// LowUS and HighUS bound the median's 95% interval.
	LowUS     *float64  `json:"low_us"`
	HighUS    *float64  `json:"high_us"`
	P50US     *float64  `json:"p50_us"`
	P99US     *float64  `json:"p99_us"`
	MaxUS     *float64  `json:"max_us"`
	SamplesUS []float64 `json:"samples_us"`
	Iters     int       `json:"iters,omitempty"` // calls in a sample
	CacheWarm bool      `json:"cache_warm,omitempty"`
	Lanes     int       `json:"lanes,omitempty"`
	Delivery  string    `json:"delivery,omitempty"`
	// Under --beside, a call takes AloneUS by itself, and a matrix product of the shape
	// Product takes ComputeUS. Started together, both have ended after TogetherUS.
	AloneUS    *float64 `json:"alone_us,omitempty"`
	ComputeUS  *float64 `json:"compute_us,omitempty"`
	TogetherUS *float64 `json:"together_us,omitempty"`
	Product    string   `json:"product,omitempty"`
	// Under -I, MinUS is the shortest iteration's time, and CVPercent the iterations'
	// standard deviation over their mean.
	MinUS     *float64 `json:"min_us,omitempty"`
	CVPercent *float64 `json:"cv_percent,omitempty"`
	// Ended is when the row's size had been measured, under -S.
	Ended *time.Time `json:"ended,omitempty"`
	// LinkBytes is what one call sends between groups, over all ranks.
	LinkBytes *int64 `json:"link_bytes,omitempty"`
	// Repeats is how often the gate had the row measured again. SamplesUS then
	// holds the samples of every measurement.
	Repeats int `json:"repeats,omitempty"`
	// RanksUS is each rank's own time, and PartsUS that of each part of a split job.
	RanksUS []float64 `json:"ranks_us,omitempty"`
	PartsUS []float64 `json:"parts_us,omitempty"`
	// Job is, under --from, the weight of the row's call in the traced job.
	Job *Weight `json:"job,omitempty"`
}
