package health

import (
	"encoding/binary"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"yali-bench/internal/base/lists"
)

// What the kernel tells of this process's own network, whichever one its sysfs shows.

// WithCarriers adds how often each interface with an IP address has lost or found its link.
func (r Reading) WithCarriers() Reading {
	table, _ := syscall.NetlinkRIB(syscall.RTM_GETADDR, syscall.AF_UNSPEC)
	addresses, _ := syscall.ParseNetlinkMessage(table)
	table, _ = syscall.NetlinkRIB(syscall.RTM_GETLINK, syscall.AF_UNSPEC)
	links, _ := syscall.ParseNetlinkMessage(table)
	addressed := map[uint32]bool{}
	index := func(m syscall.NetlinkMessage) uint32 { return binary.NativeEndian.Uint32(m.Data[4:]) } // in ifaddrmsg and in ifinfomsg
	for _, m := range addresses {
		const scope = 3
		if m.Header.Type == syscall.RTM_NEWADDR && m.Data[scope] == unix.RT_SCOPE_UNIVERSE {
			addressed[index(m)] = true
		}
	}
	for _, m := range links {
		if m.Header.Type != syscall.RTM_NEWLINK || !addressed[index(m)] {
			continue
		}
		c := counter{name: carrierChanges, unit: Errors}
		attributes, _ := syscall.ParseNetlinkRouteAttr(&m)
		for _, a := range attributes {
			switch a.Attr.Type {
			case unix.IFLA_IFNAME:
				c.device = unix.ByteSliceToString(a.Value)
			case unix.IFLA_CARRIER_CHANGES:
				c.value = int64(binary.NativeEndian.Uint32(a.Value))
			}
		}
		known := slices.ContainsFunc(r, func(other counter) bool { return other.device == c.device && other.name == c.name })
		if !known && parseFilter("^docker,br-,virbr,cni").admits(c.device, "") { // bridges come and go with containers
			r = append(r, c)
		}
	}
	return r
}

const carrierChanges = "carrier_changes"

// LostLink reports whether a card's link, or a GPU, has gone down or come back.
func (c Change) LostLink() bool {
	return c.Unit == Up || slices.Contains([]string{carrierChanges, "link_downed"}, c.Counter)
}

// Connections has the retransmission time-outs of each TCP connection of this process, by its
// own end and the far one. Linux counts them from 6.7 on.
type Connections map[[2]netip.AddrPort]uint16

// ReadConnections looks at every open file, whichever library has opened it.
func ReadConnections() Connections {
	all := Connections{}
	files, _ := os.ReadDir("/proc/self/fd")
	for _, file := range files {
		fd, _ := strconv.Atoi(file.Name())
		if info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
			if own, far := end(unix.Getsockname(fd)), end(unix.Getpeername(fd)); far.IsValid() && own.Addr() != far.Addr() {
				all[[2]netip.AddrPort{own, far}] = info.Total_rto
			}
		}
	}
	return all
}

func end(address unix.Sockaddr, _ error) netip.AddrPort {
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))
	}
	return netip.AddrPort{}
}

// Addresses returns those of the own ends.
func (c Connections) Addresses() (own []string) {
	for ends := range c {
		own = append(own, ends[0].Addr().String())
	}
	return lists.Distinct(own)
}

// Unanswered returns the far addresses of those that have had a time-out since before.
func (c Connections) Unanswered(before Connections) (far []string) {
	for ends, timeouts := range c {
		if timeouts != before[ends] {
			far = append(far, ends[1].Addr().String())
		}
	}
	return lists.Distinct(far)
}
