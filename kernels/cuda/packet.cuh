// Packets: each 64-bit word carries four bytes of data and the step's flag, so a word that
// has arrived proves itself and no fence is needed. Steps alternate between two slots.
// Having a peer's packets of one step shows that it has finished with the slot of the step
// before, so a peer that gets no data gets an empty packet, as credit.
#pragma once

#include "lane.cuh"
#include "reduce.cuh"

// Half a vector on the wire.
struct Packet {
  u64 word[2];

  INLINE bool has(u32 flag) const { return u32((word[0] >> 32 ^ flag) | (word[1] >> 32 ^ flag)) == 0; }
  INLINE u64 data() const { return word[1] << 32 | u32(word[0]); }
};

// Where the half at offset o of a piece lies in a slot. A vector's halves are a row
// apart, so that each access of a warp is contiguous.
INLINE u32 wire(u32 o) { return (o & ~15) + o / kRow * kRow + (o & 8 ? kRow : 0); }

// The same, from the first lane's first slot for a peer.
INLINE u32 wire_position(const Call& call, u32 o, u32 seq) {
  return (blockIdx.x * (call.ranks - 1) * 2 + seq % 2) * call.slot_bytes + wire(o);
}

// The peers, as a mask, with which a packet passes at offset o if data passes with ranks.
INLINE u32 on_wire(const Call& call, u32 ranks, u32 o) {
  return (o == 0 ? (1 << call.ranks) - 1 : ranks) & ~(1 << call.rank);
}

INLINE void send(u8* to, u64 data, u32 flag) {
  asm volatile("st.relaxed.sys.global.v2.b64 [%0], {%1, %2};" ::"l"(to), "l"(u64(flag) << 32 | u32(data)),
               "l"(u64(flag) << 32 | data >> 32)
               : "memory");
}

INLINE void send(u8* to, Vec v, u32 flag) { send(to, v.lo, flag), send(to + kRow, v.hi, flag); }

INLINE Packet peek(const u8* from) {
  Packet p;
  asm volatile("ld.relaxed.sys.global.v2.b64 {%0, %1}, [%2];"
               : "=l"(p.word[0]), "=l"(p.word[1])
               : "l"(from)
               : "memory");
  return p;
}

// Whether a call must end after step seq, so that an abort also ends one that never spins long.
INLINE bool aborted_at(const Call& call, u32 seq) { return seq % 64 == 0 && failed(call); }

// When the flag wraps, words from 2^32 steps ago would look fresh. All that was
// sent to this lane has been read, and peers send no more until the handshake.
INLINE bool clear_at_wrap(const Call& call, Lane& lane) {
  u8* slots = slot(call, call.mine, call.ranks, 0, 0);
#pragma unroll 1
  for (u32 o = threadIdx.x * sizeof(Vec); o < (call.ranks - 1) * call.slots * call.slot_bytes;
       o += blockDim.x * sizeof(Vec)) {
    Whole::store(slots + o, {});
  }
  return lane.meet(Wait::Wrap);
}
