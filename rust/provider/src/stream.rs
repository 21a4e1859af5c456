// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Fabric streams: their calls in `infiniband/riptidedv.h`.

use std::ffi::c_int;

use riptide_abi::uapi::{AttributeId, MethodId, ObjectId, StreamRequest};

use crate::attachment::Attachment;
use crate::qp::Qp;
use crate::{ffi, sys};

/// `struct riptidedv_stream_attr`.
#[repr(C)]
pub struct Attributes {
    comp_mask: u64,
    address: u64,
    key: u32,
    buffer_size: u32,
    buffers: u32,
    port: u32,
    setting: u64,
    flags: u32,
}

#[no_mangle]
unsafe extern "C" fn riptidedv_bind_stream(
    raw: *mut sys::ibv_qp,
    attributes: &Attributes,
) -> *mut Attachment {
    let Attributes {
        comp_mask,
        address,
        key,
        buffer_size,
        buffers,
        port,
        setting,
        flags,
    } = *attributes;
    let request = StreamRequest {
        address,
        setting,
        key,
        buffer_size,
        buffers,
        port,
        flags,
        reserved: 0,
    };
    // SAFETY: By the verbs contract. The QP is this provider's if its context is.
    ffi::export(|| unsafe {
        let mut stream = Box::new(Attachment::new((*raw).context, ObjectId::Stream)?);
        if comp_mask != 0 {
            return Err(libc::EOPNOTSUPP);
        }
        let mut sending = Qp::from_raw(raw).sending.lock();
        stream.handle =
            stream.call(MethodId::Create, (AttributeId::Qp, (*raw).handle), &request)?;
        sending.queue.close_for_stream();
        Ok(stream)
    })
}

#[no_mangle]
unsafe extern "C" fn riptidedv_release_stream(stream: *mut Attachment) -> c_int {
    // SAFETY: By the verbs contract.
    unsafe { ffi::free(stream, (*stream).destroy()) }
}
