// Packets in two steps. A chunk has one piece for each rank, which makes the result for it
// and hands that on: for an all-reduce, a reduce-scatter and an all-gather.
#include "packet_steps.cuh"

// The plan gives a thread no more than one half of a piece.
KERNEL packet_two_steps(const __grid_constant__ Call call) {
  const u32 piece = call.chunk_bytes / call.ranks, me = call.rank, o = threadIdx.x * 8;
  with_packets(call, [&](auto& packets) {
    const Route &shares = call.route[0], &results = call.route[1];
    i64 at = i64(blockIdx.x) * call.chunk_bytes;
#pragma unroll 1
    do {
      const u32 bytes = filled(call.bytes - at, call.chunk_bytes);
      const u8* const input = call.src + at + o;
      u8* const output = call.dst + at + o;
      auto left = [&](u32 r) { return bytes - r * piece - o; };
      // The ranks whose pieces reach this thread, and those of a set if this rank's does.
      const u32 reaching = o >= min(bytes, piece)      ? 0
                           : bytes == call.chunk_bytes ? ~0u
                                                       : (2u << (bytes - 1 - o) / piece) - 1;
      auto if_mine = [&](u32 ranks) { return reaching >> me & 1 ? ranks : 0; };

      packets.send(shares.to.mask & reaching, o,
                   [&](u32 r) { return packets.load(input + r * piece, left(r)); });
      const u64 result =
          reaching ? packets.reduce(if_mine(shares.from.mask), o, input + me * piece, left(me)) : 0;
      if (!packets.end_step()) return;

      const u32 to = if_mine(results.to.mask), from = results.from.mask & reaching & ~(1 << me);
      packets.send(to, o, [&](u32) { return result; });
      if (to >> me & 1) packets.store(output + me * piece, result, left(me));
      if (reaching) {
        packets.receive(from, o, [&](u32 r, u64 half) {
          if (from >> r & 1) packets.store(output + r * piece, half, left(r));
        });
      }
      if (!packets.end_step()) return;
    } while ((at += i64(gridDim.x) * call.chunk_bytes) < call.bytes);
    packets.finish();
  });
}
