//! Compiles NVVM IR, NVIDIA's dialect of LLVM IR, with the toolkit's libNVVM.
//!
//! NVIDIA's math library, libdevice, is linked in if the code calls it.

use crate::base::error::{Error, Result};
use crate::base::files::Stamp;
use crate::plan::{Flags, Input};
use crate::runner::Subject;
use crate::runner::cache::Key;
use crate::toolkit::{Toolkit, Tools};
use cuda_image::{Arch, Ptx};
use libloading::Library;
use serde::{Deserialize, Serialize};
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};

pub fn library(toolkit: &Toolkit) -> Result<PathBuf> {
    toolkit.library(if cfg!(windows) { "nvvm64_" } else { "libnvvm.so" })
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CompiledIr {
    pub ptx: String,
    pub needs_libdevice: bool,
}

/// libNVVM is a library and no program, so this stage has no step, and makes its own key.
pub fn compile(tools: &Tools, input: &Input, arch: Arch) -> Result<CompiledIr> {
    let library = library(&tools.toolkit)?;
    let ir = input.bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&input.bytes);
    let mut options = vec![format!("-arch={}", arch.virtual_name())];
    options.extend(nvvm_options(&input.flags));
    let key = Key::new("nvvm")
        .part(&tools.toolkit.id)
        .debug(&library)
        .debug(Stamp::of(&library))
        .debug(&options)
        .part(ir)
        .finish();
    if let Some(compiled) = tools.runner.cache.get_record(key) {
        return Ok(compiled);
    }

    let subject = Subject::new(&input.label).for_target(arch);
    let to_ptx = |libdevice: Option<&[u8]>| {
        let result = tools.runner.time("compile", &subject, || run(&library, ir, libdevice, &options));
        result
            .map_err(|log| Error::new(format!("cannot compile {subject}\n{}", log.replace("<unnamed>", &input.label))))
    };
    // Only the compiled code tells what bitcode calls.
    let mut ptx = to_ptx(None)?;
    let needs_libdevice = Ptx::parse(&ptx)?.external_functions().iter().any(|name| name.starts_with("__nv_"));
    if needs_libdevice {
        let path = tools.toolkit.library("libdevice.10.bc")?;
        let libdevice = std::fs::read(&path).map_err(Error::io("read", &path))?;
        ptx = to_ptx(Some(&libdevice))?;
    }
    let compiled = CompiledIr { ptx: String::from_utf8_lossy(&ptx).into_owned(), needs_libdevice };
    tools.runner.cache.put_record(key, &compiled);
    Ok(compiled)
}

/// An option for arithmetic that nvcc and libNVVM both have.
struct MathOption {
    nvcc_name: &'static str,
    nvvm_name: &'static str,
    /// The value that `--use_fast_math` gives it.
    fast_value: bool,
}

const MATH_OPTIONS: [MathOption; 4] = [
    MathOption { nvcc_name: "ftz", nvvm_name: "ftz", fast_value: true },
    MathOption { nvcc_name: "prec-div", nvvm_name: "prec-div", fast_value: false },
    MathOption { nvcc_name: "prec-sqrt", nvvm_name: "prec-sqrt", fast_value: false },
    MathOption { nvcc_name: "fmad", nvvm_name: "fma", fast_value: true },
];

/// libNVVM's spelling of nvcc's options for arithmetic. As in nvcc, each wins over `--use_fast_math`.
fn nvvm_options(flags: &Flags) -> Vec<String> {
    let is_fast = flags.has(&["-use_fast_math", "--use_fast_math"]);
    let mut options = Vec::new();
    for MathOption { nvcc_name, nvvm_name, fast_value } in MATH_OPTIONS {
        let is_on = match flags.value(&[&format!("-{nvcc_name}"), &format!("--{nvcc_name}")]) {
            Some(stated) => stated.eq_ignore_ascii_case("true"),
            None if is_fast => fast_value,
            None => continue,
        };
        options.push(format!("-{nvvm_name}={}", u8::from(is_on)));
    }
    options
}

/// The PTX, or libNVVM's log.
fn run(path: &Path, ir: &[u8], libdevice: Option<&[u8]>, options: &[String]) -> Result<Vec<u8>, String> {
    type Program = *mut c_void;
    // SAFETY: this is the toolkit's libNVVM, whose initialisers have no preconditions.
    let library = unsafe { Library::new(path) }.map_err(|error| format!("cannot load {}: {error}", path.display()))?;
    // It registers destructors for threads, so it must never be unloaded.
    let library = Box::leak(Box::new(library));
    // Calls a function of libNVVM. Each argument is written `value => its type`.
    macro_rules! succeeds {
        ($name:ident($($value:expr => $ty:ty),*)) => {
            // SAFETY: the signature is the one in nvvm.h. The program is live, and each buffer has the stated size or
            // the size that libNVVM has just reported.
            unsafe { library.get::<unsafe extern "C" fn($($ty),*) -> c_int>(stringify!($name)).is_ok_and(|f| f($($value),*) == 0) }
        };
    }
    // Fetches a string with a pair of functions: one for its size, and one for its bytes.
    macro_rules! text {
        ($program:expr, $size:ident, $get:ident) => {{
            let mut size = 0;
            _ = succeeds!($size($program => Program, &mut size => &mut usize));
            let mut buffer = vec![0u8; size + 1];
            _ = succeeds!($get($program => Program, buffer.as_mut_ptr() => *mut u8));
            CStr::from_bytes_until_nul(&buffer).unwrap_or_default().to_bytes().to_vec()
        }};
    }

    let options: Vec<_> = options.iter().filter_map(|option| CString::new(option.as_str()).ok()).collect();
    let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    let mut program: Program = std::ptr::null_mut();
    let unnamed: *const c_char = std::ptr::null();
    if !succeeds!(nvvmCreateProgram(&mut program => &mut Program)) {
        return Err(format!("{} is not a working libNVVM", path.display()));
    }
    let add_ir = || {
        succeeds!(nvvmAddModuleToProgram(
            program => Program,
            ir.as_ptr() => *const u8,
            ir.len() => usize,
            unnamed => *const c_char
        ))
    };
    let add_libdevice = |bitcode: &[u8]| {
        succeeds!(nvvmLazyAddModuleToProgram(
            program => Program,
            bitcode.as_ptr() => *const u8,
            bitcode.len() => usize,
            unnamed => *const c_char
        ))
    };
    let compile_program = || {
        succeeds!(nvvmCompileProgram(
            program => Program,
            options.len() as c_int => c_int,
            options.as_ptr() => *const *const c_char
        ))
    };
    let compiled = add_ir() && libdevice.is_none_or(add_libdevice) && compile_program();
    let result = if compiled {
        Ok(text!(program, nvvmGetCompiledResultSize, nvvmGetCompiledResult))
    } else {
        Err(String::from_utf8_lossy(&text!(program, nvvmGetProgramLogSize, nvvmGetProgramLog)).into_owned())
    };
    _ = succeeds!(nvvmDestroyProgram(&mut program => &mut Program));
    result
}
