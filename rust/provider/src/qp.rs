// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! Creating, changing and destroying queue pairs.

use std::ffi::c_int;
use std::ptr;

use riptide_abi::queue::{ReceiveQueue, SendQueue};
use riptide_abi::uapi::{QpRequest, SpreadRequest, UserRing};
use riptide_abi::work::Service;

use crate::context::Context;
use crate::cq::Cq;
use crate::ffi::{self, check, Message, Object, Result};
use crate::lock::Lock;
use crate::memory::{Buffer, Ids};
use crate::poll::{Receives, Requests};
use crate::wr::{self, Batch};
use crate::{domain, sys, wq};

pub struct Sending {
    pub queue: SendQueue<Buffer>,
    pub batch: Batch,
}

pub struct Queues {
    pub requests: Requests,
    pub sending: Lock<Sending>,
    /// `None` with an SRQ.
    pub receiving: Option<Lock<ReceiveQueue<Buffer>>>,
}

pub type Qp = Object<sys::verbs_qp, Queues>;

/// The CQs of a send queue and of a receive queue. Either may be null.
pub type Cqs = [*mut sys::ibv_cq; 2];

/// Those that are not null, and whether each is the receive queue's.
///
/// # Safety
///
/// They must be CQs of this provider that last for `'a`.
unsafe fn present<'a>(cqs: Cqs) -> impl Iterator<Item = (&'a Cq, bool)> {
    let both = cqs.into_iter().zip([false, true]);
    both.filter(|(cq, _)| !cq.is_null())
        // SAFETY: By this function's contract.
        .map(|(cq, is_receive)| (unsafe { Cq::from_raw(cq) }, is_receive))
}

impl Queues {
    /// Allocates the rings that `setup` asks for. `create` gives them to the kernel, and tells the
    /// number that it gave them.
    ///
    /// # Safety
    ///
    /// The domain and any SRQ of `setup` must be valid.
    pub unsafe fn new(
        context: &Context,
        service: Service,
        setup: &sys::ibv_qp_init_attr,
        pd: *mut sys::ibv_pd,
        create: impl FnOnce(QpRequest) -> Result<u32>,
    ) -> Result<Self> {
        // SAFETY: By this function's contract.
        let (domain, wanted, limits) = (unsafe { domain::of(pd) }, setup.cap, &context.limits);
        let shape = limits.send_ring(
            service,
            false,
            wanted.max_send_wr,
            wanted.max_send_sge,
            wanted.max_inline_data,
        );
        let shape = shape.ok_or(libc::EINVAL)?;
        let (send_slots, send_ring) = Buffer::new(shape.entries, shape.slot_size, 0, Some(domain))?;
        let (own, receive_ring, receives) = if setup.srq.is_null() {
            let shape = limits
                .receive_ring(wanted.max_recv_wr, wanted.max_recv_sge)
                .ok_or(libc::EINVAL)?;
            let (slots, ring) = Buffer::new(shape.entries, shape.slot_size, 0, Some(domain))?;
            (
                Some((slots, shape)),
                ring,
                Receives::Own(Ids::ledger(shape.entries)?),
            )
        } else {
            (
                None,
                UserRing::default(),
                Receives::Shared(setup.srq.cast()),
            )
        };
        let requests = Requests {
            sends: Ids::ledger(shape.entries)?,
            receives,
        };
        let index = context.qp_index(create(QpRequest {
            send_ring,
            receive_ring,
        })?);
        let queue = SendQueue::new(send_slots, shape, service, index, setup.sq_sig_all != 0);
        Ok(Self {
            requests,
            sending: Lock::new(
                Sending {
                    queue,
                    batch: Batch::default(),
                },
                domain.single_threaded,
            ),
            receiving: own.map(|(slots, shape)| {
                Lock::new(
                    ReceiveQueue::new(slots, shape, index),
                    domain.single_threaded,
                )
            }),
        })
    }

    /// Lets the pollers of its send CQ and its receive CQ find the QP. Hold [`Context::change_qps`].
    ///
    /// # Safety
    ///
    /// Each of `cqs` must be null or a CQ of this provider, and `self` stay where it is until
    /// [`leave`](Self::leave).
    pub unsafe fn join(&self, context: &Context, number: u32, cqs: Cqs) {
        context.set_qp(number, &self.requests);
        // SAFETY: By this function's contract.
        for (cq, is_receive) in unsafe { present(cqs) } {
            cq.with_polling(|polling| polling.members.insert((number, is_receive)));
        }
    }

