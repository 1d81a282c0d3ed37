//! The images that could be loaded, and the choice among them.

use super::LoadOptions;
use crate::context::Gpu;
use crate::error::{Error, Result, bail};
use cuda_image::__private::{container_header, entry_bytes, untyped_kernel};
use cuda_image::{Compression, Cubin, Device, Entry, EntryKind, FileKind, Image, KernelInfo, Ptx, Refusal, Version};
use cuda_image::{Found, find_fatbins, select};
use cudarc::driver::CudaContext;
use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::ffi::c_void;

/// The first driver that decompresses Zstandard.
const ZSTANDARD_SINCE: Version = Version::new(12, 4);

pub struct Candidate<'a> {
    pub image: Image,
    content: Content<'a>,
}

enum Content<'a> {
    Entry(Entry<'a>),
    Bare(Cow<'a, [u8]>),
}

/// Bytes as the driver wants them: aligned to 8, and followed by a NUL.
pub struct Payload {
    pub kind: FileKind,
    pub len: usize,
    words: Vec<u64>,
}

impl Payload {
    /// The pieces, one after the other.
    pub fn new(kind: FileKind, pieces: &[&[u8]]) -> Self {
        let (mut words, mut len) = (vec![0u64; pieces.iter().map(|piece| piece.len()).sum::<usize>() / 8 + 1], 0);
        for piece in pieces {
            // SAFETY: the words have more bytes than all the pieces, and any bytes are valid for them.
            unsafe { words.as_mut_ptr().cast::<u8>().add(len).copy_from_nonoverlapping(piece.as_ptr(), piece.len()) };
            len += piece.len();
        }
        Self { kind, len: len + usize::from(kind == FileKind::Ptx), words }
    }

    pub fn as_ptr(&self) -> *const c_void {
        self.words.as_ptr().cast()
    }
}

/// The block size that a kernel requires, from `__block_size__` or PTX's `.reqntid`. The driver does not tell it.
#[derive(Clone, Copy)]
pub struct FixedBlock {
    pub threads: [usize; 3],
    /// Whether the driver takes the kernel's grid in clusters.
    pub grid_counts_clusters: bool,
}

/// What reading the parts of a program gives.
#[derive(Default)]
pub struct Contents {
    pub kernels: Vec<KernelInfo>,
    /// By symbol.
    pub fixed_blocks: HashMap<String, FixedBlock>,
}

/// Reads all of each part, which shows that the driver will not read past its end.
pub fn read_parts(parts: &[&Candidate<'_>], label: &str) -> Result<Contents> {
    let mut contents = Contents::default();
    for part in parts {
        let data = part.data(label)?;
        let kernels = match part.image.kind {
            EntryKind::Sass => Cubin::parse(&data).map(|cubin| cubin.kernels().to_vec()),
            _ => Ptx::parse(&data).map(|ptx| ptx.kernels().to_vec()),
        };
        for kernel in kernels.map_err(Error::unreadable(label))? {
            contents.kernels.push(untyped_kernel(&kernel, vec![part.image.arch]));
            if let Some(threads) = kernel.required_threads {
                let threads = threads.map(|size| size as usize);
                let fixed = FixedBlock { threads, grid_counts_clusters: kernel.grid_counts_clusters };
                contents.fixed_blocks.insert(kernel.symbol.to_owned(), fixed);
            }
        }
    }
    Ok(contents)
}

/// The entries of fatbins. Only a cubin itself says which driver it needs, so those that fit `gpu` are read.
pub fn entries<'a>(fatbins: &[Found<'a>], gpu: &Gpu) -> Vec<Candidate<'a>> {
    let candidate = |entry: &Entry<'a>| {
        let mut image = entry.image();
        let fits = image.kind == EntryKind::Sass && image.arch.cubin_runs_on(gpu.device.capability);
        // A damaged one is reported if it is chosen.
        if fits
            && let Ok(data) = entry.data()
            && let Ok(cubin) = Cubin::parse(&data)
        {
            image = image.built_by(cubin.toolkit()).relocatable(cubin.is_relocatable());
        }
        Candidate::entry(image, *entry)
    };
    fatbins.iter().flat_map(|found| found.fatbin.entries()).map(candidate).collect()
}

