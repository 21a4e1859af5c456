// SPDX-License-Identifier: GPL-2.0

//! The `net_device`, through which Linux does ARP, neighbour discovery and all that is not RoCE.
//!
//! Its rings are those of a privileged Ethernet QP, which is in reset while the interface is down.

mod rings;

use kernel::device::{self, Bound};
use kernel::prelude::*;
use kernel::sync::atomic::{Acquire, Atomic, Relaxed};
use kernel::sync::{new_mutex, new_spinlock_irq, Arc, Mutex, SpinLockIrq};
use rdma::net::{self, FlowControl, Incoming, NapiHandle, Packet, Poll, Statistics};
use riptide_abi::command::{CreateCq, CreateQp, ModifyQp, QpFlags, QpState, Table, NO_SRQ};
use riptide_abi::counter::Counter;
use riptide_abi::doorbell::KERNEL_CONTEXT;
use riptide_abi::register::{
    default_priority, split_mac, Capabilities, DeviceStatus, PauseControl, PortControl, Register,
};
use riptide_abi::work::Service;

use crate::nic::{Entry, Id, Listener, Nic, Pool};
use rings::{Backings, Done, Rings};

/// An Ethernet header with one VLAN tag.
const HEADER: u32 = 18;

type Device = net::Device<Ethernet>;

#[pin_data]
pub(crate) struct Ethernet {
    qp: Entry,
    _cq: Entry,
    #[pin]
    rings: SpinLockIrq<Rings>,
    _backings: Backings,
    is_up: Atomic<bool>,
    is_promiscuous: Atomic<bool>,
    #[pin]
    flow_control: Mutex<FlowControl>,
}

pub(crate) fn register(
    parent: &device::Device<Bound>,
    nic: &Arc<Nic>,
) -> Result<net::Registration<Ethernet>> {
    let (mac, max_mtu) = (nic.registers.permanent_mac(), nic.sizes.max_mtu);
    net::Registration::new(parent, mac, max_mtu, |napi| {
        Ethernet::new(parent, nic, napi)
    })
}

fn write_flow_control(
    nic: &Nic,
    FlowControl {
        honours_pause,
        sends_pause,
        pfc,
    }: FlowControl,
) {
    let control = PauseControl::HONOUR.when(honours_pause) | PauseControl::SEND.when(sends_pause);
    nic.registers.write(Register::PauseControl, control.0);
    nic.registers.write(Register::PfcPriorities, pfc.into());
}

impl Ethernet {
    fn new<'a>(
        parent: &'a device::Device<Bound>,
        nic: &'a Arc<Nic>,
        napi: NapiHandle,
    ) -> impl PinInit<Self, Error> + 'a {
        pin_init::pin_init_scope(move || {
            let (qp, cq) = (Id::new(nic, Pool::Qp)?, Id::new(nic, Pool::Cq)?);
            let (rings, backings) = Rings::new(parent, &nic.sizes.rings, &qp, &cq)?;
            let command = CreateCq {
                ring: backings.completions.ring,
                index: cq.index,
                context: KERNEL_CONTEXT,
                ..Default::default()
            };
            let cq = cq.create(Table::Cq, command, Some(Listener::Port(napi)))?;
            let command = CreateQp {
                send_ring: backings.sends.ring,
                receive_ring: backings.receives.ring,
                number: qp.name,
                context: KERNEL_CONTEXT,
                send_cq: cq.index,
                receive_cq: cq.index,
                srq: NO_SRQ,
                service: Service::Ethernet as u8,
                flags: QpFlags::PRIVILEGED,
                ..Default::default()
            };
            let qp = qp.create(Table::Qp, command, None)?;
            nic.registers.write(Register::PortQueue, qp.name);
            let has_pause = nic.has(Capabilities::PAUSE);
            let flow_control = FlowControl {
                honours_pause: has_pause,
                sends_pause: has_pause,
                pfc: 0,
            };
            write_flow_control(nic, flow_control);
            Ok(try_pin_init!(Self {
                            qp,
                            _cq: cq,
                            rings <- new_spinlock_irq!(rings),
                            _backings: backings,
                            is_up: Atomic::new(false),
                            is_promiscuous: Atomic::new(false),
            flow_control <- new_mutex!(flow_control),
                        }))
        })
    }

    fn nic(&self) -> &Nic {
        &self.qp.nic
    }

    fn move_qp(&self, from: QpState, to: QpState) -> Result {
        let command = ModifyQp {
            number: self.qp.name,
            from: from as u8,
            to: to as u8,
            ..Default::default()
        };
        self.nic().run(command).map(drop)
    }

    fn write_control(&self) {
        let control = PortControl::ENABLE.when(self.is_up.load(Relaxed))
            | PortControl::PROMISCUOUS.when(self.is_promiscuous.load(Relaxed));
        self.nic().registers.write(Register::PortControl, control.0);
    }

    fn start_rings(device: &Device) -> Result {
        device
            .nic()
            .registers
            .write(Register::PortMtu, device.mtu());
        device.move_qp(QpState::Reset, QpState::ReadyToSend)?;
        device.rings.lock().start(device.mtu() + HEADER);
        Self::refill(device);
        device.set_room(true);
        Ok(())
    }

    fn stop_rings(&self) {
        self.rings.lock().stop();
        // If this fails the NIC has been halted, which also makes it let go of the buffers.
        let _ = self.move_qp(QpState::ReadyToSend, QpState::Reset);
        self.rings.lock().reset();
        for slot in 0..rings::ENTRIES {
            let buffers = self.rings.lock().take_buffers(slot);
            drop(buffers);
        }
    }

    /// Posts a buffer for each free receive slot. Tells whether there was memory enough.
    fn refill(device: &Device) -> bool {
        let is_full = loop {
            let Some(length) = device.rings.lock().wants_buffer() else {
                break true;
            };
            let Ok(buffer) = Incoming::new(device, length) else {
                break false;
            };
            device.rings.lock().post_buffer(buffer);
        };
        let mut rings = device.rings.lock();
        device.nic().ring(rings.publish_buffers());
        is_full
    }

    fn update_carrier(device: &Device) {
        device.set_carrier(
            device
                .nic()
                .registers
                .status()
                .contains(DeviceStatus::LINK_UP),
        );
    }
}

