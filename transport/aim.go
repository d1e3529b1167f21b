package transport

// aim points shares at offset lo of the registered message at addr: that of every
// rank, or this rank's own if there is only one.
func (s *site) aim(shares []uintptr, addr uintptr, bytes, lo int64) error {
	if len(shares) == 1 && s.layout.Pinned { // the input of a gather, which may be any memory
		shares[0] = addr + uintptr(lo)
		return nil
	}
	region, offset, err := s.buffers.locate(addr, bytes)
	if err != nil {
		return err
	}
	for rank := range shares {
		shares[rank] = region.Addr(rank) + offset + uintptr(lo)
	}
	if len(shares) == 1 {
		shares[0] = addr + uintptr(lo)
	}
	return nil
}
