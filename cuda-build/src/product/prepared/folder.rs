//! Reads the configurations in a crate's folder of prepared code.

use super::configuration::{Configuration, Product, StoredBundle};
use crate::base::error::{Error, Result, bail};
use crate::base::watch;
use cuda_image::__private::content_id;
use cuda_image::__private::manifest::{Manifest, ModuleImage};
use cuda_image::Fatbin;
use std::fs;
use std::path::Path;

/// What follows the name of a bundle that is stored whole, as in formats 1 and 2.
const WHOLE_MANIFEST: &str = ".manifest.json";
const WHOLE_FATBIN: &str = ".fatbin";

/// The names of the configurations' files, in order.
pub fn file_names(folder: &Path) -> Vec<String> {
    let is_ours = |name: &String| {
        let id = name.strip_suffix(".json").and_then(|stem| stem.rsplit_once('.')).map_or("", |(_, id)| id);
        name.ends_with(WHOLE_MANIFEST) || (id.len() == 8 && id.chars().all(|c| c.is_ascii_hexdigit()))
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names = Vec::from_iter(entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(is_ours));
    names.sort();
    names
}

/// The name of the product that a file is about.
pub fn product_name(file: &str) -> &str {
    file.split('.').next().unwrap_or_default()
}

/// The fatbin that goes with a file, if that is the manifest of a bundle that is stored whole.
pub fn whole_fatbin(file: &str) -> Option<String> {
    Some(format!("{}{WHOLE_FATBIN}", file.strip_suffix(WHOLE_MANIFEST)?))
}

/// An error starts with the name of the file that is at fault.
pub fn read(folder: &Path, file: &str) -> Result<Configuration> {
    let in_file = |file: &str, error: &dyn std::fmt::Display| Error::new(format!("{file}: {error}"));
    let bytes_of = |file: &str| {
        watch::path(&folder.join(file))?;
        fs::read(folder.join(file)).map_err(|error| in_file(file, &error))
    };
    let json = bytes_of(file)?;
    let Some(fatbin_file) = whole_fatbin(file) else {
        return Configuration::parse(&json).map_err(|error| in_file(file, &error));
    };
    let mut manifest = Manifest::parse(&json).map_err(|error| in_file(file, &error))?;
    let fatbin = bytes_of(&fatbin_file)?;
    if format!("{:016x}", content_id(&fatbin)) != manifest.fatbin_id {
        bail!("{fatbin_file}: it is not the file that the manifest describes (is it a Git LFS pointer?)");
    }
    let images = Fatbin::parse(&fatbin)?.entries().iter().filter_map(ModuleImage::of).collect();
    Ok(Configuration {
        format: manifest.format,
        toolkit: manifest.toolkit,
        url: None,
        device: Vec::new(),
        origin: manifest.origin.take().unwrap_or_default(),
        product: Product::Bundle(StoredBundle { images, manifest, whole: Some(fatbin) }),
    })
}
