// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! An output-queued switch that marks ECN as RED does, and can send PFC. It honours none.

use std::collections::VecDeque;
use std::ops::Range;

use riptide_cable::mark_congestion;
use riptide_model::{Frame, Time};

use crate::link::Link;

/// A switch's sizes, in bytes.
#[derive(Clone, Debug)]
pub struct SwitchConfig {
    /// The most that waits at an output. More is dropped.
    pub queue_limit: usize,
    /// Over this range of the queue, marking rises from never to `marking`. Above it, all is marked.
    pub marking_range: Range<usize>,
    /// The probability at the top of that range.
    pub marking: f64,
    /// With PFC: an input's priority 0 is paused when it has this range's end waiting, until it is
    /// down to its start.
    pub pause_range: Option<Range<usize>>,
}

struct Port {
    /// Toward the machine.
    link: Link,
    /// Each frame with the port that it came in at.
    queue: VecDeque<(usize, Frame)>,
    queued: usize,
    /// What came in here and still waits.
    owed: usize,
    /// While the machine is paused: when to tell it again.
    refresh: Option<Time>,
}

/// A switch. Port n has the machine whose MAC address ends in n.
pub struct Switch {
    config: SwitchConfig,
    ports: Vec<Port>,
    /// The marks that are due, as a fraction: marking needs no random numbers.
    marks_due: f64,
    /// The frames that found their queue full.
    pub drops: u64,
    /// The PFC frames that paused a machine.
    pub pauses: u64,
}

/// Well within the longest pause at any rate up to 400 Gb/s.
const REFRESH: Time = 40_000;

fn pfc_frame(quanta: u16) -> Frame {
    let mut frame = vec![
        0x01, 0x80, 0xc2, 0, 0, 1, 2, 0, 0, 0, 0, 0xff, 0x88, 0x08, 0x01, 0x01, 0, 1,
    ];
    frame.extend(quanta.to_be_bytes());
    frame.resize(60, 0);
    frame
}

impl Switch {
    pub(crate) fn new(config: SwitchConfig, links: impl Iterator<Item = Link>) -> Self {
        let ports = links
            .map(|link| Port {
                link,
                queue: VecDeque::new(),
                queued: 0,
                owed: 0,
                refresh: None,
            })
            .collect();
        Self {
            config,
            ports,
            marks_due: 0.0,
            drops: 0,
            pauses: 0,
        }
    }

    /// The bytes that wait at a port's output.
    pub fn queued(&self, port: usize) -> usize {
        self.ports[port].queued
    }

    pub(crate) fn link(&mut self, port: usize) -> &mut Link {
        &mut self.ports[port].link
    }

    pub(crate) fn receive(&mut self, input: usize, frame: Frame) {
        let is_unicast = frame[0] & 1 == 0;
        let Some(port) = self
            .ports
            .get_mut(usize::from(frame[5]))
            .filter(|_| is_unicast)
        else {
            return;
        };
        let length = frame.len();
        if port.queued + length > self.config.queue_limit {
            self.drops += 1;
            return;
        }
        port.queued += length;
        port.queue.push_back((input, frame));
        self.ports[input].owed += length;
    }

    fn marks(&mut self, queued: usize) -> bool {
        let range = &self.config.marking_range;
        if range.contains(&queued) {
            self.marks_due +=
                self.config.marking * (queued - range.start) as f64 / range.len() as f64;
        }
        let is_due = self.marks_due >= 1.0;
        self.marks_due = self.marks_due.fract();
        is_due || queued >= range.end
    }

    /// The PFC frame that a port has to send, if any.
    fn flow_control(&mut self, index: usize, now: Time) -> Option<Frame> {
        let (range, port) = (self.config.pause_range.as_ref()?, &mut self.ports[index]);
        let pauses = match port.refresh {
            None if port.owed < range.end => return None,
            Some(_) if port.owed <= range.start => false,
            Some(time) if time > now => return None,
            _ => true,
        };
        self.pauses += u64::from(pauses);
        port.refresh = pauses.then_some(now + REFRESH);
        Some(pfc_frame(if pauses { u16::MAX } else { 0 }))
    }

    /// Sends a frame from each port that can.
    pub(crate) fn run(&mut self, now: Time) {
        for index in 0..self.ports.len() {
            if self.ports[index].link.busy_until(now).is_some() {
                continue;
            }
            let frame = self.flow_control(index, now).or_else(|| {
                let (input, mut frame) = self.ports[index].queue.pop_front()?;
                self.ports[index].queued -= frame.len();
                self.ports[input].owed -= frame.len();
                if self.marks(self.ports[index].queued) {
                    mark_congestion(&mut frame);
                }
                Some(frame)
            });
            if let Some(frame) = frame {
                self.ports[index].link.send(now, now, frame);
            }
        }
    }

    pub(crate) fn next_alarm(&self, now: Time) -> Option<Time> {
        self.ports
            .iter()
            .flat_map(|port| {
                [
                    port.link.busy_until(now),
                    port.link.cable.next_alarm(),
                    port.refresh,
                ]
            })
            .flatten()
            .min()
    }
}
