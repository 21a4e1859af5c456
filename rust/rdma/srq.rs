// SPDX-License-Identifier: GPL-2.0

//! Shared receive queues.

use kernel::error::from_result;
use kernel::prelude::*;

use crate::context::User;
use crate::object::{Notified, Object};
use crate::work::{self, ReceiveRequests};
use crate::{bindings, pd, Device, Driver, Handle};

/// An SRQ's capacity, in `max_wr` and `max_sge`, and its limit.
pub type SrqAttributes = bindings::ib_srq_attr;

/// What a modification changes.
pub struct SrqChange {
    /// How many receives it must hold.
    pub capacity: Option<u32>,
    /// The limit to arm.
    pub limit: Option<u32>,
}

/// A shared receive queue.
pub trait Srq<D: Driver>: Send + Sync + Sized {
    /// Creates one, with no limit armed.
    fn create(
        device: &Device<D>,
        pd: &D::Pd,
        wanted: SrqAttributes,
        handle: SrqHandle,
        user: Option<User<'_, D>>,
    ) -> impl PinInit<Self, Error>;

    /// Changes it.
    fn modify(&self, device: &Device<D>, change: SrqChange, user: Option<User<'_, D>>) -> Result;

    /// Describes it. Its capacity is what was last asked for.
    fn query(&self) -> Result<SrqAttributes>;

    /// Posts receives. An error is that of the last one taken. Any context.
    fn post(&self, requests: &mut ReceiveRequests<'_>) -> Result;
}

/// What can happen to an SRQ.
#[repr(u32)]
#[derive(Clone, Copy, Debug)]
pub enum SrqEvent {
    /// It holds fewer receives than its limit.
    Limit = bindings::IB_EVENT_SRQ_LIMIT_REACHED,
    /// It has failed.
    Error = bindings::IB_EVENT_SRQ_ERR,
}

/// A way to report an SRQ's events.
pub type SrqHandle = Handle<bindings::ib_srq>;

impl SrqHandle {
    /// Reports an event.
    pub fn report(&self, event: SrqEvent) {
        // SAFETY: The SRQ is valid, and its handler is set before it is created.
        self.with(|srq| unsafe {
            let mut event = bindings::ib_event {
                device: (*srq).device,
                event: event as u32,
                ..Default::default()
            };
            event.element.srq = srq;
            if let Some(handler) = (*srq).event_handler {
                handler(&mut event, (*srq).srq_context);
            }
        });
    }
}

pub(crate) type Whole<D> = Object<bindings::ib_srq, Notified<bindings::ib_srq, <D as Driver>::Srq>>;

pub(crate) fn fill<D: Driver>(ops: &mut bindings::ib_device_ops) {
    ops.size_ib_srq = Whole::<D>::SIZE;
    ops.create_srq = Some(create::<D>);
    ops.modify_srq = Some(modify::<D>);
    ops.query_srq = Some(query::<D>);
    ops.post_srq_recv = Some(post::<D>);
    ops.destroy_srq = Some(Whole::<D>::destroy);
}

extern "C" fn create<D: Driver>(
    raw: *mut bindings::ib_srq,
    setup: *mut bindings::ib_srq_init_attr,
    udata: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: By the core's contract.
    from_result(|| unsafe {
        if (*setup).srq_type != bindings::IB_SRQT_BASIC {
            return Err(EOPNOTSUPP);
        }
        let (device, pd) = (
            Device::from_raw((*raw).device),
            pd::Whole::<D>::data((*raw).pd),
        );
        let create =
            |handle| D::Srq::create(device, pd, (*setup).attr, handle, User::from_raw(udata));
        Whole::<D>::init_notified(raw, create).map(|()| 0)
    })
}

extern "C" fn modify<D: Driver>(
    raw: *mut bindings::ib_srq,
    attributes: *mut SrqAttributes,
    mask: bindings::ib_srq_attr_mask,
    udata: *mut bindings::ib_udata,
) -> c_int {
    if mask & !(bindings::IB_SRQ_MAX_WR | bindings::IB_SRQ_LIMIT) != 0 {
        return EOPNOTSUPP.to_errno();
    }
    // SAFETY: By the core's contract.
    let (device, srq, attributes, user) = unsafe {
        (
            Device::from_raw((*raw).device),
            Whole::<D>::data(raw),
            *attributes,
            User::from_raw(udata),
        )
    };
    let change = SrqChange {
        capacity: (mask & bindings::IB_SRQ_MAX_WR != 0).then_some(attributes.max_wr),
        limit: (mask & bindings::IB_SRQ_LIMIT != 0).then_some(attributes.srq_limit),
    };
    from_result(|| srq.data.modify(device, change, user).map(|()| 0))
}

extern "C" fn query<D: Driver>(raw: *mut bindings::ib_srq, out: *mut SrqAttributes) -> c_int {
    // SAFETY: By the core's contract.
    from_result(|| unsafe {
        *out = Whole::<D>::data(raw).data.query()?;
        Ok(0)
    })
}

extern "C" fn post<D: Driver>(
    raw: *mut bindings::ib_srq,
    first: *const bindings::ib_recv_wr,
    failed: *mut *const bindings::ib_recv_wr,
) -> c_int {
    // SAFETY: By the core's contract.
    unsafe {
        work::post_receives(first, failed, |requests| {
            Whole::<D>::data(raw).data.post(requests)
        })
    }
}