impl net::Driver for Ethernet {
    const NAME: &'static CStr = c"riptide";
    const COUNTERS: &'static [&'static CStr] = Counter::NAMES;

    fn open(device: &Device) -> Result {
        let [low, high] = split_mac(device.address());
        device.nic().registers.write(Register::PortMacLow, low);
        device.nic().registers.write(Register::PortMacHigh, high);
        Self::start_rings(device)?;
        device.is_up.store(true, Relaxed);
        device.write_control();
        Self::update_carrier(device);
        Ok(())
    }

    fn stop(device: &Device) {
        device.is_up.store(false, Relaxed);
        device.write_control();
        device.stop_rings();
    }

    /// Only the Ethernet QP restarts, for buffers of the new size. RoCE traffic goes on.
    fn change_mtu(device: &Device) -> Result {
        device.stop_rings();
        Self::start_rings(device)
    }

    fn change_address(&self, old: [u8; 6], new: [u8; 6]) {
        // This fails only on a NIC that has been halted, which has said so.
        let _ = self.nic().move_sources(old, new);
    }

    fn set_promiscuous(&self, promiscuous: bool) {
        self.is_promiscuous.store(promiscuous, Relaxed);
        self.write_control();
    }

    fn transmit(device: &Device, packet: Packet) {
        let frame = packet.map(device).ok();
        let mut rings = device.rings.lock();
        device.nic().ring(rings.post_frame(frame));
        // Under the lock, so that a completion's wake-up cannot come first.
        if !rings.has_room() {
            device.set_room(false);
        }
    }

    fn poll(device: &Device, poll: &mut Poll<'_>) -> bool {
        if device.nic().link_changed.xchg(false, Acquire) {
            Self::update_carrier(device);
        }
        let mut is_drained = false;
        for _ in 0..rings::ENTRIES {
            if poll.is_spent() {
                break;
            }
            let done = device.rings.lock().pop();
            match done {
                Some(Done::Received(buffer, length)) => drop(poll.receive(buffer, length)),
                Some(Done::Sent(_frame)) => {}
                Some(Done::Failed) => {}
                None => {
                    is_drained = true;
                    break;
                }
            }
        }
        let rings = device.rings.lock();
        if rings.has_room() {
            device.set_room(true);
        }
        drop(rings);
        // Without buffers no interrupt would come, so polling goes on until there are some.
        Self::refill(device) && is_drained
    }

    fn rearm(&self) {
        let rings = self.rings.lock();
        self.nic().ring(Some(rings.arm()));
    }

    fn statistics(&self, statistics: &mut Statistics) {
        *statistics = self.rings.lock().statistics;
        statistics.rx_missed_errors = self.nic().registers.counter(Counter::DropEthernet);
    }

    fn flow_control(&self) -> FlowControl {
        *self.flow_control.lock()
    }

    fn set_flow_control(&self, new: FlowControl) -> Result {
        self.nic().require(Capabilities::PAUSE)?;
        let mut flow_control = self.flow_control.lock();
        *flow_control = new;
        write_flow_control(self.nic(), new);
        Ok(())
    }

    fn set_dscp_priority(&self, dscp: u8, priority: Option<u8>) {
        let priority = priority.unwrap_or(default_priority(dscp));
        self.nic().registers.write_at(
            Register::DscpPriorities.element(dscp.into()),
            priority.into(),
        );
    }

    fn link_speed(&self) -> u32 {
        self.nic().registers.read(Register::LinkSpeed)
    }

    fn read_counters(&self, values: &mut [u64]) {
        self.nic().registers.read_counters(values);
    }
}
