// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! What every QP works with: the NIC's other tables, the host and the time.

use riptide_abi::counter::Counter;
use riptide_abi::declare::Descriptor;
use riptide_abi::register::Capabilities;
use riptide_abi::tunable::Tunable;

use crate::cq::Cq;
use crate::egress::Egress;
use crate::event::EventRing;
use crate::flow::Flows;
use crate::keys::Keys;
use crate::pages::PageCache;
use crate::pause::Pause;
use crate::port::Port;
use crate::receive::Srq;
use crate::table::Table;
use crate::{Config, DmaError, Host, Time};

/// The state that QPs share.
pub(crate) struct Shared {
    pub(crate) config: Config,
    pub(crate) counters: [u64; Counter::ALL.len()],
    pub(crate) cqs: Table<Cq>,
    pub(crate) srqs: Table<Srq>,
    pub(crate) event_rings: Table<EventRing>,
    pub(crate) keys: Keys,
    pub(crate) page_cache: PageCache,
    pub(crate) port: Port,
    pub(crate) egress: Egress,
    pub(crate) flows: Flows,
    pub(crate) pause: Pause,
    pub(crate) tunables: [u32; Tunable::ALL.len()],
    /// The replay records that QPs have claimed.
    pub(crate) replay_records: u32,
    /// The number of the QP that has the stream port.
    pub(crate) streaming: Option<u32>,
    /// Whether it has been given its command ring.
    pub(crate) started: bool,
    /// Whether the NIC has stopped until its next reset.
    pub(crate) fatal: bool,
}

impl Shared {
    pub(crate) fn new(config: Config) -> Self {
        Self {
            counters: [0; Counter::ALL.len()],
            cqs: Table::new(config.cqs),
            srqs: Table::new(config.srqs),
            event_rings: Table::new(config.event_rings),
            keys: Keys::new(config.keys),
            page_cache: PageCache::new(),
            port: Port::new(&config),
            egress: Egress::default(),
            flows: Flows::new(&config),
            pause: Pause::new(),
            tunables: std::array::from_fn(|index| {
                let tunable = Tunable::ALL[index];
                if config.capabilities.contains(tunable.capability()) {
                    tunable.initial()
                } else {
                    0
                }
            }),
            replay_records: 0,
            streaming: None,
            started: false,
            fatal: false,
            config,
        }
    }
}

/// The surroundings of one step of the NIC. The other modules add their methods to it.
pub(crate) struct Engine<'a> {
    pub(crate) shared: &'a mut Shared,
    pub(crate) host: &'a mut dyn Host,
    pub(crate) now: Time,
}

impl Engine<'_> {
    pub(crate) fn has(&self, capabilities: Capabilities) -> bool {
        self.shared.config.capabilities.contains(capabilities)
    }

    pub(crate) fn tunable(&self, tunable: Tunable) -> u32 {
        self.shared.tunables[tunable as usize]
    }

    pub(crate) fn is_on(&self, switch: Tunable) -> bool {
        self.tunable(switch) != 0
    }

    pub(crate) fn count(&mut self, counter: Counter) {
        self.add(counter, 1);
    }

    pub(crate) fn add(&mut self, counter: Counter, amount: usize) {
        self.shared.counters[counter as usize] += amount as u64;
    }

    pub(crate) fn dma_read(&mut self, address: u64, buffer: &mut [u8]) -> Result<(), DmaError> {
        self.host
            .read(address, buffer)
            .inspect_err(|_| self.count(Counter::DmaErrors))
    }

    pub(crate) fn dma_write(&mut self, address: u64, data: &[u8]) -> Result<(), DmaError> {
        self.host
            .write(address, data)
            .inspect_err(|_| self.count(Counter::DmaErrors))
    }
}

/// Takes a well-formed descriptor off the front of `bytes`.
pub(crate) fn take<T: Descriptor>(bytes: &mut &[u8]) -> Option<T> {
    let (descriptor, rest) = T::read_from_prefix(bytes).ok()?;
    *bytes = rest;
    descriptor.is_well_formed().then_some(descriptor)
}
