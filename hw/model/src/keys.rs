// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! The key table, which decides every access to registered memory.

use std::ops::Range;

use riptide_abi::command::{Outcome, WriteKey};
use riptide_abi::counter::Counter;
use riptide_abi::memory::{Access, KeyKind, DMA_KEY, KEY_TAG_BITS};
use riptide_abi::work::{Bind, Registration, Sge};

use crate::engine::Engine;
use crate::flow::Inbound;
use crate::pages::{PageCache, Pages};
use crate::table::Table;

/// An access that a key does not allow, or whose memory failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Refused;

/// Who is asking.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Credentials {
    pub(crate) qp: u32,
    pub(crate) domain: u32,
    pub(crate) privileged: bool,
}

/// Where an allowed access starts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub(crate) pages: Pages,
    pub(crate) offset: u64,
}

/// What a valid key gives access to.
#[derive(Clone, Copy, Debug)]
struct Grant {
    start: Place,
    address: u64,
    length: u64,
    access: Access,
    /// A window's region, by index.
    region: Option<u32>,
    /// The only QP that may use a window of type 2.
    qp: Option<u32>,
}

impl Grant {
    fn place(&self, address: u64, length: u64, access: Access) -> Result<Place, Refused> {
        let offset = address.checked_sub(self.address).ok_or(Refused)?;
        if !self.access.contains(access) || length > self.length || offset > self.length - length {
            return Err(Refused);
        }
        Ok(Place {
            offset: self.start.offset + offset,
            ..self.start
        })
    }

    fn region(pages: Pages, address: u64, length: u64, access: Access) -> Option<Self> {
        address.checked_add(length.saturating_sub(1))?;
        let start = Place { pages, offset: 0 };
        Some(Self {
            start,
            address,
            length,
            access,
            region: None,
            qp: None,
        })
    }
}

struct Entry {
    key: u32,
    kind: KeyKind,
    domain: u32,
    grant: Option<Grant>,
    /// How many windows are bound to this region. While there are any, its grant stays.
    windows: u32,
}

pub(crate) struct Keys(Table<Entry>);

impl Keys {
    pub(crate) fn new(entries: u32) -> Self {
        Self(Table::new(entries))
    }

    fn index(&self, key: u32) -> u32 {
        self.0.index_of(key >> KEY_TAG_BITS)
    }

    /// The entry of `key`, whatever its tag.
    fn entry(&self, key: u32) -> Option<&Entry> {
        self.0
            .get(self.index(key))
            .filter(|entry| (entry.key ^ key) >> KEY_TAG_BITS == 0)
    }

    fn own_entry(&self, who: Credentials, key: u32) -> Result<&Entry, Refused> {
        self.entry(key)
            .filter(|entry| entry.domain == who.domain)
            .ok_or(Refused)
    }

    fn grant(&self, who: Credentials, key: u32) -> Result<&Grant, Refused> {
        let entry = self.own_entry(who, key)?;
        let allowed = |grant: &&Grant| entry.key == key && grant.qp.is_none_or(|qp| qp == who.qp);
        entry.grant.as_ref().filter(allowed).ok_or(Refused)
    }

    /// Gives the entry of `key` that key and `grant`, keeping the regions' counts of windows.
    fn set_grant(&mut self, key: u32, grant: Option<Grant>) {
        let Some(entry) = self.0.get_mut(self.index(key)) else {
            return;
        };
        entry.key = key;
        let old = std::mem::replace(&mut entry.grant, grant);
        for (grant, change) in [(old, -1), (grant, 1)] {
            if let Some(region) = grant.and_then(|grant| self.0.get_mut(grant.region?)) {
                region.windows = region.windows.wrapping_add_signed(change);
            }
        }
    }