    /// Undoes that, for a QP that the kernel has destroyed.
    ///
    /// # Safety
    ///
    /// `cqs` must be those that it has joined.
    pub unsafe fn leave(&self, context: &Context, number: u32, cqs: Cqs) {
        // SAFETY: By this function's contract.
        unsafe {
            for (cq, is_receive) in present(cqs) {
                cq.with_polling(|polling| polling.members.remove(&(number, is_receive)));
            }
            self.reset(number, cqs);
        }
        context.set_qp(number, ptr::null());
    }

    /// Empties the queues as the NIC has, and removes their completions, which gives an SRQ its slots
    /// back.
    ///
    /// # Safety
    ///
    /// Each of `cqs` must be null or a CQ of this provider.
    pub unsafe fn reset(&self, number: u32, cqs: Cqs) {
        // SAFETY: By this function's contract.
        for (cq, _) in unsafe { present(cqs) } {
            cq.with_polling(|polling| {
                polling.queue.purge(number, |completion| {
                    self.requests.retire(completion);
                })
            });
        }
        self.sending.lock().queue.reset(&self.requests.sends);
        if let (Some(queue), Receives::Own(ledger)) = (&self.receiving, &self.requests.receives) {
            queue.lock().reset(ledger);
        }
    }
}

pub unsafe extern "C" fn create(
    pd: *mut sys::ibv_pd,
    setup: *mut sys::ibv_qp_init_attr,
) -> *mut sys::ibv_qp {
    // SAFETY: By the verbs contract.
    unsafe {
        let sys::ibv_qp_init_attr {
            qp_context,
            send_cq,
            recv_cq,
            srq,
            cap,
            qp_type,
            sq_sig_all,
        } = *setup;
        let comp_mask = sys::IBV_QP_INIT_ATTR_PD;
        let mut extended = sys::ibv_qp_init_attr_ex {
            qp_context,
            send_cq,
            recv_cq,
            srq,
            cap,
            qp_type,
            sq_sig_all,
            comp_mask,
            pd,
            ..Default::default()
        };
        let qp = create_ex((*pd).context, &mut extended);
        (*setup).cap = extended.cap;
        qp
    }
}

/// Checks what is optional in a QP's set-up. Tells whether the QP is to have the `ibv_wr_*` API.
///
/// # Safety
///
/// `setup` must be valid as far as its mask says.
unsafe fn check_options(
    context: &Context,
    setup: *const sys::ibv_qp_init_attr_ex,
    service: Service,
) -> Result<bool> {
    const KNOWN: u32 = sys::IBV_QP_INIT_ATTR_PD
        | sys::IBV_QP_INIT_ATTR_CREATE_FLAGS
        | sys::IBV_QP_INIT_ATTR_SEND_OPS_FLAGS
        | wq::SPREADS;
    // SAFETY: By this function's contract.
    unsafe {
        let has = |field| (*setup).comp_mask & field != 0;
        let is_extended = has(sys::IBV_QP_INIT_ATTR_SEND_OPS_FLAGS);
        if has(!KNOWN)
            || has(sys::IBV_QP_INIT_ATTR_CREATE_FLAGS) && (*setup).create_flags != 0
            || is_extended
                && (*setup).send_ops_flags & !wr::operations(service, context.capabilities) != 0
        {
            return Err(libc::EOPNOTSUPP);
        }
        if !has(sys::IBV_QP_INIT_ATTR_PD)
            || (*setup).pd.is_null()
            || !has(wq::SPREADS) && ((*setup).send_cq.is_null() || (*setup).recv_cq.is_null())
        {
            return Err(libc::EINVAL);
        }
        Ok(is_extended)
    }
}

/// Has the kernel create a QP.
///
/// # Safety
///
/// The pointers must be valid.
unsafe fn command<P>(
    raw: *mut sys::verbs_qp,
    context: *mut sys::ibv_context,
    setup: *mut sys::ibv_qp_init_attr_ex,
    private: P,
) -> Result {
    let (mut command, mut response) = (Message::new(private), Message::new(()));
    // SAFETY: By this function's contract.
    check(unsafe {
        sys::ibv_cmd_create_qp_ex2(
            context,
            raw,
            setup,
            command.as_ptr(),
            command.size(),
            response.as_ptr(),
            response.size(),
        )
    })
}

