package nvml

import (
	"fmt"
	"time"
)

// A Counter only rises, until the driver is loaded again or somebody resets it.
type Counter struct {
	Name  string
	Value int64
	Time  bool // Value is in milliseconds, and not a number of errors
}

// counted has the fields that count, by their NVML_FI_DEV_ names.
var counted = []struct {
	id                   uint32
	name                 string
	perLink, nanoseconds bool
}{
	{id: 3, name: "corrected ECC errors"},                                    // ECC_SBE_VOL_TOTAL
	{id: 4, name: "uncorrected ECC errors"},                                  // ECC_DBE_VOL_TOTAL
	{id: 94, name: "PCIe replays"},                                           // PCIE_REPLAY_COUNTER
	{id: 74, name: "time at the power cap", nanoseconds: true},               // PERF_POLICY_POWER
	{id: 75, name: "time throttled by heat", nanoseconds: true},              // PERF_POLICY_THERMAL
	{id: 270, name: "time in hardware slowdown for heat", nanoseconds: true}, // CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN
	{id: 271, name: "time under the power brake", nanoseconds: true},         // CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN
	{id: 161, name: "replays", perLink: true},                                // NVLINK_ERROR_DL_REPLAY; these three end with Hopper
	{id: 162, name: "recoveries", perLink: true},                             // NVLINK_ERROR_DL_RECOVERY
	{id: 163, name: "CRC errors", perLink: true},                             // NVLINK_ERROR_DL_CRC
	{id: 208, name: "receive errors", perLink: true},                         // NVLINK_COUNT_RCV_ERRORS; these three begin with Blackwell
	{id: 215, name: "recovery events", perLink: true},                        // NVLINK_COUNT_LINK_RECOVERY_EVENTS
	{id: 221, name: "symbol errors", perLink: true},                          // NVLINK_COUNT_SYMBOL_ERRORS
}

// ReadCounters returns those counters that the GPU at a PCI address has, and its temperature or 0.
func ReadCounters(pci string) (counters []Counter, celsius int, _ error) {
	d, err := open(pci)
	if err != nil {
		return nil, 0, err
	}
	var (
		values []fieldValue
		asked  []Counter
	)
	links := d.field(fieldLinkCount, 0)
	for _, c := range counted {
		if !c.perLink {
			values, asked = append(values, fieldValue{field: c.id}), append(asked, Counter{Name: c.name, Time: c.nanoseconds})
		}
		for link := 0; c.perLink && link < links; link++ {
			values, asked = append(values, fieldValue{field: c.id, scope: uint32(link)}), append(asked, Counter{Name: fmt.Sprintf("NVLink %d %s", link, c.name)})
		}
	}
	for i, v := range d.fields(values) {
		c, known := asked[i], false
		if c.Value, known = v.unsigned(); c.Time {
			c.Value = time.Duration(c.Value).Milliseconds()
		}
		if known {
			counters = append(counters, c)
		}
	}
	return counters, d.celsius(), nil
}
