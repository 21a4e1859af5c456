// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! A host with one NIC, and just enough of a driver for one QP.

use std::cell::RefCell;
use std::rc::Rc;

use riptide_abi::command::{
    self, Command, CommandHeader, CreateCq, CreateEventRing, CreateQp, ModifyQp, Outcome,
    QpAttributes, QpFlags, QpState, Reply, WriteKey, WriteSource, NO_SRQ, NO_VLAN,
};
use riptide_abi::completion::{self, Completion};
use riptide_abi::counter::Counter;
use riptide_abi::declare::Descriptor;
use riptide_abi::doorbell::{self, Doorbell};
use riptide_abi::memory::{phase, slot_offset, Access, PageTable, Ring};
use riptide_abi::queue::{
    CompletionQueue, Extension, Ledger, Limits, ReceiveQueue, RingMemory, SendQueue, Words,
};
use riptide_abi::register::{PortControl, Register};
use riptide_abi::work::{Path, SendHeader, Service, Sge};
use riptide_model::{Config, DmaError, Host, Nic};

pub const QP: u32 = 0x12_3402;
pub const KEY: u32 = 0x5678_0199;
pub const CONTEXT: u32 = 1;
pub const DOMAIN: u32 = 9;
/// The region's address under its key, and its length.
pub const IOVA: u64 = 0x7000_0123;
pub const REGION: usize = 1 << 20;

const PAGE: usize = 4096;
const DEPTH: u32 = 64;
/// Where things are on the bus.
const COMMANDS: usize = PAGE;
const EVENTS: usize = 2 * PAGE;
const PAGE_LIST: usize = 3 * PAGE;
const COMPLETIONS: usize = 4 * PAGE;
pub const SENDS: usize = 8 * PAGE;
const RECEIVES: usize = 12 * PAGE;
const DATA: usize = 16 * PAGE;
const REGION_OFFSET: usize = 0x123;
const REGION_PAGES: usize = REGION / PAGE + 1;

/// A view of host memory from some address on.
#[derive(Clone)]
pub struct Memory(Rc<RefCell<Vec<u8>>>, usize);

impl Memory {
    fn at(&self, base: usize) -> Self {
        Self(self.0.clone(), base)
    }
}

impl RingMemory for Memory {
    fn read<T: Descriptor>(&self, offset: usize) -> T {
        T::read_from_prefix(&self.0.borrow()[self.1 + offset..])
            .unwrap()
            .0
    }

    fn write<T: Descriptor>(&mut self, offset: usize, value: T) {
        self.write_bytes(offset, value.as_bytes());
    }

    fn write_bytes(&mut self, offset: usize, bytes: &[u8]) {
        self.0.borrow_mut()[self.1 + offset..][..bytes.len()].copy_from_slice(bytes);
    }

    fn acquire() {}

    fn release() {}
}

pub struct Bus(pub Memory);

impl Host for Bus {
    fn read(&mut self, address: u64, buffer: &mut [u8]) -> Result<(), DmaError> {
        let memory = self.0 .0.borrow();
        buffer.copy_from_slice(
            memory
                .get(address as usize..)
                .and_then(|rest| rest.get(..buffer.len()))
                .ok_or(DmaError)?,
        );
        Ok(())
    }

    fn write(&mut self, address: u64, data: &[u8]) -> Result<(), DmaError> {
        let mut memory = self.0 .0.borrow_mut();
        memory
            .get_mut(address as usize..)
            .and_then(|rest| rest.get_mut(..data.len()))
            .ok_or(DmaError)?
            .copy_from_slice(data);
        Ok(())
    }

    fn interrupt(&mut self, _: u16) {}
}

struct Ids(RefCell<Vec<u64>>);

impl Words for Ids {
    fn load(&self, index: usize) -> u64 {
        self.0.borrow()[index]
    }

    fn store(&self, index: usize, value: u64) {
        self.0.borrow_mut()[index] = value;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub service: Service,
    pub privileged: bool,
    pub mtu_shift: u8,
    pub psn: u32,
    pub reads: u8,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            service: Service::Rc,
            privileged: false,
            mtu_shift: 10,
            psn: 0xff_fffe,
            reads: 4,
        }
    }
}

pub struct Machine {
    pub nic: Nic,
    pub bus: Bus,
    commands: u32,
    sends: SendQueue<Memory>,
    receives: ReceiveQueue<Memory>,
    completions: CompletionQueue<Memory>,
    ledgers: [Ledger<Ids>; 2],
}

