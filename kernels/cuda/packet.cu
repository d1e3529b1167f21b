// Packets: each 64-bit word carries four bytes of data and the step's flag, so
// a word that has arrived proves itself and no fence is needed. Steps alternate
// between two slots; having a peer's packets of one step shows that it has
// finished with the slot of the step before.
#include "lane.cuh"
#include "packet.cuh"

// Polls for the vector at offset o from each rank, two ranks at a time, and
// reduces them. False means give up.
INLINE bool receive(const Call& call, u64 seq, u32 o, Vec& own) {
  Total total{};
  Patience patience;
#pragma unroll 1
  for (u32 r = 0; r < call.ranks; r += 2) {
    const bool want_a = r != call.rank, want_b = r + 1 != call.rank && r + 1 < call.ranks;
    const u8 *from_a = inbox(call, r, seq) + wire(o), *from_b = inbox(call, r + 1, seq) + wire(o);
    Packet a{}, b{};
    for (;;) {
      if (want_a) a = peek(from_a);
      if (want_b) b = peek(from_b);
      const bool late_a = want_a && !a.has(seq), late_b = want_b && !b.has(seq);
      if (!(late_a || late_b) || fault() == Fault::DropWait) break;
      if (!patience.holds(call, Wait::Packet, late_a ? r : r + 1, seq)) return false;
    }
    if (fault() == Fault::StaleSlot && want_a) a = peek(inbox(call, r, seq - 1) + wire(o));
    if (fault() == Fault::StaleSlot && want_b) b = peek(inbox(call, r + 1, seq - 1) + wire(o));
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

// The call that sets the latency: two ranks, aligned, and one step of at most
// two vectors a thread. A lone warp spends about 3 ns on an instruction, so this
// is the same protocol with no loops, and with its addresses worked out while
// the previous grid is still running.
class Quick {
 public:
  INLINE explicit Quick(const Call& call)
      : call_(call),
        start_(threadIdx.x * sizeof(Vec)),
        at_(blockIdx.x * call.chunk_bytes + start_),
        left_(filled(call.bytes - blockIdx.x * call.chunk_bytes, call.chunk_bytes)),
        src_(call.src + at_),
        dst_(call.dst + at_),
        out_(outbox(call, call.rank == 0, 0) + wire(start_)),
        in_(inbox(call, call.rank == 0, 0) + wire(start_)) {}

  INLINE bool applies() const {
    return aligned(address(src_) | address(dst_) | address(out_) | address(in_) | call_.bytes) &
           (call_.ranks == 2) & (call_.chunks == gridDim.x) &
           (call_.chunk_bytes <= kVectors * blockDim.x * sizeof(Vec)) & (fault() == Fault::None);
  }

  // False means that the flag wraps, and nothing was done.
  INLINE bool run() const {
#define EACH                                             \
  _Pragma("unroll") for (u32 i = 0, o = 0; i < kVectors; \
                         i++, o += blockDim.x * sizeof(Vec)) if (start_ + o < left_)
    const u64 seq = counters(call_.own)->base + 1;
    Vec own[kVectors] = {};
    EACH own[i] = Whole::load(src_ + o, 0);
    const bool hopeless = failed(call_);  // then the base is stale, and so is this flag
    if (u32(seq) == 0) return false;
    stagger(call_);
    const u32 half = seq % 2 * call_.slot_bytes;
    EACH if (!hopeless) send(out_ + half + 2 * o, own[i], seq);
    __syncthreads();  // every thread has read the base
    if (threadIdx.x == 0) counters(call_.own)->base = seq;

    Packet other[kVectors] = {};
    for (Patience patience;;) {
      bool late = false;
      EACH other[i] = peek(in_ + half + 2 * o);
      EACH late |= !other[i].has(seq);
      if (!late) break;
      if (hopeless || !patience.holds(call_, Wait::Packet, 1 - call_.rank, seq)) return true;
    }
    EACH Whole::store(dst_ + o, result(add(first(own[i]), other[i].data()), call_.divisor), 0);
    return true;
#undef EACH
  }

 private:
  static constexpr u32 kVectors = 2;
  const Call& call_;
  const u32 start_, at_, left_;
  const u8* const src_;
  u8 *const dst_, *const out_;
  const u8* const in_;
};

KERNEL packet(const __grid_constant__ Call call) {
  const u32 start = threadIdx.x * sizeof(Vec), stride = blockDim.x * sizeof(Vec);
  i64 at = i64(blockIdx.x) * call.chunk_bytes;
  if (const Quick quick(call); quick.applies()) {
    begin(call);  // in the branch, or the compiler moves it before the addresses
    if (quick.run()) return;
  }
  begin(call);
  Lane lane(call);
  bool ok = !lane.doomed();
  stagger(call);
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
        if (p != call.rank) send(outbox(call, p, lane.seq) + wire(o), v, lane.seq);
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
