// SPDX-License-Identifier: BSD-2-Clause

// Turns one of the core's writes into TLPs. They are cut at multiples of the payload limit from its
// first double word, so that the data only ever moves by up to 3 bytes.
module riptide_pcie_writer
  import riptide_pcie_pkg::*;
#(
    parameter int Bytes = 64
) (
    input logic clk_i,
    input logic rst_i,
    input logic [2:0] max_payload_i,

    // The last beat is taken only with the last of the TLPs, so that nothing can overtake them.
    input  logic               valid_i,
    output logic               ready_o,
    input  logic [       63:0] address_i,
    input  logic [       12:0] length_i,
    input  logic [8*Bytes-1:0] data_i,
    input  logic               last_i,

    // There is a beat whenever `valid_i` is set.
    input  logic               ready_i,
    output tlp_t               tlp_o,
    output logic [8*Bytes-1:0] data_o,
    output logic               last_o
);
  // Positions count from the start of the first double word.
  logic [12:0] sent_q, limit_q, first, past, start, stop;
  logic [23:0] carry_q;
  logic ends;

  assign first = 13'(address_i[1:0]);
  assign past = first + length_i;
  assign start = sent_q < limit_q ? first : sent_q & -limit_q;
  assign stop = past - (sent_q & -limit_q) < limit_q ? past : (sent_q & -limit_q) + limit_q;
  assign ends = past - sent_q <= 13'(Bytes);

  assign tlp_o = request(TlpWrite, {address_i[63:12], address_i[11:0] + 12'(start - first)},
      stop - start);
  assign data_o = (8 * Bytes)'({data_i, carry_q} >> {2'd3 - address_i[1:0], 3'd0});
  assign last_o = stop - sent_q <= 13'(Bytes);
  assign ready_o = ready_i && (!last_i || ends);

  always_ff @(posedge clk_i) begin
    if (valid_i && ready_i)
      {sent_q, carry_q} <= {ends ? '0 : sent_q + 13'(Bytes), data_i[8*Bytes-1-:24]};
    if (!valid_i && sent_q == 0 || valid_i && ready_i && ends) limit_q <= limit_of(max_payload_i);
    if (rst_i) sent_q <= '0;
  end
endmodule
