//! Load, launch and lookup times on a Hopper GPU. Usage: `bench-run [load] [launch] [family] [call]`.

use candle_bundles::*;
use cuda_benches::launches::per_call;
use cuda_benches::{again, alternate, report, run};
use cuda_rt::cuda_image::__private::{container, entry_bytes};
use cuda_rt::cuda_image::{Entry, EntryKind};
use cuda_rt::cudarc::driver::{self, CudaContext, PushKernelArg, sys};
use cuda_rt::{Bundle, ConstPtr, LaunchConfig, MutPtr, Result, cudarc};
use std::ffi::{CString, c_void};
use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

cuda_rt::include_library!(mod add);

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    for arg in &args {
        match arg.as_str() {
            "load" => {
                let sides = ["--ours", "--entries", "--ptx"];
                // This fills the driver's JIT cache.
                run(&mut again(&["--ptx"]));
                let [ours, entries, ptx] =
                    alternate(15, |side| run(&mut again(&[sides[side]])).trim().parse().unwrap());
                report("load", "ms", &ours, ("the same entries", &entries));
                report("load", "ms", &ours, ("PTX with a warm cache", &ptx));
            }
            "launch" => launch(&cuda_rt::context(0)?)?,
            "family" => family(&cuda_rt::context(0)?)?,
            "call" => call(&cuda_rt::context(0)?)?,
            side => println!("{}", load(&cuda_rt::context(0)?, side)?),
        }
    }
    Ok(())
}

fn entry(bundle: &Bundle, kind: EntryKind) -> Entry<'static> {
    *bundle
        .fatbin()
        .unwrap()
        .entries()
        .iter()
        .find(|entry| entry.kind() == kind && entry.arch().number() == 90)
        .unwrap()
}

/// The milliseconds that a new process takes to load every bundle and one kernel of each.
fn load(ctx: &Arc<CudaContext>, side: &str) -> Result<f64> {
    macro_rules! with_kernels {
        ($($bundle:ident::$kernel:ident)*) => {
            if side == "--ours" {
                let start = Instant::now();
                $(black_box($bundle::$kernel::get(ctx)?);)*
                return Ok(start.elapsed().as_secs_f64() * 1e3);
            } else {
                [$(($bundle::BUNDLE, CString::new(stringify!($kernel)).unwrap())),*]
            }
        };
    }
    let kernels = with_kernels! {
        affine::affine_f32 binary::badd_f32 cast::cast_f32_f16 conv::conv1d_f32 fill::fill_f32 indexing::gather_u32_f32
        quantized::quantize_q8_1 reduce::softmax_f32 sort::asort_asc_f32 ternary::where_u8_f32 unary::uexp_f32
    };
    let images = kernels.each_ref().map(|(bundle, _)| match side {
        "--entries" => container(entry_bytes(&entry(bundle, EntryKind::Sass)).as_slice()),
        _ => [&entry(bundle, EntryKind::Ptx).data().unwrap()[..], &[0]].concat(),
    });
    let start = Instant::now();
    for (image, (_, kernel)) in images.iter().zip(&kernels) {
        let (mut module, mut function) = (std::ptr::null_mut(), std::ptr::null_mut());
        // SAFETY: the image is whole, and the context is current.
        unsafe {
            sys::cuModuleLoadData(&mut module, image.as_ptr().cast()).result()?;
            sys::cuModuleGetFunction(&mut function, module, kernel.as_ptr()).result()?;
        }
    }
    Ok(start.elapsed().as_secs_f64() * 1e3)
}

#[derive(Clone, Copy, PartialEq)]
enum Setting {
    DefaultStream,
    CreatedStream,
    /// A created stream, with cudarc's event tracking off.
    NoEvents,
}

