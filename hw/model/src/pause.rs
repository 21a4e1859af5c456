// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! PAUSE (IEEE 802.3 annex 31B) and PFC (802.1Qbb), and the receive buffer that they protect.
//!
//! A frame takes up that buffer until the host has taken its writes.

use std::collections::VecDeque;

use etherparse::{EtherType, Ethernet2HeaderSlice};
use riptide_abi::counter::Counter;
use riptide_abi::register::{
    default_priority, join_mac, Capabilities, PauseControl, DSCPS, PRIORITIES,
};

use crate::engine::Engine;
use crate::Time;

const GROUP_ADDRESS: [u8; 6] = [0x01, 0x80, 0xc2, 0, 0, 0x01];
const MAC_CONTROL: u16 = 0x8808;
const PAUSE: u16 = 0x0001;
const PFC: u16 = 0x0101;

/// The bit times in the unit of a pause.
const QUANTUM: u64 = 512;

pub(crate) struct Pause {
    pub(crate) control: PauseControl,
    pub(crate) pfc: u8,
    pub(crate) dscp_priorities: [u8; DSCPS as usize],
    /// Until when each priority may not send.
    paused: [Time; PRIORITIES],
    /// The frames in the receive buffer: when each leaves, and its length.
    backlog: VecDeque<(Time, usize)>,
    backlog_bytes: usize,
    /// While the peer is paused: when to tell it again.
    refresh: Option<Time>,
}

impl Pause {
    pub(crate) fn new() -> Self {
        Self {
            control: PauseControl::NONE,
            pfc: 0,
            dscp_priorities: std::array::from_fn(|dscp| default_priority(dscp as u8)),
            paused: [0; PRIORITIES],
            backlog: VecDeque::new(),
            backlog_bytes: 0,
            refresh: None,
        }
    }

    /// A frame's priority: that of its VLAN tag, or else of its DSCP, or else 0.
    pub(crate) fn priority_of(&self, frame: &[u8]) -> usize {
        let Some(&[high, low, first, second]) = frame.get(12..16) else {
            return 0;
        };
        let of_dscp = |dscp: u8| self.dscp_priorities[usize::from(dscp)];
        usize::from(match EtherType(u16::from_be_bytes([high, low])) {
            EtherType::VLAN_TAGGED_FRAME => first >> 5,
            EtherType::IPV4 => of_dscp(second >> 2),
            EtherType::IPV6 => of_dscp(((first & 0x0f) << 2) | (second >> 6)),
            _ => 0,
        })
    }

    /// When a priority may send again, if that is not yet.
    pub(crate) fn paused_until(&self, priority: usize, now: Time) -> Option<Time> {
        self.paused
            .get(priority)
            .copied()
            .filter(|&time| time > now)
    }

    /// When a pause next ends, or the peer's may have to be renewed or lifted.
    pub(crate) fn next_alarm(&self) -> Option<Time> {
        let drains = self
            .refresh
            .and(self.backlog.front())
            .map(|&(time, _)| time);
        self.paused
            .into_iter()
            .filter(|&time| time > 0)
            .chain(self.refresh)
            .chain(drains)
            .min()
    }
}

impl Engine<'_> {
    fn pause_time(&self, quanta: u16) -> Time {
        u64::from(quanta) * QUANTUM * 1000 / u64::from(self.shared.config.link_speed)
    }

    /// Takes a frame if it is PAUSE or PFC, and tells whether it was.
    pub(crate) fn receive_pause(&mut self, frame: &[u8]) -> bool {
        let is_control = Ethernet2HeaderSlice::from_slice(frame).is_ok_and(|header| {
            header.ether_type().0 == MAC_CONTROL && header.destination() == GROUP_ADDRESS
        });
        let word = |index: usize| {
            Some(u16::from_be_bytes(
                frame.get(14 + 2 * index..)?.first_chunk().copied()?,
            ))
        };
        let Some(opcode @ (PAUSE | PFC)) =
            word(0).filter(|_| is_control && self.has(Capabilities::PAUSE))
        else {
            return false;
        };
        self.count(Counter::RxPauses);
        let Pause { control, pfc, .. } = self.shared.pause;
        for priority in 0..PRIORITIES {
            let quanta = match opcode {
                PAUSE => word(1).filter(|_| pfc == 0 && control.contains(PauseControl::HONOUR)),
                _ => word(2 + priority)
                    .filter(|_| word(1).unwrap_or(0) & u16::from(pfc) & (1 << priority) != 0),
            };
            if let Some(quanta) = quanta {
                self.shared.pause.paused[priority] = self.now + self.pause_time(quanta);
            }
        }
        true
    }

    /// Whether the receive buffer takes a frame. With PFC, its upper half is for those priorities.
    pub(crate) fn has_buffer_for(&self, frame: &[u8]) -> bool {
        let (pause, size) = (
            &self.shared.pause,
            self.shared.config.receive_buffer as usize,
        );
        let is_lossy = || pause.pfc != 0 && (pause.pfc >> pause.priority_of(frame)) & 1 == 0;
        let needed = pause.backlog_bytes + frame.len();
        needed <= size / 2 || needed <= size && !is_lossy()
    }

    /// Keeps the frame that was just handled in the buffer, for as long as the host is busy with it.
    pub(crate) fn buffer_frame(&mut self, length: usize) {
        let (done, pause) = (self.host.busy_until(), &mut self.shared.pause);
        if done > self.now {
            pause.backlog.push_back((done, length));
            pause.backlog_bytes += length;
        }
    }

    /// Lets time pass. The peer is paused from half a buffer until a quarter is left.
    pub(crate) fn run_pauses(&mut self) {
        let (now, size, pause) = (
            self.now,
            self.shared.config.receive_buffer as usize,
            &mut self.shared.pause,
        );
        pause.paused = pause.paused.map(|time| if time > now { time } else { 0 });
        while let Some(&(_, length)) = pause.backlog.front().filter(|&&(done, _)| done <= now) {
            pause.backlog.pop_front();
            pause.backlog_bytes -= length;
        }
        let may_send = pause.pfc != 0 || pause.control.contains(PauseControl::SEND);
        match pause.refresh {
            None if !may_send || pause.backlog_bytes <= size / 2 => {}
            Some(_) if !may_send || pause.backlog_bytes <= size / 4 => self.send_pause(0),
            Some(time) if time > now => {}
            _ => self.send_pause(u16::MAX),
        }
    }

    fn send_pause(&mut self, quanta: u16) {
        self.shared.pause.refresh = (quanta > 0).then(|| self.now + self.pause_time(quanta / 2));
        let pfc = u16::from(self.shared.pause.pfc);
        let mut words = vec![MAC_CONTROL];
        if pfc == 0 {
            words.extend([PAUSE, quanta]);
        } else {
            words.extend([PFC, pfc]);
            words.extend((0..PRIORITIES).map(|priority| quanta * ((pfc >> priority) & 1)));
        }
        let addresses = [GROUP_ADDRESS, join_mac(self.shared.port.mac)].concat();
        self.count(Counter::TxPauses);
        self.shared.egress.push_urgent(
            addresses
                .into_iter()
                .chain(words.into_iter().flat_map(u16::to_be_bytes))
                .collect(),
        );
    }
}
