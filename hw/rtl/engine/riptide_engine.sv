// SPDX-License-Identifier: BSD-2-Clause

// The control path: all that decides what moves, and none of what moves it.
module riptide_engine
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
  import riptide_call_pkg::*;
  import riptide_qp_pkg::*;
  import riptide_stream_pkg::*;
#(
    parameter int Bytes = 64,
    parameter int Qps = 1024,
    parameter int Cqs = 1024,
    parameter int Srqs = 256,
    // The largest of those three.
    parameter int Objects = 1024,
    parameter int Keys = 4096,
    parameter int Handles = 1024,
    parameter int Contexts = 240,
    parameter int RecordBlocks = 1024,
    parameter capabilities_t Without = '0,
    parameter int LinkSpeed = 100_000
) (
    input logic clk_i,
    input logic rst_i,
    input logic clear_i,
    input logic [16:0] clear_index_i,
    input logic stops_i,
    input logic [63:0] nanoseconds_i,

    input settings_t settings_i,
    input length_t port_mtu_i,
    input logic link_changed_i,
    output source_t [Sources-1:0] sources_o,

    input logic [63:12] command_ring_i,
    input logic [15:0] commands_posted_i,
    input logic has_doorbell_i,
    input doorbell_t doorbell_i,
    output logic takes_doorbell_o,
    input logic event_doorbell_i,
    input logic [$clog2(EventRings)-1:0] event_ring_i,
    input logic [15:0] event_count_i,

    // As `riptide_arrivals` has them.
    input logic has_packet_i,
    input logic [23:0] packet_qp_i,
    input logic [$clog2(RxFrames)-1:0] packet_index_i,
    input packet_t packet_i,
    output logic holds_packet_o,
    output logic next_packet_o,
    output logic takes_packet_o,

    // As `riptide_egress` has them.
    input logic can_send_i,
    input position_t position_i,
    output frame_t frame_o,
    input logic has_sent_i,
    input sent_t sent_i,
    output logic takes_sent_o,

    // As `riptide_stream` has them.
    output binding_t binding_o,
    output credit_t credit_o,
    output headway_t headway_o,
    input stream_t stream_i,
    output logic tells_o,
    output index_t stream_index_o,
    input stream_work_t stream_work_i,

    // The accesses of the turn, of the cache and of the event rings.
    output dma_t [2:0] dma_o,
    input logic [2:0] dma_ready_i,
    input logic is_fenced_i,
    input logic fills_i,
    input position_t fill_position_i,
    input logic [8*Bytes-1:0] fill_data_i,
    input logic fill_last_i,
    input logic fill_failed_i,

    output counts_t counts_o,
    output logic is_fatal_o,
    output logic has_alarm_o,
    output time_t alarm_o,
    output logic dozes_o,
    output logic busy_o
);
  time_t now;
  logic [23:0] fine_now, index;
  cause_e cause;
  turn_t turn;
  lease_t found_lease, lease;
  qp_t qp, qp_next;
  configure_t configure;
  packet_t held;
  hold_t recalled;
  progress_t progress;
  generation_t generation;
  counts_t sequencer_counts, services_counts;
  logic [CauseReady-1:0] wants;
  logic [CauseReady-1:0][23:0] numbers;
  logic [63:12] ring_address;
  logic [EventRings-1:0] event_rings;
  logic [$clog2(EventRings)-1:0] ring_index;
  logic holds, loads, ends, takes, stores, releases, abort, misses, asks, commits, has_waited,
      wants_slot;
  logic is_command_loaded, configures_ring, enables_ring, event_ready;
  logic [3:0] busy;

  line_request_t line_request;
  line_result_t line_result;
  slot_request_t slot_request;
  slot_result_t slot_result, ring_slot, stream_slot;
  send_header_t stream_header;
  logic is_streamed;
  key_request_t key_request;
  key_result_t key_result;
  walk_request_t walk_request;
  walk_result_t walk_result;
  cq_request_t cq_request;
  result_t cq_result;
  srq_request_t srq_request;
  srq_result_t srq_result;
  flow_request_t flow_request;
  flow_result_t flow_result;
  hold_request_t hold_request;
  hold_result_t hold_result;
  event_request_t sequencer_event, services_event;
  dma_t units_dma, release_dma;
  dma_t [1:0] services_dma;

  assign {now, fine_now} = {nanoseconds_i[10+:36], nanoseconds_i[7+:24]};
  assign {wants[CauseDoorbell], numbers[CauseDoorbell]} = {has_doorbell_i, 24'(doorbell_i.index)};
  assign {wants[CauseSent], numbers[CauseSent]} = {has_sent_i, sent_i.qp};
  assign {wants[CausePacket], numbers[CausePacket]} = {has_packet_i, packet_qp_i};
  assign {takes_doorbell_o, takes_sent_o} = {takes && cause == CauseDoorbell,
      takes && cause == CauseSent};
  assign {holds_packet_o, next_packet_o, takes_packet_o} = cause == CausePacket
      ? {holds, ends, takes} : '0;
  assign release_dma = releases ? '{valid: 1'b1, operation: DmaRelease,
      position: position_t'(packet_index_i), default: '0} : '0;
  assign dma_o[1:0] = {services_dma[1], units_dma | services_dma[0] | release_dma};
  assign counts_o = sequencer_counts | services_counts;
  assign busy_o = busy != 0;

  // The stream port stands in for its QP's send ring.
  assign {wants[CauseStream], numbers[CauseStream]} = {stream_i.has_news, stream_i.qp};
  assign tells_o = loads && cause == CauseStream;
  assign is_streamed = qp.is_streaming && slot_request.valid && !slot_request.work.is_receive;
  assign stream_index_o = slot_request.work.ticket;
  assign stream_slot = '{done: 1'b1, failed: 1'b0, data: stream_header};
  assign slot_result = is_streamed ? stream_slot : ring_slot;
  assign headway_o = '{
      valid: stores,
      qp: qp.setup.number,
      sends: qp.is_streaming && is_sending(qp),
      mtu_shift: mtu_shift(qp),
      oldest: qp.requester.oldest,
      acknowledged: stream_position_t'(
          offset_of(qp, qp.requester.unacknowledged - qp.requester.oldest_psn))
  };

  always_comb begin
    stream_header = stream_work_i.header;
    stream_header.phase = 8'(phase_of(32'(stream_index_o), qp.setup.send_ring.last));
  end

  riptide_sequencer #(
      .Qps(Qps),
      .Without(Without)
  ) u_sequencer (
      .now_i(now),
      .fine_now_i(fine_now),
      .wants_i(wants),
      .numbers_i(numbers),
      .cause_o(cause),
      .holds_o(holds),
      .ends_o(ends),
      .takes_o(takes),
      .is_command_loaded_i(is_command_loaded),
      .loads_o(loads),
      .lease_i(found_lease),
      .lease_o(lease),
      .recalled_o(recalled),
      .turn_o(turn),
      .qp_o(qp),
      .qp_i(qp_next),
      .configure_i(configure),
      .progress_i(progress),
      .lost_completion_i(cq_result.done && cq_result.refused && cq_request.operation == CqComplete
          && turn.unit != UnitCommand),
      .wants_slot_i(wants_slot),
      .frame_i(frame_o),
      .commits_i(commits || dma_o[0].valid || services_event.valid),
      .misses_i(misses),
      .asks_i(asks),
      .abort_o(abort),
      .has_waited_o(has_waited),
      .event_o(sequencer_event),
      .event_ready_i(event_ready),
      .releases_o(releases),
      .release_ready_i(dma_ready_i[0]),
      .counts_o(sequencer_counts),
      .stores_o(stores),
      .index_o(index),
      .busy_o(busy[0]),
      .*
  );

  riptide_timers #(
      .Qps(Qps)
  ) u_timers (
      .now_i(now),
      .write_i(stores),
      .index_i(index),
      .qp_i(qp),
      .valid_o(wants[CauseTimer]),
      .ready_i(takes && cause == CauseTimer),
      .index_o(numbers[CauseTimer]),
      .busy_o(busy[1]),
      .*
  );

  riptide_units #(
      .Qps(Qps),
      .Handles(Handles),
      .Contexts(Contexts),
      .RecordBlocks(RecordBlocks),
      .Without(Without),
      .LinkSpeed(LinkSpeed)
  ) u_units (
      .now_i(now),
      .fine_now_i(fine_now),
      .turn_i(turn),
      .lease_i(lease),
      .cause_i(cause),
      .qp_i(qp),
      .qp_o(qp_next),
      .configure_o(configure),
      .progress_o(progress),
      .packet_i(turn.recalls ? held : packet_i),
      .has_command_o(wants[CauseCommand]),
      .is_command_loaded_o(is_command_loaded),
      .command_number_o(numbers[CauseCommand]),
      .generation_i(generation),
      .line_o(line_request),
      .line_i(line_result),
      .slot_o(slot_request),
      .slot_i(slot_result),
      .key_o(key_request),
      .key_i(key_result),
      .walk_o(walk_request),
      .walk_i(walk_result),
      .cq_o(cq_request),
      .cq_i(cq_result),
      .srq_o(srq_request),
      .srq_i(srq_result),
      .flow_o(flow_request),
      .flow_i(flow_result),
      .hold_o(hold_request),
      .hold_i(hold_result),
      .dma_o(units_dma),
      .dma_ready_i(dma_ready_i[0]),
      .event_rings_i(event_rings),
      .configures_ring_o(configures_ring),
      .enables_ring_o(enables_ring),
      .ring_index_o(ring_index),
      .ring_address_o(ring_address),
      .*
  );

  riptide_services #(
      .Bytes(Bytes),
      .Cqs(Cqs),
      .Srqs(Srqs),
      .Keys(Keys),
      .HasFlows(!Without.flows)
  ) u_services (
      .now_i(nanoseconds_i),
      .abort_i(abort),
      .misses_o(misses),
      .asks_o(asks),
      .commits_o(commits),
      .generation_o(generation),
      .takes_generation_i(ends && cause == CauseCommand),
      .loads_i(loads),
      .qp_i(index_t'(index & 24'(Qps - 1))),
      .lease_o(found_lease),
      .recalled_i(recalled),
      .held_o(held),
      .lease_i(lease),
      .has_waited_i(has_waited),
      .wants_slot_o(wants_slot),
      .line_i(line_request),
      .line_o(line_result),
      .slot_i(is_streamed ? '0 : slot_request),
      .slot_o(ring_slot),
      .key_i(key_request),
      .key_o(key_result),
      .walk_i(walk_request),
      .walk_o(walk_result),
      .cq_i(cq_request),
      .cq_o(cq_result),
      .srq_i(srq_request),
      .srq_o(srq_result),
      .flow_i(flow_request),
      .flow_o(flow_result),
      .hold_i(hold_request),
      .hold_o(hold_result),
      .dma_o(services_dma),
      .dma_ready_i(dma_ready_i[1:0]),
      .event_o(services_event),
      .event_ready_i(event_ready),
      .counts_o(services_counts),
      .busy_o(busy[2]),
      .*
  );

  riptide_events #(
      .Objects(Objects),
      .Qps(Qps)
  ) u_events (
      .request_i(sequencer_event | services_event),
      .ready_o(event_ready),
      .configures_i(configures_ring),
      .enables_i(enables_ring),
      .ring_i(ring_index),
      .address_i(ring_address),
      .exists_o(event_rings),
      .doorbell_i(event_doorbell_i),
      .doorbell_ring_i(event_ring_i),
      .doorbell_count_i(event_count_i),
      .dma_o(dma_o[2]),
      .dma_ready_i(dma_ready_i[2]),
      .busy_o(busy[3]),
      .*
  );
endmodule
