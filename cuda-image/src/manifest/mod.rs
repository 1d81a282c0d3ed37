//! What cuda-build tells cuda-macros of a bundle or a library.

mod bundle;
mod compact;
mod kernel_table;
mod layout_id;
mod library;
mod location;
mod mapping;
mod snapshot;

pub use bundle::{
    Body, Exported, FORMAT, Field, InitialValue, Kernel, Manifest, Origin, Resources, SourceNote, TypeDef, Variable,
    parse_stored,
};
pub use layout_id::LayoutIds;
pub use library::{
    DeviceModule, HostFunction, HostParam, HostSymbol, HostType, LIBRARY_VARIABLE, Library, LibraryState, ModuleImage,
    Presence, Prototype,
};
pub use location::{LOCATION_VARIABLE, Location, Storage};
pub use mapping::{Mapping, RustType};
pub use snapshot::{SNAPSHOT_VARIABLE, Snapshot, files_under};
