package soak

import (
	"sync/atomic"
	"testing"
	"time"

	"yali-bench/internal/judge/findings"
	"yali-bench/internal/testkit/mpitest"
)

func TestReportsAreSavedWhileNothingReadsTheLines(t *testing.T) {
	var saved atomic.Int32
	blocked := make(chan struct{})
	s := &rounds{chores: startChores(), voice: startChores(), Runner: &Runner{
		journal: newStory(time.Minute).journal, Say: func(string) { <-blocked }, Save: func(*findings.Report) { saved.Add(1) },
	}}
	defer s.voice.finish()
	defer s.chores.finish()
	defer close(blocked)
	for told := range int32(3) {
		s.journal.unsaved = true
		if s.tell([]string{"a stall"}, true); !mpitest.Eventually(func() bool { return saved.Load() > told }) {
			t.Fatalf("after %d lines, no report was saved", told)
		}
	}
}
