// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! The requests that a workload makes up.

use super::*;

impl Workload {
    /// Buffers of `length` bytes in all, which lie apart in the connection's arena.
    fn buffers(&mut self, connection: &Connection, side: usize, mut length: usize) -> Vec<Sge> {
        let mut at =
            (connection.index as usize - 2) * ARENA + self.random.usize(..ARENA - 2 * LONGEST);
        let count = [1, 1, 2, 8][self.random.usize(..4)];
        let mut buffer = |left: usize| {
            let size = if left == 0 {
                length
            } else {
                self.random.usize(..=length)
            };
            let sge = self.regions[side].sge(at, size);
            (length, at) = (length - size, at + size + self.random.usize(..70));
            Sge {
                key: sge.key ^ u32::from(self.errs(300)),
                ..sge
            }
        };
        (0..count).rev().map(&mut buffer).collect()
    }

    pub(super) fn post_receive(&mut self, connection: &mut Connection, side: usize) {
        let length = if self.errs(30) { 50 } else { LONGEST + 40 };
        let sges = self.buffers(connection, side, length);
        let (end, reserved) = (&mut connection.ends[side], [u8::from(self.errs(150)); 12]);
        let (slot, next) = (
            (end.posted % DEPTH) as usize * SLOT,
            (end.posted + 1) % DEPTH,
        );
        let (phase, next) = if connection.has_srq {
            (0, next as u16)
        } else {
            (phase(end.posted, DEPTH), 0)
        };
        end.receives.write(
            slot,
            ReceiveHeader {
                sges: sges.len() as u8,
                phase,
                next,
                reserved,
            },
        );
        end.receives
            .write_bytes(slot + size_of::<ReceiveHeader>(), sges.as_bytes());
        end.posted += 1;
        let kind = if connection.has_srq {
            DoorbellKind::SharedReceive
        } else {
            DoorbellKind::Receive
        };
        self.ring(side, kind, connection.index, end.posted);
    }

    fn opcode(&mut self, connection: &mut Connection, side: usize, is_first: bool) -> SendOpcode {
        let all = [
            Send,
            SendImmediate,
            Write,
            WriteImmediate,
            Read,
            Read,
            Write,
            CompareSwap,
            FetchAdd,
            SendInvalidate,
        ];
        let choices = match connection.service {
            Service::Rc => all.len(),
            Service::Uc => 4,
            Service::Ud => 2,
            Service::Ethernet => 1,
        };
        let [near, far] = [side, 1 - side].map(|side| connection.ends[side].is_registered);
        // A local operation comes first in its round, so that no failure can race with it.
        if is_first && choices > 2 && self.random.u8(..3) == 0 {
            connection.ends[side].is_registered = !near;
            return if near {
                Invalidate
            } else {
                SendOpcode::Register
            };
        }
        match all[self.random.usize(..choices)] {
            SendInvalidate if !far && !self.errs(4) => Send,
            SendInvalidate => {
                connection.ends[1 - side].is_registered = false;
                SendInvalidate
            }
            opcode => opcode,
        }
    }

    fn post_send(&mut self, connection: &mut Connection, side: usize, is_first: bool) {
        let opcode = self.opcode(connection, side, is_first);
        let is_atomic = matches!(opcode, CompareSwap | FetchAdd);
        let length = match (connection.service, self.random.u8(..4)) {
            _ if is_atomic => 8,
            (Service::Ethernet, _) => self.random.usize(10..1500),
            (_, 0) => self.random.usize(..9),
            (_, 1) => self.random.usize(..190),
            (Service::Ud, _) => self.random.usize(..4150),
            _ => self.random.usize(..=LONGEST),
        };
        let offset = (connection.index as usize - 2) * ARENA + self.random.usize(..ARENA - LONGEST);
        let remote = self.regions[1 - side].sge(offset, length);
        let flags = SendFlags::FENCE.when(opcode != Read)
            | SendFlags::SIGNALED.when(self.random.u8(..4) > 0)
            | SendFlags::SOLICITED.when(self.random.bool());
        let mut header = SendHeader {
            key: remote.key ^ u32::from(self.errs(40)),
            address: if is_atomic && !self.errs(10) {
                remote.address.next_multiple_of(8)
            } else {
                remote.address
            },
            length: length as u32,
            immediate: self.random.u32(..),
            phase: phase(connection.ends[side].sent, DEPTH),
            reserved: self.errs(100).into(),
            ..SendHeader::new(opcode, flags)
        };
        let mut body = Vec::new();
        match opcode {
            SendOpcode::Register => {
                let pages = self.regions[side].pages;
                body.extend(
                    Registration {
                        pages,
                        length: 100,
                        access: Access::ALL,
                        ..Default::default()
                    }
                    .as_bytes(),
                );
            }
            CompareSwap | FetchAdd => {
                let at = (header.address - Region::IOVA) as usize;
                let now = self.regions[1 - side].bytes()[at..][..8].to_vec();
                body.extend(self.random.u64(..).to_le_bytes());
                body.extend(if self.random.bool() { now } else { vec![0; 8] });
            }
            _ if connection.service == Service::Ud => {
                header.key = if self.errs(10) {
                    7
                } else {
                    [QKEY, 1 << 31][self.random.usize(..2)]
                };
                header.address =
                    ((1 + u64::from(self.errs(40))) << 32) | u64::from(connection.number());
                if self.random.bool() {
                    header.flags = header.flags | SendFlags::PATH;
                    body.extend(self.paths[1 - side].as_bytes());
                }
            }
            _ => {}
        }
        if matches!(opcode, SendOpcode::Register | Invalidate | SendInvalidate) {
            header.key = connection.fast_key();
        }
        if !opcode.has_data() {
            header.length = 0;
        } else if length < 190 && !opcode.scatters() && self.random.bool() {
            header.flags = header.flags | SendFlags::INLINE;
            body.extend((0..length).map(|_| self.random.u8(..)));
        } else {
            let sges = self.buffers(connection, side, length);
            header.sges = sges.len() as u8;
            body.extend(sges.as_bytes());
        }
        let end = &mut connection.ends[side];
        end.sends.write_bytes(
            (end.sent % DEPTH) as usize * SLOT,
            &[header.as_bytes(), &body].concat(),
        );
        end.sent += 1;
    }

    pub(super) fn post(&mut self, connection: &mut Connection) {
        let (side, count) = (self.random.usize(..2), self.random.u32(1..8));
        let (near, far, index) = (side, 1 - side, connection.index);
        let wanted = if self.errs(8) { 0 } else { count };
        while connection.ends[far].posted - connection.ends[far].received < wanted {
            self.post_receive(connection, far);
        }
        if connection.has_srq && self.random.bool() {
            self.network.machines[far].expect_done(ArmSrq {
                index,
                limit: self.random.u32(..8),
            });
        }
        if self.random.bool() {
            self.network.machines[far].ring_as(
                CONTEXT,
                connection.ends[far].completions.arm(self.random.bool()),
            );
        }
        (0..count).for_each(|id| self.post_send(connection, near, id == 0));
        self.ring(near, DoorbellKind::Send, index, connection.ends[near].sent);
    }
}
