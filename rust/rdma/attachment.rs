// SPDX-License-Identifier: GPL-2.0

//! The driver's own kind of uverbs object, which a process attaches to one of its regions.
//!
//! The core gives out its handles, and destroys what is left of them when a context closes. An
//! attachment does not keep its region from being deregistered.

use kernel::error::from_result;
use kernel::prelude::*;

use crate::context::User;
use crate::mr::Region;
use crate::{bindings, Device, Driver};

/// The ids of the object, its methods and their attributes, which are part of a driver's ABI.
pub mod id {
    pub use crate::bindings::{
        RUST_RDMA_ATTACHMENT as OBJECT, RUST_RDMA_ATTR_HANDLE as HANDLE,
        RUST_RDMA_ATTR_REGION as REGION, RUST_RDMA_METHOD_CREATE as CREATE,
        RUST_RDMA_METHOD_DESTROY as DESTROY, RUST_RDMA_METHOD_MODIFY as MODIFY,
    };
}

/// An object of that kind.
pub trait Attachment<D: Driver>: Send + Sync + Sized {
    /// Creates one.
    fn create(device: &Device<D>, region: &D::Mr, user: User<'_, D>) -> Result<Self>;

    /// Changes it, perhaps to another region.
    fn modify(&self, region: &D::Mr, user: User<'_, D>) -> Result;
}

/// What a device's `driver_def` points into.
pub(crate) struct Definition(KBox<bindings::rust_rdma_attachment>);

impl Definition {
    pub(crate) fn new<D: Driver>() -> Result<Self> {
        let mut tree = KBox::new(bindings::rust_rdma_attachment::default(), GFP_KERNEL)?;
        // SAFETY: The structure comes to point into itself, and stays in its box.
        unsafe {
            bindings::rust_rdma_init_attachment(
                &mut *tree,
                Some(create::<D>),
                Some(modify::<D>),
                Some(destroy::<D>),
            )
        };
        Ok(Self(tree))
    }

    pub(crate) fn as_raw(&self) -> *const bindings::uapi_definition {
        self.0.definitions.as_ptr()
    }
}

/// A method's object, and what it is called with.
type Arguments<'a, D> = (
    *mut bindings::ib_uobject,
    &'a Device<D>,
    &'a <D as Driver>::Mr,
    User<'a, D>,
);

/// # Safety
///
/// `bundle` must be what a method of `D` that has these attributes was given, and `'a` within the
/// call.
unsafe fn arguments<'a, D: Driver>(
    bundle: *mut bindings::uverbs_attr_bundle,
) -> Result<Arguments<'a, D>> {
    // SAFETY: Both attributes are mandatory, and the core holds their objects for the call.
    unsafe {
        let object = bindings::rust_rdma_bundle_object(bundle, id::HANDLE as u16);
        let region = (*bindings::rust_rdma_bundle_object(bundle, id::REGION as u16))
            .object
            .cast::<bindings::ib_mr>();
        let user = User::from_raw(bindings::rust_rdma_bundle_udata(bundle)).ok_or(EINVAL)?;
        Ok((
            object,
            Device::from_raw((*region).device),
            &Region::<D::Mr>::from_raw(region).data,
            user,
        ))
    }
}

extern "C" fn create<D: Driver>(bundle: *mut bindings::uverbs_attr_bundle) -> c_int {
    // SAFETY: By the core's contract. Once the object is finalized, the core will call `destroy`.
    from_result(|| unsafe {
        let (object, device, region, user) = arguments::<D>(bundle)?;
        let attachment = KBox::new(D::Attachment::create(device, region, user)?, GFP_KERNEL)?;
        (*object).object = KBox::into_raw(attachment).cast();
        bindings::uverbs_finalize_uobj_create(bundle, id::HANDLE as u16);
        Ok(0)
    })
}

extern "C" fn modify<D: Driver>(bundle: *mut bindings::uverbs_attr_bundle) -> c_int {
    // SAFETY: By the core's contract, and `create` has set the object's pointer.
    from_result(|| unsafe {
        let (object, _, region, user) = arguments::<D>(bundle)?;
        (*(*object).object.cast::<D::Attachment>())
            .modify(region, user)
            .map(|()| 0)
    })
}

extern "C" fn destroy<D: Driver>(
    object: *mut bindings::ib_uobject,
    _: bindings::rdma_remove_reason,
    _: *mut bindings::uverbs_attr_bundle,
) -> c_int {
    // SAFETY: By the core's contract. `create` made the box, and the core forgets it.
    drop(unsafe { KBox::from_raw((*object).object.cast::<D::Attachment>()) });
    0
}
