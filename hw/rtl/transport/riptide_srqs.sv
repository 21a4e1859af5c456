// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// Shared receive queues, whose slots form a list. Stage 2 reads an entry, which is there in stage
// 4. No lock covers an SRQ, so a lap that may have missed a change to one is cancelled.
module riptide_srqs
  import riptide_pkg::*;
  import riptide_order_pkg::*;
  import riptide_turn_pkg::*;
#(
    parameter int Srqs = 256
) (
    input logic   clk_i,
    input clear_t clear_i,

    input  lap_t       laps_i[Stages],
    // The SRQ of the QP in stage 2.
    input  index_t     qp_s_i,
    output srq_setup_t setup_o,
    output srq_t       srq_o,

    input  logic       writes_i,
    input  srq_t       srq_i,
    input  logic       creates_i,
    input  srq_setup_t setup_i,
    output logic       is_stale_o
);
  localparam int Last = Stages - 1;
  localparam srq_t Valid = '{valid: 1'b1, default: '0};

  logic [31:0] read_index, write_index;
  logic [Last-3:0] writes_q;
  srq_setup_t setup;

  // A doorbell and an order name an SRQ in place of a QP.
  function automatic logic [31:0] index_of(cause_e cause, logic [23:0] number, index_t srq);
    return cause inside {CauseDoorbell, CauseCommand} ? 32'(number) : 32'(srq);
  endfunction

  assign read_index = index_of(laps_i[2].turn.origin.cause, laps_i[2].turn.origin.number, qp_s_i);
  assign write_index = index_of(laps_i[Last].turn.origin.cause, laps_i[Last].turn.origin.number,
      laps_i[Last].qp.setup.srq);

  always_comb begin
    setup = setup_i;
    setup.generation = laps_i[Last].generation;
  end

  riptide_table #(
      .T(srq_setup_t),
      .Entries(Srqs),
      .IsSwept(1'b0)
  ) u_setups (
      .clk_i,
      .clear_i,
      .read_i(laps_i[2].valid),
      .read_index_i(read_index),
      .read_data_o(setup_o),
      .write_i(writes_i && creates_i),
      .write_index_i(write_index),
      .write_data_i(setup)
  );

  riptide_table #(
      .T(srq_t),
      .Entries(Srqs),
      .Cleared(Valid)
  ) u_table (
      .clk_i,
      .clear_i,
      .read_i(laps_i[2].valid),
      .read_index_i(read_index),
      .read_data_o(srq_o),
      .write_i(writes_i),
      .write_index_i(write_index),
      .write_data_i(srq_i)
  );

  always_ff @(posedge clk_i) begin
    writes_q   <= {writes_q[Last-4:0], writes_i};
    is_stale_o <= writes_i || writes_q != 0;
  end
endmodule
