//! Tells a build script which architectures and which toolkit its build would use, before it has chosen its sources.

use super::{prepared, search};
use crate::base::error::{Error, Result};
use crate::plan::Settings;
use crate::toolkit::archs::Request;
use crate::toolkit::{Search, Tools};
use cuda_image::{Arch, Version};
use std::path::{Path, PathBuf};

/// What a build would use. [`Build::resolve`](crate::Build::resolve) gives one.
#[derive(Clone, Debug)]
pub struct Resolved {
    archs: Vec<Arch>,
    toolkit: Option<Toolkit>,
}

/// An installation of CUDA.
#[derive(Clone, Debug)]
pub struct Toolkit {
    version: Version,
    nvcc: PathBuf,
    include_folders: Vec<PathBuf>,
    library_folder: Option<PathBuf>,
}

impl Resolved {
    /// The architectures that get a cubin or PTX, in rising order.
    pub fn archs(&self) -> &[Arch] {
        &self.archs
    }

    /// The toolkit. There is none where prepared code or `DOCS_RS` let the crate build without one.
    pub fn toolkit(&self) -> Option<&Toolkit> {
        self.toolkit.as_ref()
    }
}

impl Toolkit {
    /// Its release, such as 13.0.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The path of nvcc.
    pub fn nvcc(&self) -> &Path {
        &self.nvcc
    }

    /// The folders of its headers, which nvcc searches by itself.
    pub fn include_folders(&self) -> &[PathBuf] {
        &self.include_folders
    }

    /// The folder of the CUDA runtime's library, if that is installed.
    pub fn library_folder(&self) -> Option<&Path> {
        self.library_folder.as_deref()
    }
}

pub fn resolve(settings: &Settings) -> Result<Resolved> {
    let out_dir = settings.out_dir()?;
    let nvcc = match search::find_nvcc_for(&out_dir)? {
        Search::Found(nvcc) => nvcc,
        Search::Missing(where_we_looked) => {
            let archs = match prepared::archs_of(&settings.archs)? {
                Some(archs) => archs,
                None if search::is_for_docs() => Request::declared(&settings.archs)?.list.named().archs(),
                None => return Err(Error::new(where_we_looked)),
            };
            return Ok(Resolved { archs: Vec::from_iter(archs), toolkit: None });
        }
    };
    let Tools { toolkit, .. } = &Tools::open(&nvcc, &[&settings.common_flags()?], &out_dir)?;
    let request = prepared::request(&settings.archs, toolkit)?;
    prepared::note_told_to_script(&request);
    let archs = request.targets(toolkit)?.archs();
    let runtime = toolkit.library(if toolkit.host.msvc { "cudart" } else { "libcudart" });
    let toolkit = Toolkit {
        version: toolkit.version,
        include_folders: toolkit.include_folders().to_vec(),
        library_folder: runtime.ok().and_then(|library| library.parent().map(Path::to_owned)),
        nvcc: nvcc.path,
    };
    Ok(Resolved { archs: Vec::from_iter(archs), toolkit: Some(toolkit) })
}
