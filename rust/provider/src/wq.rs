// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Work queues, and the hash by which a QP spreads frames over them.

use std::ffi::c_int;
use std::ptr;

use riptide_abi::steering::HashFields;
use riptide_abi::uapi::SpreadRequest;
use riptide_abi::work::Service;

use crate::context::Context;
use crate::ffi::{self, check, Message, Object, Result};
use crate::qp::Queues;
use crate::{post, sys};

/// The bits of a QP's `comp_mask` that ask for spreading.
pub const SPREADS: u32 = sys::IBV_QP_INIT_ATTR_IND_TABLE | sys::IBV_QP_INIT_ATTR_RX_HASH;

/// The addresses of both versions of IP, then TCP's ports, then UDP's.
pub const HASH_FIELDS: u64 = 0xff;

const _: () = assert!(
    HashFields::SOURCE_IPV4.0 == sys::IBV_RX_HASH_SRC_IPV4
        && HashFields::DESTINATION_IPV6.0 == sys::IBV_RX_HASH_DST_IPV6
        && HashFields::DESTINATION_PORT.0 == sys::IBV_RX_HASH_DST_PORT_TCP
        && HashFields::DESTINATION_PORT.0 << 2 == sys::IBV_RX_HASH_DST_PORT_UDP
);

type Wq = Object<sys::ibv_wq, Queues>;

/// The hash that a QP's set-up asks for, if any.
///
/// # Safety
///
/// `setup` must be valid as far as its mask says.
pub unsafe fn spread_request(
    setup: *const sys::ibv_qp_init_attr_ex,
) -> Result<Option<SpreadRequest>> {
    // SAFETY: By this function's contract.
    let (hash, key) = unsafe {
        match (*setup).comp_mask & SPREADS {
            0 => return Ok(None),
            SPREADS if !(*setup).rwq_ind_tbl.is_null() => {}
            _ => return Err(libc::EINVAL),
        }
        let hash = (*setup).rx_hash_conf;
        (
            hash,
            ffi::array(hash.rx_hash_key, hash.rx_hash_key_len.into()),
        )
    };
    if u32::from(hash.rx_hash_function) != sys::IBV_RX_HASH_FUNC_TOEPLITZ
        || hash.rx_hash_fields_mask & !HASH_FIELDS != 0
    {
        return Err(libc::EOPNOTSUPP);
    }
    let (wanted, ports) = (
        hash.rx_hash_fields_mask as u32,
        HashFields::SOURCE_PORT | HashFields::DESTINATION_PORT,
    );
    Ok(Some(SpreadRequest {
        qp: Default::default(),
        key: key.try_into().or(Err(libc::EINVAL))?,
        fields: wanted & HashFields::ALL.0 | (wanted >> 2) & ports.0,
        reserved: 0,
    }))
}

pub unsafe extern "C" fn create(
    raw_context: *mut sys::ibv_context,
    setup: *mut sys::ibv_wq_init_attr,
) -> *mut sys::ibv_wq {
    // SAFETY: By the verbs contract.
    ffi::export(|| unsafe {
        let (context, pd) = (Context::from_raw(raw_context), (*setup).pd);
        if pd.is_null() || (*setup).cq.is_null() {
            return Err(libc::EINVAL);
        }
        let cap = sys::ibv_qp_cap {
            max_recv_wr: (*setup).max_wr,
            max_recv_sge: (*setup).max_sge,
            ..Default::default()
        };
        let as_qp = sys::ibv_qp_init_attr {
            cap,
            ..Default::default()
        };
        let _changing = context.change_qps();
        let wq = Wq::create(|raw| {
            Queues::new(context, Service::Ethernet, &as_qp, pd, |rings| {
                let (mut command, mut response) = (Message::new(rings), Message::new(()));
                check(sys::ibv_cmd_create_wq(
                    raw_context,
                    setup,
                    raw,
                    command.as_ptr(),
                    command.size(),
                    response.as_ptr(),
                    response.size(),
                ))?;
                (*raw).post_recv = Some(receive);
                Ok((*raw).wq_num)
            })
        })?;
        wq.join(context, (*wq.raw()).wq_num, [ptr::null_mut(), (*setup).cq]);
        Ok(wq)
    })
}

unsafe extern "C" fn receive(
    raw: *mut sys::ibv_wq,
    first: *mut sys::ibv_recv_wr,
    failed: *mut *mut sys::ibv_recv_wr,
) -> c_int {
    // SAFETY: By the verbs contract.
    unsafe {
        let state = ((*raw).state != sys::IBV_WQS_RESET)
            .then_some(())
            .ok_or(libc::EINVAL);
        post::receive_on((*raw).context, Wq::from_raw(raw), state, first, failed)
    }
}

pub unsafe extern "C" fn modify(raw: *mut sys::ibv_wq, change: *mut sys::ibv_wq_attr) -> c_int {
    let mut command = Message::new(());
    // SAFETY: By the verbs contract.
    ffi::status(|| unsafe {
        check(sys::ibv_cmd_modify_wq(
            raw,
            change,
            command.as_ptr(),
            command.size(),
        ))?;
        if (*raw).state == sys::IBV_WQS_RESET {
            Wq::from_raw(raw).reset((*raw).wq_num, [ptr::null_mut(), (*raw).cq]);
        }
        Ok(())
    })
}

pub unsafe extern "C" fn destroy(raw: *mut sys::ibv_wq) -> c_int {
    // SAFETY: By the verbs contract.
    unsafe {
        let context = Context::from_raw((*raw).context);
        let _changing = context.change_qps();
        let errno = sys::ibv_cmd_destroy_wq(raw);
        if errno == 0 {
            Wq::from_raw(raw).leave(context, (*raw).wq_num, [ptr::null_mut(), (*raw).cq]);
        }
        ffi::free(raw.cast::<Wq>(), errno)
    }
}

pub unsafe extern "C" fn create_table(
    context: *mut sys::ibv_context,
    setup: *mut sys::ibv_rwq_ind_table_init_attr,
) -> *mut sys::ibv_rwq_ind_table {
    let (mut table, mut response) = (Box::<sys::ibv_rwq_ind_table>::default(), Message::new(()));
    // SAFETY: By the verbs contract.
    let errno = unsafe {
        sys::ibv_cmd_create_rwq_ind_table(
            context,
            setup,
            &mut *table,
            response.as_ptr(),
            response.size(),
        )
    };
    ffi::export(|| check(errno).map(|()| table))
}

pub unsafe extern "C" fn destroy_table(table: *mut sys::ibv_rwq_ind_table) -> c_int {
    // SAFETY: By the verbs contract.
    unsafe { ffi::free(table, sys::ibv_cmd_destroy_rwq_ind_table(table)) }
}
