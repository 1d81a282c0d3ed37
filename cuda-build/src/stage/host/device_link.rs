//! Compiles the object that registers linked device code with the CUDA runtime, as `nvcc -dlink` does.
//!
//! With `-rdc=true`, each source's host code leaves its registration to a function that is named after its module ID.

use super::object::{HostCompile, OBJECT_FILE};
use super::source::fatbin_wrapper;
use super::symbols::{defined_symbols, objects_in, undefined_symbols};
use crate::base::error::{Error, Result};
use crate::runner::{Content, Subject};
use crate::stage::link::DEVICE_RUNTIME;
use crate::stage::preprocess::Unit;
use std::collections::BTreeSet;
use std::fs;

/// What goes before a module ID, to make the name of the function that registers it.
const REGISTER: &str = "__cudaRegisterLinkedBinary";
/// The macros that the toolkit's `link.stub` expects.
const SETTINGS: &str = "#define FATBINFILE \"fatbin.h\"
#define REGISTERLINKBINARYFILE \"modules.h\"
#define __NV_EXTRA_INITIALIZATION
#define __NV_EXTRA_FINALIZATION
#define __CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__
";

/// A source with no kernel and no variable. Its object is linked only if it is called, as another library may have it too.
pub struct QuietSource {
    /// Those of its object.
    pub undefined: BTreeSet<String>,
    pub fatbin_symbol: String,
}

pub struct DeviceLink<'a> {
    pub subject: Subject,
    /// One of the linked units, whose include folders may be where the toolkit's headers are.
    pub unit: Option<&'a Unit<'a>>,
    /// The symbol of the linked fatbin.
    pub fatbin_symbol: String,
    pub undefined: BTreeSet<String>,
    pub quiet_sources: Vec<QuietSource>,
    /// Whether the link took code from the device runtime, which then registers itself in the same way.
    pub has_device_runtime: bool,
}

pub fn compile_device_link(compiler: HostCompile<'_>, link: &DeviceLink<'_>) -> Result<Vec<u8>> {
    let toolkit = &compiler.tools.toolkit;
    let mut undefined = link.undefined.clone();
    if link.has_device_runtime {
        let path = toolkit.library(DEVICE_RUNTIME)?;
        let archive = fs::read(&path).map_err(Error::io("read", &path))?;
        for object in objects_in(DEVICE_RUNTIME, &archive)? {
            undefined.extend(undefined_symbols(object.bytes)?);
        }
    }
    let ids: Vec<_> = undefined.iter().filter_map(|symbol| symbol.strip_prefix(REGISTER)).collect();
    let mut modules = format!("#define NUM_PRELINKED_OBJECTS {}\n", ids.len());
    let mut registrations = String::new();
    for id in ids {
        let function = format!("{REGISTER}{id}");
        match link.quiet_sources.iter().find(|source| source.undefined.contains(&function)) {
            Some(source) => registrations += &quiet_registration(id, &source.fatbin_symbol),
            None => modules += &format!("DEFINE_REGISTER_FUNC({id})\n"),
        }
    }

    let declaration = "static const __fatBinC_Wrapper_t __fatDeviceText";
    let fatbin =
        fatbin_wrapper(&link.fatbin_symbol, declaration, "FATBINC_LINK_VERSION", "(void **)__cudaPrelinkedFatbins");
    let stub_path = toolkit.link_stub()?;
    let stub = fs::read(&stub_path).map_err(Error::io("read", &stub_path))?;
    let step = compiler
        .step("register the linked code of", link.subject.clone())
        .args(["link.cpp"])
        .args(link.unit.iter().flat_map(|unit| &unit.include_args))
        .args(compiler.last_args())
        .inputs(link.unit.iter().flat_map(|unit| unit.link_files()))
        .input("link.cpp", Content::bytes([SETTINGS.as_bytes(), &stub, registrations.as_bytes()].concat()))
        .input("fatbin.h", Content::bytes(fatbin.into_bytes()))
        .input("modules.h", Content::bytes(modules.into_bytes()));
    compiler.tools.runner.run(&step)?.take(OBJECT_FILE)
}

/// C++ that registers a [`QuietSource`] in its place. If its object is linked, that still learns the fatbin's handle, which it
/// needs for another source's managed variable.
fn quiet_registration(id: &str, fatbin_symbol: &str) -> String {
    let wrapper = fatbin_wrapper(fatbin_symbol, "static const __fatBinC_Wrapper_t wrapper", "FATBINC_VERSION", "0");
    format!(
        "namespace quiet{id} {{
        {wrapper}
        static void **handle;
        static void (*waiting)(void **);
        static void learn(void **found) {{ handle = found; if (waiting) waiting(found); }}
        static const int registered = (__cudaRegisterLinkedBinary(&wrapper, learn, 0), 0);
        extern \"C\" void {REGISTER}{id}(void (*callback)(void **), void *, void *, void (*)(void *)) {{
            if (handle) callback(handle); else waiting = callback;
        }}
        }}\n"
    )
}

/// Whether an object registers linked device code, as one from `nvcc -dlink` does.
pub fn is_device_linked(object: &[u8]) -> bool {
    defined_symbols(object).is_ok_and(|symbols| symbols.iter().any(|symbol| symbol.starts_with(REGISTER)))
}
