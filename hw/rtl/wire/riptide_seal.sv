// SPDX-License-Identifier: BSD-2-Clause

// Puts the ICRC into a frame that has zeros in its place. It is three cycles deep.
module riptide_seal
  import riptide_pkg::*;
#(
    parameter int Bytes = 64,
    // What goes along with a beat.
    parameter type T = logic
) (
    input logic clk_i,
    input logic rst_i,
    input logic advances_i,

    input logic                  valid_i,
    input logic    [8*Bytes-1:0] data_i,
    input T                      side_i,
    input length_t               position_i,
    input logic                  is_roce_i,
    input logic                  has_vlan_i,
    input logic                  is_ipv6_i,
    // Where the ICRC starts, which is never at a multiple of four.
    input length_t               end_i,

    output logic               valid_o,
    output logic [8*Bytes-1:0] data_o,
    output T                   side_o,
    output logic               busy_o
);
  localparam int LaneBits = $clog2(Bytes);

  typedef struct packed {
    logic valid;
    logic [8*Bytes-1:0] data;
    T side;
    // The ICRC starts in this beat, at `lane`.
    logic starts;
    logic [LaneBits-1:0] lane;
  } stage_t;

  stage_t summed_q, rewound_q;
  logic [31:0] state, icrc_q;
  logic [15:0] rest_q;
  logic [LaneBits-1:0] zeros;
  logic [8*Bytes+15:0] placed;

  riptide_icrc #(
      .Bytes(Bytes)
  ) u_icrc (
      .clk_i,
      .valid_i(valid_i && advances_i),
      .position_i,
      .data_i,
      .has_vlan_i,
      .is_ipv6_i,
      .end_i,
      .state_o(state)
  );

  // The state has run on over zeros to the end of the beat. Each step takes a power of two of them
  // back.
  assign zeros = -summed_q.lane;

  for (genvar step = 0; step < LaneBits; step++) begin : gen_rewind
    logic [31:0] given, rewound;
    if (step == 0) begin : gen_first
      assign given = state;
    end else begin : gen_later
      assign given = gen_rewind[step-1].rewound;
    end
    for (genvar i = 0; i < 32; i++) begin : gen_bit
      localparam logic [31:0] Row = riptide_crc_pkg::rewind_row(8 << step, i);
      assign rewound[i] = (step == 1 || step > 1 && zeros[step]) ? ^(given & Row) : given[i];
    end
  end

  assign placed = rewound_q.starts
      ? (8 * Bytes + 16)'(icrc_q) << 16 + 32 * rewound_q.lane[LaneBits-1:2] : '0;
  assign busy_o = summed_q.valid || rewound_q.valid || valid_o;

  always_ff @(posedge clk_i) begin
    if (advances_i) begin
      summed_q <= '{
          valid: valid_i,
          data: data_i,
          side: side_i,
          starts: is_roce_i && end_i >> LaneBits == position_i >> LaneBits,
          lane: end_i[LaneBits-1:0]
      };
      rewound_q <= summed_q;
      icrc_q <= ~gen_rewind[LaneBits-1].rewound;
      {valid_o, side_o} <= {rewound_q.valid, rewound_q.side};
      if (rewound_q.valid)
        {rest_q, data_o} <= placed | (8 * Bytes + 16)'(rewound_q.data) | (8 * Bytes + 16)'(rest_q);
    end
    if (rst_i) {summed_q.valid, rewound_q.valid, valid_o, rest_q} <= '0;
  end

  logic unused;
  assign unused = ^rewound_q.lane;
endmodule
