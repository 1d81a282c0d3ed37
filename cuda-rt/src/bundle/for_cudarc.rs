//! Gives cudarc's own `CudaFunction` for a bundle's kernel.
//!
//! cudarc makes one only of a module that it has loaded itself. The driver tells which module a function is in, so our
//! handles can use cudarc's module, but cudarc cannot use ours.

use crate::error::{Error, Result, bail};
use crate::load::{LoadedModule, ToLoad};
use crate::{Function, Module};
use cuda_image::__private::Header;
use cudarc::driver::sys::CUmodule;
use cudarc::driver::{CudaContext, CudaFunction, CudaModule};
use cudarc::nvrtc::Ptx;
use std::sync::Arc;

/// The [`Loader`](crate::load::Loader) that has cudarc load the image.
pub fn load(ctx: &Arc<CudaContext>, to_load: ToLoad) -> Result<LoadedModule> {
    let module = match ctx.load_module(Ptx::from_binary(to_load.payload.to_vec())) {
        Ok(module) => module,
        // cudarc has only a code to show. Our own attempt fails with the image's name and the compiler's log.
        Err(_) => return LoadedModule::new(ctx, to_load),
    };
    let Some(raw) = raw_module(&module, &to_load) else { return LoadedModule::new(ctx, to_load) };
    let loaded = LoadedModule::of_raw(raw, to_load);
    loaded.of_cudarc.get_or_init(|| module);
    Ok(loaded)
}

/// The driver's handle of the module, unless the image has no kernel to find it by.
fn raw_module(module: &Arc<CudaModule>, to_load: &ToLoad) -> Option<CUmodule> {
    let get_module = to_load.gpu.driver.cuFuncGetModule?;
    let function = to_load.catalog.kernels().iter().find_map(|kernel| module.load_function(kernel.symbol()).ok())?;
    let mut raw = std::ptr::null_mut();
    // SAFETY: the function is alive, and the call only writes the handle.
    unsafe { get_module(&mut raw, function.cu_function()) }.is_success().then_some(raw)
}

/// The kernel at `index` in the module's catalog.
pub fn function(module: Module, index: usize, header: &Header) -> Result<CudaFunction> {
    module.context().bind_to_thread()?;
    let of_cudarc = match module.loaded.of_cudarc.get() {
        Some(of_cudarc) => of_cudarc,
        None => {
            // A kernel that this GPU lacks is the first thing to tell of.
            Function::resolve(module.clone(), index, None)?;
            load_second(&module, header)?
        }
    };
    let symbol = module.kernels()[index].symbol();
    of_cudarc.load_function(symbol).or_else(|error| {
        Function::resolve(module.clone(), index, None)?;
        Err(Error::from_code(error.0 as u32, format_args!("load the kernel `{symbol}`")))
    })
}

/// Has cudarc load the image that a handle has loaded before.
fn load_second<'m>(module: &'m Module, header: &Header) -> Result<&'m Arc<CudaModule>> {
    let loaded = &module.loaded;
    let label = &loaded.catalog.label;
    if header.has_state {
        bail!(
            Conflict,
            "{label} is already loaded on GPU {} in a way that cudarc cannot share, and a second copy would have its own \
             variables; call `cudarc_function` once before any `get`, `kernel` or `load`",
            module.context().ordinal()
        );
    }
    let second = module.context().load_module(Ptx::from_binary(loaded.payload.to_vec()));
    let second = second.map_err(|error| Error::from_code(error.0 as u32, format_args!("load {label} for cudarc")))?;
    Ok(loaded.of_cudarc.get_or_init(|| second))
}
