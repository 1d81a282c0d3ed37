//! From PTX to a cubin.

use crate::error::Result;
use crate::session::{Session, Step, Subject};
use crate::toolkit::Tool;
use cuda_image::Arch;
use memchr::memmem;
use std::borrow::Cow;

/// PTX this long keeps ptxas busy for seconds, so it is split over threads. The instructions stay the same.
const SPLIT_FROM_BYTES: usize = 2 << 20;

pub struct Assembled {
    pub cubin: Vec<u8>,
    /// Includes what `ptxas -v` says of each function.
    pub log: String,
}

/// Runs ptxas, through nvcc so that it gets the options that nvcc derives from `args`.
pub fn assemble(
    session: &Session,
    subject: Subject<'_>,
    (ptx, arch): (&[u8], Arch),
    relocatable: bool,
    args: &[String],
) -> Result<Assembled> {
    let target = format!("-gencode=arch={},code={arch}", arch.virtual_name());
    let mut step = Step::new("assemble", subject, Tool::Nvcc, &["unit.cubin"])
        .args(["-cubin", &target, "unit.ptx", "-o", "unit.cubin", "-Xptxas=-v"])
        .args(relocatable.then_some("-rdc=true"))
        .args(args);
    if ptx.len() >= SPLIT_FROM_BYTES && session.toolkit.is_at_least(13, 0) {
        step = step.split("-Xptxas=--split-compile=");
    }
    let outputs = session.run(&step, &[("unit.ptx", ptx)])?;
    let mut cubin = outputs.files[0].clone();
    // The cubin records ptxas's options. The number of threads depends on the moment, and changes nothing else.
    let option = b"-split-compile ";
    if let Some(at) = step.threads.and_then(|_| memmem::find(&cubin, option))
        && let Some(digit) = cubin.get_mut(at + option.len())
    {
        *digit = b'2';
    }
    Ok(Assembled { cubin, log: outputs.log.clone() })
}

/// The PTX that was generated for `from`, labelled for `to`.
pub fn retarget(ptx: &[u8], from: Arch, to: Arch) -> Cow<'_, [u8]> {
    let [old, new] = [from, to].map(|arch| format!("\n.target {arch}"));
    match memmem::find(ptx, old.as_bytes()).filter(|_| from != to) {
        Some(at) => [&ptx[..at], new.as_bytes(), &ptx[at + old.len()..]].concat().into(),
        None => ptx.into(),
    }
}
