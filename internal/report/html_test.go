package report

import (
	"errors"
	"io"
	"math"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"yali-bench/internal/runs"
	"yali-bench/internal/units"
	"yali-bench/results"
)

// sweep returns a run in which ring takes half of NCCL's time and twice the limit's.
func sweep(sizes int) *results.Run {
	run := runOf()
	for i := range sizes {
		bytes := int64(1024) << (i % 24) * int64(1+i/24)
		for j, algo := range []string{"copy", "ring", "nccl"} {
			us := float64(int(1)<<j) * (2 + float64(bytes)/1e6)
			r := row(algo, bytes, us*0.9, us*0.95, us, us, us*1.05, us*1.1)
			r.P50US, r.P99US, r.MaxUS = new(us), new(2*us), new(3*us)
			run.Results = append(run.Results, r)
		}
	}
	return run
}

func render(t *testing.T, run *results.Run) string {
	t.Helper()
	var page strings.Builder
	if err := HTML(&page, runs.Single(run), nil); err != nil {
		t.Fatal(err)
	}
	for _, broken := range []string{"NaN", "Inf", "ZgotmplZ"} {
		if strings.Contains(page.String(), broken) {
			t.Errorf("the page has %s", broken)
		}
	}
	return page.String()
}

// legends returns the names of each chart's lines, by the chart's title.
func legends(s *section) map[string][]string {
	all := map[string][]string{}
	for _, c := range s.Charts {
		all[c.Title] = units.DistinctOf(c.Lines, func(l chartLine) string { return l.Name })
	}
	return all
}

func TestASweepShowsItsLimitSpeedUpAndTail(t *testing.T) {
	s := sections(rowsOf(sweep(1).Results))[0]
	wantEqual(t, map[string][]string{
		"Bus bandwidth": {"copy (the limit)", "ring", "nccl"},
		"Latency":       {"copy (the limit)", "ring", "nccl"},
		"Speed-up":      {"ring over nccl"},
		"Tail latency":  {"ring p50", "ring p99", "ring max", "nccl p50", "nccl p99", "nccl max"},
	}, legends(s))
	wantEqual(t, []*tile{
		{"Peak bus bandwidth", "0.384", "GB/s", "ring at 1 KiB"},
		{"Shortest time", "4.00", "µs", "ring at 1 KiB"},
		{"Share of the limit", "50", "%", "ring at 1 KiB"},
		{"Speed-up", "2.00", "×", "ring at 1 KiB, over nccl"},
	}, s.Tiles)
	wantEqual(t, []string{"1 KiB", "ring", "4.00", "3.60 – 4.40", "0.256", "0.384", "50%", "2.00×", "4.00", "8.00", "12.01", "0"}, s.Table.Rows[1].cells)
}

func TestPointsLieOnLogarithmicAxesWithTheirIntervals(t *testing.T) {
	c := curve{points: []point{{4, 1, 1, 1}, {16, 10, 1, 100}, {64, 100, 100, 100}}}
	wantEqual(t, chartLine{
		Line: "M0.00 100.00 50.00 50.00 100.00 0.00",
		Dots: "M0.00 100.00h0M50.00 50.00h0M100.00 0.00h0",
		Band: "M0.00 100.00 50.00 0.00 100.00 0.00 100.00 0.00 50.00 100.00 0.00 100.00z",
	}, c.paths(axis{from: 4, to: 64}, axis{from: 1, to: 100}))
}

func TestASpeedUpsIntervalSpansBothRows(t *testing.T) {
	own, other := row("ring", 8, 1, 2, 2, 2, 2, 4), row("nccl", 8, 6, 8, 8, 8, 8, 10)
	p := speedUp(&runs.Row{Row: &own}, &runs.Row{Row: &other})
	wantEqual(t, []float64{1.5, 4, 10}, []float64{p.low, p.value, p.high})
}

