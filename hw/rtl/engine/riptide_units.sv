// SPDX-License-Identifier: BSD-2-Clause

// The units, of which one has the turn, and the tables that only they use.
module riptide_units
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
  import riptide_call_pkg::*;
  import riptide_gap_pkg::*;
  import riptide_qp_pkg::*;
  import riptide_stream_pkg::*;
#(
    parameter int Qps = 1024,
    parameter int Handles = 256,
    parameter int Contexts = 240,
    parameter int RecordBlocks = 1024,
    parameter capabilities_t Without = '0,
    parameter int LinkSpeed = 100_000
) (
    input logic clk_i,
    input logic rst_i,
    input logic clear_i,
    input logic [16:0] clear_index_i,
    input time_t now_i,
    input logic [23:0] fine_now_i,
    input settings_t settings_i,

    input  turn_t     turn_i,
    input  lease_t    lease_i,
    input  cause_e    cause_i,
    input  qp_t       qp_i,
    output qp_t       qp_o,
    output configure_t configure_o,
    output progress_t progress_o,
    input  doorbell_t doorbell_i,
    input  sent_t     sent_i,
    input  packet_t   packet_i,

    input  logic [63:12] command_ring_i,
    input  logic [ 15:0] commands_posted_i,
    output logic         has_command_o,
    output logic         is_command_loaded_o,
    output logic [ 23:0] command_number_o,
    output logic         is_fatal_o,

    input  generation_t generation_i,
    input  logic        is_fenced_i,
    input  logic        can_send_i,
    input  length_t     port_mtu_i,
    input  position_t   position_i,
    output frame_t      frame_o,

    input  stream_t      stream_i,
    input  stream_work_t stream_work_i,
    output binding_t     binding_o,
    output credit_t      credit_o,

    output line_request_t line_o,
    input  line_result_t  line_i,
    output slot_request_t slot_o,
    input  slot_result_t  slot_i,
    output key_request_t  key_o,
    input  key_result_t   key_i,
    output walk_request_t walk_o,
    input  walk_result_t  walk_i,
    output cq_request_t   cq_o,
    input  result_t       cq_i,
    output srq_request_t  srq_o,
    input  srq_result_t   srq_i,
    output flow_request_t flow_o,
    input  flow_result_t  flow_i,
    output hold_request_t hold_o,
    input  hold_result_t  hold_i,
    output dma_t          dma_o,
    input  logic          dma_ready_i,

    output source_t [           Sources-1:0] sources_o,
    input  logic    [        EventRings-1:0] event_rings_i,
    output logic                             configures_ring_o,
    output logic                             enables_ring_o,
    output logic    [$clog2(EventRings)-1:0] ring_index_o,
    output logic    [                 63:12] ring_address_o
);
  unit_e unit;
  qp_t notify_qp, command_qp, flush_qp;
  requester_t transmit_requester, retire_requester, gaps_requester;
  responder_t place_responder, replay_responder, respond_responder, gaps_responder;
  gaps_t early_gaps, gaps_gaps;
  seeker_t seeker;
  rate_t rate;
  psn_t early_heard;
  logic [2:0] retire_state, place_state, respond_state;
  progress_t progress[UnitPace+1];
  logic seeks, is_early, tends_gaps;

  line_request_t command_line, replay_line;
  slot_request_t transmit_slot, retire_slot, place_slot, seek_slot, early_slot;
  key_request_t command_key, transmit_key, place_key;
  walk_request_t transmit_walk, retire_walk, place_walk, replay_walk, respond_walk, early_walk;
  cq_request_t notify_cq, command_cq, retire_cq, flush_cq, place_cq;
  srq_request_t notify_srq, command_srq, place_srq;
  hold_request_t early_hold, gaps_hold;
  dma_t respond_dma, command_dma, early_dma;
  frame_t transmit_frame, respond_frame, gaps_frame;

  assign line_o = command_line | replay_line;
  assign slot_o = transmit_slot | retire_slot | place_slot | seek_slot | early_slot;
  assign key_o = command_key | transmit_key | place_key;
  assign walk_o = transmit_walk | retire_walk | place_walk | replay_walk | respond_walk
      | early_walk;
  assign cq_o = notify_cq | command_cq | retire_cq | flush_cq | place_cq;
  assign srq_o = notify_srq | command_srq | place_srq;
  assign hold_o = early_hold | gaps_hold;
  assign dma_o = command_dma | early_dma | respond_dma;
  assign unit = turn_i.unit;
  assign progress[UnitNone] = '0;
  assign {seeks, is_early, tends_gaps} =
      Without.flows ? '0 : {unit == UnitSeek, unit == UnitEarly, unit == UnitGaps};
  assign progress_o = Without.flows && unit inside {UnitSeek, UnitEarly, UnitGaps} ? '0
      : progress[unit];

  // A connection's payload is sent ECN-capable.
  always_comb begin
    frame_o = transmit_frame | respond_frame | gaps_frame;
    if (settings_i.congestion_control && frame_o.length != 0 && 8'(qp_i.setup.service) <= ServiceUc)
      frame_o.path.traffic_class[1:0] = 2'b10;
  end

  always_comb begin
    qp_o = qp_i;
    unique case (unit)
      UnitNotify: qp_o = notify_qp;
      UnitCommand: qp_o = command_qp;
      UnitFlush: qp_o = flush_qp;
      UnitTransmit: qp_o.requester = transmit_requester;
      UnitRetire: {qp_o.requester, qp_o.state} = {retire_requester, retire_state};
      UnitPlace: {qp_o.responder, qp_o.state} = {place_responder, place_state};
      UnitReplay: qp_o.responder = replay_responder;
      UnitRespond: {qp_o.responder, qp_o.state} = {respond_responder, respond_state};
      UnitPace: qp_o.rate = rate;
      default: ;
    endcase
    if (seeks) qp_o.requester.seeker = seeker;
    if (is_early) {qp_o.gaps, qp_o.requester.heard} = {early_gaps, early_heard};
    if (tends_gaps)
      {qp_o.gaps, qp_o.requester, qp_o.responder} = {gaps_gaps, gaps_requester, gaps_responder};
  end

  logic [31:0] entry, transmit_handle, handle_index;
  handle_t stored_handle, handle, written_handle;
  logic writes_handle, is_handle_q, unused;

  assign unused = ^turn_i;

  assign ring_index_o = entry[$clog2(EventRings)-1:0];
  assign handle_index = unit == UnitTransmit ? transmit_handle : entry;
  assign handle = '{is_handle_q && stored_handle.valid, stored_handle.domain, stored_handle.path};
  always_ff @(posedge clk_i) is_handle_q <= handle_index < Handles;

  riptide_table #(
      .T(handle_t),
      .Entries(Handles),
      .Cleared($bits(stored_handle.valid))
  ) u_handles (
      .read_index_i(handle_index),
      .read_o(stored_handle),
      .write_i(writes_handle),
      .write_index_i(entry),
      .write_data_i(written_handle),
      .*
  );

  logic [4:0] replay_index, respond_index;
  record_t record;
  record_write_t record_write;
  index_t block;
  logic has_block, takes_block, frees_block;

  riptide_records #(
      .Blocks(RecordBlocks)
  ) u_records (
      .block_i(qp_i.responder.block),
      .index_i(replay_index | respond_index),
      .record_o(record),
      .write_i(record_write),
      .frees_i(frees_block),
      .has_free_o(has_block),
      .free_o(block),
      .takes_i(takes_block),
      .*
  );

  riptide_notify #(
      .Qps(Qps)
  ) u_notify (
      .active_i(unit == UnitNotify),
      .qp_o(notify_qp),
      .progress_o(progress[UnitNotify]),
      .cq_o(notify_cq),
      .srq_o(notify_srq),
      .*
  );

  riptide_command #(
      .Qps(Qps),
      .Handles (Handles),
      .Contexts(Contexts),
      .Without(Without)
  ) u_command (
      .active_i(unit == UnitCommand),
      .ring_i(command_ring_i),
      .posted_i(commands_posted_i),
      .is_waiting_o(has_command_o),
      .is_loaded_o(is_command_loaded_o),
      .number_o(command_number_o),
      .qp_o(command_qp),
      .progress_o(progress[UnitCommand]),
      .may_select_i(settings_i.selective_repeat),
      .dma_o(command_dma),
      .line_o(command_line),
      .cq_o(command_cq),
      .srq_o(command_srq),
      .key_o(command_key),
      .index_o(entry),
      .handle_i(handle),
      .writes_handle_o(writes_handle),
      .handle_o(written_handle),
      .has_block_i(has_block),
      .block_i(block),
      .takes_block_o(takes_block),
      .frees_block_o(frees_block),
      .*
  );

  riptide_transmit u_transmit (
      .active_i(unit == UnitTransmit),
      .requester_o(transmit_requester),
      .progress_o(progress[UnitTransmit]),
      .slot_o(transmit_slot),
      .walk_o(transmit_walk),
      .key_o(transmit_key),
      .handle_index_o(transmit_handle),
      .handle_i(handle),
      .frame_o(transmit_frame),
      .*
  );

  riptide_retire u_retire (
      .active_i(unit == UnitRetire),
      .requester_o(retire_requester),
      .state_o(retire_state),
      .progress_o(progress[UnitRetire]),
      .has_packet_i(turn_i.has_packet),
      .is_leased_i(lease_i.valid),
      .slot_o(retire_slot),
      .walk_o(retire_walk),
      .cq_o(retire_cq),
      .*
  );

  riptide_flush u_flush (
      .active_i(unit == UnitFlush),
      .qp_o(flush_qp),
      .progress_o(progress[UnitFlush]),
      .cq_o(flush_cq),
      .*
  );

  riptide_place u_place (
      .active_i(unit == UnitPlace),
      .responder_o(place_responder),
      .state_o(place_state),
      .progress_o(progress[UnitPlace]),
      .srq_o(place_srq),
      .slot_o(place_slot),
      .walk_o(place_walk),
      .key_o(place_key),
      .cq_o(place_cq),
      .*
  );

  riptide_replay u_replay (
      .active_i(unit == UnitReplay),
      .responder_o(replay_responder),
      .progress_o(progress[UnitReplay]),
      .walk_o(replay_walk),
      .line_o(replay_line),
      .record_index_o(replay_index),
      .record_i(record),
      .record_o(record_write),
      .*
  );

  riptide_respond u_respond (
      .active_i(unit == UnitRespond),
      .responder_o(respond_responder),
      .state_o(respond_state),
      .progress_o(progress[UnitRespond]),
      .record_index_o(respond_index),
      .record_i(record),
      .walk_o(respond_walk),
      .dma_o(respond_dma),
      .frame_o(respond_frame),
      .*
  );
  riptide_seek u_seek (
      .active_i(seeks),
      .seeker_o(seeker),
      .progress_o(progress[UnitSeek]),
      .sought_i(turn_i.sought),
      .slot_o(seek_slot),
      .*
  );

  riptide_early u_early (
      .active_i(is_early),
      .gaps_o(early_gaps),
      .heard_o(early_heard),
      .progress_o(progress[UnitEarly]),
      .slot_o(early_slot),
      .walk_o(early_walk),
      .hold_o(early_hold),
      .dma_o(early_dma),
      .*
  );

  riptide_gaps u_gaps (
      .active_i(tends_gaps),
      .gaps_o(gaps_gaps),
      .requester_o(gaps_requester),
      .responder_o(gaps_responder),
      .progress_o(progress[UnitGaps]),
      .hold_o(gaps_hold),
      .frame_o(gaps_frame),
      .*
  );

  riptide_pace #(
      .LinkSpeed(LinkSpeed)
  ) u_pace (
      .active_i(unit == UnitPace),
      .rate_i(qp_i.rate),
      .rate_o(rate),
      .progress_o(progress[UnitPace]),
      .is_cnp_i(turn_i.has_packet),
      .*
  );
endmodule