/// The images in a fatbin, cubin or PTX.
pub fn candidates<'a>(bytes: &'a [u8], label: &str, gpu: &Gpu) -> Result<Vec<Candidate<'a>>> {
    let bare = |image, bytes| vec![Candidate { image, content: Content::Bare(bytes) }];
    let read = match FileKind::detect(bytes) {
        Some(FileKind::Cubin) => Cubin::parse(bytes).map(|cubin| bare(cubin.image(), bytes.into())),
        Some(FileKind::Ptx) => Ptx::parse(bytes)
            .map(|ptx| bare(Image::new(EntryKind::Ptx, ptx.arch(), ptx.version()), ptx.to_ascii().into())),
        Some(FileKind::Fatbin) => find_fatbins(bytes).map(|found| entries(&found, gpu)),
        Some(kind) => bail!(InvalidInput, "{label} is a {kind}; link it with `Linker`, or use `cargo fatbin extract`"),
        None => bail!(InvalidInput, "{label} is not a fatbin, a cubin or PTX; check the file"),
    };
    read.map_err(Error::unreadable(label))
}

impl<'a> Candidate<'a> {
    pub fn entry(image: Image, entry: Entry<'a>) -> Self {
        Self { image, content: Content::Entry(entry) }
    }

    fn data(&self, label: &str) -> Result<Cow<'_, [u8]>> {
        match &self.content {
            Content::Entry(entry) => entry.data().map_err(Error::unreadable(label)),
            Content::Bare(bytes) => Ok(Cow::Borrowed(bytes)),
        }
    }

    /// Whether it must be linked before it is loaded. To tell, a cubin is decompressed.
    pub fn is_relocatable(&self, label: &str) -> Result<bool> {
        match &self.content {
            Content::Entry(entry) => entry.is_relocatable().map_err(Error::unreadable(label)),
            Content::Bare(bytes) => Ok(Cubin::parse(bytes).is_ok_and(|cubin| cubin.is_relocatable())),
        }
    }

    /// A fatbin of this entry alone, which leaves the driver no choice and keeps the entry's ptxas options.
    pub fn payload(&self, gpu: &Gpu, label: &str) -> Result<Payload> {
        if let Content::Entry(entry) = &self.content
            && (entry.flags().compression() != Compression::Zstandard || gpu.device.driver >= ZSTANDARD_SINCE)
            && let Some(stored) = entry_bytes(entry)
        {
            return Ok(Payload::new(FileKind::Fatbin, &[&container_header(stored.len()), stored]));
        }
        let kind = if self.image.kind == EntryKind::Sass { FileKind::Cubin } else { FileKind::Ptx };
        Ok(Payload::new(kind, &[&self.data(label)?]))
    }
}

/// The images that fit, best first, and at least one. Those of one kind and target are the parts of one program.
pub fn rank<'c, 'a>(
    ctx: &CudaContext,
    gpu: &Gpu,
    label: &str,
    candidates: &'c [Candidate<'a>],
    options: LoadOptions,
) -> Result<Vec<Vec<&'c Candidate<'a>>>> {
    let capability = options.jit.target.map_or(gpu.device.capability, |target| target.capability());
    let images: Vec<_> = candidates.iter().map(|candidate| candidate.image).collect();
    // A cubin by itself leaves nothing to choose, and the driver too loads it when PTX is forced.
    let strategy = match candidates {
        [Candidate { image: Image { kind: EntryKind::Sass, .. }, content: Content::Bare(_) }] => Default::default(),
        _ => options.strategy,
    };
    let selection = select(&images, Device::new(capability, gpu.device.driver), strategy);
    let same = |a: Image, b: Image| (a.kind, a.arch) == (b.kind, b.arch);
    let groups = selection.ranked.chunk_by(|&a, &b| same(images[a], images[b]));
    // A program with a part that cannot be used is of no use.
    let is_whole =
        |group: &&[usize]| !selection.refused.iter().any(|(other, _)| same(images[*other], images[group[0]]));
    let ranked: Vec<_> = groups.filter(is_whole).map(|group| group.iter().map(|&i| &candidates[i]).collect()).collect();
    if !ranked.is_empty() {
        return Ok(ranked);
    }

    let (mut lines, mut remedies) = (Vec::new(), BTreeSet::new());
    for (index, refusal) in selection.refused {
        let image = images[index];
        let version = if image.kind == EntryKind::Ptx { format!(" (ISA {})", image.version) } else { String::new() };
        lines.push(format!("\n  {image}{version}: {refusal}"));
        remedies.insert(match refusal {
            Refusal::NewerDriver(_) => " and a toolkit no newer than the driver, or update the driver",
            Refusal::Strategy(_) => ", or lift the restriction below",
            _ => "",
        });
    }
    lines.dedup();
    bail!(
        NoImage,
        "no image of {label} fits {}; rebuild it with {}{} in CUDA_BUILD_ARCHS{}{}",
        gpu.describe(ctx),
        capability.major,
        capability.minor,
        String::from_iter(remedies),
        if lines.is_empty() { "\n  it has no image".to_owned() } else { lines.concat() }
    )
}
