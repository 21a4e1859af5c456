// SPDX-License-Identifier: GPL-2.0

//! Filters on received frames, and the verbs flows that give them to raw packet QPs.

use kernel::error::to_result;
use kernel::prelude::*;
use kernel::types::Opaque;

use crate::{bindings, qp, Driver};

pub(crate) const TCP: u8 = 6;
pub(crate) const UDP: u8 = 17;

/// The bits that a field of a frame must have, in wire order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field<const N: usize> {
    /// Their values. The other bits are zero.
    pub value: [u8; N],
    /// Which they are.
    pub mask: [u8; N],
}

impl<const N: usize> Default for Field<N> {
    fn default() -> Self {
        Self {
            value: [0; N],
            mask: [0; N],
        }
    }
}

impl<const N: usize> Field<N> {
    /// Whether any bit counts.
    pub fn counts(&self) -> bool {
        self.mask != [0; N]
    }

    /// Also asks for `mask`'s bits of `value`, at the field's end. Refuses a contradiction.
    pub(crate) fn narrow<T: IntoBytes + zerocopy::Immutable>(
        &mut self,
        value: T,
        mask: T,
    ) -> Result {
        let ours = self.value.iter_mut().zip(&mut self.mask).rev();
        let theirs = value.as_bytes().iter().zip(mask.as_bytes()).rev();
        for ((value, mask), (new_value, new_mask)) in ours.zip(theirs) {
            if (*value ^ new_value) & *mask & new_mask != 0 {
                return Err(EINVAL);
            }
            (*value, *mask) = (*value | new_value & new_mask, *mask | new_mask);
        }
        Ok(())
    }

    pub(crate) fn require(&mut self, value: [u8; N]) -> Result {
        self.narrow(value, [0xff; N])
    }
}

/// What a frame must have. One that lacks the header of a field that counts does not match.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs)]
pub struct Filter {
    pub destination_mac: Field<6>,
    pub source_mac: Field<6>,
    pub vlan: Field<2>,
    /// That after any VLAN tag.
    pub ether_type: Field<2>,
    /// An IPv4 address is the last four bytes.
    pub source_ip: Field<16>,
    pub destination_ip: Field<16>,
    pub protocol: Field<1>,
    pub traffic_class: Field<1>,
    pub source_port: Field<2>,
    pub destination_port: Field<2>,
}

/// Narrows fields of a filter, each by a member of two C structures.
macro_rules! narrow {
    ($filter:ident, $value:expr, $mask:expr, $($field:ident = $member:ident),*) => {{
        $($filter.$field.narrow($value.$member, $mask.$member)?;)*
    }};
}
pub(crate) use narrow;

/// Refuses a mask that asks for what a [`Filter`] cannot have.
pub(crate) fn unsupported_if(is_asked: bool) -> Result {
    (!is_asked).then_some(()).ok_or(EOPNOTSUPP)
}

impl Filter {
    pub(crate) fn require_ip(&mut self, is_ipv6: bool) -> Result {
        self.ether_type
            .require(if is_ipv6 { [0x86, 0xdd] } else { [0x08, 0x00] })
    }

