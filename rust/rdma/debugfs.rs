// SPDX-License-Identifier: GPL-2.0

//! A debugfs folder with one file.
//!
//! The `kernel` crate's files name no module, so one that is open would outlive its module's code.

use kernel::fmt::{self, Formatter};
use kernel::prelude::*;
use kernel::seq_file::SeqFile;

use crate::bindings;

/// What a file shows.
pub trait Show: Send + Sync + 'static {
    /// Writes all of it. It may sleep.
    fn show(&self, out: &mut Formatter<'_>) -> fmt::Result;
}

/// What the file's private pointer leads to. `show` comes first, for `helpers.c` to call.
#[repr(C)]
struct Source<T> {
    show: extern "C" fn(*mut c_void, *mut c_void) -> c_int,
    data: T,
}

/// A file that only root can read. Dropping it waits for reads, and makes later ones fail.
///
/// # Invariants
///
/// `folder` is what `debugfs_create_dir` gave, which may be an error pointer.
pub struct Report<T> {
    folder: *mut c_void,
    _source: KBox<Source<T>>,
}

// SAFETY: Any thread may remove a folder, and the data is `Send`.
unsafe impl<T: Send> Send for Report<T> {}

impl<T: Show> Report<T> {
    /// Makes `folder/file`. As is usual, it is no error if debugfs cannot.
    pub fn new(folder: &CStr, file: &CStr, data: T) -> Result<Self> {
        let source = KBox::new(
            Source {
                show: show::<T>,
                data,
            },
            GFP_KERNEL,
        )?;
        let private = core::ptr::from_ref(&*source).cast_mut().cast();
        // SAFETY: The names are copied, and the source is freed only after the file is removed.
        let folder = unsafe {
            bindings::rust_rdma_debugfs_create(folder.as_char_ptr(), file.as_char_ptr(), private)
        };
        Ok(Self {
            folder,
            _source: source,
        })
    }
}

impl<T> Drop for Report<T> {
    fn drop(&mut self) {
        // SAFETY: By the invariants.
        unsafe { bindings::rust_rdma_debugfs_remove(self.folder) };
    }
}

extern "C" fn show<T: Show>(file: *mut c_void, source: *mut c_void) -> c_int {
    // SAFETY: `helpers.c` passes the `seq_file` that is being read and its private pointer, and
    // debugfs holds the file's removal up meanwhile.
    let (file, source) = unsafe { (SeqFile::from_raw(file.cast()), &*source.cast::<Source<T>>()) };
    file.call_printf(fmt!("{}", Shown(&source.data)));
    0
}

struct Shown<'a, T>(&'a T);

impl<T: Show> fmt::Display for Shown<'_, T> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.0.show(out)
    }
}
