//! Lists of targets, as CMake, PyTorch and candle users write them.
//!
//! Text such as `80;90a` or `8.6+PTX` is parsed into an [`ArchList`]. Resolving the list expands words such as `native`
//! and gives the [`Targets`]: the architectures that get a cubin, and those that get PTX.

use crate::error::{Error, Result};
use crate::{Arch, Capability, Suffix};
use std::{collections::BTreeSet, str::FromStr};

/// The target number of every GPU model that is known, in rising order.
const KNOWN_GPUS: [u32; 22] =
    [50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 101, 103, 107, 110, 120, 121];
/// Stands for every GPU that is newer than the known ones.
const FUTURE_GPU: u32 = u32::MAX;

/// A word in an [`ArchList`] that only the toolkit or the machine can expand.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Preset {
    /// `native`: the GPUs in this machine.
    Native,
    /// `all`: everything that the toolkit supports.
    All,
    /// `all-major`: one target for each generation that the toolkit supports.
    AllMajor,
}

/// What to put in a bundle.
#[derive(Clone, Default, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Targets {
    /// The targets that get a cubin.
    pub cubins: BTreeSet<Arch>,
    /// The targets whose PTX is shipped.
    pub ptx: BTreeSet<Arch>,
}

impl Targets {
    /// Every target, of either kind.
    pub fn archs(&self) -> BTreeSet<Arch> {
        &self.cubins | &self.ptx
    }

    /// Adds PTX so that every GPU from the lowest plain cubin up, future ones too, has an image.
    ///
    /// With `tegra`, Jetson GPUs count as well; they may refuse another model's cubin.
    pub fn fill_with_ptx(&mut self, tegra: bool) {
        for number in KNOWN_GPUS.into_iter().chain([FUTURE_GPU]) {
            let gpu = Capability::from_number(number);
            if gpu.is_tegra() && !tegra {
                continue;
            }
            if self.cubins.iter().any(|&arch| cubin_is_sure_to_run(arch, gpu)) {
                continue;
            }
            if let Some(arch) = self.newest_plain_cubin_up_to(gpu) {
                self.ptx.insert(arch);
            }
        }
    }

    fn newest_plain_cubin_up_to(&self, gpu: Capability) -> Option<Arch> {
        self.cubins.iter().copied().rfind(|arch| arch.suffix() == Suffix::None && arch.capability() <= gpu)
    }

    /// Adds the architectures that one item of a list stands for.
    fn add(&mut self, archs: &[Arch], request: CodeRequest) {
        match request {
            CodeRequest::Unstated | CodeRequest::Real => self.cubins.extend(archs),
            CodeRequest::Virtual => self.ptx.extend(archs),
            CodeRequest::PlusPtx => {
                self.cubins.extend(archs);
                if let Some(&newest) = archs.iter().max() {
                    self.ptx.insert(newest);
                }
            }
        }
    }
}

/// Whether NVIDIA promises that a cubin for `arch` runs on `gpu`.
fn cubin_is_sure_to_run(arch: Arch, gpu: Capability) -> bool {
    if gpu.is_tegra() || arch.capability().is_tegra() { arch.capability() == gpu } else { arch.cubin_runs_on(gpu) }
}

/// A parsed list of targets, such as `80;90a`, `8.6+PTX` or `all-major`.
///
/// Items are separated by `;`, `,` or spaces, in any letter case. An item is an [`Arch`], optionally followed by
/// `-real`, `-virtual` or `+PTX`; one of PyTorch's family names; or a [`Preset`]. `compute_80` means `80-virtual`.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct ArchList {
    named: Targets,
    presets: Vec<PresetItem>,
    /// Whether any item says if it wants PTX. If none does, PTX is added where it is needed.
    speaks_of_ptx: bool,
}

/// An item of the list that is yet to be expanded, such as `all-major-real`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
struct PresetItem {
    preset: Preset,
    request: CodeRequest,
}

/// The kinds of code that an item of the list asks for.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum CodeRequest {
    /// No ending: cubins, and no word on PTX.
    Unstated,
    /// `-real`: only cubins.
    Real,
    /// `-virtual`, or the prefix `compute_`: only PTX.
    Virtual,
    /// `+PTX`: cubins, and PTX for the item's newest architecture.
    PlusPtx,
}

