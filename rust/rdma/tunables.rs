// SPDX-License-Identifier: GPL-2.0

//! A device's settings: a number each, in its sysfs folder `tunables`.

use kernel::error::{from_result, to_result};
use kernel::prelude::*;

use crate::{bindings, Device, Driver};

/// What a device's `device_group` points into. Nothing in it moves once it is made.
pub(crate) struct Tunables {
    group: KBox<bindings::attribute_group>,
    attributes: KVec<bindings::device_attribute>,
    _list: KVec<*mut bindings::attribute>,
}

impl Tunables {
    pub(crate) fn new<D: Driver>() -> Result<Self> {
        let mut attributes = KVec::new();
        for name in D::tunables() {
            let mut attribute = bindings::device_attribute::default();
            // SAFETY: The name is static.
            unsafe {
                bindings::rust_rdma_init_attribute(
                    &mut attribute,
                    name.as_char_ptr(),
                    Some(show::<D>),
                    Some(store::<D>),
                )
            };
            attributes.push(attribute, GFP_KERNEL)?;
        }
        let mut list = KVec::new();
        for attribute in &mut attributes {
            list.push(&raw mut attribute.attr, GFP_KERNEL)?;
        }
        list.push(core::ptr::null_mut(), GFP_KERNEL)?;
        let mut group = KBox::new(bindings::attribute_group::default(), GFP_KERNEL)?;
        // SAFETY: The name is static, and the list is ended and lasts as long as the group.
        unsafe {
            bindings::rust_rdma_init_group(
                &mut *group,
                c"tunables".as_char_ptr(),
                list.as_mut_ptr(),
            )
        };
        Ok(Self {
            group,
            attributes,
            _list: list,
        })
    }

    pub(crate) fn as_raw(&self) -> *const bindings::attribute_group {
        &*self.group
    }

    fn index_of(&self, attribute: *const bindings::device_attribute) -> Result<usize> {
        self.attributes
            .iter()
            .position(|own| core::ptr::eq(own, attribute))
            .ok_or(EINVAL)
    }
}

extern "C" fn show<D: Driver>(
    raw: *mut bindings::device,
    attribute: *mut bindings::device_attribute,
    page: *mut c_char,
) -> isize {
    // SAFETY: By the core's contract. Unregistering removes the files, and waits for these calls.
    from_result(|| unsafe {
        let device = Device::<D>::from_raw(bindings::rust_rdma_device_from(raw));
        Ok(bindings::rust_rdma_emit(
            page,
            device.read_tunable(device.tunables().index_of(attribute)?)?,
        ))
    })
}

extern "C" fn store<D: Driver>(
    raw: *mut bindings::device,
    attribute: *mut bindings::device_attribute,
    text: *const c_char,
    length: usize,
) -> isize {
    let mut value = 0;
    // SAFETY: As in `show`, and sysfs terminates the text.
    from_result(|| unsafe {
        let device = Device::<D>::from_raw(bindings::rust_rdma_device_from(raw));
        to_result(bindings::kstrtouint(text, 10, &mut value))?;
        device.write_tunable(device.tunables().index_of(attribute)?, value)?;
        Ok(length as isize)
    })
}
