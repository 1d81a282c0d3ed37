//! Takes a recipe's inputs through the device stages, one architecture at a time.
//!
//! A recipe and its texts come in. For each architecture, an [`ArchCode`] goes out: the packed images, and what the stages
//! found on the way. Nothing here knows what the images will be put in.
//!
//! ```text
//! .cu       -> front end -> assemble -+
//! NVVM IR   -> libNVVM   -> assemble -+-> link, if there are several -> pack
//! compiled  -> the best image --------+
//! ```

mod arch;
mod declared;
mod findings;
mod front_ends;
mod inputs;
mod stages;

pub use arch::{ArchCode, Packed, UnpackedImage, build_arch};
pub use declared::{Likeness, declare_arch};
pub use findings::{Findings, Warning};
pub use stages::Stages;
