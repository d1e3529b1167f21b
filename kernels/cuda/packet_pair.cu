// Packets in one step for two ranks and whole vectors, of which a thread takes two at a time.
// The protocol is that of packet.cu.
#include "packet.cuh"

constexpr u32 kVectors = 2;

// One thread's part in a step: vectors that are a block's row apart.
class Pair {
 public:
  // For the chunk at offset chunk of each part.
  INLINE Pair(const Call& call, i64 chunk)
      : call_(&call),
        left_(filled(filled(call.bytes - chunk, call.chunk_bytes) - i64(start()), call.chunk_bytes)),
        sent_(call.route[0].to.peers * left_),
        received_(call.route[0].from.peers * left_),
        kept_((call.from >> call.rank & 1) * left_),
        for_peer_(call.src + peer() * call.send_stride + chunk + start()),
        for_me_(call.src + call.rank * call.send_stride + chunk + start()),
        from_peer_(call.dst + peer() * call.receive_stride + chunk + start()),
        from_me_(call.dst + call.rank * call.receive_stride + chunk + start()),
        out_(outbox(call, peer(), 0) + wire(start())),
        in_(inbox(call, peer(), 0) + wire(start())) {}

  // The host has seen to this. Asking again has the arithmetic done by then.
  INLINE bool is_aligned() const {
    return aligned(address(for_peer_) | address(for_me_) | address(from_peer_) | address(from_me_) |
                   address(out_) | address(in_) | sent_ | received_ | kept_);
  }

#define EACH(bytes) \
  _Pragma("unroll") for (u32 i = 0, o = 0; i < kVectors; i++, o += blockDim.x * sizeof(Vec)) if (o < bytes)

  INLINE void load() {
    EACH(sent_) outgoing_[i] = Whole::load(for_peer_ + o);
    EACH(kept_) own_[i] = Whole::load(for_me_ + o);
  }

  INLINE void send(u32 flag) const {
    u8* const out = out_ + flag % 2 * call_->slot_bytes;
    EACH(sent_)::send(out + 2 * o, outgoing_[i], flag);
    if ((sent_ | start()) == 0) ::send(out, 0ull, flag);
  }

  // False means give up.
  INLINE bool receive(u64 seq) const {
    const u8* const in = in_ + (u32(seq) - (fault() == Fault::StaleSlot)) % 2 * call_->slot_bytes;
    if (fan_in() == 1) EACH(kept_) Whole::store(from_me_ + o, own_[i]);
    Packet lo[kVectors] = {}, hi[kVectors] = {};
    for (Deadline deadline;;) {
      EACH(received_) lo[i] = peek(in + 2 * o), hi[i] = peek(in + 2 * o + kRow);
      bool late = (received_ | start()) == 0 && !peek(in).has(seq);
      EACH(received_) late |= !(lo[i].has(seq) & hi[i].has(seq));
      if (!late || fault() == Fault::DropWait || fault() == Fault::StaleSlot) break;
      if (!deadline.holds(*call_, Wait::Packet, peer(), seq)) return false;
    }
    EACH(received_) {
      const Vec other{lo[i].data(), hi[i].data()};
      Whole::store(from_peer_ + o, fan_in() == 1 ? moved(other) : result(own_[i], other, call_->divisor));
    }
    return true;
  }
#undef EACH

 private:
  static INLINE u32 start() { return threadIdx.x * sizeof(Vec); }
  INLINE u32 peer() const { return 1 - call_->rank; }

  const Call* call_;
  u32 left_, sent_, received_, kept_;  // bytes from this thread's first vector on
  const u8 *for_peer_, *for_me_;
  u8 *from_peer_, *from_me_, *out_;
  const u8* in_;
  Vec outgoing_[kVectors] = {}, own_[kVectors] = {};
};

KERNEL packet_pair(const __grid_constant__ Call call) {
  i64 at = blockIdx.x * call.chunk_bytes;
  Pair pair(call, at);
  if (!pair.is_aligned()) return;
  begin(call);
  Lane lane(call);
  pair.load();
  stagger(call);
#pragma unroll 1
  for (bool ok = !lane.failed_before();; pair = Pair(call, at), pair.load()) {
    if (u32(++lane.seq) == 0) ok = clear_at_wrap(call, lane), lane.seq++;
    if (ok) pair.send(lane.seq);
    // No thread sends the next step while another still reads this one.
    if (!__syncthreads_and(ok && pair.receive(lane.seq) && !aborted_at(call, lane.seq))) return;
    if ((at += gridDim.x * call.chunk_bytes) >= call.bytes) return lane.finish();
  }
}
