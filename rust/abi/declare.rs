// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

//! The macros that declare descriptors, codes and flags, each with a [`Description`] from which
//! copies in other languages are generated.

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// What a declaration declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A structure of this many bytes. An item's value is its offset.
    Layout(usize),
    /// A set of exclusive codes.
    Codes,
    /// A set of bits. An item's value is its mask.
    Flags,
}

/// A field, code or flag.
#[derive(Clone, Copy, Debug)]
pub struct Item {
    /// Its name in Rust.
    pub name: &'static str,
    /// Its type in Rust.
    pub ty: &'static str,
    /// See [`Shape`].
    pub value: usize,
    /// Its documentation.
    pub doc: &'static str,
}

/// One declaration.
#[derive(Clone, Copy, Debug)]
pub struct Description {
    /// Its name in Rust.
    pub name: &'static str,
    /// Its documentation.
    pub doc: &'static str,
    /// What it declares.
    pub shape: Shape,
    /// Its parts, in order.
    pub items: &'static [Item],
}

/// A type that one of this module's macros declared.
pub trait Described {
    /// The declaration.
    const DESCRIPTION: Description;
}

/// Plain bytes that cross the interface.
pub trait Descriptor: FromBytes + IntoBytes + Immutable + Copy {
    /// Whether every reserved field and undefined flag is zero.
    fn is_well_formed(&self) -> bool {
        true
    }
}

impl Descriptor for u8 {}
impl Descriptor for u16 {}
impl Descriptor for u32 {}
impl Descriptor for u64 {}
impl<T: Descriptor, const N: usize> Descriptor for [T; N] {}

/// Whether `field`, called `name`, is acceptable in a descriptor.
#[inline(always)]
pub(crate) fn field_is_well_formed(name: &str, field: &impl Descriptor) -> bool {
    if name.starts_with("reserved") {
        field.as_bytes().iter().all(|&byte| byte == 0)
    } else {
        field.is_well_formed()
    }
}

macro_rules! describe {
    ($name:ident, $shape:expr, [$($doc:literal)*],
     $(($item:ident, $ty:ty, $value:expr, [$($item_doc:literal)*]))*) => {
        impl $crate::declare::Described for $name {
            const DESCRIPTION: $crate::declare::Description = $crate::declare::Description {
                name: stringify!($name),
                doc: concat!($($doc),*),
                shape: $shape,
                items: &[$($crate::declare::Item {
                    name: stringify!($item),
                    ty: stringify!($ty),
                    value: $value,
                    doc: concat!($($item_doc),*),
                }),*],
            };
        }
    };
}

/// Declares structures without padding, each with its size in bytes.
macro_rules! layouts {
    ($($(#[doc = $doc:literal])* struct $name:ident[$size:literal] {
        $($(#[doc = $field_doc:literal])* $field:ident: $ty:ty,)*
    })*) => {$(
        $(#[doc = $doc])*
        #[repr(C)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[derive(zerocopy_derive::FromBytes, zerocopy_derive::IntoBytes)]
        #[derive(zerocopy_derive::Immutable)]
        pub struct $name {
            $($(#[doc = $field_doc])* pub $field: $ty,)*
        }

        impl Default for $name {
            #[inline]
            fn default() -> Self {
                zerocopy::FromZeros::new_zeroed()
            }
        }

        const _: () = assert!(core::mem::size_of::<$name>() == $size);

        impl $crate::declare::Descriptor for $name {
            #[inline]
            fn is_well_formed(&self) -> bool {
                $($crate::declare::field_is_well_formed(stringify!($field), &self.$field))&&*
            }
        }

        describe!($name, $crate::declare::Shape::Layout($size), [$($doc)*],
            $(($field, $ty, core::mem::offset_of!($name, $field), [$($field_doc)*]))*);
    )*};
}

/// Declares enumerations. A descriptor holds the raw value, since the other side may write any.
macro_rules! codes {
    ($($(#[doc = $doc:literal])* enum $name:ident: $ty:ident {
        $($(#[doc = $code_doc:literal])* $code:ident = $value:literal,)*
    })*) => {$(
        $(#[doc = $doc])*
        #[repr($ty)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name {
            $($(#[doc = $code_doc])* $code = $value,)*
        }

        impl $name {
            /// Every code, in the order of declaration.
            pub const ALL: &[Self] = &[$(Self::$code),*];

            /// The code with the value `raw`, if there is one.
            #[inline]
            pub const fn from_raw(raw: $ty) -> Option<Self> {
                match raw {
                    $($value => Some(Self::$code),)*
                    _ => None,
                }
            }
        }

        describe!($name, $crate::declare::Shape::Codes, [$($doc)*],
            $(($code, $ty, $value, [$($code_doc)*]))*);
    )*};
}

/// Declares sets of flags, each flag by its bit number.
macro_rules! flags {
    ($($(#[doc = $doc:literal])* struct $name:ident: $ty:ident {
        $($(#[doc = $flag_doc:literal])* $flag:ident = $bit:literal,)*
    })*) => {$(
        $(#[doc = $doc])*
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[derive(zerocopy_derive::FromBytes, zerocopy_derive::IntoBytes)]
        #[derive(zerocopy_derive::Immutable)]
        pub struct $name(pub $ty);

        impl $name {
            $($(#[doc = $flag_doc])* pub const $flag: Self = Self(1 << $bit);)*
            /// No flag.
            pub const NONE: Self = Self(0);
            /// Every defined flag.
            pub const ALL: Self = Self($(Self::$flag.0)|*);

            /// Whether all of `flags` are set.
            #[inline]
            pub const fn contains(self, flags: Self) -> bool {
                self.0 & flags.0 == flags.0
            }

            /// These flags if `condition` holds, and none otherwise.
            #[inline]
            pub const fn when(self, condition: bool) -> Self {
                if condition { self } else { Self::NONE }
            }
        }

        impl core::ops::BitOr for $name {
            type Output = Self;

            #[inline]
            fn bitor(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }
        }

        impl core::ops::BitAnd for $name {
            type Output = Self;

            #[inline]
            fn bitand(self, other: Self) -> Self {
                Self(self.0 & other.0)
            }
        }

        impl $crate::declare::Descriptor for $name {
            #[inline]
            fn is_well_formed(&self) -> bool {
                Self::ALL.contains(*self)
            }
        }

        describe!($name, $crate::declare::Shape::Flags, [$($doc)*],
            $(($flag, $ty, 1 << $bit, [$($flag_doc)*]))*);
    )*};
}
