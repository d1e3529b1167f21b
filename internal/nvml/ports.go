package nvml

import (
	"fmt"
	"unsafe"
)

// Constants of nvml.h.
const (
	maxLinks         = 18  // NVML_NVLINK_MAX_LINKS
	featureEnabled   = 1   // NVML_FEATURE_ENABLED
	remoteSwitch     = 2   // NVML_NVLINK_DEVICE_TYPE_SWITCH
	fieldCommonSpeed = 90  // NVML_FI_DEV_NVLINK_SPEED_MBPS_COMMON
	fieldLinkCount   = 91  // NVML_FI_DEV_NVLINK_LINK_COUNT
	fieldLinkSpeed   = 164 // NVML_FI_DEV_NVLINK_GET_SPEED, which newer GPUs answer instead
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
	NVLinkMBps int            // of one link, in one direction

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
		if d.linkNumber("nvmlDeviceGetNvLinkState", link) != featureEnabled {
			continue
		}
		if d.linkNumber("nvmlDeviceGetNvLinkRemoteDeviceType", link) == remoteSwitch {
			p.ToSwitch++
		} else if far, err := d.farEnd(link); err == nil {
			p.ToGPU[far]++
		}
		if p.NVLinkMBps == 0 {
			p.NVLinkMBps = max(d.field(fieldCommonSpeed, 0), d.field(fieldLinkSpeed, link))
		}
	}
	return p, nil
}

// farEnd returns the PCI address that a link leads to, as sysfs spells it.
func (d device) farEnd(link int) (string, error) {
	var far pciInfo
	err := d.call("nvmlDeviceGetNvLinkRemotePciInfo_v2", d.handle, uintptr(link), uintptr(unsafe.Pointer(&far)))
	return fmt.Sprintf("%04x:%02x:%02x.0", far.domain, far.bus, far.device), err
}

// number returns the answer to a query about the device, or 0 if it has none.
func (d device) number(query string) int {
	var n uint32
	if d.call(query, d.handle, uintptr(unsafe.Pointer(&n))) != nil {
		return 0
	}
	return int(n)
}

// linkNumber is number for a query about one NVLink.
func (d device) linkNumber(query string, link int) int {
	var n uint32
	if d.call(query, d.handle, uintptr(link), uintptr(unsafe.Pointer(&n))) != nil {
		return 0
	}
	return int(n)
}

// field returns an unsigned field's value, or 0 if the device has none.
func (d device) field(id uint32, scope int) int {
	v := fieldValue{field: id, scope: uint32(scope)}
	if d.call("nvmlDeviceGetFieldValues", d.handle, 1, uintptr(unsafe.Pointer(&v))) != nil || v.status != 0 {
		return 0
	}
	switch v.valueType {
	case valueUint32:
		return int(uint32(v.value))
	case valueUlong, valueUint64:
		return int(v.value)
	}
	return 0
}
