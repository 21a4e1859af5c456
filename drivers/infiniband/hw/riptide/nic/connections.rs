// SPDX-License-Identifier: GPL-2.0

//! Which context may send to which remote QP.
//!
//! An RC or UC packet names no source QP, so the peer cannot tell one of our QPs from another that
//! has the same source address.

use kernel::prelude::*;
use kernel::rbtree::RBTree;
use kernel::sync::Arc;

use super::Nic;

/// All that the peer sees of a connection.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Route {
    remote_qp: u32,
    destination: [u8; 16],
    source: [u8; 16],
}

struct Holder {
    context: u32,
    claims: usize,
}

pub(super) struct Connections(RBTree<Route, Holder>);

impl Connections {
    pub(super) fn new() -> Self {
        Self(RBTree::new())
    }
}

/// Keeps other contexts from a remote QP.
pub(crate) struct Connection {
    nic: Arc<Nic>,
    route: Route,
}

impl Connection {
    /// `source` is an index in the table of sources. `EADDRINUSE` if another context has the route.
    pub(crate) fn new(
        nic: &Arc<Nic>,
        context: u32,
        source: u32,
        (destination, remote_qp): ([u8; 16], u32),
    ) -> Result<Self> {
        let route = Route {
            remote_qp,
            destination,
            source: nic.source_address(source).ok_or(EINVAL)?,
        };
        let routes = &mut nic.connections.lock().0;
        match routes.get_mut(&route) {
            Some(holder) if holder.context == context => holder.claims += 1,
            Some(_) => return Err(EADDRINUSE),
            None => {
                routes.try_create_and_insert(route, Holder { context, claims: 1 }, GFP_KERNEL)?;
            }
        }
        Ok(Self {
            nic: nic.clone(),
            route,
        })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let routes = &mut self.nic.connections.lock().0;
        match routes.get_mut(&self.route) {
            Some(holder) if holder.claims > 1 => holder.claims -= 1,
            _ => drop(routes.remove(&self.route)),
        }
    }
}
