// SPDX-License-Identifier: GPL-2.0

//! An Ethernet `net_device` with one queue each way, and NAPI.
//!
//! "The core's contract" is as in the crate's documentation, with the networking core's callbacks.

mod buffer;
#[cfg(CONFIG_DCB)]
mod dcb;
mod ethtool;

use core::marker::PhantomData;

use kernel::device::{self, Bound};
use kernel::devres::Devres;
use kernel::error::{from_result, to_result};
use kernel::prelude::*;
use kernel::types::Opaque;

use crate::object::{Notified, Object};
use crate::{bindings, Handle};
pub use buffer::{Incoming, Outgoing, Packet};

/// What `ip -s link` shows. It starts zeroed.
pub type Statistics = bindings::rtnl_link_stats64;

/// How an interface and its link partner hold each other's frames back.
#[derive(Clone, Copy)]
pub struct FlowControl {
    /// Whether it stops on PAUSE.
    pub honours_pause: bool,
    /// Whether it sends PAUSE.
    pub sends_pause: bool,
    /// A bit for each priority that has PFC.
    pub pfc: u8,
}

/// The data of a network interface.
pub trait Driver: Send + Sync + Sized + 'static {
    /// The driver's name, for `ethtool -i`.
    const NAME: &'static CStr;
    /// The names of the counters of `ethtool -S`.
    const COUNTERS: &'static [&'static CStr];

    /// Brings the interface up, with its present MTU and address. [`Self::poll`] follows.
    fn open(device: &Device<Self>) -> Result;

    /// Takes it down. Nothing polls any more.
    fn stop(device: &Device<Self>);

    /// Takes a new MTU while the interface is up.
    fn change_mtu(device: &Device<Self>) -> Result;

    /// Takes a new address while the interface is down.
    fn change_address(&self, old: [u8; 6], new: [u8; 6]);

    /// Lets all unicast frames in, or not. Atomic context.
    fn set_promiscuous(&self, promiscuous: bool);

    /// Sends or drops a packet. Atomic context.
    fn transmit(device: &Device<Self>, packet: Packet);

    /// Handles completions until `poll` is spent. Tells whether nothing is left to do.
    fn poll(device: &Device<Self>, poll: &mut Poll<'_>) -> bool;

    /// Asks for an interrupt, since polling has stopped.
    fn rearm(&self);

    /// Fills in the interface's statistics. Atomic context.
    fn statistics(&self, statistics: &mut Statistics);

    /// Reads the flow control.
    fn flow_control(&self) -> FlowControl;

    /// Changes it.
    fn set_flow_control(&self, new: FlowControl) -> Result;

    /// Gives a DSCP a priority or, with `None`, its default one.
    fn set_dscp_priority(&self, dscp: u8, priority: Option<u8>);

    /// The link's speed, in Mb/s.
    fn link_speed(&self) -> u32;

    /// Reads a value for each of [`Self::COUNTERS`].
    fn read_counters(&self, values: &mut [u64]);
}

/// An interface, as the callbacks see it. It dereferences to the driver's data.
///
/// # Invariants
///
/// Its private area is a [`Private`] whose data is initialized, and its parent is bound.
#[repr(transparent)]
pub struct Device<D: Driver>(Opaque<bindings::net_device>, PhantomData<D>);

type Private<D> = Object<bindings::napi_struct, Notified<bindings::napi_struct, D>>;

impl<D: Driver> Device<D> {
    /// # Safety
    ///
    /// `raw` must be an interface of `D` that one of its callbacks was given, and `'a` within the call.
    unsafe fn from_raw<'a>(raw: *mut bindings::net_device) -> &'a Self {
        // SAFETY: Callbacks end before unregistration does, which precedes unbinding.
        unsafe { &*raw.cast() }
    }

    fn as_raw(&self) -> *mut bindings::net_device {
        self.0.get()
    }

    fn napi(&self) -> *mut bindings::napi_struct {
        // SAFETY: The interface is valid.
        unsafe { bindings::rust_rdma_netdev_priv(self.as_raw()) }.cast()
    }

    fn parent(&self) -> &device::Device<Bound> {
        // SAFETY: By the invariants.
        unsafe { device::Device::from_raw(bindings::rust_rdma_netdev_parent(self.as_raw()).cast()) }
    }

    /// The MTU.
    pub fn mtu(&self) -> u32 {
        // SAFETY: The interface is valid.
        unsafe { bindings::rust_rdma_netdev_mtu(self.as_raw()) }
    }

    /// The MAC address.
    pub fn address(&self) -> [u8; 6] {
        // SAFETY: An Ethernet interface has an address of this length.
        unsafe {
            bindings::rust_rdma_netdev_mac(self.as_raw())
                .cast::<[u8; 6]>()
                .read_volatile()
        }
    }

