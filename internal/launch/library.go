package launch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// LibraryVariable names the environment variable that overrides the choice of MPI library.
const LibraryVariable = "YALI_MPI_LIBRARY"

var sonames = map[Family][]string{
	OpenMPI: {"libmpi.so.40"},
	MPICH:   {"libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12"},
}

// daemons are the programs that are a rank's parent on its own host.
var daemons = []string{
	"orterun", "orted", "prterun", "prted", "prte", "hydra_pmi_proxy", "pmi_proxy", "mpispawn",
}

// Libraries returns the MPI libraries that may suit l, best first, for the
// dynamic loader: those installed with the launcher, those on the loader's own
// path, and those installed with the mpirun on PATH.
func (l Launcher) Libraries() []string {
	names := l.sonames()
	found := installedWith(daemon(), names)
	found = append(found, names...)
	for _, path := range mpirunPaths() {
		found = append(found, installedWith(path, names)...)
	}
	return found
}

func (l Launcher) sonames() []string {
	if l.Family != Unknown {
		return sonames[l.Family]
	}
	if os.Getenv("PMI_RANK") != "" && os.Getenv("PMIX_RANK") == "" {
		return slices.Concat(sonames[MPICH], sonames[OpenMPI])
	}
	return slices.Concat(sonames[OpenMPI], sonames[MPICH])
}

// daemon returns the path of the launcher's program above this process, or "".
func daemon() string {
	for pid := range ancestors(os.Getpid()) {
		if path := executable(pid); slices.Contains(daemons, filepath.Base(path)) {
			return path
		}
	}
	return ""
}

// installedWith returns the named libraries under the prefix of program, which is in PREFIX/bin.
func installedWith(program string, names []string) []string {
	if program == "" {
		return nil
	}
	var found []string
	for _, name := range names {
		for _, dir := range []string{"lib", "lib64", "lib/release"} {
			path := filepath.Join(program, "../..", dir, name)
			if _, err := os.Stat(path); err == nil {
				found = append(found, path)
			}
		}
	}
	return found
}

// familyOfLibrary guesses from a library's file name.
func familyOfLibrary(path string) Family {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	for family, names := range sonames {
		for _, name := range names {
			if strings.HasPrefix(filepath.Base(path), name) {
				return family
			}
		}
	}
	return Unknown
}
