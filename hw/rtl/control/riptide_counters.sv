// SPDX-License-Identifier: BSD-2-Clause

// The counters. Their totals are in a memory, behind one adder. Each gathers its news in a few
// flip-flops until it is visited, so all can count at once, and a read is exact.
//
// A visit takes three cycles: it fetches the total and the news, adds them, and stores the sum. The
// next begins only then, so it always finds the stored sum. Visits go round the counters, and a
// read takes the place of at most every other one.
module riptide_counters
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
#(
    parameter int CountVectors = 4
) (
    input logic   clk_i,
    input logic   rst_i,
    input clear_t clear_i,

    input counts_t [CountVectors-1:0] counts_i,
    // The lengths of the frames that `TxPackets` and `RxPackets` count.
    input length_t                    tx_length_i,
    input length_t                    rx_length_i,

    // A read stays until `valid_o`, which is a pulse.
    input  logic                          reads_i,
    input  logic [$clog2(NumCounter)-1:0] index_i,
    output logic                          valid_o,
    output logic [                  63:0] value_o
);
  localparam int Bits = $clog2(NumCounter);
  // Each counter is visited within this many cycles.
  localparam int Round = 2 * 3 * NumCounter;
  localparam int Planes = $clog2(CountVectors + 1);
  localparam int NewsBits = $clog2(Round + 1) + $bits(length_t);

  typedef enum logic [1:0] {
    Fetch,
    Add,
    Store
  } phase_e;

  (* ram_style = "distributed" *) logic [63:0] totals[1<<Bits];
  logic [NewsBits-1:0] news[1<<Bits];
  phase_e phase_q;
  // How many vectors count each counter, as a binary number with one plane for each digit.
  counts_t [Planes-1:0] planes_d, planes_q;
  length_t tx_length_q, rx_length_q;
  logic [63:0] total_q;
  logic [NewsBits-1:0] fetched_q;
  logic [Bits-1:0] index_q, stored_q, sweep_q;
  logic is_read_q, clears_q, unused;

  assign unused = ^{clear_i.index, planes_q};

  always_comb begin
    planes_d = '0;
    for (int i = 0; i < CountVectors; i++) begin
      automatic counts_t carry = counts_i[i];
      for (int digit = 0; digit < Planes; digit++) begin
        planes_d[digit] ^= carry;
        carry &= ~planes_d[digit];
      end
    end
  end

  always_ff @(posedge clk_i) begin
    planes_q <= planes_d;
    tx_length_q <= tx_length_i;
    rx_length_q <= rx_length_i;
    clears_q <= rst_i || clear_i.valid;
    valid_o <= phase_q == Add && is_read_q;

    unique case (phase_q)
      Fetch: begin
        total_q <= clears_q ? '0 : totals[index_q];
        fetched_q <= clears_q ? '0 : news[index_q];
        stored_q <= index_q;
        phase_q <= Add;
      end
      Add: begin
        value_o <= total_q + 64'(fetched_q);
        phase_q <= Store;
      end
      default: begin
        is_read_q <= reads_i && !is_read_q;
        if (reads_i && !is_read_q) begin
          index_q <= index_i;
        end else begin
          index_q <= sweep_q;
          sweep_q <= sweep_q == Bits'(NumCounter - 1) ? '0 : sweep_q + 1'b1;
        end
        phase_q <= Fetch;
      end
    endcase
    if (rst_i) begin
      phase_q   <= Fetch;
      sweep_q   <= '0;
      is_read_q <= 1'b0;
    end
  end

  always_ff @(posedge clk_i) if (phase_q == Store) totals[stored_q] <= value_o;

  for (genvar i = 0; i < NumCounter; i++) begin : gen_counter
    localparam bit IsBytes = i == int'(CounterTxBytes) || i == int'(CounterRxBytes);
    localparam int Width = IsBytes ? NewsBits : $clog2(Round * CountVectors + 1);
    logic [Width-1:0] amount, news_q;

    if (IsBytes) begin : gen_bytes
      // The counter before it counts the frames.
      assign amount = !planes_q[0][i-1] ? '0
          : Width'(i == int'(CounterTxBytes) ? tx_length_q : rx_length_q);
    end else begin : gen_occurrences
      always_comb begin
        amount = '0;
        for (int digit = 0; digit < Planes; digit++) amount[digit] = planes_q[digit][i];
      end
    end

    assign news[i] = NewsBits'(news_q);

    always_ff @(posedge clk_i)
      news_q <= clears_q || phase_q == Fetch && index_q == Bits'(i) ? amount : news_q + amount;
  end

  for (genvar i = NumCounter; i < 1 << Bits; i++) begin : gen_spare
    assign news[i] = '0;
  end
endmodule