fn ring(base: usize, entries: u32, slot_size: u32) -> Ring {
    Ring {
        pages: PageTable {
            root: base as u64,
            page_shift: 12,
            ..Default::default()
        },
        entries,
        slot_size,
    }
}

/// The region's pages are in reverse order, so that a translation that is skipped shows.
fn page_address(page: usize) -> usize {
    DATA + (REGION_PAGES - 1 - page) * PAGE
}

pub fn region_pages() -> PageTable {
    PageTable {
        root: PAGE_LIST as u64,
        offset: REGION_OFFSET as u32,
        page_shift: 12,
        depth: 1,
        reserved: 0,
    }
}

pub fn sge(offset: usize, length: usize) -> Sge {
    Sge {
        address: IOVA + offset as u64,
        length: length as u32,
        key: KEY,
    }
}

/// The way to the machine at `side`.
pub fn path_to(side: u8) -> Path {
    let ip = std::net::Ipv4Addr::new(192, 0, 2, 1 + side)
        .to_ipv6_mapped()
        .octets();
    Path {
        ip,
        mac: [2, 0, 0, 0, 0, side],
        hop_limit: 64,
        ..Default::default()
    }
}

impl Machine {
    /// A machine whose QP is connected to that of the other side.
    pub fn new(side: u8, setup: Setup) -> Self {
        let own = path_to(side);
        let config = Config {
            qps: 4,
            cqs: 4,
            srqs: 4,
            keys: 4,
            address_handles: 4,
            ..Config::new(own.mac)
        };
        let limits = Limits {
            work_entries: DEPTH,
            completion_entries: 2 * DEPTH,
            sges: config.max_sges,
        };
        let send_shape = limits.send_ring(Service::Rc, false, DEPTH, 8, 0).unwrap();
        let receive_shape = limits.receive_ring(DEPTH, 8).unwrap();
        let mut memory = Memory(
            Rc::new(RefCell::new(vec![0; DATA + REGION_PAGES * PAGE])),
            0,
        );
        (0..REGION_PAGES)
            .for_each(|page| memory.write(PAGE_LIST + 8 * page, page_address(page) as u64));
        let mut machine = Self {
            nic: Nic::new(config),
            commands: 0,
            sends: SendQueue::new(memory.at(SENDS), send_shape, setup.service, QP & 3, true),
            receives: ReceiveQueue::new(memory.at(RECEIVES), receive_shape, QP & 3),
            completions: CompletionQueue::new(memory.at(COMPLETIONS), 2 * DEPTH, 0),
            ledgers: [(); 2]
                .map(|()| Ledger::new(Ids(vec![0; Ledger::words(DEPTH)].into()), DEPTH)),
            bus: Bus(memory),
        };
        machine.nic.set_link(&mut machine.bus, 0, true);
        machine.write(Register::PortControl.offset(), PortControl::ENABLE.0);
        machine.write(Register::CommandRingLow.offset(), COMMANDS as u32);
        machine.expect_done(CreateEventRing {
            address: EVENTS as u64,
            ..Default::default()
        });
        machine.expect_done(WriteSource {
            ip: own.ip,
            mac: own.mac,
            vlan: NO_VLAN,
            ..Default::default()
        });
        machine.expect_done(WriteKey {
            pages: region_pages(),
            address: IOVA,
            length: REGION as u64,
            key: KEY,
            domain: DOMAIN,
            access: Access::ALL,
            ..Default::default()
        });
        let completions = ring(COMPLETIONS, 2 * DEPTH, completion::SLOT_SIZE);
        machine.expect_done(CreateCq {
            ring: completions,
            context: CONTEXT,
            ..Default::default()
        });
        machine.expect_done(CreateQp {
            send_ring: ring(SENDS, DEPTH, send_shape.slot_size),
            receive_ring: ring(RECEIVES, DEPTH, receive_shape.slot_size),
            number: QP,
            context: CONTEXT,
            domain: DOMAIN,
            srq: NO_SRQ,
            service: setup.service as u8,
            flags: QpFlags::PRIVILEGED.when(setup.privileged),
            ..Default::default()
        });
        let attributes = QpAttributes {
            path: path_to(1 - side),
            remote_qp: QP,
            send_psn: setup.psn,
            receive_psn: setup.psn,
            access: Access::ALL,
            mtu_shift: setup.mtu_shift,
            timeout: 8,
            retries: 7,
            rnr_retries: 7,
            rnr_timer: 5,
            requester_reads: setup.reads,
            responder_reads: setup.reads,
            ..Default::default()
        };
        machine.expect_done(ModifyQp {
            attributes,
            number: QP,
            to: QpState::ReadyToSend as u8,
            ..Default::default()
        });
        machine
    }

