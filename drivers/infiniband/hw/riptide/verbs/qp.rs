// SPDX-License-Identifier: GPL-2.0

//! Queue pairs.

use kernel::prelude::*;
use kernel::sync::{new_mutex, Mutex};
use rdma::qp::{Capacity, QpAttributes, QpSetup, QpState, QpStatus, QpType};
use rdma::steering::{Filter, Flow};
use rdma::work::{ReceiveRequests, SendRequests};
use riptide_abi::command::{CreateQp, QpFlags, QueryQp, Reply, Table, WriteMember, NO_SRQ};
use riptide_abi::queue::{Limits, ReceiveQueue, ReceiveShape, SendQueue, SendShape};
use riptide_abi::register::Capabilities;
use riptide_abi::steering::HashFields;
use riptide_abi::uapi::{QpRequest, SpreadRequest, UserRing};
use riptide_abi::work::{Service, GSI_QP};

use super::poll::{Receives, Requests, Rooms};
use super::post::Poster;
use super::qp_state::{self, Rules};
use super::srq::Srq;
use super::stream::Binding;
use super::{context, Device, Riptide, User};
use crate::flow::{Claim, Owner, Tenancy};
use crate::memory::{Backing, KernelWords};
use crate::nic::{Charge, Connection, Entry, Id, Listener, Pool, Rank, Spreading, Steered};

#[pin_data]
pub(crate) struct Qp {
    /// The multicast groups that it has joined.
    #[pin]
    groups: Mutex<KVec<([u8; 16], Entry)>>,
    /// Ends before the entry, while the QP's number is still its own.
    stream: Binding,
    entry: Entry,
    /// Ends after the entry, when no miss can get the QP a slot any more.
    flow: Tenancy,
    rings: Rings,
    spreading: Option<Spreading>,
    rules: Rules,
    signal_all: bool,
    context: u32,
    #[pin]
    settings: Mutex<Settings>,
}

#[derive(Default)]
struct Settings {
    /// As last set. The NIC may have left that state since.
    attributes: QpAttributes,
    /// Ends after the NIC has stopped sending on it.
    _connection: Option<Connection>,
    /// From when it is first allowed READs or atomics, until its reset.
    replay_records: Option<Charge>,
}

struct Rings {
    /// A kernel user's data path.
    poster: Option<Pin<KBox<Poster>>>,
    sends: Backing,
    /// Empty with an SRQ.
    receives: Backing,
    capacity: Capacity,
}

fn service(qp_type: QpType) -> Service {
    match qp_type {
        QpType::Rc => Service::Rc,
        QpType::Uc => Service::Uc,
        QpType::Ud | QpType::Gsi => Service::Ud,
        QpType::Raw => Service::Ethernet,
    }
}

/// The smallest rings that hold what `setup` asks for.
fn shapes(
    limits: &Limits,
    setup: &QpSetup<'_, Riptide>,
    privileged: bool,
) -> Result<(SendShape, Option<ReceiveShape>)> {
    let wanted = &setup.capacity;
    let inline = if privileged {
        0
    } else {
        wanted.max_inline_data
    };
    let sends = limits.send_ring(
        service(setup.qp_type),
        privileged,
        wanted.max_send_wr,
        wanted.max_send_sge,
        inline,
    );
    let receives = setup.srq.is_none().then(|| {
        limits
            .receive_ring(wanted.max_recv_wr, wanted.max_recv_sge)
            .ok_or(EINVAL)
    });
    Ok((sends.ok_or(EINVAL)?, receives.transpose()?))
}

fn capacity(sends: SendShape, receives: Option<ReceiveShape>) -> Capacity {
    Capacity {
        max_send_wr: sends.entries,
        max_send_sge: sends.sges,
        max_inline_data: sends.inline,
        max_recv_wr: receives.map_or(0, |shape| shape.entries),
        max_recv_sge: receives.map_or(0, |shape| shape.sges),
        max_rdma_ctxs: 0,
    }
}

impl Rings {
    fn user(
        device: &Device,
        setup: &QpSetup<'_, Riptide>,
        user: &User<'_>,
        request: QpRequest,
    ) -> Result<Self> {
        let limits = &device.nic.sizes.rings;
        let QpRequest {
            send_ring,
            receive_ring,
        } = request;
        let (least, receives) = shapes(limits, setup, false)?;
        let sends = limits.offered_send(send_ring, least).ok_or(EINVAL)?;
        if !receives.map_or(receive_ring == UserRing::default(), |least| {
            limits.allows_receive(receive_ring, least)
        }) {
            return Err(EINVAL);
        }
        user.udata.respond(&())?;
        Ok(Self {
            poster: None,
            sends: Backing::user(device, send_ring, 0)?,
            receives: receives.map_or(Ok(Backing::default()), |_| {
                Backing::user(device, receive_ring, 0)
            })?,
            capacity: capacity(
                sends,
                receives.map(|least| ReceiveShape {
                    entries: receive_ring.entries,
                    ..least
                }),
            ),
        })
    }

