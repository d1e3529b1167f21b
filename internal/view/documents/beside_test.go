package documents

import (
	"bytes"
	"regexp"
	"testing"

	"yali-bench/internal/judge/runs"
	"yali-bench/internal/testkit/expect"
	"yali-bench/internal/view"
)

func TestARunBesideAProductShowsWhatWasHiddenAndSlowed(t *testing.T) {
	run := sweep(1)
	r := &run.Results[1]
	r.AloneUS, r.ComputeUS, r.TogetherUS, r.Product, r.Lanes = new(100.0), new(200.0), new(240.0), "4096x4096x4096", 8
	var page bytes.Buffer
	expect.NoError(t, view.HTML(&page, Sweep(runs.Single(run), nil)))
	if text := regexp.MustCompile(`(<[^>]*>|\s)+`).ReplaceAllString(page.String(), " "); !regexp.MustCompile(`ring 4096x4096x4096 8 100.0 200.0 240.0 \S*60.0% \S*20.0%`).MatchString(text) {
		t.Errorf("the page says: %s", text)
	}
}

func TestTheSpeedUpBesideAProductIsThatOfTheTimesTogether(t *testing.T) {
	run := sweep(1)
	ours, theirs := run.Results[1], run.Results[1]
	ours.AloneUS, ours.ComputeUS, ours.TogetherUS = new(ours.TimeUS), new(200.0), new(240.0)
	theirs.Algo, theirs.AloneUS, theirs.ComputeUS, theirs.TogetherUS = "nccl", ours.AloneUS, ours.ComputeUS, new(300.0)
	run.Results = append(run.Results[:0], ours, theirs)
	var page bytes.Buffer
	expect.NoError(t, view.HTML(&page, Sweep(runs.Single(run), nil)))
	if want := "ring over nccl together with the product, 1.25x"; !bytes.Contains(page.Bytes(), []byte(want)) {
		t.Errorf("the page does not say %q", want)
	}
}
