// SPDX-License-Identifier: GPL-2.0

//! Completion queues.

use kernel::error::from_result;
use kernel::prelude::*;

use crate::context::User;
use crate::device::PORT;
use crate::object::{Notified, Object};
use crate::qp::QpHandle;
use crate::{bindings, Device, Driver, Handle};

/// What a CQ is asked to be.
pub struct CqSetup {
    /// The least that it must hold.
    pub entries: u32,
    /// Its completion vector, as the user gave it.
    pub vector: u32,
    /// Where its events go.
    pub handle: CqHandle,
}

/// A completion queue.
pub trait Cq<D: Driver>: Send + Sync + Sized {
    /// Creates one.
    fn create(
        device: &Device<D>,
        setup: CqSetup,
        user: Option<User<'_, D>>,
    ) -> impl PinInit<Self, Error>;

    /// How many entries it holds.
    fn capacity(&self) -> u32;

    /// Resizes a process's CQ.
    fn resize(&self, device: &Device<D>, entries: u32, user: User<'_, D>) -> Result;

    /// Moves completions to `out` until that is full or there are no more. Any context.
    fn poll(&self, out: &mut Completions<'_>) -> Result;

    /// Asks for one event, and tells whether completions are waiting already. Any context.
    fn arm(&self, solicited_only: bool) -> Result<bool>;
}

/// What a receive's completion has beside its length.
#[derive(Clone, Copy, Debug)]
pub enum Extra {
    /// Nothing.
    None,
    /// Immediate data, in wire order.
    Immediate(u32),
    /// The key that the sender invalidated.
    Invalidated(u32),
}

/// Where a datagram came from.
#[derive(Clone, Copy, Debug)]
pub struct Sender {
    /// Its QP.
    pub qp: u32,
    /// Whether its GRH area ends with an IPv4 header.
    pub ipv4: bool,
    /// Its VLAN id.
    pub vlan: Option<u16>,
    /// Its VLAN priority.
    pub priority: u8,
}

/// The status of a request that has failed for no known reason.
pub const GENERAL_ERROR: u32 = bindings::IB_WC_GENERAL_ERR;

/// A work completion.
pub struct Completion<'a> {
    /// The id that the request was posted with.
    pub id: u64,
    /// The QP that it was posted to, or that took it from an SRQ.
    pub qp: &'a QpHandle,
    /// An `IB_WC_*` status.
    pub status: u32,
    /// An `IB_WC_*` opcode.
    pub opcode: u32,
    /// The message's length.
    pub length: u32,
    /// What else a receive brought.
    pub extra: Extra,
    /// A datagram's sender.
    pub sender: Option<Sender>,
}

/// The consumer's array of work completions.
pub struct Completions<'a> {
    slots: &'a mut [core::mem::MaybeUninit<bindings::ib_wc>],
    filled: usize,
}

impl Completions<'_> {
    /// Whether there is room for no more.
    pub fn is_full(&self) -> bool {
        self.filled == self.slots.len()
    }

    /// Adds a completion, unless the array is full.
    pub fn push(&mut self, completion: Completion<'_>) {
        let Some(slot) = self.slots.get_mut(self.filled) else {
            return;
        };
        self.filled += 1;
        let wc = slot.write(bindings::ib_wc {
            status: completion.status,
            opcode: completion.opcode,
            byte_len: completion.length,
            qp: completion.qp.as_ptr(),
            port_num: PORT,
            ..Default::default()
        });
        wc.__bindgen_anon_1.wr_id = completion.id;
        let mut flags;
        (flags, wc.ex.imm_data) = match completion.extra {
            Extra::None => (0, 0),
            Extra::Immediate(data) => (bindings::IB_WC_WITH_IMM, data),
            Extra::Invalidated(key) => (bindings::IB_WC_WITH_INVALIDATE, key),
        };
        if let Some(sender) = completion.sender {
            flags |= bindings::IB_WC_GRH | bindings::IB_WC_WITH_NETWORK_HDR_TYPE;
            flags |= sender.vlan.map_or(0, |_| bindings::IB_WC_WITH_VLAN);
            wc.src_qp = sender.qp;
            wc.vlan_id = sender.vlan.unwrap_or(u16::MAX);
            wc.sl = sender.priority;
            wc.network_hdr_type = if sender.ipv4 {
                bindings::RDMA_NETWORK_IPV4
            } else {
                bindings::RDMA_NETWORK_IPV6
            } as u8;
        }
        wc.wc_flags = flags as c_int;
    }
}

/// A way to report a CQ's events.
pub type CqHandle = Handle<bindings::ib_cq>;

impl CqHandle {
    /// Reports that the armed CQ has a completion.
    pub fn notify(&self) {
        self.with(|cq| {
            // SAFETY: The CQ is valid, and a consumer arms it only once its handler can run.
            unsafe {
                if let Some(handler) = self.was_armed().then(|| (*cq).comp_handler).flatten() {
                    handler(cq, (*cq).cq_context);
                }
            }
        });
    }

