// The wire format of packets.
#pragma once

#include "span.cuh"

// One vector on the wire: each word has four bytes of data below the flag.
struct Packet {
  u64 word[4];

  INLINE bool has(u32 flag) const {
    return u32((word[0] >> 32 ^ flag) | (word[1] >> 32 ^ flag) | (word[2] >> 32 ^ flag) |
               (word[3] >> 32 ^ flag)) == 0;
  }
  INLINE Vec data() const { return {word[1] << 32 | u32(word[0]), word[3] << 32 | u32(word[2])}; }
};

// Where the vector at offset o of a chunk lies in a slot. A packet's halves are
// a row apart, so that each access of a warp is contiguous.
INLINE u32 wire(u32 o) { return o + o / kRow * kRow; }

INLINE void send(u8* to, Vec v, u32 flag) {
  auto half = [flag = u64(flag) << 32](u8* to, u64 data) {
    asm volatile("st.relaxed.sys.global.v2.b64 [%0], {%1, %2};" ::"l"(to), "l"(flag | u32(data)),
                 "l"(flag | data >> 32)
                 : "memory");
  };
  half(to, v.lo);
  half(to + kRow, v.hi);
}

INLINE Packet peek(const u8* from) {
  auto half = [](const u8* from, u64& a, u64& b) {
    asm volatile("ld.relaxed.sys.global.v2.b64 {%0, %1}, [%2];" : "=l"(a), "=l"(b) : "l"(from) : "memory");
  };
  Packet p;
  half(from, p.word[0], p.word[1]);
  half(from + kRow, p.word[2], p.word[3]);
  return p;
}
