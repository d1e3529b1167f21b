// What the two direct kernels share.
#pragma once

#include "lane.cuh"
#include "span.cuh"

// After its first chunk a lane takes whichever is next. That keeps all lanes in
// a narrow window of the message, which DRAM rewards, and none ends late. One
// thread draws once for each chunk, so the ticket wraps back to zero.
INLINE u32 draw_ticket(const Call& call) {
  return call.chunks > gridDim.x ? atomicInc(&call.common->ticket, call.chunks - 1) : 0;
}

// Apart from draw_ticket, so that a thread waits for the draw only here.
INLINE u32 chunk_of(u32 ticket) { return gridDim.x + ticket; }

INLINE i64 offset(const Call& call, u32 chunk) { return i64(chunk) * call.chunk_bytes; }

template <class Access, u32 Depth>
INLINE void reduce_range(const Call& call, i64 at, u32 bytes) {
  reduce<Access, Depth>([&](u32 r) { return call.in[r] + at; }, call.ins,
                        [&](u32 r) { return call.out[r] + at; }, call.outs, bytes, call.divisor);
}

// Runs work between the handshakes. After the first, every rank's input is
// ready and its output free; after the second, on all lanes together, every
// rank is done with this rank's buffers. work returns whether it finished.
template <class Work>
INLINE void between_handshakes(const Call& call, Work work) {
  begin(call);
  Lane lane(call);
  lane.seq++;
  if (!lane.meet(Wait::Entry)) return;
  if (!work() || !lane.meet(Wait::Exit)) return;
  lane.finish();
}
