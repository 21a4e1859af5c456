// SPDX-License-Identifier: BSD-2-Clause

// A queue of frames between two clocks. A frame shows only once it is whole, and then has no gap.
// Only two Gray counts cross: of the frames written, and of the beats read.
module riptide_crossing #(
    parameter type T = logic,
    // In beats. Without `Drops`, no frame may be longer.
    parameter int Depth = 16,
    // A frame that finds no room is dropped, and does not wait.
    parameter bit Drops = 1'b0
) (
    // Asynchronous.
    input logic rst_i,

    input  logic write_clk_i,
    input  logic valid_i,
    output logic ready_o,
    input  T     data_i,
    input  logic last_i,
    // With the last beat: drop the frame.
    input  logic is_bad_i,

    input  logic read_clk_i,
    output logic valid_o,
    input  logic ready_i,
    output T     data_o,
    output logic last_o
);
  localparam int Bits = $clog2(Depth);

  if (Depth != 1 << Bits || Depth < 4) begin : gen_bad_depth
    $error("a crossing's depth must be a power of two, and at least 4");
  end

  typedef logic [Bits:0] count_t;

  function automatic count_t gray(count_t count);
    return count ^ count >> 1;
  endfunction

  logic [$bits(T):0] memory[Depth];
  count_t write_q, start_q, frames_q, frames_gray_q, frames_seen;
  count_t read_q, read_gray_q, read_seen, begun_q;
  logic write_rst, read_rst, is_full, is_lost_q, writes, has_read_q, is_inside, loads;

  riptide_reset u_write_reset (
      .clk_i(write_clk_i),
      .rst_i,
      .rst_o(write_rst)
  );

  riptide_synchronizer #(
      .Width(Bits + 1)
  ) u_read_count (
      .clk_i  (write_clk_i),
      .clear_i(write_rst),
      .level_i(read_gray_q),
      .level_o(read_seen)
  );

  assign is_full = gray(write_q ^ count_t'(Depth)) == read_seen;
  assign ready_o = Drops || !is_full && !write_rst;
  assign writes  = valid_i && !is_full && !is_lost_q;

  always_ff @(posedge write_clk_i) begin
    if (writes) memory[write_q[Bits-1:0]] <= {last_i, data_i};
  end

  always_ff @(posedge write_clk_i or posedge write_rst) begin
    if (write_rst) begin
      {write_q, start_q, frames_q, frames_gray_q, is_lost_q} <= '0;
    end else if (valid_i && ready_o) begin
      is_lost_q <= !writes && !last_i;
      write_q   <= writes && !(last_i && is_bad_i) ? write_q + 1'b1 : start_q;
      if (writes && last_i && !is_bad_i) begin
        start_q <= write_q + 1'b1;
        frames_q <= frames_q + 1'b1;
        frames_gray_q <= gray(frames_q + 1'b1);
      end
    end
  end

  riptide_reset u_read_reset (
      .clk_i(read_clk_i),
      .rst_i,
      .rst_o(read_rst)
  );

  riptide_synchronizer #(
      .Width(Bits + 1)
  ) u_frame_count (
      .clk_i  (read_clk_i),
      .clear_i(read_rst),
      .level_i(frames_gray_q),
      .level_o(frames_seen)
  );

  assign is_inside = has_read_q && !last_o;
  assign loads = (is_inside || gray(begun_q) != frames_seen) && (!valid_o || ready_i);

  always_ff @(posedge read_clk_i) begin
    if (loads) {last_o, data_o} <= memory[read_q[Bits-1:0]];
  end

  always_ff @(posedge read_clk_i or posedge read_rst) begin
    if (read_rst) begin
      {read_q, read_gray_q, begun_q, has_read_q, valid_o} <= '0;
    end else begin
      valid_o <= loads || valid_o && !ready_i;
      if (loads) {read_q, read_gray_q, has_read_q} <= {read_q + 1'b1, gray(read_q + 1'b1), 1'b1};
      if (loads && !is_inside) begun_q <= begun_q + 1'b1;
    end
  end
endmodule
