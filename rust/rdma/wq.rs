// SPDX-License-Identifier: GPL-2.0

//! Work queues, and the tables through which a QP spreads its frames over them.
//!
//! A driver sees a work queue as a raw packet QP that is never made to send, and has no events.

use kernel::error::from_result;
use kernel::prelude::*;
use kernel::types::Opaque;

use crate::context::User;
use crate::device::PORT;
use crate::qp::{Capacity, Qp, QpAttributes, QpSetup, QpState, QpType};
use crate::{bindings, cq, pd, Device, Driver, Handle};

/// Like a region, a work queue is the driver's to allocate.
#[repr(C)]
#[pin_data]
struct Whole<T> {
    #[pin]
    raw: Opaque<bindings::ib_wq>,
    #[pin]
    qp: T,
}

/// The work queues of a table.
///
/// # Safety
///
/// `table` must be valid for `'a`.
pub(crate) unsafe fn members<'a>(
    table: *mut bindings::ib_rwq_ind_table,
) -> &'a [*mut bindings::ib_wq] {
    // SAFETY: By this function's contract. The core has made the array this long.
    unsafe { core::slice::from_raw_parts((*table).ind_tbl, 1 << (*table).log_ind_tbl_size) }
}

pub(crate) fn fill<D: Driver>(ops: &mut bindings::ib_device_ops) {
    ops.create_wq = Some(create::<D>);
    ops.modify_wq = Some(modify::<D>);
    ops.destroy_wq = Some(destroy::<D>);
    ops.size_ib_rwq_ind_table = size_of::<bindings::ib_rwq_ind_table>();
    ops.create_rwq_ind_table = Some(create_table::<D>);
    ops.destroy_rwq_ind_table = Some(destroy_table);
}

extern "C" fn create<D: Driver>(
    pd: *mut bindings::ib_pd,
    wanted: *mut bindings::ib_wq_init_attr,
    udata: *mut bindings::ib_udata,
) -> *mut bindings::ib_wq {
    // SAFETY: By the core's contract. The work queue stays where it is until `destroy`.
    let create = || unsafe {
        let (wanted, user) = (&mut *wanted, User::<D>::from_raw(udata).ok_or(EOPNOTSUPP)?);
        user.require_raw_capability()?;
        if wanted.wq_type != bindings::IB_WQT_RQ || wanted.create_flags != 0 {
            return Err(EOPNOTSUPP);
        }
        if wanted.cq.is_null() {
            return Err(EINVAL);
        }
        let cq = &cq::Whole::<D>::data(wanted.cq).data;
        let setup = QpSetup {
            qp_type: QpType::Raw,
            pd: pd::Whole::<D>::data(pd),
            send_cq: cq,
            receive_cq: cq,
            srq: None,
            spread: KVec::new(),
            capacity: Capacity {
                max_recv_wr: wanted.max_wr,
                max_recv_sge: wanted.max_sge,
                ..Default::default()
            },
            signal_all: false,
            handle: Handle::new(core::ptr::null_mut())?,
        };
        let qp = D::Qp::create(Device::from_raw((*pd).device), setup, Some(user));
        let whole = KBox::pin_init(
            try_pin_init!(Whole { raw: Opaque::zeroed(), qp <- qp }),
            GFP_KERNEL,
        )?;
        let capacity = whole.qp.capacity();
        (wanted.max_wr, wanted.max_sge) = (capacity.max_recv_wr, capacity.max_recv_sge);
        (*whole.raw.get()).wq_num = whole.qp.number();
        Ok(KBox::into_raw(Pin::into_inner_unchecked(whole)).cast())
    };
    create().unwrap_or_else(Error::to_ptr)
}

extern "C" fn modify<D: Driver>(
    raw: *mut bindings::ib_wq,
    change: *mut bindings::ib_wq_attr,
    mask: u32,
    udata: *mut bindings::ib_udata,
) -> c_int {
    from_result(|| {
        // SAFETY: By the core's contract, and `create` made the work queue.
        let (qp, change) = unsafe {
            User::<D>::without_data(udata)?;
            (&(*raw.cast::<Whole<D::Qp>>()).qp, *change)
        };
        let enter = |state, port| {
            qp.modify(&QpAttributes {
                state: Some(state),
                port,
                ..Default::default()
            })
        };
        match change.wq_state {
            _ if change.flags_mask != 0 => Err(EOPNOTSUPP),
            _ if mask & bindings::IB_WQ_STATE == 0 => Ok(()),
            bindings::IB_WQS_RESET => enter(QpState::Reset, None),
            bindings::IB_WQS_ERR => enter(QpState::Error, None),
            _ if qp.query()?.attributes.state == Some(QpState::ReadyToReceive) => Ok(()),
            _ => {
                enter(QpState::Init, Some(PORT)).and_then(|()| enter(QpState::ReadyToReceive, None))
            }
        }
        .map(|()| 0)
    })
}

extern "C" fn destroy<D: Driver>(raw: *mut bindings::ib_wq, _: *mut bindings::ib_udata) -> c_int {
    // SAFETY: By the core's contract. `create` made the box, and the core forgets it.
    drop(unsafe { KBox::from_raw(raw.cast::<Whole<D::Qp>>()) });
    0
}

/// The core keeps a table, and its work queues with it.
extern "C" fn create_table<D: Driver>(
    _: *mut bindings::ib_rwq_ind_table,
    wanted: *mut bindings::ib_rwq_ind_table_init_attr,
    udata: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: By the core's contract.
    from_result(|| unsafe {
        User::<D>::without_data(udata)?;
        let size = 1usize.checked_shl((*wanted).log_ind_tbl_size);
        size.filter(|&size| size <= D::MAX_SPREAD)
            .map(|_| 0)
            .ok_or(EINVAL)
    })
}

extern "C" fn destroy_table(_: *mut bindings::ib_rwq_ind_table) -> c_int {
    0
}
