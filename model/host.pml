/* One lane of the host's ring, or with -DPACKET of its packets: transport/host_steps.go,
 * host_ring.go and host_packet.go. Ranks do not keep in step. A sender waits for credit,
 * which is the last step that a peer has finished, and a receiver for a flag that equals its step. */
#ifndef MODULUS
#define MODULUS 8
#endif
#ifndef SLOTS
#define SLOTS 2 /* of packets, the outboxes */
#endif
#define AHEAD (SLOTS + 1)
#ifndef MAX_SIZE
#define MAX_SIZE 1 /* a call is one step; of packets, size 2 is a long payload */
#endif
#include "common.pml"

byte done[RANKS];
byte seen[CHANNELS]; /* what a sender knows of the receiver's done */

#define SENDS(i) FLOWS(route, me, PEER(i))
#define RECEIVES(i) FLOWS(route, PEER(i), me)
#define DATA(sender) (1 + seq * RANKS + (sender))

#ifdef PACKET
/* All receivers read one outbox. A step from all to all is an exchange. Those alternate between
 * two outboxes of their own, with no credit, and a pair takes turns in the places for long payloads. */
#define EXCHANGE (route == ALL)
#define FLAGS (RANKS * (SLOTS + 2))
#define PLACES (FLAGS + 2 * RANKS)
#define READERS (SENDS(0) + (PEERS > 1 && SENDS(1)))
#define FLAG(receiver, sender) ((sender) * (SLOTS + 2) + (EXCHANGE -> SLOTS + odd : seq % SLOTS))
#define PLACE(receiver, sender) \
  (EXCHANGE && size == 2 -> FLAGS + (RANKS == 2 -> ((sender) + odd) % 2 : 2 * (sender) + odd) : FLAG(receiver, sender))
#else
/* A pair trades slots on odd laps. */
#define FLAGS (CHANNELS * SLOTS)
#define PLACES FLAGS
#define READERS 1
#define FLAG(receiver, sender) (CHANNEL(receiver, sender) * SLOTS + seq % SLOTS)
#define PLACE(receiver, sender) (SLOTS > 1 && seq / SLOTS % 2 -> FLAG(sender, receiver) : FLAG(receiver, sender))
#endif

/* A flag holds 1 + seq. With 64 bits an old one never matches again, and an old seen never
 * gives credit, so the model clears the one with its payload and keeps the other from ageing. */
byte flag[FLAGS], payload[PLACES];
byte readers[PLACES]; /* that have still to read it */

inline age(i) { seen[TO(i)] = (seen[TO(i)] == BACK(seq, SLOTS + 2) -> NEXT(seen[TO(i)]) : seen[TO(i)]) }

/* Of seen, the values from SLOTS + 1 steps back on are in use. */
#define KNOWS(i, back) (BACK(seen[TO(i)], BACK(seq, SLOTS + 1)) >= SLOTS + 1 - (back))

inline wait_for_credit(i) {
  if
  :: !CREDIT || KNOWS(i, SLOTS)
  :: atomic { CREDIT && !KNOWS(i, SLOTS) && REACHED(done[PEER(i)], BACK(seq, SLOTS)) -> seen[TO(i)] = done[PEER(i)] }
  OR_EXPIRE
  fi
}

#define OUTBOX(i) PLACE(PEER(i), me)
#define SIGNAL(i) flag[FLAG(PEER(i), me)]

inline fill(i) {
  atomic {
    REQUIRE(NO_OVERWRITE, readers[OUTBOX(i)] == 0 && (SIGNAL(i) == 0 || SIGNAL(i) == 1 + seq));
    payload[OUTBOX(i)] = DATA(me);
    readers[OUTBOX(i)] = READERS
  }
}

inline send(i) {
#ifdef BUG_PUBLISH_FIRST
  SIGNAL(i) = 1 + seq;
  fill(i)
#else
  fill(i);
  SIGNAL(i) = 1 + seq
#endif
}

#define INBOX(i) PLACE(me, PEER(i))

inline read(i) {
  REQUIRE(NO_STALE, readers[INBOX(i)] > 0 && payload[INBOX(i)] == DATA(PEER(i)));
  readers[INBOX(i)] = (readers[INBOX(i)] > 0 -> readers[INBOX(i)] - 1 : 0);
  payload[INBOX(i)] = (readers[INBOX(i)] > 0 -> payload[INBOX(i)] : 0);
  flag[FLAG(me, PEER(i))] = (readers[INBOX(i)] > 0 -> flag[FLAG(me, PEER(i))] : 0);
  seen[TO(i)] = (KNOWS(i, 1) -> seen[TO(i)] : BACK(seq, 1))
}

#define HAS_FLAG(i) (!RECEIVES(i) || flag[FLAG(me, PEER(i))] == 1 + seq)
inline reduce(i) { WHEN(RECEIVES(i), read(i)) }

inline serve(i) {
  if
  :: SENDS(i) -> wait_for_credit(i); send(i)
  :: else
  fi
}

inline step() {
#ifdef PACKET
  if
  :: EXCHANGE ->
#ifndef BUG_ONE_SLOT
     odd = !odd;
#endif
     send(0)
  :: !EXCHANGE && (SENDS(0) || SENDS(1)) ->
     wait_for_credit(0);
#if PEERS > 1
     wait_for_credit(1);
#endif
     send(0)
  :: else
  fi;
#else
  serve(0);
#if PEERS > 1
  serve(1);
#endif
#endif
  AWAIT_PEERS(HAS_FLAG);
  EACH_PEER(reduce)
}

active [RANKS] proctype lane() {
  byte me = _pid - 1, seq, size, route, steps;
  bit odd;
  do
  :: atomic { next_call(size, route, steps); LOAD_BASE(seq); seq = NEXT(seq); age(0); age(1) };
     step();
     atomic { done[me] = seq; size = 0; route = 0 }
  od unless { halted[me] }
}