    /// Reports whether the link is up.
    pub fn set_carrier(&self, up: bool) {
        let set = if up {
            bindings::netif_carrier_on
        } else {
            bindings::netif_carrier_off
        };
        // SAFETY: The interface is valid.
        unsafe { set(self.as_raw()) }
    }

    /// Tells the stack whether there is room to transmit.
    pub fn set_room(&self, has_room: bool) {
        // SAFETY: The interface is valid.
        unsafe { bindings::rust_rdma_netdev_set_queue(self.as_raw(), has_room) }
    }
}

impl<D: Driver> core::ops::Deref for Device<D> {
    type Target = D;

    fn deref(&self) -> &D {
        // SAFETY: By the invariants.
        unsafe { &Private::<D>::data(self.napi()).data }
    }
}

/// One round of NAPI.
pub struct Poll<'a> {
    napi: *mut bindings::napi_struct,
    budget: c_int,
    _round: PhantomData<&'a ()>,
}

impl Poll<'_> {
    /// Whether the round may take no more frames.
    pub fn is_spent(&self) -> bool {
        self.budget <= 0
    }

    /// Hands a frame of `length` bytes to the stack, unless `buffer` cannot hold one that long.
    pub fn receive(&mut self, buffer: Incoming, length: u32) -> Result {
        self.budget = self.budget.saturating_sub(1);
        let skb = buffer.into_filled(length)?;
        // SAFETY: This is NAPI's own round, and we own `skb`, which has room for `length`.
        unsafe { bindings::rust_rdma_napi_receive(self.napi, skb, length) };
        Ok(())
    }
}

/// A way to have an interface polled.
pub type NapiHandle = Handle<bindings::napi_struct>;

impl NapiHandle {
    /// Schedules a round, if the interface is up. For interrupt handlers.
    pub fn schedule(&self) {
        // SAFETY: The structure is valid, and was added to its interface before the handle was made.
        self.with(|napi| unsafe { bindings::rust_rdma_napi_schedule(napi) });
    }
}

/// An allocated interface.
struct Allocated<D: Driver> {
    raw: *mut bindings::net_device,
    has_data: bool,
    is_registered: bool,
    /// What the interface's operations point to.
    _tables: KBox<(
        bindings::net_device_ops,
        bindings::ethtool_ops,
        bindings::dcbnl_rtnl_ops,
    )>,
    _data: PhantomData<D>,
}

// SAFETY: Any thread may unregister an interface, and `D` is `Send`.
unsafe impl<D: Driver> Send for Allocated<D> {}

impl<D: Driver> Drop for Allocated<D> {
    fn drop(&mut self) {
        // SAFETY: We own the interface. Unregistering stops it, and waits for all its users.
        unsafe {
            if self.is_registered {
                bindings::unregister_netdev(self.raw);
            }
            if self.has_data {
                Private::<D>::drop_data(bindings::rust_rdma_netdev_priv(self.raw).cast());
            }
            bindings::free_netdev(self.raw);
        }
    }
}

/// Keeps an interface registered, at most until its parent is unbound.
pub struct Registration<D: Driver>(Devres<Allocated<D>>);

/// A registered interface, of any driver.
#[derive(Clone, Copy)]
pub struct Interface<'a>(*mut bindings::net_device, PhantomData<&'a ()>);

impl Interface<'_> {
    pub(crate) fn as_raw(self) -> *mut bindings::net_device {
        self.0
    }
}

impl<D: Driver> Registration<D> {
    /// Registers an interface. If `mac` is no valid address, it gets a random one.
    pub fn new<I: PinInit<D, Error>>(
        parent: &device::Device<Bound>,
        mac: [u8; 6],
        max_mtu: u32,
        create: impl FnOnce(NapiHandle) -> I,
    ) -> Result<Self> {
        #[cfg(CONFIG_DCB)]
        let dcb = dcb::operations::<D>();
        #[cfg(not(CONFIG_DCB))]
        let dcb = Default::default();
        let tables = KBox::new(
            (operations::<D>(), ethtool::operations::<D>(), dcb),
            GFP_KERNEL,
        )?;
        let (ops, ethtool, dcb) = (
            &raw const tables.0,
            &raw const tables.1,
            &raw const tables.2,
        );
        // SAFETY: This only allocates.
        let raw = unsafe { bindings::alloc_etherdev_mqs(Private::<D>::SIZE.try_into()?, 1, 1) };
        if raw.is_null() {
            return Err(ENOMEM);
        }
        let mut interface = Allocated {
            raw,
            has_data: false,
            is_registered: false,
            _tables: tables,
            _data: PhantomData,
        };
        // SAFETY: Nothing else has the interface until it is registered. Its private area has the
        // right size, and it and the tables last as long as `interface`.
        unsafe {
            let parent = core::ptr::from_ref(parent).cast_mut().cast();
            bindings::rust_rdma_netdev_init(raw, parent, ops, ethtool, dcb, mac.as_ptr(), max_mtu);
            let napi = bindings::rust_rdma_netdev_priv(raw).cast();
            bindings::rust_rdma_napi_add(raw, napi, Some(poll::<D>));
            Private::<D>::init_notified(napi, create)?;
            interface.has_data = true;
            to_result(bindings::register_netdev(raw))?;
            interface.is_registered = true;
        }
        Ok(Self(Devres::new(parent, interface)?))
    }

