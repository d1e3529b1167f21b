package launch

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"regexp"
	"strconv"
	"strings"
	"syscall"
)

// A Meeting says where the ranks of a job without MPI find each other. Its fields are
// those of package meet's Options.
type Meeting struct {
	Network, Address string
	Token            string `json:"-"`
	Job              string
	Restarts         int
	Store, OneHost   bool
}

const (
	tokenVariable = "YALI_TOKEN"
	runIDVariable = "TORCHELASTIC_RUN_ID"
)

// rankVariables reads a job from the variables of torch.distributed. outer is the
// launcher of which this process, or one above it, is a task, if there is one.
func (e env) rankVariables(outer Launcher) (Launcher, error) {
	signs := e.set("RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT", "LOCAL_RANK", "LOCAL_WORLD_SIZE", runIDVariable)
	if signs == nil {
		return Launcher{}, nil
	}
	if err := e.needs(signs, "RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"); err != nil {
		return Launcher{}, err
	}
	rank, size, err := e.place("RANK", "WORLD_SIZE")
	if err != nil {
		return Launcher{}, err
	}
	address, err := e.address("", 0)
	if err = cmp.Or(err, e.checkLocalRank(size)); err != nil {
		return Launcher{}, err
	}
	l := Launcher{Name: Variables, Rank: rank, Size: size, Present: true, Meeting: Meeting{
		Network: "tcp", Address: address, Token: e(tokenVariable), Store: strings.EqualFold(e("TORCHELASTIC_USE_AGENT_STORE"), "true"),
		OneHost: e("LOCAL_WORLD_SIZE") == e("WORLD_SIZE"),
	}}
	if id := e(runIDVariable); id != "" {
		l.Name = Torchrun
		l.Meeting.Job = fmt.Sprintf("torchrun %.8x", sha256.Sum256([]byte(id)))
		l.Meeting.Restarts, _ = e.number("TORCHELASTIC_RESTART_COUNT")
		if id != "none" { // which stands for no --rdzv-id
			l.Meeting.Token = cmp.Or(l.Meeting.Token, id)
		}
	} else if size < outer.Size {
		return Launcher{}, fmt.Errorf("WORLD_SIZE=%d contradicts SLURM_STEP_NUM_TASKS=%d", size, outer.Size)
	}
	return l, nil
}

func (e env) checkLocalRank(size int) error {
	bound := "WORLD_SIZE"
	if e("LOCAL_WORLD_SIZE") != "" {
		bound = "LOCAL_WORLD_SIZE"
		if local, ok := e.number(bound); !ok || local < 1 || local > size {
			return fmt.Errorf("LOCAL_WORLD_SIZE=%q is not between 1 and WORLD_SIZE=%d", e(bound), size)
		}
	}
	if e("LOCAL_RANK") == "" {
		return nil
	}
	_, _, err := e.place("LOCAL_RANK", bound)
	return err
}

// The ports that are chosen here lie below those that Linux gives to outgoing connections.
const firstPort, ports = 20000, 9000

// FreeAddress returns host, which is this one, with a port that nothing listens on.
func FreeAddress(host string) (address string, err error) {
	const tries = 100
	for range tries {
		address = net.JoinHostPort(host, strconv.Itoa(firstPort+rand.N(ports)))
		var listener net.Listener
		if listener, err = net.Listen("tcp", address); err == nil {
			return address, listener.Close()
		} else if !errors.Is(err, syscall.EADDRINUSE) {
			break
		}
	}
	return "", fmt.Errorf("find a free port: %w", err)
}

// slurmStep completes an srun that offers no PMI. Its tasks meet on the step's first node, at
// a port that follows from its number, unless MASTER_ADDR and MASTER_PORT say otherwise.
func (e env) slurmStep(l Launcher) (Launcher, error) {
	if size, _ := e.number("WORLD_SIZE"); e("WORLD_SIZE") != "" && size != l.Size {
		return Launcher{}, fmt.Errorf("WORLD_SIZE=%s contradicts SLURM_STEP_NUM_TASKS=%d, and RANK is not set", e("WORLD_SIZE"), l.Size)
	}
	var needed []string
	if e("MASTER_ADDR") == "" {
		needed = append(needed, "SLURM_STEP_NODELIST")
	}
	if e("MASTER_PORT") == "" {
		needed = append(needed, "SLURM_JOB_ID")
	}
	if err := e.needs([]string{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}, needed...); err != nil {
		return Launcher{}, err
	}
	host := firstHost(e("SLURM_STEP_NODELIST"))
	if e("SLURM_STEP_NUM_NODES") == "1" {
		host = Loopback
	}
	job, _ := e.number("SLURM_JOB_ID")
	step, _ := e.number("SLURM_STEP_ID")
	const stride = 101 // so that the steps of neighbouring jobs differ
	address, err := e.address(host, firstPort+(job*stride+step)%ports)
	l.Meeting = Meeting{Network: "tcp", Address: address, Token: e(tokenVariable), Job: fmt.Sprintf("Slurm step %d.%d", job, step)}
	return l, err
}

// Loopback is the host at which ranks meet that are all on one.
const Loopback = "127.0.0.1"

var (
	hostRange = regexp.MustCompile(`\[(\d+)[^\]]*\]`)
	hostName  = regexp.MustCompile(`^[\w.-]+$`)
)

// firstHost returns the first name of a list such as "gpu[07-09,12],cpu3".
func firstHost(list string) string {
	first, _, _ := strings.Cut(hostRange.ReplaceAllString(list, "$1"), ",")
	return first
}

// address joins MASTER_ADDR and MASTER_PORT, for which host and port stand in.
func (e env) address(host string, port int) (string, error) {
	if named := e("MASTER_ADDR"); named != "" {
		host = strings.Trim(named, "[]")
		if ip, _, _ := strings.Cut(host, "%"); !hostName.MatchString(host) && net.ParseIP(ip) == nil {
			return "", fmt.Errorf("MASTER_ADDR=%q is neither a host's name nor an IP address", named)
		}
	}
	if named := e("MASTER_PORT"); named != "" {
		if port, _ = e.number("MASTER_PORT"); port < 1 || port > 65535 {
			return "", fmt.Errorf("MASTER_PORT=%q is not a port, from 1 to 65535", named)
		}
	}
	return net.JoinHostPort(host, strconv.Itoa(port)), nil
}
