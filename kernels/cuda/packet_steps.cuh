// The steps of a lane that sends packets, for any number of ranks.
#pragma once

#include "packet.cuh"

// A thread takes one half of a vector at a time, at offset o of a piece, and has the loads
// or the packets of N ranks in flight. Sets of ranks are masks. The first thread's packets go
// to every peer, with data or without: that is the credit.
template <u32 N, bool kAligned>
class Packets {
 public:
  INLINE explicit Packets(const Call& call) : call_(call), lane_(call) {}

  // Only bytes are left at these addresses.
  static INLINE u64 load(const u8* from, u32 bytes) {
    return kAligned ? Whole::load_half(from) : Ragged(from, min(bytes, 8u)).value().lo;
  }
  INLINE void store(u8* to, u64 half, u32 bytes) const {
    if (ok_) kAligned ? Whole::store_half(to, half) : store_ragged(to, {half, 0}, min(bytes, 8u));
  }

#define EACH_GROUP \
  _Pragma("unroll 1") for (u32 first = 0; first == 0 || (fan_in() > N && first < call_.ranks); first += N)
#define EACH _Pragma("unroll") for (u32 i = 0, r = first; i < N; i++, r++)

  // Sends value(r) to each peer r of to. All threads call it for their first offset, with
  // data or without, since that starts the step.
  template <class Value>
  INLINE void send(u32 to, u32 o, Value value) {
    EACH_GROUP {
      u64 half[N] = {};
      EACH if ((to & ~(1 << call_.rank)) >> r & 1) half[i] = value(r);
      // Only now, so that the load of the base is in flight together with those.
      if (first == 0 && o < blockDim.x * 8 && __builtin_expect(u32(++lane_.seq) == 0, false)) {
        ok_ = clear_at_wrap(call_, lane_), lane_.seq++;
      }
      ok_ &= !lane_.failed_before();
      const u32 wanted = ok_ ? on_wire(call_, to, o) : 0, at = wire_position(call_, o, lane_.seq);
      EACH if (wanted >> r & 1)::send(call_.link[r].out + at, half[i], lane_.seq);
    }
  }

  // Passes to use(r, half), for every rank in order, what came from it if it is a peer of from.
  template <class Use>
  INLINE void receive(u32 from, u32 o, Use use) {
    const u32 wanted = ok_ ? on_wire(call_, from, o) : 0, flag = lane_.seq;
    const u32 at = wire_position(call_, o, lane_.seq - (fault() == Fault::StaleSlot));
    EACH_GROUP {
      Packet packet[N];
      EACH packet[i] =
          wanted >> r & 1 ? peek(call_.link[r].in + at) : Packet{u64(flag) << 32, u64(flag) << 32};
      for (Deadline deadline; fault() != Fault::DropWait && fault() != Fault::StaleSlot;) {
        u32 late = kMaxRanks;
        EACH if (!packet[i].has(flag)) late = r;
        if (late == kMaxRanks || !(ok_ = ok_ && deadline.holds(call_, Wait::Packet, late, lane_.seq))) break;
        EACH if (!packet[i].has(flag)) packet[i] = peek(call_.link[r].in + at);
      }
      EACH if (r < call_.ranks) use(r, packet[i].data());
    }
  }
#undef EACH
#undef EACH_GROUP

  // Returns the result of from's halves, of which this rank's is at own. A move is the sum of
  // one input and zeros.
  INLINE u64 reduce(u32 from, u32 o, const u8* own, u32 bytes) {
    const u64 mine = from >> call_.rank & 1 ? load(own, bytes) : 0;
    Total total{};
    receive(from, o, [&](u32 r, u64 half) {
      total.add(r == call_.rank ? mine : from >> r & 1 ? half : 0, r == 0);
    });
    return total.result(call_.divisor) ^ flipped(1);
  }

  // No thread sends the next step while another still reads this one. False means give up.
  INLINE bool end_step() { return __syncthreads_and(ok_ && !aborted_at(call_, lane_.seq)); }
  INLINE void finish() { lane_.finish(); }

 private:
  const Call& call_;
  Lane lane_;
  bool ok_ = true;
};

// Calls run with the Packets that suit the call.
template <class Run>
INLINE void with_packets(const Call& call, Run run) {
  auto start = [&](auto packets) { stagger(call), run(packets); };
  begin(call);
  if (!has(Form::Whole)) return start(Packets<2, false>(call));
  if (fan_in() <= 4) return start(Packets<4, true>(call));
  start(Packets<8, true>(call));
}
