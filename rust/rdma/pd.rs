// SPDX-License-Identifier: GPL-2.0

//! Protection domains.

use kernel::error::from_result;
use kernel::prelude::*;

use crate::context::User;
use crate::object::Object;
use crate::{bindings, Device, Driver};

/// A protection domain.
pub trait Pd<D: Driver>: Send + Sync + Sized {
    /// Allocates one.
    fn create(device: &Device<D>, user: Option<User<'_, D>>) -> impl PinInit<Self, Error>;
}

pub(crate) type Whole<D> = Object<bindings::ib_pd, <D as Driver>::Pd>;

pub(crate) fn fill<D: Driver>(ops: &mut bindings::ib_device_ops) {
    ops.size_ib_pd = Whole::<D>::SIZE;
    ops.alloc_pd = Some(create::<D>);
    ops.dealloc_pd = Some(Whole::<D>::destroy);
}

extern "C" fn create<D: Driver>(
    raw: *mut bindings::ib_pd,
    udata: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: By the core's contract.
    from_result(|| unsafe {
        let init = D::Pd::create(Device::from_raw((*raw).device), User::without_data(udata)?);
        Whole::<D>::init(raw, init).map(|()| 0)
    })
}
