// SPDX-License-Identifier: GPL-2.0

//! What `dcb` can ask of an interface: PFC, and the priorities of DSCPs.

use kernel::error::{from_result, to_result};
use kernel::prelude::*;

use super::{Device, Driver};
use crate::bindings;

const PRIORITIES: u8 = bindings::IEEE_8021QAZ_MAX_TCS as u8;
const DSCPS: u16 = 64;

/// The host sets the parameters, which are IEEE's.
const MODE: u8 = (bindings::DCB_CAP_DCBX_HOST | bindings::DCB_CAP_DCBX_VER_IEEE) as u8;

pub(super) fn operations<D: Driver>() -> bindings::dcbnl_rtnl_ops {
    bindings::dcbnl_rtnl_ops {
        ieee_getpfc: Some(get_pfc::<D>),
        ieee_setpfc: Some(set_pfc::<D>),
        ieee_setapp: Some(change_entry::<D, true>),
        ieee_delapp: Some(change_entry::<D, false>),
        getdcbx: Some(get_mode),
        setdcbx: Some(set_mode),
        ..Default::default()
    }
}

extern "C" fn get_mode(_: *mut bindings::net_device) -> u8 {
    MODE
}

extern "C" fn set_mode(_: *mut bindings::net_device, mode: u8) -> u8 {
    (mode != MODE).into()
}

extern "C" fn get_pfc<D: Driver>(
    raw: *mut bindings::net_device,
    out: *mut bindings::ieee_pfc,
) -> c_int {
    // SAFETY: By the core's contract.
    let (device, out) = unsafe { (Device::<D>::from_raw(raw), &mut *out) };
    (out.pfc_cap, out.pfc_en) = (PRIORITIES, device.flow_control().pfc);
    0
}

extern "C" fn set_pfc<D: Driver>(
    raw: *mut bindings::net_device,
    new: *mut bindings::ieee_pfc,
) -> c_int {
    // SAFETY: By the core's contract. `new` is in a netlink message, which aligns only to 4 bytes.
    let (device, pfc) = unsafe { (Device::<D>::from_raw(raw), new.read_unaligned().pfc_en) };
    from_result(|| {
        device
            .set_flow_control(super::FlowControl {
                pfc,
                ..device.flow_control()
            })
            .map(|()| 0)
    })
}

/// The core keeps the entries. Of several for one DSCP, the highest priority counts.
extern "C" fn change_entry<D: Driver, const ADDS: bool>(
    raw: *mut bindings::net_device,
    entry: *mut bindings::dcb_app,
) -> c_int {
    // SAFETY: By the core's contract.
    from_result(|| unsafe {
        let (
            device,
            bindings::dcb_app {
                selector,
                priority,
                protocol,
            },
        ) = (Device::<D>::from_raw(raw), *entry);
        if u32::from(selector) != bindings::IEEE_8021QAZ_APP_SEL_DSCP {
            return Err(EOPNOTSUPP);
        }
        if priority >= PRIORITIES || protocol >= DSCPS {
            return Err(EINVAL);
        }
        to_result(if ADDS {
            bindings::dcb_ieee_setapp(raw, entry)
        } else {
            bindings::dcb_ieee_delapp(raw, entry)
        })?;
        let highest = bindings::dcb_ieee_getapp_mask(raw, entry).checked_ilog2();
        device.set_dscp_priority(protocol as u8, highest.map(|priority| priority as u8));
        Ok(0)
    })
}
