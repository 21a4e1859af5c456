// SPDX-License-Identifier: BSD-2-Clause

// Puts the ICRC into a frame that has zeros in its place, in seven stages that never stop.
//
// Stages 1 to 4 run the CRC, which goes on over zeros to the end of the beat. Stages 5 and 6 take
// those zeros back, and stage 7 puts the ICRC in its place.
module riptide_seal
  import riptide_pkg::*;
#(
    parameter int Bytes = 64,
    // What goes along with a beat.
    parameter type T = logic
) (
    input logic clk_i,
    input logic rst_i,

    input logic                  valid_i,
    input logic    [8*Bytes-1:0] data_i,
    input T                      side_i,
    input length_t               position_i,
    input logic                  is_roce_i,
    input logic                  has_vlan_i,
    input logic                  is_ipv6_i,
    // Where the ICRC starts, which is always two bytes past a multiple of four.
    input length_t               start_i,

    output logic               valid_o,
    output logic [8*Bytes-1:0] data_o,
    output T                   side_o,
    output logic               busy_o
);
  localparam int LaneBits = $clog2(Bytes);

  typedef struct packed {
    T side;
    // The ICRC starts in this beat, and so many whole words follow the one that it starts in.
    logic starts;
    logic [3:0] words;
  } tag_t;

  logic [6:1] valid_q;
  logic [8*Bytes-1:0] data1_q, data2_q, data3_q, data4_q, data5_q, data6_q;
  tag_t [6:1] tags_q;
  tag_t tag;
  logic [31:0] state, rewound_q, icrc_q;
  logic [LaneBits-3:0] words;
  // The half of an ICRC that belongs to the next beat.
  logic [15:0] rest_q;
  logic unused;

  assign words = ~start_i[LaneBits-1:2];
  assign tag = '{
          side: side_i,
          starts: is_roce_i && start_i[13:LaneBits] == position_i[13:LaneBits],
          words: 4'(words)
      };
  assign busy_o = valid_q != 0 || valid_o;
  assign unused = ^start_i;

  riptide_icrc #(
      .Bytes(Bytes)
  ) u_icrc (
      .clk_i,
      .valid_i,
      .position_i,
      .data_i,
      .has_vlan_i,
      .is_ipv6_i,
      .end_i  ('0),
      .state_o(state)
  );

  for (genvar i = 0; i < 32; i++) begin : gen_bit
    localparam logic [3:0][31:0] Near = {
      riptide_crc_pkg::rewind_row(8 * 14, i),
      riptide_crc_pkg::rewind_row(8 * 10, i),
      riptide_crc_pkg::rewind_row(8 * 6, i),
      riptide_crc_pkg::rewind_row(8 * 2, i)
    };
    localparam logic [3:0][31:0] Far = {
      riptide_crc_pkg::rewind_row(8 * 48, i),
      riptide_crc_pkg::rewind_row(8 * 32, i),
      riptide_crc_pkg::rewind_row(8 * 16, i),
      riptide_crc_pkg::rewind_row(0, i)
    };

    always_ff @(posedge clk_i) begin
      if (valid_q[4] && tags_q[4].starts) rewound_q[i] <= ^(state & Near[tags_q[4].words[1:0]]);
      if (valid_q[5] && tags_q[5].starts) icrc_q[i] <= ~^(rewound_q & Far[tags_q[5].words[3:2]]);
    end
  end

  always_ff @(posedge clk_i) begin
    valid_q <= {valid_q[5:1], valid_i};
    tags_q  <= {tags_q[5:1], tag};
    if (valid_i) data1_q <= data_i;
    if (valid_q[1]) data2_q <= data1_q;
    if (valid_q[2]) data3_q <= data2_q;
    if (valid_q[3]) data4_q <= data3_q;
    if (valid_q[4]) data5_q <= data4_q;
    if (valid_q[5]) data6_q <= data5_q;

    valid_o <= valid_q[6];
    if (valid_q[6]) begin
      automatic logic [8*Bytes+15:0] placed = (8 * Bytes + 16)'(rest_q);

      for (int i = 0; i < Bytes / 4; i++) begin
        if (tags_q[6].starts && tags_q[6].words == 4'(Bytes / 4 - 1 - i))
          placed[32*i+16+:32] = icrc_q;
      end
      data_o <= data6_q | placed[8*Bytes-1:0];
      rest_q <= placed[8*Bytes+:16];
      side_o <= tags_q[6].side;
    end
    if (rst_i) begin
      valid_q <= '0;
      rest_q  <= '0;
    end
  end
endmodule
