//! Loads images into a context as a module.
//!
//! The images are listed (`candidate`), put in order for the GPU (`rank`), linked if they are relocatable, and given to the
//! driver one group at a time.

mod candidate;
mod catalog;
mod choice;
mod contents;
mod link;
mod loaded;
mod module;
mod options;
mod payload;
mod rank;
mod raw_options;
mod resolved;
mod staging;

pub use candidate::{Candidate, candidates, entries};
pub use catalog::Catalog;
pub use choice::{bundle, bytes};
pub use contents::{FixedBlock, read_contents};
pub use link::PendingLink;
pub use loaded::{LoadedModule, Loader, ToLoad};
pub use module::Module;
pub use options::{CacheMode, JitOptions, LoadOptions, OptLevel};
pub use payload::Payload;
pub use rank::{check_some_image_fits, rank};
pub use raw_options::RawOptions;
pub use resolved::ResolvedKernel;
