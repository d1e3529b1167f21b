// What the host hands to a kernel. transport/cuda_abi.go mirrors these structs.
#pragma once

#include "hooks.cuh"

constexpr u32 kMaxThreads = 512;

// The plan counts on every kernel fitting in this many registers a thread.
#define KERNEL extern "C" __global__ void __launch_bounds__(kMaxThreads, 2)

constexpr u32 kMaxRanks = 16;

// One lane's counters, in the memory of the rank that polls them. Each has one
// writer, and each group a cache line of its own.
struct alignas(128) Counters {
  u64 base;                           // this rank: the last sequence number used
  alignas(128) u64 ready[kMaxRanks];  // peer p: slot published, or call entered
  u64 done[kMaxRanks];                // peer p: slot's credit returned, or call left
};

// One rank's words that are not a lane's. In device memory; peers never use it.
struct Common {
  u32 failed;  // set by a wait that gives up, or by the host: later calls return at once
  u32 claim;   // elects the wait that fills in Status
  u32 ticket;  // hands out direct's chunks; zero between calls
};

// In host memory that the GPU maps.
struct Status {
  u32 abort;  // written by the host
  u32 kind;   // the rest by the first wait that expires, kind last
  u32 peer, lane;
  u64 seq;
  i64 bytes;
};

// The ranks that this one sends to, or receives from, in a step.
struct Ranks {
  u32 mask;   // a bit for each, this rank's included
  u32 peers;  // how many others there are
  u64 order;  // those, four bits each, from the next rank round
  u32 scale;  // just over 2^31 / peers

  INLINE bool has(u32 rank) const { return mask >> rank & 1; }
  INLINE u32 first() const { return __ffs(mask) - 1; }
  // Items of work are dealt to the peers in turn, so that all links are busy together.
  INLINE u32 round(u32 item) const { return __umulhi(2 * item, scale); }
  INLINE u32 peer(u32 item) const { return order >> 4 * (item - round(item) * peers) & 15; }
};

// plan.Route documents it.
struct Route {
  Ranks to, from;
};

// For packet, a rank's first slot from this one, and this one's from it. For direct, an input
// and an output: those of one task, or of as many tasks that each have one. direct_packets
// has packet's, and from kInputs on each rank's input.
constexpr u32 kInputs = kMaxRanks / 2;
struct Link {
  const u8* in;
  u8* out;
};

// A short call waits for each cache line of this that it reads, so what it needs comes first.
struct Call {
  const u8* src;  // this rank's buffers, at any element boundary
  u8* dst;
  i64 bytes;  // of the message, or of a part; for direct, of the longest task
  u8* own;    // the Counters whose bases count: mine, or if that is in host memory, a copy on the GPU
  u32 rank, ranks;
  u32 chunk_bytes, slot_bytes;
  Common* common;
  u32 overlap;   // whether the next grid may start before this one ends
  u32 stagger;   // cycles that each lane starts after the one before it
  u32 divisor;   // the number of ranks, for avg
  u32 ins;       // the inputs that make an element
  u32 to, from;  // the masks of route[0], less a rank's own part where that is in place
  Link link[kMaxRanks];

  // For ring and packet.
  i64 send_stride, receive_stride;
  Route route[2];    // by step
  u32 slots_offset;  // from the start of an area, which holds Counters for each lane
  u32 slots;
  u32 pinned;  // whether the areas are in host memory

  // For direct.
  u32 tasks, outs;
  u32 chunks;  // of all tasks
  u32 stages;
  u32 first;           // the input to load first
  u32 align;           // chunks start where the output's address has none of these bits
  u32 exit_fence;      // some output is a peer's, or some link is not known to be NVLink
  u32 prefetch_bytes;  // of src

  u8* mine;             // area[rank]
  u8* area[kMaxRanks];  // this algorithm's scratch on each rank
  Status* status;
  u64 timeout_ns;
  i64 message_bytes;  // for Status

  // For direct with Form::Uneven, by task. The longest come first.
  i64 task_bytes[kMaxRanks];
  u32 task_chunks[kMaxRanks];
};

// Every kernel starts with this, before it touches memory. Admitting the next
// grid only now keeps at most two of a rank's grids resident.
INLINE void begin(const Call& call) {
  await_previous_grid();
  if (call.overlap) admit_next_grid();
}

// Holds this lane back, so that it sends while those before it receive.
INLINE void stagger(const Call& call) {
  if (call.stagger == 0) return;
  for (const u32 start = clock(); u32(clock()) - start < blockIdx.x * call.stagger;) {
  }
}

INLINE Counters* counters(u8* area) { return reinterpret_cast<Counters*>(area) + blockIdx.x; }

// The slot in receiver's area that carries step seq of this lane from sender.
INLINE u8* slot(const Call& call, u8* area, u32 receiver, u32 sender, u64 seq) {
  u32 channel = blockIdx.x * (call.ranks - 1) + sender - (sender > receiver);
  return area + call.slots_offset + (channel * call.slots + (u32(seq) & (call.slots - 1))) * call.slot_bytes;
}
INLINE u8* outbox(const Call& call, u32 peer, u64 seq) {
  return slot(call, call.area[peer], peer, call.rank, seq);
}
INLINE u8* inbox(const Call& call, u32 peer, u64 seq) { return slot(call, call.mine, call.rank, peer, seq); }

// How much of a piece of limit bytes is filled, when left bytes remain.
INLINE u32 filled(i64 left, u32 limit) { return left < limit ? max(left, 0ll) : limit; }