    /// Registers and doorbells start no timer, so they need no time.
    pub fn write(&mut self, offset: usize, value: u32) {
        self.nic.write(&mut self.bus, 0, offset, value);
    }

    pub fn run_raw(&mut self, opcode: u8, body: &[u8]) -> Outcome {
        let slot = COMMANDS + slot_offset(self.commands, command::ENTRIES, command::SLOT_SIZE);
        let phase = phase(self.commands, command::ENTRIES);
        self.bus.0.write(
            slot,
            CommandHeader {
                opcode,
                phase,
                length: body.len() as u16,
                ..Default::default()
            },
        );
        self.bus.0.write_bytes(slot + command::BODY_OFFSET, body);
        self.commands += 1;
        self.write(Register::CommandDoorbell.offset(), self.commands);
        let reply: Reply = self.bus.0.read(slot + command::REPLY_OFFSET);
        assert_eq!(reply.phase, phase);
        Outcome::from_raw(reply.outcome).unwrap()
    }

    pub fn expect_done<C: Command>(&mut self, command: C) {
        assert_eq!(
            self.run_raw(C::OPCODE as u8, command.as_bytes()),
            Outcome::Done,
            "{:?}",
            C::OPCODE
        );
    }

    pub fn ring_as(&mut self, context: u32, doorbell: Doorbell) {
        let page = Config::DOORBELL_OFFSET + context as usize * doorbell::PAGE_SIZE;
        self.write(page + doorbell.offset(), doorbell.value());
    }

    /// Writes a request into the ring, and gives the doorbell that would post it.
    pub fn prepare(
        &mut self,
        id: u64,
        header: SendHeader,
        extension: Extension,
        sges: &[Sge],
    ) -> Doorbell {
        let mut draft = self
            .sends
            .open(&self.ledgers[0], id, header, &extension)
            .unwrap();
        sges.iter()
            .for_each(|&sge| self.sends.add_sge(&mut draft, sge).unwrap());
        self.sends.close(draft);
        self.sends.publish(&self.ledgers[0]).unwrap()
    }

    pub fn post(&mut self, id: u64, header: SendHeader, extension: Extension, sges: &[Sge]) {
        let doorbell = self.prepare(id, header, extension, sges);
        self.ring_as(CONTEXT, doorbell);
    }

    pub fn post_receive(&mut self, id: u64, sges: &[Sge]) {
        self.receives
            .post(&self.ledgers[1], id, sges.iter().copied())
            .unwrap();
        let doorbell = self.receives.publish(&self.ledgers[1]).unwrap();
        self.ring_as(CONTEXT, doorbell);
    }

    /// The completions so far, with their requests' ids.
    pub fn poll(&mut self) -> Vec<(u64, Completion)> {
        let retire = |completion: Completion| {
            (
                self.ledgers[usize::from(completion.is_receive())]
                    .retire(completion.index)
                    .unwrap(),
                completion,
            )
        };
        std::iter::from_fn(|| self.completions.pop())
            .map(retire)
            .collect()
    }

    pub fn counter(&self, counter: Counter) -> u32 {
        self.nic.read(counter.offsets()[0])
    }

    pub fn region(&self) -> Vec<u8> {
        let memory = self.bus.0 .0.borrow();
        let pages: Vec<_> = (0..REGION_PAGES)
            .map(|page| &memory[page_address(page)..][..PAGE])
            .collect();
        pages.concat()[REGION_OFFSET..][..REGION].to_vec()
    }

    /// Fills the region with bytes that depend on their position and on `seed`.
    pub fn fill_region(&mut self, seed: u64) {
        for page in 0..REGION_PAGES {
            let word = |index: usize| {
                (seed + (page * PAGE + index) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
            };
            self.bus.0.write(
                page_address(page),
                std::array::from_fn::<u64, { PAGE / 8 }, _>(word),
            );
        }
    }
}
