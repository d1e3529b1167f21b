// Packets: each 64-bit word carries four bytes of data and the step's flag, so
// a word that has arrived proves itself and no fence is needed. Steps alternate
// between two slots; having a peer's packets of one step shows that it has
// finished with the slot of the step before.
#include "lane.cuh"
#include "span.cuh"

// One vector on the wire. Its halves lie half a slot apart, so that the
// accesses of a warp are contiguous.
struct Packet {
  u64 word[4];

  INLINE bool has(u32 flag) const {
    return word[0] >> 32 == flag && word[1] >> 32 == flag && word[2] >> 32 == flag && word[3] >> 32 == flag;
  }
  INLINE Vec data() const { return {word[1] << 32 | u32(word[0]), word[3] << 32 | u32(word[2])}; }
};

INLINE void send(const Call& call, u8* to, Vec v, u32 flag) {
  auto half = [flag = u64(flag) << 32](u8* to, u64 data) {
    asm volatile("st.relaxed.sys.global.v2.b64 [%0], {%1, %2};" ::"l"(to), "l"(flag | u32(data)),
                 "l"(flag | data >> 32)
                 : "memory");
  };
  half(to, v.lo);
  half(to + call.slot_bytes / 2, v.hi);
}

INLINE Packet peek(const Call& call, const u8* from) {
  auto half = [](const u8* from, u64& a, u64& b) {
    asm volatile("ld.relaxed.sys.global.v2.b64 {%0, %1}, [%2];" : "=l"(a), "=l"(b) : "l"(from) : "memory");
  };
  Packet p;
  half(from, p.word[0], p.word[1]);
  half(from + call.slot_bytes / 2, p.word[2], p.word[3]);
  return p;
}

// Polls for the vector at offset o from each rank, two ranks at a time, and
// reduces them. False means give up.
INLINE bool receive(const Call& call, u64 seq, u32 o, Vec& own) {
  Total total{};
  Patience patience;
#pragma unroll 1
  for (u32 r = 0; r < call.ranks; r += 2) {
    const bool want_a = r != call.rank, want_b = r + 1 != call.rank && r + 1 < call.ranks;
    const u8 *from_a = inbox(call, r, seq) + o, *from_b = inbox(call, r + 1, seq) + o;
    Packet a{}, b{};
    for (;;) {
      if (want_a) a = peek(call, from_a);
      if (want_b) b = peek(call, from_b);
      const bool late_a = want_a && !a.has(seq), late_b = want_b && !b.has(seq);
      if (!(late_a || late_b) || fault() == Fault::DropWait) break;
      if (!patience.holds(call, Wait::Packet, late_a ? r : r + 1, seq)) return false;
    }
    if (fault() == Fault::StaleSlot && want_a) a = peek(call, inbox(call, r, seq - 1) + o);
    if (fault() == Fault::StaleSlot && want_b) b = peek(call, inbox(call, r + 1, seq - 1) + o);
    const Vec v = want_a ? a.data() : own;
    total = r == 0 ? first(v) : add(total, v);
    if (r + 1 < call.ranks) total = add(total, want_b ? b.data() : own);
  }
  own = result(total, call.divisor);
  return true;
}

// When the flag wraps, words from 2^32 steps ago would look fresh. All that was
// sent to this lane has been read, and peers send no more until the handshake.
INLINE bool clear_at_wrap(const Call& call, Lane& lane) {
  u8* slots = slot(call, call.mine, call.ranks, 0, 0);
#pragma unroll 1
  for (u32 o = threadIdx.x * sizeof(Vec); o < (call.ranks - 1) * call.slots * call.slot_bytes;
       o += blockDim.x * sizeof(Vec)) {
    Whole::store(slots + o, {}, 0);
  }
  return lane.meet(Wait::Wrap);
}

KERNEL packet(const __grid_constant__ Call call) {
  const u32 start = threadIdx.x * sizeof(Vec), stride = blockDim.x * sizeof(Vec);
  i64 at = i64(blockIdx.x) * call.chunk_bytes;
  begin(call);
  Lane lane(call);
  bool ok = !failed(call);
  do {
    const u32 bytes = filled(call.bytes - at, call.chunk_bytes);
    auto input = [&](u32 o) { return Ragged::load(call.src + at + o, bytes - o); };
    // This load is in flight together with that of the base.
    const Vec head = start < bytes ? input(start) : Vec{};
    if (u32(++lane.seq) == 0) {
      if (!clear_at_wrap(call, lane)) return;
      lane.seq++;
    }
#pragma unroll 1
    for (u32 o = start; ok && o < bytes; o += stride) {
      const Vec v = o == start ? head : input(o);
#pragma unroll 1
      for (u32 p = 0; p < call.ranks; p++) {
        if (p != call.rank) send(call, outbox(call, p, lane.seq) + o, v, lane.seq);
      }
    }
#pragma unroll 1
    for (u32 o = start; ok && o < bytes; o += stride) {
      Vec v = o == start ? head : input(o);
      if ((ok = receive(call, lane.seq, o, v))) Ragged::store(call.dst + at + o, v, bytes - o);
    }
    // No thread sends the next step while another still reads this one.
    if (!__syncthreads_and(ok)) return;
    at += i64(gridDim.x) * call.chunk_bytes;
  } while (at < call.bytes);
  lane.finish();
}
