package soak

import (
	"math"
	"sync"

	"yali-bench/internal/engine/topology"
	"yali-bench/internal/measure/health"
	"yali-bench/ranks"
)

// A reading is what has changed at a rank since the one before.
type reading struct {
	Number  int
	Changes []health.Change `json:",omitzero"`
	Celsius int             `json:",omitzero"`
	// Addresses are the rank's own, and Unanswered those with which a TCP connection had a time-out.
	Addresses, Unanswered []string `json:",omitzero"`
}

// lastReading follows the calls, and so answers every order that is still open.
const lastReading = math.MaxInt32

// A meter reads a rank's counters, and keeps the readings for its next note.
type meter struct {
	devices *health.Meter
	cards   bool

	reading sync.Mutex
	before  health.Reading
	sockets health.Connections

	mu       sync.Mutex // which no call into a driver holds
	readings []reading
}

// newMeter gives each GPU to the first rank that uses it, and each host's cards to its first rank.
func newMeter(world ranks.Comm, place *topology.Placement) *meter {
	all, me := place.GPUs(), world.Rank()
	gpus, cards := []string{all[me].PCI}, true
	for rank := range me {
		if world.Member(rank).Host == world.Member(me).Host {
			if cards = false; all[rank].UUID == all[me].UUID {
				gpus = nil
			}
		}
	}
	if place.GPU == nil {
		gpus = nil
	}
	m := &meter{devices: health.NewMeter(gpus, cards), cards: cards, sockets: health.ReadConnections()}
	m.before = m.counters()
	m.readings = []reading{{Celsius: m.before.Celsius()}}
	return m
}

func (m *meter) counters() health.Reading {
	if m.cards {
		return m.devices.Read().WithCarriers()
	}
	return m.devices.Read()
}

func (m *meter) read(number int) {
	m.reading.Lock()
	defer m.reading.Unlock()
	now, sockets := m.counters(), health.ReadConnections()
	r := reading{number, health.Changes(m.before, now), now.Celsius(), sockets.Addresses(), sockets.Unanswered(m.sockets)}
	m.before, m.sockets = now, sockets
	m.mu.Lock()
	defer m.mu.Unlock()
	m.readings = append(m.readings, r)
}

func (m *meter) take() (readings []reading) {
	m.mu.Lock()
	defer m.mu.Unlock()
	readings, m.readings = m.readings, nil
	return readings
}
