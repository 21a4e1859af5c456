// SPDX-License-Identifier: GPL-2.0

//! Kernel users' lists of work requests.

use core::marker::PhantomData;

use kernel::prelude::*;

use crate::mr::Region;
use crate::{ah, bindings, Driver};

/// A piece of a buffer: `addr`, `length` and `lkey`.
pub type Sge = bindings::ib_sge;

/// An address in the peer's memory.
#[derive(Clone, Copy, Debug)]
pub struct Remote {
    /// The address.
    pub address: u64,
    /// Its key.
    pub key: u32,
}

/// A fast registration, as its region stands when the request is posted.
pub struct FastRegistration<'a, D: Driver> {
    /// The region, whose pages were set before.
    pub region: &'a D::Mr,
    /// Its new key.
    pub key: u32,
    /// Its rights, as bits of [`access`](crate::mr::access).
    pub access: u32,
    /// Its address under the key.
    pub iova: u64,
    /// Its length.
    pub length: u64,
    /// The size of its pages.
    pub page_size: u32,
}

/// What a send request does. Immediate data is in wire order.
#[allow(missing_docs)]
pub enum Operation<'a, D: Driver> {
    Send {
        immediate: Option<u32>,
    },
    SendInvalidate {
        key: u32,
    },
    Datagram {
        ah: &'a D::Ah,
        qp: u32,
        qkey: u32,
        immediate: Option<u32>,
    },
    Write {
        to: Remote,
        immediate: Option<u32>,
    },
    Read {
        from: Remote,
    },
    CompareSwap {
        at: Remote,
        compare: u64,
        swap: u64,
    },
    FetchAdd {
        at: Remote,
        add: u64,
    },
    Invalidate {
        key: u32,
    },
    Register(FastRegistration<'a, D>),
}

/// A send request.
pub struct SendRequest<'a, D: Driver> {
    /// What its completion must carry.
    pub id: u64,
    /// What it does.
    pub operation: Operation<'a, D>,
    /// Its data.
    pub sges: &'a [Sge],
    /// Whether it waits for earlier READs and atomics.
    pub fence: bool,
    /// Whether it completes on success too.
    pub signaled: bool,
    /// Whether it solicits an event at the peer.
    pub solicited: bool,
}

/// A receive.
pub struct ReceiveRequest<'a> {
    /// What its completion must carry.
    pub id: u64,
    /// Its buffers.
    pub sges: &'a [Sge],
}

/// A walk along a list.
///
/// # Invariants
///
/// `next` is null, or a request that is valid for `'a` with all that it points to.
struct Cursor<'a, R> {
    current: *const R,
    next: *const R,
    _list: PhantomData<&'a R>,
}

impl<R> Cursor<'_, R> {
    fn new(first: *const R) -> Self {
        Self {
            current: first,
            next: first,
            _list: PhantomData,
        }
    }

    /// # Safety
    ///
    /// `failed` must be valid for a write.
    unsafe fn finish(&self, result: Result, failed: *mut *const R) -> c_int {
        let Err(error) = result else { return 0 };
        // SAFETY: By this function's contract.
        unsafe { *failed = self.current };
        error.to_errno()
    }
}

/// # Safety
///
/// Unless `count` is below 1, `list` must be that many SGEs that are valid for `'a`.
unsafe fn sges<'a>(list: *const Sge, count: c_int) -> &'a [Sge] {
    match usize::try_from(count) {
        // SAFETY: By this function's contract.
        Ok(count @ 1..) => unsafe { core::slice::from_raw_parts(list, count) },
        _ => &[],
    }
}

/// The receives of one call.
pub struct ReceiveRequests<'a>(Cursor<'a, bindings::ib_recv_wr>);

impl<'a> Iterator for ReceiveRequests<'a> {
    type Item = ReceiveRequest<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        // SAFETY: By the cursor's invariants. Both variants of the id are 64 bits.
        unsafe {
            let request = self.0.next.as_ref()?;
            (self.0.current, self.0.next) = (self.0.next, request.next);
            Some(ReceiveRequest {
                id: request.__bindgen_anon_1.wr_id,
                sges: sges(request.sg_list, request.num_sge),
            })
        }
    }
}

/// The send requests of one call. One that this crate has no [`Operation`] for is an error.
pub struct SendRequests<'a, D: Driver> {
    cursor: Cursor<'a, bindings::ib_send_wr>,
    is_datagram: bool,
    _driver: PhantomData<D>,
}

