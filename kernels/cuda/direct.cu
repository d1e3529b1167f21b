// Direct, through registers: each rank reads its share of every input and
// writes that share of every output.
#include "direct.cuh"

KERNEL direct(const __grid_constant__ Call call) {
  __shared__ u32 upcoming[2];
  between_handshakes(call, [&] {
    for (u32 chunk = blockIdx.x, turn = 0; chunk < call.chunks; turn ^= 1) {
      u32 ticket = 0;
      if (threadIdx.x == 0) ticket = draw_ticket(call);  // in flight during the chunk
      const u32 bytes = filled(call.bytes - offset(call, chunk), call.chunk_bytes);
      // Offsets are the same on every rank, so alignment is too. Two totals of
      // one-byte elements do not fit in registers.
      if (aligned(address(call.src) | address(call.dst) | bytes) && element_bytes() > 1) {
        reduce_range<Whole, 2>(call, offset(call, chunk), bytes);
      } else {
        reduce_range<Ragged, 1>(call, offset(call, chunk), bytes);
      }
      if (threadIdx.x == 0) upcoming[turn] = ticket;
      __syncthreads();
      chunk = chunk_of(upcoming[turn]);
    }
    return true;
  });
}