    /// Reports that the CQ has overflowed or failed.
    pub fn error(&self) {
        // SAFETY: The CQ is valid, and its handler is set before it is created.
        self.with(|cq| unsafe {
            let mut event = bindings::ib_event {
                device: (*cq).device,
                event: bindings::IB_EVENT_CQ_ERR,
                ..Default::default()
            };
            event.element.cq = cq;
            if let Some(handler) = (*cq).event_handler {
                handler(&mut event, (*cq).cq_context);
            }
        });
    }
}

pub(crate) type Whole<D> = Object<bindings::ib_cq, Notified<bindings::ib_cq, <D as Driver>::Cq>>;

pub(crate) fn fill<D: Driver>(ops: &mut bindings::ib_device_ops) {
    ops.size_ib_cq = Whole::<D>::SIZE;
    ops.create_cq = Some(create::<D>);
    ops.resize_user_cq = Some(resize::<D>);
    ops.poll_cq = Some(poll::<D>);
    ops.req_notify_cq = Some(arm::<D>);
    ops.pre_destroy_cq = Some(silence::<D>);
    ops.destroy_cq = Some(Whole::<D>::destroy);
}

extern "C" fn create<D: Driver>(
    raw: *mut bindings::ib_cq,
    attributes: *const bindings::ib_cq_init_attr,
    bundle: *mut bindings::uverbs_attr_bundle,
) -> c_int {
    // SAFETY: By the core's contract. `bundle` is null for a kernel user.
    from_result(|| unsafe {
        let bindings::ib_cq_init_attr {
            cqe: entries,
            comp_vector: vector,
            flags,
        } = *attributes;
        if flags & !bindings::IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION != 0 {
            return Err(EOPNOTSUPP);
        }
        let user = if bundle.is_null() {
            None
        } else {
            User::from_raw(&raw mut (*bundle).__bindgen_anon_1.hdr.driver_udata)
        };
        let (device, is_user) = (Device::from_raw((*raw).device), user.is_some());
        Whole::<D>::init_notified(raw, |handle| {
            D::Cq::create(
                device,
                CqSetup {
                    entries,
                    vector,
                    handle,
                },
                user,
            )
        })?;
        let cq = Whole::<D>::data(raw);
        (*raw).cqe = cq.data.capacity() as c_int;
        if is_user {
            // A process arms by doorbell, and its handler is in place from the start.
            cq.handle.note_armed();
        }
        Ok(0)
    })
}

extern "C" fn resize<D: Driver>(
    raw: *mut bindings::ib_cq,
    entries: c_uint,
    udata: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: By the core's contract.
    from_result(|| unsafe {
        let cq = &Whole::<D>::data(raw).data;
        cq.resize(
            Device::from_raw((*raw).device),
            entries,
            User::from_raw(udata).ok_or(EINVAL)?,
        )?;
        // Two threads of a process may resize at once.
        kernel::sync::atomic::atomic_store(
            &raw mut (*raw).cqe,
            cq.capacity() as c_int,
            kernel::sync::atomic::Relaxed,
        );
        Ok(0)
    })
}

extern "C" fn poll<D: Driver>(
    raw: *mut bindings::ib_cq,
    room: c_int,
    out: *mut bindings::ib_wc,
) -> c_int {
    let Ok(room @ 1..) = usize::try_from(room) else {
        return 0;
    };
    // SAFETY: By the core's contract, `out` has `room` entries that are ours for the call.
    let (cq, slots) = unsafe {
        (
            Whole::<D>::data(raw),
            core::slice::from_raw_parts_mut(out.cast(), room),
        )
    };
    let mut out = Completions { slots, filled: 0 };
    from_result(|| cq.data.poll(&mut out).map(|()| out.filled as c_int))
}

extern "C" fn arm<D: Driver>(
    raw: *mut bindings::ib_cq,
    flags: bindings::ib_cq_notify_flags,
) -> c_int {
    // SAFETY: By the core's contract.
    let cq = unsafe { Whole::<D>::data(raw) };
    cq.handle.note_armed();
    from_result(|| {
        let is_waiting = cq
            .data
            .arm(flags & bindings::IB_CQ_SOLICITED_MASK == bindings::IB_CQ_SOLICITED)?;
        Ok((is_waiting && flags & bindings::IB_CQ_REPORT_MISSED_EVENTS != 0).into())
    })
}

/// The core cancels a CQ's work before it destroys the CQ, so events must stop before that.
extern "C" fn silence<D: Driver>(raw: *mut bindings::ib_cq) -> c_int {
    // SAFETY: By the core's contract.
    unsafe { Whole::<D>::data(raw) }.handle.revoke();
    0
}
