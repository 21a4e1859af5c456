// SPDX-License-Identifier: BSD-2-Clause

// The key table, which decides every access to registered memory.
module riptide_keys
  import riptide_pkg::*;
  import riptide_call_pkg::*;
#(
    parameter int Keys = 1024
) (
    input logic clk_i,
    input logic rst_i,
    input logic clear_i,
    input logic [16:0] clear_index_i,

    input  key_request_t request_i,
    output key_result_t  result_o,
    input  generation_t  generation_i,
    // The table has changed, and may have taken that generation.
    output logic         writes_o
);
  typedef struct packed {
    logic valid;
    logic is_fast;
    logic is_granted;
    logic [31:0] key;
    logic [19:0] domain;
    // The rights to write, read and do atomics.
    logic [3:0] access;
    logic [63:0] address;
    logic [47:0] length;
    pages_t pages;
    generation_t generation;
  } entry_t;

  entry_t entry, written;
  logic [31:0] index;
  logic [64:0] offset, last;
  logic is_read_q, is_named, is_own, is_current, is_inside, is_loadable, is_dma;

  assign index = (request_i.key >> 8) & 32'(Keys - 1);

  riptide_table #(
      .T(entry_t),
      .Entries(Keys),
      .Cleared($bits(entry.valid))
  ) u_table (
      .clk_i,
      .clear_i,
      .clear_index_i,
      .read_index_i(index),
      .read_o(entry),
      .write_i(writes_o),
      .write_index_i(index),
      .write_data_i(written)
  );

  assign is_dma = request_i.operation == KeyLocal && request_i.key == DmaKey;
  assign is_named = entry.valid && entry.key[31:8] == request_i.key[31:8];
  assign is_own = is_named
      && (entry.domain == request_i.who.domain || request_i.operation == KeyWindow);
  assign is_current = is_own && entry.is_granted && entry.key[7:0] == request_i.key[7:0];
  assign offset = 65'(request_i.address) - 65'(entry.address);
  assign is_inside = offset[64:48] == 0 && 49'(offset[47:0]) + 49'(request_i.length[31:0]) <=
      49'(entry.length);
  assign last = 65'(request_i.address) + 65'(request_i.length);
  assign is_loadable = pages_fit(request_i.pages, request_i.length) && last <= 65'd1 << 64;

  always_comb begin
    written = '{
        valid: 1'b1,
        is_fast: request_i.is_fast,
        is_granted: !request_i.is_fast,
        key: request_i.key,
        domain: request_i.who.domain,
        access: request_i.access[3:0],
        address: request_i.address,
        length: request_i.length[47:0],
        pages: load_pages(request_i.pages),
        generation: generation_i
    };
    result_o = '{done: is_read_q, pages: entry.pages, generation: entry.generation,
        offset: 64'(offset[47:0]), default: '0};
    unique case (request_i.operation)
      KeyRegister: begin
        result_o.refused = !(is_own && request_i.who.privileged && entry.is_fast
            && !entry.is_granted && is_loadable);
        {written.is_fast, written.is_granted} = 2'b11;
      end
      KeyInvalidate: begin
        result_o.refused = !(is_own && entry.is_fast && (is_current || !entry.is_granted));
        {written.is_fast, written.is_granted} = 2'b10;
      end
      // Entry 0 would hold the DMA key and the key 0.
      KeyWrite: result_o.refused = index == 0 || entry.valid && !is_named || !request_i.is_fast
          && !is_loadable;
      KeyDestroy: {result_o.refused, written.valid} = {!is_named, 1'b0};
      default: result_o.refused =
          !(is_current && is_inside && (request_i.access[3:0] & ~entry.access) == 0);
    endcase
    if (is_dma) begin
      {result_o.refused, result_o.pages, result_o.offset} = {!request_i.who.privileged || last[64],
          pages_t'(0), request_i.address};
    end
  end

  assign writes_o = is_read_q && !result_o.refused && request_i.operation >= KeyRegister;

  always_ff @(posedge clk_i) is_read_q <= request_i.valid && !is_read_q && !rst_i;

  logic unused;
  assign unused = ^request_i.access;
endmodule
