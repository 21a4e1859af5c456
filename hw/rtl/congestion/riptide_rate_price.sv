// SPDX-License-Identifier: BSD-2-Clause

// Works out what a packet costs: 125 for each byte that it takes on the wire, with its FCS,
// preamble and gap, but without any VLAN tag. It takes five cycles, and never waits.
module riptide_rate_price
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
  import riptide_host_pkg::*;
  import riptide_rate_pkg::*;
(
    input logic clk_i,
    input logic rst_i,

    input  logic          valid_i,
    input  rate_request_t request_i,
    output logic          valid_o,
    output priced_t       priced_o
);
  logic [3:0] valid_q;
  rate_request_t [3:0] requests_q;
  length_t headers_q, framed_q, bytes_q;
  logic [15:0] tripled_q;
  logic [20:0] scaled_q;
  logic unused;

  assign unused = ^requests_q[3];

  always_ff @(posedge clk_i) begin
    valid_q <= rst_i ? '0 : {valid_q[2:0], valid_i};
    valid_o <= valid_q[3];
    if (valid_i || valid_q != 0) begin
      requests_q <= {requests_q[2:0], request_i};

      headers_q <= headers_of(decode(requests_q[0].opcode));
      framed_q <= requests_q[0].length + (requests_q[0].is_ipv4 ? 14'd82 : 14'd102);

      bytes_q <= framed_q + headers_q;

      tripled_q <= 16'(bytes_q) + 16'({bytes_q, 1'b0});
      scaled_q <= {bytes_q, 7'b0};

      priced_o <= '{operation: requests_q[3].operation, qp: requests_q[3].qp, default: '0};
      if (requests_q[3].operation == RateCharge) begin
        priced_o.length <= requests_q[3].length;
        priced_o.price  <= scaled_q - 21'(tripled_q);
      end
    end
  end
endmodule
