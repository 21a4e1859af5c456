// SPDX-License-Identifier: BSD-2-Clause

// Completion queues.
module riptide_cqs
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_call_pkg::*;
#(
    parameter int Cqs = 1024
) (
    input logic clk_i,
    input logic abort_i,
    input logic clear_i,
    input logic [16:0] clear_index_i,

    input  cq_request_t        request_i,
    output result_t            result_o,
    input  logic        [63:0] now_i,
    input  generation_t        generation_i,
    output logic               writes_o,
    output counts_t            counts_o,

    output translate_request_t translate_o,
    input  translate_result_t  translate_i,
    output line_request_t      line_o,
    input  line_result_t       line_i,
    output dma_t               dma_o,
    input  logic               dma_ready_i,
    output event_request_t     event_o,
    input  logic               event_ready_i
);
  typedef enum logic [1:0] {
    Unarmed,
    ForSolicited,
    ForAny
  } arming_e;

  typedef struct packed {
    host_ring_t ring;
    generation_t generation;
    logic [11:0] owner;
    logic [$clog2(EventRings)-1:0] event_ring;
  } cq_setup_t;

  typedef struct packed {
    logic valid;
    logic failed;
    logic [19:0] produced;
    // The consumer record, as last read.
    logic [19:0] consumed;
    // How many entries were written after the last solicited or failed one.
    logic [15:0] since_solicited;
    arming_e arming;
  } cq_t;

  typedef enum logic [2:0] {
    Idle,
    Judge,
    FindRecord,
    ReadRecord,
    FindSlot,
    Write,
    Raise,
    Store
  } state_e;

  state_e state_q;
  cq_setup_t setup;
  cq_t stored, cq_q;
  completion_t entry;
  logic [63:0] address_q;
  logic [19:0] record;
  logic [15:0] unseen;
  logic exists, is_solicited, refused_q, stores_q, unused;

  riptide_table #(
      .T(cq_setup_t),
      .Entries(Cqs),
      .Cleared(0)
  ) u_setups (
      .read_index_i(request_i.index),
      .read_o(setup),
      .write_i(writes_o && request_i.operation == CqCreate),
      .write_index_i(request_i.index),
      .write_data_i({request_i.ring, generation_i, request_i.owner, request_i.event_ring}),
      .*
  );

  riptide_table #(
      .T(cq_t),
      .Entries(Cqs),
      .Cleared($bits(stored.valid))
  ) u_table (
      .clk_i,
      .clear_i,
      .clear_index_i,
      .read_index_i(request_i.index),
      .read_o(stored),
      .write_i(writes_o),
      .write_index_i(request_i.index),
      .write_data_i(cq_q)
  );

  assign exists = stored.valid && request_i.index < Cqs;
  assign is_solicited = request_i.solicited || request_i.completion.status != StatusSuccess;
  assign unseen = stored.produced[15:0] - request_i.consumed;
  assign record = line_i.word[32*address_q[2]+:20];
  assign result_o = '{state_q == Store, refused_q};
  assign writes_o = state_q == Store && stores_q;
  assign unused = ^line_i;

  function automatic logic is_full(logic [19:0] produced, logic [19:0] consumed, logic [17:0] last);
    return produced - consumed > 20'(last);
  endfunction

  assign counts_o = state_q == ReadRecord && line_i.done && !line_i.failed
      && is_full(cq_q.produced, record, setup.ring.last) ? count(CounterCqOverflows) : '0;

  always_comb begin
    entry = request_i.completion;
    {entry.timestamp, entry.phase} = {now_i, 8'(phase_of(32'(cq_q.produced), setup.ring.last))};
    {translate_o, line_o, dma_o, event_o} = '0;
    unique case (state_q)
      FindRecord: translate_o = '{1'b1, setup.ring.pages, setup.generation, 1'b0,
          (64'(setup.ring.last) + 64'd1) << 5, '0};
      FindSlot: translate_o = '{1'b1, setup.ring.pages, setup.generation, 1'b0,
          64'({cq_q.produced[17:0] & setup.ring.last, 5'b0}), '0};
      ReadRecord: line_o = '{valid: 1'b1, fresh: 1'b1, address: address_q, default: '0};
      Write: dma_o = '{1'b1, DmaWriteData, address_q, 13'd32, '0, entry};
      Raise: event_o = '{1'b1, ObjectCq, request_i.index[23:0],
          raise(cq_q.failed ? EventKindCqError : EventKindCompletion), setup.event_ring};
      default: ;
    endcase
  end

  always_ff @(posedge clk_i) begin
    automatic logic fails = 1'b0;
    unique case (state_q)
      Idle: if (request_i.valid) state_q <= Judge;
      Judge: begin
        {cq_q, state_q, refused_q, stores_q} <= {stored, Store, !exists, exists};
        unique case (request_i.operation)
          CqComplete:
          if (!exists || stored.failed) refused_q <= 1'b1;
          else state_q <= is_full(stored.produced, stored.consumed, setup.ring.last) ? FindRecord
              : FindSlot;
          // A doorbell is a posted write, which an entry can overtake. So an entry that software
          // had not consumed when it rang also raises the event.
          CqArm:
          if (!exists || setup.owner != request_i.owner) refused_q <= 1'b1;
          else if (!stored.failed && unseen > (request_i.solicited ? stored.since_solicited : '0))
            {cq_q.arming, state_q} <= {Unarmed, Raise};
          else if (stored.arming != ForAny)
            cq_q.arming <= request_i.solicited ? ForSolicited : ForAny;
          CqCreate: begin
            cq_q <= '{valid: 1'b1, since_solicited: '1, arming: Unarmed, default: '0};
            {refused_q, stores_q} <= !stored.valid && request_i.index < Cqs ? 2'b01 : 2'b10;
          end
          CqDestroy: cq_q.valid <= 1'b0;
          default: stores_q <= 1'b0;
        endcase
      end
      FindRecord, FindSlot:
      if (translate_i.done) begin
        {address_q, state_q} <= {translate_i.address, state_q == FindSlot ? Write : ReadRecord};
        fails = translate_i.failed;
      end
      ReadRecord:
      if (line_i.done) begin
        {cq_q.consumed, state_q} <= {record, FindSlot};
        fails = line_i.failed || is_full(cq_q.produced, record, setup.ring.last);
      end
      Write:
      if (dma_ready_i) begin
        cq_q.produced <= cq_q.produced + 1;
        cq_q.since_solicited <= is_solicited ? '0
            : cq_q.since_solicited + 16'(cq_q.since_solicited != '1);
        state_q <= Store;
        if (cq_q.arming == ForAny || cq_q.arming == ForSolicited && is_solicited)
          {cq_q.arming, state_q} <= {Unarmed, Raise};
      end
      Raise: if (event_ready_i) state_q <= Store;
      Store: state_q <= Idle;
    endcase
    if (fails) {cq_q.failed, refused_q, state_q} <= {2'b11, Raise};
    if (abort_i) state_q <= Idle;
  end
endmodule