func TestAxesHoldTheirDataAndAFewTicks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := rapid.Int64Min(1).Draw(t, "size"), rapid.Int64Min(1).Draw(t, "other size")
		x, y := math.Pow(10, rapid.Float64Range(-30, 30).Draw(t, "power")), math.Pow(10, rapid.Float64Range(-30, 30).Draw(t, "other power"))
		for ax, values := range map[*axis][]float64{
			new(sizeAxis(min(a, b), max(a, b))):  {float64(a), float64(b)},
			new(valueAxis(min(x, y), max(x, y))): {x, y},
		} {
			if len(ax.ticks) == 0 || len(ax.ticks) > maxValueTicks {
				t.Fatalf("ticks %v", ax.ticks)
			}
			for _, v := range append(values, ax.ticks[0].value, ax.ticks[len(ax.ticks)-1].value) {
				if p := ax.percent(v); !(-1e-6 <= p && p <= 100+1e-6) {
					t.Fatalf("%v lies at %v%% of %v", v, p, ax)
				}
			}
		}
	})
}

func TestWrongRowsAreFlaggedAndNotDrawn(t *testing.T) {
	run := runOf(row("ring", 8, 2), row("packet", 8, 1))
	run.Results[1].Wrong, run.Complete = new(int64(3)), false
	s := sections(rowsOf(run.Results))[0]
	wantEqual(t, []string{"ring"}, legends(s)["Latency"])
	wantEqual(t, "ring at 8 B", s.Fastest.Note)
	wantText(t, render(t, run), "Wrong data in 1 row", "The run is incomplete", `wrong"><td>8 B</td><td>packet</td>`)
}

func TestInPlaceRowsShareTheLimit(t *testing.T) {
	run := runOf(row("copy", 8, 1), row("ring", 8, 2), row("ring", 8, 4))
	run.Results[2].Placement = "in"
	s := sections(rowsOf(run.Results))[1]
	wantEqual(t, "float32 · sum · in place", s.Title)
	wantEqual(t, "25", s.Tiles[2].Value)
	wantEqual(t, 1, len(s.Table.Rows))
}

func TestSetUpsAreComparedByAlgorithmButShareNoLimit(t *testing.T) {
	s := sections(rowsOf([]results.Row{row("ring [old]", 8, 4), row("copy [old]", 8, 1), row("ring [new]", 8, 2)}))[0]
	wantEqual(t, []string{"ring [new] over ring [old]"}, legends(s)["Speed-up"])
	wantEqual(t, []string{"Peak bus bandwidth", "Shortest time", "Speed-up"}, units.DistinctOf(s.Tiles, func(t *tile) string { return t.Name }))
}

func TestRowsWithNoRankCountShowAlgorithmBandwidth(t *testing.T) {
	r := row("mpi", 8, 2)
	r.BusBW = nil
	wantEqual(t, map[string][]string{"Algorithm bandwidth": {"mpi"}, "Latency": {"mpi"}}, legends(sections(rowsOf([]results.Row{r}))[0]))
}

func TestOddRunsStillMakeAPage(t *testing.T) {
	wantText(t, render(t, &results.Run{}), "There are no rows")
	wantText(t, render(t, runOf(row("ring", 0, 2))), "<td>0 B</td>")
	wantText(t, render(t, runOf(row("ring", 8, 1), row("ring", 8, 3))), "measured more than once", "<td>2.00</td>")
	wantText(t, render(t, runOf(row("ring", math.MaxInt64, 1e-6), row("ring", 1, 1e15))), "<td>1 B</td>")

	many := sweep(1)
	many.Results[0].Datatype, many.Results[1].Op = "int8", "max"
	wantText(t, render(t, many), `<a href="#sweep-3">float32 · sum · out of place</a>`, `id="sweep-3"`)
}

func TestALongSweepKeepsEveryRow(t *testing.T) {
	run := runOf()
	for i := range 3000 {
		run.Results = append(run.Results, row("ring", int64(8+8*i), 2))
	}
	wantEqual(t, 3000, strings.Count(render(t, run), "<td>ring</td>"))
}

func TestAFailedWriteIsReported(t *testing.T) {
	r, w := io.Pipe()
	r.CloseWithError(os.ErrClosed)
	if err := HTML(w, runs.Single(runOf()), nil); !errors.Is(err, os.ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkHTML(b *testing.B) {
	run := sweep(24)
	for b.Loop() {
		if err := HTML(io.Discard, runs.Single(run), nil); err != nil {
			b.Fatal(err)
		}
	}
}
