//! What ordering costs on a Hopper GPU, and what it costs to go without. Usage: `bench-order`.

use cuda_benches::launches::per_call;
use cuda_benches::{alternate, report};
use cuda_rt::cudarc::driver::{self, CudaContext, PushKernelArg, result, sys};
use cuda_rt::{ConstPtr, Graph, LaunchConfig, MutPtr, RawStream, Result};
use std::ffi::c_void;
use std::sync::Arc;
use std::time::Instant;

cuda_rt::include_fatbin!(mod step);

#[cuda_rt::cuda_kernel(bundle = "plain", unsafe(grid = 1, block = 32, requires(a.len() >= n, b.len() >= n, out.len() >= n)))]
fn sum(a: &[f32], b: &[f32], out: &mut [f32], n: i32);

const ROUNDS: usize = 600;
const CONFIG: driver::LaunchConfig =
    driver::LaunchConfig { grid_dim: (1, 1, 1), block_dim: (32, 1, 1), shared_mem_bytes: 0 };

fn main() -> Result<()> {
    let ctx = cuda_rt::context(0)?;
    launches(&ctx)?;
    replays(&ctx)?;
    safe_graphs(&ctx)
}

fn launches(ctx: &Arc<CudaContext>) -> Result<()> {
    let (stream, sum) = (ctx.new_stream()?, sum::get(ctx)?);
    let cudarcs = ctx.load_module(cuda_rt::include_fatbin!("plain").ptx()?.into())?.load_function("sum")?;
    let (a, b, mut out) =
        (stream.alloc_zeros::<f32>(32)?, stream.alloc_zeros::<f32>(32)?, stream.alloc_zeros::<f32>(32)?);
    let (at_a, at_b, at_out) = (ConstPtr::<f32>::to(&a), ConstPtr::<f32>::to(&b), MutPtr::<f32>::to(&mut out));
    let values = [at_a.address(), at_b.address(), at_out.address(), 32];
    let (function, handle, none) = (sum.as_raw(), stream.cu_stream(), std::ptr::null_mut());

    // SAFETY: the stream outlives it, and is the only one.
    let raw_stream = unsafe { RawStream::new(handle.cast()) }?;

    // SAFETY: each buffer has 32 elements, the raw arguments are the kernel's, and there is one stream.
    let [call, builder, on_raw, on_new_raw, raw] = alternate(ROUNDS, |side| unsafe {
        match side {
            0 => per_call(&stream, || sum.call(&stream, &a, &b, &mut out, 32).unwrap()),
            1 => per_call(&stream, || {
                stream.launch_builder(&cudarcs).arg(&a).arg(&b).arg(&mut out).arg(&32).launch(CONFIG).unwrap();
            }),
            2 => per_call(&stream, || sum.launch(&raw_stream, CONFIG, at_a, at_b, at_out, 32).unwrap()),
            3 => per_call(&stream, || {
                sum.launch(&RawStream::new(handle.cast()).unwrap(), CONFIG, at_a, at_b, at_out, 32).unwrap()
            }),
            _ => per_call(&stream, || {
                let mut params = values.each_ref().map(|value| std::ptr::from_ref(value) as *mut c_void);
                sys::cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, handle, params.as_mut_ptr(), none)
                    .result()
                    .unwrap();
            }),
        }
    });
    report("a safe call", "ns", &call, ("cudarc's builder", &builder));
    report("a safe call", "ns", &call, ("cuLaunchKernel", &raw));
    report("a launch on a RawStream", "ns", &on_raw, ("cuLaunchKernel", &raw));
    report("a launch on a new RawStream", "ns", &on_new_raw, ("cuLaunchKernel", &raw));
    Ok(())
}

/// Eight small kernels that pass their results on, until the GPU is done with them.
fn safe_graphs(ctx: &Arc<CudaContext>) -> Result<()> {
    const STEPS: i32 = 100;
    /// Only the last kernel's count changes.
    macro_rules! eight_calls {
        ($sum:ident, $stream:expr, $buffers:ident, $count:expr) => {
            (0..8).try_for_each(|index| {
                let [a, b, out] = $buffers.get_disjoint_mut([index % 3, (index + 1) % 3, (index + 2) % 3]).unwrap();
                $sum.call($stream, &*a, &*b, out, if index == 7 { $count } else { 32 })
            })
        };
    }
    let (stream, sum) = (ctx.new_stream()?, sum::get(ctx)?);
    let buffers = || [(); 3].map(|()| stream.alloc_zeros::<f32>(32).unwrap());
    let (mut loose, mut graph) = (buffers(), Graph::new(stream.clone())?);
    let mut kept = buffers().map(|buffer| graph.keep(buffer).unwrap());
    graph.record(|on| eight_calls!(sum, on, kept, 32))?;
    // SAFETY: the buffers outlive the graph, and there is one stream.
    let captured = unsafe { cuda_rt::capture(&stream, || eight_calls!(sum, &stream, loose, 32))? };

    let [replay, raw, changed, called] = alternate(ROUNDS / 2, |side| {
        let start = Instant::now();
        for step in 0..STEPS {
            match side {
                0 => graph.replay().unwrap(),
                // SAFETY: as above.
                1 => unsafe { sys::cuGraphLaunch(captured.cu_graph_exec(), stream.cu_stream()) }.result().unwrap(),
                2 => graph.record(|on| eight_calls!(sum, on, kept, step % 32)).and_then(|()| graph.replay()).unwrap(),
                _ => eight_calls!(sum, &stream, loose, step % 32).unwrap(),
            }
        }
        stream.synchronize().unwrap();
        start.elapsed().as_nanos() as f64 / f64::from(STEPS)
    });
    report("a safe replay", "ns", &replay, ("cuGraphLaunch", &raw));
    report("a safe replay with one new scalar", "ns", &changed, ("eight safe calls", &called));
    Ok(())
}

/// Changes one number between the replays of a graph of eight small kernels.
fn replays(ctx: &Arc<CudaContext>) -> Result<()> {
    const STEPS: usize = 100;
    let (stream, gain, apply) = (ctx.new_stream()?, step::gain::get(ctx)?, step::apply_gain::get(ctx)?);
    let mut out = stream.alloc_zeros::<f32>(32)?;
    // SAFETY: the buffer has 32 elements and outlives the graph, and there is one stream.
    let graph = unsafe {
        cuda_rt::capture(&stream, || {
            (0..8).try_for_each(|_| apply.launch(&stream, LaunchConfig::new(1, 32), &mut out))
        })?
    };
    let step = |side: usize| {
        match side % 2 {
            0 => gain.write(&stream, &2.0).unwrap(),
            // SAFETY: the variable is one number, and the literal lasts.
            _ => unsafe { result::memcpy_htod_async(gain.as_ptr().address(), &[2.0f32], stream.cu_stream()) }.unwrap(),
        }
        graph.launch().unwrap();
    };
    let [ours, raw, ours_in_all, raw_in_all] = alternate(ROUNDS / 2, |side| {
        let start = Instant::now();
        (0..STEPS).for_each(|_| step(side));
        let queued = start.elapsed();
        stream.synchronize().unwrap();
        (if side < 2 { queued } else { start.elapsed() }).as_nanos() as f64 / STEPS as f64
    });
    report("a write and a replay, host time", "ns", &ours, ("a raw copy and a replay", &raw));
    report("a write and a replay, until the GPU is done", "ns", &ours_in_all, ("a raw copy and a replay", &raw_in_all));
    Ok(())
}
