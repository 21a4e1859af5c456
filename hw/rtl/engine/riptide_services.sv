// SPDX-License-Identifier: BSD-2-Clause

// What the units call on: the tables beside the QPs', and the ways to host memory. Only one turn
// goes on at a time, so each service has one caller at a time.
module riptide_services
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
  import riptide_call_pkg::*;
#(
    parameter int Bytes = 64,
    parameter int Cqs = 1024,
    parameter int Srqs = 256,
    parameter int Keys = 1024,
    parameter bit HasFlows = 1'b1
) (
    input logic clk_i,
    input logic rst_i,
    input logic clear_i,
    input logic [16:0] clear_index_i,
    input logic [63:0] now_i,

    input  logic        abort_i,
    output logic        misses_o,
    output logic        asks_o,
    // A table has changed, or the turn has to wait for the host anyway.
    output logic        commits_o,
    output generation_t generation_o,
    input  logic        takes_generation_i,

    // At the start of a turn, its QP's flow slot is looked for, and a held packet may be read.
    input logic loads_i,
    input index_t qp_i,
    output lease_t lease_o,
    input hold_t recalled_i,
    output packet_t held_o,
    // For the rest of it.
    input lease_t lease_i,
    input logic has_waited_i,
    output logic wants_slot_o,

    input  line_request_t line_i,
    output line_result_t  line_o,
    input  slot_request_t slot_i,
    output slot_result_t  slot_o,
    input  key_request_t  key_i,
    output key_result_t   key_o,
    input  walk_request_t walk_i,
    output walk_result_t  walk_o,
    input  cq_request_t   cq_i,
    output result_t       cq_o,
    input  srq_request_t  srq_i,
    output srq_result_t   srq_o,
    input  flow_request_t flow_i,
    output flow_result_t  flow_o,
    input  hold_request_t hold_i,
    output hold_result_t  hold_o,

    // The turn's accesses are at 0, and the cache's at 1.
    output dma_t           [1:0] dma_o,
    input  logic           [1:0] dma_ready_i,
    output event_request_t       event_o,
    input  logic                 event_ready_i,

    input logic                    fills_i,
    input position_t               fill_position_i,
    input logic      [8*Bytes-1:0] fill_data_i,
    input logic                    fill_last_i,
    input logic                    fill_failed_i,

    output counts_t counts_o,
    output logic    busy_o
);
  line_request_t line, translate_line, slots_line, cqs_line;
  translate_request_t slots_translate, walker_translate, cqs_translate, flows_translate;
  translate_result_t translated;
  slot_request_t walker_slot, srqs_slot;
  key_request_t walker_key, flows_key;
  flow_request_t walker_flow;
  dma_t walker_dma, cqs_dma, flows_dma;
  counts_t cqs_counts, walker_counts;
  event_request_t cqs_event, srqs_event;
  logic abort, has_windows, keys_write, cqs_write, srqs_write;

  assign abort = abort_i || rst_i;
  assign line = line_i | translate_line | slots_line | cqs_line;
  assign dma_o[0] = walker_dma | cqs_dma | flows_dma;
  assign counts_o = cqs_counts | walker_counts;
  assign event_o = cqs_event | srqs_event;
  assign commits_o = keys_write || cqs_write || srqs_write || line.fresh || hold_i.writes;

  // Generation 0 is that of the cache's empty lines.
  always_ff @(posedge clk_i) begin
    if (takes_generation_i || keys_write || cqs_write && cq_i.operation == CqCreate
        || srqs_write && srq_i.operation == SrqCreate
        || line.fresh && !line.stays && line_o.done) begin
      generation_o <= generation_o == '1 ? 1 : generation_o + 1;
    end
    if (rst_i) generation_o <= 1;
  end

  riptide_cache #(
      .Bytes(Bytes)
  ) u_cache (
      .request_i(line),
      .result_o(line_o),
      .slot_i(lease_i.slot),
      .generation_i(generation_o),
      .dma_o(dma_o[1]),
      .dma_ready_i(dma_ready_i[1]),
      .*
  );

  riptide_translate u_translate (
      .clk_i,
      .abort_i(abort),
      .request_i(slots_translate | walker_translate | cqs_translate | flows_translate),
      .result_o(translated),
      .line_o(translate_line),
      .line_i(line_o)
  );

  riptide_slots u_slots (
      .clk_i,
      .abort_i(abort),
      .request_i(slot_i | walker_slot | srqs_slot),
      .result_o(slot_o),
      .translate_o(slots_translate),
      .translate_i(translated),
      .line_o(slots_line),
      .line_i(line_o)
  );

  riptide_keys #(
      .Keys(Keys)
  ) u_keys (
      .request_i(key_i | walker_key | flows_key),
      .result_o(key_o),
      .generation_i(generation_o),
      .writes_o(keys_write),
      .*
  );

  riptide_walker u_walker (
      .clk_i,
      .abort_i(abort),
      .request_i(walk_i),
      .result_o(walk_o),
      .slot_o(walker_slot),
      .slot_i(slot_o),
      .key_o(walker_key),
      .key_i(key_o),
      .translate_o(walker_translate),
      .translate_i(translated),
      .dma_o(walker_dma),
      .dma_ready_i(dma_ready_i[0]),
      .has_windows_i(has_windows),
      .flow_o(walker_flow),
      .flow_i(flow_o),
      .is_leased_i(lease_i.valid),
      .has_waited_i,
      .wants_slot_o,
      .counts_o(walker_counts)
  );

  if (HasFlows) begin : gen_flows
    logic empties;

    riptide_flows u_flows (
        .abort_i(abort),
        .request_i(flow_i | walker_flow),
        .result_o(flow_o),
        .finds_i(loads_i),
        .has_windows_o(has_windows),
        .key_o(flows_key),
        .key_i(key_o),
        .translate_o(flows_translate),
        .translate_i(translated),
        .dma_o(flows_dma),
        .dma_ready_i(dma_ready_i[0]),
        .empties_o(empties),
        .emptied_i(hold_o.purged),
        .*
    );

    riptide_holds u_holds (
        .slot_i(lease_i.slot),
        .request_i(hold_i),
        .result_o(hold_o),
        .empties_i(empties),
        .emptied_i(flow_i.index),
        .recalls_i(loads_i),
        .packet_o(held_o),
        .*
    );
  end else begin : gen_no_flows
    logic unused;
    assign unused = ^{loads_i, qp_i, recalled_i, flow_i, hold_i, walker_flow};
    assign {lease_o, has_windows, flow_o, flows_key, flows_translate, flows_dma} = '0;
    assign {hold_o, held_o} = '0;
  end

  riptide_cqs #(
      .Cqs(Cqs)
  ) u_cqs (
      .abort_i(abort),
      .request_i(cq_i),
      .result_o(cq_o),
      .generation_i(generation_o),
      .writes_o(cqs_write),
      .translate_o(cqs_translate),
      .translate_i(translated),
      .line_o(cqs_line),
      .line_i(line_o),
      .dma_o(cqs_dma),
      .dma_ready_i(dma_ready_i[0]),
      .event_o(cqs_event),
      .counts_o(cqs_counts),
      .*
  );

  riptide_srqs #(
      .Srqs(Srqs)
  ) u_srqs (
      .abort_i(abort),
      .request_i(srq_i),
      .result_o(srq_o),
      .generation_i(generation_o),
      .writes_o(srqs_write),
      .slot_o(srqs_slot),
      .slot_i(slot_o),
      .event_o(srqs_event),
      .*
  );
endmodule
