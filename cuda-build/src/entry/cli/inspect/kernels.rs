//! The kernels of one fatbin, over all its images.

use crate::base::error::Result;
use crate::entry::cli::contents::{Group, Item, unreadable};
use crate::entry::cli::table::table;
use cuda_image::__private::manifest::Manifest;
use cuda_image::__private::{Table, content_id, untyped_kernel};
use cuda_image::{CompiledKernel, Cubin, EntryKind, Image, KernelInfo, Ptx};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::Path;

/// Entries that are decompressed side by side.
const AT_ONCE: usize = 4;

pub struct Kernels {
    /// The group's images, with the toolkit that built each cubin.
    pub images: Vec<Image>,
    by_symbol: BTreeMap<String, (String, Vec<Usage>)>,
}

/// A kernel in one image.
struct Usage {
    image: Image,
    kernel: CompiledKernel<'static>,
}

fn read_item(item: &Item<'_>) -> Result<(Image, Vec<(String, Usage)>), cuda_image::Error> {
    if !matches!(item.image.kind, EntryKind::Sass | EntryKind::Ptx) {
        return Ok((item.image, Vec::new()));
    }
    let data = item.data()?;
    let (image, kernels) = match item.image.kind {
        EntryKind::Sass => {
            let cubin = Cubin::parse(&data)?;
            (item.image.built_by(cubin.toolkit()).relocatable(cubin.is_relocatable()), cubin.kernels().to_vec())
        }
        _ => (item.image, Ptx::parse(&data)?.kernels().to_vec()),
    };
    let detach = |borrowed: CompiledKernel<'_>| {
        let mut kernel = CompiledKernel::default();
        (kernel.registers, kernel.shared_bytes) = (borrowed.registers, borrowed.shared_bytes);
        (kernel.max_threads, kernel.params) = (borrowed.max_threads, borrowed.params);
        (borrowed.symbol.to_owned(), Usage { image, kernel })
    };
    Ok((image, kernels.into_iter().map(detach).collect()))
}

/// The full signatures, if cuda-build made the fatbin: from the manifest beside it, or the table in the same program.
fn described(group: &Group<'_>, path: &Path, file: &[u8]) -> Option<Vec<KernelInfo>> {
    let id = content_id(group.bytes);
    let beside = std::fs::read(path.with_extension("manifest.json")).ok().and_then(|json| Manifest::parse(&json).ok());
    if let Some(manifest) = beside.filter(|manifest| manifest.fatbin_id == format!("{id:016x}")) {
        return Some(manifest.kernels.into_iter().map(|kernel| kernel.info).collect());
    }
    // The first line of the table ends with the id.
    let table = &file[memchr::memmem::find(file, format!("\t{id}\n").as_bytes())?..];
    let lines = table.split_inclusive(|&byte| byte == b'\n').skip(1);
    let is_kernel = |line: &[u8]| Table::kernels(&[b"\n", line].concat()).ok();
    Some(lines.map_while(is_kernel).flatten().collect())
}

impl Kernels {
    pub fn read(group: &Group<'_>, path: &Path, file: &[u8]) -> Result<Self> {
        let mut all = Self { images: Vec::new(), by_symbol: BTreeMap::new() };
        for items in group.items.chunks(AT_ONCE) {
            let read = std::thread::scope(|scope| {
                let threads: Vec<_> = items.iter().map(|item| scope.spawn(|| read_item(item))).collect();
                Vec::from_iter(
                    threads
                        .into_iter()
                        .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
                )
            });
            for result in read {
                let (image, kernels) = result.map_err(unreadable(path))?;
                all.images.push(image);
                kernels.into_iter().for_each(|(symbol, usage)| all.by_symbol.entry(symbol).or_default().1.push(usage));
            }
        }
        let has_plain_name = all.by_symbol.keys().any(|symbol| !symbol.starts_with("_Z"));
        let described = has_plain_name.then(|| described(group, path, file)).flatten().unwrap_or_default();
        for (symbol, (signature, usages)) in &mut all.by_symbol {
            let mut kernel = usages[0].kernel.clone();
            kernel.symbol = symbol;
            let known = described.iter().find(|info| info.symbol() == symbol).cloned();
            *signature = known.unwrap_or_else(|| untyped_kernel(&kernel, Vec::new())).signature().to_owned();
        }
        Ok(all)
    }

    pub fn json(&self) -> Value {
        let usage = |Usage { image, kernel }: &Usage| {
            json!({
                "kind": image.kind.to_string(),
                "arch": image.arch,
                "registers": kernel.registers,
                "shared_bytes": kernel.shared_bytes,
                "max_threads": kernel.max_threads,
                "param_bytes": Vec::from_iter(kernel.params.iter().map(|param| param.size)),
            })
        };
        let kernel = |(symbol, (signature, usages)): (&String, &(String, Vec<Usage>))| json!({ "symbol": symbol, "signature": signature, "images": Vec::from_iter(usages.iter().map(usage)) });
        self.by_symbol.iter().map(kernel).collect()
    }

    pub fn text(&self) -> String {
        let row = |(signature, usages): &(String, Vec<Usage>)| {
            // PTX says what the cubins beside it say, or less.
            let cubins = || usages.iter().filter(|usage| usage.image.kind == EntryKind::Sass);
            let range = |number: fn(&CompiledKernel<'_>) -> u64| {
                let numbers = || cubins().map(|usage| number(&usage.kernel));
                match numbers().min().zip(numbers().max()) {
                    Some((least, most)) if least < most => format!("{least}-{most}"),
                    same => same.map_or(String::new(), |(number, _)| number.to_string()),
                }
            };
            let mut archs: Vec<_> = usages.iter().map(|usage| usage.image.arch).collect();
            archs.sort();
            archs.dedup();
            let is_everywhere = self.images.iter().all(|image| archs.contains(&image.arch));
            let archs = if is_everywhere { "all".to_owned() } else { cuda_image::__private::list(archs) };
            [
                range(|kernel| kernel.registers.unwrap_or(0).into()),
                range(|kernel| kernel.shared_bytes),
                archs,
                signature.clone(),
            ]
        };
        match self.by_symbol.len() {
            0 => String::new(),
            _ => format!(
                "\nKernels\n{}",
                table([">registers", ">shared bytes", "archs", "signature"], self.by_symbol.values().map(row))
            ),
        }
    }
}
