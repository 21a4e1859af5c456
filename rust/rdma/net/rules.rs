// SPDX-License-Identifier: GPL-2.0

//! The steering rules of `ethtool -N`.

use kernel::error::from_result;
use kernel::prelude::*;

use super::{Device, Driver};
use crate::bindings::{self, ethtool_rx_flow_spec as Spec};
use crate::steering::{narrow, unsupported_if, Filter, TCP, UDP};

/// By location: each rule as it was given, and what keeps it in force.
pub(super) type Rules<D> = KVec<Option<(Spec, <D as Driver>::Rule)>>;

fn filter_of(spec: &Spec) -> Result<Filter> {
    let (mut filter, value, mask) = (Filter::default(), &spec.h_u, &spec.m_u);
    let kind = spec.flow_type & !(bindings::FLOW_EXT | bindings::FLOW_MAC_EXT);
    // SAFETY: Each member of these unions is plain bytes, and the core has copied all of them.
    unsafe {
        match kind {
            bindings::ETHER_FLOW => {
                let (value, mask) = (value.ether_spec, mask.ether_spec);
                narrow!(
                    filter,
                    value,
                    mask,
                    destination_mac = h_dest,
                    source_mac = h_source,
                    ether_type = h_proto
                );
            }
            bindings::TCP_V4_FLOW | bindings::UDP_V4_FLOW => {
                let (value, mask) = (value.tcp_ip4_spec, mask.tcp_ip4_spec);
                narrow!(
                    filter,
                    value,
                    mask,
                    source_ip = ip4src,
                    destination_ip = ip4dst,
                    traffic_class = tos
                );
                narrow!(
                    filter,
                    value,
                    mask,
                    source_port = psrc,
                    destination_port = pdst
                );
                filter.protocol.require([if kind == bindings::TCP_V4_FLOW {
                    TCP
                } else {
                    UDP
                }])?;
                filter.require_ip(false)?;
            }
            bindings::TCP_V6_FLOW | bindings::UDP_V6_FLOW => {
                let (value, mask) = (value.tcp_ip6_spec, mask.tcp_ip6_spec);
                narrow!(
                    filter,
                    value,
                    mask,
                    source_ip = ip6src,
                    destination_ip = ip6dst,
                    traffic_class = tclass
                );
                narrow!(
                    filter,
                    value,
                    mask,
                    source_port = psrc,
                    destination_port = pdst
                );
                filter.protocol.require([if kind == bindings::TCP_V6_FLOW {
                    TCP
                } else {
                    UDP
                }])?;
                filter.require_ip(true)?;
            }
            bindings::IPV4_USER_FLOW => {
                let (value, mask) = (value.usr_ip4_spec, mask.usr_ip4_spec);
                unsupported_if(mask.l4_4_bytes != 0)?;
                narrow!(
                    filter,
                    value,
                    mask,
                    source_ip = ip4src,
                    destination_ip = ip4dst
                );
                narrow!(filter, value, mask, traffic_class = tos, protocol = proto);
                filter.require_ip(false)?;
            }
            bindings::IPV6_USER_FLOW => {
                let (value, mask) = (value.usr_ip6_spec, mask.usr_ip6_spec);
                unsupported_if(mask.l4_4_bytes != 0)?;
                narrow!(
                    filter,
                    value,
                    mask,
                    source_ip = ip6src,
                    destination_ip = ip6dst
                );
                narrow!(
                    filter,
                    value,
                    mask,
                    traffic_class = tclass,
                    protocol = l4_proto
                );
                filter.require_ip(true)?;
            }
            _ => return Err(EOPNOTSUPP),
        }
    }
    if spec.flow_type & bindings::FLOW_EXT != 0 {
        unsupported_if(spec.m_ext.vlan_etype != 0 || spec.m_ext.data != [0; 2])?;
        narrow!(filter, spec.h_ext, spec.m_ext, vlan = vlan_tci);
    }
    if spec.flow_type & bindings::FLOW_MAC_EXT != 0 {
        narrow!(filter, spec.h_ext, spec.m_ext, destination_mac = h_dest);
    }
    Ok(filter)
}

pub(super) extern "C" fn set<D: Driver>(
    raw: *mut bindings::net_device,
    command: *mut bindings::ethtool_rxnfc,
) -> c_int {
    // SAFETY: By the core's contract.
    let (device, command) = unsafe { (Device::<D>::from_raw(raw), &*command) };
    from_result(|| {
        let (mut rules, spec) = (device.private().rules.lock(), command.fs);
        let place = rules.get_mut(spec.location as usize).ok_or(EINVAL);
        match command.cmd {
            bindings::ETHTOOL_SRXCLSRLINS => {
                // This also refuses the cookies that ask for a drop, a wake-up or another function.
                let queue = device
                    .queues()
                    .get(spec.ring_cookie.try_into().unwrap_or(usize::MAX))
                    .ok_or(EINVAL)?;
                let (place, filter) = (place?, filter_of(&spec)?);
                queue.expect_frames();
                *place = Some((spec, device.steer(&filter, spec.location, queue.index)?));
            }
            bindings::ETHTOOL_SRXCLSRLDEL => drop(place?.take().ok_or(ENOENT)?),
            _ => return Err(EOPNOTSUPP),
        }
        Ok(0)
    })
}

pub(super) extern "C" fn get<D: Driver>(
    raw: *mut bindings::net_device,
    command: *mut bindings::ethtool_rxnfc,
    out: *mut u32,
) -> c_int {
    // SAFETY: By the core's contract. Both members of the union are numbers.
    let (device, command, room) = unsafe {
        (
            Device::<D>::from_raw(raw),
            &mut *command,
            (*command).__bindgen_anon_1.rule_cnt,
        )
    };
    from_result(|| {
        let rules = device.private().rules.lock();
        let locations = (0..)
            .zip(rules.iter())
            .filter_map(|(location, rule)| rule.as_ref().and(Some(location)));
        let count = locations.clone().count() as u32;
        match command.cmd {
            bindings::ETHTOOL_GRXCLSRULE => {
                let rule = rules
                    .get(command.fs.location as usize)
                    .and_then(Option::as_ref);
                command.fs = rule.ok_or(ENOENT)?.0;
                return Ok(0);
            }
            bindings::ETHTOOL_GRXCLSRLALL if count > room => return Err(EMSGSIZE),
            bindings::ETHTOOL_GRXCLSRLALL => {
                for (index, location) in locations.enumerate() {
                    // SAFETY: For this command the core has made `room`.
                    unsafe { out.add(index).write(location) };
                }
            }
            bindings::ETHTOOL_GRXCLSRLCNT => {}
            _ => return Err(EOPNOTSUPP),
        }
        (command.__bindgen_anon_1.rule_cnt, command.data) = (count, rules.len() as u64);
        Ok(0)
    })
}
