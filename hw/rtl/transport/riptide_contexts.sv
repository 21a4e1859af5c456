// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// The QP table. Stage 0 reads a context, which is there in stage 2, and the last stage writes it.
module riptide_contexts
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_qp_pkg::*;
  import riptide_order_pkg::*;
  import riptide_turn_pkg::*;
#(
    parameter int Qps = 1024,
    parameter capabilities_t Without = '0
) (
    input logic   clk_i,
    input clear_t clear_i,

    input  lap_t    laps_i[Stages],
    output qp_t     qp_o,
    input  logic    commits_i,
    /* verilator lint_off UNUSEDSIGNAL */
    input  effect_t effect_i,
    input  order_t  order_i
    /* verilator lint_on UNUSEDSIGNAL */
);
  // The fields of a context after those that commands write.
  typedef logic [$bits(qp_t)-$bits(setup_t)-$bits(qp_attributes_t)-1:0] changing_t;

  localparam qp_t Valid = '{valid: 1'b1, requester: '0, responder: '0, default: '0};
  localparam setup_t Number = '{number: '1, default: '0};

  setup_t setup;
  qp_attributes_t attributes;
  changing_t changing;
  logic [31:0] read_index, write_index;

  assign read_index  = 32'(laps_i[0].turn.origin.number);
  assign write_index = 32'(laps_i[Stages-1].turn.origin.number);

  always_comb begin
    qp_o = qp_t'(changing);
    qp_o.setup = setup;
    qp_o.attributes = attributes;
    qp_o = trimmed(qp_o, Without);
  end

  riptide_table #(
      .T(setup_t),
      .Entries(Qps),
      .Cleared(Number)
  ) u_setups (
      .clk_i,
      .clear_i,
      .read_i(laps_i[0].valid),
      .read_index_i(read_index),
      .read_data_o(setup),
      .write_i(commits_i && effect_i.writes_setup),
      .write_index_i(write_index),
      .write_data_i(order_i.setup)
  );

  riptide_table #(
      .T(qp_attributes_t),
      .Entries(Qps),
      .IsSwept(1'b0)
  ) u_attributes (
      .clk_i,
      .clear_i,
      .read_i(laps_i[0].valid),
      .read_index_i(read_index),
      .read_data_o(attributes),
      .write_i(commits_i && effect_i.writes_attributes),
      .write_index_i(write_index),
      .write_data_i(order_i.attributes)
  );

  riptide_table #(
      .T(changing_t),
      .Entries(Qps),
      .Cleared(changing_t'(Valid))
  ) u_changing (
      .clk_i,
      .clear_i,
      .read_i(laps_i[0].valid),
      .read_index_i(read_index),
      .read_data_o(changing),
      .write_i(commits_i),
      .write_index_i(write_index),
      .write_data_i(changing_t'(trimmed(laps_i[Stages-1].qp, Without)))
  );
endmodule
