// SPDX-License-Identifier: BSD-2-Clause

// Shared receive queues, whose slots form a list.
module riptide_srqs
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_call_pkg::*;
  import riptide_work_pkg::*;
#(
    parameter int Srqs = 256
) (
    input logic clk_i,
    input logic abort_i,
    input logic clear_i,
    input logic [16:0] clear_index_i,

    input  srq_request_t request_i,
    output srq_result_t  result_o,
    input  generation_t  generation_i,
    output logic         writes_o,

    output slot_request_t  slot_o,
    input  slot_result_t   slot_i,
    output event_request_t event_o,
    input  logic           event_ready_i
);
  typedef struct packed {
    host_ring_t ring;
    generation_t generation;
    logic [11:0] owner;
    logic [19:0] domain;
  } srq_setup_t;

  typedef struct packed {
    logic valid;
    logic failed;
    logic [31:0] limit;
    // The slot of the next receive.
    index_t head;
    index_t posted;
    index_t taken;
  } srq_t;

  typedef enum logic [2:0] {
    Idle,
    Judge,
    Take,
    Raise,
    Store
  } state_e;

  state_e state_q;
  srq_setup_t setup;
  srq_t stored, srq_q;
  work_t work;
  receive_header_t header;
  index_t available, offered;
  logic exists, refused_q, stores_q, unused;

  riptide_table #(
      .T(srq_setup_t),
      .Entries(Srqs),
      .Cleared(0)
  ) u_setups (
      .read_index_i(request_i.index),
      .read_o(setup),
      .write_i(writes_o && request_i.operation == SrqCreate),
      .write_index_i(request_i.index),
      .write_data_i({request_i.ring, generation_i, request_i.owner, request_i.domain}),
      .*
  );

  riptide_table #(
      .T(srq_t),
      .Entries(Srqs),
      .Cleared($bits(stored.valid))
  ) u_table (
      .clk_i,
      .clear_i,
      .clear_index_i,
      .read_index_i(request_i.index),
      .read_o(stored),
      .write_i(writes_o),
      .write_index_i(request_i.index),
      .write_data_i(srq_q)
  );

  assign exists = stored.valid && request_i.index < Srqs;
  assign available = stored.posted - stored.taken;
  assign offered = request_i.number[15:0] - stored.taken;
  assign work = '{setup.ring, setup.generation, 1'b1, stored.head, stored.taken};
  assign header = slot_i.data[127:0];
  assign unused = ^slot_i;

  assign result_o = '{state_q == Store, refused_q, work, setup.domain, setup.owner == 0,
      stored.limit};
  assign writes_o = state_q == Store && stores_q;
  assign slot_o = state_q == Take ? '{1'b1, work, 3'd0, 1'b0} : '0;
  assign event_o = state_q != Raise ? '0
      : '{1'b1, ObjectSrq, request_i.index[23:0],
      raise(srq_q.failed ? EventKindSrqError : EventKindSrqLimit), '0};

  always_ff @(posedge clk_i) begin
    unique case (state_q)
      Idle: if (request_i.valid) state_q <= Judge;
      Judge: begin
        {srq_q, state_q, refused_q, stores_q} <= {stored, Store, !exists, exists};
        unique case (request_i.operation)
          SrqTake:
          if (exists && !stored.failed && available != 0) state_q <= Take;
          else refused_q <= 1'b1;
          SrqPost:
          if (setup.owner != request_i.owner || offered < available
              || 18'(offered) > setup.ring.last) refused_q <= 1'b1;
          else srq_q.posted <= request_i.number[15:0];
          SrqArm: srq_q.limit <= request_i.number;
          SrqCreate: begin
            srq_q <= '{valid: 1'b1, default: '0};
            {refused_q, stores_q} <= !stored.valid && request_i.index < Srqs ? 2'b01 : 2'b10;
          end
          SrqDestroy: srq_q.valid <= 1'b0;
          default: stores_q <= 1'b0;
        endcase
      end
      Take:
      if (slot_i.done) begin
        if (slot_i.failed || !is_receive(header, setup.ring.slot_shift)
            || 18'(header.next) > setup.ring.last) begin
          {srq_q.failed, refused_q, state_q} <= {2'b11, Raise};
        end else begin
          {srq_q.head, srq_q.taken, state_q} <= {header.next, stored.taken + 16'd1, Store};
          if (32'(available) <= stored.limit) {srq_q.limit, state_q} <= {32'd0, Raise};
        end
      end
      Raise: if (event_ready_i) state_q <= Store;
      default: state_q <= Idle;
    endcase
    if (abort_i) state_q <= Idle;
  end
endmodule
