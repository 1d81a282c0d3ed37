//! A CUDA source's device code is compiled by the other stages, at the same time. [`source`] has nvcc separate the host
//! code from it, with the fatbin as an external symbol, and [`object`] compiles that. The other modules write the C++ that
//! a library needs beside its sources.

mod assembler;
mod claims;
mod device_link;
mod driver_stub;
mod guard;
mod hooks;
mod initial;
mod object;
mod private;
mod registered;
mod sections;
mod source;
mod symbols;

pub use assembler::Reads;
pub use claims::confirm;
pub use device_link::{DeviceLink, QuietSource, compile_device_link, is_device_linked};
pub use driver_stub::link_driver_stub;
pub use guard::{Guards, LeftOutStub, guard_symbol};
pub use hooks::may_queue_unseen;
pub use object::{HostCompile, HostObject, LINK_SHARED_VARIABLES};
pub use private::PrivateNames;
pub use registered::Disagreement;
pub use sections::move_section;
pub use source::{HostSource, SplitInput, split};
pub use symbols::{
    ArchivedObject, defined_symbols, global_symbols, has_initialiser, objects_in, required_symbols, undefined_symbols,
    with_weak_placeholders,
};

/// Reads launch stubs and an object, for the fuzzer.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    registered::Registered::in_stubs(&String::from_utf8_lossy(bytes));
    has_initialiser(bytes);
    assembler::words_of_rule(&String::from_utf8_lossy(bytes));
    let _ = symbols::called_symbols(bytes);
    let _ = objects_in("", bytes);
    let _ = with_weak_placeholders(bytes);
    let _ = undefined_symbols(bytes);
    let _ = defined_symbols(bytes);
    let _ = PrivateNames::of_runtime(".own", [bytes]).and_then(|names| names.apply(bytes));
}
