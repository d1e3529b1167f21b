/* One lane of the ring: step() in kernels/cuda/ring.cuh with lane.cuh, or with
 * -DHOST, ringCall.step in transport/host_ring.go. A call's size is its number
 * of steps, so the one-step and two-step chunks are both covered. */
#include "common.pml"

#ifndef SLOTS
#define SLOTS 2
#endif

byte ready[CHANNELS];  /* the last step that the sender has published */
byte credit[CHANNELS]; /* the last step that the receiver has read */
byte slot[CHANNELS * SLOTS]; /* READ, or what is still to be read */

#define READ 0
#define DATA(sender) (1 + seq * RANKS + (sender))

/* On the host a pair trades slots on odd laps. */
#if defined(HOST) && SLOTS > 1
#define SLOT(channel, reverse) slot[(seq / SLOTS % 2 -> reverse : channel) * SLOTS + seq % SLOTS]
#else
#define SLOT(channel, reverse) slot[(channel) * SLOTS + seq % SLOTS]
#endif
#define OUTBOX(i) SLOT(TO(i), FROM(i))
#define INBOX(i) SLOT(FROM(i), TO(i))

#ifdef BUG_NO_CREDIT_WAIT
#define HAS_CREDIT(i) true
#else
#define HAS_CREDIT(i) REACHED(credit[TO(i)], BACK(seq, SLOTS))
#endif
#define HAS_SLOT(i) REACHED(ready[FROM(i)], seq)

inline send(i) {
  atomic { REQUIRE(NO_OVERWRITE, OUTBOX(i) == READ); OUTBOX(i) = DATA(me) }
}

inline reduce(i) {
  REQUIRE(NO_STALE, INBOX(i) == DATA(PEER(i)));
  INBOX(i) = READ
}

inline return_credit(i) { credit[FROM(i)] = seq }

#ifdef HOST
inline serve(i) {
  AWAIT(HAS_CREDIT(i));
#ifdef BUG_PUBLISH_FIRST
  ready[TO(i)] = seq;
  send(i)
#else
  send(i);
  ready[TO(i)] = seq
#endif
}

inline step() {
  serve(0);
#if PEERS > 1
  serve(1);
#endif
  AWAIT_PEERS(HAS_SLOT);
  EACH_PEER(reduce);
  EACH_PEER(return_credit)
}
#else
inline publish(i) { ready[TO(i)] = seq }

/* The peers' flags for the step before carried the credit for the one before that. */
#define MAY_SEND(i) (REACHED(BACK(seq, 2), BACK(seq, SLOTS)) || HAS_CREDIT(i))

inline step() {
  AWAIT_PEERS(MAY_SEND);
#ifdef BUG_PUBLISH_FIRST
  EACH_PEER(publish);
  EACH_PEER(send);
#else
  EACH_PEER(send);
  EACH_PEER(publish);
#endif
  AWAIT_PEERS(HAS_SLOT);
  EACH_PEER(reduce);
#if SLOTS == 1 && !defined(BUG_LATE_CREDIT)
  EACH_PEER(return_credit)
#endif
}
#endif

active [RANKS] proctype lane() {
  byte me = _pid - 1, seq, steps;
  do
  :: atomic { steps == 0 -> next_call(steps); LOAD_BASE(seq) }
  :: atomic { steps > 0 -> steps--; seq = NEXT(seq) }; step()
  od unless { halted[me] }
}
