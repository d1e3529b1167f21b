// Packets in one step: each rank sends every peer what that needs of its input.
#include "packet_steps.cuh"

// Visits this thread's offsets in a piece: those below bytes, and the first in any case.
template <class Visit>
INLINE void each_half(u32 bytes, Visit visit) {
  u32 o = threadIdx.x * 8;
#pragma unroll 1
  do visit(o);
  while ((o += blockDim.x * 8) < bytes);
}

KERNEL packet(const __grid_constant__ Call call) {
  with_packets(call, [&](auto& packets) {
    const u32 to = call.to, from = call.from;
    i64 at = i64(blockIdx.x) * call.chunk_bytes;
#pragma unroll 1
    do {
      const u32 bytes = filled(call.bytes - at, call.chunk_bytes);
      auto input = [&](u32 r, u32 o) { return call.src + at + o + r * call.send_stride; };
      each_half(bytes, [&](u32 o) {
        if (call.send_stride != 0)
          return packets.send(o < bytes ? to : 0, o,
                              [&](u32 r) { return packets.load(input(r, o), bytes - o); });
        const u64 half = o < bytes && to != 0 ? packets.load(input(0, o), bytes - o) : 0;
        packets.send(o < bytes ? to : 0, o, [&](u32) { return half; });
      });
      each_half(bytes, [&](u32 o) {
        if (o >= bytes) return;
        if (call.receive_stride == 0) {
          const u64 half = packets.reduce(from, o, input(call.rank, o), bytes - o);
          if (from != 0) packets.store(call.dst + at + o, half, bytes - o);
          return;
        }
        const u64 own = from >> call.rank & 1 ? packets.load(input(call.rank, o), bytes - o) : 0;
        packets.receive(from, o, [&](u32 r, u64 half) {
          if (from >> r & 1)
            packets.store(call.dst + at + o + r * call.receive_stride,
                          (r == call.rank ? own : half) ^ flipped(2), bytes - o);
        });
      });
      if (!packets.end_step()) return;
    } while ((at += i64(gridDim.x) * call.chunk_bytes) < call.bytes);
    packets.finish();
  });
}
