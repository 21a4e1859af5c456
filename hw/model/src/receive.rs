// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Fetching receives, from a QP's own ring or from an SRQ.

use riptide_abi::command::{CreateSrq, Outcome, ResizeSrq};
use riptide_abi::completion::Status;
use riptide_abi::event::EventKind;
use riptide_abi::memory::{Access, Ring};
use riptide_abi::work::{ReceiveHeader, Sge, RECEIVE_SLOT_SIZES};

use crate::engine::{take, Engine};
use crate::flow::Inbound;
use crate::keys::{capacity, Credentials};
use crate::pages::HostRing;
use crate::qp::WorkRing;

/// Where a QP's receives come from.
pub(crate) enum Receives {
    Own(WorkRing),
    Shared(u32),
}

/// A receive that the NIC has taken.
pub(crate) struct Receive {
    /// What its completion names it by.
    pub(crate) index: u16,
    /// Its buffers, unless its slot was malformed.
    sges: Option<Vec<Sge>>,
    /// A QP's, but with its SRQ's domain.
    credentials: Credentials,
}

pub(crate) struct Srq {
    ring: HostRing,
    pub(crate) context: u32,
    domain: u32,
    pub(crate) limit: u32,
    /// The slot of the next receive.
    head: u16,
    posted: u16,
    taken: u16,
    failed: bool,
}

impl Srq {
    fn available(&self) -> u32 {
        self.posted.wrapping_sub(self.taken).into()
    }

    /// Takes a doorbell's count, if it is possible.
    pub(crate) fn post(&mut self, count: u16) -> bool {
        let possible =
            (self.available()..self.ring.entries).contains(&count.wrapping_sub(self.taken).into());
        if possible {
            self.posted = count;
        }
        possible
    }
}

impl Engine<'_> {
    fn load_srq_ring(&mut self, ring: Ring) -> Result<HostRing, Outcome> {
        let max = self.shared.config.max_work_entries + 1;
        self.shared
            .page_cache
            .load_ring(ring, max, RECEIVE_SLOT_SIZES, 0)
            .ok_or(Outcome::Invalid)
    }

    pub(crate) fn create_srq(&mut self, command: CreateSrq) -> Result<(), Outcome> {
        let CreateSrq {
            index,
            context,
            domain,
            ..
        } = command;
        let ring = self.load_srq_ring(command.ring)?;
        let srq = Srq {
            ring,
            context,
            domain,
            limit: 0,
            head: 0,
            posted: 0,
            taken: 0,
            failed: false,
        };
        self.shared.srqs.create(index, srq)
    }

    pub(crate) fn resize_srq(&mut self, command: ResizeSrq) -> Result<(), Outcome> {
        let ring = self.load_srq_ring(command.ring)?;
        let srq = self
            .shared
            .srqs
            .get_mut(command.index)
            .ok_or(Outcome::Invalid)?;
        if ring.entries < srq.ring.entries || ring.slot_size != srq.ring.slot_size {
            return Err(Outcome::Invalid);
        }
        srq.ring = ring;
        Ok(())
    }

    fn read_receive(&mut self, ring: &HostRing, offset: u64) -> Option<(ReceiveHeader, Vec<Sge>)> {
        let mut buffer = [0; *RECEIVE_SLOT_SIZES.end() as usize];
        let slot = &mut buffer[..ring.slot_size as usize];
        self.read_pages(&ring.pages, offset, slot).ok()?;
        let mut rest = &*slot;
        let header: ReceiveHeader = take(&mut rest)?;
        if u32::from(header.sges) > self.shared.config.max_sges {
            return None;
        }
        Some((
            header,
            (0..header.sges)
                .map(|_| take(&mut rest))
                .collect::<Option<_>>()?,
        ))
    }

    /// Takes the next receive, if one is posted.
    pub(crate) fn take_receive(
        &mut self,
        from: &mut Receives,
        who: Credentials,
    ) -> Option<Receive> {
        match from {
            Receives::Own(queue) => {
                let index = queue.take()?;
                let sges = self
                    .read_receive(&queue.ring, queue.ring.slot(index.into()))
                    .filter(|(header, _)| header.phase == queue.ring.phase(index.into()))
                    .map(|(_, sges)| sges);
                Some(Receive {
                    index,
                    sges,
                    credentials: who,
                })
            }
            Receives::Shared(srq) => self.take_shared(*srq, who),
        }
    }

    fn take_shared(&mut self, index: u32, who: Credentials) -> Option<Receive> {
        let srq = self
            .shared
            .srqs
            .get(index)
            .filter(|srq| !srq.failed && srq.available() > 0)?;
        let (ring, slot) = (srq.ring, srq.head);
        let receive = self
            .read_receive(&ring, u64::from(slot) * u64::from(ring.slot_size))
            .filter(|(header, _)| u32::from(header.next) < ring.entries);
        let srq = self.shared.srqs.get_mut(index)?;
        let Some((header, sges)) = receive else {
            srq.failed = true;
            self.raise(EventKind::SrqError, index);
            return None;
        };
        srq.head = header.next;
        srq.taken = srq.taken.wrapping_add(1);
        // Whoever owns the SRQ wrote these SGEs, so only the kernel's may hold the DMA key.
        let privileged = who.privileged && srq.context == riptide_abi::doorbell::KERNEL_CONTEXT;
        let credentials = Credentials {
            domain: srq.domain,
            privileged,
            ..who
        };
        if srq.available() < srq.limit {
            srq.limit = 0;
            self.raise(EventKind::SrqLimit, index);
        }
        Some(Receive {
            index: slot,
            sges: Some(sges),
            credentials,
        })
    }

    /// Places `data` at `offset` of a receive's buffers.
    pub(crate) fn fill_receive(
        &mut self,
        receive: &Receive,
        offset: u32,
        data: &[u8],
    ) -> Result<(), Status> {
        let sges = receive.sges.as_deref().ok_or(Status::LocalOperation)?;
        if u64::from(offset) + data.len() as u64 > capacity(sges) {
            return Err(Status::LocalLength);
        }
        if offset == 0 {
            self.check_sges(receive.credentials, sges, Access::LOCAL_WRITE)
                .or(Err(Status::LocalProtection))?;
        }
        self.scatter(
            Inbound::default(),
            receive.credentials,
            sges,
            offset.into(),
            data,
        )
        .or(Err(Status::LocalProtection))
    }
}
