// A libcuda and libnvidia-ml whose machine is set by MOCK_* variables:
//
//   GPUS      the visible GPUs, a digit each, in CUDA's order (01)
//   VERSION   of the driver API (12080)
//   INIT      cuInit's status (0)
//   ARCH      the compute capability (90)
//   MPS       1 if it is on
//   PEER      0 for no peer access
//   CONTEXT   the status of opening a context (0)
//   IMPORT    the status of opening an IPC handle (0)
//   NVML      nvmlInit's status (0)
//   NVLINKS   active on each GPU (0); GPU 2 has one fewer
//   SWITCH    1 if they lead to switches, else GPUs 2n and 2n+1 are joined
//   WIDTH     PCIe lanes in use, of 16
//   PROCESS   the PID of a process that is on every GPU
//
// GPU n is at 0000:An:00.0, and every byte of its UUID is n.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int setting(const char *name, int fallback) {
  const char *value = getenv(name);
  return value ? atoi(value) : fallback;
}

static const char *visible(void) {
  const char *value = getenv("MOCK_GPUS");
  return value ? value : "01";
}

static int answer(int *out, int value) {
  *out = value;
  return 0;
}

int cuInit(unsigned flags) { return *visible() ? setting("MOCK_INIT", 0) : 100; }
int cuDriverGetVersion(int *out) { return answer(out, setting("MOCK_VERSION", 12080)); }
int cuGetErrorName(int status, const char **name) { return 1; }
int cuDeviceGetCount(int *out) { return answer(out, strlen(visible())); }
int cuDeviceGet(int *out, int ordinal) { return answer(out, visible()[ordinal] - '0'); }
int cuDeviceGetName(char *out, int size, int gpu) { return snprintf(out, size, "Mock GPU") < 0; }
int cuDeviceGetPCIBusId(char *out, int size, int gpu) {
  return snprintf(out, size, "0000:A%d:00.0", gpu) < 0;
}
int cuDeviceGetUuid_v2(char *out, int gpu) { return !memset(out, gpu, 16); }
int cuDeviceCanAccessPeer(int *out, int gpu, int peer) {
  return answer(out, gpu != peer && setting("MOCK_PEER", 1));
}
int cuDevicePrimaryCtxRetain(void **out, int gpu) { return setting("MOCK_CONTEXT", 0); }
int cuMemAlloc_v2(void **out, size_t bytes) { return !(*out = malloc(bytes)); }
int cuIpcOpenMemHandle_v2(void) { return setting("MOCK_IMPORT", 0); }

int cuMemGetInfo_v2(size_t *unused, size_t *total) {
  *unused = *total = 60ul << 30;
  return 0;
}

int cuDeviceGetAttribute(int *out, int attribute, int gpu) {
  switch (attribute) {
    case 16:
      return answer(out, 132);
    case 38:
      return answer(out, 50 << 20);
    case 75:
      return answer(out, setting("MOCK_ARCH", 90) / 10);
    case 76:
      return answer(out, setting("MOCK_ARCH", 90) % 10);
    case 97:
      return answer(out, 227 << 10);
    case 133:
      return setting("MOCK_VERSION", 12080) < 12030 ? 1 : answer(out, setting("MOCK_MPS", 0));
  }
  return answer(out, 0);
}

// An NVML handle is the GPU's number.

enum { notSupported = 3 };

struct pciInfo {
  char legacy[16];
  unsigned domain, bus, device, id, subsystem;
  char text[32];
};

struct fieldValue {
  unsigned field, scope;
  long long timestamp, latency;
  int type, status;
  union {
    unsigned narrow;
    unsigned long long wide;
  } value;
};

struct processInfo {
  unsigned pid;
  unsigned long long bytes;
  unsigned gpuInstance, computeInstance;
};

int nvmlInit_v2(void) { return setting("MOCK_NVML", 0); }
const char *nvmlErrorString(int status) { return "mock failure"; }
int nvmlSystemGetDriverVersion(char *out, unsigned size) { return snprintf(out, size, "570.86.15") < 0; }
int nvmlDeviceGetHandleByPciBusId_v2(const char *pci, long *out) {
  return sscanf(pci, "0000:a%ld:00.0", out) != 1;
}
int nvmlDeviceGetMaxPcieLinkGeneration(long gpu, int *out) { return answer(out, 4); }
int nvmlDeviceGetMaxPcieLinkWidth(long gpu, int *out) { return answer(out, 16); }
int nvmlDeviceGetCurrPcieLinkWidth(long gpu, int *out) { return answer(out, setting("MOCK_WIDTH", 16)); }

int nvmlDeviceGetNvLinkState(long gpu, int link, int *out) {
  int links = setting("MOCK_NVLINKS", 0);
  return link < links ? answer(out, gpu != 2 || link > 0) : notSupported;
}

int nvmlDeviceGetNvLinkRemoteDeviceType(long gpu, int link, int *out) {
  return answer(out, setting("MOCK_SWITCH", 0) ? 2 : 0);
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(long gpu, int link, struct pciInfo *out) {
  *out = (struct pciInfo){.bus = 0xa0 + (gpu ^ 1)};
  return 0;
}

// GPUs behind switches answer only the per-link speed field, the others only the common one.
int nvmlDeviceGetFieldValues(long gpu, int count, struct fieldValue *v) {
  v->status = v->field == (setting("MOCK_SWITCH", 0) ? 164 : 90) ? 0 : notSupported;
  v->type = 1;
  v->value.wide = -1;
  v->value.narrow = 25000;
  return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v3(long gpu, int *count, struct processInfo *out) {
  *out = (struct processInfo){.pid = setting("MOCK_PROCESS", 0), .bytes = 5ul << 30};
  return answer(count, out->pid != 0);
}
