// SPDX-License-Identifier: GPL-2.0

//! An `ib_device` with one RoCEv2 port.

use core::marker::PhantomData;

use kernel::device::{self, Bound};
use kernel::devres::Devres;
use kernel::error::{from_result, to_result};
use kernel::prelude::*;
use kernel::types::Opaque;

use crate::attachment::{Attachment, Definition};
use crate::guard::Guard;
use crate::object::{Notified, Object};
use crate::tunables::Tunables;
use crate::{ah, bindings, context, cq, mr, net, pd, qp, srq, steering, wq, Handle};

/// The number of the only port.
pub const PORT: u32 = 1;

/// What `ibv_query_device` reports. It starts zeroed, but for the GUID and the P_Key table.
pub type Attributes = bindings::ib_device_attr;

/// The values of the capability fields of [`Attributes`].
pub mod capability {
    pub use crate::bindings::{
        IBK_LOCAL_DMA_LKEY, IB_ATOMIC_HCA, IB_DEVICE_ATOMIC_WRITE, IB_DEVICE_BAD_PKEY_CNTR,
        IB_DEVICE_BAD_QKEY_CNTR, IB_DEVICE_FLUSH_GLOBAL, IB_DEVICE_MANAGED_FLOW_STEERING,
        IB_DEVICE_MEM_MGT_EXTENSIONS, IB_DEVICE_MEM_WINDOW, IB_DEVICE_MEM_WINDOW_TYPE_2B,
        IB_DEVICE_PORT_ACTIVE_EVENT, IB_DEVICE_RC_RNR_NAK_GEN, IB_DEVICE_SRQ_RESIZE,
        IB_DEVICE_SYS_IMAGE_GUID,
    };
}

/// What the port reports beside the state, MTU and speed of its `net_device`.
pub struct PortAttributes {
    /// The size of the GID table.
    pub gids: u16,
    /// The longest message.
    pub max_message: u32,
    /// Packets dropped for their P_Key.
    pub bad_pkeys: u32,
    /// Packets dropped for their Q_Key.
    pub bad_qkeys: u32,
}

/// An entry of the GID table.
pub struct Gid {
    /// The IP address. IPv4 is mapped.
    pub address: [u8; 16],
    /// The MAC address of its `net_device`.
    pub mac: [u8; 6],
    /// The VLAN id of its `net_device`.
    pub vlan: Option<u16>,
}

/// The data of an RDMA device, and the types of its objects.
pub trait Driver: Send + Sync + Sized + 'static {
    /// The device's name, with `%d` for its number.
    const NAME: &'static CStr;
    /// The version of the driver's ABI with its provider.
    const ABI_VERSION: u32;
    /// The key under which kernel users give bus addresses.
    const LOCAL_DMA_KEY: u32;
    /// The most work queues that a QP can spread its frames over.
    const MAX_SPREAD: usize;
    /// The names of the port's counters.
    const COUNTERS: &'static [&'static CStr];

    /// A process's use of the device.
    type Context: context::Context<Self>;
    /// A protection domain.
    type Pd: pd::Pd<Self>;
    /// A completion queue.
    type Cq: cq::Cq<Self>;
    /// A queue pair.
    type Qp: qp::Qp<Self>;
    /// A shared receive queue.
    type Srq: srq::Srq<Self>;
    /// An address handle.
    type Ah: ah::Ah<Self>;
    /// A memory region.
    type Mr: mr::Mr<Self>;
    /// A memory window.
    type Mw: mr::Mw<Self>;
    /// A steering rule of a raw packet QP.
    type Flow: steering::Flow<Self>;
    /// The driver's own kind of object for a region.
    type RegionAttachment: Attachment<Self, Self::Mr>;
    /// Its own kind for a QP.
    type QpAttachment: Attachment<Self, Self::Qp>;

    /// Describes the device.
    fn query_device(&self, attributes: &mut Attributes);

    /// Describes the port.
    fn query_port(&self) -> PortAttributes;

    /// Writes or, with `None`, clears an entry of the GID table.
    fn set_gid(&self, index: u16, gid: Option<Gid>) -> Result;

    /// Reads a value for each of [`Self::COUNTERS`].
    fn read_counters(&self, values: &mut [u64]);

    /// The names of the device's settings.
    fn tunables() -> impl Iterator<Item = &'static CStr>;

    /// Reads a setting, by its place among those.
    fn read_tunable(&self, index: usize) -> Result<u32>;

    /// Changes it.
    fn write_tunable(&self, index: usize, value: u32) -> Result;
}

