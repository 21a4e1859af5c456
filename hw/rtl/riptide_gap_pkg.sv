// SPDX-License-Identifier: BSD-2-Clause

// What a QP keeps for selective repeat. Documentation/hardware-interface.md gives the protocol.
package riptide_gap_pkg;
  import riptide_pkg::*;

  // The gaps that can wait to be filled.
  localparam int Repairs = 4;
  // A gap is taken for a loss once this many later packets have come, or after a tick.
  localparam near_t Reordering = 12'd32;
  // After this many tries, gaps are left to the requester's time-out.
  localparam logic [2:0] MaxTries = 3'd7;

  // The latest requests, all under one key, whose targets lie apart. A packet may be placed before
  // the others of its run. Addresses count modulo 2^32, which can only make targets seem to
  // overlap.
  typedef struct packed {
    logic is_valid;
    logic [31:0] key;
    logic [31:0] low;
    logic [32:0] high;
    reach_t packets;
    // Of the latest request. Its packets may pass `passable` of those before it, but in all no more
    // than `limit`, unless those are its own.
    logic [31:0] address;
    psn_t latest;
    reach_t passable;
    reach_t limit;
  } run_t;

  // A cursor that finds the request which a PSN belongs to. Its run is of READs.
  typedef struct packed {
    logic is_valid;
    index_t index;
    psn_t first;
    run_t run;
  } seeker_t;

  typedef struct packed {
    near_t start;
    near_t stop;
    // It is the responses that are missing, and not the requests.
    logic of_responses;
  } repair_t;

  // What became of 32 packets that are ahead of their turn. A packet that is present has been
  // placed, unless it is held.
  typedef struct packed {
    logic [31:0] present;
    logic [31:0] held;
  } marks_t;

  typedef struct packed {
    hold_t hold;
    // It is a READ or an atomic.
    logic has_response;
  } held_mark_t;

  // The packets behind a gap. Only those from `base` to `seen` have marks in the QP's flow slot.
  typedef struct packed {
    logic is_open;
    near_t base;
    near_t seen;
    // The gaps before `scanned` have been asked for, and those before `overdue` are losses.
    near_t scanned;
    near_t overdue;
    // `seen` as of the last tick, and `scanned` as of the last second one.
    near_t seen_then;
    near_t scanned_then;
    // The gaps between these are to be asked for again.
    near_t again;
    near_t again_end;
    // The sender is to go back to `seen`, and what comes from beyond that is dropped.
    logic is_rewinding;
    logic owes_rewind;
  } lane_t;

  typedef struct packed {
    lane_t [1:0] lanes;
    // A tick comes every 5/8 of a round trip, and on every second one gaps are asked for again.
    logic is_timed;
    time_t deadline;
    logic is_second;
    logic [2:0] tries;
    // 0 until it has been measured, by the wait for one packet that was asked for.
    logic [19:0] round_trip;
    logic is_probing;
    logic is_answered;
    logic probe_lane;
    near_t probe;
    logic [19:0] probed;
  } gaps_t;

  /* verilator lint_off UNUSEDSIGNAL */

  function automatic reach_t reach(logic [31:0] packets);
    return packets > Window ? reach_t'(Window) : reach_t'(packets);
  endfunction

  // How many of the packets before it the latest request's packet may pass, if `own` of those are
  // its own.
  function automatic reach_t clearance(run_t run, reach_t own);
    logic [11:0] most = 12'(own) + 12'(run.passable);
    if (run.limit <= own) return own;
    return 12'(run.limit) < most ? run.limit : reach_t'(most);
  endfunction

  // Where in the hold buffer a hold's payload is: first 4 KiB for each large one, then the others.
  function automatic position_t position_of(hold_t hold);
    return position_t'(int'(hold) < LargeHolds ? int'(hold) << 12
        : LargeHolds * 4096 | int'(hold) << $clog2(Tail));
  endfunction

  function automatic logic is_at(seeker_t seeker, psn_t psn);
    return seeker.is_valid && psn - seeker.first < seeker.run.latest;
  endfunction

  function automatic lane_t open_lane(near_t turn);
    return '{is_open: 1'b1, is_rewinding: 1'b0, owes_rewind: 1'b0, default: turn};
  endfunction

  // Whether there are losses that have not been asked for yet.
  function automatic logic has_new_losses(lane_t lane);
    return near_before(lane.scanned, lane.overdue)
        || signed'(near_t'(lane.seen - lane.scanned)) > signed'(Reordering);
  endfunction

  /* verilator lint_on UNUSEDSIGNAL */

endpackage
