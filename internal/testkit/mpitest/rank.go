package mpitest

import "fmt"

// OnRank returns a command line that runs argv, with a NAME=VALUE in the environment of
// one rank alone. A fault's own @rank counts within each communicator, and so not in pairs.
func OnRank(rank int, setting string, argv ...string) []string {
	script := fmt.Sprintf(`[ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" != %d ] || export "$0"; exec "$@"`, rank)
	return append([]string{"sh", "-c", script, setting}, argv...)
}
