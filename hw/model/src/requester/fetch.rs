// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Reading and checking a send slot, which its owner may have filled with anything.

use riptide_abi::completion::Status;
use riptide_abi::memory::Access;
use riptide_abi::register::Capabilities;
use riptide_abi::work::{
    Bind, Operands, Path, Registration, SendFlags, SendHeader, SendOpcode, Service, Sge,
    MAX_MESSAGE, SEND_SLOT_SIZES,
};

use crate::engine::{take, Engine};
use crate::ingress::MAX_ETHERNET_HEADER;
use crate::keys::capacity;
use crate::packet::MAX_PAYLOAD;
use crate::qp::Qp;

/// The most that IPv6, UDP, BTH, DETH, immediate and ICRC add to a datagram.
const DATAGRAM_OVERHEAD: u32 = 40 + 8 + 12 + 8 + 4 + 4;

pub(super) enum Detail {
    Nothing,
    Operands(Operands),
    Bind(Bind),
    Registration(Registration),
    /// A datagram's path, from the slot or from its address handle.
    Path(Path),
}

pub(super) enum Data {
    Sges(Vec<Sge>),
    Inline(Vec<u8>),
    Fabric(riptide_pattern::Frame),
}

pub(super) struct Request {
    /// Its free-running index in the ring.
    pub(super) index: u16,
    pub(super) opcode: SendOpcode,
    pub(super) header: SendHeader,
    pub(super) detail: Detail,
    pub(super) data: Data,
    /// How it will complete once it is the oldest, if it has failed here.
    pub(super) failure: Option<Status>,
}

impl Request {
    /// Whether only its own response can acknowledge it. It then counts as a READ does.
    pub(super) fn has_response(&self) -> bool {
        self.opcode.scatters() || matches!(self.opcode, SendOpcode::Flush | SendOpcode::AtomicWrite)
    }

    pub(super) fn is_local(&self) -> bool {
        matches!(
            self.opcode,
            SendOpcode::Invalidate | SendOpcode::Bind | SendOpcode::Register
        )
    }
}

fn capability(opcode: SendOpcode) -> Capabilities {
    match opcode {
        SendOpcode::CompareSwap | SendOpcode::FetchAdd => Capabilities::ATOMICS,
        SendOpcode::Flush => Capabilities::FLUSH,
        SendOpcode::AtomicWrite => Capabilities::ATOMIC_WRITE,
        _ => Capabilities::NONE,
    }
}

impl Qp {
    /// Whether a request is posted, or the fabric has a frame that can move.
    pub(super) fn can_fetch(&self) -> bool {
        self.stream
            .as_ref()
            .map_or(!self.sends.is_empty(), |stream| stream.is_ready())
    }

    /// Takes the next request, if there is one.
    pub(super) fn fetch(&mut self, engine: &mut Engine<'_>) -> Option<Request> {
        if let Some(stream) = &mut self.stream {
            let (header, frame) = stream.take(engine)?;
            return Some(Request {
                index: 0,
                opcode: SendOpcode::WriteImmediate,
                header,
                detail: Detail::Nothing,
                data: Data::Fabric(frame),
                failure: None,
            });
        }
        let index = self.sends.take()?;
        let mut request = self.read_slot(engine, index).unwrap_or(Request {
            index,
            opcode: SendOpcode::Send,
            header: SendHeader::default(),
            detail: Detail::Nothing,
            data: Data::Sges(Vec::new()),
            failure: Some(Status::LocalOperation),
        });
        if request.failure.is_none() && !self.allows_length(engine, &request) {
            request.failure = Some(Status::LocalLength);
        }
        Some(request)
    }

