//! Lists the kernels of one fatbin, over all its images.

use crate::base::error::Result;
use crate::entry::cli::contents::{Group, Item, unreadable};
use crate::entry::cli::table::table;
use cuda_image::__private::manifest::Manifest;
use cuda_image::__private::{Table, content_id, list, untyped_kernel};
use cuda_image::{CompiledKernel, Cubin, EntryKind, Image, KernelInfo, Ptx};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::Path;

/// Entries that are decompressed side by side.
const AT_ONCE: usize = 4;

pub struct Kernels {
    /// The group's images, with the toolkit that built each cubin.
    pub images: Vec<Image>,
    by_symbol: BTreeMap<String, Kernel>,
}

#[derive(Default)]
struct Kernel {
    signature: String,
    /// One for each image that has the kernel.
    usages: Vec<Usage>,
}

/// A kernel in one image.
struct Usage {
    symbol: String,
    image: Image,
    /// Its own symbol is empty, because that would borrow from the decompressed image.
    kernel: CompiledKernel<'static>,
}

/// What one item holds.
struct ParsedItem {
    image: Image,
    usages: Vec<Usage>,
}

fn parse_item(item: &Item<'_>) -> Result<ParsedItem, cuda_image::Error> {
    match item.image.kind {
        EntryKind::Sass => {
            let data = item.data()?;
            let cubin = Cubin::parse(&data)?;
            let image = item.image.built_by(cubin.toolkit()).relocatable(cubin.is_relocatable());
            Ok(ParsedItem::new(image, cubin.kernels()))
        }
        EntryKind::Ptx => {
            let data = item.data()?;
            let ptx = Ptx::parse(&data)?;
            Ok(ParsedItem::new(item.image, ptx.kernels()))
        }
        _ => Ok(ParsedItem::new(item.image, &[])),
    }
}

/// Parses each item on a thread of its own.
fn parse_in_parallel(items: &[Item<'_>]) -> Vec<Result<ParsedItem, cuda_image::Error>> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.iter().map(|item| scope.spawn(|| parse_item(item))).collect();
        let mut results = Vec::new();
        for thread in threads {
            match thread.join() {
                Ok(result) => results.push(result),
                Err(panic) => std::panic::resume_unwind(panic),
            }
        }
        results
    })
}

impl ParsedItem {
    fn new(image: Image, kernels: &[CompiledKernel<'_>]) -> Self {
        let usages = kernels.iter().map(|kernel| Usage::new(image, kernel)).collect();
        Self { image, usages }
    }
}

/// The full signatures, if cuda-build made the fatbin: from the manifest beside it, or the table in the same program.
fn described(group: &Group<'_>, path: &Path, file: &[u8]) -> Option<Vec<KernelInfo>> {
    let id = content_id(group.bytes);
    if let Ok(json) = std::fs::read(path.with_extension("manifest.json"))
        && let Ok(manifest) = Manifest::parse(&json)
        && manifest.fatbin_id == format!("{id:016x}")
    {
        return Some(manifest.kernels.into_iter().map(|kernel| kernel.info).collect());
    }
    // The first line of the table ends with the id.
    let start = memchr::memmem::find(file, format!("\t{id}\n").as_bytes())?;
    let lines = file[start..].split_inclusive(|&byte| byte == b'\n').skip(1);
    let parse_line = |line: &[u8]| Table::kernels(&[b"\n", line].concat()).ok();
    Some(lines.map_while(parse_line).flatten().collect())
}

impl Kernels {
    pub fn read(group: &Group<'_>, path: &Path, file: &[u8]) -> Result<Self> {
        let mut images = Vec::new();
        let mut by_symbol: BTreeMap<String, Kernel> = BTreeMap::new();
        for items in group.items.chunks(AT_ONCE) {
            for result in parse_in_parallel(items) {
                let parsed = result.map_err(unreadable(path))?;
                images.push(parsed.image);
                for usage in parsed.usages {
                    by_symbol.entry(usage.symbol.clone()).or_default().usages.push(usage);
                }
            }
        }
        // A mangled name holds its own signature.
        let has_plain_name = by_symbol.keys().any(|symbol| !symbol.starts_with("_Z"));
        let described = if has_plain_name { described(group, path, file).unwrap_or_default() } else { Vec::new() };
        for kernel in by_symbol.values_mut() {
            kernel.signature = kernel.usages[0].signature(&described);
        }
        Ok(Self { images, by_symbol })
    }