    /// Checks an access by the local side.
    pub(crate) fn local(
        &self,
        who: Credentials,
        sge: Sge,
        access: Access,
    ) -> Result<Place, Refused> {
        if sge.key == DMA_KEY {
            let allowed = who.privileged && sge.address.checked_add(sge.length.into()).is_some();
            return allowed
                .then_some(Place {
                    pages: Pages::BUS,
                    offset: sge.address,
                })
                .ok_or(Refused);
        }
        match self.grant(who, sge.key)? {
            window if window.region.is_some() => Err(Refused),
            region => region.place(sge.address, sge.length.into(), access),
        }
    }

    /// Checks an access by the peer.
    pub(crate) fn remote(
        &self,
        who: Credentials,
        range: Sge,
        access: Access,
    ) -> Result<Place, Refused> {
        self.grant(who, range.key)?
            .place(range.address, range.length.into(), access)
    }

    /// Where a range starts in the region `key`, if the NIC may write to all of it.
    pub(crate) fn writable_range(&self, key: u32, address: u64, length: u32) -> Option<Place> {
        let region = self
            .entry(key)
            .filter(|entry| entry.key == key)?
            .grant
            .filter(|grant| grant.region.is_none())?;
        region
            .place(address, length.into(), Access::LOCAL_WRITE)
            .ok()
    }

    /// Checks that `key` gives the peer `access`, wherever that may be.
    pub(crate) fn remote_anywhere(
        &self,
        who: Credentials,
        key: u32,
        access: Access,
    ) -> Result<(), Refused> {
        self.grant(who, key)?
            .access
            .contains(access)
            .then_some(())
            .ok_or(Refused)
    }

    pub(crate) fn write(
        &mut self,
        cache: &mut PageCache,
        command: WriteKey,
    ) -> Result<(), Outcome> {
        let WriteKey {
            pages,
            address,
            length,
            key,
            domain,
            access,
            ..
        } = command;
        let kind = KeyKind::from_raw(command.kind).ok_or(Outcome::Invalid)?;
        let index = self.index(key);
        // Entry 0 would hold the DMA key and the key 0.
        if index == 0 || self.0.get(index).is_some() && self.entry(key).is_none() {
            return Err(Outcome::Invalid);
        }
        let grant = match kind {
            KeyKind::Region => Some(
                cache
                    .load(pages, length)
                    .and_then(|pages| Grant::region(pages, address, length, access))
                    .ok_or(Outcome::Invalid)?,
            ),
            _ => None,
        };
        if self.0.get(index).is_some() {
            self.destroy(key)?;
        }
        self.0.create(
            index,
            Entry {
                key,
                kind,
                domain,
                grant,
                windows: 0,
            },
        )
    }

    pub(crate) fn destroy(&mut self, key: u32) -> Result<(), Outcome> {
        if self.entry(key).ok_or(Outcome::Invalid)?.windows > 0 {
            return Err(Outcome::Busy);
        }
        self.set_grant(key, None);
        self.0.destroy(self.index(key))
    }

    pub(crate) fn register(
        &mut self,
        cache: &mut PageCache,
        who: Credentials,
        key: u32,
        address: u64,
        region: Registration,
    ) -> Result<(), Refused> {
        let entry = self.own_entry(who, key)?;
        if !who.privileged || entry.kind != KeyKind::FastRegion || entry.grant.is_some() {
            return Err(Refused);
        }
        let pages = cache.load(region.pages, region.length).ok_or(Refused)?;
        let grant = Grant::region(pages, address, region.length, region.access).ok_or(Refused)?;
        self.set_grant(key, Some(grant));
        Ok(())
    }

    /// Invalidates a fast region or a window of type 2, unless it is invalid already.
    pub(crate) fn invalidate(&mut self, who: Credentials, key: u32) -> Result<(), Refused> {
        let entry = self.own_entry(who, key)?;
        if !matches!(entry.kind, KeyKind::FastRegion | KeyKind::Window2) || entry.windows > 0 {
            return Err(Refused);
        }
        if entry.grant.is_some() {
            self.grant(who, key)?;
            self.set_grant(key, None);
        }
        Ok(())
    }

