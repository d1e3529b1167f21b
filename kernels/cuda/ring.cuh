// One step of the ring, shared by its two kernels.
#pragma once

#include "lane.cuh"
#include "span.cuh"

// send(seq) fills the peers' slots; reduce(seq) reads this rank's.
template <class Send, class Reduce>
INLINE bool step(Lane& lane, Send send, Reduce reduce) {
  lane.seq++;
  if (!lane.wait_for_credit()) return false;
  send(lane.seq);
  lane.publish();
  if (!lane.wait()) return false;
  reduce(fault() == Fault::StaleSlot ? lane.seq - 1 : lane.seq);
  lane.return_credit();
  return true;
}

// Reduces bytes at offset at, from this rank's input and the slots of step seq.
INLINE void reduce_slots(const Call& call, u64 seq, i64 at, u32 bytes) {
  reduce<Ragged, 1>([&](u32 r) { return r == call.rank ? call.src + at : inbox(call, r, seq); }, call.ranks,
                    [&](u32) { return call.dst + at; }, 1, bytes, call.divisor);
}
