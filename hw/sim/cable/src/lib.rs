// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! One direction of an Ethernet cable, with seeded faults and no clock of its own.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod ecn;
mod faults;
mod junk;

use std::collections::VecDeque;

pub use ecn::mark_congestion;
pub use faults::Faults;
pub use junk::{seal, Damage};

/// A reordered frame falls behind by at most this many others...
const MAX_DISPLACEMENT: u32 = 16;

/// ...or, on a quiet cable, by this many nanoseconds.
const MAX_HOLD: u64 = 100_000;

/// With junk, a frame is replayed after this many others.
const REPLAY_DISTANCE: usize = 100;

struct Held {
    frames_to_pass: u32,
    until: u64,
    frame: Vec<u8>,
}

/// Frames on their way. Times are in nanoseconds.
pub struct Cable {
    faults: Faults,
    random: fastrand::Rng,
    /// With their times of arrival, in order.
    flying: VecDeque<(u64, Vec<u8>)>,
    held: Vec<Held>,
    /// Each is replayed only once, or the answers to replays would feed on each other.
    recorded: VecDeque<Vec<u8>>,
}

impl Cable {
    /// An empty cable. The same seed and frames give the same faults.
    pub fn new(faults: Faults, seed: u64) -> Self {
        Self {
            faults,
            random: fastrand::Rng::with_seed(seed),
            flying: VecDeque::new(),
            held: Vec::new(),
            recorded: VecDeque::new(),
        }
    }

    fn happens(&mut self, probability: f64) -> bool {
        probability > 0.0 && self.random.f64() < probability
    }

    /// Puts a frame in.
    pub fn send(&mut self, now: u64, mut frame: Vec<u8>) {
        if self.faults.junk > 0 && junk::is_plain_roce(&frame) {
            self.send_junk(now + self.faults.delay, &frame);
        }
        if self.happens(self.faults.mark) {
            mark_congestion(&mut frame);
        }
        if self.happens(self.faults.loss) {
            return;
        }
        if self.happens(self.faults.duplicate) {
            self.hold(now, frame.clone());
        }
        if self.happens(self.faults.reorder) {
            return self.hold(now, frame);
        }
        self.flying.push_back((now + self.faults.delay, frame));
        self.held
            .iter_mut()
            .for_each(|held| held.frames_to_pass -= 1);
        self.release(now);
    }

    fn send_junk(&mut self, arrival: u64, frame: &[u8]) {
        for _ in 0..self.faults.junk {
            let damage = Damage::ALL[self.random.usize(..Damage::ALL.len())];
            self.flying
                .push_back((arrival, damage.copy(frame, &mut self.random)));
        }
        if self.recorded.len() == REPLAY_DISTANCE {
            self.flying
                .extend(self.recorded.pop_front().map(|old| (arrival, old)));
        }
        self.recorded.push_back(frame.to_vec());
    }

    fn hold(&mut self, now: u64, frame: Vec<u8>) {
        let frames_to_pass = self.random.u32(1..=MAX_DISPLACEMENT);
        self.held.push(Held {
            frames_to_pass,
            until: now + MAX_HOLD,
            frame,
        });
    }

    fn release(&mut self, now: u64) {
        self.held.retain_mut(|held| {
            let stays = held.frames_to_pass > 0 && held.until > now;
            if !stays {
                self.flying
                    .push_back((now + self.faults.delay, std::mem::take(&mut held.frame)));
            }
            stays
        });
    }

    /// Takes out the next frame that has arrived.
    pub fn receive(&mut self, now: u64) -> Option<Vec<u8>> {
        self.release(now);
        self.flying.front().filter(|(arrival, _)| *arrival <= now)?;
        self.flying.pop_front().map(|(_, frame)| frame)
    }

    /// When to call [`receive`](Self::receive) next, unless the cable is empty.
    pub fn next_alarm(&self) -> Option<u64> {
        let arrival = self.flying.front().map(|&(arrival, _)| arrival);
        self.held.iter().map(|held| held.until).chain(arrival).min()
    }

    /// How many frames are on their way.
    pub fn in_flight(&self) -> usize {
        self.flying.len() + self.held.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pass(faults: &str, count: u16) -> Vec<u16> {
        let mut cable = Cable::new(faults.parse().unwrap(), 1);
        (0..count).for_each(|number| cable.send(0, number.to_le_bytes().to_vec()));
        std::iter::from_fn(|| cable.receive(MAX_HOLD))
            .map(|frame| u16::from_le_bytes([frame[0], frame[1]]))
            .collect()
    }

    #[test]
    fn loses_its_share_and_keeps_order() {
        let arrived = pass("loss=10%", 10_000);
        assert!((8900..9100).contains(&arrived.len()), "{}", arrived.len());
        assert!(arrived.is_sorted());
    }

    #[test]
    fn reordering_loses_nothing() {
        let mut arrived = pass("reorder=10%", 1000);
        assert!(!arrived.is_sorted());
        arrived.sort();
        assert_eq!(arrived, (0..1000).collect::<Vec<_>>());
    }

    #[test]
    fn duplicates_come_on_top() {
        assert_eq!(pass("duplicate=100%", 100).len(), 200);
    }

    #[test]
    fn delays_to_the_nanosecond() {
        let mut cable = Cable::new("delay=10us".parse().unwrap(), 1);
        cable.send(5, vec![1]);
        assert_eq!(cable.next_alarm(), Some(10_005));
        assert_eq!(
            (cable.receive(10_004), cable.receive(10_005)),
            (None, Some(vec![1]))
        );
    }
}
