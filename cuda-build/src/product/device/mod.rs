//! Takes a recipe's inputs through the device stages, one architecture at a time.
//!
//! Each architecture gives an [`ArchCode`]. Nothing here knows what its images will be put in.
//!
//! ```text
//! .cu       -> front end -> assemble -+
//! NVVM IR   -> libNVVM   -> assemble -+-> link, if there are several -> pack
//! compiled  -> the best image --------+
//! ```
//!
//! Files that share nothing are [`merged`] before they are assembled, and need no link.

mod arch;
mod declared;
mod findings;
mod front_ends;
mod inputs;
mod merged;
mod stages;

pub use arch::{ArchCode, Packed, UnpackedImage, build_arch};
pub use declared::{Likeness, declare_arch};
pub use findings::{Findings, Warning};
pub use front_ends::FrontEnds;
pub use merged::need_no_link;
pub use stages::Stages;
