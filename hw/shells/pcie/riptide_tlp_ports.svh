// SPDX-License-Identifier: BSD-2-Clause

// The signals between an adapter and `riptide_nic`, which `riptide_pcie` describes. The module that
// includes this has `Bytes`, and imports `riptide_pcie_pkg`.
function_t settings;
tlp_t host_request, answer, out;
logic [63:0] request_data;
logic [8*Bytes-1:0] answer_data, out_data;
logic request_valid, request_ready, answer_valid, answer_ready, answer_last, answer_is_bad;
logic out_valid, out_ready, out_last;

`ifndef RIPTIDE_ADAPTER_TLPS
`define RIPTIDE_ADAPTER_TLPS \
    .function_o(settings), .request_valid_o(request_valid), .request_ready_i(request_ready), \
    .request_o(host_request), .request_data_o(request_data), .answer_valid_o(answer_valid), \
    .answer_ready_i(answer_ready), .answer_o(answer), .answer_data_o(answer_data), \
    .answer_last_o(answer_last), .answer_is_bad_o(answer_is_bad), .out_valid_i(out_valid), \
    .out_ready_o(out_ready), .out_i(out), .out_data_i(out_data), .out_last_i(out_last)
`define RIPTIDE_NIC_TLPS \
    .function_i(settings), .request_valid_i(request_valid), .request_ready_o(request_ready), \
    .request_i(host_request), .request_data_i(request_data), .answer_valid_i(answer_valid), \
    .answer_ready_o(answer_ready), .answer_i(answer), .answer_data_i(answer_data), \
    .answer_last_i(answer_last), .answer_is_bad_i(answer_is_bad), .out_valid_o(out_valid), \
    .out_ready_i(out_ready), .out_o(out), .out_data_o(out_data), .out_last_o(out_last)
`endif
