//! `cargo fatbin inspect` lists the images and kernels in a file, and the GPUs that they cover.
//!
//! Only a few decompressed entries are held at once, however large the file.

mod coverage;
mod entries;
mod kernels;
mod verdicts;

use super::contents::{self, Group};
use super::report::Report;
use crate::base::error::Result;
use coverage::Coverage;
use cuda_image::{Arch, Device, FileKind, Image, Version};
use kernels::Kernels;
use serde_json::{Value, json};
use std::path::PathBuf;
use verdicts::Verdict;

#[derive(clap::Args)]
pub struct Options {
    /// A fatbin, cubin, PTX file, object, library or executable
    file: PathBuf,
    /// Explain which image this GPU would load, such as sm_86 or 8.6
    #[arg(long, value_name = "ARCH")]
    device: Option<Arch>,
    /// The CUDA release that the driver supports, such as 12.4 [default: new enough]
    #[arg(long, value_name = "VERSION")]
    driver: Option<Version>,
    /// List only the entries, which needs no decompression
    #[arg(long)]
    no_kernels: bool,
}

pub fn run(options: &Options, report: &mut Report) -> Result<()> {
    let path = &options.file;
    let bytes = contents::map(path)?;
    let groups = contents::groups(path, &bytes)?;
    let kind = FileKind::detect(&bytes).unwrap_or(FileKind::Fatbin);
    let driver = options.driver.unwrap_or(Version::new(999, 0));

    if report.json {
        let file = json!(path.to_string_lossy());
        report.text(format_args!("{{\"file\":{file},\"kind\":\"{kind}\",\"fatbins\":["))?;
    } else {
        report.text(format_args!("{}: {kind}\n", path.display()))?;
    }

    let mut coverage = Coverage::new(driver);
    for (index, group) in groups.iter().enumerate() {
        let inspection = Inspection::new(group, &bytes, options, driver)?;
        coverage.add(&inspection.images);
        if report.json {
            let separator = if index == 0 { "" } else { "," };
            report.text(format_args!("{separator}\n{}", inspection.json()))?;
        } else {
            report.text(inspection.text(&title(index, groups.len()), options.device))?;
        }
    }

    if report.json {
        report.text(format_args!("\n],\"coverage\":{}}}\n", coverage.json()))
    } else {
        report.text(coverage.text())
    }
}

fn title(index: usize, count: usize) -> String {
    if count == 1 { "Entries".to_owned() } else { format!("Fatbin {} of {count}", index + 1) }
}

/// What has been found out about one fatbin.
struct Inspection<'a> {
    group: &'a Group<'a>,
    images: Vec<Image>,
    /// `None` with `--no-kernels`.
    kernels: Option<Kernels>,
    /// `None` without `--device`.
    verdicts: Option<Vec<Verdict>>,
}

impl<'a> Inspection<'a> {
    fn new(group: &'a Group<'a>, file: &[u8], options: &Options, driver: Version) -> Result<Self> {
        let mut images: Vec<Image> = group.items.iter().map(|item| item.image).collect();
        let mut kernels = None;
        // Only a cubin itself says which toolkit built it, and so which driver it needs.
        if !options.no_kernels || options.driver.is_some() {
            let read = Kernels::read(group, &options.file, file)?;
            images = read.images.clone();
            if !options.no_kernels {
                kernels = Some(read);
            }
        }
        let device = options.device.map(|arch| Device::new(arch.capability(), driver));
        let verdicts = device.map(|device| verdicts::judge(&images, device));
        Ok(Self { group, images, kernels, verdicts })
    }

    fn json(&self) -> Value {
        json!({
            "member": self.group.member,
            "entries": entries::json(self.group, self.verdicts.as_deref()),
            "kernels": self.kernels.as_ref().map(Kernels::json),
        })
    }

    fn text(&self, title: &str, device: Option<Arch>) -> String {
        let member = match &self.group.member {
            Some(member) => format!(", in {member:?}"),
            None => String::new(),
        };
        let mut text = format!("\n{title}{member}\n{}", entries::text(self.group));
        if let Some(kernels) = &self.kernels {
            text += &kernels.text();
        }
        if let Some(arch) = device
            && let Some(verdicts) = &self.verdicts
        {
            text += &verdicts::text(arch, &self.images, verdicts);
        }
        text
    }
}
