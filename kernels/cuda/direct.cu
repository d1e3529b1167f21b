// Direct, through registers: each rank does its tasks on the ranks' own buffers.
#include "direct.cuh"

KERNEL direct(const __grid_constant__ Call call) {
  __shared__ u32 upcoming[2];
  between_handshakes(call, [&] {
    for (u32 index = blockIdx.x, turn = 0; index < call.chunks; turn ^= 1) {
      u32 ticket = 0;
      if (threadIdx.x == 0) ticket = draw_ticket(call);  // in flight during the chunk
      const Chunk c(call, index);
      reduce([&](u32 r) { return c.in(r); }, c.in(0), call.ins, call.first, [&](u32 r) { return c.out(r); },
             c.out(0), call.outs, c.bytes, call.divisor);
      if (call.chunks <= gridDim.x) break;
      if (threadIdx.x == 0) upcoming[turn] = ticket;
      __syncthreads();
      index = chunk_of(upcoming[turn]);
    }
    return true;
  });
}
