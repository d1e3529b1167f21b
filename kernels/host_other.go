//go:build !amd64

package kernels

func bestLevel() level { return portable }

func vectorLoopFor(Type, Op, level) vectorLoop { return nil }
