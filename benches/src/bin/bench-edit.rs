//! The edit loop on candle's `quantized.cu`. Usage: `bench-edit CANDLE_SOURCES ROUNDS`, with nvcc and cuobjdump on PATH.
//!
//! Build it without optimisation, as Cargo builds build scripts. It needs a Hopper GPU, on which it compares the results of an
//! incremental build with those of a whole one.

use cuda_benches::checkout::{Checkout, FLAGS, compare_instructions};
use cuda_benches::{Samples, report};
use cuda_build::Build;
use cuda_rt::{ConstPtr, LaunchConfig, LoadOptions, Module, MutPtr, Result, Void};
use std::path::Path;
use std::{env, fs};

const SOURCE: &str = "src/quantized.cu";
const FATBIN: &str = "out/quantized.fatbin";

/// The file has no function that all its kernels call, so it gets one after its last `#include`.
const USED_BY_ALL: &str = "
static __device__ __forceinline__ uint3 block_index() { return blockIdx; }
#define blockIdx block_index()
";

struct Edit {
    what: &'static str,
    /// The function, by the text before its parameters.
    function: &'static str,
}

const EDITS: [Edit; 3] = [
    Edit { what: "edit one small kernel", function: "void quantize_q8_1(" },
    Edit { what: "edit a function that about ten kernels use", function: "float vec_dot_q4_0_q8_1_impl(" },
    Edit { what: "edit a function that all use", function: "uint3 block_index(" },
];

fn main() -> Result<()> {
    let args: Vec<String> = env::args().skip(1).collect();
    match &args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [mode @ ("--whole" | "--incremental")] => {
            let mut build = Build::new();
            build.file(SOURCE).archs("90").incremental(*mode == "--incremental");
            FLAGS.iter().fold(&mut build, Build::flag).compile("quantized");
        }
        [sources, rounds] => measure(Path::new(sources), rounds.parse().expect("a number of rounds"))?,
        _ => eprintln!("usage: bench-edit CANDLE_SOURCES ROUNDS"),
    }
    Ok(())
}

fn rewrite(checkout: &Checkout, change: impl FnOnce(&mut String)) {
    let mut text = fs::read_to_string(checkout.path(SOURCE)).unwrap();
    change(&mut text);
    fs::write(checkout.path(SOURCE), text).unwrap();
}

/// Adds a line to the start of the function's body. It changes the code, and no result.
fn apply(checkout: &Checkout, edit: &Edit) {
    rewrite(checkout, |text| {
        let start = text.find(edit.function).expect("the file has the function");
        let body = start + text[start..].find('{').unwrap() + 1;
        text.insert_str(body, "\nasm volatile(\"pmevent 1;\");");
    });
}

fn measure(sources: &Path, rounds: usize) -> Result<()> {
    let mut cold = Samples::default();
    let mut edited: [Samples; 3] = Default::default();
    for round in 0..rounds {
        let checkouts = [(); 2].map(|()| Checkout::new(sources));
        for checkout in &checkouts {
            rewrite(checkout, |text| {
                let last_include = text.rfind("#include").unwrap();
                text.insert_str(last_include + text[last_include..].find('\n').unwrap(), USED_BY_ALL);
            });
        }
        let [checkout, whole] = &checkouts;
        checkout.script(&["--incremental"], checkout);
        for (index, edit) in EDITS.iter().enumerate() {
            if index == EDITS.len() - 1 {
                // The last edit replaces all that was joined, so the cold build is of the text before it.
                cold.0.push(whole.script(&["--whole"], whole).wall);
                compare_instructions("the incremental build", &checkout.path(FATBIN), &whole.path(FATBIN));
                assert!(results(checkout)? == results(whole)?, "the incremental build gives other results");
                println!("the results are the same");
            }
            apply(whole, edit);
            apply(checkout, edit);
            edited[index].0.push(checkout.script(&["--incremental"], checkout).wall);
            if round == 0 {
                print_steps(edit.what, checkout);
            }
        }
    }
    for (edit, samples) in EDITS.iter().zip(&edited) {
        report(edit.what, "s", samples, ("cold", &cold));
    }
    Ok(())
}

fn print_steps(what: &str, checkout: &Checkout) {
    println!("{what}:");
    for event in checkout.events() {
        let [start, duration] = ["ts", "dur"].map(|key| event[key].as_f64().unwrap() / 1e6);
        println!("  at {start:.2} s for {duration:.2} s: {}", event["name"].as_str().unwrap());
    }
}

/// The bits that the edited kernels, and some others, give for one input.
fn results(checkout: &Checkout) -> Result<Vec<Vec<u32>>> {
    const COLUMNS: usize = 4096;
    const ROWS: usize = 16;
    let ctx = cuda_rt::context(0)?;
    let stream = ctx.default_stream();
    let module = Module::from_path(&ctx, checkout.path(FATBIN), LoadOptions::new())?;
    // With these two bits clear, any two bytes are a small finite `half`.
    let weights =
        stream.clone_htod(&Vec::from_iter((0..2 * ROWS * COLUMNS).map(|i| ((i * 2_654_435_761) >> 7) as u8 & 0x3f)))?;
    let vector = stream.clone_htod(&Vec::from_iter((0..COLUMNS).map(|i| (i as f32).sin())))?;
    let mut quantised = stream.alloc_zeros::<f32>(COLUMNS)?;
    let mut outputs = Vec::new();
    let columns = COLUMNS as i32;
    let rows = ROWS as i32;

    let quantise = module.kernel::<(ConstPtr<f32>, MutPtr<Void>, i32, i32)>("quantize_q8_1")?;
    // SAFETY: a quantised element takes less than the four bytes that it has.
    unsafe {
        quantise.launch(&stream, LaunchConfig::new(COLUMNS / 256, 256), (&vector, &mut quantised, columns, columns))?
    };
    outputs.push(stream.clone_dtoh(&quantised)?);
    for format in ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q2_K", "q3_K", "q4_K", "q5_K", "q6_K"] {
        type Multiply = (ConstPtr<Void>, ConstPtr<Void>, MutPtr<f32>, i32, i32, i32, i32);
        let multiply = module.kernel::<Multiply>(&format!("mul_mat_vec_{format}_q8_1_cuda1"))?;
        let mut product = stream.alloc_zeros::<f32>(ROWS)?;
        let args = (&weights, &quantised, &mut product, columns, rows, columns, rows);
        // SAFETY: no format takes two bytes for a weight, and each block writes one row.
        unsafe { multiply.launch(&stream, LaunchConfig::new(ROWS, [32, 4]), args)? };
        outputs.push(stream.clone_dtoh(&product)?);
    }
    assert!(outputs.iter().all(|output| output.iter().any(|value| value.is_normal())), "a kernel has written nothing");
    Ok(outputs.iter().map(|output| output.iter().map(|value| value.to_bits()).collect()).collect())
}