/// A registered device, as the callbacks see it. It dereferences to the driver's data.
///
/// # Invariants
///
/// This starts a [`Whole`] whose data is initialized, and its parent is bound.
#[repr(transparent)]
pub struct Device<D: Driver>(Opaque<bindings::ib_device>, PhantomData<D>);

struct Data<D> {
    driver: D,
    counters: KVec<bindings::rdma_stat_desc>,
    tunables: Tunables,
    _attachment: Definition,
}

type Whole<D> = Object<bindings::ib_device, Notified<bindings::ib_device, Data<D>>>;

impl<D: Driver> Device<D> {
    /// # Safety
    ///
    /// `raw` must be a device of `D` that one of its callbacks was given, and `'a` within the call.
    pub(crate) unsafe fn from_raw<'a>(raw: *mut bindings::ib_device) -> &'a Self {
        // SAFETY: Callbacks end before unregistration does, which precedes unbinding.
        unsafe { &*raw.cast() }
    }

    pub(crate) fn as_raw(&self) -> *mut bindings::ib_device {
        self.0.get()
    }

    /// The device to do DMA for.
    pub fn dma_device(&self) -> &device::Device<Bound> {
        // SAFETY: This is the parent or one above it, and so is bound by the invariants.
        unsafe { device::Device::from_raw((*self.as_raw()).dma_device.cast()) }
    }

    pub(crate) fn tunables(&self) -> &Tunables {
        &self.data().tunables
    }

    fn data(&self) -> &Data<D> {
        // SAFETY: By the invariants.
        unsafe { &Whole::<D>::data(self.as_raw()).data }
    }
}

impl<D: Driver> core::ops::Deref for Device<D> {
    type Target = D;

    fn deref(&self) -> &D {
        &self.data().driver
    }
}

/// A way to report events of the whole device.
pub type DeviceHandle = Handle<bindings::ib_device>;

impl DeviceHandle {
    /// Tells every user that the device has stopped working.
    pub fn fatal(&self) {
        self.with(|device| {
            let event = bindings::ib_event {
                device,
                event: bindings::IB_EVENT_DEVICE_FATAL,
                ..Default::default()
            };
            // SAFETY: The device is valid, and this only queues work, so it suits any context.
            unsafe { bindings::ib_dispatch_event(&event) }
        });
    }
}

/// An allocated device whose data is initialized.
struct Allocated<D: Driver> {
    raw: *mut bindings::ib_device,
    is_registered: bool,
    guard: Option<Guard>,
    _data: PhantomData<D>,
}

// SAFETY: Any thread may unregister a device, and `D` is `Send`.
unsafe impl<D: Driver> Send for Allocated<D> {}

impl<D: Driver> Drop for Allocated<D> {
    fn drop(&mut self) {
        // SAFETY: We own the device. Unregistering destroys its objects, processes' too since it
        // has `disassociate_ucontext`, and ends all callbacks.
        unsafe {
            Whole::<D>::data(self.raw).handle.revoke();
            if self.is_registered {
                bindings::ib_unregister_device(self.raw);
            }
            // Only now are there no connections left to guard.
            self.guard = None;
            Whole::<D>::drop_data(self.raw);
            bindings::ib_dealloc_device(self.raw);
        }
    }
}

/// Keeps a device registered, at most until its parent is unbound.
pub struct Registration<D: Driver> {
    _device: Devres<Allocated<D>>,
}

/// How a device is attached.
pub struct Setup<'a> {
    /// The device that the driver is bound to.
    pub parent: &'a device::Device<Bound>,
    /// The one that does the DMA: the same, or one above it.
    pub dma: &'a device::Device<Bound>,
    /// The port's interface. The GUID is made from its permanent address.
    pub interface: net::Interface<'a>,
    /// How many completion vectors there are.
    pub completion_vectors: u16,
    /// The driver's module.
    pub module: &'static ThisModule,
}

