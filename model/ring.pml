/* One lane of the ring on a GPU: kernels/cuda/ring.cuh with lane.cuh. A call's size is
 * its number of chunks, each of one step or two. */
#define STEPS 2
#include "common.pml"

#ifndef SLOTS
#define SLOTS 2
#endif

/* A chunk of two steps takes the halves of a lone slot, and any other step all of it. */
#if SLOTS == 1 && !defined(BUG_NO_HALVES)
#define PLACES 2
#define FIRST (phase == 2)
#define LAST (phase != 1)
#else
#define PLACES SLOTS
#define FIRST (seq % SLOTS)
#define LAST FIRST
#endif

byte ready[CHANNELS];  /* the last step that the sender has published */
byte credit[CHANNELS]; /* the last step that the receiver has read */
byte slot[CHANNELS * PLACES]; /* READ, or what is still to be read */

#define READ 0
#define DATA(sender) (1 + seq * RANKS + (sender))

#define OUTBOX(i, place) slot[TO(i) * PLACES + place]
#define INBOX(i, place) slot[FROM(i) * PLACES + place]

/* The phase is 1 or 2 in a chunk of two steps, and otherwise 0. */
#define ROUTE (phase == 0 -> route : (phase == 1 -> TO_SHARES(route) : FROM_SHARES(route)))

#ifdef BUG_NO_CREDIT_WAIT
#define HAS_CREDIT(i) true
#else
#define HAS_CREDIT(i) REACHED(credit[TO(i)], BACK(seq, SLOTS))
#endif
#define HAS_SLOT(i) (!HEEDS(ROUTE, i) || REACHED(ready[FROM(i)], seq))

inline fill(i) {
  REQUIRE(NO_OVERWRITE, OUTBOX(i, FIRST) == READ && OUTBOX(i, LAST) == READ);
  OUTBOX(i, FIRST) = DATA(me);
  OUTBOX(i, LAST) = DATA(me)
}

inline read(i) {
  REQUIRE(NO_STALE, INBOX(i, FIRST) == DATA(PEER(i)) && INBOX(i, LAST) == DATA(PEER(i)));
  INBOX(i, FIRST) = READ;
  INBOX(i, LAST) = READ
}

inline send(i) { WHEN(FLOWS(ROUTE, me, PEER(i)), fill(i)) }
inline reduce(i) { WHEN(FLOWS(ROUTE, PEER(i), me), read(i)) }
inline return_credit(i) { credit[FROM(i)] = seq }
inline publish(i) { ready[TO(i)] = seq }

/* The peers' flags for the step before carried the credit for the one before that. */
#define MAY_SEND(i) (REACHED(BACK(seq, 2), BACK(seq, SLOTS)) || HAS_CREDIT(i))

inline advance() { seq = NEXT(seq); phase = 2 }
inline send_share(i) { advance(); send(i); seq = BACK(seq, 1); phase = 1 }

inline chunk() {
  AWAIT_PEERS(MAY_SEND);
#ifdef BUG_PUBLISH_FIRST
  EACH_PEER(publish);
  EACH_PEER(send);
#else
  EACH_PEER(send);
  EACH_PEER(publish);
#endif
  AWAIT_PEERS(HAS_SLOT);
  if
  :: phase == 1 ->
     /* The share is reduced straight into the peers' slots of the next step, with no wait
      * for credit. Reads and writes mingle, so the model takes the worst order. */
     EACH_PEER(send_share);
     EACH_PEER(reduce);
     atomic { advance() };
     EACH_PEER(publish);
     AWAIT_PEERS(HAS_SLOT)
  :: else
  fi;
  EACH_PEER(reduce);
#if SLOTS == 1 && !defined(BUG_LATE_CREDIT)
  EACH_PEER(return_credit)
#endif
}

active [RANKS] proctype lane() {
  byte me = _pid - 1, seq, left, route, steps, phase;
  do
  :: atomic { left == 0 -> next_call(left, route, steps); LOAD_BASE(seq) }
  :: atomic { left > 0 -> left--; seq = NEXT(seq); phase = steps - 1 };
     chunk();
     atomic { phase = 0; route = (left > 0 -> route : 0); steps = (left > 0 -> steps : 0) }
  od unless { halted[me] }
}
