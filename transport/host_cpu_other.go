//go:build !amd64

package transport

import "sync/atomic"

// publish is a release store.
func (f *hostFlag) publish(seq uint64) { atomic.StoreUint64((*uint64)(f), seq) }

// pause does nothing: no other CPU's hint has been measured to help.
func pause() {}