impl<D: Driver> Registration<D> {
    /// Registers a device. The core uses it at once, to bring up QP 1.
    pub fn new(setup: Setup<'_>, create: impl FnOnce(DeviceHandle) -> Result<D>) -> Result<Self> {
        let mut counters = KVec::with_capacity(D::COUNTERS.len(), GFP_KERNEL)?;
        for name in D::COUNTERS {
            counters.push(
                bindings::rdma_stat_desc {
                    name: name.as_char_ptr(),
                    ..Default::default()
                },
                GFP_KERNEL,
            )?;
        }
        let (tunables, attachment) = (Tunables::new::<D>()?, Definition::new::<D>()?);
        let (group, definition) = (tunables.as_raw(), attachment.as_raw());
        let mut ops = Self::operations(setup.module)?;
        ops.device_group = group;
        // SAFETY: The size is at least that of an `ib_device`.
        let raw = unsafe { bindings::rust_rdma_alloc_device(Whole::<D>::SIZE) };
        if raw.is_null() {
            return Err(ENOMEM);
        }
        let data = |handle| {
            create(handle).map(|driver| Data {
                driver,
                counters,
                tunables,
                _attachment: attachment,
            })
        };
        // SAFETY: `raw` is a fresh allocation of the right size, which `Allocated` frees last.
        if let Err(error) = unsafe { Whole::<D>::init_notified(raw, data) } {
            // SAFETY: Nothing else has the device.
            unsafe { bindings::ib_dealloc_device(raw) };
            return Err(error);
        }
        let mut device = Allocated {
            raw,
            is_registered: false,
            guard: None,
            _data: PhantomData,
        };
        let [parent, dma] =
            [setup.parent, setup.dma].map(|device| core::ptr::from_ref(device).cast_mut().cast());
        // SAFETY: Nothing else has the device until it is registered. `device::Device` is a
        // transparent `struct device`. The core copies the operations. The group and the
        // definition are in allocations that the device's data keeps.
        unsafe {
            (*raw).node_type = bindings::RDMA_NODE_IB_CA as u8;
            (*raw).phys_port_cnt = 1;
            (*raw).driver_def = definition;
            (*raw).num_comp_vectors = setup.completion_vectors.into();
            (*raw).local_dma_lkey = D::LOCAL_DMA_KEY;
            bindings::rust_rdma_init_device(raw, parent, setup.interface.as_raw());
            // So that a huge page stays one segment.
            bindings::rust_rdma_set_max_segment(dma, 1 << 31);
            bindings::ib_set_device_ops(raw, &*ops);
            to_result(bindings::ib_device_set_netdev(
                raw,
                setup.interface.as_raw(),
                PORT,
            ))?;
            to_result(bindings::ib_register_device(
                raw,
                D::NAME.as_char_ptr(),
                dma,
            ))?;
        }
        device.is_registered = true;
        // SAFETY: The device is registered, and `Allocated` drops the guard before it frees that. The
        // interface is the port's, so it stays registered for as long as the device does.
        device.guard = Some(unsafe { Guard::new(raw, setup.interface) }?);
        Ok(Self {
            _device: Devres::new(setup.parent, device)?,
        })
    }

    fn operations(module: &'static ThisModule) -> Result<KBox<bindings::ib_device_ops>> {
        let mut ops = KBox::new(bindings::ib_device_ops::default(), GFP_KERNEL)?;
        ops.owner = module.as_ptr().cast();
        // An id is assigned upstream, and must never be borrowed from another driver.
        ops.driver_id = bindings::RDMA_DRIVER_UNKNOWN;
        ops.uverbs_abi_ver = D::ABI_VERSION;
        ops.query_device = Some(query_device::<D>);
        ops.query_port = Some(query_port::<D>);
        ops.get_port_immutable = Some(get_port_immutable::<D>);
        ops.get_link_layer = Some(get_link_layer);
        ops.query_pkey = Some(query_pkey);
        ops.add_gid = Some(add_gid::<D>);
        ops.del_gid = Some(del_gid::<D>);
        ops.alloc_hw_port_stats = Some(alloc_counters::<D>);
        ops.get_hw_stats = Some(read_counters::<D>);
        ah::fill::<D>(&mut ops);
        context::fill::<D>(&mut ops);
        cq::fill::<D>(&mut ops);
        mr::fill::<D>(&mut ops);
        pd::fill::<D>(&mut ops);
        qp::fill::<D>(&mut ops);
        srq::fill::<D>(&mut ops);
        steering::fill::<D>(&mut ops);
        wq::fill::<D>(&mut ops);
        Ok(ops)
    }
}

extern "C" fn query_device<D: Driver>(
    raw: *mut bindings::ib_device,
    attributes: *mut Attributes,
    udata: *mut bindings::ib_udata,
) -> c_int {
    // SAFETY: By the core's contract.
    let (device, attributes, guid) = unsafe {
        (
            Device::<D>::from_raw(raw),
            &mut *attributes,
            (*raw).node_guid,
        )
    };
    *attributes = Attributes {
        sys_image_guid: guid,
        max_pkeys: 1,
        ..Default::default()
    };
    device.query_device(attributes);
    // SAFETY: `udata` is null or valid.
    unsafe { bindings::rust_rdma_no_udata_io(udata) }
}

