package mpitest

import (
	"os"
	"testing"
	"time"
)

// HangTime is when a test gives up on an event. It only turns a hang into a
// failure that says what was awaited: nothing that works comes near it.
const HangTime = 3 * time.Minute

// Eventually polls done until it holds, and reports false if it never does.
func Eventually(done func() bool) bool {
	for start := time.Now(); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > HangTime {
			return done()
		}
	}
	return true
}

// A Hold keeps every wait in a job of the faults build from timing out, until it
// is released. It is the path of a file, so a script releases it by removing that.
type Hold string

// NewHold returns a Hold that is in force.
func NewHold(t testing.TB) Hold {
	t.Helper()
	// Not t.TempDir, whose name may have the commas that separate faults.
	file, err := os.CreateTemp("", "yali-bench-hold-")
	if err != nil {
		t.Fatal(err)
	}
	file.Close()
	hold := Hold(file.Name())
	t.Cleanup(hold.Release)
	return hold
}

// Fault returns the item of YALI_FAULT that puts a job under h.
func (h Hold) Fault() string { return "hold=" + string(h) }

// Release lets waits expire.
func (h Hold) Release() { os.Remove(string(h)) }
