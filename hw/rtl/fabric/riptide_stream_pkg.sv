// SPDX-License-Identifier: BSD-2-Clause

// What the transport pipeline and the stream port say to each other.
package riptide_stream_pkg;
  import riptide_abi_pkg::*;
  import riptide_pkg::*;

  // The frames that can be unacknowledged.
  localparam int StreamFrames = 128;
  localparam int MaxFrame = 1 << 24;
  localparam int MaxBuffers = 4096;

  typedef logic [24:0] frame_length_t;

  typedef struct packed {
    logic valid;
    bind_stream_t command;
    // The log2 of the QP's path MTU, less 8.
    logic [2:0] mtu_shift;
  } binding_t;

  typedef struct packed {
    logic valid;
    // How many buffers may have been used.
    logic [31:0] limit;
  } credit_t;

  // How far the QP of a turn has come.
  typedef struct packed {
    logic valid;
    logic [23:0] qp;
    logic sends;
    // Its oldest request, and how many bytes of that are over.
    index_t oldest;
    position_t acknowledged;
  } headway_t;

  typedef struct packed {
    logic is_bound;
    logic [23:0] qp;
    // The requests so far. Each frame that is taken makes one.
    index_t posted;
    // There is more to send than the QP has been told of.
    logic has_news;
  } stream_t;

  // One of those requests.
  typedef struct packed {
    send_header_t header;
    position_t start;
    // Until its end has come, only `filled` bytes are there, and its immediate may change.
    logic is_whole;
    frame_length_t filled;
  } stream_work_t;

  // What the port knows of a beat from the fabric.
  typedef struct packed {
    // It begins a frame of the stream.
    logic is_first;
    logic is_last;
    // It has all its bytes, or just those that the frame's length promises for the last beat.
    logic is_full;
    logic suits_end;
    // With the first beat: no buffer can take the frame, and the length that the frame promises.
    logic is_unfit;
    frame_length_t length;
  } stream_beat_t;
endpackage