    /// The interface. `parent` must be the device that it was registered with.
    pub fn interface<'a>(&'a self, parent: &'a device::Device<Bound>) -> Result<Interface<'a>> {
        Ok(Interface(self.0.access(parent)?.raw, PhantomData))
    }
}

fn operations<D: Driver>() -> bindings::net_device_ops {
    bindings::net_device_ops {
        ndo_open: Some(open::<D>),
        ndo_stop: Some(stop::<D>),
        ndo_start_xmit: Some(transmit::<D>),
        ndo_change_mtu: Some(change_mtu::<D>),
        ndo_set_mac_address: Some(change_address::<D>),
        ndo_validate_addr: Some(bindings::eth_validate_addr),
        ndo_set_rx_mode: Some(set_receive_mode::<D>),
        ndo_get_stats64: Some(statistics::<D>),
        ..Default::default()
    }
}

extern "C" fn open<D: Driver>(raw: *mut bindings::net_device) -> c_int {
    // SAFETY: By the core's contract. NAPI is disabled while the interface is down.
    from_result(|| unsafe {
        let device = Device::<D>::from_raw(raw);
        D::open(device)?;
        bindings::napi_enable(device.napi());
        // An interrupt that came before NAPI was enabled has scheduled nothing.
        bindings::rust_rdma_napi_kick(device.napi());
        Ok(0)
    })
}

extern "C" fn stop<D: Driver>(raw: *mut bindings::net_device) -> c_int {
    // SAFETY: By the core's contract. NAPI is enabled while the interface is up.
    let device = unsafe {
        let device = Device::<D>::from_raw(raw);
        bindings::napi_disable(device.napi());
        device
    };
    device.set_carrier(false);
    device.set_room(false);
    D::stop(device);
    0
}

extern "C" fn transmit<D: Driver>(
    skb: *mut bindings::sk_buff,
    raw: *mut bindings::net_device,
) -> bindings::netdev_tx_t {
    // SAFETY: By the core's contract. Returning `NETDEV_TX_OK` makes the packet ours.
    unsafe { D::transmit(Device::from_raw(raw), Packet::from_raw(skb)) };
    bindings::NETDEV_TX_OK
}

extern "C" fn poll<D: Driver>(napi: *mut bindings::napi_struct, budget: c_int) -> c_int {
    // SAFETY: By the core's contract.
    let device = unsafe { Device::<D>::from_raw(bindings::rust_rdma_napi_netdev(napi)) };
    let mut round = Poll {
        napi,
        budget,
        _round: PhantomData,
    };
    if !D::poll(device, &mut round) || round.is_spent() {
        return budget;
    }
    let done = budget - round.budget;
    // SAFETY: This is NAPI's own round, which has budget left.
    if unsafe { bindings::napi_complete_done(napi, done) } {
        device.rearm();
    }
    done
}

extern "C" fn change_mtu<D: Driver>(raw: *mut bindings::net_device, mtu: c_int) -> c_int {
    // SAFETY: By the core's contract. It has checked the range, and holds RTNL.
    from_result(|| unsafe {
        let device = Device::<D>::from_raw(raw);
        let old = device.mtu();
        bindings::rust_rdma_netdev_set_mtu(raw, mtu as u32);
        if bindings::rust_rdma_netdev_running(raw) {
            D::change_mtu(device).inspect_err(|_| bindings::rust_rdma_netdev_set_mtu(raw, old))?;
            bindings::rust_rdma_napi_kick(device.napi());
        }
        Ok(0)
    })
}

extern "C" fn change_address<D: Driver>(
    raw: *mut bindings::net_device,
    address: *mut c_void,
) -> c_int {
    // SAFETY: By the core's contract. `eth_mac_addr` refuses an interface that is up.
    from_result(|| unsafe {
        let device = Device::<D>::from_raw(raw);
        let old = device.address();
        to_result(bindings::eth_mac_addr(raw, address))?;
        device.change_address(old, device.address());
        Ok(0)
    })
}

extern "C" fn set_receive_mode<D: Driver>(raw: *mut bindings::net_device) {
    // SAFETY: By the core's contract.
    unsafe {
        Device::<D>::from_raw(raw).set_promiscuous(bindings::rust_rdma_netdev_promiscuous(raw))
    }
}

extern "C" fn statistics<D: Driver>(raw: *mut bindings::net_device, out: *mut Statistics) {
    // SAFETY: By the core's contract.
    unsafe { Device::<D>::from_raw(raw).statistics(&mut *out) }
}
