// SPDX-License-Identifier: BSD-2-Clause

// The counters. Their totals are in a memory, behind one adder. Each gathers its news in a few
// flip-flops until a sweep or a read comes by, so all can count at once, and a read is exact.
module riptide_counters
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
(
    input logic clk_i,
    input logic rst_i,
    input logic clear_i,

    input counts_t counts_i,
    // The lengths of the frames that `TxPackets` and `RxPackets` count.
    input length_t tx_length_i,
    input length_t rx_length_i,

    // A read takes the sweep's place, and may come in every other cycle.
    input  logic                          reads_i,
    input  logic [$clog2(NumCounter)-1:0] index_i,
    output logic [                  63:0] value_o
);
  localparam int Bits = $clog2(NumCounter);
  // The sweep comes round within this many cycles.
  localparam int Round = 2 * NumCounter;

  logic [63:0] totals[1<<Bits];
  logic [(1<<Bits)-1:0][31:0] news;
  logic [Bits-1:0] index, sweep_q;
  logic unused;

  assign index = reads_i ? index_i : sweep_q;
  assign value_o = clear_i ? '0 : totals[index] + 64'(news[index]);
  assign unused = ^counts_i;

  always_ff @(posedge clk_i) begin
    totals[index] <= value_o;
    if (!reads_i) sweep_q <= sweep_q == Bits'(NumCounter - 1) ? '0 : sweep_q + Bits'(1);
    if (rst_i) sweep_q <= '0;
  end

  for (genvar i = 0; i < 1 << Bits; i++) begin : gen_counter
    localparam bit IsBytes = i == int'(CounterTxBytes) || i == int'(CounterRxBytes);
    localparam int Width = $clog2(Round + 1) + (IsBytes ? $bits(length_t) : 0);
    logic [Width-1:0] amount, news_q;

    if (IsBytes) begin : gen_bytes
      assign amount = !counts_i[i-1] ? '0
          : Width'(i == int'(CounterTxBytes) ? tx_length_i : rx_length_i);
    end else if (i < NumCounter) begin : gen_occurrences
      assign amount = Width'(counts_i[i]);
    end else begin : gen_spare
      assign amount = '0;
    end
    assign news[i] = 32'(news_q);
    always_ff @(posedge clk_i) news_q <= amount + (clear_i || index == Bits'(i) ? '0 : news_q);
  end
endmodule