impl ArchList {
    /// The targets that the list names itself, without presets or added PTX.
    pub fn named(&self) -> &Targets {
        &self.named
    }

    /// The same, to change.
    #[doc(hidden)]
    pub fn named_mut(&mut self) -> &mut Targets {
        &mut self.named
    }

    /// Whether the list has this word.
    pub fn has_preset(&self, preset: Preset) -> bool {
        self.presets.iter().any(|item| item.preset == preset)
    }

    /// Whether the list has a word that [`resolve`](Self::resolve) must expand.
    pub fn has_presets(&self) -> bool {
        !self.presets.is_empty()
    }

    /// The targets to build. Unless the list speaks of PTX, this includes [`Targets::fill_with_ptx`].
    pub fn resolve<E>(&self, tegra: bool, expand: impl FnMut(Preset) -> Result<Vec<Arch>, E>) -> Result<Targets, E> {
        let mut targets = self.items(expand)?;
        if !self.speaks_of_ptx {
            targets.fill_with_ptx(tegra);
        }
        Ok(targets)
    }

    /// Like [`resolve`](Self::resolve), without the PTX that is added for other GPUs.
    #[doc(hidden)]
    pub fn items<E>(&self, mut expand: impl FnMut(Preset) -> Result<Vec<Arch>, E>) -> Result<Targets, E> {
        let mut targets = self.named.clone();
        for item in &self.presets {
            let archs = expand(item.preset)?;
            targets.add(&archs, item.request);
        }
        Ok(targets)
    }

    fn push(&mut self, item: &str) -> Result<()> {
        let lower = item.to_ascii_lowercase();
        let (word, request) = split_ending(&lower);
        if request != CodeRequest::Unstated {
            self.speaks_of_ptx = true;
        }
        if let Some(preset) = preset_named(word) {
            self.presets.push(PresetItem { preset, request });
        } else if let Some(numbers) = pytorch_family(word) {
            let archs: Vec<_> = numbers.iter().map(|&number| Arch::new(number, Suffix::None)).collect();
            self.named.add(&archs, request);
        } else {
            // An error quotes the word in the letter case that it was written in.
            let arch = item[..word.len()].parse()?;
            self.named.add(&[arch], request);
        }
        Ok(())
    }
}

/// Splits a lowercase item such as `80-real` into `80` and what it asks for.
fn split_ending(item: &str) -> (&str, CodeRequest) {
    if let Some(word) = item.strip_suffix("-real") {
        (word, CodeRequest::Real)
    } else if let Some(word) = item.strip_suffix("-virtual") {
        (word, CodeRequest::Virtual)
    } else if let Some(word) = item.strip_suffix("+ptx") {
        (word, CodeRequest::PlusPtx)
    } else if item.starts_with("compute_") {
        (item, CodeRequest::Virtual)
    } else {
        (item, CodeRequest::Unstated)
    }
}

fn preset_named(name: &str) -> Option<Preset> {
    match name {
        "native" => Some(Preset::Native),
        "all" => Some(Preset::All),
        "all-major" => Some(Preset::AllMajor),
        _ => None,
    }
}

/// The target numbers that one of PyTorch's family names stands for.
fn pytorch_family(name: &str) -> Option<&'static [u32]> {
    Some(match name {
        "maxwell" => &[50, 52],
        "maxwell+tegra" => &[53],
        "pascal" => &[60, 61],
        "volta" => &[70],
        "volta+tegra" => &[72],
        "turing" => &[75],
        "ampere" => &[80, 86],
        "ampere+tegra" => &[87],
        "ada" => &[89],
        "hopper" => &[90],
        "blackwell" => &[100, 120],
        "blackwell+tegra" => &[110],
        _ => return None,
    })
}

impl FromStr for ArchList {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut list = Self { named: Targets::default(), presets: Vec::new(), speaks_of_ptx: false };
        for item in text.split(is_separator).filter(|item| !item.is_empty()) {
            list.push(item)?;
        }
        if list.presets.is_empty() && list.named.archs().is_empty() {
            return Err(Error::new("the list of GPU architectures is empty; write it like `80;90a` or `all-major`"));
        }
        Ok(list)
    }
}

fn is_separator(character: char) -> bool {
    // Quotes arrive from `set VAR="80;90"` on Windows and from Docker's env files.
    character.is_whitespace() || matches!(character, ';' | ',' | '"' | '\'' | '\u{feff}')
}
