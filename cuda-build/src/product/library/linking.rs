//! Tells Cargo what a library is linked with.
//!
//! No line has a modifier on a name that another tool may use too, because rustc refuses a name that is given twice if
//! either has one.

use super::archive::search;
use super::objects::Needs;
use crate::base::error::{Error, Result, bail};
use crate::base::files::update;
use crate::base::{cargo, env};
use crate::plan::{Cudart, HostOptions, Input, Plan, StandardLibrary};
use crate::runner::Subject;
use crate::stage::host::link_driver_stub;
use crate::stage::link::DEVICE_RUNTIME;
use crate::toolkit::libraries::{self, DRIVER};
use crate::toolkit::{Toolkit, Tools};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

pub const STATIC_RUNTIME: &str = "cudart_static";

/// What the static CUDA runtime needs of the C library.
pub const SYSTEM_LIBRARIES: [&str; 3] = ["dl", "rt", "pthread"];

/// The toolkit's libraries that a plan asks for, each before those that it needs.
pub struct Libraries {
    pub found: Vec<Found>,
    /// Whether the driver is asked for, and the machine has nothing to link for it.
    lacks_driver: bool,
    /// Those that are static, without the runtime's. Their device code may need a link.
    pub archives: Vec<Input>,
}

pub struct Found {
    /// What the linker is told to look for.
    pub name: String,
    pub path: PathBuf,
}

/// The library that they are linked with.
pub struct Linked<'a> {
    pub plan: &'a Plan,
    pub host_options: &'a HostOptions,
    /// The symbol that only it has.
    pub keeper: &'a str,
    /// The folder of its archive.
    pub folder: &'a Path,
    pub needs: &'a Needs,
}

impl Libraries {
    /// It runs before any source is read, so that a missing library is reported before its header would be.
    pub fn find(plan: &Plan, toolkit: &Toolkit) -> Result<Self> {
        if toolkit.host.stands_in {
            bail!("{} needs a C++ compiler for {}; install one, or set NVCC_CCBIN", plan.title(), env::target());
        }
        let runtime = match plan.link.cudart {
            Cudart::Static => Some(STATIC_RUNTIME),
            Cudart::Shared => Some("cudart"),
            Cudart::None => None,
        };
        let asked = || plan.link.libraries.iter().map(String::as_str);
        let mut found = Vec::new();
        for name in asked().filter(|name| *name != DRIVER).chain(runtime) {
            found.push(Found { name: name.to_owned(), path: libraries::find(toolkit, name)? });
        }
        let mut lacks_driver = false;
        if asked().any(|name| name == DRIVER) {
            match libraries::find_driver(toolkit) {
                Ok(path) => found.push(Found { name: DRIVER.to_owned(), path }),
                Err(error) if toolkit.host.msvc => return Err(error),
                Err(_) => lacks_driver = true,
            }
        }
        let is_archive =
            |found: &&Found| !found.name.starts_with("cuda") && found.path.extension().is_some_and(|end| end == "a");
        let archives = found.iter().filter(is_archive).map(|found| Input::of_archive(&found.path));
        Ok(Self { archives: archives.collect::<Result<_>>()?, found, lacks_driver })
    }

    pub fn tell_cargo(&self, linked: &Linked<'_>, tools: &Tools) -> Result<()> {
        let Linked { plan, host_options, keeper, folder: own_folder, needs } = *linked;
        if let Some(runtime) = self.found.iter().find(|found| found.name == STATIC_RUNTIME && !tools.toolkit.host.msvc)
        {
            // Rust code that asks for `cudart` then gets this same runtime, also where the toolkit has no `libcudart.so`.
            link_into(own_folder, "libcudart.a", &runtime.path)?;
        }
        if needs.device_runtime {
            Found { name: "cudadevrt".to_owned(), path: tools.toolkit.library(DEVICE_RUNTIME)? }.link(own_folder)?;
        }
        self.found.iter().try_for_each(|found| found.link(own_folder))?;
        if self.lacks_driver {
            // Under the driver's own name, `cargo run` would have the program load it.
            let name = format!("cuda_stub{keeper}");
            let stub = link_driver_stub(tools, Subject::new(&plan.name), &needs.undefined)?;
            let path = own_folder.join(format!("lib{name}.so"));
            update(&path, &stub)?;
            Found { name, path }.link(own_folder)?;
        }
        if !tools.toolkit.host.msvc {
            StandardLibrary::read(&plan.inputs, host_options).into_iter().for_each(link_standard_library);
            SYSTEM_LIBRARIES.into_iter().for_each(cargo::link_library);
        }
        Ok(())
    }
}

impl Found {
    /// The linker looks only for `libname.so`. For a file with a version after that, it is given a link in `own_folder`.
    pub fn link(&self, own_folder: &Path) -> Result<()> {
        let folder = self.path.parent().unwrap_or(&self.path);
        if is_versioned(&self.path) {
            link_into(own_folder, &format!("lib{}.so", self.name), &self.path)?;
            // `cargo run` and `cargo test` look for libraries in this folder too, and this one may need its neighbours.
            let neighbours = fs::read_dir(folder).map_err(Error::io("read", folder))?.flatten();
            for neighbour in neighbours.filter(|entry| is_nvidias(&entry.file_name().to_string_lossy())) {
                link_into(own_folder, &neighbour.file_name().to_string_lossy(), &neighbour.path())?;
            }
            search(own_folder)?;
        } else {
            search(folder)?;
        }
        cargo::link_library(&self.name);
        Ok(())
    }
}

fn is_versioned(path: &Path) -> bool {
    path.file_name().is_some_and(|file| file.to_string_lossy().contains(".so."))
}

/// Whether a file may be a shared library of the toolkit's. Its folder can be the system's.
fn is_nvidias(file: &str) -> bool {
    file.contains(".so.") && ["libcu", "libnv", "libnpp", "libnccl"].iter().any(|start| file.starts_with(start))
}

#[cfg(unix)]
pub fn link_into(folder: &Path, name: &str, target: &Path) -> Result<()> {
    let link = folder.join(name);
    if link.is_symlink() {
        return Ok(());
    }
    fs::create_dir_all(folder)
        .and_then(|()| std::os::unix::fs::symlink(target, &link))
        .map_err(Error::io("link", &link))
}

#[cfg(not(unix))]
pub fn link_into(folder: &Path, name: &str, target: &Path) -> Result<()> {
    update(&folder.join(name), &fs::read(target).map_err(Error::io("read", target))?)
}

pub fn link_standard_library(StandardLibrary { name, is_static }: StandardLibrary) {
    static SPELLINGS: AtomicUsize = AtomicUsize::new(0);
    if !is_static {
        return cargo::link_library(&name);
    }
    // This needs modifiers, and must follow each library, so its file is spelled in another way each time.
    let same_folder = "./".repeat(SPELLINGS.fetch_add(1, Ordering::Relaxed));
    cargo::link_library(&format!("static:-bundle,+verbatim={same_folder}lib{name}.a"));
}
