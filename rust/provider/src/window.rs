// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Receive windows: the calls of `infiniband/riptidedv.h`.

use std::ffi::c_int;
use std::ptr;

use riptide_abi::flow::WindowRecord;
use riptide_abi::queue::RingMemory;
use riptide_abi::uapi::{AttributeId, MethodId, ObjectId, WindowRequest};
use zerocopy::{transmute, IntoBytes};

use crate::ffi::{self, last_errno, Result};
use crate::memory::Buffer;
use crate::{device, sys};

/// `struct riptidedv_window_attr`.
#[repr(C)]
pub struct Attributes {
    comp_mask: u64,
    mr: *mut sys::ibv_mr,
    address: u64,
    length: u64,
}

pub struct Window {
    context: *mut sys::ibv_context,
    handle: u64,
    record: Buffer,
}

/// `RDMA_VERBS_IOCTL`.
const IOCTL: libc::Ioctl = libc::_IOWR::<sys::ib_uverbs_ioctl_hdr>(0x1b, 1);

const MANDATORY: u16 = 1;

/// `struct ib_uverbs_attr`, without its unions.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Attribute {
    id: u16,
    length: u16,
    flags: u16,
    reserved: u16,
    data: u64,
}

impl Attribute {
    fn new(id: AttributeId, length: usize, data: u64) -> Self {
        Self {
            id: id as u16,
            length: length as u16,
            flags: MANDATORY,
            reserved: 0,
            data,
        }
    }
}

#[repr(C)]
struct Command {
    header: sys::ib_uverbs_ioctl_hdr,
    attributes: [Attribute; 3],
}

impl Window {
    /// Calls a method, with a region and a request if it takes them. Gives the window's handle.
    fn call(&self, method: MethodId, arguments: Option<(u32, &WindowRequest)>) -> Result<u64> {
        let mut attributes = [Attribute::new(AttributeId::Handle, 0, self.handle); 3];
        let count = arguments.map_or(1, |(region, request)| {
            attributes[1] = Attribute::new(AttributeId::Region, 0, region.into());
            attributes[2] = Attribute::new(
                AttributeId::Request,
                size_of_val(request),
                ptr::from_ref(request) as u64,
            );
            attributes.len()
        });
        let header = sys::ib_uverbs_ioctl_hdr {
            length: (size_of::<sys::ib_uverbs_ioctl_hdr>() + count * size_of::<Attribute>()) as u16,
            object_id: ObjectId::Window as u16,
            method_id: method as u16,
            num_attrs: count as u16,
            driver_id: sys::RDMA_DRIVER_UNKNOWN,
            ..Default::default()
        };
        let mut command = Command { header, attributes };
        // SAFETY: The context is open by the verbs contract, and the command is as long as it says.
        match unsafe { libc::ioctl((*self.context).cmd_fd, IOCTL, &raw mut command) } {
            0 => Ok(command.attributes[0].data),
            _ => Err(last_errno()),
        }
    }

    fn arm(&self, method: MethodId, attributes: &Attributes, record: u64) -> Result<u64> {
        // SAFETY: By the verbs contract.
        let region = unsafe { attributes.mr.as_ref() }
            .filter(|mr| mr.context == self.context)
            .ok_or(libc::EINVAL)?;
        if attributes.comp_mask != 0 {
            return Err(libc::EOPNOTSUPP);
        }
        let Attributes {
            address, length, ..
        } = *attributes;
        self.call(
            method,
            Some((
                region.handle,
                &WindowRequest {
                    address,
                    length,
                    record,
                },
            )),
        )
    }
}

#[no_mangle]
unsafe extern "C" fn riptidedv_arm_window(
    context: *mut sys::ibv_context,
    attributes: &Attributes,
) -> *mut Window {
    ffi::export(|| {
        // SAFETY: The context is valid, whoever's it is.
        if !unsafe { device::riptidedv_is_supported((*context).device) } {
            return Err(libc::EOPNOTSUPP);
        }
        let (record, place) = Buffer::new(1, size_of::<WindowRecord>() as u32, 0, None)?;
        let mut window = Box::new(Window {
            context,
            handle: 0,
            record,
        });
        window.handle = window.arm(MethodId::Create, attributes, place.address)?;
        Ok(window)
    })
}

#[no_mangle]
extern "C" fn riptidedv_rearm_window(window: &Window, attributes: &Attributes) -> c_int {
    ffi::status(|| window.arm(MethodId::Modify, attributes, 0).map(drop))
}

/// Fills in as much of `struct riptidedv_window_state` as the caller knows, and zeros in any more.
#[no_mangle]
unsafe extern "C" fn riptidedv_query_window(window: &Window, state: *mut u8, size: usize) -> c_int {
    let record: WindowRecord = transmute!(window.record.read::<u64>(0));
    Buffer::acquire();
    let known: [u64; 2] = [
        record.progress.into(),
        transmute!([u32::from(record.generation), record.armed.into()]),
    ];
    ffi::status(|| {
        let more = size.checked_sub(size_of_val(&known)).ok_or(libc::EINVAL)?;
        // SAFETY: The caller has `size` bytes at `state`.
        unsafe {
            state.copy_from_nonoverlapping(known.as_bytes().as_ptr(), size_of_val(&known));
            state.add(size_of_val(&known)).write_bytes(0, more);
        }
        Ok(())
    })
}

#[no_mangle]
unsafe extern "C" fn riptidedv_release_window(window: *mut Window) -> c_int {
    // SAFETY: By the verbs contract. `EIO` says that the device has gone, and its windows with it.
    unsafe {
        ffi::free(
            window,
            (*window)
                .call(MethodId::Destroy, None)
                .err()
                .filter(|&errno| errno != libc::EIO)
                .unwrap_or(0),
        )
    }
}
