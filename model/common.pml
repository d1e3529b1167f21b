/* What the models share: counters that wrap, an endless series of calls that
 * mixes collectives, roots and sizes, waits with a deadline, and a rank that may stop
 * at any moment. model_test.go sets the bounds and the bugs with -D. */

#ifndef RANKS
#define RANKS 2
#endif
#ifndef MODULUS
#define MODULUS 4 /* stands for 2^64 */
#endif
#ifndef MAX_SIZE
#define MAX_SIZE 3
#endif
#define PEERS (RANKS - 1)

/* The properties. A broken variant checks only the one that it should violate.
 * That every wait ends is spin's own check for invalid end states. */
#define NO_DEADLOCK  1 /* no wait expires unless a rank has stopped */
#define NO_OVERWRITE 2 /* nothing is overwritten before it is read */
#define NO_STALE     4 /* whatever is accepted was written for this step */
#define NO_TRESPASS  8 /* a rank's buffers are touched only during its call */
#ifndef CHECKED
#define CHECKED 15
#endif
#define REQUIRE(property, holds) assert(!(CHECKED & property) || (holds))

#define NEXT(seq) (((seq) + 1) % MODULUS)
#define BACK(seq, n) (((seq) + MODULUS - (n)) % MODULUS)
#define REACHED(counter, seq) (BACK(counter, seq) < MODULUS / 2) /* signed difference */

/* Inside a process of rank `me`. A channel is its state in the receiver's memory. */
#define PEER(i) ((me + 1 + (i) % PEERS) % RANKS)
#define CHANNEL(receiver, sender) ((receiver) * PEERS + (sender) - ((sender) > (receiver)))
#define TO(i) CHANNEL(PEER(i), me)
#define FROM(i) CHANNEL(me, PEER(i))
#define CHANNELS (RANKS * PEERS)

/* A rank's processes run `unless { halted[me] }`, and end in no other way. So in
 * a valid end state one rank has stopped and every other has timed out. */
bit halted[RANKS];

/* The ranks are alike, so it is enough that rank 0 may stop. */
active proctype stop() {
  if
#ifndef NO_STOP
  :: halted[0] = 1
#endif
  :: skip
  fi
}

/* The deadline is longer than any delay: it expires when nothing else can move. */
#ifdef BUG_NO_DEADLINE
#define OR_EXPIRE :: false
#else
#define OR_EXPIRE :: atomic { timeout -> REQUIRE(NO_DEADLOCK, halted[0]); halted[me] = 1 }
#endif

/* Acts for the one or two peers in either order, as the threads of a block may. */
#if PEERS == 1
#define EACH_PEER(action) atomic { action(0) }
#else
#define EACH_PEER(action) \
  if :: atomic { action(0) }; atomic { action(1) } :: atomic { action(1) }; atomic { action(0) } fi
#endif

/* The skip keeps two of these from giving one state two else branches. */
#define WHEN(condition, action) atomic { skip; if :: condition -> action :: else fi }

#define AWAIT(condition) if :: condition OR_EXPIRE fi
#define AWAIT_PEERS(holds) AWAIT(holds(0) && holds(1))

/* A route says whose input goes into whose output, which is all that a protocol sees of
 * a collective. With ONLY_ALL, every call takes the first. */
#define ALL 0                            /* all-reduce, all-gather, reduce-scatter, all-to-all */
#define TO_NEXT 1                        /* send/receive, which for two ranks is ALL */
#define FROM_ROOT(root) (2 + 2 * (root)) /* broadcast, scatter */
#define TO_ROOT(root) (3 + 2 * (root))   /* reduce, gather */
#define ENDS_AT_ROOT(route) ((route) > TO_NEXT && (route) % 2)
#define FLOWS(route, from, to) \
  ((route) == ALL || (route) == TO_NEXT && (to) == ((from) + 1) % RANKS || (route) == FROM_ROOT(from) || (route) == TO_ROOT(to))

/* In two steps, each rank makes one share, and hands it to every rank that has an output.
 * A model that takes those as ordinary steps needs no such calls, and leaves STEPS at 1. */
#ifndef STEPS
#define STEPS 1
#endif
#define TO_SHARES(route) (ENDS_AT_ROOT(route) -> ALL : route)
#define FROM_SHARES(route) (ENDS_AT_ROOT(route) -> route : ALL)

/* The credit on a GPU: a step ends when it has heard from every peer, with data or without. */
#ifdef BUG_NO_CREDIT
#define CREDIT false
#else
#define CREDIT true
#endif
#define HEEDS(route, i) (CREDIT || FLOWS(route, PEER(i), me))

/* Every rank makes the same calls: the first to come to one picks it for all. A rank
 * may be AHEAD calls ahead, which with no credit is enough to overrun the slots. */
#ifndef AHEAD
#define AHEAD 3
#endif
chan calls[RANKS] = [AHEAD] of { byte, byte, byte };

byte picked_size, picked_route, picked_steps;

inline pick_call() {
  select(picked_size : 1 .. MAX_SIZE);
#ifndef ONLY_ALL
  select(picked_route : ALL .. TO_ROOT(1)); /* of three ranks, any two are 0 and 1 in a rotation */
#endif
  select(picked_steps : 1 .. STEPS);
  picked_route = (RANKS == 2 && picked_route == TO_NEXT -> ALL : picked_route);
#if RANKS == 2 && STEPS == 1
  picked_route = (ENDS_AT_ROOT(picked_route) -> TO_ROOT(0) + FROM_ROOT(1) - picked_route : picked_route); /* from the other */
#endif
  picked_steps = (picked_route == TO_NEXT -> 1 : picked_steps);
  calls[me] ! picked_size, picked_route, picked_steps;
  calls[PEER(0)] ! picked_size, picked_route, picked_steps;
#if PEERS > 1
  calls[PEER(1)] ! picked_size, picked_route, picked_steps;
#endif
  picked_size = 0; picked_route = 0; picked_steps = 0
}

inline next_call(size, route, steps) {
  atomic {
    if
    :: len(calls[me]) > 0
    :: len(calls[me]) == 0 && len(calls[PEER(0)]) < AHEAD && len(calls[PEER(1)]) < AHEAD -> pick_call()
    OR_EXPIRE
    fi;
    calls[me] ? size, route, steps
  }
}

/* A lane's base carries over from call to call. */
#ifdef BUG_BASE_RESET
#define LOAD_BASE(seq) seq = 0
#else
#define LOAD_BASE(seq) skip
#endif
