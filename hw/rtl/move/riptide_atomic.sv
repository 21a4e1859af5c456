// SPDX-License-Identifier: BSD-2-Clause

// Carries out one atomic at a time: reads the word, and writes it back unless a compare differs.
// The next atomic's read follows this one's write on the bus, so they are atomic among this NIC's
// QPs.
module riptide_atomic
  import riptide_host_pkg::*;
#(
    parameter int Bytes = 64
) (
    input logic clk_i,
    input logic rst_i,

    input  logic        valid_i,
    output logic        ready_o,
    input  access_job_t job_i,

    output logic                 read_valid_o,
    input  logic                 read_ready_i,
    output read_t                read_o,
    input  piece_t               piece_i,
    input  logic   [8*Bytes-1:0] piece_data_i,

    output logic   write_valid_o,
    input  logic   write_ready_i,
    output write_t write_o,

    output atomic_result_t result_o,

    input  logic drain_i,
    output logic drained_o,
    output logic busy_o
);
  typedef enum logic [2:0] {
    Idle,
    Read,
    Wait,
    Compute,
    Decide,
    Write,
    Done
  } state_e;

  state_e state_q;
  atomic_t atomic_q;
  logic [63:0] address_q, original_q, sum_q;
  logic failed_q, is_equal_q, drains_q, is_refused, unused;

  assign is_refused = job_i.failed || job_i.address[2:0] != 0;
  assign ready_o = state_q == Idle;
  assign read_valid_o = state_q == Read;
  assign read_o = '{address: address_q, length: 13'd8, token: '0};
  assign write_valid_o = state_q == Write;
  assign write_o = '{is_interrupt: 1'b0, address: address_q, length: 6'd8,
      data: 256'(atomic_q.operands.value)};
  assign result_o = '{valid: state_q == Done, failed: failed_q, original: original_q};
  assign busy_o = state_q != Idle || drains_q;
  assign unused = ^{job_i, piece_i, piece_data_i};

  always_ff @(posedge clk_i) begin
    unique case (state_q)
      Idle:
      if (valid_i) begin
        atomic_q  <= atomic_t'(job_i.job.data);
        address_q <= job_i.address;
        failed_q  <= is_refused;
        state_q   <= is_refused ? Done : Read;
      end
      Read: if (read_ready_i) state_q <= Wait;
      // An aligned word comes in one piece.
      Wait:
      if (piece_i.valid[ReaderAtomic]) begin
        if (piece_i.bytes != 0) original_q <= piece_data_i[63:0];
        failed_q <= piece_i.failed;
        if (piece_i.last) state_q <= piece_i.failed ? Done : Compute;
      end
      Compute: begin
        sum_q <= original_q + atomic_q.operands.value;
        is_equal_q <= original_q == atomic_q.operands.compare;
        state_q <= Decide;
      end
      Decide: begin
        if (atomic_q.is_add) atomic_q.operands.value <= sum_q;
        state_q <= atomic_q.is_add || is_equal_q ? Write : Done;
      end
      Write: if (write_ready_i) state_q <= Done;
      default: state_q <= Idle;
    endcase
    drains_q  <= drain_i || drains_q && state_q != Idle;
    drained_o <= drains_q && state_q == Idle;
    if (rst_i) begin
      state_q  <= Idle;
      drains_q <= 1'b0;
    end
  end
endmodule
