// A plain copy: one of the methods tried for the limit.
#include "span.cuh"

struct Copy {
  u8* dst;
  const u8* src;
  i64 bytes;
};

// A block takes one vector a thread if the grid covers the copy that way, which
// DRAM likes best; otherwise it loops with two in flight.
KERNEL copy(const Copy call) {
  await_previous_grid();
  admit_next_grid();
  const u32 row = blockDim.x * sizeof(Vec), tile = call.bytes > i64(gridDim.x) * row ? 2 * row : row;
  for (i64 at = i64(blockIdx.x) * tile; at < call.bytes; at += i64(gridDim.x) * tile) {
    move(call.dst + at, call.src + at, filled(call.bytes - at, tile));
  }
}