fn launch(ctx: &Arc<CudaContext>) -> Result<()> {
    type Add = (usize, usize, ConstPtr<usize>, ConstPtr<f32>, ConstPtr<f32>, MutPtr<f32>);
    let add = binary::badd_f32::get(ctx)?;
    let cubin = cudarc::nvrtc::Ptx::from_binary(entry(binary::BUNDLE, EntryKind::Sass).data().unwrap().into());
    let cudarcs = ctx.load_module(cubin)?.load_function("badd_f32")?;
    let (n, dims, null, config) = (
        32usize,
        0usize,
        0u64,
        driver::LaunchConfig { grid_dim: (1, 1, 1), block_dim: (32, 1, 1), shared_mem_bytes: 0 },
    );

    for setting in [Setting::DefaultStream, Setting::CreatedStream, Setting::NoEvents] {
        let (stream, what) = match setting {
            Setting::DefaultStream => (ctx.default_stream(), "the default stream"),
            Setting::CreatedStream => (ctx.new_stream()?, "a created stream"),
            Setting::NoEvents => {
                // SAFETY: from here on, each buffer is used only on the stream that it is allocated on.
                unsafe { ctx.disable_event_tracking() };
                (ctx.new_stream()?, "a created stream without events")
            }
        };
        let (a, b, mut out) =
            (stream.alloc_zeros::<f32>(n)?, stream.alloc_zeros::<f32>(n)?, stream.alloc_zeros::<f32>(n)?);
        let values = [
            32,
            0,
            0,
            ConstPtr::<f32>::to(&a).address(),
            ConstPtr::<f32>::to(&b).address(),
            MutPtr::<f32>::to(&mut out).address(),
        ];
        let (function, raw_stream, none) = (add.as_raw(), stream.cu_stream(), std::ptr::null_mut());
        // SAFETY: each buffer has `n` elements, and the raw arguments are the kernel's.
        let [ours, raw, builder, elements, get, by_name] = alternate(600, |side| unsafe {
            match side {
                0 => per_call(&stream, || {
                    add.launch(&stream, config, n, dims, ConstPtr::null(), &a, &b, &mut out).unwrap()
                }),
                1 => per_call(&stream, || {
                    let mut params = values.each_ref().map(|value| std::ptr::from_ref(value) as *mut c_void);
                    sys::cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, raw_stream, params.as_mut_ptr(), none)
                        .result()
                        .unwrap();
                }),
                2 => per_call(&stream, || {
                    stream
                        .launch_builder(&cudarcs)
                        .arg(&n)
                        .arg(&dims)
                        .arg(&null)
                        .arg(&a)
                        .arg(&b)
                        .arg(&mut out)
                        .launch(config)
                        .unwrap();
                }),
                3 => per_call(&stream, || {
                    add.launch(&stream, LaunchConfig::elements(n), n, dims, ConstPtr::null(), &a, &b, &mut out).unwrap()
                }),
                4 => per_call(&stream, || drop(black_box(binary::badd_f32::get(black_box(ctx)).unwrap()))),
                _ => per_call(&stream, || {
                    drop(black_box(binary::BUNDLE.kernel::<Add>(ctx, black_box("badd_f32")).unwrap()))
                }),
            }
        });
        report(&format!("launch on {what}"), "ns", &ours, ("cudarc's builder", &builder));
        report(&format!("launch on {what}"), "ns", &ours, ("cuLaunchKernel", &raw));
        if setting == Setting::NoEvents {
            report("launch from an element count", "ns", &elements, ("cuLaunchKernel", &raw));
            report("get", "ns", &get, ("a launch", &ours));
            report("Bundle::kernel", "ns", &by_name, ("a launch", &ours));
        }
    }
    Ok(())
}

fn family(ctx: &Arc<CudaContext>) -> Result<()> {
    type Unary = (usize, usize, ConstPtr<usize>, ConstPtr<f32>, MutPtr<f32>);
    let stream = ctx.default_stream();
    let x = stream.alloc_zeros::<f32>(32)?;
    let mut y = stream.alloc_zeros::<f32>(32)?;
    let no_layout = None::<&driver::CudaSlice<usize>>;
    let silu = families::unary::<f32>::select(ctx, "silu")?;
    let [call, launch, select, by_name] = alternate(1000, |side| match side {
        0 => per_call(&stream, || silu.call(&stream, black_box(32), 0, no_layout, &x, &mut y).unwrap()),
        1 => per_call(&stream, || {
            let n = black_box(32);
            // SAFETY: each buffer has `n` elements.
            unsafe { silu.launch(&stream, LaunchConfig::elements(n), n, 0, no_layout, &x, &mut y) }.unwrap()
        }),
        2 => per_call(&stream, || drop(black_box(families::unary::<f32>::select(ctx, black_box("silu")).unwrap()))),
        _ => per_call(&stream, || drop(black_box(unary::BUNDLE.kernel::<Unary>(ctx, black_box("usilu_f32")).unwrap()))),
    });
    report("a safe call", "ns", &call, ("launch", &launch));
    report("select", "ns", &select, ("Bundle::kernel", &by_name));
    Ok(())
}

fn call(ctx: &Arc<CudaContext>) -> Result<()> {
    // SAFETY: there is one stream.
    unsafe { ctx.disable_event_tracking() };
    let stream = ctx.default_stream();
    let a = stream.alloc_zeros::<f32>(32)?;
    let b = stream.alloc_zeros::<f32>(32)?;
    let mut sum = stream.alloc_zeros::<f32>(32)?;
    let [raw_a, raw_b, raw_sum] = [&a, &b, &sum].map(|buffer| ConstPtr::<f32>::to(buffer).address() as *mut f32);
    let raw_stream = stream.cu_stream().cast();
    // SAFETY: each buffer has 32 elements.
    let [typed, raw] = alternate(600, |side| unsafe {
        match side {
            0 => per_call(&stream, || add::launch_add(&stream, &a, &b, &mut sum, 32, &stream).unwrap()),
            _ => per_call(&stream, || add::raw::launch_add(raw_a, raw_b, raw_sum, 32, raw_stream)),
        }
    });
    report("a typed call without events", "ns", &typed, ("the raw one", &raw));
    Ok(())
}
