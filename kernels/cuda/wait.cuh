// Ordered access to counters, and waits that always end.
#pragma once

#include "call.cuh"

// What a wait is for. waitKind in transport/engine.go has the same values.
enum class Wait : u32 { Credit = 1, Slot = 2, Packet = 3, Entry = 4, Exit = 5, Wrap = 6, Stage = 7 };

INLINE u64 load_acquire(const u64* from) {
  u64 value;
  asm volatile("ld.acquire.sys.global.u64 %0, [%1];" : "=l"(value) : "l"(from) : "memory");
  return value;
}

INLINE void store_relaxed(u64* to, u64 value) {
  asm volatile("st.relaxed.sys.global.u64 [%0], %1;" ::"l"(to), "l"(value) : "memory");
}

// Followed by store_relaxed, it releases all that the block did before its last
// barrier.
INLINE void fence_system() { asm volatile("fence.acq_rel.sys;" ::: "memory"); }

INLINE bool reached(u64 counter, u64 seq) { return i64(counter - seq) >= 0; }

INLINE u32 failed(const Call& call) { return *static_cast<volatile u32*>(&call.common->failed); }

// The same at the start of a call. It may miss an abort that has only just come.
INLINE u32 failed_before(const Call& call) {
  u32 failed;
  asm volatile("ld.global.u32 %0, [%1];" : "=r"(failed) : "l"(&call.common->failed) : "memory");
  return failed;
}

// The deadline of one thread's spin. A short spin costs only a count: the clock
// and the abort word, which is across PCIe, are read once in kPolls polls.
class Deadline {
 public:
  // Call after each failed poll. Once it returns false the call has failed.
  INLINE bool holds(const Call& call, Wait kind, u32 peer, u64 seq) {
    if (++polls_ % kPolls != 0) return true;
    if (expired(call)) return give_up(call, kind, peer, seq);
    if (failed(call)) return false;
    if (!*static_cast<volatile u32*>(&call.status->abort)) return true;
    fail(call);
    return false;
  }

  // The same for a wait that no peer can hold up, and that an abort must not end.
  INLINE bool holds_locally(const Call& call) {
    return ++polls_ % kPolls != 0 || !expired(call) || give_up(call, Wait::Stage, call.rank, 0);
  }

 private:
  INLINE bool expired(const Call& call) {
    u64 now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    if (since_ == 0) since_ = now;
    return i64(now - since_) > i64(call.timeout_ns);
  }

  static INLINE void fail(const Call& call) { *static_cast<volatile u32*>(&call.common->failed) = 1; }

  static INLINE bool give_up(const Call& call, Wait kind, u32 peer, u64 seq) {
    if (atomicExch(&call.common->claim, 1) == 0) {
      volatile Status* status = call.status;
      status->peer = peer;
      status->lane = blockIdx.x;
      status->seq = seq;
      status->bytes = call.message_bytes;
      fence_system();
      status->kind = u32(kind);
    }
    fail(call);
    return false;
  }

  static constexpr u32 kPolls = 256;
  u32 polls_ = 0;
  u64 since_ = 0;
};
