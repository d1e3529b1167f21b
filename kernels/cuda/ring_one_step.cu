// The ring in one step: each rank sends every peer what that needs of its input.
#include "ring.cuh"

// A chunk is bytes at offset at of each part.
INLINE bool pass_chunk(const Call& call, Lane& lane, i64 at, u32 bytes) {
  const Route& route = call.route[0];
  auto input = [&](u32 r) { return call.src + r * call.send_stride + at; };
  auto output = [&](u32 r) { return call.dst + r * call.receive_stride + at; };
  auto all = [&](u32) { return bytes; };
  auto own_output = [&](u32) { return output(call.rank); };
  auto send = [&] {
    move_for_peers<Way::ToSlot>(
        call, route.to, bytes, [&](u32 p) { return outbox(call, p, lane.seq); }, input, all);
  };
  return step(lane, send, [&](u64 seq) {
    if (fan_in() == 1)
      move_for_peers<Way::FromSlot>(
          call, route.from, bytes, output, [&](u32 p) { return inbox(call, p, seq); }, all);
    if (!(call.from >> call.rank & 1)) return;
    const Ranks alone{1u << call.rank};
    reduce_slots(call, fan_in() == 1 ? alone : route.from, seq, input(call.rank), own_output,
                 output(call.rank), 1, bytes);
  });
}

KERNEL ring_one_step(const __grid_constant__ Call call) {
  const i64 stride = i64(gridDim.x) * call.chunk_bytes;
  begin(call);
  Lane lane(call);
  stagger(call);
  for (i64 at = i64(blockIdx.x) * call.chunk_bytes; at < call.bytes; at += stride) {
    if (!pass_chunk(call, lane, at, filled(call.bytes - at, call.chunk_bytes))) return;
  }
  lane.finish();
}
