// Direct for an all-reduce of middle size among up to eight ranks, with no fence. It is two
// steps of packets. The first is empty, and is the entry handshake. A thread then reduces half
// a vector of this rank's share of the inputs, and sends the result in the second. That is the
// exit handshake too, since a result shows that its inputs have been read.
#include "packet.cuh"

template <u32 N>
INLINE void both_steps(const Call& call) {
  const u32 me = call.rank, share = kept(u32(call.bytes) / call.ranks);
  const u32 o = threadIdx.x * 8, at = blockIdx.x * blockDim.x * 8 + o, own = kept(me * share + at);
  const u32 peers = kept(at < share ? on_wire(call, 0, 0) : 0);
  const u32 position = kept(wire_position(call, o, 0));
  // Thread r greets rank r, as the first thread of packet.cu would.
  const bool greets = threadIdx.x < call.ranks && threadIdx.x != me;
  const Link& link = call.link[greets ? threadIdx.x : 0];
  u8* const greeting_out = kept(link.out + wire_position(call, 0, 0));
  const u8* const greeting_in = kept(link.in + wire_position(call, 0, 0));
  const u8* const input = kept(call.src + at);
  u8* const output = kept(call.dst + at);
  u8* const base = kept(reinterpret_cast<u8*>(&counters(call.own)->base));

#define EACH_RANK _Pragma("unroll") for (u32 r = 0; r < N; r++) if (r <= N / 2 || r < call.ranks)
#define EACH_PEER _Pragma("unroll") for (u32 r = 0; r < N; r++) if (peers >> r & 1)
  // The host has seen to this. Asking again has the arithmetic done, and the argument read, by then.
  u32 bits =
      address(input) | address(output) | address(base) | address(greeting_out) | address(greeting_in) | own;
  EACH_RANK bits |= address(call.link[r].in) | address(call.link[r].out) | address(call.link[kInputs + r].in);
  if (bits % 8 != 0) return;

  begin(call);
  u64 seq = Whole::load_half(base);
  bool ok = !failed_before(call);  // or else the base is stale, and so are the flags
  if (peers != 0 && o % kLine == 0) EACH_RANK prefetch_line(input + r * share);
  auto next_slot = [&] {
    if (__builtin_expect(u32(++seq) == 0, false)) {
      Lane lane(call);
      lane.seq = seq++;
      ok = clear_at_wrap(call, lane) && ok;
    }
    return u32(seq) % 2 * call.slot_bytes;
  };

  u32 slot = next_slot();
  if (greets && ok) {
    send(greeting_out + slot, 0ull, seq);
    const u64* const word = reinterpret_cast<const u64*>(greeting_in + slot);
    for (Deadline deadline; ok && load_acquire(word) >> 32 != u32(seq) && fault() != Fault::DropWait;) {
      ok = deadline.holds(call, Wait::Entry, threadIdx.x, seq);
    }
  }
  if (!__syncthreads_and(ok)) return;
  slot = position + next_slot();
  if (threadIdx.x == 0) Whole::store_half(base, seq);
  if (!ok || peers == 0) return;

  // All ranks start at the same peer, since this is a thread's only load from each.
  u64 half[N] = {};
  EACH_RANK half[r] = Whole::load_half(call.link[kInputs + r].in + own);
  Total total{};
  EACH_RANK total.add(half[r], r == 0);
  const u64 result = total.result(call.divisor) ^ flipped(1);
  EACH_PEER send(call.link[r].out + slot, result, seq);
  Whole::store_half(output + me * share, result);

  const u32 flag = seq;
  Packet packet[N];
  EACH_RANK packet[r] = {u64(flag) << 32, u64(flag) << 32};
  for (Deadline deadline;;) {
    EACH_PEER packet[r] = peek(call.link[r].in + slot);
    bool late = false;
    EACH_RANK late |= !packet[r].has(flag);
    if (!late || fault() == Fault::DropWait) break;
    u32 peer = 0;
    EACH_RANK if (!packet[r].has(flag)) peer = r;
    if (!deadline.holds(call, Wait::Packet, peer, seq)) return;
  }
  EACH_PEER Whole::store_half(output + r * share, packet[r].data());
}

KERNEL direct_packets(const __grid_constant__ Call call) {
  if (fan_in() == 4) both_steps<4>(call);
  if (fan_in() == 8) both_steps<8>(call);
}
