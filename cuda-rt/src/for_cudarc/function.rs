//! Gives cudarc's own `CudaFunction` for a bundle's kernel.
//!
//! cudarc makes one only of a module that it has loaded itself. The driver tells which module a function is in, so our
//! handles can use cudarc's module, but cudarc cannot use ours.

use super::contexts::borrowing_wrapper;
use super::leases;
use crate::contexts::{Context, Gpu};
use crate::driver::handles::CUmodule;
use crate::error::{Error, Result, bail};
use crate::load::{LoadedModule, Payload, ToLoad};
use crate::{Bundle, Function, InContext, Module};
use cuda_image::__private::Writers;
use cudarc::driver::{CudaContext, CudaFunction, CudaModule};
use cudarc::nvrtc::Ptx;
use std::mem::ManuallyDrop;
use std::sync::Arc;

/// cudarc's module. It ends with its context, which it only borrows, so it is never dropped.
type Kept = ManuallyDrop<Arc<CudaModule>>;

impl Bundle {
    /// cudarc's own function for a kernel, so that code which uses `launch_builder` changes only where it loads.
    ///
    /// ```no_run
    /// use cuda_rt::cudarc::driver::{CudaSlice, CudaStream, LaunchConfig, PushKernelArg};
    ///
    /// // The bundle has `__global__ void fill(unsigned n, float *out)`.
    /// fn fill(bundle: &cuda_rt::Bundle, stream: &CudaStream, out: &mut CudaSlice<f32>) -> cuda_rt::Result<()> {
    ///     let function = bundle.cudarc_function(stream.context(), "fill")?;
    ///     let n = out.len() as u32;
    ///     unsafe { stream.launch_builder(&function).arg(&n).arg(out).launch(LaunchConfig::for_num_elems(n)) }?;
    ///     Ok(())
    /// }
    /// ```
    ///
    /// The image is chosen, and a failure explained, as for a handle. Nothing checks the arguments, and each call asks the driver
    /// for the function. A function keeps its context alive, which a thread lets go of within a tenth of a second after the last one.
    ///
    /// Handles that are taken later share the function's module. cudarc cannot use a module that a handle has loaded, so it
    /// then gets a second one or, if the bundle has variables that are not `const`, an error.
    ///
    /// It needs the feature `cudarc-module`.
    pub fn cudarc_function(&self, ctx: &Arc<CudaContext>, name: &str) -> Result<CudaFunction> {
        self.fatbin()?;
        let index = self.catalog().index_of(name)?;
        let context = ctx.__context()?;
        let module = self.module_in(context.clone(), None, &|to_load| load_for_both(&context, to_load))?;
        // A kernel that this GPU lacks is the first thing to tell of.
        Function::resolve(module.clone(), index, None)?;

        context.bind()?;
        let kept: &Kept = match module.loaded.adapted.get() {
            Some(kept) => kept,
            None => {
                let second = self.load_second(&module)?;
                module.loaded.adapted.get_or_init(|| Box::new(Kept::new(second)))
            }
        }
        .downcast_ref()
        .expect("only this file stores a module there");
        let symbol = module.kernels()[index].symbol();
        let function = kept.load_function(symbol);
        let function =
            function.map_err(|error| Error::from_code(error.0 as u32, format_args!("load the kernel `{symbol}`")))?;
        leases::start(kept, ctx)?;
        Ok(function)
    }

    /// Has cudarc load the image that a handle has loaded before.
    fn load_second(&self, module: &Module) -> Result<Arc<CudaModule>> {
        let LoadedModule { catalog, gpu, payload, .. } = &*module.loaded;
        if self.header().writers != Writers::Nobody {
            bail!(
                Conflict,
                "{} is already loaded on GPU {} in a way that cudarc cannot share, and a second copy would have its own \
                 variables; call `cudarc_function` once before any `get`, `kernel` or `load`",
                catalog.label,
                gpu.ordinal
            );
        }
        load(&module.ctx, gpu, payload, &catalog.label)
    }
}

fn load(ctx: &Context, gpu: &Gpu, payload: &Payload, label: &str) -> Result<Arc<CudaModule>> {
    let module = borrowing_wrapper(ctx, gpu.ordinal)?.load_module(Ptx::from_binary(payload.to_vec()));
    module.map_err(|error| Error::from_code(error.0 as u32, format_args!("load {label} for cudarc")))
}

/// Has cudarc load the image, and gives our handles the same module.
fn load_for_both(ctx: &Context, to_load: ToLoad) -> Result<LoadedModule> {
    // cudarc has only a code to show. Our own attempt fails with the image's name and the compiler's log.
    let Ok(module) = load(ctx, &to_load.gpu, &to_load.payload, &to_load.catalog.label) else {
        return LoadedModule::new(to_load);
    };
    let Some(raw) = raw_module(&module, &to_load) else { return LoadedModule::new(to_load) };
    let loaded = LoadedModule::of_raw(raw, to_load);
    loaded.adapted.get_or_init(|| Box::new(Kept::new(module)));
    Ok(loaded)
}

/// The driver's handle of the module, unless the image has no kernel to find it by.
fn raw_module(module: &Arc<CudaModule>, to_load: &ToLoad) -> Option<CUmodule> {
    let function = to_load.catalog.kernels().iter().find_map(|kernel| module.load_function(kernel.symbol()).ok())?;
    let mut raw = std::ptr::null_mut();
    // SAFETY: the function is alive, and the call only writes the handle.
    unsafe { (to_load.gpu.driver.cuFuncGetModule)(&mut raw, function.cu_function().cast()) }.is_success().then_some(raw)
}
