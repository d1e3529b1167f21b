//go:build !amd64

package transport

import "sync/atomic"

// publish is a release store.
func (f *hostFlag) publish(seq uint64) { atomic.StoreUint64((*uint64)(f), seq) }

// These hints have been measured only on amd64.

func pause()               {}
func claim(uintptr, int64) {}
