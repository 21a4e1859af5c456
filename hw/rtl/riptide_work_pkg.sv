// SPDX-License-Identifier: BSD-2-Clause

// What makes a work request or a packet well-formed, and the walks over their buffers. A slot's
// owner may have filled it with anything.
package riptide_work_pkg;
  import riptide_abi_pkg::*;
  import riptide_pkg::*;
  import riptide_packet_pkg::*;
  import riptide_call_pkg::*;
  import riptide_qp_pkg::*;

  // The most that IPv6, UDP, BTH, DETH, immediate and ICRC add to a datagram.
  localparam int DatagramOverhead = 40 + 8 + 12 + 8 + 4 + 4;

  // Each of these looks at a few fields of a whole context or header.
  /* verilator lint_off UNUSEDSIGNAL */

  function automatic logic is_receive(receive_header_t header, logic [3:0] slot_shift);
    return receive_header_ok(header) && header.sges <= 8'(MaxSges)
        && 13'({header.sges, 4'b0}) + 13'd16 <= 13'd1 << slot_shift;
  endfunction

  // Where a send request's SGEs or inline data start in its slot, in units of 16 bytes.
  function automatic logic [3:0] data_start(send_header_t header);
    if (is_atomic(header)) return 4'd3;
    return header.flags.path || header.opcode == SendOpcodeRegister ? 4'd4 : 4'd2;
  endfunction

  function automatic logic suits(qp_t qp, send_header_t header);
    unique case (header.opcode)
      SendOpcodeSend: return 1'b1;
      SendOpcodeSendImmediate: return !is_service(qp, ServiceEthernet);
      SendOpcodeWrite, SendOpcodeWriteImmediate,
          SendOpcodeInvalidate: return 8'(qp.setup.service) <= ServiceUc;
      SendOpcodeRegister: return 8'(qp.setup.service) <= ServiceUc && qp.setup.who.privileged;
      SendOpcodeSendInvalidate: return is_service(qp, ServiceRc);
      SendOpcodeRead, SendOpcodeCompareSwap, SendOpcodeFetchAdd:
      return is_service(qp, ServiceRc) && qp.attributes.requester_reads != 0
          && !header.flags.inline_;
      default: return 1'b0;
    endcase
  endfunction

  function automatic logic is_send(qp_t qp, send_header_t header, index_t index);
    logic [32:0] size = is_local(header) ? '0 : header.flags.inline_ ? 33'(header.length)
        : 33'({header.sges, 4'b0});
    return send_header_ok(header) && suits(qp, header) && header.sges <= 8'(MaxSges)
        && header.phase == 8'(phase_of(32'(index), qp.setup.send_ring.last))
        && (!header.flags.path || qp.setup.who.privileged && is_service(qp, ServiceUd))
        && size + 33'({data_start(header), 4'b0}) <= 33'd1 << qp.setup.send_ring.slot_shift;
  endfunction

  function automatic logic allows_length(qp_t qp, send_header_t header, length_t port_mtu);
    if (is_service(qp, ServiceEthernet))
      return header.length >= 14 && header.length <= 32'(port_mtu) + 18;
    if (is_service(qp, ServiceUd))
      return header.length <= 4096 && header.length + DatagramOverhead <= 32'(port_mtu);
    return is_atomic(header) ? header.length == 8 : is_local(header) || header.length <= MaxMessage;
  endfunction

  // Whether a packet's length suits its place in its message.
  function automatic logic fits_mtu(qp_t qp, packet_t packet);
    if (!packet.opcode.last) return packet.length == mtu(qp);
    return packet.length <= mtu(qp) && (packet.opcode.first || packet.length != 0);
  endfunction

  // Whether a packet that ends at `message_end` of the WRITE to `whole` may be taken.
  function automatic logic fits_write(qp_t qp, sge_t whole, logic is_last,
      logic [32:0] message_end);
    return qp.attributes.access.remote_write && whole.length <= MaxMessage
        && (is_last ? message_end == 33'(whole.length) : message_end < 33'(whole.length));
  endfunction

  function automatic sge_t range_of(packet_t packet);
    return '{key: packet.extension.rdma.key, length: packet.extension.rdma.length,
        address: packet.extension.rdma.address};
  endfunction

  // Makes a walk move what is left of a packet's payload, which is at `offset` of its message.
  function automatic walk_request_t with_payload(walk_request_t walk, packet_t packet,
      logic [31:0] offset);
    {walk.offset, walk.length} = {offset + 32'(packet.placed), packet.length - packet.placed};
    {walk.position, walk.is_held} = {packet.payload, packet.is_held};
    return walk;
  endfunction

  // A walk over the buffers of the send request `index`.
  function automatic walk_request_t walk_send(qp_t qp, send_header_t header, index_t index,
      walk_operation_e operation);
    walk_request_t walk = '0;
    {walk.valid, walk.operation, walk.who} = {1'b1, operation, qp.setup.who};
    walk.buffer = header.flags.inline_ && operation == WalkGather ? BufferInline : BufferList;
    walk.access.local_write = has_response(header);
    walk.work = send_work(qp, index);
    walk.start = data_start(header);
    // The slot may have changed since it was checked. A walk stays within the ring all the same.
    walk.sges = header.sges <= 8'(MaxSges) ? header.sges[3:0] : '0;
    return walk;
  endfunction

  // A walk over memory that the peer names.
  function automatic walk_request_t walk_range(qp_t qp, sge_t range, access_t access,
      walk_operation_e operation);
    walk_request_t walk = '0;
    {walk.valid, walk.operation, walk.buffer} = {1'b1, operation, BufferRange};
    {walk.who, walk.range, walk.access} = {qp.setup.who, range, access};
    return walk;
  endfunction

  /* verilator lint_on UNUSEDSIGNAL */

endpackage