    fn kernel(device: &Device, setup: &QpSetup<'_, Riptide>, id: &Id) -> Result<Self> {
        let (send_shape, receive_shape) = shapes(&device.nic.sizes.rings, setup, true)?;
        let (sends, slots) = Backing::kernel(
            device.dma_device(),
            send_shape.entries,
            send_shape.slot_size,
            0,
        )?;
        let send_queue = SendQueue::new(
            slots,
            send_shape,
            service(setup.qp_type),
            id.index,
            setup.signal_all,
        );
        let (receives, receive_queue, ids) = if let Some(shape) = receive_shape {
            let (backing, slots) =
                Backing::kernel(device.dma_device(), shape.entries, shape.slot_size, 0)?;
            let ids = Receives::Own(
                KernelWords::ledger(shape.entries)?,
                Rooms::new(shape.entries)?,
            );
            (
                backing,
                Some(ReceiveQueue::new(slots, shape, id.index)),
                ids,
            )
        } else {
            let srq = setup.srq.and_then(|srq| srq.poster.clone()).ok_or(EINVAL)?;
            (Backing::default(), None, Receives::Shared(srq))
        };
        let requests = Requests {
            number: id.name,
            handle: setup.handle.clone(),
            sends: KernelWords::ledger(send_shape.entries)?,
            receives: ids,
        };
        let cqs = [
            setup.send_cq.poller.as_ref().ok_or(EINVAL)?,
            setup.receive_cq.poller.as_ref().ok_or(EINVAL)?,
        ];
        Ok(Self {
            poster: Some(Poster::new(requests, send_queue, receive_queue, cqs)?),
            sends,
            receives,
            capacity: capacity(
                SendShape {
                    inline: 0,
                    ..send_shape
                },
                receive_shape,
            ),
        })
    }
}

impl Qp {
    /// The QPs of a halted NIC are in the error state.
    fn query_nic(&self) -> Result<(QpState, Reply)> {
        match self.entry.nic.run(QueryQp {
            number: self.entry.name,
            reserved: 0,
        }) {
            Ok(reply) => Ok((QpState::from_raw(reply.state.into()).or(Err(EIO))?, reply)),
            Err(error) if error == EIO => Ok((QpState::Error, Reply::default())),
            Err(error) => Err(error),
        }
    }

    /// Claims the remote QP that `attributes` lead to, if any.
    fn connect(&self, attributes: &QpAttributes) -> Result<Option<Connection>> {
        let is_over = attributes.state == Some(QpState::Error);
        let remote = attributes
            .path
            .zip(attributes.remote_qp)
            .filter(|_| !is_over);
        let claim = remote.map(|(path, qp)| {
            Connection::new(
                &self.entry.nic,
                (self.context, self.entry.name),
                path.source_index.into(),
                (path.gid, qp),
            )
        });
        claim.transpose()
    }

    fn poster(&self) -> Result<&Poster> {
        self.rings.poster.as_deref().ok_or(EOPNOTSUPP)
    }
}

impl Flow<Riptide> for Steered {
    fn create(qp: &Qp, filter: &Filter, priority: u16) -> Result<Self> {
        Self::new(
            &qp.entry.nic,
            filter,
            Rank::Verbs(priority),
            qp.entry.name,
            qp.spreading.as_ref(),
        )
    }
}

impl rdma::qp::Qp<Riptide> for Qp {
    fn create(
        device: &Device,
        setup: QpSetup<'_, Riptide>,
        user: Option<User<'_>>,
    ) -> impl PinInit<Self, Error> {
        pin_init::pin_init_scope(move || {
            let (nic, qp_type, signal_all) = (&device.nic, setup.qp_type, setup.signal_all);
            let id = match qp_type {
                QpType::Gsi if user.is_some() => return Err(EOPNOTSUPP),
                QpType::Gsi => Id::named(nic, Pool::Qp, GSI_QP)?,
                QpType::Raw if !nic.has(Capabilities::ETHERNET) => return Err(EOPNOTSUPP),
                _ => setup.pd.new_id(Pool::Qp)?,
            };
            let (rings, spreading) = match &user {
                Some(user) if setup.spread.is_empty() => (
                    Rings::user(device, &setup, user, user.udata.request()?)?,
                    None,
                ),
                Some(user) => {
                    let SpreadRequest {
                        qp,
                        key,
                        fields,
                        reserved: 0,
                    } = user.udata.request()?
                    else {
                        return Err(EOPNOTSUPP);
                    };
                    (
                        Rings::user(device, &setup, user, qp)?,
                        Some(Spreading::new(
                            nic,
                            &key,
                            HashFields(fields),
                            &setup.spread,
                        )?),
                    )
                }
                None => (Rings::kernel(device, &setup, &id)?, None),
            };
            let (number, account, context) = (id.name, id.account, context::owner(&user));
            let command = CreateQp {
                send_ring: rings.sends.ring,
                receive_ring: rings.receives.ring,
                number,
                context,
                domain: setup.pd.domain(),
                send_cq: setup.send_cq.index(),
                receive_cq: setup.receive_cq.index(),
                srq: setup.srq.map_or(NO_SRQ, Srq::index),
                service: service(qp_type) as u8,
                flags: QpFlags::PRIVILEGED.when(user.is_none()),
                ..Default::default()
            };
            let entry = id.create(
                Table::Qp,
                command,
                Some(Listener::Qp(number, account, setup.handle)),
            )?;
            Ok(try_pin_init!(Self {
                groups <- new_mutex!(KVec::new()),
                stream: Binding { nic: nic.clone(), qp: number },
                entry,
                flow: Tenancy { nic: nic.clone(), owner: Owner::Connection(number), account },
                rings,
                spreading,
                rules: Rules { qp_type, number, max_reads: nic.sizes.max_reads },
                signal_all,
                context,
                settings <- new_mutex!(Settings::default()),
            }))
        })
    }

