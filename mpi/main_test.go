package mpi_test

import (
	"testing"

	"yali-bench/internal/mpitest"
)

func TestMain(m *testing.M) { mpitest.Main(m) }
