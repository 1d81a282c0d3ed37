//! Decodes with a toy model twice: kernel by kernel, and as a graph whose position changes with each token.

use cuda_rt::cudarc::driver::{CudaSlice, CudaStream};
use cuda_rt::{ConstPtr, Graph, Host, MutPtr, Result, cuda_kernel};
use model::{HIDDEN, Step, VOCABULARY, WIDTH};
use std::sync::Arc;

cuda_rt::include_fatbin!(mod model);
cuda_rt::include_library!(mod reduction);

const TOKENS: u32 = 100;

#[cuda_kernel(bundle = "model", unsafe(grid = 1, block = WIDTH, requires(
    table.len() >= VOCABULARY * WIDTH, step.position < tokens.len(), x.len() >= WIDTH
)))]
fn embed(table: &[f32], tokens: &[u32], x: &mut [f32], step: Step);

// The values of `columns` are those that the build script has instantiated.
#[cuda_kernel(bundle = "model", name = "layer<{columns}>", each(columns), unsafe(elements = rows, requires(
    rows <= 65536, weights.len() >= rows * columns, x.len() >= columns, y.len() >= rows, aligned(weights, 16), aligned(x, 16)
)))]
fn layer(weights: &[f32], x: &[f32], y: &mut [f32], rows: u32);

#[cuda_kernel(bundle = "model", unsafe(grid = 1, block = VOCABULARY, requires(logits.len() >= VOCABULARY, scores.len() >= VOCABULARY)))]
fn score(logits: &[f32], scores: &mut [u64]);

#[cuda_kernel(bundle = "model", unsafe(grid = 1, block = 1, requires(best.len() >= 1, step.position + 1 < tokens.len().min(65536))))]
fn append(best: &[u64], tokens: &mut [u32], step: Step);

/// Makes the model's buffers, each of which goes through `$hold`, and has `$run` queue the work of each position.
///
/// The same calls take a stream with buffers, and a graph's recorder with its keys.
macro_rules! decode {
    ($stream:ident, |$buffer:ident| $hold:expr, |$step:ident| $run:expr) => {{
        macro_rules! hold {
            ($made:expr) => {{
                let $buffer = $made?;
                $hold
            }};
        }
        let table = hold!(random($stream, VOCABULARY as i32 * WIDTH));
        let (up, down) = (hold!(random($stream, HIDDEN * WIDTH)), hold!(random($stream, VOCABULARY as i32 * HIDDEN)));
        let mut x = hold!($stream.alloc_zeros::<f32>(WIDTH as usize));
        let mut hidden = hold!($stream.alloc_zeros::<f32>(HIDDEN as usize));
        let mut logits = hold!($stream.alloc_zeros::<f32>(VOCABULARY as usize));
        let (mut scores, mut best) =
            (hold!($stream.alloc_zeros::<u64>(VOCABULARY as usize)), hold!($stream.alloc_zeros::<u64>(1)));
        let mut storage = hold!($stream.alloc_zeros::<u8>(storage_bytes($stream)?));
        let mut tokens = hold!($stream.alloc_zeros::<u32>(TOKENS as usize + 1));

        for position in 0..TOKENS {
            let step = Step { position, ..Default::default() };
            let mut $step = |on: &dyn cuda_rt::Stream| {
                embed::get(on)?.call(on, &table, &tokens, &mut x, step)?;
                layer::select(on, x.len())?.call(on, &up, &x, &mut hidden, HIDDEN as u32)?;
                layer::select(on, hidden.len())?.call(on, &down, &hidden, &mut logits, VOCABULARY)?;
                score::get(on)?.call(on, &logits, &mut scores)?;
                let (mut bytes, count) = (storage.len(), scores.len() as i32);
                // SAFETY: each size is that of its buffer, and `best` holds one score.
                unsafe { reduction::largest(on, &mut storage, Host(&mut bytes), &scores, &mut best, count)? };
                append::get(on)?.call(on, &best, &mut tokens, step)
            };
            $run?;
        }
        tokens
    }};
}

fn eagerly(stream: &Arc<CudaStream>) -> Result<Vec<u32>> {
    let tokens = decode!(stream, |buffer| buffer, |step| step(stream));
    Ok(stream.clone_dtoh(&tokens)?)
}

fn as_a_graph(stream: &Arc<CudaStream>) -> Result<Vec<u32>> {
    let mut graph = Graph::new(stream.clone())?;
    let tokens =
        decode!(stream, |buffer| graph.keep(buffer)?, |step| graph.record(|on| step(on)).and_then(|()| graph.replay()));
    Ok(stream.clone_dtoh(graph.get(&tokens)?)?)
}

fn random(stream: &Arc<CudaStream>, len: i32) -> Result<CudaSlice<f32>> {
    Ok(stream.clone_htod(&Vec::from_iter((0..len).map(|i| ((i * 7919 + len) as f32).sin() / 4.0)))?)
}

fn storage_bytes(stream: &CudaStream) -> Result<usize> {
    let mut bytes = 0;
    // SAFETY: with no storage, the function only writes `bytes`.
    unsafe {
        reduction::largest(
            stream,
            MutPtr::null(),
            Host(&mut bytes),
            ConstPtr::null(),
            MutPtr::null(),
            VOCABULARY as i32,
        )?
    };
    Ok(bytes)
}

fn main() -> Result<()> {
    let stream = cuda_rt::context(0)?.new_stream()?;
    let tokens = as_a_graph(&stream)?;
    assert_eq!(tokens, eagerly(&stream)?);
    let distinct = std::collections::HashSet::<_>::from_iter(&tokens).len();
    assert!(distinct > 10, "{tokens:?}");
    println!("The graph's {TOKENS} tokens, of which {distinct} differ, are those of the eager run.");
    Ok(())
}
