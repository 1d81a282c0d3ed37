//! Lists of targets, as CMake, PyTorch and candle users write them.

use crate::error::{Error, Result};
use crate::{Arch, Capability, Suffix};
use std::{collections::BTreeSet, str::FromStr};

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
        const MODELS: [u32; 22] =
            [50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 101, 103, 107, 110, 120, 121];
        const FUTURE: u32 = u32::MAX;
        for gpu in MODELS.into_iter().chain([FUTURE]).map(Capability::from_number) {
            let runs = |arch: &Arch| {
                let promised = !gpu.is_tegra() && !arch.capability().is_tegra();
                arch.capability() == gpu || (promised && arch.cubin_runs_on(gpu))
            };
            if (tegra || !gpu.is_tegra()) && !self.cubins.iter().any(runs) {
                let below = |arch: &&Arch| arch.suffix() == Suffix::None && arch.capability() <= gpu;
                self.ptx.extend(self.cubins.iter().rfind(below));
            }
        }
    }
}

/// A parsed list of targets, such as `80;90a`, `8.6+PTX` or `all-major`.
///
/// Items are separated by `;`, `,` or spaces, in any letter case. An item is an [`Arch`], optionally followed by
/// `-real`, `-virtual` or `+PTX`; one of PyTorch's family names; or a [`Preset`]. `compute_80` means `80-virtual`.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct ArchList {
    named: Targets,
    presets: Vec<(Preset, Form)>,
    speaks_of_ptx: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Form {
    Plain,
    Real,
    Virtual,
    Both,
}

impl ArchList {
    /// The targets that the list names itself, without presets or added PTX.
    pub fn named(&self) -> &Targets {
        &self.named
    }

    /// Whether the list has a word that [`resolve`](Self::resolve) must expand.
    pub fn has_presets(&self) -> bool {
        !self.presets.is_empty()
    }

    /// The targets to build. Unless the list speaks of PTX, this includes [`Targets::fill_with_ptx`].
    pub fn resolve<E>(
        &self,
        tegra: bool,
        mut expand: impl FnMut(Preset) -> Result<Vec<Arch>, E>,
    ) -> Result<Targets, E> {
        let mut targets = self.named.clone();
        for &(preset, form) in &self.presets {
            add(&mut targets, &expand(preset)?, form);
        }
        if !self.speaks_of_ptx {
            targets.fill_with_ptx(tegra);
        }
        Ok(targets)
    }

    fn push(&mut self, item: &str) -> Result<()> {
        let lower = item.to_ascii_lowercase();
        let (word, form) = [("-real", Form::Real), ("-virtual", Form::Virtual), ("+ptx", Form::Both)]
            .into_iter()
            .find_map(|(ending, form)| Some((lower.strip_suffix(ending)?, form)))
            .unwrap_or((&lower, if lower.starts_with("compute_") { Form::Virtual } else { Form::Plain }));
        self.speaks_of_ptx |= form != Form::Plain;
        match word {
            "native" => self.presets.push((Preset::Native, form)),
            "all" => self.presets.push((Preset::All, form)),
            "all-major" => self.presets.push((Preset::AllMajor, form)),
            _ => {
                let archs = match family(word) {
                    Some(numbers) => numbers.iter().map(|&number| Arch::new(number, Suffix::None)).collect(),
                    None => vec![item[..word.len()].parse()?],
                };
                add(&mut self.named, &archs, form);
            }
        }
        Ok(())
    }
}

fn add(targets: &mut Targets, archs: &[Arch], form: Form) {
    if form != Form::Virtual {
        targets.cubins.extend(archs);
    }
    match form {
        Form::Virtual => targets.ptx.extend(archs),
        Form::Both => targets.ptx.extend(archs.iter().max()),
        Form::Plain | Form::Real => {}
    }
}

fn family(name: &str) -> Option<&'static [u32]> {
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
        // Quotes arrive from `set VAR="80;90"` on Windows and from Docker's env files.
        let separator = |c: char| c.is_whitespace() || matches!(c, ';' | ',' | '"' | '\'' | '\u{feff}');
        for item in text.split(separator).filter(|item| !item.is_empty()) {
            list.push(item)?;
        }
        if list.presets.is_empty() && list.named.archs().is_empty() {
            return Err(Error::new("the list of GPU architectures is empty; write it like `80;90a` or `all-major`"));
        }
        Ok(list)
    }
}