    fn number(&self) -> u32 {
        self.entry.name
    }

    fn capacity(&self) -> Capacity {
        self.rings.capacity
    }

    fn modify(&self, change: &QpAttributes) -> Result {
        let (nic, mut settings) = (&self.entry.nic, self.settings.lock());
        let from = match settings.attributes.state.unwrap_or(QpState::Reset) {
            // The NIC takes no QP out of these by itself.
            state @ (QpState::Reset | QpState::Init | QpState::Error) => state,
            _ => self.query_nic()?.0,
        };
        let (new, command) = qp_state::plan(&self.rules, &settings.attributes, from, change)?;
        let connection = self.connect(&new)?;
        let claims_records =
            command.attributes.responder_reads > 0 && settings.replay_records.is_none();
        let claimed = claims_records
            .then(|| Charge::new(nic, Pool::ReplayRecords, self.entry.account))
            .transpose()?;
        if change.state == Some(QpState::Reset) {
            self.stream.end();
        }
        match change.state {
            Some(QpState::Reset | QpState::Error) => nic.run_to_stop(command)?,
            _ => drop(nic.run(command)?),
        }
        let replay_records = settings.replay_records.take().or(claimed);
        *settings = Settings {
            attributes: new,
            _connection: connection,
            replay_records: replay_records.filter(|_| change.state != Some(QpState::Reset)),
        };
        match (change.state, self.rules.qp_type) {
            (Some(QpState::ReadyToReceive), QpType::Rc | QpType::Uc) => {
                nic.offer_flow(Claim::connection(self.entry.name, self.flow.account))
            }
            (Some(QpState::Reset | QpState::Error), _) => self.flow.end(),
            _ => {}
        }
        if let Some(poster) = &self.rings.poster {
            poster.enter(change.state.unwrap_or(from));
            if change.state == Some(QpState::Error) && nic.is_halted() {
                poster.leave_srq();
            }
        }
        Ok(())
    }

    fn query(&self) -> Result<QpStatus> {
        let settings = self.settings.lock();
        let (state, reply) = self.query_nic()?;
        let attributes = QpAttributes {
            state: Some(state),
            assumed_state: Some(state),
            send_psn: Some(reply.send_psn),
            receive_psn: Some(reply.receive_psn),
            ..settings.attributes
        };
        Ok(QpStatus {
            attributes,
            draining: reply.draining != 0,
            signal_all: self.signal_all,
        })
    }

    fn attach(&self, group: [u8; 16]) -> Result {
        let mut groups = self.groups.lock();
        if groups.iter().any(|joined| joined.0 == group) {
            return Ok(());
        }
        self.entry.nic.require(Capabilities::MULTICAST)?;
        let id = Id::new(&self.entry.nic, Pool::Member, self.entry.account)?;
        let command = WriteMember {
            group,
            index: id.index,
            qp: self.entry.name,
        };
        Ok(groups.push(
            (group, id.create(Table::Member, command, None)?),
            GFP_KERNEL,
        )?)
    }

    fn detach(&self, group: [u8; 16]) -> Result {
        let mut groups = self.groups.lock();
        let position = groups
            .iter()
            .position(|joined| joined.0 == group)
            .ok_or(EINVAL)?;
        groups.remove(position).map(drop).or(Err(EINVAL))
    }

    fn post_send(&self, requests: &mut SendRequests<'_, Riptide>) -> Result {
        self.poster()?.post_send(&self.entry.nic, requests)
    }

    fn post_receive(&self, requests: &mut ReceiveRequests<'_>) -> Result {
        self.poster()?.post_receive(&self.entry.nic, requests)
    }
}
