package hosts

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"yali-bench/internal/judge/findings"
	"yali-bench/internal/testkit/expect"
)

// BenchmarkSoakAmidHiccups has twenty of each kind strike four hosts, as testdata/hiccups.sh describes. It
// fails unless each is dated within half a second, and if any stall blames a host that was not struck then.
func BenchmarkSoakAmidHiccups(b *testing.B) {
	for _, kind := range []string{"freeze", "unplug", "mute", "sever"} {
		b.Run(kind, func(b *testing.B) {
			var hiccups []string
			for i := range 20 {
				hiccups = append(hiccups, fmt.Sprintf("%s:%d:%d", kind, i%4+1, (i+1)%4+1))
			}
			for b.Loop() {
				soakAmid(b, hiccups)
			}
		})
	}
}

func soakAmid(b *testing.B, hiccups []string) {
	log, file := filepath.Join(b.TempDir(), "log"), filepath.Join(b.TempDir(), "soak.json")
	argv := append([]string{"testdata/hiccups.sh", log, strings.Join(hiccups, " ")}, job(b, "soak --duration 1h -J "+file)...)
	_, said := output(b, cluster("1,1,1,1").command(b, argv...))
	var answer findings.Report
	text, err := os.ReadFile(file)
	expect.NoError(b, err)
	expect.NoError(b, json.Unmarshal(text, &struct{ Findings *[]findings.Finding }{&answer.Findings}))
	stalls := slices.DeleteFunc(answer.Findings, func(f findings.Finding) bool { return f.Kind != findings.Stall })
	text, err = os.ReadFile(log)
	expect.NoError(b, err)

	var dated, named, worst float64
	for line := range strings.Lines(string(text)) {
		var (
			kind      string
			host, far int
			seconds   float64
		)
		_, err := fmt.Sscan(strings.ReplaceAll(line, ":", " "), &kind, &host, &far, &seconds)
		expect.NoError(b, err)
		struck := fmt.Sprint("host", host)
		off := func(f findings.Finding) float64 {
			return f.At.Sub(time.UnixMicro(int64(seconds * 1e6))).Abs().Seconds()
		}
		i := slices.IndexFunc(stalls, func(f findings.Finding) bool { return off(f) <= 0.5 })
		if i < 0 {
			continue
		}
		f := stalls[i]
		dated, worst, stalls = dated+1, max(worst, off(f)), slices.Delete(stalls, i, i+1)
		link := fmt.Sprint(findings.InOrder([][]string{{struck}, {fmt.Sprint("host", far)}}))
		if kind == "sever" && len(f.Hosts) == 0 && fmt.Sprint(f.Between) == link || kind != "sever" && slices.Equal(f.Hosts, []string{struck}) {
			named++
		} else if len(f.Hosts) > 0 {
			b.Errorf("after %s a healthy host is blamed: %s", line, f.Message)
		}
	}
	for _, f := range stalls {
		if len(f.Hosts) > 0 {
			b.Errorf("a healthy host is blamed: %s", f.Message)
		}
	}
	if int(dated) != len(hiccups) {
		b.Errorf("%v of these are dated:\n%s", dated, text)
	}
	if b.Failed() {
		b.Log(said)
	}
	b.ReportMetric(dated, "dated")
	b.ReportMetric(worst, "s-off-at-most")
	b.ReportMetric(named, "named")
	b.ReportMetric(float64(len(stalls)), "other-stalls")
}
