// One step of the ring, and the moves in it, shared by its two kernels.
#pragma once

#include "lane.cuh"
#include "span.cuh"

// send() fills the peers' slots for lane.seq; reduce(seq) reads this rank's.
template <class Send, class Reduce>
INLINE bool step(Lane& lane, Send send, Reduce reduce) {
  lane.seq++;
  if (!lane.wait_for_credit()) return false;
  send();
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

// Moves bytes(p) bytes, at most piece, from from(p) to to(p) for each peer p.
// Warps take segments of different peers, so that all are in flight together.
template <class To, class From, class Bytes>
INLINE void move_for_peers(const Call& call, u32 piece, To to, From from, Bytes bytes) {
  constexpr u32 kRows = 4, kSegment = kRows * kRow;
  const u32 peers = call.ranks - 1, items = peers * ((piece + kSegment - 1) / kSegment);
#pragma unroll 1
  for (u32 item = threadIdx.x / kWarp; item < items; item += blockDim.x / kWarp) {
    u32 p = call.rank + 1 + item % peers;
    if (p >= call.ranks) p -= call.ranks;
    const u32 start = item / peers * kSegment + threadIdx.x % kWarp * sizeof(Vec);
    const u32 left = filled(i64(bytes(p)) - start, kSegment);
    u8* const dst = to(p) + start;
    const u8* const src = from(p) + start;
    if (aligned(address(dst) | address(src) | left)) {
      Vec v[kRows] = {};
#pragma unroll
      for (u32 i = 0; i < kRows; i++)
        if (i * kRow < left) v[i] = Whole::load(src + i * kRow, 0);
#pragma unroll
      for (u32 i = 0; i < kRows; i++)
        if (i * kRow < left) Whole::store(dst + i * kRow, v[i], 0);
    } else {
#pragma unroll 1
      for (u32 o = 0; o < left; o += kRow) Ragged::store(dst + o, Ragged::load(src + o, left - o), left - o);
    }
  }
}
