// SPDX-License-Identifier: BSD-2-Clause

// The control region and the doorbell pages.
module riptide_registers
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
#(
    parameter int Qps = 1024,
    parameter int Cqs = 1024,
    parameter int Srqs = 256,
    parameter int Keys = 1024,
    parameter int Handles = 256,
    parameter int Contexts = 240,
    parameter int RecordBlocks = 1024,
    parameter capabilities_t Without = '0,
    parameter int LinkSpeed = 100_000,
    parameter int TimeScale = 1
) (
    input logic clk_i,
    // The bus is reset by the shell alone, and the rest also through the `Reset` register.
    input logic bus_rst_i,
    input logic rst_i,
    input logic clear_i,

    input  logic        bus_valid_i,
    output logic        bus_ready_o,
    input  logic        bus_write_i,
    input  logic [24:0] bus_address_i,
    input  logic [31:0] bus_data_i,
    output logic        reply_valid_o,
    input  logic        reply_ready_i,
    output logic [31:0] reply_data_o,

    input  logic [47:0] mac_i,
    input  logic        link_up_i,
    input  logic        is_ready_i,
    input  logic        is_fatal_i,
    output logic        resets_o,

    output logic      doorbell_valid_o,
    input  logic      doorbell_ready_i,
    output doorbell_t doorbell_o,

    output logic                               event_doorbell_o,
    output logic      [$clog2(EventRings)-1:0] event_ring_o,
    output logic      [                 63:12] command_ring_o,
    output logic      [                  15:0] commands_posted_o,
    output port_t                              port_o,
    output settings_t                          settings_o,
    output control_write_t                        control_write_o,

    // As `riptide_counters` has them.
    input counts_t counts_i,
    input length_t tx_length_i,
    input length_t rx_length_i,

    output logic busy_o
);
  localparam int DoorbellOffset = 'h1_0000;
  localparam capabilities_t Always = '{atomics: 1'b1, fast_registration: 1'b1, default: '0};

  logic [63:0] total;
  logic [31:0] tunables[NumTunable];
  logic [15:0] offset, counter;
  logic [12:0] page;
  logic [31:0] value;
  logic is_control, is_counter, writes, has_room, is_empty, is_enabled_q, is_started_q;
  port_t port_q;
  doorbell_t doorbell;

  assign offset = bus_address_i[15:0];
  assign is_control = bus_address_i < 25'(DoorbellOffset);
  assign page = bus_address_i[24:12] - 13'(DoorbellOffset >> 12);
  assign bus_ready_o = bus_write_i ? is_control || has_room || is_fatal_i : !reply_valid_o;
  assign writes = bus_valid_i && bus_write_i && offset[1:0] == 0;
  assign resets_o = writes && is_control && offset == RegisterReset && bus_data_i[0];
  assign event_doorbell_o = writes && is_control
      && offset - RegisterEventDoorbell < 16'(4 * EventRings);
  assign event_ring_o = offset[2+:$clog2(EventRings)];
  assign control_write_o = '{writes && is_control, offset, bus_data_i};
  // No context has the last number, which stands for any page beyond theirs.
  assign doorbell = '{page < 13'(Contexts) ? page[11:0] : '1, offset[11:9],
      {offset[8:2], bus_data_i[31:16]}, bus_data_i[15:0]};
  assign busy_o = !is_empty;

  riptide_fifo #(
      .T(doorbell_t),
      .Depth(64)
  ) u_doorbells (
      .clk_i,
      .rst_i,
      .valid_i(writes && !is_control),
      .ready_o(has_room),
      .data_i (doorbell),
      .valid_o(doorbell_valid_o),
      .ready_i(doorbell_ready_i),
      .data_o (doorbell_o),
      .empty_o(is_empty)
  );

  always_comb begin
    unique case (offset)
      RegisterMagic: value = Magic;
      RegisterVersion: value = Version;
      RegisterCapabilities: value = Always | Optional & ~Without;
      RegisterTimeScale: value = TimeScale;
      RegisterStatus: value = device_status_t'{ready: is_ready_i, link_up: link_up_i,
          fatal: is_fatal_i, started: is_started_q, default: '0};
      RegisterTimestampKhz: value = 1_000_000;
      RegisterLinkSpeed: value = LinkSpeed;
      RegisterPermanentMacLow: value = mac_i[31:0];
      RegisterPermanentMacHigh: value = 32'(mac_i[47:32]);
      RegisterDoorbellOffset: value = DoorbellOffset;
      RegisterContexts: value = Contexts;
      RegisterQps: value = Qps;
      RegisterCqs: value = Cqs;
      RegisterSrqs: value = Srqs;
      RegisterKeys: value = Keys;
      RegisterAddressHandles: value = Handles;
      RegisterSources: value = Sources;
      RegisterEventRings: value = EventRings;
      RegisterMaxWorkEntries: value = MaxWorkEntries;
      RegisterMaxCompletionEntries: value = MaxCompletionEntries;
      RegisterMaxSges: value = MaxSges;
      RegisterMaxReads: value = MaxReads;
      RegisterReplayRecords: value = RecordBlocks * MaxReads;
      RegisterMaxMtu: value = MaxMtu;
      RegisterFlowSlots: value = Without.flows ? 0 : FlowSlots;
      RegisterTidEntries: value = Without.flows ? 0 : TidEntries;
      RegisterSteeringRules: value = Without.steering ? 0 : Rules;
      RegisterStreamPorts: value = Without.streams ? 0 : 1;
      default: value = '0;
    endcase
    for (int i = 0; i < NumTunable; i++) if (offset == RegisterTunables + 16'(4 * i)) value =
        tunables[i];
    if (is_counter) value = total[32*counter[2]+:32];
    if (!is_control) value = '0;
    port_o = port_q;
    port_o.is_open = is_enabled_q && link_up_i;
    if (Without.ethernet) port_o.qp = '0;
    if (Without.pause) {port_o.sends_pause, port_o.honours_pause, port_o.pfc} = '0;
  end

  always_ff @(posedge clk_i) begin
    if (reply_ready_i) reply_valid_o <= 1'b0;
    if (bus_valid_i && bus_ready_o && !bus_write_i) {reply_valid_o, reply_data_o} <= {1'b1, value};
    if (bus_rst_i) reply_valid_o <= 1'b0;
  end

  always_ff @(posedge clk_i) begin
    if (writes && is_control) begin
      unique case (offset)
        RegisterCommandRingLow: command_ring_o[31:12] <= bus_data_i[31:12];
        RegisterCommandRingHigh: begin
          command_ring_o[63:32] <= bus_data_i;
          is_started_q <= 1'b1;
        end
        RegisterCommandDoorbell: if (is_started_q) commands_posted_o <= bus_data_i[15:0];
        RegisterPortControl: {port_q.promiscuous, is_enabled_q} <= bus_data_i[1:0];
        RegisterPortMacLow: port_q.mac[31:0] <= bus_data_i;
        RegisterPortMacHigh: port_q.mac[47:32] <= bus_data_i[15:0];
        RegisterPortMtu: port_q.mtu <= length_t'(bus_data_i < MaxMtu ? bus_data_i : MaxMtu);
        RegisterPortQueue: port_q.qp <= bus_data_i[23:0];
        RegisterPauseControl: {port_q.sends_pause, port_q.honours_pause} <= bus_data_i[1:0];
        RegisterPfcPriorities: port_q.pfc <= bus_data_i[7:0];
        default: ;
      endcase
      for (int i = 0; i < 64; i++) if (offset == RegisterDscpPriorities
          + 16'(4 * i)) port_q.dscp_priorities[i] <= bus_data_i[2:0];
    end
    if (rst_i) begin
      {command_ring_o, commands_posted_o, is_enabled_q, is_started_q} <= '0;
      port_q <= '{mtu: length_t'(MaxMtu), default: '0};
      for (int i = 0; i < 64; i++) port_q.dscp_priorities[i] <= 3'(i / 8);
    end
  end

  for (genvar i = 0; i < NumTunable; i++) begin : gen_tunable
    localparam tunable_t Tunable = Tunables[i];
    localparam int Bits = $clog2(33'(Tunable.most) + 33'd1);
    logic [Bits-1:0] value_q;
    assign tunables[i] = 32'(value_q);
    always_ff @(posedge clk_i) begin
      if (writes && is_control && offset == RegisterTunables + 16'(4 * i)
          && bus_data_i - Tunable.least <= Tunable.most - Tunable.least) begin
        value_q <= bus_data_i[Bits-1:0];
      end
      if (rst_i) value_q <= Bits'(Tunable.first);
    end
  end

  function automatic logic [31:0] setting(tunable_e tunable);
    return tunables[int'(tunable)];
  endfunction

  assign settings_o = '{
      selective_repeat: 1'(setting(TunableSelectiveRepeat)) && !Without.flows,
      flow_threshold: setting(TunableFlowThreshold),
      congestion_control: 1'(setting(TunableCongestionControl)) && !Without.congestion_control,
      cnp_interval: 12'(setting(TunableCnpInterval)),
      cnp_dscp: 6'(setting(TunableCnpDscp)),
      gain_shift: 4'(setting(TunableGainShift)),
      recovery_period: 17'(setting(TunableRecoveryPeriod)),
      recovery_kib: 21'(setting(TunableRecoveryKib)),
      fast_steps: 5'(setting(TunableFastSteps)),
      additive_increase: 17'(setting(TunableAdditiveIncrease)),
      hyper_increase: 17'(setting(TunableHyperIncrease)),
      min_rate: 17'(setting(TunableMinRate))
  };

  assign counter = offset - RegisterCounters;
  assign is_counter = counter < 16'(8 * NumCounter) && counter[1:0] == 0;

  riptide_counters u_counters (
      .reads_i(bus_valid_i && !bus_write_i && !reply_valid_o && is_counter),
      .index_i(counter[3+:$clog2(NumCounter)]),
      .value_o(total),
      .*
  );
endmodule
