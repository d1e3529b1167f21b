// The call that sets the latency: one step, on aligned buffers, among up to eight ranks. A lone
// warp spends about 3 ns on an instruction, so this is the protocol of packet.cu with no loops,
// and with its addresses worked out while the previous grid runs.
#include "packet.cuh"

// A thread takes Halves halves of each of N ranks: one, or whole vectors a block's row apart.
template <u32 N, u32 Halves>
INLINE void only_step(const Call& call) {
  constexpr u32 kPeers = N == 2 ? 1 : N, kBytes = Halves == 1 ? 8 : sizeof(Vec), kLoads = (Halves + 1) / 2;
  auto rank = [&](u32 i) { return N == 2 ? 1 - call.rank : i; };
  auto offset = [](u32 h) { return h / 2 * blockDim.x * kBytes + h % 2 * 8; };
  auto wired = [](u32 h) { return h / 2 * blockDim.x * kBytes * 2 + h % 2 * kRow; };
  const u32 o = threadIdx.x * kBytes, at = blockIdx.x * call.chunk_bytes + o, me = 1 << call.rank;
  const int left = kept(min(u32(call.bytes) - blockIdx.x * call.chunk_bytes, call.chunk_bytes) - o);
  const u32 to = left > 0 ? call.to : 0, from = left > 0 ? call.from : 0;
  const u32 sent = on_wire(call, to, o), received = on_wire(call, from, o),
            position = wire_position(call, o, 0);
  const u32 part = call.bytes;
  const u8* const input = kept(call.src + at);
  u8* const output = kept(call.dst + at);
  u8* const base = kept(reinterpret_cast<u8*>(&counters(call.own)->base));

  auto passes = [&](u32 ranks, u32 i) { return has(Form::Everyone) ? left > 0 : ranks >> rank(i) & 1; };
  auto reaches = [&](u32 h) { return h == 0 || (h == 1 && has(Form::Whole)) || int(offset(h)) < left; };

  // Visits the halves that pass with each peer: of first for the first half, and of rest for the others.
#define EACH_PEER _Pragma("unroll") for (u32 i = 0; i < kPeers; i++)
#define EACH_HALF _Pragma("unroll") for (u32 h = 0; h < Halves; h++)
#define EACH(first, rest) EACH_PEER EACH_HALF if (passes(h == 0 ? first : rest, i) && reaches(h))

  // Two ranks have registers for their peer's addresses.
  u8* const pair_out = kept(call.link[rank(0)].out + position);
  const u8* const pair_in = kept(call.link[rank(0)].in + position);
  auto outbox = [&](u32 i) { return N == 2 ? pair_out : call.link[i].out + position; };
  auto inbox = [&](u32 i) { return N == 2 ? pair_in : call.link[i].in + position; };

  // The host has seen to this. Asking again has the arithmetic done, and the argument read, by then.
  u32 bits = address(input) | address(output) | address(base);
  EACH_PEER bits |= address(outbox(i)) | address(inbox(i));
  if (bits % 8 != 0) return;

  auto load = [&](u64* half, const u8* from) {
    if (Halves == 1) half[0] = Whole::load_half(from);
#pragma unroll
    for (u32 h = 0; h < 2 * kLoads && Halves > 1; h += 2) {
      if (!reaches(h)) break;
      const Vec v = Whole::load(from + offset(h));
      half[h] = v.lo, half[h + 1] = v.hi;
    }
  };
  auto store = [&](u8* to, auto half) {
#pragma unroll
    for (u32 h = 0; h < Halves; h += 2) {
      const Vec v{half(h), Halves > 1 ? half(h + 1) : 0};
      if (has(Form::Whole) ? reaches(h) : left - int(offset(h)) >= int(kBytes)) {
        Halves > 1 ? Whole::store(to + offset(h), v) : Whole::store_half(to, v.lo);
      } else if (!has(Form::Whole) && reaches(h)) {
        store_ragged(to + offset(h), v, left - offset(h));
      }
    }
  };

  begin(call);
  u64 seq = Whole::load_half(base) + 1, own[Halves] = {}, outgoing[kPeers][Halves] = {};
  if (has(Form::Scatters) ? from & me : has(Form::Everyone) ? left > 0 : to)
    load(own, input + (has(Form::Scatters) ? call.rank * part : 0));
  EACH_PEER if (has(Form::Scatters) && passes(to & ~me, i)) load(outgoing[i], input + rank(i) * part);
  bool ok = !failed_before(call);  // or else the base is stale, and so is this flag
  if (__builtin_expect(u32(seq) == 0, false)) {
    Lane lane(call);
    lane.seq = seq++;
    ok = clear_at_wrap(call, lane);
  }
  if (has(Form::Staggers)) stagger(call);
  const u32 flag = seq, slot = flag % 2 * call.slot_bytes;
  if (ok) EACH(sent, to)
  send(outbox(i) + slot + wired(h), has(Form::Scatters) ? outgoing[i][h] : own[h], flag);
  __syncthreads();  // every thread has read the base
  if (threadIdx.x == 0) Whole::store_half(base, seq);
  if (!ok || left <= 0) return;

  const u32 arriving = fault() == Fault::StaleSlot ? ~flag % 2 * call.slot_bytes : slot;
  const u32 others = from & ~me;
  Packet packet[kPeers][Halves];
  EACH_PEER EACH_HALF packet[i][h] = {u64(flag) << 32, u64(flag) << 32};
  for (Deadline deadline;;) {
    EACH(received, others) packet[i][h] = peek(inbox(i) + arriving + wired(h));
    bool late = false;
    EACH_PEER EACH_HALF late |= !packet[i][h].has(flag);
    if (!late || fault() == Fault::DropWait || fault() == Fault::StaleSlot) break;
    u32 peer = rank(0);
    EACH_PEER if (!packet[i][0].has(flag)) peer = rank(i);
    if (!deadline.holds(call, Wait::Packet, peer, seq)) return;
  }

  if (has(Form::Moves)) {
    auto place = [&](u32 r) { return output + (has(Form::Gathers) ? r * part : 0); };
    EACH_PEER if (passes(others, i))
        store(place(rank(i)), [&](u32 h) { return packet[i][h].data() ^ flipped(2); });
    if (from & me) store(place(call.rank), [&](u32 h) { return own[h]; });
  } else if (has(Form::Everyone) || from) {
    store(output, [&](u32 h) {
      Total total{};
      if (N == 2) total.add(own[h], true);  // every operator commutes
      EACH_PEER if (i <= N / 2 || i < call.ranks)
          total.add(N > 2 && i == call.rank ? own[h] : packet[i][h].data(), N > 2 && i == 0);
      return total.result(call.divisor) ^ flipped(1);
    });
  }
}

KERNEL packet_short(const __grid_constant__ Call call) {
  if (fan_in() == 2) has(Form::TwoVectors) ? only_step<2, 4>(call) : only_step<2, 2>(call);
  if (fan_in() == 4) only_step<4, 1>(call);
  if (fan_in() == 8) only_step<8, 1>(call);
}