extern "C" fn query_port<D: Driver>(
    raw: *mut bindings::ib_device,
    _: u32,
    out: *mut bindings::ib_port_attr,
) -> c_int {
    // SAFETY: By the core's contract.
    let (port, out) = unsafe { (Device::<D>::from_raw(raw).query_port(), &mut *out) };
    out.max_mtu = bindings::IB_MTU_4096;
    out.gid_tbl_len = port.gids.into();
    out.set_ip_gids(1);
    out.port_cap_flags = bindings::IB_PORT_CM_SUP;
    out.max_msg_sz = port.max_message;
    out.bad_pkey_cntr = port.bad_pkeys;
    out.qkey_viol_cntr = port.bad_qkeys;
    out.pkey_tbl_len = 1;
    out.max_vl_num = 1;
    // SAFETY: Both are valid.
    unsafe { bindings::rust_rdma_query_link(raw, out) };
    0
}

extern "C" fn get_port_immutable<D: Driver>(
    raw: *mut bindings::ib_device,
    _: u32,
    out: *mut bindings::ib_port_immutable,
) -> c_int {
    // SAFETY: By the core's contract.
    let (port, out) = unsafe { (Device::<D>::from_raw(raw).query_port(), &mut *out) };
    out.pkey_tbl_len = 1;
    out.gid_tbl_len = port.gids.into();
    out.core_cap_flags = bindings::RUST_RDMA_ROCE_V2_PORT;
    out.max_mad_size = bindings::IB_MGMT_MAD_SIZE;
    0
}

extern "C" fn get_link_layer(_: *mut bindings::ib_device, _: u32) -> bindings::rdma_link_layer {
    bindings::IB_LINK_LAYER_ETHERNET
}

extern "C" fn query_pkey(_: *mut bindings::ib_device, _: u32, index: u16, out: *mut u16) -> c_int {
    if index != 0 {
        return EINVAL.to_errno();
    }
    // SAFETY: By the core's contract.
    unsafe { *out = bindings::IB_DEFAULT_PKEY_FULL as u16 };
    0
}

extern "C" fn add_gid<D: Driver>(
    entry: *const bindings::ib_gid_attr,
    _: *mut *mut c_void,
) -> c_int {
    from_result(|| {
        let (mut mac, mut vlan) = ([0; 6], u16::MAX);
        // SAFETY: By the core's contract. `mac` has room for an Ethernet address.
        let (device, index, address) = unsafe {
            to_result(bindings::rdma_read_gid_l2_fields(
                entry,
                &mut vlan,
                mac.as_mut_ptr(),
            ))?;
            (
                Device::<D>::from_raw((*entry).device),
                (*entry).index,
                (*entry).gid.raw,
            )
        };
        device.set_gid(
            index,
            Some(Gid {
                address,
                mac,
                vlan: (vlan != u16::MAX).then_some(vlan),
            }),
        )?;
        Ok(0)
    })
}

extern "C" fn del_gid<D: Driver>(
    entry: *const bindings::ib_gid_attr,
    _: *mut *mut c_void,
) -> c_int {
    // SAFETY: By the core's contract.
    let (device, index) = unsafe { (Device::<D>::from_raw((*entry).device), (*entry).index) };
    from_result(|| device.set_gid(index, None).map(|()| 0))
}

extern "C" fn alloc_counters<D: Driver>(
    raw: *mut bindings::ib_device,
    _: u32,
) -> *mut bindings::rdma_hw_stats {
    // SAFETY: By the core's contract. It frees the result on unregistering, before the names go.
    unsafe {
        let counters = &Device::<D>::from_raw(raw).data().counters;
        bindings::rdma_alloc_hw_stats_struct(counters.as_ptr(), counters.len() as c_int, 0)
    }
}

extern "C" fn read_counters<D: Driver>(
    raw: *mut bindings::ib_device,
    stats: *mut bindings::rdma_hw_stats,
    _: u32,
    _: c_int,
) -> c_int {
    // SAFETY: By the core's contract. `stats` is from `alloc_counters`, so it has this many
    // values, and the core holds its lock.
    let (device, values) = unsafe {
        let values = (&raw mut (*stats).value).cast::<u64>();
        (
            Device::<D>::from_raw(raw),
            core::slice::from_raw_parts_mut(values, D::COUNTERS.len()),
        )
    };
    device.read_counters(values);
    values.len() as c_int
}
