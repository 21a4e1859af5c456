// SPDX-License-Identifier: GPL-2.0

//! The driver's own two kinds of uverbs object, which a process attaches to a region or to a QP.
//!
//! The core gives out their handles, and destroys what is left of them when a context closes. An
//! attachment does not keep its target from being destroyed.

use kernel::error::from_result;
use kernel::prelude::*;

use crate::context::User;
use crate::mr::Region;
use crate::{bindings, qp, Device, Driver};

/// The ids of the objects, their methods and the attributes, which are part of a driver's ABI.
pub mod id {
    pub use crate::bindings::{
        RUST_RDMA_ATTR_HANDLE as HANDLE, RUST_RDMA_ATTR_QP as QP, RUST_RDMA_ATTR_REGION as REGION,
        RUST_RDMA_METHOD_CREATE as CREATE, RUST_RDMA_METHOD_DESTROY as DESTROY,
        RUST_RDMA_METHOD_MODIFY as MODIFY, RUST_RDMA_QP_ATTACHMENT as QP_OBJECT,
        RUST_RDMA_REGION_ATTACHMENT as REGION_OBJECT,
    };
}

/// An object that is attached to a `Target`.
pub trait Attachment<D: Driver, Target>: Send + Sync + Sized {
    /// Creates one.
    fn create(device: &Device<D>, target: &Target, user: User<'_, D>) -> Result<Self>;

    /// Changes it, perhaps to another target.
    fn modify(&self, _target: &Target, _user: User<'_, D>) -> Result {
        Err(EOPNOTSUPP)
    }
}

/// What tells the two kinds apart.
trait Kind<D: Driver> {
    const OBJECT: u32;
    const ATTRIBUTE: u32;
    type Target;
    type Object: Attachment<D, Self::Target>;

    /// # Safety
    ///
    /// `raw` must be the object of such an attribute, and last for `'a`.
    unsafe fn target<'a>(raw: *mut c_void) -> (*mut bindings::ib_device, &'a Self::Target);
}

struct OnRegion;

impl<D: Driver> Kind<D> for OnRegion {
    const OBJECT: u32 = id::REGION_OBJECT;
    const ATTRIBUTE: u32 = id::REGION;
    type Target = D::Mr;
    type Object = D::RegionAttachment;

    unsafe fn target<'a>(raw: *mut c_void) -> (*mut bindings::ib_device, &'a D::Mr) {
        let raw = raw.cast::<bindings::ib_mr>();
        // SAFETY: By this function's contract.
        unsafe { ((*raw).device, &Region::from_raw(raw).data) }
    }
}

struct OnQp;

impl<D: Driver> Kind<D> for OnQp {
    const OBJECT: u32 = id::QP_OBJECT;
    const ATTRIBUTE: u32 = id::QP;
    type Target = D::Qp;
    type Object = D::QpAttachment;

    unsafe fn target<'a>(raw: *mut c_void) -> (*mut bindings::ib_device, &'a D::Qp) {
        let raw = raw.cast::<bindings::ib_qp>();
        // SAFETY: By this function's contract. Only XRC has QPs that the driver did not create.
        unsafe { ((*raw).device, &qp::Whole::<D>::data(raw).data) }
    }
}

/// What a device's `driver_def` points into.
pub(crate) struct Definition(KBox<bindings::rust_rdma_attachments>);

impl Definition {
    pub(crate) fn new<D: Driver>() -> Result<Self> {
        let mut definition = Self(KBox::new(Default::default(), GFP_KERNEL)?);
        definition.add::<D, OnRegion>();
        definition.add::<D, OnQp>();
        Ok(definition)
    }

    fn add<D: Driver, K: Kind<D>>(&mut self) {
        // SAFETY: The structure comes to point into itself, and stays in its box.
        unsafe {
            bindings::rust_rdma_init_attachment(
                &mut *self.0,
                K::OBJECT as u16,
                Some(create::<D, K>),
                Some(modify::<D, K>),
                Some(destroy::<D, K>),
            )
        }
    }

    pub(crate) fn as_raw(&self) -> *const bindings::uapi_definition {
        self.0.definitions.as_ptr()
    }
}

/// A method's object, and what it is called with.
type Arguments<'a, D, T> = (*mut bindings::ib_uobject, &'a Device<D>, &'a T, User<'a, D>);

/// # Safety
///
/// `bundle` must be what a method of `K` that has a target was given, and `'a` within the call.
unsafe fn arguments<'a, D: Driver, K: Kind<D>>(
    bundle: *mut bindings::uverbs_attr_bundle,
) -> Result<Arguments<'a, D, K::Target>> {
    // SAFETY: Both attributes are mandatory, and the core holds their objects for the call.
    unsafe {
        let object = bindings::rust_rdma_bundle_object(bundle, id::HANDLE as u16);
        let (device, target) =
            K::target((*bindings::rust_rdma_bundle_object(bundle, K::ATTRIBUTE as u16)).object);
        let user = User::from_raw(bindings::rust_rdma_bundle_udata(bundle)).ok_or(EINVAL)?;
        Ok((object, Device::from_raw(device), target, user))
    }
}

extern "C" fn create<D: Driver, K: Kind<D>>(bundle: *mut bindings::uverbs_attr_bundle) -> c_int {
    // SAFETY: By the core's contract. Once the object is finalized, the core will call `destroy`.
    from_result(|| unsafe {
        let (object, device, target, user) = arguments::<D, K>(bundle)?;
        let attachment = KBox::new(K::Object::create(device, target, user)?, GFP_KERNEL)?;
        (*object).object = KBox::into_raw(attachment).cast();
        bindings::uverbs_finalize_uobj_create(bundle, id::HANDLE as u16);
        Ok(0)
    })
}

extern "C" fn modify<D: Driver, K: Kind<D>>(bundle: *mut bindings::uverbs_attr_bundle) -> c_int {
    // SAFETY: By the core's contract, and `create` has set the object's pointer.
    from_result(|| unsafe {
        let (object, _, target, user) = arguments::<D, K>(bundle)?;
        (*(*object).object.cast::<K::Object>())
            .modify(target, user)
            .map(|()| 0)
    })
}

extern "C" fn destroy<D: Driver, K: Kind<D>>(
    object: *mut bindings::ib_uobject,
    _: bindings::rdma_remove_reason,
    _: *mut bindings::uverbs_attr_bundle,
) -> c_int {
    // SAFETY: By the core's contract. `create` made the box, and the core forgets it.
    drop(unsafe { KBox::from_raw((*object).object.cast::<K::Object>()) });
    0
}