    /// Narrows it by one specification.
    ///
    /// # Safety
    ///
    /// `spec` must be a whole specification of the type that it starts with, at any alignment.
    unsafe fn add(&mut self, spec: *const u8) -> Result {
        // SAFETY: By this function's contract.
        unsafe {
            match spec.cast::<u32>().read_unaligned() {
                bindings::IB_FLOW_SPEC_ETH => {
                    let spec = spec.cast::<bindings::ib_flow_spec_eth>().read_unaligned();
                    narrow!(
                        self,
                        spec.val,
                        spec.mask,
                        destination_mac = dst_mac,
                        source_mac = src_mac
                    );
                    narrow!(
                        self,
                        spec.val,
                        spec.mask,
                        ether_type = ether_type,
                        vlan = vlan_tag
                    );
                    Ok(())
                }
                bindings::IB_FLOW_SPEC_IPV4 => {
                    let spec = spec.cast::<bindings::ib_flow_spec_ipv4>().read_unaligned();
                    unsupported_if(spec.mask.ttl | spec.mask.flags != 0)?;
                    narrow!(
                        self,
                        spec.val,
                        spec.mask,
                        source_ip = src_ip,
                        destination_ip = dst_ip
                    );
                    narrow!(
                        self,
                        spec.val,
                        spec.mask,
                        protocol = proto,
                        traffic_class = tos
                    );
                    self.require_ip(false)
                }
                bindings::IB_FLOW_SPEC_IPV6 => {
                    let spec = spec.cast::<bindings::ib_flow_spec_ipv6>().read_unaligned();
                    unsupported_if(spec.mask.flow_label != 0 || spec.mask.hop_limit != 0)?;
                    narrow!(
                        self,
                        spec.val,
                        spec.mask,
                        source_ip = src_ip,
                        destination_ip = dst_ip
                    );
                    narrow!(
                        self,
                        spec.val,
                        spec.mask,
                        protocol = next_hdr,
                        traffic_class = traffic_class
                    );
                    self.require_ip(true)
                }
                kind @ (bindings::IB_FLOW_SPEC_TCP | bindings::IB_FLOW_SPEC_UDP) => {
                    let spec = spec
                        .cast::<bindings::ib_flow_spec_tcp_udp>()
                        .read_unaligned();
                    narrow!(
                        self,
                        spec.val,
                        spec.mask,
                        source_port = src_port,
                        destination_port = dst_port
                    );
                    self.protocol
                        .require([if kind == bindings::IB_FLOW_SPEC_TCP {
                            TCP
                        } else {
                            UDP
                        }])
                }
                _ => Err(EOPNOTSUPP),
            }
        }
    }
}

/// A rule that takes frames for a raw packet QP. The core keeps the QP for as long as the rule.
pub trait Flow<D: Driver>: Send + Sync + Sized {
    /// Creates one. Of the rules that match a frame, that with the lowest `priority` counts.
    fn create(qp: &D::Qp, filter: &Filter, priority: u16) -> Result<Self>;
}

/// Like a region, a flow is the driver's to allocate.
#[repr(C)]
struct Whole<T> {
    raw: Opaque<bindings::ib_flow>,
    data: T,
}

pub(crate) fn fill<D: Driver>(ops: &mut bindings::ib_device_ops) {
    ops.create_flow = Some(create::<D>);
    ops.destroy_flow = Some(destroy::<D>);
}

extern "C" fn create<D: Driver>(
    qp: *mut bindings::ib_qp,
    wanted: *mut bindings::ib_flow_attr,
    udata: *mut bindings::ib_udata,
) -> *mut bindings::ib_flow {
    // SAFETY: By the core's contract. It has put the specifications after `wanted`, each as long as
    // its own `size` says.
    let create = || unsafe {
        to_result(bindings::rust_rdma_no_udata_io(udata))?;
        unsupported_if((*qp).qp_type != bindings::IB_QPT_RAW_PACKET)?;
        unsupported_if((*wanted).type_ != bindings::IB_FLOW_ATTR_NORMAL || (*wanted).flags != 0)?;
        let (mut filter, mut spec) = (Filter::default(), wanted.add(1).cast::<u8>());
        for _ in 0..(*wanted).num_of_specs {
            filter.add(spec)?;
            let size = spec.add(core::mem::offset_of!(bindings::ib_flow_spec_eth, size));
            spec = spec.add(size.cast::<u16>().read_unaligned().into());
        }
        let data = D::Flow::create(&qp::Whole::<D>::data(qp).data, &filter, (*wanted).priority)?;
        Ok(KBox::new(
            Whole {
                raw: Opaque::zeroed(),
                data,
            },
            GFP_KERNEL,
        )?)
    };
    create().map_or_else(Error::to_ptr, |flow| KBox::into_raw(flow).cast())
}

extern "C" fn destroy<D: Driver>(raw: *mut bindings::ib_flow) -> c_int {
    // SAFETY: By the core's contract. `create` made the box, and the core forgets it.
    drop(unsafe { KBox::from_raw(raw.cast::<Whole<D::Flow>>()) });
    0
}
