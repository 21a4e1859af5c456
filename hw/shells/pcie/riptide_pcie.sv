// SPDX-License-Identifier: BSD-2-Clause

// The core's host ports as TLPs, for any hard IP. It works in the core's clock, and only TLPs cross
// to the link's. Writes, reads, interrupts and completions leave through one queue, so none passes
// a write.
module riptide_pcie
  import riptide_pkg::*;
  import riptide_pcie_pkg::*;
#(
    parameter int Bytes = 64,
    // The size of BAR 0.
    parameter int BarBits = 20,
    // See `riptide_pcie_reader`.
    parameter int Patience = 1 << 24,
    parameter int Completions = 256
) (
    input logic      link_clk_i,
    input function_t function_i,

    // The host's requests, with the start of their payload.
    input  logic        request_valid_i,
    output logic        request_ready_o,
    input  tlp_t        request_i,
    input  logic [63:0] request_data_i,

    // Its completions. One that is bad, as its last beat says, is dropped.
    input  logic               answer_valid_i,
    output logic               answer_ready_o,
    input  tlp_t               answer_i,
    input  logic [8*Bytes-1:0] answer_data_i,
    input  logic               answer_last_i,
    input  logic               answer_is_bad_i,

    // To the host. A TLP has no gap.
    output logic               out_valid_o,
    input  logic               out_ready_i,
    output tlp_t               out_o,
    output logic [8*Bytes-1:0] out_data_o,
    output logic               out_last_o,

    // The rest faces the ports of the same names in `riptide_core`.
    input logic clk_i,
    input logic rst_i,

    output logic        bus_valid_o,
    input  logic        bus_ready_i,
    output logic        bus_write_o,
    output logic [24:0] bus_address_o,
    output logic [31:0] bus_data_o,
    input  logic        reply_valid_i,
    input  logic [31:0] reply_data_i,

    input  logic                    dma_valid_i,
    output logic                    dma_ready_o,
    input  logic                    dma_write_i,
    input  logic [            63:0] dma_address_i,
    input  logic [            12:0] dma_length_i,
    input  logic [$clog2(Tags)-1:0] dma_tag_i,
    input  logic [     8*Bytes-1:0] dma_data_i,
    input  logic                    dma_last_i,

    output logic                    completion_valid_o,
    output logic [$clog2(Tags)-1:0] completion_tag_o,
    output logic [            11:0] completion_offset_o,
    output logic [ $clog2(Bytes):0] completion_bytes_o,
    output logic [     8*Bytes-1:0] completion_data_o,
    output logic                    completion_last_o,
    output logic                    completion_failed_o,

    input logic                          interrupt_valid_i,
    input logic [$clog2(EventRings)-1:0] interrupt_vector_i
);
  if (BarBits < 17 || BarBits > 25) begin : gen_bad_bar
    $error("BAR 0 must have from 128 KiB to 32 MiB");
  end

  typedef struct packed {
    tlp_t tlp;
    logic [8*Bytes-1:0] data;
  } beat_t;

  // Lower ones go first.
  typedef enum logic [1:0] {
    Completer,
    Msix,
    Reader,
    Writer
  } source_e;

  function_t settings;
  beat_t answer, offers[4];
  tlp_t host_request;
  source_e source, source_q;
  logic [63:0] host_data;
  logic [31:0] msix_data, message;
  logic [3:0] offered, granted, ends;
  logic has_request, takes_request, has_answer, answer_ends, accesses, is_msix, has_room;
  logic writer_ready, reader_ready, is_inside_q, unused_last;

  riptide_synchronizer #(
      .Width($bits(function_t))
  ) u_settings (
      .clk_i,
      .clear_i(1'b0),
      .level_i(function_i),
      .level_o(settings)
  );

  riptide_crossing #(
      .T(logic [$bits(tlp_t)+63:0]),
      .Depth(PostedAccesses)
  ) u_requests (
      .rst_i,
      .write_clk_i(link_clk_i),
      .valid_i(request_valid_i),
      .ready_o(request_ready_o),
      .data_i({request_i, request_data_i}),
      .last_i(1'b1),
      .is_bad_i(1'b0),
      .read_clk_i(clk_i),
      .valid_o(has_request),
      .ready_i(takes_request),
      .data_o({host_request, host_data}),
      .last_o(unused_last)
  );

  // It holds the longest TLP that there can be.
  riptide_crossing #(
      .T(beat_t),
      .Depth(4096 / Bytes)
  ) u_answers (
      .rst_i,
      .write_clk_i(link_clk_i),
      .valid_i(answer_valid_i),
      .ready_o(answer_ready_o),
      .data_i({answer_i, answer_data_i}),
      .last_i(answer_last_i),
      .is_bad_i(answer_is_bad_i),
      .read_clk_i(clk_i),
      .valid_o(has_answer),
      .ready_i(1'b1),
      .data_o(answer),
      .last_o(answer_ends)
  );

  riptide_pcie_completer #(
      .Bytes  (Bytes),
      .BarBits(BarBits)
  ) u_completer (
      .valid_i(has_request),
      .ready_o(takes_request),
      .tlp_i(host_request),
      .data_i(host_data),
      .bus_valid_o(accesses),
      .bus_ready_i(is_msix || bus_ready_i),
      .bus_is_msix_o(is_msix),
      .reply_valid_i(reply_valid_i || accesses && is_msix && !bus_write_o),
      .reply_data_i(is_msix ? msix_data : reply_data_i),
      .valid_o(offered[Completer]),
      .ready_i(granted[Completer]),
      .tlp_o(offers[Completer].tlp),
      .data_o(offers[Completer].data),
      .last_o(ends[Completer]),
      .*
  );

  riptide_pcie_msix u_msix (
      .clk_i,
      .rst_i,
      .is_enabled_i(settings.msix_enabled),
      .is_masked_i(settings.msix_masked),
      .write_i(accesses && is_msix && bus_write_o),
      .address_i(bus_address_o[11:0]),
      .data_i(bus_data_o),
      .data_o(msix_data),
      .raises_i(interrupt_valid_i),
      .vector_i(interrupt_vector_i),
      .valid_o(offered[Msix]),
      .ready_i(granted[Msix]),
      .tlp_o(offers[Msix].tlp),
      .message_o(message)
  );

  riptide_pcie_reader #(
      .Bytes(Bytes),
      .Patience(Patience),
      .Completions(Completions)
  ) u_reader (
      .is_master_i(settings.is_master),
      .has_extended_tags_i(settings.has_extended_tags),
      .max_read_i(settings.max_read),
      .valid_i(dma_valid_i && !dma_write_i),
      .ready_o(reader_ready),
      .address_i(dma_address_i),
      .length_i(dma_length_i),
      .tag_i(dma_tag_i),
      .request_valid_o(offered[Reader]),
      .request_ready_i(granted[Reader]),
      .request_o(offers[Reader].tlp),
      .answer_valid_i(has_answer),
      .answer_i(answer.tlp),
      .answer_data_i(answer.data),
      .answer_last_i(answer_ends),
      .*
  );

  riptide_pcie_writer #(
      .Bytes(Bytes)
  ) u_writer (
      .clk_i,
      .rst_i,
      .max_payload_i(settings.max_payload),
      .valid_i(offered[Writer]),
      .ready_o(writer_ready),
      .address_i(dma_address_i),
      .length_i(dma_length_i),
      .data_i(dma_data_i),
      .last_i(dma_last_i),
      .ready_i(granted[Writer]),
      .tlp_o(offers[Writer].tlp),
      .data_o(offers[Writer].data),
      .last_o(ends[Writer])
  );

  assign bus_valid_o = accesses && !is_msix;
  assign dma_ready_o = dma_write_i ? writer_ready : reader_ready;
  assign offered[Writer] = dma_valid_i && dma_write_i;
  assign {offers[Msix].data, offers[Reader].data} = {(8 * Bytes)'(message), (8 * Bytes)'(0)};
  assign {ends[Msix], ends[Reader]} = '1;
  assign source = is_inside_q ? source_q : source_e'(2'(lowest(256'(offered))));
  assign granted = 4'(has_room) << source;

  always_ff @(posedge clk_i) begin
    if (offered[source] && has_room) {source_q, is_inside_q} <= {source, !ends[source]};
    if (rst_i) is_inside_q <= 1'b0;
  end

  riptide_crossing #(
      .T(beat_t),
      .Depth(4 * MaxPayload / Bytes)
  ) u_out (
      .rst_i,
      .write_clk_i(clk_i),
      .valid_i(offered[source]),
      .ready_o(has_room),
      .data_i(offers[source]),
      .last_i(ends[source]),
      .is_bad_i(source != Completer && !settings.is_master),
      .read_clk_i(link_clk_i),
      .valid_o(out_valid_o),
      .ready_i(out_ready_i),
      .data_o({out_o, out_data_o}),
      .last_o(out_last_o)
  );
endmodule
