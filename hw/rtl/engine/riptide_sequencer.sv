// SPDX-License-Identifier: BSD-2-Clause

// The QP table, and whose turn it is.
//
// A turn loads one QP's context, lets one unit work on it, and stores it. Turns are short, and none
// waits for payload: that moves in the DMA engine, behind them. If a turn misses the cache before it
// has changed anything, it is given up, and tried again later while others go on. After a few such
// tries it waits instead, so that it ends however lines collide.
module riptide_sequencer
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_qp_pkg::*;
#(
    parameter int Qps = 1024
) (
    input logic clk_i,
    input logic rst_i,
    input logic clear_i,
    input logic [16:0] clear_index_i,
    input logic stops_i,
    input time_t now_i,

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

    output unit_e     unit_o,
    output qp_t       qp_o,
    input  qp_t       qp_i,
    input  progress_t progress_i,
    input  logic      lost_completion_i,
    // Something outside the context has changed.
    input  logic      commits_i,
    input  logic      misses_i,
    input  logic      asks_i,
    output logic      abort_o,

    output event_request_t event_o,
    input  logic           event_ready_i,
    output logic           releases_o,
    input  logic           release_ready_i,
    output counts_t        counts_o,
    // The context is being stored, at this index.
    output logic           stores_o,
    output logic [23:0]    index_o,
    output logic           busy_o
);
  localparam int Bits = $clog2(Qps);
  localparam int Causes = int'(CauseReady) + 1;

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
  } standing_t;

  state_e state_q;
  qp_t stored;
  standing_t standing, standing_d, standing_q;
  cause_e cause, last_q;
  unit_e unit;
  logic [Causes-1:0] wants;
  logic [23:0] number;
  logic [Bits-1:0] ready;
  counts_t drop, counts_q;
  events_t events_q;
  logic has_ready, is_empty, is_established, has_work, committed_q, aborted_q, keeps_q, unused_ready, unused;

  assign wants = {has_ready, wants_i};

  // Doorbells go first, so that a later command or packet finds them counted.
  always_comb begin
    cause = CauseDoorbell;
    for (int i = Causes - 1; i >= 0; i--) if (wants[i]) cause = cause_e'(i);
    for (int i = Causes - 1; i >= 0; i--) if (wants[i] && i > int'(last_q) && !wants[CauseDoorbell]) cause = cause_e'(i);
    number = cause == CauseReady ? 24'(ready) : numbers_i[cause];
  end

  riptide_table #(
      .T(qp_t),
      .Entries(Qps)
  ) u_contexts (
      .clk_i,
      .clear_i,
      .clear_index_i,
      .read_index_i(32'(number)),
      .read_o(stored),
      .write_i(stores_o),
      .write_index_i(32'(index_o)),
      .write_data_i(qp_o)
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
      .ready_i(state_q == Load && cause_o == CauseReady),
      .data_o (ready),
      .empty_o(is_empty)
  );

  // Which unit has the turn.
  always_comb begin
    automatic logic is_frame = 8'(packet_i.opcode.service) == ServiceEthernet;
    automatic logic is_response = packet_i.opcode.operation >= OpReadResponse;
    automatic logic is_connected = 8'(stored.service) <= ServiceUc;
    automatic logic [7:0] source = stored.attributes.path.source;
    {unit, drop, is_established} = {UnitNone, counts_t'(0), 1'b0};
    unique case (cause_o)
      CauseDoorbell, CauseSent: unit = UnitNotify;
      // An ACK leaves before a command can destroy its QP.
      CauseCommand:
      unit = is_command_loaded_i && wants_respond(stored) && !has_answers(stored.responder) && can_send_i ? UnitRespond : UnitCommand;
      CausePacket:
      if (!stored.valid || stored.number != index_o || stored.service != packet_i.opcode.service || !is_receiving(stored)) begin
        drop = count(is_frame ? CounterDropEthernet : CounterDropNoQp);
      end else if (is_connected && !(packet_i.source_ip == stored.attributes.path.ip && source < 8'(Sources) && packet_i.sources[source[$clog2(Sources)-1:0]])) begin
        drop = count(CounterDropWrongPeer);
      end else if (is_response) begin
        unit = UnitRetire;
      end else if (stored.responder.owes_ack && is_fatal(stored.responder.syndrome)) begin
        drop = count(CounterDropNoQp);
      end else begin
        unit = packet_i.opcode.operation > OpWrite && !psn_before(stored.responder.expected, packet_i.psn) ? UnitReplay : UnitPlace;
        is_established = is_connected && is_state(stored, QpStateReadyToReceive) && !stored.responder.established;
      end
      CauseReady:
      if (wants_flush(stored)) unit = UnitFlush;
      else if (wants_retire(stored, now_i)) unit = UnitRetire;
      else if (can_send_i && wants_respond(stored) && (stored.responder_first || !wants_transmit(stored))) unit = UnitRespond;
      else if (can_send_i && wants_transmit(stored)) unit = UnitTransmit;
      default: ;
    endcase
  end

  assign has_work = wants_flush(qp_o) || wants_retire(qp_o, now_i) || wants_respond(qp_o) || wants_transmit(qp_o);
  assign standing_d = '{standing_q.is_queued || (aborted_q ? cause_o == CauseReady : has_work), standing_q.tries};

  assign abort_o = state_q == Run && misses_i && !committed_q && standing_q.tries != '1;
  assign holds_o = state_q != Pick;
  assign ends_o = state_q == Store;
  assign stores_o = ends_o && !aborted_q;
  assign takes_o = stores_o && !keeps_q;
  assign counts_o = stores_o ? counts_q : '0;
  assign event_o = state_q == Raise ? '{1'b1, ObjectQp, qp_o.number, events_q, '0} : '0;
  assign releases_o = state_q == Release;
  assign busy_o = holds_o || !is_empty || wants_i != 0;
  assign unused = ^packet_i;

  always_ff @(posedge clk_i) begin
    unique case (state_q)
      Pick:
      if (wants != 0 && !stops_i) begin
        {state_q, cause_o, index_o} <= {Load, cause, number};
        if (cause != CauseDoorbell) last_q <= cause;
      end
      Load: begin
        {qp_o, standing_q, unit_o, counts_q} <= {stored, standing, unit, drop};
        {committed_q, aborted_q, keeps_q, events_q} <= {cause_o == CauseCommand, 2'b0, events_t'(0)};
        if (cause_o == CauseReady) standing_q.is_queued <= 1'b0;
        if (unit inside {UnitRespond, UnitTransmit}) qp_o.responder_first <= unit == UnitTransmit;
        if (is_established) {qp_o.responder.established, events_q} <= {1'b1, raise(EventKindEstablished)};
        state_q <= unit != UnitNone ? Run : cause_o == CausePacket ? Release : Store;
      end
      Run: begin
        automatic events_t events = events_q | progress_i.events;
        automatic logic keeps = unit_o == UnitRetire && cause_o == CausePacket && progress_i.keeps_packet;
        qp_o <= qp_i;
        if (lost_completion_i) qp_o.cq_failed <= 1'b1;
        {counts_q, events_q, committed_q} <= {counts_q | progress_i.counts, events, committed_q || commits_i};
        if (abort_o) begin
          {state_q, unit_o, aborted_q} <= {Store, UnitNone, 1'b1};
          standing_q.tries <= standing_q.tries + 3'(asks_i);
        end else if (progress_i.done) begin
          {unit_o, keeps_q} <= {UnitNone, keeps};
          // A doorbell's turn says nothing of how the QP's own are going.
          if (unit_o != UnitNotify) standing_q.tries <= '0;
          state_q <= events != 0 ? Raise : cause_o == CausePacket && !keeps ? Release : Store;
        end
      end
      Raise: if (event_ready_i) state_q <= cause_o == CausePacket && !keeps_q ? Release : Store;
      Release: if (release_ready_i) state_q <= Store;
      default: state_q <= Pick;
    endcase
    if (rst_i) {state_q, unit_o, last_q} <= {Pick, UnitNone, CauseDoorbell};
  end
endmodule
