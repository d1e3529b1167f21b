// A stand-in for an MPI that is not installed: it links to MPICH, and gives itself another name.
#include <dlfcn.h>
#include <stdio.h>

static int gtl_came_first;

__attribute__((constructor)) static void loaded(void) {
  gtl_came_first = !!dlsym(RTLD_DEFAULT, "gtl_marker");
}

int MPI_Get_library_version(char *text, int *length) {
  *length = sprintf(text, "%s%s", NAME, gtl_came_first ? " after GTL" : "");
  return 0;
}

#ifdef STANDARD_ABI
int MPI_Abi_get_version(int *major, int *minor) {
  *major = 1;
  *minor = 0;
  return 0;
}
#endif
