// SPDX-License-Identifier: BSD-2-Clause

// What a QP keeps for selective repeat. Documentation/hardware-interface.md gives the protocol.
package riptide_gap_pkg;
  import riptide_pkg::*;
  import riptide_call_pkg::*;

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

  typedef enum logic [1:0] {
    RecallNone,
    // A held packet is to have its turn, or has had it.
    RecallDue,
    RecallSpent
  } recall_e;

  // The packets behind a gap. Each from `base` to `seen` has a mark in the QP's flow slot.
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
    logic has_holds;
    recall_e recall;
    mark_t recalled;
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

  // Adds a request to the run, or starts another. The first request of a run may still pass those
  // packets of the one before it that go to higher addresses.
  function automatic run_t extend(run_t old, logic has_target, logic [31:0] key,
      logic [31:0] address,
                                  logic [31:0] length, psn_t packets, logic [3:0] mtu_shift);
    logic [32:0] high = 33'(address) + 33'(length);
    logic signed [31:0] lag = signed'(old.address - address) >>> mtu_shift;
    logic signed [31:0] limit = signed'(32'(old.latest)) + lag - 1;
    run_t run = '{has_target && high <= 33'd1 << 32, key, address, high, reach(32'(packets)),
        address, packets, '0, '0};
    if (!run.is_valid || !old.is_valid || old.key != key) return run;
    if (high <= 33'(old.low) || old.high <= 33'(address)) begin
      if (high <= 33'(old.low)) run.high = old.high;
      else run.low = old.low;
      {run.packets, run.passable, run.limit} = {reach(32'(old.packets) + 32'(run.packets)),
          old.packets, reach_t'(Window)};
    end else begin
      {run.passable, run.limit} = {reach(32'(old.latest)), limit < 0 ? reach_t'(0) : reach(limit)};
    end
    return run;
  endfunction

  // How many of the packets before it the latest request's packet `index` may pass.
  function automatic reach_t clearance(run_t run, psn_t index);
    reach_t own = reach(32'(index));
    if (run.limit <= own) return own;
    return run.limit - own < run.passable ? run.limit : own + run.passable;
  endfunction

  function automatic logic is_at(seeker_t seeker, psn_t psn);
    return seeker.is_valid && psn - seeker.first < seeker.run.latest;
  endfunction

  function automatic lane_t open_lane(near_t turn);
    lane_t lane = '0;
    {lane.is_open, lane.base, lane.seen, lane.scanned, lane.overdue} = {1'b1, {4{turn}}};
    {lane.seen_then, lane.scanned_then, lane.again, lane.again_end} = {4{turn}};
    return lane;
  endfunction

  // The gaps before this are losses.
  function automatic near_t lost_before(lane_t lane);
    return lane.seen - lane.overdue > Reordering ? lane.seen - Reordering : lane.overdue;
  endfunction

  function automatic logic wants_ask(lane_t lane);
    return lane.is_open && (lane.again != lane.again_end || lane.owes_rewind
        || near_before(lane.scanned, lost_before(lane)));
  endfunction

  /* verilator lint_on UNUSEDSIGNAL */

endpackage