pub unsafe extern "C" fn create_ex(
    raw_context: *mut sys::ibv_context,
    setup: *mut sys::ibv_qp_init_attr_ex,
) -> *mut sys::ibv_qp {
    // SAFETY: By the verbs contract.
    ffi::export(|| unsafe {
        let service = match (*setup).qp_type {
            sys::IBV_QPT_RC => Service::Rc,
            sys::IBV_QPT_UC => Service::Uc,
            sys::IBV_QPT_UD => Service::Ud,
            sys::IBV_QPT_RAW_PACKET => Service::Ethernet,
            _ => return Err(libc::EOPNOTSUPP),
        };
        let context = Context::from_raw(raw_context);
        let is_extended = check_options(context, setup, service)?;
        let spread = wq::spread_request(setup)?;
        // The extended structure starts as the plain one does.
        let (plain, pd) = (*setup.cast::<sys::ibv_qp_init_attr>(), (*setup).pd);

        let _changing = context.change_qps();
        let qp = Qp::create(|raw| {
            Queues::new(context, service, &plain, pd, |rings| {
                match spread {
                    Some(spread) => command(
                        raw,
                        raw_context,
                        setup,
                        SpreadRequest {
                            qp: rings,
                            ..spread
                        },
                    ),
                    None => command(raw, raw_context, setup, rings),
                }?;
                if is_extended {
                    (*raw).comp_mask |= sys::VERBS_QP_EX;
                    wr::fill(&mut *raw.cast());
                }
                Ok((*raw.cast::<sys::ibv_qp>()).qp_num)
            })
        })?;
        let raw = qp.raw().cast::<sys::ibv_qp>();
        qp.join(context, (*raw).qp_num, [(*raw).send_cq, (*raw).recv_cq]);
        Ok(qp)
    })
}

pub unsafe extern "C" fn modify(
    raw: *mut sys::ibv_qp,
    attributes: *mut sys::ibv_qp_attr,
    mask: c_int,
) -> c_int {
    let mut command = Message::new(());
    // SAFETY: By the verbs contract.
    ffi::status(|| unsafe {
        check(sys::ibv_cmd_modify_qp(
            raw,
            attributes,
            mask,
            command.as_ptr(),
            command.size(),
        ))?;
        if mask as u32 & sys::IBV_QP_STATE != 0 && (*attributes).qp_state == sys::IBV_QPS_RESET {
            Qp::from_raw(raw).reset((*raw).qp_num, [(*raw).send_cq, (*raw).recv_cq]);
        }
        Ok(())
    })
}

pub unsafe extern "C" fn query(
    raw: *mut sys::ibv_qp,
    attributes: *mut sys::ibv_qp_attr,
    mask: c_int,
    setup: *mut sys::ibv_qp_init_attr,
) -> c_int {
    let mut command = Message::new(());
    // SAFETY: By the verbs contract.
    unsafe {
        sys::ibv_cmd_query_qp(
            raw,
            attributes,
            mask,
            setup,
            command.as_ptr(),
            command.size(),
        )
    }
}

pub unsafe extern "C" fn create_flow(
    raw: *mut sys::ibv_qp,
    wanted: *mut sys::ibv_flow_attr,
) -> *mut sys::ibv_flow {
    let mut flow = Box::<sys::ibv_flow>::default();
    // SAFETY: By the verbs contract.
    let errno = unsafe { sys::ibv_cmd_create_flow(raw, &mut *flow, wanted, ptr::null_mut(), 0) };
    ffi::export(|| check(errno).map(|()| flow))
}

pub unsafe extern "C" fn destroy_flow(flow: *mut sys::ibv_flow) -> c_int {
    // SAFETY: By the verbs contract.
    unsafe { ffi::free(flow, sys::ibv_cmd_destroy_flow(flow)) }
}

pub unsafe extern "C" fn destroy(raw: *mut sys::ibv_qp) -> c_int {
    // SAFETY: By the verbs contract.
    unsafe {
        let context = Context::from_raw((*raw).context);
        let _changing = context.change_qps();
        let errno = sys::ibv_cmd_destroy_qp(raw);
        if errno == 0 {
            Qp::from_raw(raw).leave(context, (*raw).qp_num, [(*raw).send_cq, (*raw).recv_cq]);
        }
        ffi::free(raw.cast::<Qp>(), errno)
    }
}
