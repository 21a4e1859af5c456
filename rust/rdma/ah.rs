// SPDX-License-Identifier: GPL-2.0

//! Address vectors, and the handles that hold them.

use kernel::error::from_result;
use kernel::prelude::*;

use crate::context::User;
use crate::device::PORT;
use crate::object::Object;
use crate::{bindings, pd, Device, Driver};

/// The way to a peer, as the core has resolved it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AddressVector {
    /// The peer's IP address. IPv4 is mapped.
    pub gid: [u8; 16],
    /// The next hop's MAC address.
    pub mac: [u8; 6],
    /// The entry of the GID table to send from.
    pub source_index: u8,
    /// The flow label, or 0 if the user has not chosen one.
    pub flow_label: u32,
    /// The hop limit.
    pub hop_limit: u8,
    /// DSCP and ECN.
    pub traffic_class: u8,
    /// The service level, which is the VLAN priority.
    pub service_level: u8,
}

impl AddressVector {
    /// The UDP source port of the flow between two QPs, as every RoCE driver picks it.
    pub fn udp_port(&self, local_qp: u32, remote_qp: u32) -> u16 {
        // SAFETY: This only computes.
        unsafe { bindings::rust_rdma_udp_port(self.flow_label, local_qp, remote_qp) }
    }

    pub(crate) fn from_raw(raw: &bindings::rdma_ah_attr) -> Result<Self> {
        let has_grh = u32::from(raw.ah_flags) & bindings::IB_AH_GRH != 0;
        if raw.type_ != bindings::RDMA_AH_ATTR_TYPE_ROCE || !has_grh {
            return Err(EINVAL);
        }
        Ok(Self {
            // SAFETY: Any bytes are a valid address.
            gid: unsafe { raw.grh.dgid.raw },
            // SAFETY: The type says that this is the variant in use.
            mac: unsafe { raw.__bindgen_anon_1.roce.dmac },
            source_index: raw.grh.sgid_index,
            flow_label: raw.grh.flow_label & bindings::IB_GRH_FLOWLABEL_MASK,
            hop_limit: raw.grh.hop_limit,
            traffic_class: raw.grh.traffic_class,
            service_level: raw.sl,
        })
    }

    pub(crate) fn to_raw(self) -> bindings::rdma_ah_attr {
        let mut raw = bindings::rdma_ah_attr {
            sl: self.service_level,
            port_num: PORT,
            ah_flags: bindings::IB_AH_GRH as u8,
            type_: bindings::RDMA_AH_ATTR_TYPE_ROCE,
            ..Default::default()
        };
        raw.grh.dgid.raw = self.gid;
        raw.grh.sgid_index = self.source_index;
        raw.grh.flow_label = self.flow_label;
        raw.grh.hop_limit = self.hop_limit;
        raw.grh.traffic_class = self.traffic_class;
        raw.__bindgen_anon_1.roce.dmac = self.mac;
        raw
    }
}

/// An address handle.
pub trait Ah<D: Driver>: Send + Sync + Sized {
    /// Creates one. Without a `user`, this and the drop may run in atomic context.
    fn create(
        device: &Device<D>,
        pd: &D::Pd,
        vector: AddressVector,
        user: Option<User<'_, D>>,
    ) -> impl PinInit<Self, Error>;

    /// What it was created with.
    fn vector(&self) -> AddressVector;
}

pub(crate) type Whole<D> = Object<bindings::ib_ah, <D as Driver>::Ah>;

pub(crate) fn fill<D: Driver>(ops: &mut bindings::ib_device_ops) {
    ops.size_ib_ah = Whole::<D>::SIZE;
    ops.create_ah = Some(create::<D>);
    ops.create_user_ah = Some(create::<D>);
    ops.query_ah = Some(query::<D>);
    ops.destroy_ah = Some(Whole::<D>::destroy);
}

extern "C" fn create<D: Driver>(
    raw: *mut bindings::ib_ah,
    attributes: *mut bindings::rdma_ah_init_attr,
    udata: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: By the core's contract.
    from_result(|| unsafe {
        let vector = AddressVector::from_raw(&*(*attributes).ah_attr)?;
        let (device, pd) = (
            Device::from_raw((*raw).device),
            pd::Whole::<D>::data((*raw).pd),
        );
        Whole::<D>::init(
            raw,
            D::Ah::create(device, pd, vector, User::from_raw(udata)),
        )
        .map(|()| 0)
    })
}

extern "C" fn query<D: Driver>(
    raw: *mut bindings::ib_ah,
    out: *mut bindings::rdma_ah_attr,
) -> c_int {
    // SAFETY: By the core's contract.
    unsafe { *out = Whole::<D>::data(raw).vector().to_raw() };
    0
}
