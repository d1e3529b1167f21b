// A plain copy: one of the methods tried for the limit.
#include "span.cuh"

struct Copy {
  u8* dst;
  const u8* src;
  i64 bytes;
};

// DRAM does best when the grid covers the copy with one vector a thread. A
// smaller grid loops, with two in flight.
KERNEL copy(const Copy call) {
  const i64 stride = i64(gridDim.x) * blockDim.x * sizeof(Vec);
  i64 at = (i64(blockIdx.x) * blockDim.x + threadIdx.x) * sizeof(Vec);
  await_previous_grid();
  admit_next_grid();
  if (aligned(address(call.dst) | address(call.src) | call.bytes)) {
#pragma unroll 1
    for (; at + stride < call.bytes; at += 2 * stride) {
      const Vec a = Whole::load(call.src + at), b = Whole::load(call.src + at + stride);
      Whole::store(call.dst + at, a);
      Whole::store(call.dst + at + stride, b);
    }
    if (at < call.bytes) Whole::store(call.dst + at, Whole::load(call.src + at));
    return;
  }
#pragma unroll 1
  for (; at < call.bytes; at += stride) {
    const u32 left = filled(call.bytes - at, sizeof(Vec));
    store_ragged(call.dst + at, Ragged(call.src + at, left).value(), left);
  }
}
