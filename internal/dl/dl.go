// Package dl loads shared libraries at run time.
package dl

import (
	"errors"
	"fmt"

	"github.com/ebitengine/purego"
)

// A Library stays loaded until the process ends.
type Library struct {
	Name   string // the name or path that loaded
	handle uintptr
}

// Open loads the first of names that loads, and makes its symbols visible to
// libraries loaded later. The error keeps the loader's message for each name.
func Open(names ...string) (*Library, error) {
	errs := []error{}
	for _, name := range names {
		handle, err := purego.Dlopen(name, purego.RTLD_LAZY|purego.RTLD_GLOBAL)
		if err == nil {
			return &Library{Name: name, handle: handle}, nil
		}
		errs = append(errs, err)
	}
	if len(errs) == 0 {
		return nil, errors.New("no library to load")
	}
	return nil, errors.Join(errs...)
}

// Lookup returns the address of a symbol.
func (l *Library) Lookup(symbol string) (uintptr, error) {
	addr, err := purego.Dlsym(l.handle, symbol)
	if err != nil {
		return 0, fmt.Errorf("%s has no %s: %w", l.Name, symbol, err)
	}
	return addr, nil
}
