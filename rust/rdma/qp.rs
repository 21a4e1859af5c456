// SPDX-License-Identifier: GPL-2.0

//! Queue pairs.

mod attributes;

use kernel::error::from_result;
use kernel::prelude::*;

use crate::context::User;
use crate::object::{Notified, Object};
use crate::work::{self, ReceiveRequests, SendRequests};
use crate::{bindings, cq, pd, srq, wq, Device, Driver, Handle};
pub use attributes::{QpAttributes, QpState};

/// How much a QP's queues hold.
pub type Capacity = bindings::ib_qp_cap;

/// The types of QP that a RoCE device has.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QpType {
    /// QP 1, for management datagrams.
    Gsi = bindings::IB_QPT_GSI,
    /// Reliable connection.
    Rc = bindings::IB_QPT_RC,
    /// Unreliable connection.
    Uc = bindings::IB_QPT_UC,
    /// Unreliable datagrams.
    Ud = bindings::IB_QPT_UD,
    /// Whole Ethernet frames. The core has checked that its user may have one.
    Raw = bindings::IB_QPT_RAW_PACKET,
}

/// What a QP is asked to be. The core keeps the objects named here for as long as the QP.
pub struct QpSetup<'a, D: Driver> {
    /// Its type.
    pub qp_type: QpType,
    /// Its domain.
    pub pd: &'a D::Pd,
    /// The CQ of its send queue.
    pub send_cq: &'a D::Cq,
    /// The CQ of its receives.
    pub receive_cq: &'a D::Cq,
    /// Where its receives come from, if not from itself.
    pub srq: Option<&'a D::Srq>,
    /// The numbers of the work queues that it is to spread its frames over, if any. The first of them
    /// lends it any CQ that it lacks.
    pub spread: KVec<u32>,
    /// The least that its queues must hold.
    pub capacity: Capacity,
    /// Whether every send request is signalled.
    pub signal_all: bool,
    /// Where its events go.
    pub handle: QpHandle,
}

/// What a query finds.
pub struct QpStatus {
    /// Every attribute that has a value.
    pub attributes: QpAttributes,
    /// Whether the send queue is still draining.
    pub draining: bool,
    /// Whether every send request is signalled.
    pub signal_all: bool,
}

/// A queue pair.
pub trait Qp<D: Driver>: Send + Sync + Sized {
    /// Creates one.
    fn create(
        device: &Device<D>,
        setup: QpSetup<'_, D>,
        user: Option<User<'_, D>>,
    ) -> impl PinInit<Self, Error>;

    /// Its number.
    fn number(&self) -> u32;

    /// What its queues really hold.
    fn capacity(&self) -> Capacity;

    /// Changes the attributes that `change` has. Calls may overlap.
    fn modify(&self, change: &QpAttributes) -> Result;

    /// Describes it.
    fn query(&self) -> Result<QpStatus>;

    /// Joins a multicast group. Joining twice is joining once.
    fn attach(&self, group: [u8; 16]) -> Result;

    /// Leaves a multicast group.
    fn detach(&self, group: [u8; 16]) -> Result;

