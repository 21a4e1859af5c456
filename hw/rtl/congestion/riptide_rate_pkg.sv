// SPDX-License-Identifier: BSD-2-Clause

// The state of DCQCN. Rates are in Mb/s.
package riptide_rate_pkg;
  import riptide_pkg::*;
  import riptide_host_pkg::*;

  // A byte costs 125, and 128 ns earn twice the rate. A QP hears late that it is in debt, so there
  // is room for the cost of 250 full packets.
  typedef logic signed [27:0] balance_t;

  typedef struct packed {
    logic is_slowed;
    logic [19:0] current;
    logic [19:0] target;
    // The estimate of how often there is congestion, with 20 bits after the point.
    logic [20:0] alpha;
    time_t period_start;
    logic [30:0] bytes;
    // The steps since the last CNP, by time and by data.
    logic [5:0] time_steps;
    logic [5:0] data_steps;
    // It may send while this is not negative.
    balance_t credit;
    // When it last earned credit, in units of 128 ns.
    logic [23:0] credited;
  } rate_t;

  // A request with what it costs. Only a charge has a length and a price.
  typedef struct packed {
    rate_operation_e operation;
    index_t qp;
    length_t length;
    logic [20:0] price;
  } priced_t;
endpackage
