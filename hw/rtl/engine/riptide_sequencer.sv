// SPDX-License-Identifier: BSD-2-Clause

// The QP table, and whose turn it is.
//
// A turn loads one QP's context, lets one unit work on it, and stores it. Turns are short, and none
// waits for payload: that moves in the DMA engine, behind them. If a turn misses the cache before
// it has changed anything, it is given up, and tried again later while others go on. After a few
// such tries it waits instead, so that it ends however lines collide.
module riptide_sequencer
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
  import riptide_call_pkg::*;
  import riptide_gap_pkg::*;
  import riptide_qp_pkg::*;
#(
    parameter int Qps = 1024,
    parameter capabilities_t Without = '0
) (
    input logic clk_i,
    input logic rst_i,
    input logic clear_i,
    input logic [16:0] clear_index_i,
    input logic stops_i,
    input time_t now_i,
    // In units of 128 ns.
    input logic [23:0] fine_now_i,
    input settings_t settings_i,

    // What asks for turns, by `cause_e`, and the QP that each names.
    input  logic    [CauseReady-1:0]       wants_i,
    input  logic    [CauseReady-1:0][23:0] numbers_i,
    output cause_e                         cause_o,
    // A turn is going on; it is ending; and its cause is dealt with.
    output logic                           holds_o,
    output logic                           ends_o,
    output logic                           takes_o,
    input  packet_t                        packet_i,
    input  logic                           is_command_loaded_i,
    input  logic                           can_send_i,

    // The QP's flow slot is being looked for, and a held packet read.
    output logic   loads_o,
    input  lease_t lease_i,
    output lease_t lease_o,
    output hold_t  recalled_o,

    output turn_t     turn_o,
    output qp_t       qp_o,
    input  qp_t       qp_i,
    input  configure_t configure_i,
    input  progress_t progress_i,
    input  logic      lost_completion_i,
    input  logic      wants_slot_i,
    input  frame_t    frame_i,
    // Something outside the context has changed.
    input  logic      commits_i,
    input  logic      misses_i,
    input  logic      asks_i,
    output logic      abort_o,
    // This turn or an earlier try of it has missed the cache.
    output logic      has_waited_o,

    output event_request_t        event_o,
    input  logic                  event_ready_i,
    output logic                  releases_o,
    input  logic                  release_ready_i,
    output counts_t               counts_o,
    // The context is being stored, at this index.
    output logic                  stores_o,
    output logic           [23:0] index_o,
    // Every QP that has something to do waits for time to pass, or for the wire.
    output logic                  dozes_o,
    output logic                  busy_o
);
  localparam int Bits = $clog2(Qps);
  localparam int Causes = int'(CauseReady) + 1;
  // The least time between two `FlowMiss` events of a QP, in units of 2^20 ns, and of any two QPs.
  localparam logic [15:0] MissInterval = 16'd10;
  localparam logic [19:0] MissSpacing = 20'd50;
  // The senders that can wait for the cache at once.
  localparam int Retries = 32;

  typedef enum logic [2:0] {
    Pick,
    Load,
    Run,
    Raise,
    Release,
    Store
  } state_e;

  // What is kept of a QP even if its turn is given up.
  typedef struct packed {
    logic is_queued;
    logic [2:0] tries;
    // Whether the responder has the next turn, if both sides want it.
    logic responder_first;
  } standing_t;

  // The fields of a context after those that are configured.
  typedef logic [$bits(qp_t)-$bits(setup_t)-$bits(qp_attributes_t)-1:0] changing_t;

  state_e state_q;
  qp_t stored, admitted, qp_q;
  setup_t setup;
  qp_attributes_t attributes;
  changing_t entry;
  turn_t turn;
  progress_t admission;
  standing_t standing, standing_d, standing_q;
  cause_e cause, last_q;

  logic [Causes-1:0] wants;
  logic [23:0] number, current;
  logic [Bits-1:0] ready, retry, first_idle_q;
  logic [19:0] asked_q;
  logic [24:0] waited_for_q;
  counts_t counts_q;
  events_t events_q;
  logic has_ready, is_empty, asks_slot, wants_slot_q, has_asked_q, has_idle_q, is_idle_q, missed_q,
      committed_q, aborted_q, keeps_q, unused_ready, unused;
  logic has_retry, has_retry_room, has_no_retry, can_begin, picks_retry, is_retry_q, retries_q;

  // What a core is built without stays zero, so that synthesis drops its storage and its logic.
  function automatic qp_t trimmed(qp_t qp);
    if (Without.flows) begin
      {qp.may_select, qp.gaps, qp.has_asked, qp.asked} = '0;
      {qp.requester.run, qp.requester.is_in_run, qp.requester.seeker, qp.requester.repairs} = '0;
      {qp.requester.repair_count, qp.requester.is_stalled, qp.requester.placed} = '0;
      {qp.requester.forgets, qp.requester.generation} = '0;
      {qp.responder.repairing, qp.responder.repairs_end, qp.responder.repaired} = '0;
      {qp.responder.owes_hello, qp.responder.generation, qp.responder.forgets} = '0;
    end
    if (Without.congestion_control)
      {qp.rate, qp.has_notified, qp.notified, qp.responder.owes_cnp} = '0;
    if (Without.streams) qp.is_streaming = 1'b0;
    return qp;
  endfunction

  assign stored = trimmed({setup, attributes, entry});
  assign qp_o = trimmed({setup, attributes, changing_t'(qp_q)});
  assign can_begin = has_ready && !dozes_o && (has_retry_room || !can_send_i);
  assign picks_retry = has_retry && can_send_i && !(is_retry_q && can_begin);
  assign wants = {can_begin || picks_retry, wants_i};

  // Doorbells go first, so that a later command or packet finds them counted.
  always_comb begin
    cause = CauseDoorbell;
    for (int i = Causes - 1; i >= 0; i--) if (wants[i]) cause = cause_e'(i);
    for (int i = Causes - 1; i >= 0; i--) if (wants[i] && i > int'(last_q)
        && !wants[CauseDoorbell]) cause = cause_e'(i);
    number = cause != CauseReady ? numbers_i[cause] : 24'(picks_retry ? retry : ready);
  end

  // These two go on being read during the turn, so `qp_q`'s copy of them is not used.
  assign current = holds_o ? index_o : number;

  riptide_table #(
      .T(setup_t),
      .Entries(Qps),
      .Cleared($bits(setup.number))
  ) u_setups (
      .read_index_i(32'(current)),
      .read_o(setup),
      .write_i(configure_i.creates),
      .write_index_i(32'(index_o)),
      .write_data_i(configure_i.setup),
      .*
  );

  riptide_table #(
      .T(qp_attributes_t),
      .Entries(Qps),
      .Cleared(0)
  ) u_attributes (
      .read_index_i(32'(current)),
      .read_o(attributes),
      .write_i(configure_i.modifies),
      .write_index_i(32'(index_o)),
      .write_data_i(configure_i.attributes),
      .*
  );

  // Reset clears `qp_q`, which the sweep then copies.
  riptide_table #(
      .T(changing_t),
      .Entries(Qps),
      .Cleared(0)
  ) u_contexts (
      .clk_i,
      .clear_i,
      .clear_index_i,
      .read_index_i(32'(number)),
      .read_o(entry),
      .write_i(stores_o),
      .write_index_i(32'(index_o)),
      .write_data_i(changing_t'(qp_o))
  );

  riptide_table #(
      .T(standing_t),
      .Entries(Qps)
  ) u_standings (
      .clk_i,
      .clear_i,
      .clear_index_i,
      .read_index_i(32'(number)),
      .read_o(standing),
      .write_i(ends_o),
      .write_index_i(32'(index_o)),
      .write_data_i(standing_d)
  );

  // QPs that have something to do take turns, a packet at a time.
  riptide_fifo #(
      .T(logic [Bits-1:0]),
      .Depth(Qps)
  ) u_ready (
      .clk_i,
      .rst_i,
      .valid_i(ends_o && standing_d.is_queued && !standing_q.is_queued),
      .ready_o(unused_ready),
      .data_i (index_o[Bits-1:0]),
      .valid_o(has_ready),
      .ready_i(state_q == Load && cause_o == CauseReady && !is_retry_q),
      .data_o (ready),
      .empty_o(is_empty)
  );

  // A sender that has missed the cache tries again from here. Behind thousands of others it would
  // find its lines displaced each time. This queue stands still while nothing can be sent, so any
  // other news of the QP puts it into the first one too.
  riptide_fifo #(
      .T(logic [Bits-1:0]),
      .Depth(Retries)
  ) u_retries (
      .clk_i,
      .rst_i,
      .valid_i(ends_o && retries_q),
      .ready_o(has_retry_room),
      .data_i (index_o[Bits-1:0]),
      .valid_o(has_retry),
      .ready_i(state_q == Load && cause_o == CauseReady && is_retry_q),
      .data_o (retry),
      .empty_o(has_no_retry)
  );

  riptide_dispatch u_dispatch (
      .cause_i(cause_o),
      .number_i(index_o),
      .qp_i(stored),
      .is_leased_i(lease_i.valid),
      .responder_first_i(standing.responder_first),
      .turn_o(turn),
      .qp_o(admitted),
      .progress_o(admission),
      .*
  );

  // What a packet costs on the wire, with its FCS, preamble and gap, but for any VLAN tag.
  function automatic length_t cost(frame_t frame);
    logic unused_fields = ^frame;
    return frame.length + headers_of(decode(frame.opcode))
        + (frame.path.ip[95:0] == {16'hffff, 80'd0} ? 14'd82 : 14'd102);
  endfunction

  assign loads_o = state_q == Load;
  assign recalled_o = stored.gaps.lanes[turn.lane].recalled.hold;
  assign has_waited_o = missed_q || standing_q.tries != 0;
  assign dozes_o = has_ready && has_idle_q && ready == first_idle_q
      && waited_for_q == {fine_now_i, can_send_i};
  assign asks_slot = (wants_slot_q || progress_i.wants_slot) && !lease_o.valid && !Without.flows
      && !(qp_o.has_asked && now_i[25:10] - qp_o.asked <= MissInterval)
      && !(has_asked_q && now_i[19:0] - asked_q < MissSpacing);
  assign standing_d = '{standing_q.is_queued
      || (aborted_q ? cause_o == CauseReady && !retries_q : has_work(qp_o, now_i)),
      standing_q.tries, standing_q.responder_first};

  assign abort_o = state_q == Run && misses_i && !committed_q && standing_q.tries != '1;
  assign holds_o = state_q != Pick;
  assign ends_o = state_q == Store;
  assign stores_o = ends_o && !aborted_q;
  assign takes_o = stores_o && !keeps_q;
  assign counts_o = stores_o ? counts_q : '0;
  assign event_o = state_q == Raise ? '{1'b1, ObjectQp, qp_o.setup.number, events_q, '0} : '0;
  assign releases_o = state_q == Release;
  assign busy_o = holds_o || !is_empty && !dozes_o || !has_no_retry && can_send_i || wants_i != 0;
  assign unused = ^{admission, settings_i, qp_q};

  always_ff @(posedge clk_i) begin
    if (state_q == Load) is_idle_q <= cause_o == CauseReady && !is_retry_q && turn.unit == UnitNone;
    if (ends_o && !has_idle_q) first_idle_q <= index_o[Bits-1:0];
    if (ends_o) has_idle_q <= is_idle_q && standing_d.is_queued;
    waited_for_q <= {fine_now_i, can_send_i};
    if (waited_for_q != {fine_now_i, can_send_i} || rst_i) {has_idle_q, is_idle_q} <= '0;
  end

  always_ff @(posedge clk_i) begin
    unique case (state_q)
      Pick:
      if (wants != 0 && !stops_i) begin
        {state_q, cause_o, index_o} <= {Load, cause, number};
        if (cause != CauseDoorbell) last_q <= cause;
        if (cause == CauseReady) is_retry_q <= picks_retry;
      end
      Load: begin
        {qp_q, standing_q, turn_o, lease_o} <= {admitted, standing, turn, lease_i};
        {counts_q, events_q, wants_slot_q} <= {admission.counts, admission.events,
            admission.wants_slot};
        {committed_q, aborted_q, keeps_q, missed_q, retries_q} <= {cause_o == CauseCommand, 4'b0};
        if (cause_o == CauseReady && !is_retry_q) standing_q.is_queued <= 1'b0;
        if (turn.unit inside {UnitRespond, UnitTransmit})
          standing_q.responder_first <= turn.unit == UnitTransmit;
        state_q <= turn.unit != UnitNone ? Run : cause_o == CausePacket ? Release : Store;
      end
      Run: begin
        automatic events_t events = events_q | progress_i.events;
        automatic logic keeps = cause_o == CausePacket
            && (turn_o.defers || progress_i.keeps_packet);
        qp_q <= qp_i;
        if (lost_completion_i) qp_q.cq_failed <= 1'b1;
        if (frame_i.valid && frame_i.length != 0 && qp_o.rate.is_slowed) begin
          qp_q.rate.credit <= qp_o.rate.credit - 22'd125 * 22'(cost(frame_i));
          qp_q.rate.bytes <= qp_o.rate.bytes + 31'(frame_i.length);
        end
        if (progress_i.done && asks_slot) begin
          events |= raise(EventKindFlowMiss);
          {qp_q.has_asked, qp_q.asked, has_asked_q, asked_q} <=
              {1'b1, now_i[25:10], 1'b1, now_i[19:0]};
        end
        {counts_q, events_q, committed_q} <= {counts_q | progress_i.counts, events,
            committed_q || commits_i};
        {missed_q, wants_slot_q} <= {missed_q || misses_i, wants_slot_q || wants_slot_i};
        if (abort_o) begin
          {state_q, turn_o.unit, aborted_q} <= {Store, UnitNone, 1'b1};
          standing_q.tries <= standing_q.tries + 3'(asks_i);
          retries_q <= cause_o == CauseReady && has_retry_room && !standing_q.is_queued
              && turn_o.unit inside {UnitTransmit, UnitRespond};
        end else if (progress_i.done && turn_o.unit == UnitSeek) begin
          turn_o.unit <= turn_o.after;
        end else if (progress_i.done) begin
          {turn_o.unit, keeps_q} <= {UnitNone, keeps};
          if (turn_o.recalls && !progress_i.keeps_packet)
            qp_q.gaps.lanes[turn_o.lane].recall <= RecallSpent;
          // A doorbell's turn says nothing of how the QP's own are going.
          if (turn_o.unit != UnitNotify) standing_q.tries <= '0;
          state_q <= events != 0 ? Raise : cause_o == CausePacket && !keeps ? Release : Store;
        end
      end
      Raise: if (event_ready_i) state_q <= cause_o == CausePacket && !keeps_q ? Release : Store;
      Release:
      if (release_ready_i) begin
        state_q <= Store;
        if (turn_o.is_marked) counts_q <= counts_q | count(CounterEcnMarks);
        if (turn_o.is_marked && settings_i.congestion_control
            && !(qp_o.has_notified
            && now_i[19:0] - qp_o.notified < 20'(settings_i.cnp_interval))) begin
          {qp_q.responder.owes_cnp, qp_q.has_notified, qp_q.notified} <= {2'b11, now_i[19:0]};
        end
      end
      default: state_q <= Pick;
    endcase
    if (rst_i)
      {state_q, turn_o.unit, last_q, has_asked_q, is_retry_q} <=
          {Pick, UnitNone, CauseDoorbell, 2'b0};
    if (rst_i) qp_q <= '0;
  end
endmodule