    /// Posts send requests. An error is that of the last one taken. Any context.
    fn post_send(&self, requests: &mut SendRequests<'_, D>) -> Result;

    /// Posts receives, likewise.
    fn post_receive(&self, requests: &mut ReceiveRequests<'_>) -> Result;
}

/// What can happen to a QP.
#[repr(u32)]
#[derive(Clone, Copy, Debug)]
pub enum QpEvent {
    /// It failed, and no completion can say why.
    Fatal = bindings::IB_EVENT_QP_FATAL,
    /// Its peer sent an invalid request.
    RequestError = bindings::IB_EVENT_QP_REQ_ERR,
    /// Its peer violated a key.
    AccessError = bindings::IB_EVENT_QP_ACCESS_ERR,
    /// Its first packet arrived in RTR.
    Established = bindings::IB_EVENT_COMM_EST,
    /// Its send queue has drained.
    SendDrained = bindings::IB_EVENT_SQ_DRAINED,
    /// It takes no more receives from its SRQ.
    LastReceive = bindings::IB_EVENT_QP_LAST_WQE_REACHED,
}

/// A way to report a QP's events, and to name it in completions.
pub type QpHandle = Handle<bindings::ib_qp>;

impl QpHandle {
    /// Reports an event.
    pub fn report(&self, event: QpEvent) {
        // SAFETY: The QP is valid, and its handler is set before it is created.
        self.with(|qp| unsafe {
            let mut event = bindings::ib_event {
                device: (*qp).device,
                event: event as u32,
                ..Default::default()
            };
            event.element.qp = qp;
            if let Some(handler) = (*qp).event_handler {
                handler(&mut event, (*qp).qp_context);
            }
        });
    }
}

pub(crate) type Whole<D> = Object<bindings::ib_qp, Notified<bindings::ib_qp, <D as Driver>::Qp>>;

pub(crate) fn fill<D: Driver>(ops: &mut bindings::ib_device_ops) {
    ops.size_ib_qp = Whole::<D>::SIZE;
    ops.create_qp = Some(create::<D>);
    ops.modify_qp = Some(modify::<D>);
    ops.query_qp = Some(query::<D>);
    ops.attach_mcast = Some(attach::<D>);
    ops.detach_mcast = Some(detach::<D>);
    ops.post_send = Some(post_send::<D>);
    ops.post_recv = Some(post_receive::<D>);
    ops.destroy_qp = Some(Whole::<D>::destroy);
}

extern "C" fn create<D: Driver>(
    raw: *mut bindings::ib_qp,
    wanted: *mut bindings::ib_qp_init_attr,
    udata: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: By the core's contract. The objects that `wanted` names are checked for null.
    from_result(|| unsafe {
        let wanted = &mut *wanted;
        let qp_type = [QpType::Gsi, QpType::Rc, QpType::Uc, QpType::Ud, QpType::Raw]
            .into_iter()
            .find(|&qp_type| qp_type as u32 == wanted.qp_type)
            .filter(|&qp_type| {
                wanted.create_flags == 0 && (wanted.rwq_ind_tbl.is_null() || qp_type == QpType::Raw)
            })
            .ok_or(EOPNOTSUPP)?;
        let (mut cqs, mut spread) = ([wanted.send_cq, wanted.recv_cq], KVec::new());
        if !wanted.rwq_ind_tbl.is_null() {
            for &queue in wq::members(wanted.rwq_ind_tbl) {
                spread.push((*queue).wq_num, GFP_KERNEL)?;
                cqs = cqs.map(|cq| if cq.is_null() { (*queue).cq } else { cq });
            }
        }
        let [send_cq, receive_cq] = cqs;
        if (*raw).pd.is_null() || send_cq.is_null() || receive_cq.is_null() {
            return Err(EINVAL);
        }
        Whole::<D>::init_notified(raw, |handle| {
            let setup = QpSetup {
                qp_type,
                pd: pd::Whole::<D>::data((*raw).pd),
                send_cq: &cq::Whole::<D>::data(send_cq).data,
                receive_cq: &cq::Whole::<D>::data(receive_cq).data,
                spread,
                srq: (!wanted.srq.is_null()).then(|| &srq::Whole::<D>::data(wanted.srq).data),
                capacity: wanted.cap,
                signal_all: wanted.sq_sig_type == bindings::IB_SIGNAL_ALL_WR,
                handle,
            };
            D::Qp::create(
                Device::from_raw((*raw).device),
                setup,
                User::from_raw(udata),
            )
        })?;
        let qp = &Whole::<D>::data(raw).data;
        (*raw).qp_num = qp.number();
        wanted.cap = Capacity {
            max_rdma_ctxs: wanted.cap.max_rdma_ctxs,
            ..qp.capacity()
        };
        Ok(0)
    })
}

extern "C" fn modify<D: Driver>(
    raw: *mut bindings::ib_qp,
    attributes: *mut bindings::ib_qp_attr,
    mask: c_int,
    udata: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: By the core's contract.
    from_result(|| unsafe {
        User::<D>::without_data(udata)?;
        Whole::<D>::data(raw)
            .data
            .modify(&QpAttributes::from_raw(attributes, mask as u32)?)
            .map(|()| 0)
    })
}

extern "C" fn query<D: Driver>(
    raw: *mut bindings::ib_qp,
    out: *mut bindings::ib_qp_attr,
    _mask: c_int,
    setup: *mut bindings::ib_qp_init_attr,
) -> c_int {
    // SAFETY: By the core's contract.
    from_result(|| unsafe {
        let qp = &Whole::<D>::data(raw).data;
        let QpStatus {
            attributes,
            draining,
            signal_all,
        } = qp.query()?;
        out.write(bindings::ib_qp_attr {
            cap: qp.capacity(),
            sq_draining: draining.into(),
            ..attributes.to_raw()
        });
        setup.write(bindings::ib_qp_init_attr {
            qp_context: (*raw).qp_context,
            send_cq: (*raw).send_cq,
            recv_cq: (*raw).recv_cq,
            srq: (*raw).srq,
            cap: qp.capacity(),
            sq_sig_type: if signal_all {
                bindings::IB_SIGNAL_ALL_WR
            } else {
                bindings::IB_SIGNAL_REQ_WR
            },
            qp_type: (*raw).qp_type,
            port_num: (*raw).port,
            ..Default::default()
        });
        Ok(0)
    })
}

extern "C" fn attach<D: Driver>(
    raw: *mut bindings::ib_qp,
    group: *mut bindings::ib_gid,
    _: u16,
) -> c_int {
    // SAFETY: By the core's contract.
    from_result(|| unsafe { Whole::<D>::data(raw).data.attach((*group).raw).map(|()| 0) })
}

extern "C" fn detach<D: Driver>(
    raw: *mut bindings::ib_qp,
    group: *mut bindings::ib_gid,
    _: u16,
) -> c_int {
    // SAFETY: By the core's contract.
    from_result(|| unsafe { Whole::<D>::data(raw).data.detach((*group).raw).map(|()| 0) })
}

extern "C" fn post_send<D: Driver>(
    raw: *mut bindings::ib_qp,
    first: *const bindings::ib_send_wr,
    failed: *mut *const bindings::ib_send_wr,
) -> c_int {
    // SAFETY: By the core's contract. A datagram QP's requests are `ib_ud_wr`s.
    unsafe {
        let is_datagram = matches!((*raw).qp_type, bindings::IB_QPT_GSI | bindings::IB_QPT_UD);
        work::post_sends(first, failed, is_datagram, |requests| {
            Whole::<D>::data(raw).data.post_send(requests)
        })
    }
}

extern "C" fn post_receive<D: Driver>(
    raw: *mut bindings::ib_qp,
    first: *const bindings::ib_recv_wr,
    failed: *mut *const bindings::ib_recv_wr,
) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        work::post_receives(first, failed, |requests| {
            Whole::<D>::data(raw).data.post_receive(requests)
        })
    }
}
