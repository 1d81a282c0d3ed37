//! Readers for compiled CUDA device code, and the rules for which GPU runs which code.
//!
//! An *image* is one cubin, PTX or LTO-IR for one architecture. A *fatbin* holds several images, and an *entry* is an
//! image as a fatbin stores it, with its header. [`Fatbin`], [`Cubin`] and [`Ptx`] take the bytes of a file and tell
//! what is in it, and [`select`] ranks images for a GPU.
//!
//! Nothing here needs CUDA. The readers borrow from their input and return an [`Error`] on bad bytes.
//!
//! ```
//! use cuda_image::{Capability, Device, EntryKind, FallbackStrategy, Image, Version, select};
//!
//! let images = [
//!     Image::new(EntryKind::Sass, "sm_80".parse()?, Version::new(1, 8)),
//!     Image::new(EntryKind::Ptx, "compute_80".parse()?, Version::new(9, 0)),
//! ];
//! let blackwell = Device::new(Capability::new(12, 0), Version::new(13, 0));
//! assert_eq!(select(&images, blackwell, FallbackStrategy::default()).ranked, [1]);
//! # Ok::<(), cuda_image::Error>(())
//! ```

#![forbid(unsafe_code)]

mod arch;
mod arch_list;
mod bytes;
mod compiled;
mod cubin;
mod elf;
mod error;
mod fatbin;
mod file_kind;
mod host;
mod limits;
mod list;
#[cfg(feature = "manifest")]
mod manifest;
mod ptx;
mod select;
mod signature;
mod suggest;
mod table;
mod version;

pub use arch::{Arch, Capability, Suffix};
pub use arch_list::{ArchList, Preset, Targets};
pub use compiled::{CompiledKernel, CompiledVariable, ParamSlot};
pub use cubin::Cubin;
pub use error::Error;
pub use fatbin::{Compression, Entry, EntryKind, Fatbin, Flags, Host};
pub use file_kind::FileKind;
pub use host::{Found, find_fatbins};
pub use limits::{MAX_ENTRIES, MAX_ENTRY_BYTES, MAX_TYPE_DEPTH};
pub use ptx::Ptx;
pub use select::{Device, FallbackStrategy, Image, Refusal, Selection, select};
pub use signature::{KernelInfo, Param, Scalar, Type};
pub use version::Version;

/// Shared with the sibling crates, which pin this crate's exact version. Not public API.
#[doc(hidden)]
pub mod __private {
    pub use crate::fatbin::{container, container_header, entry_bytes};
    pub use crate::list::list;
    pub use crate::ptx::Tokens as PtxTokens;
    pub use crate::signature::demangle::{
        Demangled, demangle, demangle_in_full, demangle_words, without_hidden_namespaces, without_static_prefix,
    };
    pub use crate::signature::lookup::{canonical_name, find_kernel};
    pub use crate::signature::type_name::{parse_type, split_outside_brackets};
    pub use crate::signature::untyped::untyped_kernel;
    pub use crate::signature::{KernelFacts, kernel_info, narrow_archs, with_other_names};
    pub use crate::suggest::{did_you_mean, differ_only_in_style};
    pub use crate::table::{Header, Table, VariableInfo, Writers, content_hasher, content_id};

    #[cfg(feature = "manifest")]
    pub mod manifest {
        pub use crate::manifest::*;
    }
}