    pub(crate) fn bind(
        &mut self,
        who: Credentials,
        key: u32,
        address: u64,
        bind: Bind,
    ) -> Result<(), Refused> {
        let window = self.own_entry(who, key)?;
        let zero_based = bind.access.contains(Access::ZERO_BASED);
        let qp = match window.kind {
            KeyKind::Window1 if !zero_based => None,
            KeyKind::Window2 if window.grant.is_none() && bind.length > 0 => Some(who.qp),
            _ => return Err(Refused),
        };
        let tag = (1 << KEY_TAG_BITS) - 1;
        let new_key = key & !tag | bind.new_key & tag;
        if bind.length == 0 {
            self.set_grant(new_key, None);
            return Ok(());
        }
        let region = self.grant(who, bind.region)?;
        if region.region.is_some() {
            return Err(Refused);
        }
        let writes = bind.access & (Access::REMOTE_WRITE | Access::REMOTE_ATOMIC) != Access::NONE;
        let needed = Access::BIND | Access::LOCAL_WRITE.when(writes);
        let grant = Grant {
            start: region.place(address, bind.length, needed)?,
            address: if zero_based { 0 } else { address },
            length: bind.length,
            access: bind.access,
            region: Some(self.index(bind.region)),
            qp,
        };
        self.set_grant(new_key, Some(grant));
        Ok(())
    }
}

/// The parts of `sges` that hold `length` bytes from `offset` of their message, each with its
/// range of those bytes.
fn pieces(
    sges: &[Sge],
    offset: u64,
    length: usize,
) -> impl Iterator<Item = (Sge, Range<usize>)> + '_ {
    let mut position = 0;
    sges.iter().filter_map(move |sge| {
        let sge_start = position;
        position += u64::from(sge.length);
        let (start, end) = (sge_start.max(offset), position.min(offset + length as u64));
        (start < end).then(|| {
            let address = sge.address.wrapping_add(start - sge_start);
            let piece = Sge {
                address,
                length: (end - start) as u32,
                key: sge.key,
            };
            (piece, (start - offset) as usize..(end - offset) as usize)
        })
    })
}

/// The bytes that `sges` hold.
pub(crate) fn capacity(sges: &[Sge]) -> u64 {
    sges.iter().map(|sge| u64::from(sge.length)).sum()
}

// Keys are checked again for each packet, so that no access outlives a deregistration.
impl Engine<'_> {
    /// Checks all of `sges`, so that a request fails before it has changed anything.
    pub(crate) fn check_sges(
        &self,
        who: Credentials,
        sges: &[Sge],
        access: Access,
    ) -> Result<(), Refused> {
        let mut used = sges.iter().filter(|sge| sge.length > 0);
        used.try_for_each(|&sge| self.shared.keys.local(who, sge, access).map(drop))
    }

    /// Reads from `offset` of the message that `sges` hold.
    pub(crate) fn gather(
        &mut self,
        who: Credentials,
        sges: &[Sge],
        offset: u64,
        buffer: &mut [u8],
    ) -> Result<(), Refused> {
        pieces(sges, offset, buffer.len()).try_for_each(|(piece, range)| {
            let place = self.shared.keys.local(who, piece, Access::NONE)?;
            self.count(Counter::PayloadReads);
            self.read_pages(&place.pages, place.offset, &mut buffer[range])
                .or(Err(Refused))
        })
    }

    /// Writes at `offset` of the message that `sges` hold.
    pub(crate) fn scatter(
        &mut self,
        inbound: Inbound,
        who: Credentials,
        sges: &[Sge],
        offset: u64,
        data: &[u8],
    ) -> Result<(), Refused> {
        pieces(sges, offset, data.len()).try_for_each(|(piece, range)| {
            let place = self.shared.keys.local(who, piece, Access::LOCAL_WRITE)?;
            self.place(inbound, &place, &data[range]).or(Err(Refused))
        })
    }
}