    pub fn json(&self) -> Value {
        self.by_symbol.iter().map(|(symbol, kernel)| kernel.json(symbol)).collect()
    }

    pub fn text(&self) -> String {
        if self.by_symbol.is_empty() {
            return String::new();
        }
        let rows = self.by_symbol.values().map(|kernel| kernel.cells(&self.images));
        format!("\nKernels\n{}", table([">registers", ">shared bytes", "archs", "signature"], rows))
    }
}

impl Kernel {
    fn json(&self, symbol: &str) -> Value {
        let images: Vec<Value> = self.usages.iter().map(Usage::json).collect();
        json!({ "symbol": symbol, "signature": self.signature, "images": images })
    }

    fn cells(&self, images: &[Image]) -> [String; 4] {
        let registers = self.range_over_cubins(|kernel| kernel.registers.unwrap_or(0).into());
        let shared_bytes = self.range_over_cubins(|kernel| kernel.shared_bytes);
        [registers, shared_bytes, self.archs(images), self.signature.clone()]
    }

    /// The least and the most of a number, as `24-32`, or as `32` if they are the same.
    fn range_over_cubins(&self, number: fn(&CompiledKernel<'_>) -> u64) -> String {
        // PTX says what the cubins beside it say, or less.
        let cubins = self.usages.iter().filter(|usage| usage.image.kind == EntryKind::Sass);
        let numbers: Vec<u64> = cubins.map(|usage| number(&usage.kernel)).collect();
        match (numbers.iter().min(), numbers.iter().max()) {
            (Some(least), Some(most)) if least < most => format!("{least}-{most}"),
            (Some(only), _) => only.to_string(),
            (None, _) => String::new(),
        }
    }

    /// The architectures that have the kernel, or `all` if that of each image does.
    fn archs(&self, images: &[Image]) -> String {
        let mut archs: Vec<_> = self.usages.iter().map(|usage| usage.image.arch).collect();
        archs.sort();
        archs.dedup();
        let is_everywhere = images.iter().all(|image| archs.contains(&image.arch));
        if is_everywhere { "all".to_owned() } else { list(archs) }
    }
}

impl Usage {
    fn new(image: Image, borrowed: &CompiledKernel<'_>) -> Self {
        let mut kernel = CompiledKernel::default();
        kernel.registers = borrowed.registers;
        kernel.shared_bytes = borrowed.shared_bytes;
        kernel.max_threads = borrowed.max_threads;
        kernel.params = borrowed.params.clone();
        Self { symbol: borrowed.symbol.to_owned(), image, kernel }
    }

    /// The signature among those `described`, or else the one that the image itself tells.
    fn signature(&self, described: &[KernelInfo]) -> String {
        if let Some(info) = described.iter().find(|info| info.symbol() == self.symbol) {
            return info.signature().to_owned();
        }
        let mut kernel = self.kernel.clone();
        kernel.symbol = &self.symbol;
        untyped_kernel(&kernel, Vec::new()).signature().to_owned()
    }

    fn json(&self) -> Value {
        let Self { image, kernel, .. } = self;
        let param_bytes: Vec<_> = kernel.params.iter().map(|param| param.size).collect();
        json!({
            "kind": image.kind.to_string(),
            "arch": image.arch,
            "registers": kernel.registers,
            "shared_bytes": kernel.shared_bytes,
            "max_threads": kernel.max_threads,
            "param_bytes": param_bytes,
        })
    }
}
