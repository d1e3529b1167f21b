// What the two direct kernels share.
#pragma once

#include "lane.cuh"
#include "reduce.cuh"

// After its first chunk a lane takes whichever is next. That keeps all lanes in
// a narrow window of the message, which DRAM rewards, and none ends late. One
// thread draws once for each chunk, so the ticket wraps back to zero.
INLINE u32 draw_ticket(const Call& call) {
  return call.chunks > gridDim.x ? atomicInc(&call.common->ticket, call.chunks - 1) : 0;
}

// Apart from draw_ticket, so that a thread waits for the draw only here.
INLINE u32 chunk_of(u32 ticket) { return gridDim.x + ticket; }

// Chunks take the tasks in turn, round after round. A task's first chunk is short if that aligns the others.
class Chunk {
 public:
  u32 bytes;

  INLINE Chunk(const Call& call, u32 index) : call_(call), task_(0) {
    u32 tasks = call.tasks, round = 0;
    // Skips the rounds up to the end of the shortest task, which then drops out.
    for (u32 n; has(Form::Uneven) && index >= (n = tasks * (call.task_chunks[tasks - 1] - round));) {
      index -= n, round = call.task_chunks[--tasks];
    }
    if (fan_in() == 1 && tasks > 1) task_ = index % tasks, index /= tasks;
    const i64 length = has(Form::Uneven) ? call.task_bytes[task_] : call.bytes;
    const i64 start = i64(round + index) * call.chunk_bytes - (address(call.link[task_].out) & call.align);
    at_ = max(start, 0ll);
    bytes = filled(length - at_, start + call.chunk_bytes - at_);
  }

  INLINE i64 offset() const { return at_; }  // in its task

  // All inputs are equally far from alignment, and so are all outputs.
  INLINE const u8* in(u32 r) const { return call_.link[task_ + r].in + at_; }
  INLINE u8* out(u32 r) const { return call_.link[task_ + r].out + at_; }

 private:
  const Call& call_;
  u32 task_;
  i64 at_;
};

// Runs work between the handshakes. After the first, every rank's input is
// ready and its output free; after the second, on all lanes together, every
// rank is done with this rank's buffers. work returns whether it finished.
template <class Work>
INLINE void between_handshakes(const Call& call, Work work) {
  begin(call);
  Lane lane(call);
  // DRAM would be idle during the handshake.
#pragma unroll 1
  for (u32 o = (blockIdx.x * blockDim.x + threadIdx.x) * kLine; o < call.prefetch_bytes;
       o += gridDim.x * blockDim.x * kLine) {
    prefetch_line(call.src + o);
  }
  lane.seq++;
  if (!lane.enter()) return;
  if (work() && lane.leave()) lane.finish();
}