impl<'a, D: Driver> SendRequests<'a, D> {
    /// Reads the current request, which must not be null.
    fn operation(&self) -> Result<Operation<'a, D>> {
        let raw = self.cursor.current;
        // SAFETY: By the cursor's invariants. The QP's type and the opcode tell which structure
        // the request is the first member of, and its AH or region is this driver's.
        unsafe {
            let (opcode, word) = ((*raw).opcode, (*raw).ex.imm_data);
            let has_immediate = matches!(
                opcode,
                bindings::IB_WR_SEND_WITH_IMM | bindings::IB_WR_RDMA_WRITE_WITH_IMM
            );
            let immediate = has_immediate.then_some(word);
            let remote = || {
                let request = &*raw.cast::<bindings::ib_rdma_wr>();
                Remote {
                    address: request.remote_addr,
                    key: request.rkey,
                }
            };
            Ok(match opcode {
                bindings::IB_WR_SEND | bindings::IB_WR_SEND_WITH_IMM if self.is_datagram => {
                    let request = &*raw.cast::<bindings::ib_ud_wr>();
                    if request.ah.is_null() {
                        return Err(EINVAL);
                    }
                    let ah = ah::Whole::<D>::data(request.ah);
                    Operation::Datagram {
                        ah,
                        qp: request.remote_qpn,
                        qkey: request.remote_qkey,
                        immediate,
                    }
                }
                bindings::IB_WR_SEND | bindings::IB_WR_SEND_WITH_IMM => {
                    Operation::Send { immediate }
                }
                bindings::IB_WR_SEND_WITH_INV => Operation::SendInvalidate { key: word },
                bindings::IB_WR_RDMA_WRITE | bindings::IB_WR_RDMA_WRITE_WITH_IMM => {
                    Operation::Write {
                        to: remote(),
                        immediate,
                    }
                }
                bindings::IB_WR_RDMA_READ => Operation::Read { from: remote() },
                bindings::IB_WR_ATOMIC_CMP_AND_SWP | bindings::IB_WR_ATOMIC_FETCH_AND_ADD => {
                    let request = &*raw.cast::<bindings::ib_atomic_wr>();
                    let at = Remote {
                        address: request.remote_addr,
                        key: request.rkey,
                    };
                    if opcode == bindings::IB_WR_ATOMIC_FETCH_AND_ADD {
                        Operation::FetchAdd {
                            at,
                            add: request.compare_add,
                        }
                    } else {
                        Operation::CompareSwap {
                            at,
                            compare: request.compare_add,
                            swap: request.swap,
                        }
                    }
                }
                bindings::IB_WR_LOCAL_INV => Operation::Invalidate { key: word },
                bindings::IB_WR_REG_MR => {
                    let request = &*raw.cast::<bindings::ib_reg_wr>();
                    Operation::Register(FastRegistration {
                        region: &Region::<D::Mr>::from_raw(request.mr).data,
                        key: request.key,
                        access: request.access as u32,
                        iova: (*request.mr).iova,
                        length: (*request.mr).length,
                        page_size: (*request.mr).page_size,
                    })
                }
                _ => return Err(EOPNOTSUPP),
            })
        }
    }
}

impl<'a, D: Driver> Iterator for SendRequests<'a, D> {
    type Item = Result<SendRequest<'a, D>>;

    fn next(&mut self) -> Option<Self::Item> {
        // SAFETY: By the cursor's invariants.
        let request = unsafe { self.cursor.next.as_ref() }?;
        (self.cursor.current, self.cursor.next) = (self.cursor.next, request.next);
        let has = |flag| request.send_flags & flag != 0;
        // Inline data is named by kernel addresses, which a safe driver could not read.
        if has(bindings::IB_SEND_INLINE) {
            return Some(Err(EINVAL));
        }
        Some(self.operation().map(|operation| SendRequest {
            // SAFETY: Both variants of the id are 64 bits.
            id: unsafe { request.__bindgen_anon_1.wr_id },
            sges: match operation {
                // Their users do not always clear the list.
                Operation::Invalidate { .. } | Operation::Register(_) => &[],
                // SAFETY: By the cursor's invariants.
                _ => unsafe { sges(request.sg_list, request.num_sge) },
            },
            operation,
            fence: has(bindings::IB_SEND_FENCE),
            signaled: has(bindings::IB_SEND_SIGNALED),
            solicited: has(bindings::IB_SEND_SOLICITED),
        }))
    }
}

/// # Safety
///
/// `first` and `failed` must be the arguments of a `post_recv` or `post_srq_recv` callback.
pub(crate) unsafe fn post_receives(
    first: *const bindings::ib_recv_wr,
    failed: *mut *const bindings::ib_recv_wr,
    post: impl FnOnce(&mut ReceiveRequests<'_>) -> Result,
) -> c_int {
    let mut requests = ReceiveRequests(Cursor::new(first));
    let result = post(&mut requests);
    // SAFETY: By this function's contract.
    unsafe { requests.0.finish(result, failed) }
}

/// # Safety
///
/// `first` and `failed` must be the arguments of `D`'s `post_send` callback, and `is_datagram`
/// tell whether that was called for a UD QP or QP 1.
pub(crate) unsafe fn post_sends<D: Driver>(
    first: *const bindings::ib_send_wr,
    failed: *mut *const bindings::ib_send_wr,
    is_datagram: bool,
    post: impl FnOnce(&mut SendRequests<'_, D>) -> Result,
) -> c_int {
    let mut requests = SendRequests {
        cursor: Cursor::new(first),
        is_datagram,
        _driver: PhantomData,
    };
    let result = post(&mut requests);
    // SAFETY: By this function's contract.
    unsafe { requests.cursor.finish(result, failed) }
}