    /// Gives `None` if the slot is malformed, or asks what this QP may not do.
    fn read_slot(&self, engine: &mut Engine<'_>, index: u16) -> Option<Request> {
        let ring = &self.sends.ring;
        let mut buffer = [0; *SEND_SLOT_SIZES.end() as usize];
        let slot = &mut buffer[..ring.slot_size as usize];
        engine
            .read_pages(&ring.pages, ring.slot(index.into()), slot)
            .ok()?;
        let rest = &mut &*slot;

        let config = &engine.shared.config;
        let header: SendHeader = take(rest)?;
        let opcode = SendOpcode::from_raw(header.opcode)?;
        let has_path = header.flags.contains(SendFlags::PATH);
        if header.phase != ring.phase(index.into())
            || !opcode.suits(self.service)
            || !config.capabilities.contains(capability(opcode))
            || u32::from(header.sges) > config.max_sges
            || has_path && !(self.credentials.privileged && self.service == Service::Ud)
        {
            return None;
        }
        let detail = match opcode {
            SendOpcode::CompareSwap | SendOpcode::FetchAdd => Detail::Operands(take(rest)?),
            SendOpcode::Bind => Detail::Bind(take(rest)?),
            SendOpcode::Register if !self.credentials.privileged => return None,
            SendOpcode::Register => Detail::Registration(take(rest)?),
            _ if has_path => Detail::Path(take(rest)?),
            _ if self.service == Service::Ud => {
                let handle = engine
                    .shared
                    .port
                    .address_handles
                    .get(header.destination().0);
                Detail::Path(
                    handle
                        .filter(|handle| handle.domain == self.credentials.domain)?
                        .path,
                )
            }
            _ => Detail::Nothing,
        };
        let data = if !opcode.has_data() {
            Data::Sges(Vec::new())
        } else if header.flags.contains(SendFlags::INLINE) {
            Data::Inline(
                rest.get(..header.length as usize)
                    .filter(|_| !opcode.scatters())?
                    .to_vec(),
            )
        } else {
            let sges: Vec<Sge> = (0..header.sges)
                .map(|_| take(rest))
                .collect::<Option<_>>()?;
            (capacity(&sges) == header.length.into()).then_some(Data::Sges(sges))?
        };
        let request = Request {
            index,
            opcode,
            header,
            detail,
            data,
            failure: None,
        };
        (!request.has_response() || self.attributes.requester_reads > 0).then_some(request)
    }

    fn allows_length(&self, engine: &Engine<'_>, request: &Request) -> bool {
        let (length, mtu) = (request.header.length, engine.shared.port.mtu);
        match (self.service, request.opcode) {
            (Service::Ethernet, _) => (14..=mtu + MAX_ETHERNET_HEADER as u32).contains(&length),
            (Service::Ud, _) => length <= MAX_PAYLOAD.min(mtu.saturating_sub(DATAGRAM_OVERHEAD)),
            (_, SendOpcode::CompareSwap | SendOpcode::FetchAdd | SendOpcode::AtomicWrite) => {
                length == 8
            }
            _ => length <= MAX_MESSAGE,
        }
    }

    /// Does what a request does before any packet: checks its keys, or is a local operation.
    pub(super) fn begin(&self, engine: &mut Engine<'_>, request: &Request) -> Result<(), Status> {
        let who = self.credentials;
        let SendHeader { key, address, .. } = request.header;
        let shared = &mut *engine.shared;
        match (&request.detail, &request.data) {
            (Detail::Bind(bind), _) => shared
                .keys
                .bind(who, key, address, *bind)
                .or(Err(Status::BindError)),
            (Detail::Registration(region), _) => shared
                .keys
                .register(&mut shared.page_cache, who, key, address, *region)
                .or(Err(Status::BindError)),
            _ if request.opcode == SendOpcode::Invalidate => {
                shared.keys.invalidate(who, key).or(Err(Status::BindError))
            }
            (_, Data::Sges(sges)) => engine
                .check_sges(
                    who,
                    sges,
                    Access::LOCAL_WRITE.when(request.opcode.scatters()),
                )
                .or(Err(Status::LocalProtection)),
            (_, Data::Inline(_) | Data::Fabric(_)) => Ok(()),
        }
    }
}
