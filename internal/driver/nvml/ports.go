package nvml

import (
	"cmp"
	"fmt"
	"unsafe"
)

// Constants of nvml.h. Each is the same in every version from 11.8 (driver 520) to 13.3.
const (
	maxLinks         = 18  // NVML_NVLINK_MAX_LINKS before 13.3; a GPU with more says so in fieldLinkCount
	featureEnabled   = 1   // NVML_FEATURE_ENABLED
	remoteSwitch     = 2   // NVML_NVLINK_DEVICE_TYPE_SWITCH
	fieldLink0Speed  = 84  // NVML_FI_DEV_NVLINK_SPEED_MBPS_L0, followed by those of links 1 to 5
	fieldCommonSpeed = 90  // NVML_FI_DEV_NVLINK_SPEED_MBPS_COMMON, of all active links
	fieldLinkCount   = 91  // NVML_FI_DEV_NVLINK_LINK_COUNT
	fieldLink6Speed  = 132 // NVML_FI_DEV_NVLINK_SPEED_MBPS_L6, followed by those of links 7 to 11
	fieldLinkSpeed   = 164 // NVML_FI_DEV_NVLINK_GET_SPEED, of the link that is the field's scope
	valueUint32      = 1   // NVML_VALUE_TYPE_UNSIGNED_INT
	valueUlong       = 2   // NVML_VALUE_TYPE_UNSIGNED_LONG
	valueUint64      = 3   // NVML_VALUE_TYPE_UNSIGNED_LONG_LONG
)

// pciInfo is nvmlPciInfo_t.
type pciInfo struct {
	_                   [16]byte
	domain, bus, device uint32
	_                   [2]uint32
	_                   [32]byte
}

// fieldValue is nvmlFieldValue_t.
type fieldValue struct {
	field, scope      uint32
	_                 [2]int64
	valueType, status int32
	value             uint64
}

// Ports says how a GPU is connected. Zero is none, or unknown.
type Ports struct {
	ToSwitch   int            // active NVLinks to NVSwitches
	ToGPU      map[string]int // other active NVLinks, by the far end's PCI address
	Inactive   int            // NVLinks that say so, whether they have failed or were never connected
	NVLinkMBps int            // of the slowest active link, in one direction

	// Generation is the best that GPU and slot share: an idle link drops below it.
	Generation      int
	Width, MaxWidth int // PCIe lanes in use, and possible
}

// ReadPorts describes the GPU at a PCI address.
func ReadPorts(pci string) (Ports, error) {
	d, err := open(pci)
	if err != nil {
		return Ports{}, err
	}
	p := Ports{
		ToGPU:      map[string]int{},
		Generation: d.number("nvmlDeviceGetMaxPcieLinkGeneration"),
		Width:      d.number("nvmlDeviceGetCurrPcieLinkWidth"),
		MaxWidth:   d.number("nvmlDeviceGetMaxPcieLinkWidth"),
	}
	for link := range max(maxLinks, d.field(fieldLinkCount, 0)) {
		var state uint32
		if d.call("nvmlDeviceGetNvLinkState", d.handle, uintptr(link), uintptr(unsafe.Pointer(&state))) != nil {
			continue
		}
		if state != featureEnabled {
			p.Inactive++
			continue
		}
		// A virtual machine has the switches hidden from it.
		if far := d.farEnd(link); far == "" || d.numberOf("nvmlDeviceGetNvLinkRemoteDeviceType", link) == remoteSwitch {
			p.ToSwitch++
		} else {
			p.ToGPU[far]++
		}
		if rate := d.linkMBps(link); rate > 0 {
			p.NVLinkMBps = min(cmp.Or(p.NVLinkMBps, rate), rate)
		}
	}
	return p, nil
}

// linkMBps returns the rate of an active link. Which fields answer depends on the
// GPU and the driver, so it tries them from the most specific on.
func (d device) linkMBps(link int) int {
	fields := []int{fieldLinkSpeed}
	if link < 6 {
		fields = append(fields, fieldLink0Speed+link)
	} else if link < 12 {
		fields = append(fields, fieldLink6Speed+link-6)
	}
	for _, id := range append(fields, fieldCommonSpeed) {
		if rate := d.field(id, link); rate > 0 {
			return rate
		}
	}
	return 0
}

// farEnd returns the PCI address that a link leads to, as sysfs spells it, or "" if
// that is no device of this system.
func (d device) farEnd(link int) string {
	const lastBus = 0xff
	var far pciInfo
	if d.call("nvmlDeviceGetNvLinkRemotePciInfo_v2", d.handle, uintptr(link), uintptr(unsafe.Pointer(&far))) != nil || far.bus >= lastBus {
		return ""
	}
	return fmt.Sprintf("%04x:%02x:%02x.0", far.domain, far.bus, far.device)
}

// number returns the answer to a query about the device, or 0 if it has none.
func (d device) number(query string) int {
	var n uint32
	if d.call(query, d.handle, uintptr(unsafe.Pointer(&n))) != nil {
		return 0
	}
	return int(n)
}

// numberOf is number for a query about one part: an NVLink, a clock or a sensor.
func (d device) numberOf(query string, part int) int {
	var n uint32
	if d.call(query, d.handle, uintptr(part), uintptr(unsafe.Pointer(&n))) != nil {
		return 0
	}
	return int(n)
}

// field returns an unsigned field's value, or 0 if the device has none.
func (d device) field(id, scope int) int {
	n, _ := d.fields([]fieldValue{{field: uint32(id), scope: uint32(scope)}})[0].unsigned()
	return int(n)
}

// fields fills in the values in one call, and returns them.
func (d device) fields(values []fieldValue) []fieldValue {
	if d.call("nvmlDeviceGetFieldValues", d.handle, uintptr(len(values)), uintptr(unsafe.Pointer(&values[0]))) != nil {
		clear(values)
	}
	return values
}

func (v fieldValue) unsigned() (n int64, known bool) {
	switch {
	case v.status != 0:
	case v.valueType == valueUint32:
		return int64(uint32(v.value)), true
	case v.valueType == valueUlong, v.valueType == valueUint64:
		return max(0, int64(v.value)), int64(v.value) >= 0 // NVML_VALUE_NOT_AVAILABLE is -1
	}
	return 0, false
}
